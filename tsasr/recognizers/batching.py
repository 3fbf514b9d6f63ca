"""Audio of any length through a recogniser: cut at pauses, batch by length, and join the words again."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from tsasr.recognizers.base import RATE, Recognizer, Word

POOL_SECONDS = 600  # of audio held and sorted at once, which bounds memory and what a killed run loses
MIN_SAMPLES = RATE // 5  # the models' front ends need a few frames
FRAME = RATE // 100
PAUSE_FRAMES = 30


class Clip(NamedTuple):
    """Mono audio at 16 kHz, read when needed."""

    length: int
    read: Callable[[int, int], np.ndarray]

    @classmethod
    def of(cls, samples: np.ndarray) -> "Clip":
        return cls(len(samples), lambda start, stop: samples[start:stop])


@dataclass
class Piece:
    samples: np.ndarray
    offset: int  # of the samples in the clip
    start: int  # the part of the clip whose words this piece gives
    stop: int
    is_last: bool
    words: list[Word] = field(default_factory=list)


def cut(clip: Clip, longest: int, overlap: int) -> Iterator[Piece]:
    """Pieces of at most `longest` samples, each heard `overlap` samples past the pause at which it is cut."""
    start = 0
    while True:
        offset = max(start - overlap, 0)
        samples = clip.read(offset, min(offset + longest, clip.length))
        if offset + longest >= clip.length:
            yield Piece(samples, offset, start, clip.length, is_last=True)
            return
        stop = offset + longest // 2 + _quietest(samples[longest // 2 : longest - overlap])
        yield Piece(samples[: stop + overlap - offset], offset, start, stop, is_last=False)
        start = stop


def _quietest(samples: np.ndarray) -> int:
    emphasised = np.diff(samples)  # lifts fricatives above hum
    frames = emphasised[: len(emphasised) // FRAME * FRAME].reshape(-1, FRAME)
    level = np.convolve(np.abs(frames).mean(1), np.hanning(PAUSE_FRAMES), "valid")
    return int(level.argmin() + PAUSE_FRAMES // 2) * FRAME


def recognize_all(
    recognizer: Recognizer, clips: Iterable[Clip], advance: Callable[[float], object] = lambda seconds: None
) -> Iterator[list[Word]]:
    """The words of each clip, in order. `advance` is told of the seconds done."""
    longest, overlap = round(recognizer.max_seconds * RATE), round(recognizer.overlap_seconds * RATE)
    words: list[Word] = []
    for pool in _pools(piece for clip in clips for piece in cut(clip, longest, overlap)):
        audible = [piece for piece in pool if piece.samples.any()]
        advance(sum(piece.stop - piece.start for piece in pool if not piece.samples.any()) / RATE)
        for batch in _batches(audible, recognizer.batch_seconds * RATE):
            for piece, heard in zip(batch, recognizer.recognize([_level(p.samples) for p in batch]), strict=True):
                piece.words = heard
            advance(sum(piece.stop - piece.start for piece in batch) / RATE)
        for piece in pool:
            words += _own_words(piece)
            if piece.is_last:
                yield words
                words = []


def _pools(pieces: Iterable[Piece]) -> Iterator[list[Piece]]:
    pool, held = [], 0
    for piece in pieces:
        pool.append(piece)
        held += len(piece.samples)
        if held >= POOL_SECONDS * RATE:
            yield pool
            pool, held = [], 0
    yield pool


def _batches(pieces: list[Piece], budget: float) -> Iterator[list[Piece]]:
    pieces = sorted(pieces, key=lambda piece: -len(piece.samples))
    first = 0
    while first < len(pieces):
        count = max(int(budget // max(len(pieces[first].samples), MIN_SAMPLES)), 1)
        yield pieces[first : first + count]
        first += count


def _level(samples: np.ndarray) -> np.ndarray:
    """At one peak level, since the features have a floor that quiet audio sinks under."""
    scaled = samples / np.abs(samples).max() / 2
    return np.pad(scaled, (0, max(MIN_SAMPLES - len(samples), 0))).astype(np.float32)


def _own_words(piece: Piece) -> Iterator[Word]:
    offset, limit = piece.offset / RATE, len(piece.samples) / RATE
    for word in piece.words:
        start, end = offset + min(word.start, limit), offset + min(word.end, limit)
        middle = (start + end) / 2 * RATE
        is_next = middle >= piece.stop and piece.offset + len(piece.samples) > piece.stop
        is_previous = middle < piece.start and piece.offset < piece.start
        if not is_next and not is_previous:
            yield Word(word.text, round(start, 3), round(end, 3))
