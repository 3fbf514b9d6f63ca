"""Kaldi's log mel filter bank, with the settings of Lhotse, icefall and sherpa-onnx.

Lhotse's extractor gives the same numbers, but takes longer to import and to run than a small model takes to decode.
"""

import numpy as np
import torch
from torch import Tensor

from tsasr.models.timing import EDGE, HOP, WINDOW
from tsasr.recognizers.base import RATE

BINS = 80
FFT = 512
LOWEST, HIGHEST = 20, 7600  # Hz
EMPHASIS = 0.97
LEAST = float(np.finfo(np.float32).eps)
FLOOR = float(np.log(LEAST))  # what digital silence gives


def _triangles() -> Tensor:
    """Weights (2 (FFT / 2 + 1), BINS) for the squares of each bin's real and imaginary part."""
    mels = np.log1p(np.fft.rfftfreq(FFT, 1 / RATE) / 700)
    corners = np.linspace(np.log1p(LOWEST / 700), np.log1p(HIGHEST / 700), BINS + 2)
    weights = 1 - np.abs(mels[:, None] - corners[1:-1]) / (corners[1] - corners[0])
    return torch.from_numpy(weights.clip(0).repeat(2, 0)).float()


_TRIANGLES = _triangles()
_POVEY = (np.hanning(WINDOW) ** 0.85).astype(np.float32)


def whole_windows(samples: np.ndarray) -> Tensor:
    """Features (T, BINS) of the windows that lie wholly inside the samples."""
    return log_mel(spectra(samples))


def spectra(samples: np.ndarray) -> Tensor:
    """The real and imaginary parts (T, 2 (FFT / 2 + 1)) of each window's bins."""
    samples = samples.astype(np.float32, copy=False)
    # The window is 0 at a frame's first sample, so pre-emphasis can be done once for all frames.
    emphasised = samples - np.float32(EMPHASIS) * np.roll(samples, 1)
    raw, frames = (np.lib.stride_tricks.sliding_window_view(own, WINDOW)[::HOP] for own in (samples, emphasised))
    padded = np.zeros((len(frames), FFT), np.float32)
    np.multiply(frames - (1 - EMPHASIS) * raw.mean(1, keepdims=True), _POVEY, out=padded[:, :WINDOW])
    return torch.view_as_real(torch.fft.rfft(torch.from_numpy(padded))).flatten(1)


def log_mel(parts: Tensor) -> Tensor:
    """From `spectra`, which it overwrites."""
    return (parts.square_() @ _TRIANGLES).clamp_(min=LEAST).log_()


def fbank(samples: np.ndarray) -> Tensor:
    """Features (T, BINS) of a whole utterance at 16 kHz, mirrored at its ends as with Kaldi's --snip-edges=false."""
    samples = np.pad(samples, (0, max(WINDOW - len(samples), 0)))
    return whole_windows(np.pad(samples, (EDGE, EDGE + HOP // 2), "symmetric"))
