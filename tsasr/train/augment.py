"""Speed, room, noise, level and SpecAugment (Park et al., Interspeech 2019)."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import scipy.fft
import scipy.signal
import soxr
from torch import Tensor

from gss.errors import InputError
from gss.io.audio import Audio, read_header
from gss.io.records import Recording
from tsasr.models.features import BINS
from tsasr.models.timing import HOP
from tsasr.recognizers.base import RATE
from tsasr.train.config import AugmentConfig

LONGEST_RESPONSE = RATE
MOST_MASKED = 0.2  # of an utterance, by one time mask


def audio_under(folder: Path | None) -> list[Path]:
    if folder is None:
        return []
    found = [p for p in sorted(folder.rglob("*")) if p.is_file() and (header := read_header(p)) and header.length]
    if not found:
        raise InputError(f"{folder}: {'holds no audio files' if folder.is_dir() else 'no such folder'}")
    return found


class Augmenter:
    """Noises and room responses come from folders of audio, or else are synthetic."""

    def __init__(self, config: AugmentConfig, noises: Path | None = None, rirs: Path | None = None) -> None:
        self.config, self.noises, self.rirs = config, audio_under(noises), audio_under(rirs)
        self.rooms: dict[Path, list[Path]] = {}
        for path in self.rirs:
            self.rooms.setdefault(path.parent, []).append(path)

    def audio(self, samples: np.ndarray, rng: np.random.Generator, in_room: bool = False) -> np.ndarray:
        config = self.config
        if config.speed:
            samples = faster(samples, 1 + config.speed * rng.uniform(-1, 1))
        level = rms(samples)
        if rng.random() < config.room or in_room:
            samples = at_level(convolve(samples, self.room(rng)()), level)
        if rng.random() < config.noise:
            samples = samples + at_level(self.noise(len(samples), rng), level / from_decibels(config.snr, rng))
        return np.asarray(samples * from_decibels(config.gain, rng))

    def mask(self, features: Tensor, rng: np.random.Generator) -> None:
        """In place, with the utterance's mean."""
        config, values = self.config, features.numpy()
        mean, frames = values.mean(0), len(values)
        for width in rng.integers(0, config.frequency_width + 1, config.frequency_masks):
            start = rng.integers(0, BINS - width + 1)
            values[:, start : start + width] = mean[start : start + width]
        count = int(config.time_masks * frames * HOP / RATE + rng.random())
        for width in rng.integers(0, min(config.time_width, int(MOST_MASKED * frames)) + 1, count):
            start = rng.integers(0, frames - width + 1)
            values[start : start + width] = mean

    def room(self, rng: np.random.Generator) -> Callable[[], np.ndarray]:
        """A source of responses from different places in one room. Measured ones in one folder count as a room."""
        if self.rirs:
            paths = self.rooms[self.rirs[rng.integers(len(self.rirs))].parent]

            def measured() -> np.ndarray:
                audio, channel = _any_channel(paths, rng)
                return np.asarray(audio.read(0, min(audio.length, LONGEST_RESPONSE), channel)[0])

            return measured
        length = round(rng.uniform(0.2, 0.8) * RATE)

        def synthetic() -> np.ndarray:
            """Polack's model: the direct sound, and then noise that decays by 60 dB in the reverberation time."""
            response = rng.standard_normal(length) * 1e-3 ** (np.arange(length) / length)
            response[0] = np.sqrt(np.square(response).sum()) * from_decibels([-6, 10], rng)
            return response.astype(np.float32)

        return synthetic

    def noise(self, length: int, rng: np.random.Generator) -> np.ndarray:
        if self.noises:
            audio, channel = _any_channel(self.noises, rng)
            start = int(rng.integers(0, max(audio.length - length, 0) + 1))
            return np.resize(audio.read(start, min(start + length, audio.length), channel)[0], length)
        bins = scipy.fft.next_fast_len(length, real=True) // 2 + 2
        slope = np.linspace(0.01, 1, bins, dtype=np.float32) ** -rng.random()  # from white to brown
        spectrum = rng.standard_normal(2 * bins, np.float32).view(np.complex64) * slope
        return np.asarray(scipy.fft.irfft(spectrum, scipy.fft.next_fast_len(length, real=True))[:length])


def _any_channel(paths: list[Path], rng: np.random.Generator) -> tuple[Audio, list[int]]:
    path = paths[rng.integers(len(paths))]
    audio = Audio(Recording(path.stem, (path,)), RATE)
    return audio, [audio.channels[rng.integers(len(audio.channels))]]


def from_decibels(decibels: list[float], rng: np.random.Generator) -> float:
    return float(10 ** (rng.uniform(decibels[0], decibels[1]) / 20))


def faster(samples: np.ndarray, speed: float) -> np.ndarray:
    return samples if speed == 1 else np.asarray(soxr.resample(samples, RATE * speed, RATE, "MQ"))


def convolve(samples: np.ndarray, response: np.ndarray) -> np.ndarray:
    """As long as the samples, and without the response's delay."""
    return np.asarray(scipy.signal.oaconvolve(samples, response)[np.abs(response).argmax() :][: len(samples)])


def rms(samples: np.ndarray) -> float:
    return float(np.sqrt(np.square(samples).mean()))


def at_level(samples: np.ndarray, level: float) -> np.ndarray:
    return np.asarray(samples * (level / (rms(samples) + 1e-12)))
