"""What every reader returns: recordings, and who speaks when in them."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Segment:
    """One speaker's turn, in seconds from the start of the recording."""

    recording: str
    speaker: str
    start: float
    end: float
    id: str = ""
    text: str | None = None
    channels: tuple[int, ...] | None = None  # None: all of them
    place: str = field(default="", compare=False)  # FILE:LINE, for messages
    extra: dict[str, Any] = field(default_factory=dict, compare=False)  # other fields of a Lhotse supervision

    @property
    def duration(self) -> float:
        return round(self.end - self.start, 8)


@dataclass(frozen=True)
class Recording:
    """Audio files that start together. Their channels are numbered from 0, in the order of the files."""

    id: str
    paths: tuple[Path, ...]
    manifest: dict[str, Any] | None = field(default=None, compare=False)  # as Lhotse describes it, if it does
    place: str = field(default="", compare=False)  # FILE:LINE, for messages


@dataclass(frozen=True)
class Data:
    """The contents of a data directory or of a manifest of cuts."""

    recordings: dict[str, Recording]
    segments: list[Segment]


def by_recording(segments: Iterable[Segment]) -> dict[str, list[Segment]]:
    groups = defaultdict(list)
    for segment in segments:
        groups[segment.recording].append(segment)
    return dict(groups)


def channels_in(segments: Iterable[Segment]) -> tuple[int, ...] | None:
    """Those that any of the segments is on; None for all."""
    each = [segment.channels or () for segment in segments]
    return tuple(sorted({channel for own in each for channel in own})) if each and all(each) else None
