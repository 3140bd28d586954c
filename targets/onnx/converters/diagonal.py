"""Ops that read and write diagonals."""

import numpy as np

from graphdef.targets.onnx.builder import OnnxBuilder, Value
from graphdef.targets.onnx.converters._common import (
    Length,
    arange,
    concat,
    count_of,
    equal,
    flatten,
    larger,
    length,
    product,
    reshape,
    shape_of,
    size,
    sizes,
    smaller,
    take,
    unsqueeze,
    where,
    zero,
)
from graphdef.targets.onnx.refusals import require
from graphdef.targets.onnx.registry import converter


def _grid(build: OnnxBuilder, rows: Length, columns: Length) -> tuple[Value, Value]:
    """The number of each row as a column, and that of each column as a row."""
    return unsqueeze(arange(build, rows), 1), arange(build, columns)


def eye(build: OnnxBuilder, count: Length) -> Value:
    return equal(*_grid(build, count, count))


@converter("Diag")
def diag(build: OnnxBuilder, diagonal: Value) -> Value:
    matrix = where(eye(build, count_of(diagonal)), flatten(diagonal), 0)
    return reshape(matrix, concat([shape_of(diagonal)] * 2, 0))


@converter("DiagPart")
def diag_part(build: OnnxBuilder, x: Value) -> Value:
    half = sizes(x)[: x.rank // 2]
    return reshape(take(flatten(x), arange(build, product(half)) * (product(half) + 1)), half)


def _offsets(k: Value | None) -> tuple[int, int]:
    offsets = [0] if k is None else k.constant("k").ravel().tolist()
    require(len(offsets) in (1, 2), "k must have one or two elements")
    return offsets[0], offsets[-1]


def _longest(rows: Length, columns: Length, low: int, high: int) -> Length:
    return smaller(rows + min(high, 0), columns - max(low, 0))


def _extents(offsets: Value, rows: Length, columns: Length, longest: Length, align: str) -> tuple[Value, Value]:
    """How much padding is stored before each of these diagonals, and how long each is."""
    counts = smaller(rows - larger(-offsets, 0), columns - larger(offsets, 0))
    above, below = (side == "LEFT" for side in align.split("_"))
    return where(((offsets >= 0) & above) | ((offsets <= 0) & below), 0, longest - counts), counts


@converter("MatrixDiagPart", "BatchMatrixDiagPart", "MatrixDiagPartV2", "MatrixDiagPartV3")
def matrix_diag_part(
    build: OnnxBuilder, x: Value, k: Value | None = None, padding: Value | None = None, *, align: str = "LEFT_LEFT"
) -> Value:
    (low, high), (*batch, rows, columns) = _offsets(k), sizes(x)
    offsets = build.const(high if low == high else np.arange(high, low - 1, -1)[:, None])
    longest = _longest(rows, columns, low, high)
    skipped, counts = _extents(offsets, rows, columns, longest, align)
    steps = arange(build, longest) - skipped
    is_used = (steps >= 0) & (steps < counts)
    places = where(is_used, (larger(-offsets, 0) + steps) * columns + larger(offsets, 0) + steps, 0)
    found = take(reshape(x, [*batch, rows * columns]), places, -1)
    return where(is_used, found, zero(build, x.dtype) if padding is None else padding)


def _with_band(others: Value, rows: Length, columns: Length, diagonals: Value, k: Value | None, align: str) -> Value:
    (low, high), longest = _offsets(k), size(diagonals, -1)
    row, column = _grid(others.build, rows, columns)
    offsets = column - row
    is_used = (offsets >= low) & (offsets <= high)
    places = (high - offsets) * longest + smaller(row, column) + _extents(offsets, rows, columns, longest, align)[0]
    stored = reshape(diagonals, [*sizes(diagonals)[: -1 if low == high else -2], (high - low + 1) * longest])
    return where(is_used, take(stored, where(is_used, places, 0), -1), others)


@converter("MatrixSetDiag", "BatchMatrixSetDiag", "MatrixSetDiagV2", "MatrixSetDiagV3")
def matrix_set_diag(
    build: OnnxBuilder, x: Value, diagonals: Value, k: Value | None = None, *, align: str = "LEFT_LEFT"
) -> Value:
    return _with_band(x, size(x, -2), size(x, -1), diagonals, k, align)


@converter("MatrixDiag", "BatchMatrixDiag", "MatrixDiagV2", "MatrixDiagV3")
def matrix_diag(build: OnnxBuilder, diagonals: Value, *options: Value, align: str = "LEFT_LEFT") -> Value:
    k, *counts, padding = options or (build.const(0), build.const(-1), build.const(-1), zero(build, diagonals.dtype))
    (low, high), (rows, columns) = _offsets(k), (int(each.constant("the size").item()) for each in counts)
    least = size(diagonals, -1) - min(high, 0), size(diagonals, -1) + max(low, 0)
    least = (larger(*least),) * 2 if rows == columns == -1 else least
    return _with_band(
        padding, least[0] if rows < 0 else rows, least[1] if columns < 0 else columns, diagonals, k, align
    )


@converter("MatrixBandPart", "BatchMatrixBandPart")
def matrix_band_part(build: OnnxBuilder, x: Value, num_lower: Value, num_upper: Value) -> Value:
    """A negative count keeps the whole triangle."""
    row, column = _grid(build, size(x, -2), size(x, -1))
    below, above = length(num_lower), length(num_upper)
    is_kept = ((row - column <= below) | (below < 0)) & ((column - row <= above) | (above < 0))
    return where(is_kept, x, zero(build, x.dtype))
