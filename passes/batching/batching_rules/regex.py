"""Regular expressions."""

from graphdef.ir.node import Node
from graphdef.ir.refs import Ref
from graphdef.passes.batching.batching_rules._common import on_leading_axes
from graphdef.passes.batching.builder import BatchBuilder
from graphdef.passes.batching.operand import Operand
from graphdef.passes.batching.registry import batching_rule


@batching_rule("RegexFullMatch", "RegexReplace")
def with_pattern(build: BatchBuilder, node: Node, x: Operand, *patterns: Operand) -> Ref:
    return on_leading_axes(build, node, [x], patterns)
