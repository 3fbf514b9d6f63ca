"""A recording's files as one array, read block by block at any sample rate; and FLAC out."""

import io
import math
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import soundfile

from gss.errors import InputError
from gss.io.files import StrPath, write_atomically
from gss.io.records import Recording
from gss.io.sources import LhotseSource, Source, open_sources

DURATION_TOLERANCE = 0.5  # seconds, as in Lhotse


class Audio:
    """The channels of one recording. Files that end early are padded with silence."""

    def __init__(self, recording: Recording, rate: int | None = None, tolerance: float = DURATION_TOLERANCE) -> None:
        manifest = recording.manifest
        if manifest is not None and not recording.paths:
            self.sources: list[Source] = [LhotseSource(manifest)]
        else:
            self.sources = [source for path in recording.paths for source in open_sources(path)]
        self.name = self.sources[0].name if len(self.sources) == 1 else f"recording {recording.id}"
        self.rate = rate or min(source.rate for source in self.sources)

        rows = [(source, row) for source in self.sources for row in range(source.width)]
        numbers = [c for source in manifest["sources"] for c in source["channels"]] if manifest else range(len(rows))
        if len(numbers) != len(rows):
            raise InputError(f"{self.name}: has {len(rows)} channels, but its manifest lists {len(numbers)}")
        self._rows = dict(zip(numbers, rows, strict=True))
        self.channels = tuple(sorted(numbers))

        shortest, longest = (pick(self.sources, key=lambda s: s.length / s.rate) for pick in (min, max))
        gap = longest.length / longest.rate - shortest.length / shortest.rate
        if gap > tolerance:
            raise InputError(
                f"{shortest.name}: is {gap:.2f} s shorter than {longest.name}. "
                "If they do start together, raise --duration-tolerance"
            )
        self.length = math.ceil(longest.length * self.rate / longest.rate)
        self.stamp = [(status.st_size, status.st_mtime_ns) for status in map(Path.stat, recording.paths)] or manifest

    @property
    def duration(self) -> float:
        return self.length / self.rate

    def check_channels(self, channels: Sequence[int] | None) -> tuple[int, ...]:
        """The channels asked for, or all of them."""
        for channel in channels or ():
            if channel not in self._rows:
                listed = ",".join(map(str, self.channels))
                raise InputError(f"{self.name}: has no channel {channel}; its channels are {listed}")
        return tuple(sorted(set(channels))) if channels else self.channels

    def rows(self, channels: Sequence[int] | None = None) -> list[tuple[Source, int]]:
        """Where each channel is: its source, and its row in that."""
        return [self._rows[channel] for channel in channels or self.channels]

    def read(self, start: int, stop: int, channels: Sequence[int] | None = None) -> np.ndarray:
        """Float32 samples (D, stop - start): silence outside the recording, and in place of NaN or infinity."""
        wanted = self.rows(channels)
        samples = np.empty((len(wanted), stop - start), np.float32)
        for source in dict.fromkeys(source for source, _ in wanted):
            block = _read_resampled(source, start, stop, self.rate)
            for index, (owner, row) in enumerate(wanted):
                if owner is source:
                    samples[index] = block[row]
        return samples


def finite(samples: np.ndarray) -> np.ndarray:
    """The samples, with silence in place of NaN and infinity."""
    good = np.isfinite(samples)
    return samples if good.all() else np.where(good, samples, 0)


def _read_padded(source: Source, start: int, stop: int) -> np.ndarray:
    first, last = max(start, 0), min(stop, source.length)
    if first >= last:
        return np.zeros((source.width, stop - start), np.float32)
    samples = finite(source.read(first, last))
    return samples if (first, last) == (start, stop) else np.pad(samples, ((0, 0), (first - start, stop - last)))


def _read_resampled(source: Source, start: int, stop: int, rate: int) -> np.ndarray:
    if source.rate == rate:
        return _read_padded(source, start, stop)
    import soxr

    # Start where both sample grids meet, early enough for the filter to settle, so that blocks join exactly.
    ticks = math.gcd(source.rate, rate)
    margin = rate // 20
    first, last = (start - margin) * ticks // rate, (stop + margin) * ticks // rate + 1
    native = _read_padded(source, first * source.rate // ticks, last * source.rate // ticks)
    offset = start - first * rate // ticks
    return np.stack([soxr.resample(row, source.rate, rate)[offset : offset + stop - start] for row in native])


def write_flac(path: StrPath, samples: np.ndarray, rate: int, comment: str = "") -> None:
    """Samples (N,) or (D, N) within [-1, 1], as 16 bits."""
    buffer = io.BytesIO()
    width = 1 if samples.ndim == 1 else len(samples)
    with soundfile.SoundFile(buffer, "w", rate, width, "PCM_16", format="FLAC", compression_level=0) as file:
        if comment:
            file.comment = comment
        file.write(samples.T)
    write_atomically(path, buffer.getvalue())


class Header(NamedTuple):
    rate: int
    length: int
    comment: str


def read_header(path: StrPath) -> Header | None:
    """None if the file is not audio."""
    try:
        with soundfile.SoundFile(path) as file:
            return Header(file.samplerate, file.frames, file.comment)
    except soundfile.LibsndfileError:
        return None
