"""Telling whether the rows of a result may differ in shape, by asking shape inference."""

from collections.abc import Sequence

from graphdef.ir.graph import Graph
from graphdef.ir.node import Node
from graphdef.ir.ops.traits import CALLS
from graphdef.ir.refs import producer
from graphdef.passes.batching.operand import Operand
from graphdef.passes.shapes.facts import Fact
from graphdef.passes.shapes.inference import Shapes
from graphdef.passes.shapes.sizes import Symbol

# Large enough for most windows, and divisible by the usual blocks.
_TRIAL_SIZE = 24
_TRIAL_RANKS = (2, 3, 4, 1, 5)


def sized_by_shapes(shapes: Shapes, node: Node, operands: Sequence[Operand]) -> bool:
    """Whether the shapes of a node's results follow from those of its inputs, which all rows share.

    Unknown sizes of the inputs are made up. A size that inference still cannot tell may depend on values.
    """
    has_unknown_rank = any(x.rank is None for x in operands)
    for rank in _TRIAL_RANKS if has_unknown_rank else _TRIAL_RANKS[:1]:
        results = shapes.infer_node(node, [_made_up(x, rank) for x in operands])
        if all(fact.shape is not None and None not in fact.shape for fact in results):
            return True
    return False


def is_last_call(graph: Graph, node: Node) -> bool:
    """Whether it is a call whose results are only handed out, so that their rows must have one shape anyway."""
    pending = [node]
    for each in pending:
        readers = [reader for reader in graph.consumers[each.name] if each.name in map(producer, reader.inputs)]
        if any(reader.op != "Identity" for reader in readers):
            return False
        pending += readers
    return node.op in CALLS or node.op in graph.functions


def _made_up(x: Operand, rank: int) -> Fact:
    if x.value is not None:
        return x.fact
    if x.fact.partial is not None:
        items = [_TRIAL_SIZE if isinstance(item, Symbol) else item for item in x.fact.partial]
        return Fact.of_items(items, x.dtype, scalar=x.rank == 0)
    dims = (None,) * rank if x.shape is None else x.shape
    return Fact(x.dtype, [_TRIAL_SIZE if size is None else size for size in dims], content=x.fact.content)
