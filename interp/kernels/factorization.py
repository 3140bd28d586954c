"""Factorisations of batches of matrices.

Singular vectors and eigenvectors are defined only up to a factor of size one, which may differ from TensorFlow's.
"""

import contextlib
import math
from typing import Any

import numpy as np

from graphdef.interp.kernels._common import checked_shape, require, widened, zeros
from graphdef.interp.kernels._matrices import adjoint, require_matrices, require_square
from graphdef.interp.registry import kernel
from graphdef.ir.dtypes import Array, DType


def _not_computed(dtype: np.dtype[Any]) -> Array:
    return np.zeros((), dtype)


def _check_full_matrices(x: Array, size: int) -> None:
    checked_shape((*x.shape[:-2], size, size), x.dtype)


@kernel("Cholesky", "BatchCholesky")
def cholesky(x: Array) -> Array:
    """A matrix that is not positive definite gives NaN (zeros, if complex), and spares the rest of its batch."""
    require_square(x)
    with contextlib.suppress(np.linalg.LinAlgError):
        return np.linalg.cholesky(widened(x)).astype(x.dtype, copy=False)
    if x.ndim > 2:
        return np.stack([cholesky(part) for part in x])
    return np.tril(np.full_like(x, 0 if x.dtype.kind == "c" else np.nan))


@kernel("Lu")
def lu(x: Array, *, output_idx_type: DType) -> tuple[Array, Array]:
    """Gaussian elimination with row exchanges. Both triangular factors are packed into one matrix."""
    require_square(x)
    count, size = math.prod(x.shape[:-2]), x.shape[-1]
    packed = widened(x).reshape(count, size, size).copy()
    order = zeros((count, size), output_idx_type.numpy) + np.arange(size, dtype=output_idx_type.numpy)
    for step in range(size if count else 0):
        best = np.arange(count), step + np.abs(packed[:, step:, step]).argmax(axis=1)
        for rows in (packed, order):
            rows[best], rows[:, step] = rows[:, step].copy(), rows[best]
        require((np.abs(packed[:, step, step]) > 0).all(), "the matrix is not invertible")
        rest = slice(step + 1, None)
        packed[:, rest, step] /= packed[:, step, step, None]
        packed[:, rest, rest] -= packed[:, rest, step, None] * packed[:, None, step, rest]
    return packed.reshape(x.shape).astype(x.dtype, copy=False), order.reshape(x.shape[:-1])


@kernel("Qr")
def qr(x: Array, *, full_matrices: bool) -> tuple[Array, Array]:
    require_matrices(x)
    if full_matrices:
        _check_full_matrices(x, x.shape[-2])
    q, r = np.linalg.qr(widened(x), "complete" if full_matrices else "reduced")
    return q.astype(x.dtype, copy=False), r.astype(x.dtype, copy=False)


@kernel("Svd", "BatchSvd")
def svd(x: Array, *, compute_uv: bool, full_matrices: bool) -> list[Array]:
    require_matrices(x)
    finite = np.asarray(np.isfinite(x).all(axis=(-2, -1), keepdims=True))
    clean = np.where(finite, widened(x), 0)  # LAPACK may never return from a NaN.
    if not compute_uv:
        values = np.where(finite[..., 0], np.linalg.svdvals(clean), np.nan)
        return [values.astype(x.dtype), _not_computed(x.dtype), _not_computed(x.dtype)]
    if full_matrices:
        _check_full_matrices(x, max(x.shape[-2:]))
    u, values, v = np.linalg.svd(clean, full_matrices)
    parts = ((finite[..., 0], values), (finite, u), (finite, adjoint(v)))
    return [np.where(valid, part, np.nan).astype(x.dtype) for valid, part in parts]


@kernel("SelfAdjointEigV2", "BatchSelfAdjointEigV2")
def self_adjoint_eig(x: Array, *, compute_v: bool) -> tuple[Array, Array]:
    require_square(x)
    require(np.isfinite(np.tril(x)).all(), "the matrix must be finite")
    if not compute_v:
        return np.linalg.eigvalsh(widened(x)).astype(x.dtype), _not_computed(x.dtype)
    values, vectors = np.linalg.eigh(widened(x))
    return values.astype(x.dtype), vectors.astype(x.dtype, copy=False)


@kernel("SelfAdjointEig", "BatchSelfAdjointEig")
def packed_self_adjoint_eig(x: Array) -> Array:
    """The eigenvalues as a first row, above the eigenvectors."""
    values, vectors = self_adjoint_eig(x, compute_v=True)
    return np.concatenate([values[..., None, :], vectors], axis=-2)


@kernel("Eig")
def eig(x: Array, *, compute_v: bool, Tout: DType) -> tuple[Array, Array]:
    """In order of size, as the op is defined. For a real matrix TensorFlow keeps no particular order."""
    require_square(x)
    require(np.isfinite(x).all(), "the matrix must be finite")
    values, vectors = np.linalg.eig(x)
    order = np.argsort(np.abs(values), axis=-1, kind="stable")
    values = np.take_along_axis(values, order, axis=-1).astype(Tout.numpy)
    vectors = np.take_along_axis(vectors, order[..., None, :], axis=-1).astype(Tout.numpy)
    return values, vectors if compute_v else _not_computed(Tout.numpy)


@kernel("CholeskyGrad", "BatchCholeskyGrad")
def cholesky_gradient(factor: Array, gradient: Array) -> Array:
    require_square(factor)
    require(factor.shape == gradient.shape, "l and grad must have one shape")
    lower = np.tril(factor)
    require(lower.diagonal(0, -2, -1).all(), "the matrix is not invertible")
    inverse, inner = np.linalg.inv(lower), lower.mT @ np.tril(gradient)
    result = inverse.mT @ (np.tril(inner) + np.tril(inner, -1)) @ inverse
    return np.asarray((result + result.mT) / 4)
