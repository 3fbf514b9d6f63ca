"""The MVDR beamformer of Souden et al. (2010), and the mask that follows it."""

from gss.backend import Array, namespace
from gss.linalg import TINY, adjoint, as_real, load_diagonal, outer_sum, trace

LOADING = 1e-6
# The reverberation that WPE leaves: this share of the power, this many frames later, decaying by this much per frame.
LATE_SHARE, LATE_DELAY, LATE_DECAY = 0.15, 4, 0.75


def covariance(spectrum: Array, mask: Array) -> Array:
    """The sum over frames of mask * y y^H, (F, D, D), from a spectrum (F, T, D) and a mask (F, T)."""
    real = as_real(spectrum)
    return outer_sum(real * mask[..., None].astype(real.dtype, copy=False), real)


def souden_mvdr(target: Array, noise: Array, sharpen: bool = False) -> Array:
    """Filters (F, D, D), one column per reference microphone, from covariances (F, D, D).

    `sharpen` squares noise^-1 target. That is a step towards the rank-one filter, and takes out most of the noise
    which the mask let into the target's covariance.
    """
    xp = namespace(target)
    ratio = xp.linalg.solve(load_diagonal(noise + LOADING * LOADING * target, LOADING), target.astype(xp.complex128))
    if sharpen:
        ratio = ratio / (xp.abs(trace(ratio)) + TINY)
        ratio = ratio @ ratio
    return ratio / (xp.abs(trace(ratio)) + TINY)


def output_power(filters: Array, source: Array) -> Array:
    """w^H source w, (F, N), for each column w of filters (F, D, N)."""
    return (filters.conj() * (source @ filters)).real.sum(1)


def best_reference(target: Array, noise: Array, sharpen: bool = False) -> int:
    """The reference microphone whose filter gives the best signal-to-noise ratio."""
    filters = souden_mvdr(target, noise, sharpen)
    wanted, unwanted = output_power(filters, target).sum(0), output_power(filters, noise).sum(0)
    return int((wanted / (namespace(target).abs(unwanted) + 1e-12 * wanted.max() + TINY)).argmax())


def mvdr(
    target: Array, noise: Array, sharpen: bool = False, normalize: bool = False, reference: int | None = None
) -> Array:
    """The filter (F, D) for a reference microphone, by default the best.

    `normalize` applies blind analytic normalisation (Warsitz and Haeb-Umbach 2007).
    """
    xp = namespace(target)
    if reference is None:
        reference = best_reference(target, noise, sharpen)
    best = souden_mvdr(target, noise, sharpen)[:, :, reference, None]
    if normalize:
        steering = noise @ best
        gain = xp.sqrt((adjoint(steering) @ steering).real / target.shape[-1])
        best = best * gain / (xp.abs(adjoint(best) @ steering) + TINY)
    return best[..., 0]


def beamform(spectrum: Array, filters: Array) -> Array:
    """w^H y, (F, T), from a spectrum (F, T, D) and filters (F, D)."""
    return (spectrum @ filters.conj()[..., None].astype(spectrum.dtype))[..., 0]


def post_mask(beam: Array, target: Array, rivals: Array, noise_power: Array, floor: float | Array) -> Array:
    """Gains (F, T) for a beamformer's output (F, T): the geometric mean of the target's mask and a Wiener gain.

    The spatial model ignores loudness, so the Wiener gain adds what it cannot see: whether a bin's neighbourhood stands
    above the steady `noise_power` (F,), what the other speakers' mask `rivals` claims, and the late reverberation.
    """
    xp = namespace(beam)
    power = xp.abs(beam) ** 2
    total = _sum_of_nine(power)
    own = _sum_of_nine(power * (1 - rivals)) - 9 * noise_power[:, None].astype(power.dtype)
    late = total[:, :-LATE_DELAY] * (LATE_SHARE * (1 - LATE_DECAY))
    for lag in (1, 2, 4, 8):  # a decaying sum over 16 frames, by doubling
        late[:, lag:] += LATE_DECAY**lag * late[:, :-lag]
    own[:, LATE_DELAY:] -= late
    gain = own / (total + TINY)
    gain *= target
    return xp.sqrt(xp.maximum(gain, floor**2, out=gain), out=gain)


def _sum_of_nine(values: Array) -> Array:
    """The sum over each bin's 3 x 3 neighbourhood, with the edges repeated."""
    for _ in range(2):
        total = values.copy(order="K")
        total[1:] += values[:-1]
        total[:-1] += values[1:]
        total[0] += values[0]
        total[-1] += values[-1]
        values = total.T
    return values
