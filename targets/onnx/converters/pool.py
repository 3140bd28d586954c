"""Pooling and its gradients."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from graphdef.ir.dtypes import DType
from graphdef.ir.ops.windows import Sliding, sliding, spatial_entries, split_axes
from graphdef.targets.onnx.builder import OnnxBuilder, Value
from graphdef.targets.onnx.converters._common import (
    Length,
    arange,
    count_of,
    equal,
    expand,
    finite_limits,
    flatten,
    lengths,
    product,
    reduce,
    reshape,
    shape_of,
    sizes,
    squeeze,
    unsqueeze,
    where,
    zeros,
)
from graphdef.targets.onnx.converters._scatter import scatter_rows
from graphdef.targets.onnx.converters._windows import padding_attributes, patches, summed_patches, without_leading_slack
from graphdef.targets.onnx.layouts import channels_first, in_format
from graphdef.targets.onnx.registry import converter


def _geometry(attrs: dict[str, Any]) -> tuple[Sliding, tuple[int, ...], str]:
    rank, data_format = len(attrs["ksize"]), attrs.get("data_format", "NHWC")
    slide = sliding(rank, attrs["strides"], attrs["padding"], data_format, None, attrs.get("explicit_paddings", ()))
    return slide, spatial_entries(attrs["ksize"], data_format, rank, "ksize"), data_format


def _as_attributes(ksize: Value, strides: Value) -> dict[str, Any]:
    return {"ksize": tuple(ksize.constant("ksize").tolist()), "strides": tuple(strides.constant("strides").tolist())}


def _lowest(x: Value) -> Any:
    return finite_limits(x.dtype)[0] if x.dtype.is_integer else -np.inf


@converter("MaxPool", "MaxPool3D")
def max_pool(build: OnnxBuilder, x: Value, **attrs: Any) -> Value:
    if (depth := split_axes(attrs["ksize"], attrs["data_format"])[2]) > 1:
        *outer, channels = sizes(x := in_format(channels_first(x, attrs["data_format"], 4)))
        pooled = reduce("ReduceMax", reshape(x, [*outer, channels // depth, depth]), [-1])
        return in_format(channels_first(pooled), attrs["data_format"])
    slide, window, data_format = _geometry(attrs)
    x = without_leading_slack(channels_first(x, data_format, len(window) + 2), slide, window)
    padding = padding_attributes(slide, window, x)
    if padding is None or (x.dtype.is_integer and x.dtype.numpy.itemsize > 4):
        return in_format(reduce("ReduceMax", patches(x, slide, window, _lowest(x)), [-1]), data_format)
    return in_format(build.op("MaxPool", x, kernel_shape=window, strides=slide.strides, **padding), data_format)


@converter("MaxPoolV2")
def max_pool_v2(build: OnnxBuilder, x: Value, ksize: Value, strides: Value, **attrs: Any) -> Value:
    return max_pool(build, x, **_as_attributes(ksize, strides), **attrs)


def _window_argmax(x: Value, slide: Sliding, window: Sequence[int], *, with_batch: bool) -> list[Value]:
    """The first maximum of each window, and its index in the flattened input. Here the channels come last."""
    build, shape = x.build, sizes(x) if with_batch else [1, *sizes(x)[1:]]
    numbers = expand(reshape(arange(build, product(shape)), shape), shape_of(x)).with_shape(x.shape)
    values, places = (
        patches(channels_first(x), slide, window, _lowest(x)),
        patches(channels_first(numbers), slide, window, -1),
    )
    is_best = equal(values, reduce("ReduceMax", values, [-1], keep=True)) & (places >= 0)
    first = build.op("ArgMax", is_best.cast(DType.int32), axis=-1)
    return [in_format(squeeze(build.op("GatherElements", each, first, axis=-1), -1)) for each in (values, places)]


@converter("MaxPoolWithArgmax")
def max_pool_with_argmax(build: OnnxBuilder, x: Value, *, include_batch_in_index: bool, **attrs: Any) -> list[Value]:
    slide, window, _ = _geometry(attrs)
    return _window_argmax(x.with_shape((None,) * 4), slide, window, with_batch=include_batch_in_index)


@converter("MaxPoolGrad")
def max_pool_gradient(build: OnnxBuilder, x: Value, pooled: Value, gradient: Value, **attrs: Any) -> Value:
    slide, window, data_format = _geometry(attrs)
    x, gradient = (in_format(channels_first(each, data_format, 4)) for each in (x, gradient))
    places = flatten(_window_argmax(x, slide, window, with_batch=True)[1])
    total = scatter_rows(zeros(build, [count_of(x)], x.dtype), places, flatten(gradient), "add")
    return in_format(channels_first(reshape(total, sizes(x))), data_format)


@converter("MaxPoolGradV2")
def max_pool_gradient_v2(
    build: OnnxBuilder, x: Value, pooled: Value, gradient: Value, ksize: Value, strides: Value, **attrs: Any
) -> Value:
    return max_pool_gradient(build, x, pooled, gradient, **_as_attributes(ksize, strides), **attrs)


@converter("MaxPool3DGrad")
def max_pool_3d_gradient(build: OnnxBuilder, x: Value, pooled: Value, gradient: Value, **attrs: Any) -> Value:
    """TensorFlow gives a window's whole gradient to each element that is close to its maximum."""
    slide, window, data_format = _geometry(attrs)
    x, pooled, gradient = (channels_first(each, data_format, 5) for each in (x, pooled, gradient))
    is_close = abs(patches(x, slide, window) - unsqueeze(pooled, -1)) < 1e-5
    shares = where(is_close, unsqueeze(gradient, -1), 0)
    return in_format(summed_patches(shares, slide, window, sizes(x)[2:]), data_format)


def _window_counts(like: Value, slide: Sliding, window: Sequence[int], spatial: Sequence[Length]) -> Value:
    """How many elements of each window are not padding."""
    ones = expand(like.build.const(1, like.dtype), [1, 1, *spatial])
    return reduce("ReduceSum", patches(ones, slide, window), [-1])


@converter("AvgPool", "AvgPool3D")
def average_pool(build: OnnxBuilder, x: Value, **attrs: Any) -> Value:
    slide, window, data_format = _geometry(attrs)
    x = without_leading_slack(channels_first(x, data_format, len(window) + 2), slide, window)
    padding = padding_attributes(slide, window, x)
    if padding is None or x.dtype is not DType.float32:
        sums = reduce("ReduceSum", patches(x, slide, window), [-1])
        return in_format(sums / _window_counts(x, slide, window, sizes(x)[2:]), data_format)
    return in_format(build.op("AveragePool", x, kernel_shape=window, strides=slide.strides, **padding), data_format)


@converter("AvgPoolGrad", "AvgPool3DGrad")
def average_pool_gradient(build: OnnxBuilder, input_shape: Value, gradient: Value, **attrs: Any) -> Value:
    slide, window, data_format = _geometry(attrs)
    gradient = channels_first(gradient, data_format, len(window) + 2)
    spatial = split_axes(lengths(input_shape, gradient.rank), data_format)[1]
    shares = unsqueeze(gradient / _window_counts(gradient, slide, window, spatial), -1)
    shares = expand(shares, [product(window)]).with_shape((None,) * shares.rank)
    return in_format(summed_patches(shares, slide, window, spatial), data_format)
