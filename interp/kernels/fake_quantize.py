"""Rounding floats to the values that a quantised type could hold, as quantisation-aware training does."""

from typing import Any

import numpy as np

from graphdef.interp.kernels._common import require, scalar
from graphdef.interp.kernels._extremes import finite_range
from graphdef.interp.kernels._layout import require_shape
from graphdef.interp.kernels._quantization import ranges_along, scale_to_fit
from graphdef.interp.kernels._rounding import round_half_away
from graphdef.interp.registry import kernel
from graphdef.ir.dtypes import Array


@kernel("FakeQuantWithMinMaxArgs")
def fake_quantize_args(x: Array, *, min: float, max: float, num_bits: int, narrow_range: bool) -> Any:
    require(min < max, "min must be less than max")
    low, high, step, inverse_step = _nudged(np.float32(min), np.float32(max), num_bits, narrow_range)
    zero = np.floor(-low * inverse_step + 0.5)
    return np.floor((_clamped(x, low, high) - low) * inverse_step - zero + 0.5) * step


@kernel("FakeQuantWithMinMaxVars", "FakeQuantWithMinMaxVarsPerChannel")
def fake_quantize_vars(x: Array, least: Array, greatest: Array, *, op: str, num_bits: int, narrow_range: bool) -> Array:
    _require_range_shape(op, x, least, greatest)
    low, high, step, inverse_step = _nudged(least, greatest, num_bits, narrow_range)
    zero = np.floor(-low * inverse_step + 0.5)
    rounded = np.floor((_clamped(x, low, high) - low) / step - zero + 0.5) * step
    return np.where((least == 0) & (greatest == 0), 0, rounded)


@kernel("FakeQuantWithMinMaxArgsGradient")
def fake_quantize_args_gradient(
    gradient: Array, x: Array, *, min: float, max: float, num_bits: int, narrow_range: bool
) -> Any:
    require(min < max, "min must be less than max")
    require_shape(gradient, x.shape, "the gradient")
    low, high, _, _ = _nudged(np.float32(min), np.float32(max), num_bits, narrow_range)
    return gradient * ((x >= low) & (x <= high))


@kernel("FakeQuantWithMinMaxVarsGradient", "FakeQuantWithMinMaxVarsPerChannelGradient")
def fake_quantize_vars_gradient(
    gradient: Array, x: Array, least: Array, greatest: Array, *, op: str, num_bits: int, narrow_range: bool
) -> tuple[Any, Any, Any]:
    require_shape(gradient, x.shape, "the gradient")
    _require_range_shape(op, x, least, greatest)
    low, high, _, _ = _nudged(least, greatest, num_bits, narrow_range)
    unset = (least == 0) & (greatest == 0)

    def total(where: Array) -> Array:
        shares = np.asarray(gradient * where, order="C")
        return np.where(unset, 0, shares.sum(axis=tuple(range(x.ndim - least.ndim))))

    return gradient * (unset | (x >= low) & (x <= high)), total(x < low), total(x > high)


def _require_range_shape(op: str, x: Array, least: Array, greatest: Array) -> None:
    per_channel = "PerChannel" in op
    require(x.ndim or not per_channel, "the input must have rank 1 or more")
    require_shape(least, x.shape[-1:] if per_channel else (), "min")
    require_shape(greatest, least.shape, "max")


def _nudged(least: Any, greatest: Any, num_bits: int, narrow_range: bool) -> tuple[Any, Any, Any, Any]:
    """The ends of the range once it is shifted to give zero a code of its own; its step, and the inverse of that."""
    require(2 <= num_bits <= 16, "num_bits must be in [2, 16]")
    first, last = int(narrow_range), (1 << num_bits) - 1
    step = (greatest - least) / (last - first)
    zero = round_half_away(_clamped(first - least / step, first, last))
    return (first - zero) * step, (last - zero) * step, step, (last - first) / (greatest - least)


def _clamped(x: Any, low: Any, high: Any) -> Any:
    return np.maximum(np.minimum(x, high), low)


@kernel("QuantizeAndDequantizeV2", "QuantizeAndDequantizeV4")
def quantize_and_dequantize(
    x: Array,
    low: Array,
    high: Array,
    *,
    signed_input: bool,
    num_bits: int,
    range_given: bool,
    round_mode: str = "HALF_TO_EVEN",
    narrow_range: bool = False,
    axis: int = -1,
) -> Any:
    require(0 < num_bits < 63 - signed_input, f"num_bits must be in [1, {62 - signed_input}]")
    low, high = ranges_along(x, axis, low, high)
    if range_given:
        require((low <= high).all(), "input_min must not be greater than input_max")
    elif x.size:
        others = tuple(each for each in range(x.ndim) if each != axis)
        low, high = x.min(axis=others, keepdims=True), x.max(axis=others, keepdims=True)
    highest = 2 ** (num_bits - signed_input) - 1
    first, last = np.array([narrow_range - highest - 1 if signed_input else 0, highest]).astype(x.dtype)
    # One end of the range fixes the scale, and the other moves out to match it.
    unbounded = x.dtype.type(finite_range(x.dtype)[1])
    low_scale, high_scale = scale_to_fit(first, low, unbounded), scale_to_fit(last, high, unbounded)
    low_decides = low_scale < high_scale
    step = np.where(low_decides, low / first, high / last)
    if range_given:
        x = _clamped(x, np.where(low_decides, low, first * step), np.where(low_decides, last * step, high))
    scaled = x * np.where(low_decides, low_scale, high_scale)
    return (np.rint(scaled) if round_mode == "HALF_TO_EVEN" else np.floor(scaled + x.dtype.type(0.5))) * step


@kernel("QuantizeAndDequantize")
def quantize_and_dequantize_v1(
    x: Array, *, signed_input: bool, num_bits: int, range_given: bool, input_min: float, input_max: float
) -> Any:
    low, high = np.array(input_min, x.dtype), np.array(input_max, x.dtype)
    return quantize_and_dequantize(x, low, high, signed_input=signed_input, num_bits=num_bits, range_given=range_given)


@kernel("QuantizeAndDequantizeV3")
def quantize_and_dequantize_v3(
    x: Array,
    low: Array,
    high: Array,
    num_bits: Array,
    *,
    signed_input: bool,
    range_given: bool,
    narrow_range: bool,
    axis: int,
) -> Any:
    bits = scalar(num_bits, "num_bits")
    return quantize_and_dequantize(
        x,
        low,
        high,
        signed_input=signed_input,
        num_bits=bits,
        range_given=range_given,
        narrow_range=narrow_range,
        axis=axis,
    )


@kernel("QuantizeAndDequantizeV4Grad")
def quantize_and_dequantize_gradient(
    gradient: Array, x: Array, low: Array, high: Array, *, axis: int
) -> tuple[Any, Array, Array]:
    require_shape(gradient, x.shape, "the gradient")
    least, greatest = ranges_along(x, axis, low, high)
    return gradient * ((x >= least) & (x <= greatest)).astype(x.dtype), np.zeros_like(low), np.zeros_like(high)
