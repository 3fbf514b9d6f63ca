"""Dereverberation by weighted prediction error (Nakatani et al. 2010; Yoshioka and Nakatani 2012)."""

from gss.backend import Array, namespace
from gss.linalg import TINY, as_real, load_diagonal, outer_sum, real_operator, squared_norm

LOADING = 1e-6
POWER_FLOOR = 1e-4  # of the mean, so that no quiet frame outweighs the rest


def wpe(
    spectrum: Array, taps: int = 10, delay: int = 2, iterations: int = 3, exponent: float = 1.0, stride: int = 1
) -> Array:
    """The spectrum (F, T, D) less what frames t - delay - taps + 1 to t - delay predict of frame t.

    Each frame's error is weighted by its power to the minus `exponent`: 1 is the usual Gaussian model, and 0.5 a
    Laplacian one (Jukić et al. 2015). The filter is estimated from every `stride`-th frame, and applied to all.
    """
    xp = namespace(spectrum)
    bins, frames, channels = spectrum.shape
    if taps < 1 or iterations < 1:
        return spectrum.copy()
    lead, rounds = delay + taps - 1, -(-frames // taps)
    padded = xp.zeros((bins, lead + rounds * taps, channels), spectrum.dtype)
    padded[:, lead : lead + frames] = spectrum
    flat = as_real(padded)
    by_bin, by_frame, item = flat.strides
    width = 2 * channels * taps

    # With channels last, a frame's past is one run of memory.
    present = flat[:, lead : lead + frames : stride]
    past = xp.lib.stride_tricks.as_strided(flat, (*present.shape[:2], width), (by_bin, stride * by_frame, item))
    stacked = xp.empty((*present.shape[:2], width + 2 * channels), flat.dtype)
    power = squared_norm(present)
    is_heard = power > 0  # digital silence says nothing about the room
    for remaining in reversed(range(iterations)):
        scale = (power / (power.mean(-1, keepdims=True) + TINY) + POWER_FLOOR) ** (-exponent / 2)
        root = (scale * is_heard)[..., None]
        xp.multiply(past, root, out=stacked[..., :width])
        xp.multiply(present, root, out=stacked[..., width:])
        correlation = outer_sum(stacked, stacked)[:, :-channels]
        filters = xp.linalg.solve(load_diagonal(correlation[..., :-channels], LOADING), correlation[..., -channels:])
        predictor = real_operator(filters.conj(), flat.dtype)
        if remaining:
            power = squared_norm(stacked[..., width:] - stacked[..., :width] @ predictor) / scale**2

    # The pasts of every `taps`-th frame do not overlap, so BLAS can read them in place.
    pasts = xp.lib.stride_tricks.as_strided(
        flat, (bins, taps, rounds, width), (by_bin, by_frame, taps * by_frame, item)
    )
    late = xp.empty((bins, rounds, taps, 2 * channels), flat.dtype)
    xp.matmul(pasts, predictor[:, None], out=late.swapaxes(1, 2))
    return spectrum - late.reshape(bins, -1, 2 * channels)[:, :frames].view(spectrum.dtype)
