"""Audio of any length through a recogniser: cut at pauses, batch by length, and join the words again."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from tsasr.recognizers.base import RATE, Recognizer, Word, join_pieces, shift
from tsasr.recognizers.pauses import quietest, unexplained

WHOLE_SECONDS = 30.0  # no longer clip is decoded in one piece
POOL_SECONDS = 300  # of audio held and sorted at once, which bounds memory and what a killed run loses
MAX_PADDING = 0.05  # of a full batch
MIN_SAMPLES = RATE // 5  # the models' front ends need a few frames
MARGIN_LEVEL = 0.1  # of the noise around a piece, relative to the piece
MARGIN_SLACK = 0.2  # seconds by which a real word's times can lie in that noise

Progress = Callable[[float], object]


class Retry(NamedTuple):
    """A further try at speech that got no words."""

    longest: float  # seconds in a piece
    margin: float  # seconds of noise on each side of it


RETRIES = (Retry(8.0, 1.0), Retry(4.0, 2.0))


class Clip(NamedTuple):
    """Mono audio at 16 kHz, read when needed."""

    length: int
    read: Callable[[int, int], np.ndarray]
    voice: Any = None  # whom an anchored recogniser is to hear
    speaker: str | None = None  # whose adapter a personalised one is to use

    @classmethod
    def of(cls, samples: np.ndarray, speaker: str | None = None) -> Clip:
        return cls(len(samples), lambda start, stop: samples[start:stop], speaker=speaker)

    def part(self, first: int, last: int) -> Clip:
        return self._replace(length=last - first, read=lambda start, stop: self.read(first + start, first + stop))


@dataclass
class Piece:
    samples: np.ndarray
    offset: int  # of the samples in the clip
    is_last: bool
    voice: Any = None
    speaker: str | None = None
    words: list[Word] = field(default_factory=list)


def recognize_all(recognizer: Recognizer, clips: Iterable[Clip], advance: Progress = float) -> Iterator[list[Word]]:
    """The words of each clip, in order. `advance` is told of the seconds done.

    A streaming model hears long audio as one stream, and needs no cuts.
    """
    streams, whole = getattr(recognizer, "is_streaming", False), WHOLE_SECONDS * RATE
    for is_stream, group in groupby(clips, lambda clip: streams and clip.length > whole):
        if is_stream:
            yield from (_as_stream(recognizer, clip, advance) for clip in group)
            continue
        pieces = (p for c in group for p in cut(c, recognizer.piece_seconds if c.length > whole else WHOLE_SECONDS))
        yield from _recognize(recognizer, pieces, RETRIES if recognizer.has_exact_times else (), advance)


def _as_stream(recognizer: Any, clip: Clip, advance: Progress) -> list[Word]:
    given = {"voice": clip.voice, "speaker": clip.speaker}
    listener = recognizer.listen(**{name: value for name, value in given.items() if value is not None})
    pieces, block = [], round(WHOLE_SECONDS * RATE)
    for start in range(0, clip.length, block):
        pieces += listener.push(samples := clip.read(start, min(start + block, clip.length)))
        advance(len(samples) / RATE)
    return join_pieces(pieces + listener.finish())


def cut(clip: Clip, seconds: float) -> Iterator[Piece]:
    """Pieces of at most `seconds`, each ending in the quietest pause of its second half.

    They do not overlap, because Parakeet loses whole sentences in a piece that begins or ends in mid-word.
    """
    offset, longest = 0, round(seconds * RATE)
    while offset + longest < clip.length:
        samples = clip.read(offset, offset + longest)
        # The search stops short of the clip's end, so that no scrap is left as the last piece.
        length = longest // 2 + quietest(samples[longest // 2 : clip.length - offset - longest // 4])
        yield Piece(samples[:length], offset, is_last=False, voice=clip.voice, speaker=clip.speaker)
        offset += length
    yield Piece(clip.read(offset, clip.length), offset, is_last=True, voice=clip.voice, speaker=clip.speaker)


def _recognize(
    recognizer: Recognizer,
    pieces: Iterable[Piece],
    retries: tuple[Retry, ...],
    advance: Progress = float,
    margin: float = 0.0,
) -> Iterator[list[Word]]:
    words: list[Word] = []
    for pool in _pools(pieces):
        audible = [piece for piece in pool if piece.samples.any()]
        advance(sum(len(piece.samples) for piece in pool if not piece.samples.any()) / RATE)
        for batch in _batches(audible, recognizer.batch_seconds * RATE, 2 * round(margin * RATE)):
            clips = [_with_margins(levelled(piece.samples, recognizer), margin) for piece in batch]
            given = {"voices": [piece.voice for piece in batch], "speakers": [piece.speaker for piece in batch]}
            extras = {name: values for name, values in given.items() if any(value is not None for value in values)}
            for piece, heard in zip(batch, recognizer.recognize(clips, **extras), strict=True):
                piece.words = _without_margins(heard, margin, len(piece.samples) / RATE)
            advance(sum(len(piece.samples) for piece in batch) / RATE)
        if retries:
            _retry_gaps(recognizer, audible, retries)
        for piece in pool:
            words += shift(piece.words, piece.offset / RATE, len(piece.samples) / RATE)
            if piece.is_last:
                yield words
                words = []


def _retry_gaps(recognizer: Recognizer, pieces: list[Piece], retries: tuple[Retry, ...]) -> None:
    """Parakeet can pass over a sentence when the voice or the level changes, and over all of a short clip that begins
    or ends in mid-word. It hears them once they stand alone in faint noise.
    """
    longest, margin = retries[0]
    gaps = [(piece, *gap) for piece in pieces for gap in unexplained(piece.samples, piece.words)]
    parts = (
        part for piece, start, stop in gaps for part in cut(Clip.of(piece.samples[start:stop], piece.speaker), longest)
    )
    for (piece, start, _), heard in zip(gaps, _recognize(recognizer, parts, retries[1:], margin=margin), strict=True):
        piece.words = sorted(piece.words + shift(heard, start / RATE), key=lambda word: word.start)


def _pools(pieces: Iterable[Piece]) -> Iterator[list[Piece]]:
    pool, held = [], 0
    for piece in pieces:
        pool.append(piece)
        held += len(piece.samples)
        if held >= POOL_SECONDS * RATE:
            yield pool
            pool, held = [], 0
    yield pool


def _batches(pieces: list[Piece], budget: float, margins: int) -> Iterator[list[Piece]]:
    """Longest first. A batch ends when it is full, or when more padding would cost more than another batch."""
    batch: list[Piece] = []
    longest = padding = 0
    for piece in sorted(pieces, key=lambda piece: -len(piece.samples)):
        length = max(len(piece.samples), MIN_SAMPLES) + margins
        padding += longest - length
        if not batch or (len(batch) + 1) * longest > budget or padding > MAX_PADDING * budget:
            if batch:
                yield batch
            batch, longest, padding = [], length, 0
        batch.append(piece)
    if batch:
        yield batch


def levelled(samples: np.ndarray, recognizer: Recognizer) -> np.ndarray:
    """At one peak level, since the features have a floor that quiet audio sinks under."""
    scaled = samples if getattr(recognizer, "keeps_level", False) else samples / np.abs(samples).max() / 2
    return np.pad(scaled, (0, max(MIN_SAMPLES - len(samples), 0))).astype(np.float32)


def _with_margins(samples: np.ndarray, seconds: float) -> np.ndarray:
    noise = np.random.default_rng(0).standard_normal((2, round(seconds * RATE)), np.float32)
    before, after = noise * (MARGIN_LEVEL * samples.std())
    return np.concatenate([before, samples, after])


def _without_margins(words: list[Word], margin: float, seconds: float) -> list[Word]:
    """The words that were not imagined in the noise, timed from its end."""
    real = (w for w in words if w.end > margin - MARGIN_SLACK and w.start < margin + seconds + MARGIN_SLACK)
    return [Word(text, max(start - margin, 0), max(end - margin, 0)) for text, start, end in real]
