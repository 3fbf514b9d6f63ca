"""The one-hot bank (Biadsy et al., Interspeech 2022): many pupils share batches, and nothing else.

A row's loss depends on its own weights alone, so each pupil gets the gradient that it would get in a run by itself.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch
from torch import Tensor

from tsasr.adapt.lessons import Lesson, in_batches, padded
from tsasr.adapt.objective import Lattices
from tsasr.adapt.pupil import Pupil, Row
from tsasr.methods.adapters.base import Method, stack
from tsasr.models.attachments import before_layer, through
from tsasr.models.network import FEATURES, Network

HELD = 2**23  # frames times layers times channels in a batch on a CPU; the backward pass keeps about 200 bytes for each
GPU_FACTOR = 4


class Bank:
    def __init__(self, recognizer: Any, networks: Sequence[Network], method: Method, kl: float) -> None:
        self.recognizer, self.networks, self.method, self.kl = recognizer, networks, method, kl
        self.like: dict[str, Any] = {"device": recognizer.device, "dtype": recognizer.dtype}
        self.layers = range(max(method.start, 0), method.shape.layers)
        frames = HELD / (len(self.layers) * method.shape.dim) * (1 if recognizer.device.type == "cpu" else GPU_FACTOR)
        self.seconds = min(frames * recognizer.decoder.frame_seconds, recognizer.batch_seconds / 2)

    def train(self, pupils: Sequence[Pupil], is_new: bool, advance: Callable[[float], object]) -> None:
        """Leave each with its best weights. Weights that are new change nothing, so their loss is known."""
        for pupil in pupils if is_new else ():
            pupil.judge(sum(lesson.loss for lesson in pupil.aside))
        self._check([] if is_new else pupils)
        while live := [pupil for pupil in pupils if not pupil.is_done]:
            rows = [row for pupil in live for row in pupil.next_rows()]
            for batch in self._batches(rows):
                losses = self._losses(batch, is_training=True)
                (losses @ losses.new_tensor([row.weight for row in batch])).backward()
                advance(sum(row.lesson.segment.duration for row in batch))
            for pupil in live:
                pupil.step()
            self._check([pupil for pupil in live if pupil.is_due])
        for pupil in pupils:
            pupil.go_back()

    @torch.no_grad()
    def _check(self, pupils: Sequence[Pupil]) -> None:
        losses: dict[Lesson, float] = {}
        for batch in self._batches([row for pupil in pupils for row in pupil.rows(pupil.aside)]):
            losses |= zip((row.lesson for row in batch), self._losses(batch, is_training=False).tolist(), strict=True)
        for pupil in pupils:
            pupil.judge(sum(losses[lesson] for lesson in pupil.aside))

    def _batches(self, rows: Sequence[Row]) -> Iterator[list[Row]]:
        by_network = defaultdict(list)
        for row in rows:
            by_network[row.network].append(row)
        for own in by_network.values():
            yield from in_batches(own, lambda row: row.lesson.segment.duration, self.seconds)

    def _losses(self, rows: Sequence[Row], is_training: bool) -> Tensor:
        method, network, lessons = self.method, rows[0].network, [row.lesson for row in rows]
        part = "features" if method.start == FEATURES else "frames"
        frames, lengths = padded([lesson.read(part) for lesson in lessons], self.recognizer)
        common = {name: tensor.to(**self.like) for name, tensor in rows[0].common.items()}
        attached = method.attach(stack([row.own for row in rows], **self.like), common)
        with torch.autocast(
            frames.device.type, frames.dtype, enabled=method.replaces_weights and frames.dtype.itemsize < 4
        ):
            if method.start == FEATURES:
                frames, lengths = network.subsample(frames, lengths, attached)
            else:
                frames = through(attached, before_layer(method.start), frames)
            encoded = network.model.project(network.layers(frames, lengths, attached, self.layers))
            spellings = [lesson.spelling for lesson in lessons]
            lattices = Lattices(network, spellings, encoded, lengths, self.recognizer.decoder.bias)
        if not (is_training and self.kl):
            return lattices.loss()
        before, _ = padded([lesson.read("encoded") for lesson in lessons], self.recognizer)
        return lattices.loss() + self.kl * lattices.divergence(self.networks[lessons[0].view], before)
