"""The short-time Fourier transform and its inverse. Frame t is centred on sample t * hop."""

import numpy as np

from gss.backend import Array, Backend, namespace

TAPERS = {"hann": np.hanning, "blackman": np.blackman}


def hop_at(rate: int) -> int:
    """About 16 ms, and a length that the FFT is fast at."""
    return 16 * max(round(rate / 1000), 1)


def stft(
    samples: Array, size: int = 1024, hop: int = 256, taper: str = "hann", backend: Backend | None = None
) -> Array:
    """A spectrum (F, T, D) from samples (D, N): complex128 from float64, and otherwise complex64."""
    xp, backend = namespace(samples), backend or Backend()
    dtype = xp.float64 if samples.dtype == xp.float64 else xp.float32
    channels, length = samples.shape
    window = _window(xp, taper, size, hop).astype(dtype)
    spectrum = xp.empty((size // 2 + 1, -(-length // hop) + 1, channels), xp.result_type(dtype, xp.complex64))

    def transform(frames: slice) -> None:
        first, last = frames.start * hop - size // 2, (frames.stop - 1) * hop + size // 2
        block = xp.zeros((channels, last - first), dtype)
        block[:, max(-first, 0) : min(last, length) - first] = samples[:, max(first, 0) : last]
        row, item = block.strides
        view = xp.lib.stride_tricks.as_strided(
            block, (frames.stop - frames.start, channels, size), (hop * item, row, item)
        )
        tapered = xp.multiply(view, window, out=xp.empty(view.shape, dtype))
        # Under its default norm, NumPy computes in double precision, three times slower.
        spectrum[:, frames] = xp.fft.rfft(tapered, norm="ortho").transpose(2, 0, 1)

    backend.map(transform, backend.tiles(0, spectrum.shape[1], 64 * channels * size))
    return spectrum


def istft(spectrum: Array, hop: int = 256, taper: str = "hann") -> Array:
    """Samples (..., (T - 1) * hop) from a spectrum (F, T, ...), by least squares. The excess at the end is padding."""
    xp = namespace(spectrum)
    size, count = 2 * (len(spectrum) - 1), spectrum.shape[1]
    frames = xp.fft.irfft(xp.ascontiguousarray(spectrum.transpose(*range(2, spectrum.ndim), 1, 0)), norm="ortho")
    window = _window(xp, taper, size, hop).astype(frames.dtype)
    frames *= window
    overlap = size // hop
    total = xp.zeros((*frames.shape[:-2], count + overlap - 1, hop), frames.dtype)
    weight = xp.zeros(total.shape[-2:], frames.dtype)
    for part in range(overlap):
        total[..., part : part + count, :] += frames[..., part * hop : (part + 1) * hop]
        weight[part : part + count] += window[part * hop : (part + 1) * hop] ** 2
    kept = slice(size // 2, size // 2 + (count - 1) * hop)
    return total.reshape(*total.shape[:-2], -1)[..., kept] / weight.reshape(-1)[kept]


def _window(xp: Array, taper: str, size: int, hop: int) -> Array:
    if size % (2 * hop):
        raise ValueError(f"the size ({size}) must be an even multiple of the hop ({hop})")
    return xp.asarray(TAPERS[taper](size + 1)[:-1])
