"""The utterances to train on: read, checked, and spelt in units."""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from gss.errors import InputError
from gss.io.records import Segment
from tsasr.data.anchors import TABLE, Anchor, parse_anchors
from tsasr.data.clips import leave_out, open_clips
from tsasr.data.directory import Directory
from tsasr.data.features import load_entry
from tsasr.models.features import BINS, fbank
from tsasr.models.units import Units
from tsasr.recognizers.base import RATE
from tsasr.recognizers.batching import Clip
from tsasr.train.config import TrainingConfig

SHORTEST = 0.1  # seconds
KALDI_OFFSET = 2 * math.log(2**15)  # of features from samples that are 16-bit integers
MISMATCH = 0.5  # the median difference, in nats, above which stored features are not ours


@dataclass(frozen=True, slots=True)
class Stored:
    """A line of feats.scp."""

    entry: str
    place: str
    offset: float = 0.0

    def read(self) -> Tensor:
        matrix = load_entry(self.entry, self.place)
        if not isinstance(matrix, np.ndarray) or matrix.shape[1:] != (BINS,):
            raise InputError(f"{self.place}: is not a matrix of {BINS} filter bank features")
        return torch.tensor(matrix, dtype=torch.float32) - self.offset


@dataclass(frozen=True, slots=True)
class Example:
    segment: Segment
    source: Clip | Stored
    in_room: bool = False  # always reverberated
    tokens: tuple[int, ...] = ()
    anchor: Clip | tuple[int, int] | None = None  # its own audio, or a span in samples


def read_examples(path: Path, config: TrainingConfig, tolerance: float, in_room: bool = False) -> list[Example]:
    data = Directory.read(path)
    for segment in data.segments:
        if segment.text is None:
            raise InputError(f"{segment.place}: utterance {segment.id} has no text")
    if not data.segments:
        raise InputError(f"{path}: has no utterances")
    pairs = [(data.recordings[segment.recording], segment) for segment in data.segments]
    if config.features == "audio" or in_room:
        examples = [Example(segment, clip, in_room) for segment, clip in open_clips(pairs, None, tolerance)]
        if anchors := parse_anchors(data.tables.get(TABLE, {}), path):
            examples = [_with_anchor(example, anchors.get(example.segment.id)) for example in examples]
    else:
        table = data.tables.get("feats.scp", {})
        if absent := [segment for segment in data.segments if segment.id not in table]:
            raise InputError(f"{absent[0].place}: utterance {absent[0].id} is not in {path / 'feats.scp'}")
        typical = min(pairs, key=lambda pair: abs(pair[1].duration - 5))
        offset = _stored_offset(Stored(*table[typical[1].id]), open_clips([typical], None, tolerance)[0][1])
        examples = [Example(segment, Stored(*table[segment.id], offset)) for segment in data.segments]
    limits = f"are not between {SHORTEST} and {config.longest:g} s long (training.longest)"
    return _keep(examples, lambda e: SHORTEST <= e.segment.duration <= config.longest, limits)


def _with_anchor(example: Example, anchor: Anchor | None) -> Example:
    clip, name = example.source, example.segment.id
    if anchor is None or not isinstance(clip, Clip):
        return example
    return replace(example, anchor=anchor.bounds(clip.length, name) if anchor.span else anchor.open(clip, name))


def _stored_offset(stored: Stored, clip: Clip) -> float:
    """Decoding computes its features from audio, so a model trained on any other kind would be useless."""
    theirs, ours = stored.read(), fbank(clip.read(0, min(clip.length, 10 * RATE)))
    frames = min(len(theirs), len(ours))
    gaps = {shift: float((theirs[:frames] - shift - ours[:frames]).abs().nanmedian()) for shift in (0.0, KALDI_OFFSET)}
    best = min(gaps, key=gaps.__getitem__)
    if not gaps[best] < MISMATCH:
        raise InputError(
            f"{stored.place}: is not the log mel filter bank of its audio at 16 kHz, from 20 to 7600 Hz. "
            "Make the features with 'tsasr data export-kaldi --fbank 80', or set training.features to audio"
        )
    return best


def spell(examples: Sequence[Example], units: Units) -> list[Example]:
    """With their tokens. What the units cannot spell is reported, and its utterances are left out."""
    spelt = [replace(example, tokens=tuple(units.encode(example.segment.text or ""))) for example in examples]

    def is_whole(example: Example) -> bool:
        return units.unknown not in example.tokens and 0 not in example.tokens

    missing = Counter(part for e in spelt if not is_whole(e) for part in units.missing(e.segment.text or ""))
    listed = ", ".join(f"{part!r} ({count})" for part, count in missing.most_common(20))
    more = f" and {len(missing) - 20} more" if len(missing) > 20 else ""
    return _keep(spelt, is_whole, f"have text that the tokenizer lacks: {listed}{more}")


def _keep(examples: list[Example], is_good: Callable[[Example], bool], fault: str) -> list[Example]:
    leave_out([example.segment for example in examples if not is_good(example)], len(examples), fault)
    return list(filter(is_good, examples))
