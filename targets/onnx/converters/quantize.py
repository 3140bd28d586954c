"""Converting between floats and quantised types, each step in the precision that TensorFlow has there."""

from graphdef.ir.dtypes import DType
from graphdef.targets.onnx.builder import OnnxBuilder, Value
from graphdef.targets.onnx.converters._common import (
    apply,
    clip,
    equal,
    finite_limits,
    reshape,
    scalar,
    shape_of,
    smaller,
    unsqueeze,
    where,
)
from graphdef.targets.onnx.converters._formulas import round_half_away
from graphdef.targets.onnx.element_types import plain
from graphdef.targets.onnx.refusals import require
from graphdef.targets.onnx.registry import converter


def along_axis(x: Value, axis: int, low: Value, high: Value) -> tuple[Value, Value]:
    """The ends of one range, if `axis` is -1, or of one for each slice along it; shaped to broadcast against `x`."""
    if axis == -1:
        return scalar(low), scalar(high)
    return unsqueeze(low, *range(1, x.rank - axis)), unsqueeze(high, *range(1, x.rank - axis))


def _wide(x: Value) -> Value:
    return x.cast(DType.float64)


@converter("Dequantize")
def dequantize(
    build: OnnxBuilder, codes: Value, low: Value, high: Value, *, mode: str, narrow_range: bool, axis: int
) -> Value:
    (low, high), (lowest, highest) = along_axis(codes, axis, low, high), finite_limits(codes.dtype)
    x = codes.cast(DType.float32)
    if mode == "MIN_COMBINED":
        return (x - lowest) * ((high - low) / (highest - lowest)) + low
    if mode == "SCALED":
        return x * (apply("Max", low / (lowest + narrow_range), high / highest) if lowest else high / highest)
    step = (_wide(high - low) / (highest - lowest)).cast(DType.float32)
    return (where(equal(low, high), low, round_half_away(low / step) * step) - lowest * step) + x * step


@converter("QuantizeV2")
def quantize(
    build: OnnxBuilder,
    x: Value,
    least: Value,
    greatest: Value,
    *,
    T: DType,
    mode: str,
    round_mode: str,
    narrow_range: bool,
    axis: int,
    ensure_minimum_range: float,
) -> list[Value]:
    require(T is not DType.qint32, "only types of 8 and 16 bits are supported")
    (low, high), (lowest, highest) = along_axis(x, axis, least, greatest), finite_limits(plain(T))
    # The range must hold zero and must not be too narrow.
    width, low = apply("Max", abs(low), abs(high), 1) * ensure_minimum_range, smaller(low, 0)
    high = apply("Max", high, low + width, 0)
    scale = ((highest - lowest) / _wide(high - low)).cast(DType.float32)
    if mode == "MIN_FIRST":
        scale = where(equal(low, high), 0, scale)
        codes = clip(round_half_away(x * scale) - (round_half_away(low * scale) - lowest), lowest, highest)
    elif mode == "MIN_COMBINED":
        offsets = (clip(x, low, high) - low) * scale
        codes = round_half_away(offsets + lowest) if lowest else offsets + 0.5
    else:
        ends, unbounded = ((lowest + narrow_range, low), (highest, high)), finite_limits(DType.float32)[1]
        scale = smaller(*[where(code * end > 0, code / end, unbounded) for code, end in ends])
        low, high = (code / scale for code, _ in ends)
        scaled = clip(x, low, high) * scale
        codes = apply("Round", scaled) if round_mode == "HALF_TO_EVEN" else round_half_away(scaled)
    return [codes.cast(DType.int64), reshape(low, shape_of(least)), reshape(high, shape_of(least))]
