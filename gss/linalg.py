"""Batches of Hermitian matrices, computed with real matrix products where that is faster."""

from gss.backend import Array, namespace

TINY = 1e-30  # keeps 0 / 0 away, far below the power of any real sample


def adjoint(matrices: Array) -> Array:
    return matrices.conj().swapaxes(-1, -2)


def trace(matrices: Array) -> Array:
    """The real trace, shaped (..., 1, 1)."""
    return matrices.diagonal(axis1=-2, axis2=-1).real.sum(-1)[..., None, None]


def load_diagonal(matrices: Array, share: float | Array) -> Array:
    """Add a share of the mean eigenvalue, in double precision. No solve meets a singular matrix after this."""
    xp = namespace(matrices)
    size = matrices.shape[-1]
    return matrices + (share * trace(matrices) / size + TINY) * xp.eye(size, dtype=xp.float64)


def as_real(vectors: Array) -> Array:
    """Complex (..., D) as real (..., 2D), with real and imaginary parts alternating."""
    is_packed = vectors.strides[-1] == vectors.itemsize
    return (vectors if is_packed else namespace(vectors).ascontiguousarray(vectors)).view(vectors.real.dtype)


def real_operator(matrices: Array, dtype: Array) -> Array:
    """The real (..., 2M, 2N) that does to `as_real` row vectors what the complex (..., M, N) does to them."""
    rows = namespace(matrices).stack([matrices, 1j * matrices], axis=-2)
    return as_real(rows).reshape(*matrices.shape[:-2], 2 * matrices.shape[-2], -1).astype(dtype)


def outer_sum(left: Array, right: Array) -> Array:
    """The sum over frames of y y^H, (..., D, D), from y's `as_real` form (..., T, 2D), weighted on either side.

    Given the same array twice, BLAS computes only one triangle.
    """
    blocks = left.swapaxes(-1, -2) @ right
    return blocks[..., ::2, ::2] + blocks[..., 1::2, 1::2] + 1j * (blocks[..., 1::2, ::2] - blocks[..., ::2, 1::2])


def squared_norm(vectors: Array) -> Array:
    """Of real vectors (..., N). As a product, since NumPy is slow to sum along a short axis."""
    return (vectors * vectors) @ namespace(vectors).ones(vectors.shape[-1], vectors.dtype)
