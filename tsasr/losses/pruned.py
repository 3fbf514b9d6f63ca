"""The pruned transducer loss (Kuang et al., Interspeech 2022), with the durations of TDT (Xu et al., ICML 2023).

A simple joiner, the sum of an encoder's and a predictor's logits, is cheap enough for the whole lattice. Its gradient
shows which few tokens matter at each frame, and the real joiner runs on that band alone.
"""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from tsasr.losses.lattice import choose_starts, sum_paths
from tsasr.losses.pick import pick

RNNT_STEPS = ((1, 0), (0, 1))  # a blank, a label


class Targets(NamedTuple):
    tokens: Tensor  # (N, U), padded with any token
    counts: Tensor  # (N,) tokens
    frames: Tensor  # (N,)
    blank: int = 0

    def choices(self) -> Tensor:
        """The blank and the next token (N, U + 1, 2), after each number of tokens."""
        following = functional.pad(self.tokens, (0, 1), value=self.blank)
        return torch.stack([torch.full_like(following, self.blank), following], -1)


class Loss(NamedTuple):
    values: Tensor  # (N,), and 0 with no gradient where not usable
    usable: Tensor  # (N,): its logits are numbers, and some path fits its frames


class Native:
    """Both steps of the loss in our own kernels. A subclass replaces the two sums."""

    name = "native"

    def simple(
        self, acoustic: Tensor, language: Tensor, targets: Targets, width: int = 5, language_only: float = 0.25
    ) -> tuple[Loss, Tensor]:
        """The simple joiner's loss for logits (N, T, V) and (N, U + 1, V), and the band (N, T, S) of token counts.

        S is `width`, or more if an utterance has too many tokens for its frames. A share `language_only` of each
        score comes from the predictor alone, which holds it to being a language model.
        """
        (acoustic, heard), (language, predicted) = map(_without_nan, (acoustic, language))
        needed = int((-(-targets.counts // targets.frames.clamp(min=1))).max()) + 1
        width = min(max(width, needed), language.shape[1])
        with torch.autocast(acoustic.device.type, enabled=False):
            dtype = torch.promote_types(acoustic.dtype, torch.float32)
            values, band = self._simple(acoustic.to(dtype), language.to(dtype), targets, width, language_only)
        return _loss(values, heard & predicted & (targets.frames > 0)), band

    def pruned(self, logits: Tensor, targets: Targets, band: Tensor, durations: Sequence[int] = ()) -> Loss:
        """The loss for the joiner's logits (N, T, S, V + durations) on the band."""
        logits, usable = _without_nan(logits)
        return _loss(self._pruned(logits, targets, band, durations), usable & (targets.frames > 0))

    def _simple(
        self, acoustic: Tensor, language: Tensor, targets: Targets, width: int, language_only: float
    ) -> tuple[Tensor, Tensor]:
        choices = targets.choices()
        language, peak = language.log_softmax(-1), acoustic.detach().amax(-1, keepdim=True)
        normalizer = ((acoustic - peak).exp_() @ language.exp().mT + torch.finfo(acoustic.dtype).tiny).log() + peak
        heard = acoustic.gather(2, choices.flatten(1)[:, None].expand(-1, acoustic.shape[1], -1)).unflatten(2, (-1, 2))
        scores = language.gather(2, choices)[:, None].add(heard - normalizer[..., None], alpha=1 - language_only)
        values, flow = negative_log_sum(scores, choices.new_zeros(scores.shape[:2]), RNNT_STEPS, targets)
        starts = choose_starts(flow, targets.frames, targets.counts, width)
        return values, starts[..., None] + torch.arange(width, device=starts.device)

    def _pruned(self, logits: Tensor, targets: Targets, band: Tensor, durations: Sequence[int]) -> Tensor:
        return path_loss(logits, targets, band, durations)


def path_loss(logits: Tensor, targets: Targets, band: Tensor, durations: Sequence[int], power: float = 1) -> Tensor:
    """The negative log of the `power`-norm of the paths' probabilities. At 1 that is their sum."""
    scores, steps = arc_scores(logits, on_band(targets.choices(), band), durations)
    return negative_log_sum(power * scores, band[..., 0], steps, targets)[0] / power


def arc_scores(logits: Tensor, choices: Tensor, durations: Sequence[int]) -> tuple[Tensor, Sequence[tuple[int, int]]]:
    """The log probability (..., K) of each way out of a node, and the frames and the tokens that each way takes."""
    if not durations:
        return pick(logits, choices), RNNT_STEPS
    tokens, lengths = logits.split([logits.shape[-1] - len(durations), len(durations)], -1)
    picked = pick(tokens, choices)
    scores = (picked[..., None] + lengths.log_softmax(-1, picked.dtype)[..., None, :]).flatten(-2)
    steps = [(duration, label) for label in (0, 1) for duration in durations]
    moving = [index for index, step in enumerate(steps) if any(step)]  # a blank must take time
    return scores[..., moving], [steps[index] for index in moving]


def negative_log_sum(
    scores: Tensor, starts: Tensor, steps: Sequence[tuple[int, int]], targets: Targets
) -> tuple[Tensor, Tensor]:
    """And the flow along each arc."""
    totals, flow = sum_paths(scores, starts, torch.tensor(steps), targets.frames, targets.counts)
    return -_KnownGradient.apply(scores, totals, flow), flow


def on_band(values: Tensor, band: Tensor) -> Tensor:
    """(N, T, S, dim), from values (N, U + 1, dim) for each number of tokens."""
    rows = band + values.shape[1] * torch.arange(len(band), device=band.device)[:, None, None]
    return values.flatten(0, 1).index_select(0, rows.flatten()).view(*band.shape, -1)


class _KnownGradient(torch.autograd.Function):
    @staticmethod
    def forward(context: torch.autograd.function.FunctionCtx, scores: Tensor, totals: Tensor, flow: Tensor) -> Tensor:
        context.save_for_backward(flow)
        return totals.clone()

    @staticmethod
    def backward(context: torch.autograd.function.FunctionCtx, outer: Tensor) -> tuple[Tensor, None, None]:
        return context.saved_tensors[0] * outer[:, None, None, None], None, None  # type: ignore[attr-defined]


def _without_nan(logits: Tensor) -> tuple[Tensor, Tensor]:
    """With zeros for each utterance that has NaN or +inf, and which have not."""
    usable = logits.detach().flatten(1).amax(1).isfinite()
    return logits if usable.all() else logits.where(usable.view(-1, *[1] * (logits.ndim - 1)), 0), usable


def _loss(values: Tensor, usable: Tensor) -> Loss:
    usable = usable & values.isfinite()
    return Loss(values.where(usable, 0), usable)
