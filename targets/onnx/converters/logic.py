"""Comparisons, Boolean and bitwise operations, and selection."""

from graphdef.ir.dtypes import DType
from graphdef.targets.onnx.builder import OnnxBuilder, Value
from graphdef.targets.onnx.converters._common import clip, equal, unsqueeze, where
from graphdef.targets.onnx.refusals import require
from graphdef.targets.onnx.registry import converter

converter("Less")(lambda build, x, y: x < y)
converter("LessEqual")(lambda build, x, y: x <= y)
converter("Greater")(lambda build, x, y: x > y)
converter("GreaterEqual")(lambda build, x, y: x >= y)
converter("LogicalAnd")(lambda build, x, y: x & y)
converter("LogicalOr")(lambda build, x, y: x | y)
converter("SelectV2")(lambda build, condition, then, otherwise: where(condition, then, otherwise))


@converter("BitwiseAnd", "BitwiseOr", "BitwiseXor")
def bitwise(build: OnnxBuilder, x: Value, y: Value, *, op: str) -> Value:
    return build.op(op, x, y)


@converter("Equal", "NotEqual")
def is_equal(build: OnnxBuilder, x: Value, y: Value, *, incompatible_shape_error: bool, op: str) -> Value:
    if not incompatible_shape_error and () not in (x.shape, y.shape):
        pairs = list(zip(reversed(x.dims), reversed(y.dims), strict=False))
        if any(m != n and not {m, n} & {1, None} for m, n in pairs):
            return build.const(op == "NotEqual")
        require(all(1 in pair or None not in pair for pair in pairs), "whether its shapes broadcast is unknown")
    return equal(x, y) if op == "Equal" else ~equal(x, y)


@converter("ApproximateEqual")
def approximate_equal(build: OnnxBuilder, x: Value, y: Value, *, tolerance: float) -> Value:
    return abs(x - y) <= tolerance


@converter("LeftShift", "RightShift")
def shift(build: OnnxBuilder, x: Value, y: Value, *, op: str) -> Value:
    """ONNX shifts only unsigned integers."""
    count = clip(y, 0, 8 * y.dtype.numpy.itemsize - 1).cast(DType.uint64)

    def shifted(bits: Value) -> Value:
        direction = "LEFT" if op == "LeftShift" else "RIGHT"
        return build.op("BitShift", bits.cast(DType.uint64), count, direction=direction).cast(x.dtype)

    if op == "LeftShift" or x.dtype.numpy.kind == "u":
        return shifted(x)
    return where(x < 0, -1 - shifted(-1 - x), shifted(x))


@converter("Select")
def select(build: OnnxBuilder, condition: Value, then: Value, otherwise: Value) -> Value:
    """A vector of conditions picks whole rows."""
    if condition.rank == 1:
        condition = unsqueeze(condition, *range(1, then.with_shape(otherwise.shape).rank))
    return where(condition, then, otherwise)
