"""Anchors: a little speech of the person to listen to."""

import math
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from gss.errors import InputError
from gss.io.files import StrPath, parse_span
from gss.io.kaldi import Table, find_file, read_table
from gss.io.records import Recording, Segment
from tsasr.data.clips import open_clips
from tsasr.recognizers.base import RATE
from tsasr.recognizers.batching import Clip
from tsasr.recognizers.pauses import sound_seconds

TABLE = "utt2anchor"
SHORTEST = 0.2  # seconds
LEAST_SOUND = 0.06  # seconds of them that stand out from the rest
LONGEST = 30.0  # seconds; only so many are used
SLACK = 0.05  # seconds by which rounded times may pass the end of the audio


@dataclass(frozen=True)
class Anchor:
    """One of: a span of the utterance, other audio of the same speaker, or the words that they begin with."""

    span: tuple[float, float] | None = None  # seconds from the start of the utterance
    audio: StrPath | None = None
    text: str | None = None
    place: str = field(default="", compare=False)  # where it was given, for messages

    def __post_init__(self) -> None:
        if sum(value is not None for value in (self.span, self.audio, self.text)) != 1:
            raise InputError("an anchor is one of a span, an audio file or a wake word")
        if self.span is not None:
            start, end = parse_span(*self.span, self.place or "the anchor")
            _check_length(end - start, self.place or "the anchor")
            object.__setattr__(self, "span", (start, end))  # a list would not hash
        if self.text is not None and not any(map(str.isalnum, self.text)):
            raise InputError(f"the wake word {self.text!r} has no letters")

    def bounds(self, length: int, name: str) -> tuple[int, int]:
        """The span in samples, within audio of this length."""
        assert self.span is not None
        start, end = self.span
        if end > length / RATE + SLACK:
            cause = f"the anchor from {start:g} to {end:g} s is not within its {length / RATE:.2f} s"
            raise InputError(f"{self._where(name)}: {cause}")
        return round(start * RATE), min(round(end * RATE), length, round((start + LONGEST) * RATE))

    def open(self, utterance: Clip, name: str) -> Clip:
        """The audio of an anchor that is not a wake word."""
        if self.audio is None:
            return utterance.part(*self.bounds(utterance.length, name))
        path = Path(self.audio)
        clip = open_clips([(Recording("anchor", (path,)), Segment("anchor", "", 0, math.inf))])[0][1]
        _check_length(clip.length / RATE, self._where(name))
        return clip._replace(length=min(clip.length, round(LONGEST * RATE)))

    def read(self, utterance: Clip, name: str) -> np.ndarray:
        clip = self.open(utterance, name)
        samples = clip.read(0, clip.length)
        if sound_seconds(samples) < LEAST_SOUND:
            what = f"the anchor from {self.span[0]:g} to {self.span[1]:g} s" if self.span else "the anchor"
            raise InputError(f"{self._where(name)}: {what} is silent, or holds only steady noise")
        return samples

    def _where(self, name: str) -> str:
        return ": ".join(filter(None, (self.place, str(self.audio or name))))


def _check_length(seconds: float, place: str) -> None:
    if round(seconds, 6) < SHORTEST:
        raise InputError(f"{place}: an anchor of {seconds:.3g} s is too short; it needs at least {SHORTEST} s")


def read_anchors(path: StrPath) -> dict[str, Anchor]:
    return parse_anchors(read_table(path), Path(path).parent)


def parse_anchors(table: Table, folder: Path) -> dict[str, Anchor]:
    """From the 'UTTERANCE START END' and 'UTTERANCE AUDIO' lines of a file in this folder."""
    anchors = {}
    for key, (value, place) in table.items():
        if value and (path := find_file(value, folder)) and path.is_file():
            anchors[key] = Anchor(audio=path, place=place)
        elif len(fields := value.split()) == 2 and fields[0].lstrip("+-.")[:1].isdecimal():
            anchors[key] = Anchor(parse_span(fields[0], fields[1], place), place=place)
        else:
            cause = f"; there is no file {value}" if value else ""
            raise InputError(f"{place}: expected 'UTTERANCE START END' or 'UTTERANCE AUDIO'{cause}")
    return anchors
