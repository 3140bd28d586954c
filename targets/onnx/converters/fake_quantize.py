"""Rounding floats to the values that a quantised type could hold, as quantisation-aware training does."""

from graphdef.ir.dtypes import DType
from graphdef.targets.onnx.builder import OnnxBuilder, Value
from graphdef.targets.onnx.converters._common import (
    apply,
    clip,
    equal,
    finite_limits,
    reduce,
    where,
)
from graphdef.targets.onnx.converters._formulas import round_half_away
from graphdef.targets.onnx.converters.quantize import along_axis
from graphdef.targets.onnx.layouts import in_one_layout
from graphdef.targets.onnx.registry import converter


def _nudged(least: Value, greatest: Value, num_bits: int, narrow_range: bool) -> tuple[Value, Value, Value, Value]:
    """The ends of the range once it is shifted to give zero a code of its own; its step, and the inverse of that."""
    first, last = int(narrow_range), (1 << num_bits) - 1
    step = (greatest - least) / (last - first)
    code = round_half_away(clip(first - least / step, first, last))
    return (first - code) * step, (last - code) * step, step, (last - first) / (greatest - least)


@converter("FakeQuantWithMinMaxArgs")
def fake_quantize_args(
    build: OnnxBuilder, x: Value, *, min: float, max: float, num_bits: int, narrow_range: bool
) -> Value:
    low, high, step, inverse = _nudged(build.const(min), build.const(max), num_bits, narrow_range)
    return apply("Floor", (clip(x, low, high) - low) * inverse - apply("Floor", -low * inverse + 0.5) + 0.5) * step


@converter("FakeQuantWithMinMaxVars", "FakeQuantWithMinMaxVarsPerChannel")
def fake_quantize_vars(build: OnnxBuilder, *inputs: Value, num_bits: int, narrow_range: bool) -> Value:
    (x, least, greatest), perm = in_one_layout(inputs)
    low, high, step, inverse = _nudged(least, greatest, num_bits, narrow_range)
    rounded = apply("Floor", (clip(x, low, high) - low) / step - apply("Floor", -low * inverse + 0.5) + 0.5) * step
    result = where(equal(least, 0) & equal(greatest, 0), 0, rounded)
    return result if perm is None else result.transpose(perm)


@converter("FakeQuantWithMinMaxArgsGradient")
def fake_quantize_args_gradient(
    build: OnnxBuilder, gradient: Value, x: Value, *, min: float, max: float, num_bits: int, narrow_range: bool
) -> Value:
    low, high, _, _ = _nudged(build.const(min), build.const(max), num_bits, narrow_range)
    return gradient * ((x >= low) & (x <= high)).cast(x.dtype)


@converter("FakeQuantWithMinMaxVarsGradient", "FakeQuantWithMinMaxVarsPerChannelGradient")
def fake_quantize_vars_gradient(
    build: OnnxBuilder,
    gradient: Value,
    x: Value,
    least: Value,
    greatest: Value,
    *,
    op: str,
    num_bits: int,
    narrow_range: bool,
) -> list[Value]:
    low, high, _, _ = _nudged(least, greatest, num_bits, narrow_range)
    is_unset, axes = equal(least, 0) & equal(greatest, 0), range(x.rank - 1) if "PerChannel" in op else None
    totals = [reduce("ReduceSum", gradient * side.cast(x.dtype), axes) for side in (x < low, x > high)]
    return [
        gradient * (is_unset | (x >= low) & (x <= high)).cast(x.dtype),
        *[where(is_unset, 0, each) for each in totals],
    ]


@converter("QuantizeAndDequantizeV2", "QuantizeAndDequantizeV4")
def quantize_and_dequantize(
    build: OnnxBuilder,
    x: Value,
    low: Value,
    high: Value,
    *,
    T: DType,
    signed_input: bool,
    num_bits: int,
    range_given: bool,
    round_mode: str,
    narrow_range: bool,
    axis: int,
) -> Value:
    x, low, high = (each.cast(T) for each in (x, low, high))  # TensorFlow rounds each step to the type.
    low, high = along_axis(x, axis, low, high)
    if not range_given:
        others = None if axis == -1 else [each for each in range(x.rank) if each != axis]
        low, high = (reduce(op, x, others, keep=True) for op in ("ReduceMin", "ReduceMax"))
    highest = 2 ** (num_bits - signed_input) - 1
    first, last = build.const(narrow_range - highest - 1 if signed_input else 0, T), build.const(highest, T)
    # One end of the range fixes the scale, and the other moves out to match it.
    scales = [where(code * end > 0, code / end, finite_limits(T)[1]) for code, end in ((first, low), (last, high))]
    low_decides = scales[0] < scales[1]
    step = where(low_decides, low / first, high / last)
    if range_given:
        x = clip(x, where(low_decides, low, first * step), where(low_decides, last * step, high))
    scaled = x * where(low_decides, *scales)
    return (apply("Round", scaled) if round_mode == "HALF_TO_EVEN" else apply("Floor", scaled + 0.5)) * step
