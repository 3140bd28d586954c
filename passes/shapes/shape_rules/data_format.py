"""Ops that translate axes between data formats."""

from graphdef.passes.shapes.facts import Fact
from graphdef.passes.shapes.registry import shape_rule
from graphdef.passes.shapes.shape_rules._common import Result, shape_like


@shape_rule("DataFormatDimMap", "DataFormatVecPermute")
def translate(x: Fact) -> Result:
    return shape_like(x)
