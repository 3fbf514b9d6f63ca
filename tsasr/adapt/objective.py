"""The transducer loss on the few nodes of the lattice that are likely, and a pull towards the base model.

A pretrained model has no simple joiner to prune with. Its own joiner is as cheap with only the tokens that are in play,
and that shows which nodes hold nearly all of the alignment: about 1.5 for each frame of Parakeet.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

from tsasr.losses.pruned import Targets, arc_scores, negative_log_sum
from tsasr.losses.terms import POWER
from tsasr.models.network import Network

FLATTENING = 0.7  # of the scores, which keeps alignments that may become likely
SHARPENING = 50  # leaves the best path, which keeps the nodes connected however thinly the flow is spread
LEAST_FLOW = 0.005  # through a node that is kept
AT_ONCE = 2**20  # hidden values of the joiner
BANNED = -1e4  # the logit of a token that cannot be given


class Spelling(NamedTuple):
    tokens: Tensor
    in_play: Tensor  # the blank, and then each token of the text or of the first pass
    places: Tensor  # of the tokens among those

    @classmethod
    def of(cls, tokens: Sequence[int], rivals: Sequence[int], blank: int) -> Spelling:
        places = {token: place for place, token in enumerate(dict.fromkeys([blank, *tokens, *rivals]))}
        parts = tokens, list(places), [places[token] for token in tokens]
        return cls(*(torch.tensor(part, dtype=torch.int64) for part in parts))


class Lattices:
    """Of a batch, whose encoder outputs are (N, T, dim). `bias` is added to the token logits, as in decoding."""

    def __init__(self, network: Network, spellings: Sequence[Spelling], encoded: Tensor, frames: Tensor, bias: Tensor):
        self.network, self.bias, self.durations = network, bias.clamp(min=BANNED), network.model.durations
        tokens, in_play, places = (pad_sequence(list(part), True).to(frames) for part in zip(*spellings, strict=True))
        counts, sizes = frames.new_tensor([(len(own.tokens), len(own.in_play)) for own in spellings]).T
        self.targets = Targets(tokens, counts, frames, network.model.blank)
        predicted = self._history(network)
        self.nodes = self._likely(encoded, predicted, in_play, sizes, Targets(places, counts, frames))
        self.logits = self._join(network, encoded, predicted)

    def loss(self) -> Tensor:
        """(N,), and infinite with no gradient where the tokens do not fit the frames.

        Without durations it is nearly that of the best path, or greedy search would drop thinly spread tokens.
        """
        choices, (rows, _, counts) = self.targets.choices(), self.nodes
        if not len(rows):
            return self.logits.sum() + self.logits.new_full((len(choices),), math.inf)
        scores, steps = arc_scores(self.logits, choices[rows, counts], self.durations)
        shape = len(choices), int(self.targets.frames.max()), choices.shape[1], len(steps)
        dense = scores.new_full(shape, -math.inf).index_put(self.nodes, scores)
        power = 1 if self.durations else POWER
        return negative_log_sum(power * dense, choices.new_zeros(shape[:2]), steps, self.targets)[0] / power

    def divergence(self, base: Network, encoded: Tensor) -> Tensor:
        """(N,): of the tokens' probabilities from the base model's, over the nodes (Yu et al., ICASSP 2013)."""
        with torch.no_grad():
            before = self._join(base, encoded, self._history(base))
        ours, theirs = (own[:, : len(self.bias)].log_softmax(-1) for own in (self.logits, before))
        per_node = functional.kl_div(ours, theirs, reduction="none", log_target=True).sum(-1)
        return per_node.new_zeros(len(encoded)).index_add(0, self.nodes[0], per_node)

    def _history(self, network: Network) -> Tensor:
        with torch.backends.cudnn.flags(enabled=False):  # its LSTM has no gradient in eval mode
            return network.history(functional.pad(self.targets.tokens, (1, 0), value=self.targets.blank))

    def _join(self, network: Network, encoded: Tensor, predicted: Tensor) -> Tensor:
        rows, times, counts = self.nodes
        logits: Tensor = network.model.join(encoded[rows, times], predicted[rows, counts]).float()
        return logits + functional.pad(self.bias, (0, len(self.durations)))

    @torch.no_grad()
    def _likely(
        self, encoded: Tensor, predicted: Tensor, in_play: Tensor, sizes: Tensor, targets: Targets
    ) -> tuple[Tensor, ...]:
        """The row, the frame and the count of tokens of each node. No row's depend on another's."""
        activation, layer = self.network.joiner()
        timing = len(self.bias) + torch.arange(len(self.durations)).to(in_play).expand(len(in_play), -1)
        outputs = torch.cat([in_play, timing], 1)
        is_padding = functional.pad(torch.arange(in_play.shape[1]).to(sizes) >= sizes[:, None], (0, timing.shape[1]))
        weights, biases = layer.weight[outputs].mT, layer.bias[outputs].masked_fill(is_padding, BANNED)[:, None]
        parts = encoded.split(max(AT_ONCE // predicted.numel(), 1), 1)
        hidden = (activation(part[:, :, None] + predicted[:, None]).flatten(1, 2) for part in parts)
        logits = torch.cat([own @ weights + biases for own in hidden], 1).unflatten(1, (encoded.shape[1], -1))
        choices = targets.choices()[:, None].expand(-1, encoded.shape[1], -1, -1)
        scores, steps = arc_scores(logits.float().nan_to_num(), choices, self.durations)
        starts = choices.new_zeros(scores.shape[:2])
        flows = (negative_log_sum(scores * power, starts, steps, targets)[1] for power in (FLATTENING, SHARPENING))
        return (torch.maximum(*(flow.sum(-1) for flow in flows)) > LEAST_FLOW).nonzero(as_tuple=True)
