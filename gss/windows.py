"""Which stretch of a recording is modelled for which segments.

The plan follows from the recording's turns and a grid fixed to the recording. So a segment's audio does not depend
on which other segments are asked for, and neither on the number of jobs nor on resuming.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from gss.errors import InputError
from gss.settings import Settings

MAX_PART = 45.0  # seconds; a longer segment is spread over several windows
FADE = 0.016  # seconds on each side of a join between pieces
MAX_SPEAKERS = 32  # in one window
ONLINE_HISTORY = 25.0  # seconds
ONLINE_LOOKAHEAD = 0.1  # seconds; an online window ends at the next whole second after this

Cell = tuple[int, ...]  # a window's name, which sorts by time


@dataclass(frozen=True, order=True)
class Span:
    """A speaker's turn or a piece of it, in samples."""

    start: int
    stop: int
    speaker: str
    channels: tuple[int, ...]

    @property
    def length(self) -> int:
        return self.stop - self.start


@dataclass(frozen=True, order=True)
class Window:
    start: int
    stop: int
    channels: tuple[int, ...]
    turns: tuple[Span, ...]  # all that reach into the window, cut to it
    pieces: tuple[Span, ...]  # to separate


class Plan:
    """The windows of one recording."""

    def __init__(self, turns: Iterable[Span], length: int, rate: int, settings: Settings) -> None:
        self.turns = sorted(set(turns))
        self.length, self.rate, self.settings = length, rate, settings
        self._starts, self._stops = np.array([(turn.start, turn.stop) for turn in self.turns]).reshape(-1, 2).T
        self._parts: dict[Cell, list[Span]] = defaultdict(list)
        for turn in self.turns:
            for cell, part in parts(turn, self.rate, self.settings):
                self._parts[cell].append(part)

    def pieces(self, turn: Span) -> list[tuple[Cell, Span]]:
        """As `parts`, cut to the length of one beamformer and overlapping for the cross-fade."""
        fade = round(FADE * self.rate)
        return [
            (cell, replace(piece, start=max(piece.start - fade, turn.start), stop=min(piece.stop + fade, turn.stop)))
            for cell, part in parts(turn, self.rate, self.settings)
            for piece in _divide(part, self.settings.max_segment_length * self.rate)
        ]

    def windows(self, wanted: Iterable[Span]) -> dict[Cell, Window]:
        """The windows that hold these turns, in order of time."""
        pieces = defaultdict(set)
        for turn in wanted:
            for cell, piece in self.pieces(turn):
                pieces[cell].add(piece)
        return {cell: self._window(cell, tuple(sorted(pieces[cell]))) for cell in sorted(pieces)}

    def _window(self, cell: Cell, pieces: tuple[Span, ...]) -> Window:
        own = self._parts[cell]
        first, last = min(part.start for part in own), max(part.stop for part in own)
        fade = round(FADE * self.rate)
        if self.settings.online:
            start, stop = min(first - fade, cell[0] - round(ONLINE_HISTORY * self.rate)), cell[0]
        else:
            context = max(round(self.settings.context_duration * self.rate), fade)
            start, stop = first - context, last + context
        start, stop = max(start, 0), min(stop, self.length)
        inside = (self.turns[index] for index in np.flatnonzero((self._starts < stop) & (self._stops > start)))
        turns = {Span(max(turn.start, start), min(turn.stop, stop), turn.speaker, ()) for turn in inside}
        if (speakers := len({turn.speaker for turn in turns})) > MAX_SPEAKERS:
            raise InputError(
                f"{speakers} speakers talk between {start / self.rate:.0f} and {stop / self.rate:.0f} s; "
                f"the limit is {MAX_SPEAKERS}"
            )
        channels = sorted({channel for part in own for channel in part.channels})
        return Window(start, stop, tuple(channels), tuple(sorted(turns)), pieces)


def parts(turn: Span, rate: int, settings: Settings) -> list[tuple[Cell, Span]]:
    """The parts of a turn, each after the name of the window that it belongs to."""
    if settings.online:
        return [((online_stop(part.stop, rate),), part) for part in _divide(turn, ONLINE_HISTORY * rate)]
    grid = settings.window_duration * rate
    return [
        ((int((part.start + part.stop) / 2 // grid),) if grid else (part.start, part.stop), part)
        for part in _divide(turn, MAX_PART * rate)
    ]


def online_stop(stop: int, rate: int) -> int:
    """How far the audio must have come before a turn that ends at `stop` is separated online."""
    return math.ceil(stop / rate + ONLINE_LOOKAHEAD) * rate


def _divide(span: Span, longest: float) -> list[Span]:
    count = max(math.ceil(span.length / longest), 1)
    edges = [span.start + span.length * index // count for index in range(count + 1)]
    return [replace(span, start=start, stop=stop) for start, stop in pairwise(edges)]


def join(pieces: Sequence[tuple[Span, np.ndarray]]) -> np.ndarray:
    """A turn's samples from those of its pieces, in order, fading where they overlap."""
    origin = pieces[0][0].start
    joined, filled = np.zeros(pieces[-1][0].stop - origin, np.float32), 0
    for piece, samples in pieces:
        shared = filled - (piece.start - origin)
        rise = (np.arange(shared, dtype=np.float32) + 0.5) / max(shared, 1)
        joined[filled - shared : filled] += rise * (samples[:shared] - joined[filled - shared : filled])
        joined[filled : piece.stop - origin] = samples[shared:]
        filled = piece.stop - origin
    return joined
