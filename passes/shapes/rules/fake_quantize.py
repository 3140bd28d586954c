"""Rounding floats to what quantisation would leave of them."""

from graphdef.passes.shapes.facts import Fact
from graphdef.passes.shapes.registry import shape_rule
from graphdef.passes.shapes.rules._common import Result, common_shape, shape_like


@shape_rule("FakeQuantWithMinMaxVars", "FakeQuantWithMinMaxVarsPerChannel", "QuantizeAndDequantize")
@shape_rule("QuantizeAndDequantizeV2", "QuantizeAndDequantizeV3", "QuantizeAndDequantizeV4")
def rounded(x: Fact, *others: Fact) -> Result:
    return shape_like(x)


@shape_rule("FakeQuantWithMinMaxVarsGradient")
def gradient_for_one_range(gradient: Fact, x: Fact, low: Fact, high: Fact) -> list[Result]:
    return [common_shape([x, gradient]), (), ()]


@shape_rule("FakeQuantWithMinMaxVarsPerChannelGradient", "QuantizeAndDequantizeV4Grad")
def gradient_for_ranges(gradient: Fact, x: Fact, low: Fact, high: Fact) -> list[Result]:
    return [common_shape([x, gradient]), shape_like(low), shape_like(high)]
