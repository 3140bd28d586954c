"""Pooling, with its gradients."""

from graphdef.ir.ops.windows import join_axes, sliding, spatial_entries, split_axes
from graphdef.passes.shapes.facts import Fact
from graphdef.passes.shapes.registry import shape_rule
from graphdef.passes.shapes.shape_rules._common import Result, first_size, integers, vector_items, with_rank
from graphdef.passes.shapes.shape_rules._window import window_counts
from graphdef.passes.shapes.sizes import divide_evenly, unknown_sizes


@shape_rule("MaxPool", "MaxPool3D", "AvgPool", "AvgPool3D")
def pool(
    x: Fact,
    *,
    op: str,
    ksize: tuple[int, ...],
    strides: tuple[int, ...],
    padding: str,
    data_format: str = "NHWC",
    explicit_paddings: tuple[int, ...] = (),
) -> Result:
    if data_format == "NCHW_VECT_C":
        return unknown_sizes(5)
    rank = _rank_of(op)
    batch, spatial, channels = split_axes(with_rank(x, rank), data_format)
    if op == "MaxPool" and len(ksize) == rank and (depth := split_axes(ksize, data_format)[2]) > 1:
        return join_axes(batch, spatial, divide_evenly(channels, depth, "the number of channels"), data_format)
    slide = sliding(rank, strides, padding, data_format, None, explicit_paddings)
    counts = window_counts(slide, spatial, spatial_entries(ksize, data_format, rank, "ksize"))
    return join_axes(batch, counts, channels, data_format)


@shape_rule("MaxPoolV2")
def max_pool_v2(x: Fact, ksize: Fact, strides: Fact, *, padding: str, data_format: str) -> Result:
    window, steps = integers(ksize), integers(strides)
    if window is None or steps is None:
        return (first_size(x), *[None] * (4 if data_format == "NCHW_VECT_C" else 3))
    return pool(x, op="MaxPool", ksize=tuple(window), strides=tuple(steps), padding=padding, data_format=data_format)


@shape_rule("MaxPoolWithArgmax")
def max_pool_with_argmax(x: Fact, *, ksize: tuple[int, ...], strides: tuple[int, ...], padding: str) -> list[Result]:
    return [pool(x, op="MaxPool", ksize=(*ksize[:3], 1), strides=(*strides[:3], 1), padding=padding)] * 2


@shape_rule("MaxPoolGrad", "MaxPoolGradV2", "MaxPool3DGrad", "MaxPoolGradWithArgmax")
def gradient_like_input(x: Fact, *others: Fact, op: str) -> Result:
    return with_rank(x, _rank_of(op))


@shape_rule("MaxPoolGradGrad", "MaxPoolGradGradV2", "MaxPool3DGradGrad")
def gradient_like_output(x: Fact, pooled: Fact, *others: Fact, op: str) -> Result:
    return with_rank(pooled, _rank_of(op), "orig_output")


@shape_rule("AvgPoolGrad", "AvgPool3DGrad")
def average_pool_gradient(input_shape: Fact, gradient: Fact, *, op: str) -> Result:
    return vector_items(input_shape, _rank_of(op), "orig_input_shape")


def _rank_of(op: str) -> int:
    return 5 if "3D" in op else 4
