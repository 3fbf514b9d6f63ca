"""The first pass. Each utterance goes once through the base model, and what training needs of it is kept on disk."""

import hashlib
import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import batched, compress
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from gss.io.records import Segment
from tsasr.adapt.objective import Lattices, Spelling
from tsasr.adapt.style import is_bare, restyle
from tsasr.data.clips import leave_out
from tsasr.methods.adapters.base import Method
from tsasr.models.attachments import NOTHING, before_layer
from tsasr.models.network import Network
from tsasr.models.store import read_tensors, write_tensors
from tsasr.recognizers.base import RATE
from tsasr.recognizers.batching import Clip, levelled

MOST_TOKENS = 2  # for each frame, which bounds the size of a lattice
TOO_MUCH = "have more text than their audio can hold"
POOL = 32  # utterances whose audio is held at once
LARGEST = torch.finfo(torch.float16).max
FEWEST_FRAMES = 200  # that moments are taken from; digital silence aside, every channel varies over so many


@dataclass(frozen=True, eq=False, slots=True)
class Lesson:
    """An utterance, in one mode of the model."""

    segment: Segment
    view: int  # the index of its network
    path: Path  # of its features, its input to the first adapted layer, its encoder output and its moments
    spelling: Spelling
    loss: float  # of the base model
    is_guess: bool  # its text is the first pass

    @property
    def tokens(self) -> Tensor:
        return self.spelling.tokens

    def read(self, name: str) -> Tensor:
        return read_tensors(self.path)[0][name]


@dataclass(frozen=True)
class Heard:
    """The evidence in some lessons."""

    lessons: Sequence[Lesson]

    def moments(self) -> Tensor:
        total, frames = torch.zeros(()), 0
        for lesson in self.lessons:
            stored = read_tensors(lesson.path)[0]
            total, frames = total + stored["sums"].double(), frames + len(stored["encoded"])
        mean, square = total / frames
        variance = (square - mean.square()).clamp(min=0)
        floor = square.mean(-1, keepdim=True) * (1e-4 + (frames < FEWEST_FRAMES) * 1e-2)
        return torch.stack([mean, (variance + floor).sqrt()]).float()

    def features(self) -> Iterator[Tensor]:
        return (lesson.read("features") for lesson in self.lessons if not lesson.view)


class FirstPass:
    def __init__(self, recognizer: Any, networks: Sequence[Network], method: Method, folder: Path) -> None:
        self.recognizer, self.networks, self.folder = recognizer, networks, folder
        self.depth, self.start = method.shape.layers, max(method.start, 0)
        letters = "".join(compress(recognizer.decoder.pieces, recognizer.decoder.bias.isfinite().tolist()))
        self.is_cased = letters not in (letters.lower(), letters.upper())
        self.faults: dict[str, list[Segment]] = defaultdict(list)

    def lessons(self, utterances: Iterable[tuple[Segment, Clip]], advance: Callable[[float], object]) -> list[Lesson]:
        """An utterance with no text is given the words that the model hears."""
        lessons: list[Lesson] = []
        for pool in batched(sorted(utterances, key=lambda pair: pair[1].length), POOL, strict=False):
            audio = {segment: clip.read(0, clip.length) for segment, clip in pool}
            for segment in [segment for segment, samples in audio.items() if not samples.any()]:
                self._leave_out(segment, "are silent")
                del audio[segment]
            clips = [levelled(samples, self.recognizer) for samples in audio.values()]
            views = [self._cached(network, clips) for network in self.networks]
            spelt = [self._spelt(segment, paths) for segment, *paths in zip(audio, *views, strict=True)]
            for own in zip(*map(self._with_losses, zip(*filter(None, spelt), strict=True)), strict=True):
                is_fit = all(math.isfinite(lesson.loss) for lesson in own)
                lessons += own if is_fit else self._leave_out(own[0].segment, TOO_MUCH)
            advance(sum(segment.duration for segment, _ in pool))
        return lessons

    def report(self, total: int) -> None:
        """The utterances that were left out since the last time, among so many in all."""
        while self.faults:
            fault, segments = self.faults.popitem()
            leave_out(segments, total, fault)

    def _cached(self, network: Network, clips: Sequence[np.ndarray]) -> list[Path]:
        recognizer = self.recognizer
        setting = f"{recognizer.identity.fingerprint} {network.name} {recognizer.dtype} {self.start}".encode()
        opening = hashlib.sha256(setting + recognizer.decoder.bias.cpu().numpy().tobytes()).digest()
        paths = [
            self.folder / f"{hashlib.sha256(opening + clip.tobytes()).hexdigest()[:32]}.safetensors" for clip in clips
        ]
        missing = [(path, clip) for path, clip in zip(paths, clips, strict=True) if not path.exists()]
        for batch in in_batches(missing, lambda pair: len(pair[1]) / RATE, recognizer.batch_seconds / 2):
            self._listen(network, *zip(*batch, strict=True))
        return paths

    @torch.no_grad()
    def _listen(self, network: Network, paths: Sequence[Path], clips: Sequence[np.ndarray]) -> None:
        recognizer, features = self.recognizer, list(map(network.features, clips))
        frames, lengths = network.subsample(*padded(features, recognizer), NOTHING)
        real = torch.arange(frames.shape[1]).to(lengths) < lengths[:, None]
        sums, kept = list[Tensor](), list[Tensor]()

        def note(values: Tensor) -> Tensor:
            kept.extend([values] * (len(sums) == self.start))
            masked = values.float() * real[..., None]
            sums.append(torch.stack([masked.sum(1), masked.square().sum(1)], 1))
            return values

        attached = {before_layer(index + 1): note for index in range(self.depth)}
        encoded = network.model.project(network.layers(note(frames), lengths, attached, range(self.depth)))
        heard, moments = recognizer.decoder.words(encoded, lengths.tolist()), torch.stack(sums, 2)
        for row, (path, length) in enumerate(zip(paths, lengths.tolist(), strict=True)):
            parts = {"features": features[row], "frames": kept[0][row, :length], "encoded": encoded[row, :length]}
            tensors = {name: part.float().clamp(-LARGEST, LARGEST).half() for name, part in parts.items()}
            write_tensors(path, tensors | {"sums": moments[row]}, {"heard": " ".join(word.text for word in heard[row])})

    def _spelt(self, segment: Segment, paths: Sequence[Path]) -> list[Lesson]:
        """One for each mode, without its loss."""
        (stored, notes), network = read_tensors(paths[0]), self.networks[0]
        text = notes["heard"] if segment.text is None else segment.text
        if self.is_cased and segment.text and is_bare(text):
            text = restyle(text, notes["heard"])
        if (tokens := network.spell(text)) is None:
            return self._leave_out(segment, "have text that the model cannot spell")
        if len(tokens) > len(stored["encoded"]) * min(network.model.max_symbols, MOST_TOKENS):
            return self._leave_out(segment, TOO_MUCH)
        spelling = Spelling.of(tokens, network.spell(notes["heard"]) or [], network.model.blank)
        return [Lesson(segment, view, path, spelling, 0, segment.text is None) for view, path in enumerate(paths)]

    @torch.no_grad()
    def _with_losses(self, lessons: Sequence[Lesson]) -> list[Lesson]:
        """For lessons of one mode."""
        recognizer, network, losses = self.recognizer, self.networks[lessons[0].view], dict[Lesson, float]()
        for batch in in_batches(lessons, lambda lesson: lesson.segment.duration, recognizer.batch_seconds / 2):
            encoded, frames = padded([lesson.read("encoded") for lesson in batch], recognizer)
            lattices = Lattices(network, [own.spelling for own in batch], encoded, frames, recognizer.decoder.bias)
            losses |= zip(batch, lattices.loss().tolist(), strict=True)
        return [replace(lesson, loss=losses[lesson]) for lesson in lessons]

    def _leave_out(self, segment: Segment, fault: str) -> list[Lesson]:
        self.faults[fault].append(segment)
        return []


def padded(rows: list[Tensor], recognizer: Any) -> tuple[Tensor, Tensor]:
    """A batch for the model, and its lengths."""
    lengths = torch.tensor(list(map(len, rows)), device=recognizer.device)
    return pad_sequence(rows, True).to(recognizer.device, recognizer.dtype), lengths


def in_batches[Item](items: Iterable[Item], seconds: Callable[[Item], float], limit: float) -> Iterator[list[Item]]:
    """By length, with at most `limit` seconds in each, padding included."""
    batch: list[Item] = []
    for item in sorted(items, key=seconds):
        if batch and (len(batch) + 1) * seconds(item) > limit:
            yield batch
            batch = []
        batch.append(item)
    if batch:
        yield batch
