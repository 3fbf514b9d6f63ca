"""Files from devices that neither start together nor share a clock, brought onto the first one's time."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import soundfile
import soxr
from scipy import fft
from scipy.ndimage import uniform_filter1d

from gss.errors import InputError, log
from gss.excerpts import divide
from gss.io.audio import Audio, read_header
from gss.io.files import make_atomically
from gss.io.records import Recording
from gss.task import digest

RATE = 16000
FRAME = RATE // 100  # of the envelopes
BLOCK = 1 << 15  # samples in one cross-spectrum
MIN_BLOCKS, MAX_BLOCKS = 8, 150
STEADY = 1.0  # dB; an envelope that moves less is that of an unused input
MIN_PEAK = 10  # standard deviations, for a cross-correlation to show the same sound
ACOUSTIC = 0.03  # seconds; a smaller offset is sound crossing the room
MAX_DRIFT = 3e-4
MIN_GAIN = 1.1  # in agreement, over that with no drift, to believe in one


def align(paths: Sequence[Path], folder: Path, channels: Sequence[int] | None = None) -> tuple[Path, ...]:
    """The files, with a corrected copy in `folder` for each that is out of step with the first that has sound.

    Files with none of the `channels` are not examined.
    """
    if len(paths) < 2:
        return tuple(paths)
    files = [Audio(Recording(path.stem, (path,)), RATE) for path in paths]
    firsts = np.cumsum([0] + [len(file.channels) for file in files]).tolist()
    result, reference = list(paths), None
    for index, file in enumerate(files):
        own = [channel for channel in file.channels if channels is None or firsts[index] + channel in channels]
        track = _Track(file, own) if own else None
        if track is None or track.envelope.std() < STEADY:
            continue
        if reference is None:
            reference = track
        elif timing := _timing(reference, track):
            result[index] = folder / f"{index + 1}.wav"
            _write_aligned(file, reference.audio, *timing, result[index])
            lost = file.duration - _shared(reference.audio.length, file.length, timing[0]) / RATE
            log.warning(
                f"{file.name}: starts {-timing[0] / RATE:+.3f} s from {reference.audio.name}, and its clock differs "
                f"by {1e6 * timing[1]:+.1f} ppm; aligned" + f", leaving out {lost:.0f} s that only it has" * (lost >= 1)
            )
    return tuple(result)


class _Track:
    """A file's loudest channel, and its level in dB over that of the second around it."""

    def __init__(self, audio: Audio, channels: Sequence[int]) -> None:
        self.audio = audio
        blocks = (
            audio.read(s.start * FRAME, s.stop * FRAME, channels) for s in divide(audio.length // FRAME + 1, 3000)
        )
        powers = np.concatenate([np.diff(block.reshape(len(block), -1, FRAME)).var(-1) for block in blocks], 1)
        self.channel = channels[int(powers.sum(1).argmax())]
        power = uniform_filter1d(powers[powers.sum(1).argmax()].astype(float), 3).clip(0)
        levels = 10 * np.log10(power + 1e-4 * power.mean() + 1e-30)
        self.envelope = levels - uniform_filter1d(levels, 100)

    def spectrum(self, start: int) -> np.ndarray:
        return np.asarray(fft.rfft(self.audio.read(start, start + BLOCK, [self.channel])[0] * np.hanning(BLOCK)))


def _shared(first: int, second: int, offset: float) -> float:
    return min(first, second - offset) - max(0, -offset)


def _timing(first: _Track, second: _Track) -> tuple[float, float] | None:
    """Sample n of the first is sample offset + (1 + drift) n of the second. None if they are in step."""
    size = fft.next_fast_len(len(first.envelope) + len(second.envelope))
    rough = int(fft.irfft(fft.rfft(second.envelope, size) * fft.rfft(first.envelope, size).conj(), size).argmax())
    rough = (rough - size * (rough >= len(second.envelope))) * FRAME

    count = max(int(_shared(first.audio.length, second.audio.length, rough) // BLOCK), 1)
    # Neighbouring blocks show a fast drift, and distant ones a slow drift, so take long runs.
    runs = np.array_split(np.arange(count), 3)
    starts = max(0, -rough) + BLOCK * np.concatenate([run[: MAX_BLOCKS // 3] for run in runs])
    cross = np.stack([second.spectrum(start + rough) * first.spectrum(start).conj() for start in starts.tolist()])
    cross = (cross / (np.abs(cross) + 1e-30)).astype(np.complex64)

    drift = _drift(cross, starts)
    correlation = np.abs(fft.irfft((cross * _turn(starts * drift, np.arange(cross.shape[1]))).sum(0)))
    if correlation.max() < MIN_PEAK * np.sqrt((correlation**2).mean()):
        raise InputError(
            f"{second.audio.name}: has no sound in common with {first.audio.name}, so the two cannot be aligned. "
            "If it is not a microphone in the same room, leave it out"
        )
    # Of the offsets that look alike to a block, the one that agrees with the envelopes in mid-recording.
    expected = -drift * float(starts.mean())
    offset = rough + expected + (int(correlation.argmax()) - expected + BLOCK // 2) % BLOCK - BLOCK // 2
    return (offset, drift) if drift or abs(offset) > ACOUSTIC * RATE else None


def _drift(cross: np.ndarray, starts: np.ndarray) -> float:
    """The drift that, once undone, makes each talker's cross-spectra agree best from block to block."""
    if len(cross) < MIN_BLOCKS:
        return 0.0
    # Neighbouring blocks mostly hold the same talker, and differ by a delay of the drift times their distance.
    scale, pairs = 16, np.flatnonzero(np.diff(starts) == BLOCK)
    delays = fft.irfft((cross[pairs + 1] * cross[pairs].conj()).sum(0), scale * BLOCK)
    lags = np.arange(-round(MAX_DRIFT * scale * BLOCK), round(MAX_DRIFT * scale * BLOCK) + 1)
    drift, reach = float(lags[delays[lags].argmax()] / (scale * BLOCK)), 2 / (scale * BLOCK)

    bins = np.arange(0, BLOCK // 4, 8)

    def agreement(candidate: float, runs: list[np.ndarray]) -> float:
        undone = cross[:, bins] * _turn(starts * candidate, bins)
        return sum(float((np.abs(undone[run].sum(0)) ** 2).sum()) for run in runs)

    everything = np.arange(len(starts))
    for runs in (np.split(everything, np.flatnonzero(np.diff(starts) > BLOCK) + 1), [everything]):
        step = 0.25 / max(np.ptp(starts[run]) for run in runs)  # a quarter of a sample over the longest run
        drift = max(np.arange(drift - reach, drift + reach + step, step).tolist(), key=lambda d: agreement(d, runs))
        reach = step
    return drift if agreement(drift, [everything]) > MIN_GAIN * agreement(0.0, [everything]) else 0.0


def _turn(delays: np.ndarray, bins: np.ndarray) -> np.ndarray:
    """What advances each block's spectrum by its delay in samples."""
    phases = (2 * np.pi * (np.outer(delays, bins / BLOCK) % 1)).astype(np.float32)
    return np.asarray(np.cos(phases) + 1j * np.sin(phases))


def _write_aligned(audio: Audio, reference: Audio, offset: float, drift: float, path: Path) -> None:
    stamp = digest(audio.stamp, reference.length, round(offset), drift)
    if path.exists() and (header := read_header(path)) and header.comment == stamp:
        return  # and keeps its time of modification, which resuming goes by

    def write(draft: Path) -> None:
        width, position, left = len(audio.channels), round(offset), reference.length
        resampler = soxr.ResampleStream(RATE * (1 + drift), RATE, width)
        with soundfile.SoundFile(draft, "w", RATE, width, "FLOAT", format="RF64") as file:
            file.comment = stamp
            while left:
                block = np.ascontiguousarray(audio.read(position, position + 16 * BLOCK).T)
                block = (resampler.resample_chunk(block) if drift else block)[:left]
                file.write(block)
                position, left = position + 16 * BLOCK, left - len(block)

    make_atomically(path, write)
