"""Elementwise ops of one input."""

from graphdef.ir.ops import traits
from graphdef.passes.shapes.facts import Fact
from graphdef.passes.shapes.registry import shape_rule
from graphdef.passes.shapes.shape_rules._common import Result


@shape_rule(traits.UNARY_ELEMENTWISE, "_UnaryOpsComposition")
def elementwise(x: Fact) -> Result:
    return x.like(x.dtype)
