"""Pooling and its gradients."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from graphdef.interp.kernels._common import checked_shape, require, require_rank, vector, zeros
from graphdef.interp.kernels._elementwise import working_copy
from graphdef.interp.kernels._extremes import finite_range
from graphdef.interp.kernels._layout import (
    channels_last,
    in_format,
    output_shape,
    require_shape,
    taps,
    without_leading_slack,
)
from graphdef.interp.registry import kernel
from graphdef.ir.dtypes import Array, DType
from graphdef.ir.errors import GraphError
from graphdef.ir.ops.windows import Span, sliding, spatial_entries, split_axes


@kernel("MaxPool", "MaxPool3D")
def max_pool(
    x: Array,
    *,
    op: str,
    ksize: tuple[int, ...],
    strides: tuple[int, ...],
    padding: str,
    data_format: str,
    explicit_paddings: tuple[int, ...] = (),
) -> Array:
    x = channels_last(x, data_format, _rank_of(op))
    if x.ndim == len(ksize) == 4 and split_axes(ksize, data_format)[2] > 1:
        return in_format(_max_over_channels(x, ksize, strides, padding, data_format), data_format)
    x, spans = _forward_windows(x, ksize, strides, padding, data_format, explicit_paddings)
    # TensorFlow passes over NaN, and in two dimensions never goes below the lowest finite value.
    result = reduce_windows(np.fmax, working_copy(x), spans, finite_range(x.dtype)[0] if x.ndim == 4 else -np.inf)
    return in_format(result.astype(x.dtype, copy=False), data_format)


@kernel("MaxPoolV2")
def max_pool_v2(x: Array, ksize: Array, strides: Array, *, padding: str, data_format: str) -> Array:
    return max_pool(x, op="MaxPool", **_geometry(ksize, strides), padding=padding, data_format=data_format)


@kernel("MaxPoolWithArgmax")
def max_pool_with_argmax(
    x: Array,
    *,
    ksize: tuple[int, ...],
    strides: tuple[int, ...],
    padding: str,
    Targmax: DType,
    include_batch_in_index: bool,
) -> tuple[Array, Array]:
    require(x.ndim == 4 and x.size, "the input must have rank 4 and must not be empty")
    require(len(ksize) == len(strides) == 4, "ksize and strides must have four elements")
    if ksize[3] != 1:
        fits = ksize[1:3] == strides[1:3] == (1, 1) and ksize[3] == strides[3] and not x.shape[3] % ksize[3]
        require(fits, "a window over depth must equal its stride, divide the depth and span no rows or columns")
    # TensorFlow checks a window over depth, and then leaves the depth as it is.
    values, indices = _window_argmax(x, pool_spans(x.shape, (*ksize[:3], 1), (*strides[:3], 1), padding))
    if not include_batch_in_index:
        indices -= _image_starts(x)
    return values, indices.astype(Targmax.numpy)


@kernel("MaxPoolGrad", "MaxPool3DGrad", "MaxPoolGradGrad", "MaxPool3DGradGrad")
def max_pool_gradient(
    x: Array,
    pooled: Array,
    gradient: Array,
    *,
    op: str,
    ksize: tuple[int, ...],
    strides: tuple[int, ...],
    padding: str,
    data_format: str,
    explicit_paddings: tuple[int, ...] = (),
) -> Array:
    x, pooled, gradient = (channels_last(each, data_format, _rank_of(op)) for each in (x, pooled, gradient))
    spans = pool_spans(x.shape, ksize, strides, padding, data_format, explicit_paddings)
    require_shape(pooled, output_shape(len(x), spans, x.shape[-1]), "orig_output, with its channels last,")
    require_shape(gradient, x.shape if "GradGrad" in op else pooled.shape, "the gradient, with its channels last,")
    if "GradGrad" in op:
        result = _take_at_maxima(gradient, x, pooled, spans)
    elif op == "MaxPool3DGrad":
        result = _send_to_all_maxima(gradient, x, pooled, spans)
    else:
        result = _scatter_sum(gradient, _window_argmax(x, spans)[1], x.shape)
    return in_format(result, data_format)


@kernel("MaxPoolGradV2", "MaxPoolGradGradV2")
def max_pool_gradient_v2(
    x: Array, pooled: Array, gradient: Array, ksize: Array, strides: Array, *, op: str, padding: str, data_format: str
) -> Array:
    geometry = _geometry(ksize, strides)
    return max_pool_gradient(x, pooled, gradient, op=op, **geometry, padding=padding, data_format=data_format)


@kernel("MaxPoolGradWithArgmax")
def max_pool_gradient_with_argmax(
    x: Array,
    gradient: Array,
    argmax: Array,
    *,
    ksize: tuple[int, ...],
    strides: tuple[int, ...],
    padding: str,
    include_batch_in_index: bool,
) -> Array:
    require_rank(x, 4, "the input")
    shape = output_shape(len(x), pool_spans(x.shape, ksize, strides, padding), x.shape[-1])
    require_shape(gradient, shape, "the gradient")
    require_shape(argmax, shape, "argmax")
    indices = argmax if include_batch_in_index else argmax + _image_starts(x)
    require(((indices >= 0) & (indices < x.size)).all(), "argmax points outside the input")
    return _scatter_sum(gradient, indices, x.shape)


@kernel("AvgPool", "AvgPool3D")
def average_pool(
    x: Array, *, op: str, ksize: tuple[int, ...], strides: tuple[int, ...], padding: str, data_format: str
) -> Array:
    x = channels_last(x, data_format, _rank_of(op))
    x, spans = _forward_windows(x, ksize, strides, padding, data_format)
    sums = reduce_windows(np.add, working_copy(x), spans, 0)
    sums /= window_counts(spans).astype(sums.dtype)
    return in_format(sums.astype(x.dtype, copy=False), data_format)


@kernel("AvgPoolGrad", "AvgPool3DGrad")
def average_pool_gradient(
    input_shape: Array,
    gradient: Array,
    *,
    op: str,
    ksize: tuple[int, ...],
    strides: tuple[int, ...],
    padding: str,
    data_format: str,
) -> Array:
    gradient = channels_last(gradient, data_format, _rank_of(op), "the gradient")
    require_shape(input_shape, [gradient.ndim], "orig_input_shape")
    batch, sizes, channels = split_axes(checked_shape(input_shape, gradient.dtype), data_format)
    shape = (batch, *sizes, channels)
    spans = pool_spans(shape, ksize, strides, padding, data_format)
    require_shape(gradient, output_shape(batch, spans, channels), "the gradient, with its channels last,")
    shares = working_copy(gradient)
    shares = shares / window_counts(spans).astype(shares.dtype)
    result = zeros(shape, shares.dtype)
    for _, outputs, inputs in taps(spans):
        result[inputs] += shares[outputs]
    return in_format(result.astype(gradient.dtype, copy=False), data_format)


def pool_spans(
    shape: tuple[int, ...],
    ksize: tuple[int, ...],
    strides: tuple[int, ...],
    padding: str,
    data_format: str = "NHWC",
    explicit_paddings: tuple[int, ...] = (),
) -> tuple[Span, ...]:
    """The windows over an input whose `shape` has the channels last, whatever the format of the attributes."""
    window = spatial_entries(ksize, data_format, len(shape), "ksize")
    spans = sliding(len(shape), strides, padding, data_format, None, explicit_paddings).spans(shape[1:-1], window)
    if explicit_paddings and any(max(span.before, span.after) >= span.window for span in spans):
        raise GraphError("explicit_paddings must be smaller than the window")
    return spans


def reduce_windows(combine: np.ufunc, x: Array, spans: Sequence[Span], initial: Any) -> Array:
    """Combine the elements of each window. Taking one axis at a time needs the fewest steps."""
    for axis, span in enumerate(spans, start=1):
        result = np.full(checked_shape((*x.shape[:axis], span.count, *x.shape[axis + 1 :]), x.dtype), initial, x.dtype)
        whole = (slice(None),) * axis
        for _, outputs, inputs in span.taps() if result.size else ():
            part = result[*whole, outputs]
            combine(part, x[*whole, inputs], out=part)
        x = result
    return x


def window_counts(spans: Sequence[Span]) -> Array:
    """How many elements of each window are not padding, shaped to broadcast against the output."""
    counts = np.array(1)
    for span in spans:
        if span.before or span.after:
            starts = np.arange(span.count) * span.stride - span.before
            counts = counts[..., None] * (np.minimum(starts + span.window, span.size) - np.maximum(starts, 0))
        else:
            counts = counts[..., None] * span.window
    return counts[..., None]


def _forward_windows(
    x: Array,
    ksize: tuple[int, ...],
    strides: tuple[int, ...],
    padding: str,
    data_format: str,
    explicit_paddings: tuple[int, ...] = (),
) -> tuple[Array, tuple[Span, ...]]:
    if x.ndim == 5:
        window = spatial_entries(ksize, data_format, 5, "ksize")
        x = without_leading_slack(x, window, sliding(5, strides, padding, data_format))
    return x, pool_spans(x.shape, ksize, strides, padding, data_format, explicit_paddings)


def _rank_of(op: str) -> int:
    return 5 if "3D" in op else 4


def _geometry(ksize: Array, strides: Array) -> dict[str, Any]:
    return {"ksize": tuple(vector(ksize, "ksize")), "strides": tuple(vector(strides, "strides"))}


def _max_over_channels(
    x: Array, ksize: tuple[int, ...], strides: tuple[int, ...], padding: str, data_format: str
) -> Array:
    window = split_axes(ksize, data_format)[2]
    require(math.prod(ksize) == window, "pooling is either over space or over the channels, not both")
    require(strides == ksize, "pooling over the channels needs strides equal to ksize")
    require(padding != "EXPLICIT", "pooling over the channels cannot have explicit padding")
    require(x.shape[-1] % window == 0, f"the window of {window} must divide the {x.shape[-1]} channels")
    maxima: Array = working_copy(x).reshape(*x.shape[:-1], x.shape[-1] // window, window).max(axis=-1)
    return maxima.astype(x.dtype, copy=False)


def _window_argmax(x: Array, spans: Sequence[Span]) -> tuple[Array, Array]:
    """The first maximum of each window, and its index in the flattened input."""
    shape = checked_shape(output_shape(len(x), spans, x.shape[-1]), x.dtype)
    best, indices = np.zeros(shape, x.dtype), np.full(shape, -1, np.int64)
    numbers = np.arange(x.size, dtype=np.int64).reshape(x.shape)
    for _, outputs, inputs in taps(spans):
        better = (x[inputs] > best[outputs]) | (indices[outputs] < 0)
        np.copyto(best[outputs], x[inputs], where=better)
        np.copyto(indices[outputs], numbers[inputs], where=better)
    require((indices >= 0).all(), "a window holds nothing but padding")
    return best, indices


def _take_at_maxima(values: Array, x: Array, pooled: Array, spans: Sequence[Span]) -> Array:
    """For each window, the value at the first place where `x` equals `pooled`."""
    result = np.zeros(pooled.shape, values.dtype)
    for _, outputs, inputs in reversed(list(taps(spans))):
        np.copyto(result[outputs], values[inputs], where=x[inputs] == pooled[outputs])
    return result


def _send_to_all_maxima(gradient: Array, x: Array, pooled: Array, spans: Sequence[Span]) -> Array:
    """In three dimensions, TensorFlow gives a window's whole gradient to each element that is close to its maximum."""
    result = np.zeros(x.shape, gradient.dtype)
    for _, outputs, inputs in taps(spans):
        result[inputs] += np.where(np.abs(x[inputs] - pooled[outputs]) < 1e-5, gradient[outputs], result.dtype.type(0))
    return result


def _image_starts(x: Array) -> Array:
    return (np.arange(len(x), dtype=np.int64) * math.prod(x.shape[1:])).reshape(-1, 1, 1, 1)


def _scatter_sum(values: Array, indices: Array, shape: tuple[int, ...]) -> Array:
    result = np.zeros(math.prod(shape), values.dtype)
    np.add.at(result, indices.ravel(), values.ravel())
    return result.reshape(shape)
