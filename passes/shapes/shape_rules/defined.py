"""Users' ops that are defined by a graph of other ops."""

from graphdef.ir.node import Node
from graphdef.ir.ops import traits
from graphdef.passes.shapes.calls import InferenceContext
from graphdef.passes.shapes.facts import Fact
from graphdef.passes.shapes.registry import shape_rule


@shape_rule(traits.DEFINED)
def by_definition(*arguments: Fact | list[Fact], node: Node, context: InferenceContext) -> list[Fact]:
    inputs = [x for given in arguments for x in (given if isinstance(given, list) else [given])]
    return context.call(node.op, node.attrs, inputs)
