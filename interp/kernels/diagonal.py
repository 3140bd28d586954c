"""Ops that read and write diagonals."""

from typing import NamedTuple

import numpy as np

from graphdef.interp.kernels._common import checked_shape, require, scalar, zeros
from graphdef.interp.registry import kernel
from graphdef.ir.dtypes import Array

_MAIN = np.zeros((), np.int32)
_INFERRED = np.array(-1, np.int32)


@kernel("Diag")
def diag(diagonal: Array) -> Array:
    require(diagonal.ndim, "the input must have an axis")
    result = zeros((diagonal.size, diagonal.size), diagonal.dtype)
    np.fill_diagonal(result, diagonal.ravel())
    return result.reshape(diagonal.shape * 2)


@kernel("DiagPart")
def diag_part(x: Array) -> Array:
    half = x.shape[: x.ndim // 2]
    require(x.ndim and x.shape == half * 2, "the input's shape must be the same sizes twice")
    size = int(np.prod(half))
    return x.reshape(size, size).diagonal().reshape(half)


class _Band(NamedTuple):
    """The diagonals from `low` to `high` of a matrix, which are stored one to a row, the highest first."""

    low: int
    high: int
    rows: int
    columns: int

    @property
    def length(self) -> int:
        return min(self.rows + min(self.high, 0), self.columns - max(self.low, 0))

    @property
    def stored_shape(self) -> tuple[int, ...]:
        return (self.length,) if self.low == self.high else (self.high - self.low + 1, self.length)

    def places(self, align: str) -> tuple[Array, Array, Array]:
        """Which stored elements are not padding, and their rows and columns in the matrix."""
        offsets = np.arange(self.high, self.low - 1, -1)[:, None]
        first_rows, first_columns = np.maximum(-offsets, 0), np.maximum(offsets, 0)
        lengths = np.minimum(self.rows - first_rows, self.columns - first_columns)
        above, below = align.split("_")
        is_left = ((offsets >= 0) & (above == "LEFT")) | ((offsets <= 0) & (below == "LEFT"))
        steps = np.arange(self.length) - np.where(is_left, 0, self.length - lengths)
        used = (steps >= 0) & (steps < lengths)
        return used.reshape(self.stored_shape), (first_rows + steps)[used], (first_columns + steps)[used]


def _offsets(k: Array) -> tuple[int, int]:
    require(k.shape in ((), (1,), (2,)), "k must hold one or two numbers")
    offsets = k.ravel().tolist()
    require(offsets[0] <= offsets[-1], "k[0] must not exceed k[1]")
    return offsets[0], offsets[-1]


def _band_of(x: Array, k: Array) -> _Band:
    require(x.ndim >= 2, "the input must have at least two axes")
    band = _Band(*_offsets(k), x.shape[-2], x.shape[-1])
    for offset in (band.low, band.high):
        require(not offset or -band.rows < offset < band.columns, f"the matrix has no diagonal {offset}")
    return band


def _filled(shape: tuple[int, ...], value: Array | None, like: Array) -> Array:
    result = zeros(shape, like.dtype)
    if value is not None:
        require(value.ndim == 0, "padding_value must be a scalar")
        result[...] = value
    return result


def _write_band(matrices: Array, band: _Band, diagonals: Array, align: str) -> Array:
    expected = (*matrices.shape[:-2], *band.stored_shape)
    require(diagonals.shape == expected, f"the diagonals must have shape {list(expected)}")
    if diagonals.size:
        used, rows, columns = band.places(align)
        matrices[..., rows, columns] = diagonals[..., used]
    return matrices


@kernel("MatrixDiagPart", "BatchMatrixDiagPart", "MatrixDiagPartV2", "MatrixDiagPartV3")
def matrix_diag_part(x: Array, k: Array = _MAIN, padding: Array | None = None, *, align: str = "LEFT_LEFT") -> Array:
    band = _band_of(x, k)
    result = _filled((*x.shape[:-2], *band.stored_shape), padding, x)
    if result.size:
        used, rows, columns = band.places(align)
        result[..., used] = x[..., rows, columns]
    return result


@kernel("MatrixSetDiag", "BatchMatrixSetDiag", "MatrixSetDiagV2", "MatrixSetDiagV3")
def matrix_set_diag(x: Array, diagonals: Array, k: Array = _MAIN, *, align: str = "LEFT_LEFT") -> Array:
    return _write_band(x.copy(), _band_of(x, k), diagonals, align)


@kernel("MatrixDiag", "BatchMatrixDiag", "MatrixDiagV2", "MatrixDiagV3")
def matrix_diag(
    diagonals: Array,
    k: Array = _MAIN,
    num_rows: Array = _INFERRED,
    num_cols: Array = _INFERRED,
    padding: Array | None = None,
    *,
    align: str = "LEFT_LEFT",
) -> Array:
    low, high = _offsets(k)
    stored_rank = 1 if low == high else 2
    require(diagonals.ndim >= stored_rank, f"the diagonals must have rank {stored_rank} or more")
    rows, columns = scalar(num_rows, "num_rows"), scalar(num_cols, "num_cols")
    least_rows, least_columns = diagonals.shape[-1] - min(high, 0), diagonals.shape[-1] + max(low, 0)
    if rows == columns == -1:
        rows = columns = max(least_rows, least_columns)
    rows, columns = least_rows if rows == -1 else rows, least_columns if columns == -1 else columns
    spare = min(rows - least_rows, columns - least_columns)
    require(spare == 0, f"a matrix of {rows} by {columns} does not have diagonals of this length")
    shape = checked_shape((*diagonals.shape[:-stored_rank], rows, columns), diagonals.dtype)
    return _write_band(_filled(shape, padding, diagonals), _Band(low, high, rows, columns), diagonals, align)


@kernel("MatrixBandPart", "BatchMatrixBandPart")
def matrix_band_part(x: Array, num_lower: Array, num_upper: Array) -> Array:
    """A negative count keeps the whole triangle."""
    require(x.ndim >= 2, "the input must have at least two axes")
    rows, columns = x.shape[-2:]
    below, above = scalar(num_lower, "num_lower"), scalar(num_upper, "num_upper")
    require(below <= rows and above <= columns, "the band is wider than the matrix")
    if not x.size:
        return x
    kept = np.tri(rows, columns, columns if above < 0 else above, bool)
    kept &= ~np.tri(rows, columns, -1 - (rows if below < 0 else below), bool)
    return np.where(kept, x, zeros((), x.dtype))
