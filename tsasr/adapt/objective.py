"""The transducer loss on the few nodes of the lattice that the base model finds likely, and a pull towards it.

A pretrained model has no simple joiner to prune with. But it knows the alignment already: about 1.5 nodes a frame hold
nearly all of it, and they are found once, with only the tokens that are in play.
"""

import math
from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

from tsasr.losses.pruned import Targets, arc_scores, negative_log_sum
from tsasr.models.network import Network

FLATTENING = 0.7  # of the scores, which keeps alignments that may become likely
LEAST_FLOW = 0.005  # through a node that is kept
FRAMES_AT_ONCE = 64
BANNED = -1e4  # the logit of a token that decoding never gives


@torch.no_grad()
def likely_nodes(network: Network, encoded: Tensor, tokens: Tensor, rivals: Sequence[int], units: int) -> Tensor:
    """Pairs (nodes, 2) of a frame and a count of tokens. There are none if the tokens do not fit the frames."""
    model = network.model
    kept = tokens.new_tensor(sorted({*tokens.tolist(), *rivals, model.blank}))
    outputs = torch.cat([kept, units + torch.arange(len(model.durations)).to(kept)])
    predicted = network.history(functional.pad(tokens, (1, 0), value=model.blank)[None])[0]
    logits = torch.cat([network.join_some(part[:, None], predicted, outputs) for part in encoded.split(FRAMES_AT_ONCE)])
    counts, frames = tokens.new_tensor([[len(tokens)], [len(encoded)]])
    targets = Targets(torch.searchsorted(kept, tokens)[None], counts, frames, kept.tolist().index(model.blank))
    scores, steps = arc_scores(
        logits[None], targets.choices()[:, None].expand(-1, len(encoded), -1, -1), model.durations
    )
    starts = tokens.new_zeros(1, len(encoded))
    # The best path is always kept, so that the nodes are connected however thinly the flow is spread.
    wide, best = (negative_log_sum(scores * power, starts, steps, targets)[1][0].sum(-1) for power in (FLATTENING, 50))
    return (wide.maximum(best) > LEAST_FLOW).nonzero()


class Lattices:
    """Of a batch."""

    def __init__(self, tokens: Sequence[Tensor], nodes: Sequence[Tensor], frames: Tensor, bias: Tensor, blank: int):
        counts = frames.new_tensor(list(map(len, tokens)))
        self.targets, self.bias = Targets(pad_sequence(list(tokens), True).to(frames), counts, frames, blank), bias
        self.rows = torch.arange(len(nodes)).repeat_interleave(torch.tensor(list(map(len, nodes)))).to(frames)
        self.times, self.counts = torch.cat(list(nodes)).to(frames).T

    def logits(self, network: Network, encoded: Tensor) -> Tensor:
        """(nodes, outputs)"""
        predicted = network.history(functional.pad(self.targets.tokens, (1, 0), value=self.targets.blank))
        logits: Tensor = network.model.join(encoded[self.rows, self.times], predicted[self.rows, self.counts]).float()
        return logits + functional.pad(self.bias.clamp(min=BANNED), (0, logits.shape[-1] - len(self.bias)))

    def loss(self, logits: Tensor, durations: Sequence[int]) -> Tensor:
        """(N,), and 0 where no path is left."""
        choices = self.targets.choices()
        scores, steps = arc_scores(logits, choices[self.rows, self.counts], durations)
        shape = len(choices), int(self.targets.frames.max()), choices.shape[1], len(steps)
        dense = scores.new_full(shape, -math.inf).index_put((self.rows, self.times, self.counts), scores)
        values = negative_log_sum(dense, choices.new_zeros(shape[:2]), steps, self.targets)[0]
        return values.where(~values.isinf(), 0)

    def divergence(self, logits: Tensor, base: Tensor) -> Tensor:
        """(N,): of the tokens' probabilities from the base model's, over the nodes (Yu et al., ICASSP 2013)."""
        ours, theirs = (own[:, : len(self.bias)].log_softmax(-1) for own in (logits, base))
        per_node = functional.kl_div(ours, theirs, reduction="none", log_target=True).sum(-1)
        return per_node.new_zeros(len(self.targets.frames)).index_add(0, self.rows, per_node)
