"""Morphological dilation, with its gradients."""

from graphdef.ir.ops.windows import sliding
from graphdef.passes.shapes.facts import Fact
from graphdef.passes.shapes.registry import shape_rule
from graphdef.passes.shapes.shape_rules._common import Result, with_rank
from graphdef.passes.shapes.shape_rules._window import window_counts
from graphdef.passes.shapes.sizes import merge_size


@shape_rule("Dilation2D")
def dilation(x: Fact, filters: Fact, *, strides: tuple[int, ...], rates: tuple[int, ...], padding: str) -> Result:
    sizes, (*window, channels) = with_rank(x, 4), with_rank(filters, 3, "the filter")
    counts = window_counts(sliding(4, strides, padding, dilations=rates), sizes[1:3], window)
    return (sizes[0], *counts, merge_size(sizes[3], channels, "the channels of the input and of the filter"))


@shape_rule("Dilation2DBackpropInput")
def dilation_input_gradient(x: Fact, filters: Fact, gradient: Fact) -> Result:
    return with_rank(x, 4)


@shape_rule("Dilation2DBackpropFilter")
def dilation_filter_gradient(x: Fact, filters: Fact, gradient: Fact) -> Result:
    return with_rank(filters, 3, "the filter")
