"""Comparisons, Boolean and bitwise operations, and selection."""

import numpy as np

from graphdef.interp.kernels._common import require
from graphdef.interp.kernels._elementwise import broadcasting, check_broadcast
from graphdef.interp.registry import kernel
from graphdef.ir.dtypes import Array

broadcasting("Less")(np.less)
broadcasting("LessEqual")(np.less_equal)
broadcasting("Greater")(np.greater)
broadcasting("GreaterEqual")(np.greater_equal)
broadcasting("LogicalAnd")(np.logical_and)
broadcasting("LogicalOr")(np.logical_or)
broadcasting("BitwiseAnd")(np.bitwise_and)
broadcasting("BitwiseOr")(np.bitwise_or)
broadcasting("BitwiseXor")(np.bitwise_xor)


@kernel("Equal", "NotEqual")
def equal(x: Array, y: Array, *, incompatible_shape_error: bool, op: str) -> Array:
    if x.shape != y.shape:
        sizes = zip(reversed(x.shape), reversed(y.shape), strict=False)
        if not incompatible_shape_error and any(m != n and 1 not in (m, n) for m, n in sizes):
            return np.array(op == "NotEqual")
        check_broadcast(x, y)
    return np.equal(x, y) if op == "Equal" else np.not_equal(x, y)


@kernel("ApproximateEqual")
def approximate_equal(x: Array, y: Array, *, tolerance: float) -> Array:
    require(x.shape == y.shape, "x and y must have the same shape")
    return np.asarray(np.abs(x - y) <= tolerance)


def _shift_count(y: Array) -> Array:
    return np.clip(y, 0, 8 * y.itemsize - 1)


@broadcasting("LeftShift")
def left_shift(x: Array, y: Array) -> Array:
    return np.left_shift(x, _shift_count(y))


@broadcasting("RightShift")
def right_shift(x: Array, y: Array) -> Array:
    return np.right_shift(x, _shift_count(y))


@kernel("Select")
def select(condition: Array, then: Array, otherwise: Array) -> Array:
    require(then.shape == otherwise.shape, "both branches must have the same shape")
    require(
        condition.shape in ((), then.shape[:1], then.shape),
        "the condition must be a scalar, a vector as long as the first axis, or of the shape of the branches",
    )
    aligned = condition.reshape(condition.shape + (1,) * (then.ndim - condition.ndim))
    return np.where(aligned, then, otherwise)


@kernel("SelectV2")
def select_broadcasting(condition: Array, then: Array, otherwise: Array) -> Array:
    check_broadcast(condition, then, otherwise)
    return np.where(condition, then, otherwise)
