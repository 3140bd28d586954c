"""Converting between floats and quantised types, and from one quantised range to another."""

from typing import Any

import numpy as np

from graphdef.interp.kernels._common import require
from graphdef.interp.kernels._quantization import Range, ranges_along, scale_to_fit
from graphdef.interp.kernels._rounding import round_half_away
from graphdef.interp.registry import kernel
from graphdef.ir.dtypes import Array, DType

_FIXED_POINT_BITS = 16


@kernel("QuantizeV2")
def quantize(
    x: Array,
    low: Array,
    high: Array,
    *,
    T: DType,
    mode: str,
    round_mode: str,
    narrow_range: bool,
    axis: int,
    ensure_minimum_range: float,
) -> tuple[Any, Any, Any]:
    require(round_mode == "HALF_AWAY_FROM_ZERO" or mode == "SCALED", "HALF_TO_EVEN needs the mode SCALED")
    require(axis == -1 or mode != "MIN_FIRST", "the mode MIN_FIRST cannot have an axis")
    given_low, given_high = ranges_along(x, axis, low, high)
    require(not (given_high < given_low).any(), "max_range must not be less than min_range")
    # The range must hold zero and must not be too narrow.
    least_width = np.maximum(np.maximum(np.abs(given_low), np.abs(given_high)), 1) * ensure_minimum_range
    start = np.minimum(given_low, 0)
    used = Range(T.numpy, start, np.maximum(np.maximum(given_high, start + least_width), 0))
    if mode == "MIN_FIRST":
        codes = used.encode(x)
    elif mode == "MIN_COMBINED":
        codes = _encode_combined(x, used)
    else:
        codes, used = _encode_scaled(
            x, used, narrow_range, np.rint if round_mode == "HALF_TO_EVEN" else round_half_away
        )
    return codes, used.low.reshape(low.shape), used.high.reshape(low.shape)


def _encode_combined(x: Array, used: Range) -> Any:
    scale = (used.steps / (used.high - used.low).astype(np.float64)).astype(np.float32)
    offsets = (np.clip(x, used.low, used.high) - used.low) * scale
    return _to_codes(round_half_away(offsets + used.lowest) if used.lowest else offsets + 0.5, used.dtype)


def _encode_scaled(x: Array, wanted: Range, narrow_range: bool, rounded: Any) -> tuple[Any, Range]:
    lowest, highest = np.float32(wanted.lowest + narrow_range), np.float32(wanted.lowest + wanted.steps)
    unbounded = np.finfo(np.float32).max
    scale = np.minimum(scale_to_fit(lowest, wanted.low, unbounded), scale_to_fit(highest, wanted.high, unbounded))
    used = Range(wanted.dtype, lowest / scale, highest / scale)
    return _to_codes(rounded(np.clip(x, used.low, used.high) * scale), used.dtype), used


def _to_codes(values: Any, dtype: np.dtype[Any]) -> Any:
    return values.astype(np.int64).astype(dtype)


@kernel("Dequantize")
def dequantize(codes: Array, low: Array, high: Array, *, mode: str, narrow_range: bool, axis: int, dtype: DType) -> Any:
    require(dtype is DType.float32 or mode == "MIN_COMBINED", "a bfloat16 result needs the mode MIN_COMBINED")
    require(axis == -1 or mode != "MIN_FIRST", "the mode MIN_FIRST cannot have an axis")
    given = Range(codes.dtype, *ranges_along(codes, axis, low, high))
    if mode == "MIN_FIRST":
        return given.decode(codes)
    if mode == "MIN_COMBINED":
        return ((codes.astype(np.float32) - given.lowest) * given.step + given.low).astype(dtype.numpy, copy=False)
    step = given.high / np.float32(given.lowest + given.steps)
    if given.lowest:
        step = np.maximum(given.low / np.float32(given.lowest + narrow_range), step)
    return codes.astype(np.float32) * step


@kernel("RequantizationRange")
def used_range(codes: Array, low: Array, high: Array) -> tuple[Any, Any]:
    given = Range.of(codes.dtype, low, high)
    least, greatest = codes.min(initial=given.lowest + given.steps), codes.max(initial=given.lowest)
    return min(np.float32(0), given.value(int(least))), given.value(int(greatest))


@kernel("Requantize")
def requantize(
    codes: Array, low: Array, high: Array, new_low: Array, new_high: Array, *, out_type: DType
) -> tuple[Any, Any, Any]:
    old, new = Range.of(codes.dtype, low, high), Range.of(out_type.numpy, new_low, new_high)
    require(new.low <= 0, "requested_output_min must not be positive")
    require(new.high >= new.low, "requested_output_max must not be less than requested_output_min")
    return _recode(codes, old, new), new.low, new.high


@kernel("QuantizeDownAndShrinkRange")
def shrink_range(codes: Array, low: Array, high: Array, *, out_type: DType) -> tuple[Any, Any, Any]:
    new = Range(out_type.numpy, *used_range(codes, low, high))
    return _recode(codes, Range.of(codes.dtype, low, high), new), new.low, new.high


def _recode(codes: Array, old: Range, new: Range) -> Any:
    if old.dtype != np.int32 or new.dtype != np.uint8:
        return new.encode(old.decode(codes))
    width = np.float64(new.high - new.low)
    if width == 0:
        return np.zeros(codes.shape, np.uint8)
    # From 32 bits to 8, TensorFlow computes in fixed point.
    one = 1 << _FIXED_POINT_BITS
    slope = (255.0 * one * np.float64(old.high - old.low) / width).astype(np.int64)
    middle = ((old.low + old.high) / 2 * np.float32(255 / width) * one).astype(np.int64)
    start = round_half_away(one * (np.float64(new.low) * 255) / width).astype(np.int64)
    fixed = ((codes.astype(np.int64) * slope) >> 32) + (middle - start + one // 2)
    return np.clip(fixed >> _FIXED_POINT_BITS, 0, 255).astype(np.uint8)
