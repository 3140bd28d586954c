"""Ops that take a regular expression as an input."""

from graphdef.passes.shapes.facts import Fact
from graphdef.passes.shapes.registry import shape_rule
from graphdef.passes.shapes.shape_rules._common import Result, shape_like


@shape_rule("RegexFullMatch", "RegexReplace")
def each_string(x: Fact, *patterns: Fact) -> Result:
    return shape_like(x)
