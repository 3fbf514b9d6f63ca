"""A voice's pitch, roughly: enough to compare the medians of many frames."""

import numpy as np
from scipy import fft

from tsasr.recognizers import RATE

SIZE, HOP = 640, 320
HIGHEST_HARMONIC, LOWEST, HIGHEST = 1000, 62, 400  # Hz
VOICED = 0.4  # of the autocorrelation at lag 0, that the period's must reach


def pitch_around(samples: np.ndarray, times: np.ndarray, seconds: float) -> np.ndarray:
    """The median pitch in octaves within `seconds` of each time, or NaN where nothing is voiced."""
    frames = np.lib.stride_tricks.sliding_window_view(np.pad(samples, (0, SIZE)), SIZE)[::HOP]
    spectra = fft.rfft(frames * np.hanning(SIZE).astype(np.float32), 2 * SIZE)
    # Magnitudes rather than powers, so that one strong formant does not pass for the period.
    correlation = fft.irfft(np.abs(spectra[:, : 2 * SIZE * HIGHEST_HARMONIC // RATE]), 2 * SIZE)
    level, periods = correlation[:, 0], correlation[:, RATE // HIGHEST : RATE // LOWEST]
    is_voiced = (periods.max(1) > VOICED * level) & (level > 0.3 * np.quantile(level, 0.9))
    octaves = np.log2(RATE / (RATE // HIGHEST + periods.argmax(1)))[is_voiced]
    bounds = np.searchsorted(np.flatnonzero(is_voiced) * HOP / RATE, [times - seconds, times + seconds])
    return np.array([np.median(octaves[first:last]) if last > first else np.nan for first, last in bounds.T])
