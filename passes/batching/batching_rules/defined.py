"""Users' ops that are defined by a graph of other ops."""

from graphdef.ir.node import Node
from graphdef.ir.ops import traits
from graphdef.passes.batching.batching_rules.functional import call_by_name
from graphdef.passes.batching.builder import BatchBuilder
from graphdef.passes.batching.operand import Operand
from graphdef.passes.batching.registry import batching_rule


@batching_rule(traits.DEFINED)
def by_definition(build: BatchBuilder, node: Node, *arguments: Operand | list[Operand]) -> list[Operand]:
    return call_by_name(
        build, node, *(x for given in arguments for x in (given if isinstance(given, list) else [given]))
    )
