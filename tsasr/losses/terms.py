"""The terms of the training objective. Each gives one value per utterance, and a config lists their weights."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from tsasr.losses.pick import pick
from tsasr.losses.pruned import Native, Targets, on_band, path_loss
from tsasr.models.attachments import NOTHING, Attached
from tsasr.models.config import Mode
from tsasr.models.timing import subsampled
from tsasr.models.transducer import ConformerTransducer

POWER = 8  # of the paths' probabilities, at which their sum is nearly the best one


class Batch(NamedTuple):
    features: Tensor  # (N, T, 80)
    lengths: Tensor
    tokens: Tensor  # (N, U)
    counts: Tensor


@dataclass(frozen=True)
class Options:
    backend: Native
    width: int = 5  # of the band
    shift: int = 0  # frames by which the stream may follow its teacher


class Pass:
    """One mode's way through the model."""

    def __init__(self, forward: Forward, mode: Mode) -> None:
        model, targets, options = forward.model, forward.targets, forward.options
        self.frames: Tensor = model.encoder(forward.subsampled, targets.frames, mode, forward.attached)
        self.encoded = model.project(self.frames, forward.attached)
        acoustic = model.simple_encoder(self.frames)
        self.simple, self.band = options.backend.simple(acoustic, forward.language, targets, options.width)
        self.logits = model.join(self.encoded[:, :, None], on_band(forward.predicted, self.band))
        self.pruned = options.backend.pruned(self.logits, targets, self.band, model.durations)


class Forward:
    """A batch through every mode of the model, which share the subsampling and the predictor."""

    def __init__(self, model: ConformerTransducer, batch: Batch, options: Options, attached: Attached = NOTHING):
        self.model, self.options, self.attached = model, options, attached
        self.targets = Targets(batch.tokens, batch.counts, subsampled(batch.lengths))
        self.subsampled = model.encoder.subsampling(batch.features, attached)
        history = model.predictor(functional.pad(batch.tokens, (1, 0)), None)[0]
        self.language, self.predicted = model.simple_predictor(history), model.from_predictor(history)
        self.passes = {mode: Pass(self, mode) for mode in model.config.modes}

    @cached_property
    def usable(self) -> Tensor:
        return torch.stack([own.simple.usable & own.pruned.usable for own in self.passes.values()]).all(0)

    def over_modes(self, term: Callable[[Pass], Tensor]) -> Tensor:
        return torch.stack([term(own) for own in self.passes.values()]).mean(0)


def transducer(forward: Forward) -> Tensor:
    return forward.over_modes(lambda own: own.pruned.values)


def simple(forward: Forward) -> Tensor:
    return forward.over_modes(lambda own: own.simple.values)


def best_path(forward: Forward) -> Tensor:
    """The sum over paths is content with a token spread thinly over many frames, which greedy search then drops."""
    durations = forward.model.durations
    return forward.over_modes(lambda own: path_loss(own.logits, forward.targets, own.band, durations, POWER))


def ctc(forward: Forward) -> Tensor:
    head, (tokens, counts, frames, blank) = forward.model.ctc, forward.targets
    assert head is not None

    def term(own: Pass) -> Tensor:
        scores = head(own.frames).float().log_softmax(-1).transpose(0, 1)
        return functional.ctc_loss(scores, tokens, frames, counts, blank, reduction="none", zero_infinity=True)

    return forward.over_modes(term)


def distillation(forward: Forward) -> Tensor:
    """The full context teaches the stream its odds of the blank, the next token and all else (Yu et al., ICLR 2021)."""
    model, targets, student = forward.model, forward.targets, forward.passes["streaming"]
    choices = on_band(targets.choices(), student.band)
    has_next = student.band < targets.counts[:, None, None]
    times = torch.arange(student.band.shape[1], device=choices.device)

    def odds(logits: Tensor) -> Tensor:
        blank, label = pick(logits[..., : model.units], choices).exp().unbind(-1)
        return torch.stack([blank, label * has_next, 1 - blank - label * has_next], -1).clamp(min=0) + 1e-6

    with torch.no_grad():
        earlier = forward.passes["full"].encoded[:, (times - forward.options.shift).clamp(min=0), None]
        taught = odds(model.join(earlier, on_band(forward.predicted, student.band)))
    divergence = (taught * (taught / odds(student.logits)).log()).sum(-1)
    real = (student.band <= targets.counts[:, None, None]) & (times < targets.frames[:, None])[..., None]
    return (divergence * real).sum((1, 2)) / forward.options.width


TERMS: dict[str, Callable[[Forward], Tensor]] = {
    term.__name__: term for term in (transducer, simple, best_path, ctc, distillation)
}
# Until the simple joiner has found an alignment, the band is arbitrary. So these terms reach their full weight only
# after this share of the run.
RAMPS = {"transducer": 0.08, "distillation": 0.08, "best_path": 0.5}
