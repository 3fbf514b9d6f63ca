"""A recording as blocks of spatial features, all in one whitened space, so that they compare across hours."""

import math
from typing import NamedTuple

import numpy as np
from scipy.ndimage import grey_opening, uniform_filter

from gss.cacgmm import outer_products, whitening
from gss.channels import select_channels
from gss.enhance import Reader
from gss.excerpts import divide, excerpts
from gss.linalg import TINY, as_real, squared_norm
from gss.stft import hop_at, stft

BAND = (300, 5500)  # Hz
BLOCK_FRAMES = 1920  # of 16 ms
MAX_CHANNELS = 8  # the cost grows with their square
STEADY_FRAMES = 125  # whatever stays this long at a frequency is noise
LATE_DELAY, LATE_DECAY = 2, 0.7  # of the reverberation's power, in frames and per frame
ONSET = (4.0, 1.5)  # how many times the noise and the reverberation a bin must exceed to be direct sound
SPEECH = (2.7, 0.5)  # and to count as speech
AUDIBLE, LOUD = 3.0, 20.0  # times the noise
IN_PHASE = 0.68  # the mean of cos² of the phase between two channels, above which they are a coincident pair
VIRTUAL_CHANNELS, VIRTUAL_TURNS = 4, (2, 4, 6)


class Block(NamedTuple):
    features: np.ndarray  # (F, D², T), as `outer_products` gives them
    weights: np.ndarray  # (F, T), the share of each bin's power that is new
    loud: np.ndarray  # (T,), the sum of the weights of the bins that are far above the noise


class Framing:
    """A recording's frames, in blocks."""

    def __init__(self, read: Reader, length: int, rate: int) -> None:
        self._read, self._hop = read, hop_at(rate)
        self._band = slice(*(round(min(hertz, 0.48 * rate) * 2 * self._hop / rate) for hertz in BAND))
        self.seconds = self._hop / rate  # between frames
        self.spans = divide(math.ceil(length / self._hop), BLOCK_FRAMES)

    def spectrum(self, samples: np.ndarray) -> np.ndarray:
        spectrum: np.ndarray = stft(samples, 2 * self._hop, self._hop)[self._band]
        return spectrum

    def around(self, span: slice, channels: tuple[int, ...]) -> tuple[np.ndarray, slice]:
        """The spectrum of a block with enough on both sides for `new_share`, and where the block is in it."""
        first, last = max(span.start - STEADY_FRAMES, 0), min(span.stop + STEADY_FRAMES, self.spans[-1].stop)
        spectrum = self.spectrum(self._read(first * self._hop, last * self._hop, channels))
        return spectrum, slice(span.start - first, span.stop - first)


class Blocks(Framing):
    def __init__(self, read: Reader, length: int, rate: int, channels: tuple[int, ...]) -> None:
        super().__init__(read, length, rate)
        samples = excerpts(read, length, rate, channels)
        rows = select_channels(samples, rate, MAX_CHANNELS)
        self.channels = tuple(channels[row] for row in rows)
        if len(rows) < 2:
            return

        spectrum = self.spectrum(samples[rows])
        weights = new_share(squared_norm(as_real(spectrum)), *ONSET)[0]
        self._is_coincident = len(rows) == 2 and _share_in_phase(spectrum, weights) > IN_PHASE
        real = as_real(_spread(spectrum) if self._is_coincident else spectrum)
        self.width = real.shape[-1] // 2
        # After this, noise and reverberation come from all sides alike, and what is left over is a talker's own.
        background = real * ((weights == 0) / np.sqrt(squared_norm(real) + TINY))[..., None]
        self._whitener = whitening(background, is_symmetric=True)[0]

    def block(self, span: slice, margins: tuple[float, float]) -> Block:
        spectrum, own = self.around(span, self.channels)
        weights, is_loud = (bins[:, own] for bins in new_share(squared_norm(as_real(spectrum)), *margins))
        spectrum = _spread(spectrum[:, own]) if self._is_coincident else spectrum[:, own]
        return Block(outer_products(as_real(spectrum), self._whitener)[0], weights, (weights * is_loud).sum(0))


def new_share(power: np.ndarray, above_noise: float, above_late: float) -> tuple[np.ndarray, np.ndarray]:
    """The share of each bin's power (F, T) that is neither steady noise nor the reverberation of what came before.

    And whether the bin is further above the noise than noise itself ever gets.
    """
    smooth = uniform_filter(power, (3, 5))
    noise = grey_opening(smooth, (1, STEADY_FRAMES))
    late = np.zeros_like(power)
    late[:, LATE_DELAY:] = (1 - LATE_DECAY) * power[:, :-LATE_DELAY]
    for lag in (1, 2, 4, 8):  # a decaying sum over 16 frames, by doubling
        late[:, lag:] += LATE_DECAY**lag * late[:, :-lag]
    old = above_noise * noise + above_late * late
    share: np.ndarray = np.maximum(power - np.maximum(old, 0), 0) / (power + TINY)
    share *= smooth > AUDIBLE * noise  # single bins of noise often stand out, and neighbourhoods seldom
    return share, smooth > LOUD * noise


def _share_in_phase(spectrum: np.ndarray, weights: np.ndarray) -> float:
    phase = np.angle(spectrum[..., 0] * spectrum[..., 1].conj())
    return float((weights * np.cos(phase) ** 2).sum() / (weights.sum() + TINY))


def _spread(spectrum: np.ndarray) -> np.ndarray:
    """A coincident pair as a spaced array: the angle between its levels becomes a phase that varies with frequency."""
    left, right = spectrum[..., 0], spectrum[..., 1]
    angle = np.arctan2(2 * (left * right.conj()).real, np.abs(left) ** 2 - np.abs(right) ** 2) / 2
    turns = np.resize(VIRTUAL_TURNS, len(spectrum))[:, None, None] * np.arange(VIRTUAL_CHANNELS)
    return np.asarray(np.exp(1j * turns * angle[..., None]) * (left != 0)[..., None], np.complex64)
