"""The same loss through k2, and the choice between the two."""

from collections.abc import Sequence

import torch
from torch import Tensor

from gss.errors import InputError
from tsasr.losses.pruned import Native, Targets
from tsasr.optional import need


class K2(Native):
    name = "k2"

    def __init__(self) -> None:
        self.k2 = need("k2", "--loss k2")

    def _simple(
        self, acoustic: Tensor, language: Tensor, targets: Targets, width: int, language_only: float
    ) -> tuple[Tensor, Tensor]:
        if not targets.tokens.shape[1]:  # k2 needs a token somewhere in the batch
            return super()._simple(acoustic, language, targets, width, language_only)
        boundary = _boundary(targets)
        values, flows = self.k2.rnnt_loss_smoothed(
            lm=language,
            am=acoustic,
            symbols=targets.tokens,
            termination_symbol=targets.blank,
            lm_only_scale=language_only,
            am_only_scale=0.0,
            boundary=boundary,
            reduction="none",
            return_grad=True,
        )
        if width == language.shape[1]:  # k2 would print a warning that nothing is pruned
            return values, torch.arange(width, device=values.device).expand(*acoustic.shape[:2], -1)
        return values, self.k2.get_rnnt_prune_ranges(*flows, boundary, width)

    def _pruned(self, logits: Tensor, targets: Targets, band: Tensor, durations: Sequence[int]) -> Tensor:
        if durations or not targets.tokens.shape[1]:
            return super()._pruned(logits, targets, band, durations)
        with torch.autocast(logits.device.type, enabled=False):
            values: Tensor = self.k2.rnnt_loss_pruned(
                logits.float(), targets.tokens, band, targets.blank, _boundary(targets), reduction="none"
            )
        return values


def _boundary(targets: Targets) -> Tensor:
    zeros = torch.zeros_like(targets.counts)
    return torch.stack([zeros, zeros, targets.counts, targets.frames.clamp(min=1)], 1)


def choose_loss(name: str, device: torch.device, has_durations: bool = False) -> Native:
    """`auto` is k2 on a GPU where it is installed, and otherwise our own."""
    if name == "native" or (name == "auto" and (device.type == "cpu" or has_durations)):
        return Native()
    try:
        if has_durations:
            raise InputError("--loss k2: k2 has no loss for a model with durations")
        backend = K2()
        if device.type == "cuda" and not backend.k2.with_cuda:
            raise InputError("--loss k2: this k2 was built without CUDA")
    except InputError:
        if name == "auto":
            return Native()
        raise
    return backend
