"""Convolutions, and the other ops that slide a filter or copy out windows.

ONNX Runtime convolves in single precision only. Any other type is a product of the windows with the filter.
"""

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

from graphdef.ir.dtypes import DType
from graphdef.ir.ops import traits
from graphdef.ir.ops.windows import Sliding, join_axes, sliding, spatial_entries, split_axes
from graphdef.targets.onnx.builder import OnnxBuilder, Value
from graphdef.targets.onnx.conversion import ExportContext
from graphdef.targets.onnx.converters._common import (
    Length,
    cut,
    equal,
    lengths,
    move_axis,
    pad,
    product,
    reduce,
    reshape,
    size,
    sizes,
)
from graphdef.targets.onnx.converters._flow import Branch, choose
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


class _Grouping(NamedTuple):
    """`taken` and `given` are the input and the output channels of each group."""

    window: list[Length]
    groups: Length
    taken: Length
    given: Length


def _grouping(op: str, filter_sizes: Sequence[Length], channels: Length) -> _Grouping:
    *window, taken, given = filter_sizes
    require(0 not in window, "the window of its filter is empty")
    if "Depthwise" in op:
        return _Grouping(window, taken, 1, given)
    if isinstance(taken, int):
        require(taken and (isinstance(channels, Value) or channels >= taken), "its channels do not form groups")
    groups = 1 if given == 1 else channels // taken
    return _Grouping(window, groups, taken, given // groups)


def _weights(filters: Value, grouping: _Grouping) -> Value:
    """A filter as ONNX has it: [output channel, input channel, *window]."""
    rank = len(grouping.window)
    return reshape(filters, [*grouping.window, grouping.taken, -1]).transpose([rank + 1, rank, *range(rank)])


def _attributes(slide: Sliding, grouping: _Grouping) -> dict[str, Any]:
    groups = grouping.groups if isinstance(grouping.groups, int) else 1
    return {"kernel_shape": grouping.window, "strides": slide.strides, "dilations": slide.dilations, "group": groups}


def _either(x: Value, grouping: _Grouping, by_operator: Branch, by_product: Branch) -> list[Value]:
    """ONNX's operators must be told the number of groups, which in TensorFlow follows from the input's channels."""
    groups = grouping.groups
    if x.dtype is not DType.float32 or not all(isinstance(taps, int) for taps in grouping.window):
        return list(by_product())
    return list(by_operator()) if isinstance(groups, int) else choose(equal(groups, 1), by_operator, by_product)


def _rows(x: Value, slide: Sliding, window: list[Length], groups: Length, taken: Length) -> tuple[Value, list[Length]]:
    """The windows as [batch, group, position, channel and place in the window], and the sizes of the result."""
    found = patches(x, slide, window)
    batch, _, *spatial, taps = sizes(found)
    found = move_axis(reshape(found, [batch, groups, taken, product(spatial), taps]), 2, 3)
    return reshape(found, [batch, groups, product(spatial), taken * taps]), spatial


@converter(traits.CONVOLUTIONS)
def convolution(build: OnnxBuilder, x: Value, filters: Value, *, op: str, **attrs: Any) -> Value:
    slide, rank = _sliding(op, attrs)
    x = channels_first(x, attrs["data_format"], rank)
    window, groups, taken, given = grouping = _grouping(op, sizes(filters.with_shape((None,) * rank)), size(x, 1))
    x, weights = without_leading_slack(x, slide, window), _weights(filters, grouping)

    def by_product() -> list[Value]:
        rows, spatial = _rows(x, slide, window, groups, taken)
        y = build.op("MatMul", reshape(weights, [groups, given, taken * product(window)]), move_axis(rows, 2, 3))
        return [reshape(y, [size(x, 0), size(weights, 0), *spatial])]

    def by_operator() -> list[Value]:
        padding = padding_attributes(slide, window, x)
        padded = x if padding else pad(x, [(0, 0), (0, 0), *paddings(slide, window, sizes(x)[2:])])
        return [build.op("Conv", padded, weights, **_attributes(slide, grouping), **(padding or {}))]

    (y,) = _either(x, grouping, by_operator, by_product)
    return in_format(y, attrs["data_format"])


@converter(traits.TRANSPOSED_CONVOLUTIONS)
def convolution_input_gradient(
    build: OnnxBuilder, like: Value, filters: Value, gradient: Value, *, op: str, context: ExportContext, **attrs: Any
) -> Value:
    slide, rank = _sliding(op, attrs)
    data_format, gradient = attrs["data_format"], channels_first(gradient, attrs["data_format"], rank)
    wanted = lengths(like)
    if len(wanted) == rank - 2:
        wanted = list(join_axes(size(gradient, 0), wanted, size(filters, -2), data_format))
    known = zip(wanted, context.outputs[0].shape or wanted, strict=True)
    _, spatial, channels = split_axes([found if count is None else count for found, count in known], data_format)
    window, groups, taken, given = grouping = _grouping(op, sizes(filters.with_shape((None,) * rank)), channels)
    weights = _weights(filters, grouping)

    def by_product() -> list[Value]:
        batch, _, *positions = sizes(gradient)
        matrices = move_axis(reshape(weights, [groups, given, taken * product(window)]), 1, 2)
        shares = build.op("MatMul", matrices, reshape(gradient, [batch, groups, given, product(positions)]))
        shares = move_axis(reshape(shares, [batch, channels, product(window), *positions]), 2, -1)
        return [summed_patches(shares, slide, window, spatial)]

    def by_operator() -> list[Value]:
        befores = [before for before, _ in paddings(slide, window, spatial)]
        spread = functools.partial(build.op, "ConvTranspose", gradient, weights, **_attributes(slide, grouping))
        if all(isinstance(count, int) for count in spatial):
            spare = [span.slack + span.before for span in slide.spans(spatial, tuple(window))]  # Past the last window.
            pads = [*befores, *(max(-each, 0) for each in spare)]
            return [spread(pads=pads, output_padding=[max(each, 0) for each in spare])]
        stops = [before + count for before, count in zip(befores, spatial, strict=True)]
        return [cut(spread(output_padding=[step - 1 for step in slide.strides]), range(2, rank), befores, stops)]

    (y,) = _either(gradient, grouping, by_operator, by_product)
    return in_format(y, data_format)


@converter(traits.FILTER_GRADIENTS)
def convolution_filter_gradient(
    build: OnnxBuilder, x: Value, like: Value, gradient: Value, *, op: str, **attrs: Any
) -> Value:
    slide, rank = _sliding(op, attrs)
    x, gradient = (channels_first(each, attrs["data_format"], rank) for each in (x, gradient))
    window, groups, taken, given = _grouping(op, lengths(like, rank), size(x, 1))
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
    window, slide = (
        spatial_entries(ksizes, "NHWC", rank, "ksizes"),
        sliding(rank, strides, padding, "NHWC", rates or None),
    )
    x = without_leading_slack(channels_first(x, rank=rank), slide, window)
    found = move_axis(patches(x, slide, window), 1, -1)
    return reshape(found, [*sizes(found)[:-2], product(sizes(found)[-2:])])
