"""Block-online separation: each turn comes out at most 1.1 s of audio after its end."""

from collections.abc import Collection
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from gss.backend import Array, choose_namespace, open_backend
from gss.enhance import check_samples, check_width, separate_turns
from gss.errors import InputError
from gss.io.audio import finite
from gss.settings import Settings
from gss.windows import ONLINE_HISTORY, Plan, Span, online_stop


class Turn(NamedTuple):
    speaker: str
    start: float  # seconds since the stream began
    end: float
    samples: np.ndarray


class Stream:
    """Separates audio as it arrives, in constant memory. A turn of over 25 s comes out in parts."""

    def __init__(self, rate: int, channels: int, settings: Settings | None = None, device: str = "auto") -> None:
        self.rate, self.settings = rate, replace(settings or Settings(), online=True)
        check_width(channels, "the stream", self.settings)
        self._xp, self._channels = choose_namespace(device), tuple(range(channels))
        self._longest = round(ONLINE_HISTORY * rate)
        self._ring = np.zeros((channels, self._longest + 3 * rate), np.float32)
        self._now = 0
        self._open: dict[str, int] = {}  # speaker: start
        self._ended: list[Span] = []
        self._waiting: list[Span] = []
        self._told: set[str] = set()

    def push(self, samples: Array, speakers: Collection[str]) -> list[Turn]:
        """Add samples (channels, N), throughout which `speakers` talk. Returns the turns that are now done."""
        samples = check_samples(samples)
        if len(samples) != len(self._channels):
            raise InputError(f"the stream has {len(self._channels)} channels, and these samples {len(samples)}")
        names = [speakers] if isinstance(speakers, str) else speakers
        done = []
        while samples.shape[1]:
            self._set_speakers(names)
            next_second = self.rate - self._now % self.rate
            count = min(samples.shape[1], next_second, *(s + self._longest - self._now for s in self._open.values()))
            self._ring[:, np.arange(self._now, self._now + count) % self._ring.shape[1]] = finite(samples[:, :count])
            samples, self._now = samples[:, count:], self._now + count
            if count == next_second:
                done += self._separate([s for s in self._waiting if online_stop(s.stop, self.rate) <= self._now])
        return done

    def flush(self) -> list[Turn]:
        """End every turn, and return those not returned yet."""
        self._set_speakers(())
        return self._separate(self._waiting)

    def _set_speakers(self, speakers: Collection[str]) -> None:
        for speaker, start in list(self._open.items()):
            if speaker not in speakers or self._now - start >= self._longest:
                self._waiting.append(Span(self._open.pop(speaker), self._now, speaker, self._channels))
        for speaker in speakers:
            self._open.setdefault(speaker, self._now)

    def _separate(self, due: list[Span]) -> list[Turn]:
        if not due:
            return []
        self._waiting = [span for span in self._waiting if span not in due]
        self._ended = [span for span in self._ended if span.stop > self._now - self._ring.shape[1]] + due
        # An open turn is planned as ending later, so that it guides these windows without widening them.
        ongoing = [Span(start, self._now + self.rate, speaker, self._channels) for speaker, start in self._open.items()]
        plan = Plan([*self._ended, *self._waiting, *ongoing], self._now, self.rate, self.settings)

        def read(start: int, stop: int, _: object) -> np.ndarray:
            return self._ring.take(np.arange(start, stop) % self._ring.shape[1], axis=1)

        with open_backend(self._xp) as backend:
            return [
                Turn(span.speaker, span.start / self.rate, span.stop / self.rate, samples)
                for span, samples in separate_turns(read, plan, due, backend, "the stream", self._told)
            ]
