"""Determinants, inverses and linear systems, on batches of matrices."""

import numpy as np

from graphdef.interp.kernels import _matrices
from graphdef.interp.kernels._common import checked_shape, require, scalar, widened, zeros
from graphdef.interp.kernels._elementwise import working_copy
from graphdef.interp.kernels._matrices import broadcast_batches, identity_like, require_matrices, require_square
from graphdef.interp.registry import kernel
from graphdef.ir.dtypes import Array
from graphdef.ir.errors import GraphError

_WORST_CONDITION = 1e5
_LEAST_IMAGINARY_SHARE = 1e-6  # Less than this comes from rounding an eigenvalue of zero.
_MOST_ROOT_STEPS, _SETTLED = 100, 1e-10


def _has_nan(x: Array) -> Array:
    """For each matrix. LAPACK may take a NaN for a zero pivot."""
    return np.asarray(np.isnan(x).any(axis=(-2, -1)))


_SERIES_TERMS = 18


@kernel("MatrixDeterminant", "BatchMatrixDeterminant")
def determinant(x: Array) -> Array:
    require_square(x)
    return np.where(_has_nan(x), np.nan, np.linalg.det(x))


@kernel("LogMatrixDeterminant")
def log_determinant(x: Array) -> tuple[Array, Array]:
    require_square(x)
    sign, logarithm = np.linalg.slogdet(x)
    return np.where(_has_nan(x), np.nan, sign), np.where(_has_nan(x), np.nan, logarithm).astype(x.dtype)


def _solve(matrix: Array, rhs: Array) -> Array:
    if rhs.size == 0:
        return rhs
    try:
        return np.linalg.solve(widened(matrix), widened(rhs)).astype(matrix.dtype, copy=False)
    except np.linalg.LinAlgError:
        raise GraphError("the matrix is not invertible") from None


def _require_system(matrix: Array, rhs: Array) -> None:
    require_matrices(matrix)
    require(matrix.shape[:-1] == rhs.shape[:-1], "matrix and rhs must have the same batch axes and number of rows")


@kernel("MatrixInverse", "BatchMatrixInverse")
def inverse(x: Array, *, adjoint: bool) -> Array:
    require_square(x)
    return solve(x, np.broadcast_to(identity_like(x), x.shape), adjoint=adjoint)


@kernel("MatrixSolve", "BatchMatrixSolve")
def solve(matrix: Array, rhs: Array, *, adjoint: bool) -> Array:
    require_square(matrix)
    _require_system(matrix, rhs)
    return _solve(_matrices.adjoint(matrix) if adjoint else matrix, rhs)


@kernel("MatrixSolveLs", "BatchMatrixSolveLs")
def solve_least_squares(matrix: Array, rhs: Array, l2_regularizer: Array, *, fast: bool) -> Array:
    _require_system(matrix, rhs)
    ridge = scalar(l2_regularizer, "l2_regularizer")
    require(ridge >= 0, "l2_regularizer must not be negative")
    *batch, rows, columns = matrix.shape
    shape = checked_shape((*batch, columns, rhs.shape[-1]), matrix.dtype)
    if matrix.size == 0 or rhs.size == 0:
        return zeros(shape, matrix.dtype)
    matrix, rhs = working_copy(matrix), working_copy(rhs)
    if not fast:  # This method has no regulariser.
        require(np.isfinite(matrix).all(), "the matrix must be finite")
        return np.asarray(np.linalg.pinv(matrix, min(rows, columns) * np.finfo(matrix.dtype).eps) @ rhs)
    flipped = _matrices.adjoint(matrix)
    gram = flipped @ matrix if rows >= columns else matrix @ flipped
    gram = gram + ridge * identity_like(gram)
    return _solve(gram, flipped @ rhs) if rows >= columns else flipped @ _solve(gram, rhs)


@kernel("MatrixTriangularSolve", "BatchMatrixTriangularSolve")
def solve_triangular(matrix: Array, rhs: Array, *, lower: bool, adjoint: bool) -> Array:
    require_square(matrix)
    require(rhs.shape[-2:-1] == matrix.shape[-1:], "matrix and rhs must have the same number of rows")
    solution = zeros((*broadcast_batches(matrix, rhs), *rhs.shape[-2:]), widened(rhs).dtype)
    if adjoint:
        matrix, lower = _matrices.adjoint(matrix), not lower
    matrix = working_copy(matrix)
    rows = range(matrix.shape[-1] if solution.size else 0)
    for row in rows if lower else reversed(rows):
        this, solved = slice(row, row + 1), slice(row) if lower else slice(row + 1, None)
        known = matrix[..., this, solved] @ solution[..., solved, :]
        solution[..., this, :] = (rhs[..., this, :] - known) / matrix[..., this, this]
    return solution.astype(rhs.dtype, copy=False)


@kernel("BandedTriangularSolve")
def solve_banded_triangular(bands: Array, rhs: Array, *, lower: bool, adjoint: bool) -> Array:
    """Each row of `bands` is a diagonal, the highest first. Lower ones are padded on the left, upper on the right."""
    require_matrices(bands)
    *batch, count, size = bands.shape
    require(0 < count <= size, "there must be at least one band, and no more bands than rows")
    matrix = zeros((*batch, size, size), bands.dtype)
    for offset in range(count):
        near, far = np.arange(size - offset), np.arange(offset, size)
        if lower:
            matrix[..., far, near] = bands[..., offset, far]
        else:
            matrix[..., near, far] = bands[..., count - 1 - offset, near]
    require(not rhs.size or matrix.diagonal(0, -2, -1).all(), "the matrix is not invertible")
    return solve_triangular(matrix, rhs, lower=lower, adjoint=adjoint)


@kernel("TridiagonalMatMul")
def tridiagonal_matmul(above: Array, main: Array, below: Array, rhs: Array) -> Array:
    require_matrices(rhs)
    shape = (*rhs.shape[:-2], 1, rhs.shape[-2])
    require(above.shape == main.shape == below.shape == shape, f"each diagonal must have the shape {list(shape)}")
    product: Array = main.mT * rhs
    product[..., :-1, :] += above.mT[..., :-1, :] * rhs[..., 1:, :]
    product[..., 1:, :] += below.mT[..., 1:, :] * rhs[..., :-1, :]
    return product


@kernel("TridiagonalSolve")
def solve_tridiagonal(diagonals: Array, rhs: Array, *, partial_pivoting: bool, perturb_singular: bool) -> Array:
    require(not perturb_singular, "perturb_singular is not supported")
    require_matrices(rhs)
    *batch, size, columns = rhs.shape
    require(diagonals.shape == (*batch, 3, size), f"diagonals must have the shape {[*batch, 3, size]}")
    if rhs.size == 0:
        return rhs
    # An equation is three coefficients, from its first unknown that is not yet eliminated, and then its right side.
    equations: Array = np.moveaxis(np.concatenate([diagonals.mT[..., ::-1], rhs], axis=-1), -2, 0).copy()
    equations[-1, ..., 2] = 0
    equations[0] = _without_first_unknown(equations[0])
    for row in range(size - 1):
        upper, lower = equations[row], equations[row + 1]
        swap = (np.abs(lower[..., :1]) > np.abs(upper[..., :1])) & partial_pivoting
        upper, lower = np.where(swap, lower, upper), np.where(swap, upper, lower)
        equations[row] = upper
        equations[row + 1] = _without_first_unknown(lower - lower[..., :1] / upper[..., :1] * upper)
    solution = np.zeros((size + 2, *batch, columns), rhs.dtype)
    for row in reversed(range(size)):
        pivot, second, third, right = np.split(equations[row], [1, 2, 3], axis=-1)
        solution[row] = (right - second * solution[row + 1] - third * solution[row + 2]) / pivot
    singular = (equations[..., :1] == 0).any(axis=0)
    return np.moveaxis(np.where(singular, np.nan, solution[:size]), 0, -2)


def _without_first_unknown(equation: Array) -> Array:
    return np.concatenate([equation[..., 1:3], np.zeros_like(equation[..., :1]), equation[..., 3:]], axis=-1)


@kernel("MatrixSquareRoot")
def square_root(x: Array) -> Array:
    """The principal root. A real matrix with a negative eigenvalue has no real one, and gives NaN."""
    require_square(x)
    result = np.full(x.shape, np.nan, x.dtype)
    for index in np.ndindex(x.shape[:-2] if x.size else 0):
        if not np.isfinite(x[index]).all():
            continue
        root = _principal_root(x[index].astype(np.complex128))
        if x.dtype.kind == "c":
            result[index] = root
        elif np.abs(root.imag).max() <= _LEAST_IMAGINARY_SHARE * np.abs(root).max():
            result[index] = root.real
    return result


def _principal_root(matrix: Array) -> Array:
    values, vectors = np.linalg.eig(matrix)
    if np.linalg.cond(vectors) < _WORST_CONDITION:
        return np.asarray(np.linalg.solve(vectors.T, (vectors * np.sqrt(values)).T).T)
    # There are too few eigenvectors. The iteration of Denman and Beavers needs none.
    root, inverse = matrix, identity_like(matrix)
    for _ in range(_MOST_ROOT_STEPS):
        if not (np.linalg.slogdet(root).sign and np.linalg.slogdet(inverse).sign):
            break
        previous = root
        root, inverse = (root + np.linalg.inv(inverse)) / 2, (inverse + np.linalg.inv(root)) / 2
        if np.abs(root - previous).max() <= _SETTLED * np.abs(root).max():
            return root
    return np.full_like(matrix, np.nan)


@kernel("MatrixExponential")
def exponential(x: Array) -> Array:
    """Scaled down until its series converges quickly, and squared back up."""
    require_square(x)
    wide = x.astype(np.complex128 if x.dtype.kind == "c" else np.float64)
    halvings = np.maximum(np.frexp(np.abs(wide).sum(axis=-2).max(axis=-1, initial=0))[1] + 1, 0)[..., None, None]
    small, result = wide / 2.0**halvings, np.broadcast_to(np.eye(x.shape[-1]), x.shape)
    for order in range(_SERIES_TERMS, 0, -1):
        result = np.eye(x.shape[-1]) + small @ result / order
    for done in range(halvings.max(initial=0)):
        result = np.where(done < halvings, result @ result, result)
    return result.astype(x.dtype)


@kernel("MatrixLogarithm")
def logarithm(x: Array) -> Array:
    require_square(x)
    result = np.empty_like(x)
    for index in np.ndindex(x.shape[:-2]) if x.size else ():
        result[index] = _principal_logarithm(x[index].astype(np.complex128))
    return result


def _principal_logarithm(matrix: Array) -> Array:
    """Square roots bring the matrix near to the identity, where the series converges quickly."""
    identity = np.eye(len(matrix))
    if not np.isfinite(matrix).all():
        return np.full_like(matrix, np.nan)
    require(np.linalg.slogdet(matrix).sign, "the matrix is not invertible")
    # Turned a little, so that no eigenvalue lies on the negative axis, where the iteration for the root stalls.
    angles = np.angle(np.linalg.eigvals(matrix) + 0j)
    angles[angles < -np.pi + 1e-12] = np.pi
    turn = (angles.max() + angles.min()) / 2
    matrix, roots = matrix * np.exp(-1j * turn), 0
    while np.abs(matrix - identity).sum(axis=0).max() > 0.25 and roots < _MOST_ROOT_STEPS:
        matrix, roots = _principal_root(matrix), roots + 1
    ratio = np.linalg.solve(matrix + identity, matrix - identity)
    series = np.zeros_like(matrix)
    for order in range(2 * _SERIES_TERMS + 1, 0, -2):
        series = identity / order + ratio @ ratio @ series
    return np.asarray(2.0 ** (roots + 1) * ratio @ series + 1j * turn * identity)
