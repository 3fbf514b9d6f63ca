"""Anchored recognition of a live stream at 16 kHz."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from gss.errors import InputError, log
from tsasr.data.anchors import Anchor
from tsasr.recognizers import wake
from tsasr.recognizers.anchored import Anchored, Span
from tsasr.recognizers.base import RATE, Word, join_pieces, shift
from tsasr.recognizers.batching import Clip, recognize_all
from tsasr.recognizers.pauses import ends_in_pause, quietest

NAME = "the stream"
TICK = RATE // 10  # samples between decisions, so that none depends on how the audio arrives
PHRASE = 10 * RATE  # the most samples that wait for a pause
HELD = 2 * PHRASE  # samples in which a wake word can still be found
LATEST = 60  # seconds by which an anchor must end
SETTLED = 0.5  # seconds after which a word gets no more tokens


class PauseListener:
    """Makes a stream of a recogniser that needs whole utterances, by waiting for each pause."""

    def __init__(self, decode: Callable[[Clip, int], list[Word]]) -> None:
        self.decode = decode  # of a clip that starts at this sample
        self.held, self.offset, self.seen = np.zeros(0, np.float32), 0, 0

    def push(self, samples: np.ndarray) -> list[Word]:
        self.held, words = np.concatenate([self.held, samples]), []
        while self.seen + TICK <= len(self.held):
            self.seen += TICK
            if ends_in_pause(self.held[: self.seen]):
                words += self._give(self.seen - 2 * TICK)
            elif self.seen >= PHRASE:
                words += self._give(PHRASE // 2 + quietest(self.held[PHRASE // 2 : PHRASE]))
        return words

    def finish(self) -> list[Word]:
        return self._give(len(self.held))

    def _give(self, length: int) -> list[Word]:
        words = shift(self.decode(Clip.of(self.held[:length]), self.offset), self.offset / RATE)
        self.held, self.offset, self.seen = self.held[length:], self.offset + length, 0
        return [word._replace(text=f" {word.text}") for word in words]


class AnchoredListener:
    """Holds the audio until the anchor has been heard, and then catches up."""

    def __init__(self, anchored: Anchored, anchor: Anchor) -> None:
        if anchor.span and anchor.span[1] > LATEST:
            raise InputError(f"{NAME}: its anchor must end within {LATEST} s, since no word can come before then")
        self.anchored, self.anchor = anchored, anchor
        self.held, self.offset = np.zeros(0, np.float32), 0  # offset: the samples that were let go
        self.listener: Any = None
        self.scout: Any = self._listen(None, None) if anchor.text else None
        self.scouted, self.pieces = 0, list[Word]()
        if anchor.audio is not None:
            self.listener = self._listen(anchored.enrolled(anchor), None)

    def push(self, samples: np.ndarray, is_last: bool = False) -> list[Word]:
        if self.listener is None:
            self.held = np.concatenate([self.held, samples])
            if (span := self._wake_word(is_last) if self.scout else self._span(is_last)) is None:
                return []
            self.listener = self._listen(self.anchored.voice(self.held[slice(*span)]), span)
            samples, self.held, self.scout = self.held, self.held[:0], None
        return shift(self.listener.push(samples), self.offset / RATE)

    def finish(self) -> list[Word]:
        words = self.push(np.zeros(0, np.float32), is_last=True)
        if self.listener is None:
            log.warning("%s: nobody says %r", NAME, self.anchor.text)
            return []
        return words + shift(self.listener.finish(), self.offset / RATE)

    def _span(self, is_last: bool) -> Span | None:
        assert self.anchor.span is not None
        if len(self.held) < self.anchor.span[1] * RATE and not is_last:
            return None
        self.anchor.read(Clip.of(self.held), NAME)
        return self.anchor.bounds(len(self.held), NAME)

    def _wake_word(self, is_last: bool) -> Span | None:
        """Once it is found, the held audio starts with it."""
        while (waiting := self.offset + len(self.held) - self.scouted) >= TICK or is_last:
            is_over = waiting < TICK
            self.pieces += self.scout.push(self.held[len(self.held) - waiting :][:TICK])
            self.pieces += self.scout.finish() if is_over else []
            self.scouted += min(waiting, TICK)
            self._let_go(max(self.scouted - HELD - self.offset, 0))
            words = shift(join_pieces(self.pieces), -self.offset / RATE)
            heard = Clip.of(self.held[: self.scouted - self.offset])
            found = wake.match(words, self.anchor.text or "")
            if found and (is_over or found.stop < len(words) or words[-1].end + SETTLED < heard.length / RATE):
                first, last = wake.locate(words, found, heard, self.anchored.recognizer.has_exact_times)
                self._let_go(first)
                return 0, last - first
            if is_over:
                break
        return None

    def _let_go(self, samples: int) -> None:
        self.held, self.offset = self.held[samples:], self.offset + samples
        while self.pieces and self.pieces[0].start * RATE < self.offset:
            self.pieces.pop(0)

    def _listen(self, voice: Any, span: Span | None) -> Any:
        """To anybody, if there is no voice."""
        anchored, recognizer = self.anchored, self.anchored.recognizer
        if getattr(recognizer, "is_streaming", False) and (voice is None or anchored.filter is None):
            return recognizer.listen() if voice is None else recognizer.listen(voice=voice)

        def decode(clip: Clip, offset: int) -> list[Word]:
            parts: Iterable[tuple[int, Clip]] = [(0, clip)]
            if voice is not None:
                parts = anchored.parts(clip, voice, span and (span[0] - offset, span[1] - offset))
            return [w for start, part in parts for w in shift(next(recognize_all(recognizer, [part])), start / RATE)]

        return PauseListener(decode)
