"""Elementwise arithmetic on two or more tensors, and the gradients of unary functions."""

import functools

from graphdef.ir.dtypes import DType
from graphdef.ir.ops import traits
from graphdef.targets.onnx.builder import OnnxBuilder, Value
from graphdef.targets.onnx.converters._common import any_of, apply, check, equal, expand, shape_of, where
from graphdef.targets.onnx.converters._complex import complex_of, over, times
from graphdef.targets.onnx.converters._flow import repeat
from graphdef.targets.onnx.converters._formulas import atan2, log, log1p, truncate
from graphdef.targets.onnx.converters._special import incomplete_gamma
from graphdef.targets.onnx.registry import converter

converter("Sub")(lambda build, x, y: x - y)
converter("Mul")(lambda build, x, y: times(x, y) if x.dtype.is_complex else x * y)
converter("Complex")(lambda build, real, imaginary: complex_of(real, imaginary))
converter("Maximum")(lambda build, x, y: build.op("Max", x, y))
converter("Minimum")(lambda build, x, y: build.op("Min", x, y))
converter("SquaredDifference")(lambda build, x, y: (x - y) * (x - y))
converter("Atan2")(lambda build, y, x: atan2(y, x))
converter("DivNoNan")(lambda build, x, y: where(equal(y, 0), 0, x / y))
converter("MulNoNan")(lambda build, x, y: where(equal(y, 0), 0, x * y))
converter("Xdivy")(lambda build, x, y: where(equal(x, 0), 0, x / y))
converter("Xlogy")(lambda build, x, y: where(equal(x, 0), 0, x * log(y)))
converter("Xlog1py")(lambda build, x, y: where(equal(x, 0), 0, x * log1p(y)))
converter("ReciprocalGrad", "InvGrad")(lambda build, y, dy: where(equal(dy, 0), 0, -dy * y * y))
converter("SqrtGrad")(lambda build, y, dy: where(equal(dy, 0), 0, 0.5 * dy / y))
converter("RsqrtGrad")(lambda build, y, dy: where(equal(dy, 0), 0, -0.5 * (dy * y) * (y * y)))
converter("SigmoidGrad")(lambda build, y, dy: dy * y * (1 - y))
converter("TanhGrad")(lambda build, y, dy: dy * (1 - y * y))


@converter(traits.ADDITIONS)
def add(build: OnnxBuilder, x: Value, y: Value) -> Value:
    if x.dtype is DType.variant and hasattr(x.content, "plus"):
        total: Value = x.content.plus(y.content)
        return total
    return build.op("StringConcat", x, y) if x.dtype is DType.string else x + y


@converter("AddN", "AccumulateNV2")
def add_n(build: OnnxBuilder, inputs: list[Value]) -> Value:
    return functools.reduce(functools.partial(add, build), inputs)


def _is_signed(x: Value) -> bool:
    return x.dtype.numpy.kind == "i"


def _harmless(y: Value) -> Value:
    """A divisor with 1 for -1. Dividing the lowest integer by -1 would stop the whole process, and so might 0."""
    if y.dtype.is_integer and (y.value is None or not y.value.all()):
        y = y + check(~any_of(equal(y, 0))).cast(y.dtype)
    is_safe = not _is_signed(y) or (y.value is not None and not (y.value == -1).any())
    return y if is_safe else where(equal(y, -1), 1, y)


@converter(traits.DIVISIONS)
def divide(build: OnnxBuilder, x: Value, y: Value) -> Value:
    if x.dtype.is_complex:
        return over(x, y)
    divisor = _harmless(y)
    return where(equal(y, -1), -x, x / divisor) if divisor is not y and _is_signed(y) else x / divisor


@converter("TruncateDiv")
def truncate_divide(build: OnnxBuilder, x: Value, y: Value) -> Value:
    return divide(build, x, y) if x.dtype.is_integer else truncate(x / y)


@converter("FloorDiv")
def floor_divide(build: OnnxBuilder, x: Value, y: Value) -> Value:
    """ONNX's Div rounds integers towards zero."""
    if not _is_signed(x):
        return divide(build, x, y) if x.dtype.is_integer else apply("Floor", x / y)
    quotient = divide(build, x, y)
    return quotient - _has_other_sign(x - quotient * y, y).cast(x.dtype)


def _has_other_sign(remainder: Value, y: Value) -> Value:
    if y.value is not None and (y.value > 0).all():
        return remainder < 0
    return ((remainder < 0) & (y > 0)) | ((remainder > 0) & (y < 0))


@converter("Mod", "TruncateMod")
def truncate_mod(build: OnnxBuilder, x: Value, y: Value) -> Value:
    """With `fmod`, ONNX Runtime takes integers through floats."""
    return x - divide(build, x, y) * y if x.dtype.is_integer else build.op("Mod", x, y, fmod=1)


@converter("FloorMod")
def floor_mod(build: OnnxBuilder, x: Value, y: Value) -> Value:
    if x.dtype.is_integer:
        return x % _harmless(y)
    remainder = build.op("Mod", x, y, fmod=1)
    return where(_has_other_sign(remainder, y), remainder + y, remainder)


@converter("Pow")
def power(build: OnnxBuilder, x: Value, y: Value) -> Value:
    """Integers are squared and multiplied, since ONNX Runtime's Pow takes them through floats."""
    if not x.dtype.is_integer:
        return build.op("Pow", x, y)
    if y.value is not None and y.shape == () and 0 < y.value.item() <= 8:
        return functools.reduce(lambda a, b: a * b, [x] * int(y.value.item()))

    def step(_: Value, total: Value, base: Value, rest: Value) -> list[Value]:
        return [where(equal(rest % 2, 1), total * base, total), base * base, rest / 2]

    ones = expand(build.const(1, x.dtype), shape_of(x + y))
    return repeat(build, 8 * x.dtype.numpy.itemsize, [ones, x, y], step)[0]


@converter("ClipByValue")
def clip_by_value(build: OnnxBuilder, x: Value, low: Value, high: Value) -> Value:
    """A bound that is NaN clips nothing, and where the bounds cross, the lower one wins."""
    are_numbers = low.shape == high.shape == () and low.value is not None and high.value is not None
    if are_numbers and low.constant("low") <= high.constant("high") and x.dtype is not DType.uint64:
        return build.op("Clip", x, low, high)
    capped = where(x > high, high, x)
    return where(capped < low, low, capped)


@converter("Igamma", "Igammac")
def igamma(build: OnnxBuilder, a: Value, x: Value, *, op: str) -> Value:
    share = incomplete_gamma(a.cast(DType.float64), x.cast(DType.float64), upper=op == "Igammac")
    return where(equal(x, 0), 0, share) if op == "Igamma" else share
