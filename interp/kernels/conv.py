"""Convolutions, and the other ops that slide a filter or copy out windows."""

import math
from collections.abc import Sequence

import numpy as np

from graphdef.interp.kernels._common import checked_shape, require, require_rank, vector
from graphdef.interp.kernels._convolution import correlate, filter_gradient, input_gradient
from graphdef.interp.kernels._elementwise import working_copy
from graphdef.interp.kernels._layout import (
    channels_last,
    in_format,
    output_shape,
    require_shape,
    windows,
    without_leading_slack,
)
from graphdef.interp.registry import kernel
from graphdef.ir.dtypes import Array
from graphdef.ir.errors import GraphError
from graphdef.ir.ops.windows import Sliding, Span, join_axes, sliding, spatial_entries, split_axes


@kernel("Conv2D", "Conv3D", "DepthwiseConv2dNative")
def convolution(
    x: Array,
    filters: Array,
    *,
    op: str,
    strides: tuple[int, ...],
    padding: str,
    data_format: str,
    dilations: tuple[int, ...],
    explicit_paddings: tuple[int, ...] = (),
) -> Array:
    rank = _rank_of(op)
    slide = sliding(rank, strides, padding, data_format, dilations, explicit_paddings)
    x = channels_last(x, data_format, rank)
    filters = filters.reshape(_grouped_shape(op, filters.shape, x.shape[-1]))
    require(all(filters.shape[:-2]) or "Depthwise" in op, "the filter's window must not be empty")
    return in_format(convolve(x, filters, slide), data_format)


@kernel("Conv")
def general_convolution(
    x: Array,
    filters: Array,
    *,
    strides: tuple[int, ...],
    padding: str,
    explicit_paddings: tuple[int, ...],
    data_format: str,
    dilations: tuple[int, ...],
    batch_dims: int,
    groups: int,
) -> Array:
    rank = x.ndim - batch_dims + 1
    require(batch_dims >= 0 and rank in (4, 5), "the input must have 2 or 3 spatial axes after its batch axes")
    require_rank(filters, rank, "the filter")
    slide = sliding(rank, strides, padding, data_format, dilations or None, explicit_paddings)
    batch = x.shape[:batch_dims]
    x = channels_last(x.reshape(math.prod(batch), *x.shape[batch_dims:]), data_format, rank)
    if x.shape[-1] != groups * filters.shape[-2]:
        raise GraphError(f"{x.shape[-1]} input channels are not {groups} groups of the filter's {filters.shape[-2]}")
    result = in_format(convolve(x, filters, slide), data_format)
    return result.reshape(*batch, *result.shape[1:])


def convolve(x: Array, filters: Array, slide: Sliding) -> Array:
    """A convolution with the channels last. It is grouped if the filter has fewer input channels than `x`."""
    if x.ndim == 5:
        x = without_leading_slack(x, filters.shape[:3], slide)
    spans = _checked_spans(x.shape, filters.shape, slide)
    return correlate(working_copy(x), working_copy(filters), spans).astype(x.dtype, copy=False)


@kernel(
    "Conv2DBackpropInput",
    "Conv3DBackpropInput",
    "Conv3DBackpropInputV2",
    "DepthwiseConv2dNativeBackpropInput",
)
def convolution_input_gradient(
    like: Array,
    filters: Array,
    gradient: Array,
    *,
    op: str,
    strides: tuple[int, ...],
    padding: str,
    dilations: tuple[int, ...],
    data_format: str = "NDHWC",
    explicit_paddings: tuple[int, ...] = (),
) -> Array:
    rank = _rank_of(op)
    slide = sliding(rank, strides, padding, data_format, dilations, explicit_paddings)
    gradient = channels_last(gradient, data_format, rank, "out_backprop")
    require_rank(filters, rank, "the filter")
    given = like.shape if op == "Conv3DBackpropInput" else vector(like, "input_sizes")
    if op == "Conv2DBackpropInput" and len(given) == 2:
        given = join_axes(len(gradient), given, filters.shape[-2], data_format)
    require(len(given) == rank, f"the input must have rank {rank}, not {len(given)}")
    batch, sizes, channels = split_axes(checked_shape(given, gradient.dtype), data_format)
    shape = (batch, *sizes, channels)
    filters = filters.reshape(_grouped_shape(op, filters.shape, channels))
    spans = _checked_spans(shape, filters.shape, slide)
    require_shape(gradient, output_shape(batch, spans, filters.shape[-1]), "out_backprop, with its channels last,")
    result = input_gradient(shape, working_copy(filters), working_copy(gradient), spans)
    return in_format(result.astype(gradient.dtype, copy=False), data_format)


@kernel(
    "Conv2DBackpropFilter",
    "Conv3DBackpropFilter",
    "Conv3DBackpropFilterV2",
    "DepthwiseConv2dNativeBackpropFilter",
)
def convolution_filter_gradient(
    x: Array,
    like: Array,
    gradient: Array,
    *,
    op: str,
    strides: tuple[int, ...],
    padding: str,
    dilations: tuple[int, ...],
    data_format: str = "NDHWC",
    explicit_paddings: tuple[int, ...] = (),
) -> Array:
    rank = _rank_of(op)
    slide = sliding(rank, strides, padding, data_format, dilations, explicit_paddings)
    x = channels_last(x, data_format, rank)
    gradient = channels_last(gradient, data_format, rank, "out_backprop")
    given = like.shape if op == "Conv3DBackpropFilter" else vector(like, "filter_sizes")
    shape = _grouped_shape(op, checked_shape(given, x.dtype), x.shape[-1])
    spans = _checked_spans(x.shape, shape, slide)
    require_shape(gradient, output_shape(len(x), spans, shape[-1]), "out_backprop, with its channels last,")
    result = filter_gradient(working_copy(x), shape, working_copy(gradient), spans)
    return result.astype(x.dtype, copy=False).reshape(given)


@kernel("ExtractImagePatches", "ExtractVolumePatches")
def extract_patches(
    x: Array, *, op: str, ksizes: tuple[int, ...], strides: tuple[int, ...], padding: str, rates: tuple[int, ...] = ()
) -> Array:
    rank = 4 if op == "ExtractImagePatches" else 5
    require_rank(x, rank, "the input")
    window = spatial_entries(ksizes, "NHWC", rank, "ksizes")
    slide = sliding(rank, strides, padding, dilations=rates or None)
    if rank == 5:
        x = without_leading_slack(x, window, slide)
    spans = slide.spans(x.shape[1:-1], window)
    shape = checked_shape(output_shape(len(x), spans, math.prod(window) * x.shape[-1]), x.dtype)
    return np.ascontiguousarray(windows(x, spans)).reshape(shape)


def _rank_of(op: str) -> int:
    return 5 if "3D" in op else 4


def _grouped_shape(op: str, shape: tuple[int, ...], channels: int) -> tuple[int, ...]:
    """A filter's shape as a grouped convolution has it: a depthwise one has a group for each channel."""
    if len(shape) != _rank_of(op):
        raise GraphError(f"the filter must have rank {_rank_of(op)}, but has shape {list(shape)}")
    if "Depthwise" not in op:
        return shape
    if shape[-2] != channels:
        raise GraphError(f"the input has {channels} channels, but the filter is for {shape[-2]}")
    return (*shape[:-2], 1, channels * shape[-1])


def _checked_spans(shape: Sequence[int], filter_shape: Sequence[int], slide: Sliding) -> tuple[Span, ...]:
    *window, group_channels, outputs = filter_shape
    if group_channels == 0 or shape[-1] % group_channels:
        raise GraphError(f"the input's {shape[-1]} channels are not a multiple of the filter's {group_channels}")
    groups = shape[-1] // group_channels
    if outputs and (groups == 0 or outputs % groups):
        raise GraphError(f"the filter's {outputs} output channels cannot be shared among {groups} groups")
    return slide.spans(tuple(shape[1:-1]), tuple(window))
