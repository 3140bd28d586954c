"""Factorisations of matrices."""

import numpy as np

from graphdef.targets.onnx.builder import OnnxBuilder, Value
from graphdef.targets.onnx.converters._common import (
    any_of,
    arange,
    equal,
    is_nan,
    move_axis,
    size,
    take,
    unsqueeze,
    where,
)
from graphdef.targets.onnx.converters._flow import repeat
from graphdef.targets.onnx.converters._formulas import sqrt
from graphdef.targets.onnx.registry import converter


@converter("Cholesky", "BatchCholesky")
def cholesky(build: OnnxBuilder, x: Value) -> Value:
    """Column by column. A matrix that is not positive definite gives NaN in its lower triangle."""
    columns = arange(build, size(x, -1))
    rows = unsqueeze(columns, 1)

    def step(index: Value, rest: Value) -> list[Value]:
        column = take(rest, unsqueeze(index, 0), -1)
        column = column / sqrt(take(column, unsqueeze(index, 0), -2))
        rest = where(columns > index, rest - column * move_axis(column, -1, -2), rest)
        return [where(equal(columns, index), column, rest)]

    lower = where(rows >= columns, repeat(build, size(x, -1), [x], step)[0], 0)
    return where(any_of(is_nan(lower), [-2, -1], keep=True) & (rows >= columns), np.nan, lower)
