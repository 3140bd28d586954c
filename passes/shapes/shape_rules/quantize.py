"""Conversions to, from and between quantised types."""

from graphdef.ir.ops.axes import normalize_axis
from graphdef.passes.shapes.facts import Fact
from graphdef.passes.shapes.registry import shape_rule
from graphdef.passes.shapes.shape_rules._common import Result, merged_sizes, shape_like
from graphdef.passes.shapes.sizes import merge


@shape_rule("QuantizeV2")
def quantize(x: Fact, low: Fact, high: Fact, *, axis: int) -> list[Result]:
    if axis == -1:
        return [shape_like(x), (), ()]
    ranges = merge(
        (None if x.sizes is None else x.sizes[normalize_axis(axis, len(x.sizes))],), merged_sizes([low, high])
    )
    return [shape_like(x), ranges, ranges]


@shape_rule("Dequantize")
def dequantize(x: Fact, low: Fact, high: Fact) -> Result:
    return shape_like(x)


@shape_rule("RequantizationRange")
def requantization_range(x: Fact, low: Fact, high: Fact) -> list[Result]:
    return [(), ()]


@shape_rule("Requantize", "QuantizeDownAndShrinkRange", "QuantizedRelu", "QuantizedRelu6")
def with_new_range(x: Fact, *others: Fact) -> list[Result]:
    return [shape_like(x), (), ()]
