"""A complex angular central Gaussian mixture (Ito et al. 2016), guided by who speaks (Boeddeker et al. 2018).

A Hermitian matrix is held as D² real numbers, its real part plus its imaginary part. The dot product of two such
forms is the trace of the matrices' product, so the E step and the M step are each one real matrix product.
"""

from typing import NamedTuple

from gss.backend import Array, namespace
from gss.linalg import TINY, adjoint, as_real, load_diagonal, outer_sum, real_operator, trace

EIGENVALUE_FLOOR = 1e-6  # of the largest, in whitening
LOADING = 1e-4
MIN_LIKELIHOOD = 1e-24  # of the best class's; anything smaller would underflow, which is slow


class Mixture(NamedTuple):
    masks: Array  # (F, K, T), summing to one over the classes
    covariances: Array  # (F, K, D, D), the mean of y y^H where a class is active, weighted by its squared mask


def cacgmm(spectrum: Array, activity: Array, iterations: int = 10, stride: int = 1) -> Mixture:
    """Fit one class per row of `activity` (K, T) to a spectrum (F, T, D), using every `stride`-th frame.

    A class learns only from frames in which its activity is positive, and starts with a share of them in proportion to
    it. The masks that come back are not bound by the activity.
    """
    xp = namespace(spectrum)
    bins, frames, channels = spectrum.shape
    real = as_real(spectrum)
    seen = real[:, ::stride]
    whitener, colourer = whitening(seen)
    features, power = outer_products(seen, whitener)
    guess = xp.asarray(activity[:, ::stride], dtype=real.dtype)
    allowed = (guess > 0).astype(real.dtype)
    is_heard = (power > 0)[..., None].astype(real.dtype)  # digital silence counts for nothing
    chances = allowed @ is_heard + 1e-3

    posterior, quadratic = (guess / (guess.sum(0) + TINY))[None], xp.ones((bins, 1, 1), real.dtype)
    for remaining in reversed(range(iterations)):
        prior = (posterior @ is_heard + 1e-3) / chances
        forms = precision_forms((posterior / quadratic) @ features.swapaxes(1, 2), channels)
        posterior, quadratic = _expect(forms, features, prior * allowed if remaining else prior, channels)

    masks = xp.empty((bins, len(activity), frames), real.dtype)
    masks[..., ::stride] = posterior
    for phase in range(1, min(stride, frames)):
        others = outer_products(real[:, phase::stride], whitener)[0]
        masks[..., phase::stride] = _expect(forms, others, prior, channels)[0]
    weights = xp.maximum(posterior, 1e-6) ** 2 * allowed
    weights *= power[:, None] / (weights @ is_heard + 1e-3)
    white = _from_real(weights @ features.swapaxes(1, 2), channels)
    return Mixture(masks, (colourer[:, None] @ white @ adjoint(colourer)[:, None]).astype(spectrum.dtype))


def precision_forms(sums: Array, channels: int, loading: float = LOADING) -> Array:
    """The M step: each class's inverse shape from its weighted sum of outer products, both as real forms (F, K, D²).

    At determinant one, a class's likelihood is its quadratic form to the power of -D.
    """
    xp = namespace(sums)
    shapes = _from_real(sums, channels)
    shapes = load_diagonal(shapes / (trace(shapes) + TINY), loading)
    shapes /= trace(shapes)
    precisions = xp.linalg.inv(shapes) * xp.exp(xp.linalg.slogdet(shapes)[1] / channels)[..., None, None]
    return (precisions.real + precisions.imag).reshape(sums.shape).astype(sums.dtype)


def whitening(real: Array, is_symmetric: bool = False) -> tuple[Array, Array]:
    """A real operator (F, 2D, 2D) that whitens, which makes float32 safe, and its complex inverse (F, D, D).

    The operator's output has the D real parts first, then the D imaginary parts. A symmetric one keeps the
    microphones as its axes, so that neighbouring frequencies can be compared.
    """
    xp = namespace(real)
    values, vectors = xp.linalg.eigh(outer_sum(real, real).astype(xp.complex128) / real.shape[1])
    spread = xp.sqrt(xp.maximum(values, EIGENVALUE_FLOOR * values[:, -1:]) + TINY)[:, None]
    forth, back = vectors.conj() / spread, vectors * spread
    if is_symmetric:
        forth, back = forth @ vectors.swapaxes(1, 2), back @ adjoint(vectors)
    operator = real_operator(forth, real.dtype).swapaxes(1, 2)
    return xp.concatenate([operator[:, ::2], operator[:, 1::2]], axis=1), back


def outer_products(real: Array, whitener: Array) -> tuple[Array, Array]:
    """z z^H in real form (F, D², T) for each whitened frame z at unit length, and the squared lengths (F, T)."""
    xp = namespace(real)
    bins, frames, width = real.shape
    white = whitener @ real.swapaxes(1, 2)
    power = (white * white).sum(1)
    white *= 1 / xp.sqrt(power[:, None] + TINY)
    a, b = white[:, : width // 2], white[:, width // 2 :]
    products = (a + b)[:, :, None] * a[:, None]
    difference = b - a
    for row in range(width // 2):  # row by row, so that the second term stays in cache
        products[:, row] += difference[:, row, None] * b
    return products.reshape(bins, -1, frames), power


def _from_real(forms: Array, channels: int) -> Array:
    square = forms.reshape(*forms.shape[:-1], channels, channels)
    return (0.5 + 0.5j) * square + (0.5 - 0.5j) * square.swapaxes(-1, -2)


def likelihoods(forms: Array, features: Array, channels: int) -> tuple[Array, Array]:
    """Each class's likelihood as a share of the best class's, and the quadratic forms, both (F, K, T)."""
    xp = namespace(forms)
    quadratic = forms @ features
    xp.maximum(quadratic, 1e-10, out=quadratic)
    ratio = quadratic.min(1, keepdims=True) / quadratic
    xp.maximum(ratio, MIN_LIKELIHOOD ** (1 / channels), out=ratio)
    return _integer_power(ratio, channels), quadratic


def _expect(forms: Array, features: Array, prior: Array, channels: int) -> tuple[Array, Array]:
    """The posteriors and the quadratic forms, both (F, K, T)."""
    posterior, quadratic = likelihoods(forms, features, channels)
    posterior *= prior
    posterior *= 1 / (posterior.sum(1, keepdims=True) + 1e-36)
    return posterior, quadratic


def _integer_power(base: Array, exponent: int) -> Array:
    result = base
    for bit in f"{exponent:b}"[1:]:
        result = result * result
        if bit == "1":
            result *= base
    return result
