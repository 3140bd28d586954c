"""Rounding floats to what quantisation would leave of them."""

from graphdef.passes.shapes.facts import Fact
from graphdef.passes.shapes.registry import shape_rule
from graphdef.passes.shapes.shape_rules._common import Result, common_shape, merged_sizes, shape_like
from graphdef.passes.shapes.sizes import merge


@shape_rule("FakeQuantWithMinMaxVars", "FakeQuantWithMinMaxVarsPerChannel", "QuantizeAndDequantize")
@shape_rule("QuantizeAndDequantizeV2", "QuantizeAndDequantizeV3", "QuantizeAndDequantizeV4")
def rounded(x: Fact, *others: Fact) -> Result:
    return shape_like(x)


@shape_rule("FakeQuantWithMinMaxVarsGradient")
def gradient_for_one_range(gradient: Fact, x: Fact, low: Fact, high: Fact) -> list[Result]:
    return [common_shape([x, gradient]), (), ()]


@shape_rule("FakeQuantWithMinMaxVarsPerChannelGradient")
def gradient_for_each_channel(gradient: Fact, x: Fact, low: Fact, high: Fact) -> list[Result]:
    sizes = merged_sizes([x, gradient])
    ranges = merge(
        merged_sizes([low, high]), sizes[-1:] if sizes else (None,), "the shapes of the channels and the ranges"
    )
    return [common_shape([x, gradient]), ranges, ranges]


@shape_rule("QuantizeAndDequantizeV4Grad")
def gradient_for_ranges(gradient: Fact, x: Fact, low: Fact, high: Fact) -> list[Result]:
    return [common_shape([x, gradient]), *[common_shape([low, high])] * 2]
