"""Determinants, inverses and linear systems, on batches of matrices. Each is a loop over the rows."""

from graphdef.ir.dtypes import DType
from graphdef.targets.onnx.builder import OnnxBuilder, Value
from graphdef.targets.onnx.converters._common import (
    any_of,
    apply,
    arange,
    concat,
    count_of,
    equal,
    expand,
    insist,
    move_axis,
    part,
    shape_of,
    size,
    sizes,
    squeeze,
    take,
    tensor,
    unsqueeze,
    where,
    zeros,
)
from graphdef.targets.onnx.converters._flow import repeat
from graphdef.targets.onnx.converters._formulas import exp, log
from graphdef.targets.onnx.converters.diagonal import eye
from graphdef.targets.onnx.registry import converter


def _row(x: Value, index: Value) -> Value:
    return take(x, unsqueeze(index, 0), -2)


def _column(x: Value, index: Value) -> Value:
    return take(x, unsqueeze(index, 0), -1)


def _eliminated(matrix: Value, rhs: Value) -> tuple[Value, Value, Value]:
    """Gauss and Jordan's method, with pivoting. Gives the solution, and the sign and log of the determinant."""
    build, count = matrix.build, size(matrix, -1)
    numbers = unsqueeze(arange(build, count), 1)

    def step(index: Value, table: Value, sign: Value, logarithm: Value) -> list[Value]:
        best = build.op("ArgMax", where(numbers >= index, abs(_column(table, index)), -1), axis=-2)
        order = where(equal(numbers, index), best, where(equal(numbers, best), index, numbers))
        table = build.op("GatherElements", table, expand(order, shape_of(table)), axis=-2)
        pivot = _column(_row(table, index), index)
        row = _row(table, index) / where(equal(pivot, 0), 1, pivot)
        table = where(equal(numbers, index), row, table - _column(table, index) * row)
        return [table, where(equal(best, index), sign, -sign) * apply("Sign", pivot), logarithm + log(abs(pivot))]

    start = zeros(build, [*sizes(matrix)[:-2], 1, 1], DType.float64)
    table, sign, logarithm = repeat(
        build, count, [concat([matrix, rhs], -1).cast(DType.float64), start + 1, start], step
    )
    return part(table, -1, count), squeeze(sign, -2, -1), squeeze(logarithm, -2, -1)


@converter("LogMatrixDeterminant")
def log_determinant(build: OnnxBuilder, x: Value) -> list[Value]:
    return list(_eliminated(x, part(x, -1, 0, 0))[1:])


@converter("MatrixDeterminant", "BatchMatrixDeterminant")
def determinant(build: OnnxBuilder, x: Value) -> Value:
    sign, logarithm = log_determinant(build, x)
    return sign * exp(logarithm)


@converter("MatrixSolve", "BatchMatrixSolve")
def solve(build: OnnxBuilder, matrix: Value, rhs: Value, *, adjoint: bool) -> Value:
    solution, sign, _ = _eliminated(move_axis(matrix, -1, -2) if adjoint else matrix, rhs)
    insist(~any_of(equal(sign, 0)) | equal(tensor(build, count_of(rhs)), 0))
    return solution


@converter("MatrixInverse", "BatchMatrixInverse")
def inverse(build: OnnxBuilder, x: Value, *, adjoint: bool) -> Value:
    return solve(build, x, expand(eye(build, size(x, -1)).cast(x.dtype), shape_of(x)), adjoint=adjoint)


@converter("MatrixTriangularSolve", "BatchMatrixTriangularSolve")
def solve_triangular(build: OnnxBuilder, matrix: Value, rhs: Value, *, lower: bool, adjoint: bool) -> Value:
    matrix, count = move_axis(matrix, -1, -2) if adjoint else matrix, size(matrix, -1)
    numbers = unsqueeze(arange(build, count), 1)

    def step(index: Value, left: Value) -> list[Value]:
        index = index if lower != adjoint else count - 1 - index
        solved = _row(left, index) / _column(_row(matrix, index), index)
        is_open = numbers > index if lower != adjoint else numbers < index
        return [where(equal(numbers, index), solved, where(is_open, left - _column(matrix, index) * solved, left))]

    start = expand(rhs, [*sizes(matrix)[:-1], 1]).with_shape((None,) * max(matrix.rank, rhs.rank))
    return repeat(build, count, [start], step)[0]
