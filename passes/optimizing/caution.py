"""Taking from a graph what passes may assume, but an Interpreter that runs their result unchecked may not."""

from collections.abc import Callable, Sequence

from graphdef.ir.analysis.jumps import nodes_before_jumps
from graphdef.ir.graph import Graph
from graphdef.ir.node import Node
from graphdef.ir.ops.traits import AFFINE, DIVISIONS, VARIABLES
from graphdef.ir.shape import Shape
from graphdef.passes.optimizing.rewrites.weights import KEEP_ROUNDING_ATTR


def with_open_shapes(graph: Graph) -> Graph:
    """Forget the shapes that variables declare. A run with other feeds and fetches may assign them any other."""
    return _changed(graph, lambda nodes: [node.with_attrs(shape=Shape(None)) for node in nodes if node.op in VARIABLES])


def with_kept_roundings(graph: Graph) -> Graph:
    """Mark the arithmetic whose exact result shows, which must then not be folded into weights.

    That is what a Floor or the like reads, and a division by one number: 41 / 41 is 1, but 41 * (1 / 41) is less.
    """
    return _changed(graph, _marked)


def _marked(nodes: Sequence[Node]) -> list[Node]:
    numbers = {node.name for node in nodes if node.op == "Const" and _is_one_number(node)}
    sharp = nodes_before_jumps(nodes)
    sharp |= {
        node.name
        for node in nodes
        if node.op in DIVISIONS and any(ref.partition(":")[0] in numbers for ref in node.inputs[1:])
    }
    scalings = [node for node in nodes if node.name in sharp and node.op in AFFINE]
    return [node.with_attrs(**{KEEP_ROUNDING_ATTR: True}) for node in scalings]


def _is_one_number(constant: Node) -> bool:
    return all(size == 1 for size in getattr(constant.attrs.get("value"), "shape", ()))


def _changed(graph: Graph, change: Callable[[Sequence[Node]], list[Node]]) -> Graph:
    """`change` gives new versions of some of the nodes of the main graph, or of one function."""
    functions = []
    for function in graph.functions.values():
        if new := {node.name: node for node in change(function.node_list)}:
            functions.append(function.replace(node_list=tuple(new.get(node.name, node) for node in function.node_list)))
    return graph.with_nodes(change(graph.node_list)).with_functions(functions)
