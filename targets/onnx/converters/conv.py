"""Convolutions, and the other ops that slide a filter or copy out windows.

ONNX Runtime convolves in single precision only. Any other type is a product of the windows with the filter.
"""

import math
from collections.abc import Sequence
from typing import Any

from graphdef.ir.dtypes import DType
from graphdef.ir.ops import traits
from graphdef.ir.ops.windows import Sliding, sliding, spatial_entries, split_axes
from graphdef.targets.onnx.builder import OnnxBuilder, Value
from graphdef.targets.onnx.conversion import ExportContext
from graphdef.targets.onnx.converters._common import (
    Length,
    cut,
    lengths,
    move_axis,
    pad,
    product,
    reduce,
    reshape,
    size,
    sizes,
)
from graphdef.targets.onnx.converters._windows import (
    padding_attributes,
    paddings,
    patches,
    summed_patches,
    without_leading_slack,
)
from graphdef.targets.onnx.layouts import channels_first, in_format
from graphdef.targets.onnx.refusals import require
from graphdef.targets.onnx.registry import converter


def _sliding(op: str, attrs: dict[str, Any]) -> tuple[Sliding, int]:
    rank = 5 if "3D" in op else 4
    geometry = attrs["strides"], attrs["padding"], attrs["data_format"], attrs["dilations"]
    return sliding(rank, *geometry, attrs.get("explicit_paddings", ())), rank


def _known(items: Sequence[Length], what: str) -> list[int]:
    require(all(isinstance(item, int) for item in items), f"{what} must be known")
    return list(items)


def _grouping(op: str, filter_sizes: Sequence[Length], channels: Length) -> tuple[list[int], int, int, int]:
    """The window, the number of groups, and the input and output channels of each group."""
    *window, taken, given = _known(filter_sizes, "the shape of the filter")
    if "Depthwise" in op:
        return window, taken, 1, given
    groups = channels // taken if isinstance(channels, int) and taken else 1
    require(groups and not given % groups, "its channels do not form groups")
    return window, groups, taken, given // groups


def _weights(filters: Value, window: list[int], groups: int, taken: int, given: int) -> Value:
    """A filter as ONNX has it: [output channel, input channel, *window]."""
    rank = len(window)
    return reshape(filters, [*window, taken, groups * given]).transpose([rank + 1, rank, *range(rank)])


def _rows(x: Value, slide: Sliding, window: list[int], groups: int, taken: int) -> tuple[Value, list[Length]]:
    """The windows as [batch, group, position, channel and place in the window], and the sizes of the result."""
    found = patches(x, slide, window)
    batch, _, *spatial, taps = sizes(found)
    found = move_axis(reshape(found, [batch, groups, taken, product(spatial), taps]), 2, 3)
    return reshape(found, [batch, groups, product(spatial), taken * taps]), spatial


@converter(traits.CONVOLUTIONS)
def convolution(build: OnnxBuilder, x: Value, filters: Value, *, op: str, **attrs: Any) -> Value:
    slide, rank = _sliding(op, attrs)
    x = channels_first(x, attrs["data_format"], rank)
    window, groups, taken, given = grouping = _grouping(op, filters.dims, x.dims[1])
    x, weights = without_leading_slack(x, slide, window), _weights(filters, *grouping)
    if x.dtype is not DType.float32:
        rows, spatial = _rows(x, slide, window, groups, taken)
        y = build.op("MatMul", reshape(weights, [groups, given, taken * math.prod(window)]), move_axis(rows, 2, 3))
        return in_format(reshape(y, [size(x, 0), groups * given, *spatial]), attrs["data_format"])
    padding = padding_attributes(slide, window, x)
    if padding is None:
        x, padding = pad(x, [(0, 0), (0, 0), *paddings(slide, window, sizes(x)[2:])]), {}
    geometry = {"kernel_shape": window, "strides": slide.strides, "dilations": slide.dilations, "group": groups}
    return in_format(build.op("Conv", x, weights, **geometry, **padding), attrs["data_format"])


@converter(traits.TRANSPOSED_CONVOLUTIONS)
def convolution_input_gradient(
    build: OnnxBuilder, like: Value, filters: Value, gradient: Value, *, op: str, context: ExportContext, **attrs: Any
) -> Value:
    slide, rank = _sliding(op, attrs)
    data_format, gradient = attrs["data_format"], channels_first(gradient, attrs["data_format"], rank)
    spatial = lengths(like)
    known = context.outputs[0].shape or (None,) * rank
    _, static, channels = split_axes(known, data_format)
    spatial = spatial if len(spatial) == rank - 2 else list(split_axes(spatial, data_format)[1])
    spatial = [found if count is None else count for found, count in zip(spatial, static, strict=True)]
    window, groups, taken, given = grouping = _grouping(op, filters.dims, channels)
    weights = _weights(filters, *grouping)
    if gradient.dtype is not DType.float32:
        batch, _, *positions = sizes(gradient)
        matrices = move_axis(reshape(weights, [groups, given, taken * math.prod(window)]), 1, 2)
        shares = build.op("MatMul", matrices, reshape(gradient, [batch, groups, given, product(positions)]))
        shares = move_axis(reshape(shares, [batch, groups * taken, math.prod(window), *positions]), 2, -1)
        return in_format(summed_patches(shares, slide, window, spatial), data_format)
    geometry = {"kernel_shape": window, "strides": slide.strides, "dilations": slide.dilations, "group": groups}
    befores = [before for before, _ in paddings(slide, window, spatial)]
    if all(isinstance(count, int) for count in spatial):
        spans = slide.spans(tuple(spatial), tuple(window))
        spare = [span.slack + span.before for span in spans]  # What lies beyond the last window.
        pads, extra = [*befores, *(max(-each, 0) for each in spare)], [max(each, 0) for each in spare]
        return in_format(build.op("ConvTranspose", gradient, weights, pads=pads, output_padding=extra, **geometry), data_format)
    whole = build.op("ConvTranspose", gradient, weights, output_padding=[step - 1 for step in slide.strides], **geometry)
    stops = [before + count for before, count in zip(befores, spatial, strict=True)]
    return in_format(cut(whole, range(2, rank), befores, stops), data_format)


@converter(traits.FILTER_GRADIENTS)
def convolution_filter_gradient(
    build: OnnxBuilder, x: Value, like: Value, gradient: Value, *, op: str, **attrs: Any
) -> Value:
    slide, rank = _sliding(op, attrs)
    x, gradient = (channels_first(each, attrs["data_format"], rank) for each in (x, gradient))
    window, groups, taken, given = _grouping(op, lengths(like), x.dims[1])
    rows, spatial = _rows(x, slide, window, groups, taken)
    shares = build.op("MatMul", reshape(gradient, [size(x, 0), groups, given, product(spatial)]), rows)
    weights = reshape(reduce("ReduceSum", shares, [0]), [groups * given, taken, *window])
    return reshape(weights.transpose([*range(2, rank), 1, 0]), like)


@converter("ExtractImagePatches", "ExtractVolumePatches")
def extract_patches(
    build: OnnxBuilder,
    x: Value,
    *,
    ksizes: tuple[int, ...],
    strides: tuple[int, ...],
    padding: str,
    rates: tuple[int, ...] = (),
) -> Value:
    rank = len(ksizes)
    window, slide = spatial_entries(ksizes, "NHWC", rank, "ksizes"), sliding(rank, strides, padding, "NHWC", rates or None)
    x = without_leading_slack(channels_first(x, rank=rank), slide, window)
    found = move_axis(patches(x, slide, window), 1, -1)
    return reshape(found, [*sizes(found)[:-2], product(sizes(found)[-2:])])
