"""Convolutions, and the ops that copy out windows."""

from graphdef.ir.ops.windows import join_axes, sliding, spatial_entries, split_axes
from graphdef.passes.shapes.facts import Fact
from graphdef.passes.shapes.registry import shape_rule
from graphdef.passes.shapes.shape_rules._common import Result, require, vector_items, with_rank
from graphdef.passes.shapes.shape_rules._window import window_counts
from graphdef.passes.shapes.sizes import merge, merge_size, multiply, product


@shape_rule("Conv2D", "Conv3D", "DepthwiseConv2dNative")
def convolution(
    x: Fact,
    filters: Fact,
    *,
    op: str,
    strides: tuple[int, ...],
    padding: str,
    data_format: str,
    dilations: tuple[int, ...],
    explicit_paddings: tuple[int, ...] = (),
) -> Result:
    rank = _rank_of(op)
    slide = sliding(rank, strides, padding, data_format, dilations, explicit_paddings)
    batch, spatial, channels = split_axes(with_rank(x, rank), data_format)
    *window, inputs, outputs = with_rank(filters, rank, "the filter")
    if op == "DepthwiseConv2dNative":
        outputs = multiply(merge_size(channels, inputs, "the channels of the input and of the filter"), outputs)
    elif isinstance(channels, int) and isinstance(inputs, int) and inputs:
        require(channels % inputs == 0, f"the input's {channels} channels are not a multiple of the filter's {inputs}")
    return join_axes(batch, window_counts(slide, spatial, window), outputs, data_format)


@shape_rule("Conv")
def general_convolution(
    x: Fact,
    filters: Fact,
    *,
    strides: tuple[int, ...],
    padding: str,
    explicit_paddings: tuple[int, ...],
    data_format: str,
    dilations: tuple[int, ...],
    batch_dims: int,
) -> Result:
    rank = len(strides)
    require(0 <= batch_dims <= 64 and rank >= 3, "the input must have batch axes, spatial axes and channels")
    slide = sliding(rank, strides, padding, data_format, dilations or None, explicit_paddings)
    sizes = with_rank(x, batch_dims + rank - 1)
    _, spatial, _ = split_axes((None, *sizes[batch_dims:]), data_format)
    *window, _, outputs = with_rank(filters, rank, "the filter")
    return (*sizes[:batch_dims], *join_axes(None, window_counts(slide, spatial, window), outputs, data_format)[1:])


@shape_rule("Conv2DBackpropInput", "Conv3DBackpropInputV2", "DepthwiseConv2dNativeBackpropInput")
def input_gradient(input_sizes: Fact, filters: Fact, gradient: Fact, *, op: str, data_format: str) -> Result:
    rank, given = _rank_of(op), input_sizes.items
    batch = with_rank(gradient, rank, "out_backprop")[0]
    if op == "Conv2DBackpropInput" and given is not None and len(given) == 2:
        return join_axes(batch, given, with_rank(filters, rank, "the filter")[-2], data_format)
    # With groups, the input has more channels than the filter.
    channels = with_rank(filters, rank, "the filter")[-2] if "Depthwise" in op else None
    return merge(
        given, join_axes(batch, (None,) * (rank - 2), channels, data_format), "input_sizes and the input's shape"
    )


@shape_rule("Conv2DBackpropFilter", "Conv3DBackpropFilterV2", "DepthwiseConv2dNativeBackpropFilter")
def filter_gradient(x: Fact, filter_sizes: Fact, gradient: Fact, *, op: str) -> Result:
    return vector_items(filter_sizes, _rank_of(op), "filter_sizes")


@shape_rule("Conv2DBackpropInputV2", "Conv3DBackpropInput")
def gradient_like_input(x: Fact, filters: Fact, gradient: Fact, *, op: str) -> Result:
    return with_rank(x, _rank_of(op))


@shape_rule("Conv2DBackpropFilterV2", "Conv3DBackpropFilter")
def gradient_like_filter(x: Fact, filters: Fact, gradient: Fact, *, op: str) -> Result:
    return with_rank(filters, _rank_of(op), "the filter")


@shape_rule("ExtractImagePatches", "ExtractVolumePatches")
def extract_patches(
    x: Fact, *, op: str, ksizes: tuple[int, ...], strides: tuple[int, ...], padding: str, rates: tuple[int, ...] = ()
) -> Result:
    rank = 4 if op == "ExtractImagePatches" else 5
    sizes, window = with_rank(x, rank), spatial_entries(ksizes, "NHWC", rank, "ksizes")
    counts = window_counts(sliding(rank, strides, padding, dilations=rates or None), sizes[1:-1], window)
    return (sizes[0], *counts, product([*window, sizes[-1]]))


def _rank_of(op: str) -> int:
    return 5 if "3D" in op else 4
