"""One training run among the many of a bank. Its batches, its optimiser and its verdicts are its own."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import torch

from tsasr.adapt.lessons import Lesson
from tsasr.adapt.records import Record
from tsasr.methods.adapters.base import FIXED, Method, Weights
from tsasr.models.network import Network, with_weights
from tsasr.train.muon import Muon

CLIP = 5.0  # the norm of a step's gradient, at most
CHECK_STEPS = 100  # between looks at the utterances set aside, at most
PATIENCE, PATIENT_STEPS = 3, 40  # the looks and the steps with no gain that together end a run
WARM_UP = 0.1  # of the steps of a long run


@dataclass(frozen=True)
class Schedule:
    epochs: int
    batch: int  # lessons in a step
    rate: float
    is_long: bool = False  # its rate rises and falls, and its matrices are moved by Muon


class Row(NamedTuple):
    """A lesson in a batch."""

    lesson: Lesson
    network: Network
    own: Weights
    common: Weights
    weight: float  # of its loss


class Pupil:
    """`own` has the weights of each speaker in the lessons. All tensors that require a gradient are trained."""

    def __init__(
        self,
        method: Method,
        networks: Sequence[Any],
        own: Mapping[str, Weights],
        common: Weights,
        lessons: Sequence[Lesson],
        aside: Sequence[Lesson],
        schedule: Schedule,
        seed: int,
    ) -> None:
        self.own, self.common, self.lessons, self.aside, self.schedule = own, common, lessons, aside, schedule
        self.networks = networks
        if method.replaces_weights:
            model = with_weights(networks[0].model, next(iter(own.values())))
            self.networks = [replace(network, model=model) for network in networks]
        tensors = (tensor for weights in (common, *own.values()) for tensor in weights.values())
        self.trained = list({id(tensor): tensor for tensor in tensors if tensor.requires_grad}.values())
        kind = Muon if schedule.is_long and method.has_matrices else torch.optim.AdamW
        self.optimizer = self.trained and kind(self.trained, betas=(0.9, 0.98), weight_decay=0, fused=True)
        self.rng, self.per_epoch = np.random.default_rng(seed), -(-len(lessons) // schedule.batch)
        self.total = schedule.epochs * self.per_epoch if self.trained else 0
        self.batches, self.steps, self.misses = self._batches(), 0, 0
        self.best_loss, self.best_steps, self.best = math.inf, 0, [tensor.detach().clone() for tensor in self.trained]

    @property
    def is_done(self) -> bool:
        is_stale = self.misses >= PATIENCE and self.steps - self.best_steps >= PATIENT_STEPS
        return self.steps >= self.total or is_stale

    @property
    def is_due(self) -> bool:
        """For a look at the utterances set aside."""
        return self.steps % min(self.per_epoch, CHECK_STEPS) == 0 or self.steps == self.total

    def next_rows(self) -> list[Row]:
        return self.rows(next(self.batches))

    def rows(self, lessons: Sequence[Lesson]) -> list[Row]:
        weight = 1 / len(lessons)
        return [
            Row(own, self.networks[own.view], self.own[own.segment.speaker], self.common, weight) for own in lessons
        ]

    def step(self) -> None:
        """With the gradients that its rows have left. One that is not finite is passed over."""
        assert self.optimizer
        done = self.steps / self.total
        shape = min((self.steps + 1) / (WARM_UP * self.total), 1, 2 * (1 - done)) if self.schedule.is_long else 1
        self.optimizer.param_groups[0]["lr"] = self.schedule.rate * shape
        if torch.nn.utils.clip_grad_norm_(self.trained, CLIP, foreach=True).isfinite():
            self.optimizer.step()
        self.optimizer.zero_grad()
        self.steps += 1

    @torch.no_grad()
    def judge(self, loss: float) -> None:
        """Of the lessons set aside, with the present weights."""
        if loss < self.best_loss:
            self.best_loss, self.best_steps, self.misses = loss, self.steps, 0
            self.best = [tensor.detach().clone() for tensor in self.trained]
        else:
            self.misses += 1

    @torch.no_grad()
    def go_back(self) -> None:
        """To the best weights."""
        for tensor, best in zip(self.trained, self.best, strict=True):
            tensor.copy_(best)

    def record(self, name: str, seconds: float, recipe: str, is_wanted: bool) -> Record:
        """Its weights are to be kept if they beat the base model, or if they are wanted anyway."""
        learnt, aside = (len({lesson.segment.id for lesson in part}) for part in (self.lessons, self.aside))
        before, tokens = sum(own.loss for own in self.aside), sum(len(own.tokens) + 1 for own in self.aside)
        counts = learnt + aside, aside, self.best_steps
        losses = round(before / tokens, 5), round(self.best_loss / tokens, 5)
        return Record(name, round(seconds, 3), recipe, is_wanted or self.best_loss < before, *counts, *losses)

    def _batches(self) -> Iterator[list[Lesson]]:
        while True:
            for part in np.array_split(self.rng.permutation(len(self.lessons)), self.per_epoch):
                yield [self.lessons[index] for index in part]


def trainable(weights: Weights, device: torch.device) -> Weights:
    """A copy."""
    return {
        name: tensor.detach().to(device, torch.float32, copy=True).requires_grad_(not name.startswith(FIXED))
        for name, tensor in weights.items()
    }
