"""Ops on each element of one tensor."""

from graphdef.ir.node import Node
from graphdef.ir.ops import traits
from graphdef.ir.refs import Ref
from graphdef.passes.batching.builder import BatchBuilder
from graphdef.passes.batching.operand import Operand
from graphdef.passes.batching.registry import batching_rule


@batching_rule(traits.UNARY_ELEMENTWISE, "_UnaryOpsComposition", "DataFormatDimMap")
def elementwise(build: BatchBuilder, node: Node, x: Operand) -> Ref:
    return build.like(node, x.ref)
