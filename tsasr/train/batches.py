"""Batches that follow from the seed and the epoch alone, so that neither a restart nor more processes change them."""

import math
import warnings
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from gss.errors import InputError
from tsasr.losses.terms import Batch
from tsasr.models.features import FLOOR, fbank
from tsasr.models.timing import HOP, LOOKAHEAD, SUBSAMPLING, TAIL
from tsasr.train.augment import Augmenter
from tsasr.train.config import TrainingConfig
from tsasr.train.examples import Example, Stored
from tsasr.train.world import World

BUCKETS = 30


class Share(NamedTuple):
    """One process's part of a step."""

    parts: Sequence[Any]  # named tuples of tensors
    tokens: int  # in the whole step, counting one more for each utterance's end


def plan(examples: Sequence[Example], seconds: float, seed: int) -> list[list[int]]:
    """The examples of each step, bucketed by length."""
    from lhotse import CutSet, MonoCut
    from lhotse.dataset import DynamicBucketingSampler

    order = np.random.default_rng(seed).permutation(len(examples)).tolist()
    cuts = CutSet([MonoCut(str(index), 0, examples[index].segment.duration, 0) for index in order])
    # Each bucket holds as much audio as the others, and enough for a few batches.
    durations = np.sort([cut.duration for cut in cuts])
    marks = np.linspace(0, durations.sum(), int(np.clip(durations.sum() / seconds // 4, 1, BUCKETS)) + 1)
    edges = np.unique(np.interp(marks[1:], durations.cumsum(), durations)) + 1e-6
    with warnings.catch_warnings(action="ignore"):  # of a manifest held in memory, and of a batch of one long cut
        sampler = DynamicBucketingSampler(
            cuts,
            max_duration=seconds,
            duration_bins=edges.tolist(),
            shuffle=True,
            seed=seed,
            buffer_size=max(len(cuts), 100),
            world_size=1,
            rank=0,
        )
        return [[int(cut.id) for cut in batch] for batch in sampler]


class Epoch(torch.utils.data.Dataset[Share | InputError], ABC):
    world: World

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def share(self, step: int) -> Share: ...

    def __getitem__(self, step: int) -> Share | InputError:
        """An error is returned, since one raised in a worker would arrive with its traceback in the message."""
        try:
            return self.share(step)
        except InputError as error:
            return error

    def load(self, first: int, workers: int) -> Iterator[Share]:
        steps = range(first, len(self))
        for share in torch.utils.data.DataLoader(
            self,
            None,
            sampler=steps,
            num_workers=min(workers, len(steps)),
            collate_fn=lambda share: share,
            pin_memory=self.world.device.type == "cuda",
            generator=torch.Generator(),  # or it would draw on the generator that dropout uses
            multiprocessing_context="fork" if min(workers, len(steps)) else None,
        ):
            if isinstance(share, InputError):
                raise share
            yield share


class Batches(Epoch):
    """Without an augmenter, the audio is as it was recorded."""

    def __init__(
        self,
        examples: Sequence[Example],
        config: TrainingConfig,
        world: World,
        epoch: int = 0,
        augmenter: Augmenter | None = None,
    ) -> None:
        self.examples, self.config, self.world, self.augmenter = examples, config, world, augmenter
        self.seed = int(np.random.default_rng([config.seed, epoch]).integers(2**31))
        self.steps = plan(examples, config.batch_seconds, self.seed)

    def __len__(self) -> int:
        return len(self.steps)

    def share(self, step: int) -> Share:
        parts = self.parts(self.steps[step][self.world.rank :: self.world.size])
        return Share(parts, sum(len(self.examples[index].tokens) + 1 for index in self.steps[step]))

    def parts(self, indexes: list[int]) -> Sequence[Any]:
        seconds = len(indexes) * max((self.examples[index].segment.duration for index in indexes), default=0)
        count = min(math.ceil(seconds / self.config.device_seconds), len(indexes))
        return [self._collate(indexes[part::count]) for part in range(count)]

    def features(self, index: int) -> Tensor:
        example, rng = self.examples[index], np.random.default_rng([self.seed, index])
        if isinstance(example.source, Stored):
            features = example.source.read()
        else:
            samples = example.source.read(0, example.source.length)
            features = fbank(self.augmenter.audio(samples, rng, example.in_room) if self.augmenter else samples)
        return self.finish(features, rng)

    def finish(self, features: Tensor, rng: np.random.Generator) -> Tensor:
        tail = 0
        if self.augmenter and len(features):
            self.augmenter.mask(features, rng)
            # A stream ends in digital silence. If every utterance did, the model could learn to wait for it.
            tail = int(rng.integers(TAIL // HOP)) if rng.random() < 0.3 else 0
        tail = max(tail, SUBSAMPLING + LOOKAHEAD - len(features))
        return torch.nn.functional.pad(features, (0, 0, 0, tail), value=FLOOR)

    def _collate(self, indexes: list[int]) -> Batch:
        features = [self.features(index) for index in indexes]
        tokens = [torch.tensor(self.examples[index].tokens, dtype=torch.int64) for index in indexes]
        lengths, counts = (torch.tensor(list(map(len, rows))) for rows in (features, tokens))
        return Batch(pad_sequence(features, True, FLOOR), lengths, pad_sequence(tokens, True), counts)
