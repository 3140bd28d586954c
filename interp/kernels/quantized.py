"""Computing with quantised tensors. Each comes with the real numbers that its least and greatest codes stand for."""

from typing import Any, TypeAlias

import numpy as np

from graphdef.interp.kernels._common import require, require_rank, scalar
from graphdef.interp.kernels._elementwise import check_broadcast
from graphdef.interp.kernels._layout import require_shape, without_leading_slack
from graphdef.interp.kernels._quantization import Range
from graphdef.interp.kernels._sampling import along
from graphdef.interp.kernels.conv import convolve
from graphdef.interp.kernels.pool import max_pool, pool_spans, reduce_windows, window_counts
from graphdef.interp.kernels.resize import grids_for, interpolate
from graphdef.interp.kernels.shape import reshape
from graphdef.interp.registry import kernel
from graphdef.ir.dtypes import Array, DType
from graphdef.ir.ops.axes import normalize_axis
from graphdef.ir.ops.windows import sliding

Quantized: TypeAlias = tuple[Any, Any, Any]

_INT32 = np.dtype(np.int32)
# How many times wider than its operands' a sum's range is.
_SUM_HEADROOM = 1 << 14
_BIAS_HEADROOM = 1 << 17


@kernel("QuantizedConv2D")
def convolution(
    x: Array,
    filters: Array,
    *ends: Array,
    out_type: DType,
    strides: tuple[int, ...],
    padding: str,
    dilations: tuple[int, ...],
) -> Quantized:
    require_rank(x, 4, "the input")
    require_rank(filters, 4, "the filter")
    require(x.shape[3] == filters.shape[2], f"the input has {x.shape[3]} channels, but the filter {filters.shape[2]}")
    require(dilations == (1, 1, 1, 1), "a quantised convolution cannot be dilated")
    slide = sliding(4, strides, padding)
    left, right, low, high = _factors(x, filters, ends, out_type)
    return _as_int32(convolve(without_leading_slack(left, filters.shape[:2], slide), right, slide)), low, high


@kernel("QuantizedMatMul")
def matmul(a: Array, b: Array, *ends: Array, Toutput: DType, transpose_a: bool, transpose_b: bool) -> Quantized:
    require(a.ndim == b.ndim == 2, "both operands must be matrices")
    require(all(ends[i].size == 1 and (ends[i + 1] > ends[i]).all() for i in (0, 2)), "a range must not be empty")
    left, right, low, high = _factors(a.T if transpose_a else a, b.T if transpose_b else b, ends, Toutput)
    require(left.shape[1] == len(right), f"the inner sizes {left.shape[1]} and {len(right)} differ")
    return _as_int32(left @ right), low, high


@kernel("QuantizedMul")
def multiply(x: Array, y: Array, *ends: Array, Toutput: DType) -> Quantized:
    check_broadcast(x, y)
    left, right, low, high = _factors(x, y, ends, Toutput)
    return _as_int32(left * right), low, high


@kernel("QuantizedAdd")
def add(x: Array, y: Array, *ends: Array, Toutput: DType) -> Quantized:
    check_broadcast(x, y)
    left, right = _operand_ranges(x, y, ends, Toutput)
    bound = max(abs(min(left.low, right.low)), abs(max(left.high, right.high))) * _SUM_HEADROOM
    total = Range(_INT32, -bound, bound)
    # TensorFlow converts one lone value exactly, and every other from the distance between two codes.
    first = _widen(x, left, total, exactly=x.size == 1)
    second = _widen(y, right, total, exactly=y.size == 1 and x.size != 1)
    return _as_int32(first + second), total.low, total.high


@kernel("QuantizedBiasAdd")
def bias_add(x: Array, bias: Array, *ends: Array, out_type: DType) -> Quantized:
    require(x.ndim >= 2 and bias.size, "the input must have rank 2 or more, and at least one channel")
    require_shape(bias, x.shape[-1:], "the bias")
    left, right = _operand_ranges(x, bias, ends, out_type)
    bound = max(left.high, -left.low, right.high, -right.low) * _BIAS_HEADROOM
    total = Range(_INT32, -bound, bound)
    return total.encode(left.decode(x)) + total.encode(right.decode(bias)) + total.code(0), total.low, total.high


@kernel("QuantizedInstanceNorm")
def instance_norm(
    codes: Array,
    low: Array,
    high: Array,
    *,
    output_range_given: bool,
    given_y_min: float,
    given_y_max: float,
    variance_epsilon: float,
    min_separation: float,
) -> Quantized:
    require_rank(codes, 4, "the input")
    given = Range.of(codes.dtype, low, high)
    require(given.low < given.high and codes.size, "neither the input nor its range may be empty")
    require(given_y_min < given_y_max or not output_range_given, "given_y_min must be less than given_y_max")
    centred = codes.astype(np.float32) - codes.mean(axis=(1, 2), keepdims=True, dtype=np.float32)
    variance = given.step**2 * np.mean(centred**2, axis=(1, 2), keepdims=True)
    y = given.step * centred / np.sqrt(variance + variance_epsilon)
    least, most = map(np.float32, (given_y_min, given_y_max) if output_range_given else (y.min(), y.max()))
    result = Range(codes.dtype, least, max(most, least + np.float32(min_separation)))
    return result.encode(y), result.low, result.high


@kernel("QuantizedResizeBilinear")
def resize_bilinear(
    images: Array, size: Array, low: Array, high: Array, *, align_corners: bool, half_pixel_centers: bool
) -> Quantized:
    given = Range.of(images.dtype, low, high)
    if images.dtype.kind == "f":
        return interpolate(images, size, align_corners, half_pixel_centers), given.low, given.high
    rows, columns = (grid.neighbours() for grid in grids_for(images, size, align_corners, half_pixel_centers))
    # TensorFlow interpolates in fixed point, and its divisions truncate.
    one = 1 << (7 if images.itemsize == 1 else 30)
    down, across = (along((side[2] * one).astype(np.int64), axis) for axis, side in ((1, rows), (2, columns)))
    left, right = (images.take(places, 2).astype(np.int64) for places in columns[:2])
    top, bottom = ((left * one + (right - left) * across).take(places, 1) for places in rows[:2])
    scaled = top + _truncated(bottom - top, one) * down
    return _truncated(scaled + one // 2, one).astype(images.dtype), given.low, given.high


def _truncated(x: Array, divisor: int) -> Array:
    return np.asarray(np.sign(x) * (np.abs(x) // divisor))


@kernel("QuantizedRelu", "QuantizedRelu6")
def relu(codes: Array, low: Array, high: Array, *, op: str, out_type: DType) -> Quantized:
    require(out_type.numpy == codes.dtype, "out_type must be the type of the input")
    given = Range.of(codes.dtype, low, high)
    return np.clip(codes, given.code(0), given.code(6) if op == "QuantizedRelu6" else None), low, high


@kernel("QuantizedMaxPool", "QuantizedAvgPool")
def pool(
    codes: Array, low: Array, high: Array, *, op: str, ksize: tuple[int, ...], strides: tuple[int, ...], padding: str
) -> Quantized:
    given = Range.of(codes.dtype, low, high)
    require_rank(codes, 4, "the input")
    if op == "QuantizedMaxPool":
        pooled = max_pool(codes, op=op, ksize=ksize, strides=strides, padding=padding, data_format="NHWC")
    else:
        spans = pool_spans(codes.shape, ksize, strides, padding)
        pooled = (reduce_windows(np.add, codes.astype(np.float64), spans, 0) / window_counts(spans)).astype(codes.dtype)
    return pooled, given.low, given.high


@kernel("QuantizedReshape")
def quantized_reshape(codes: Array, shape: Array, low: Array, high: Array) -> Quantized:
    given = Range.of(codes.dtype, low, high)
    return reshape(codes, shape), given.low, given.high


@kernel("QuantizedConcat")
def concat(axis: Array, parts: list[Array], lows: list[Array], highs: list[Array], *, T: DType) -> Quantized:
    require(T.is_quantized, f"{T} is not a quantised type")
    along = normalize_axis(scalar(axis, "concat_dim"), parts[0].ndim)
    others = {(part.ndim, part.shape[:along], part.shape[along + 1 :]) for part in parts}
    require(len(others) == 1, f"the shapes must agree on every axis but {along}")
    ranges = [Range.of(T.numpy, low, high) for low, high in zip(lows, highs, strict=True)]
    joint = Range(T.numpy, min(np.float32(0), *[each.low for each in ranges]), max(each.high for each in ranges))
    if joint.lowest:
        bound = max(abs(joint.low), abs(joint.high))
        joint = Range(T.numpy, -bound, bound)
    recoded = [
        part if (own.low, own.high) == (joint.low, joint.high) else joint.encode(own.decode(part))
        for part, own in zip(parts, ranges, strict=True)
    ]
    return np.concatenate(recoded, along), joint.low, joint.high


def _operand_ranges(x: Array, y: Array, ends: tuple[Array, ...], result_type: DType) -> tuple[Range, Range]:
    require(result_type is DType.qint32, f"the result must be qint32, not {result_type}")
    require(x.itemsize == y.itemsize == 1, "the operands must have 8 bits")
    return Range.of(x.dtype, *ends[:2]), Range.of(y.dtype, *ends[2:])


def _factors(x: Array, y: Array, ends: tuple[Array, ...], result_type: DType) -> tuple[Array, Array, Any, Any]:
    """Both operands as steps from zero, in float64, which is exact and has a fast product; and the product's range."""
    left, right = _operand_ranges(x, y, ends, result_type)
    bound = left.step * right.step * np.float32(2**31)
    return x - np.float64(left.unclamped_code(0)), y - np.float64(right.unclamped_code(0)), -bound, bound


def _widen(codes: Array, old: Range, new: Range, *, exactly: bool) -> Any:
    if exactly:
        return np.full(codes.shape, new.code(old.value(codes.item())), np.int64)
    zero, one = (new.unclamped_code(old.value(code)) for code in (0, 1))
    return np.clip(zero + codes.astype(np.int64) * (one - zero), new.lowest, new.lowest + new.steps)


def _as_int32(values: Any) -> Any:
    return values.astype(np.int64).astype(np.int32)
