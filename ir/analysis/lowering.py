"""Which nodes TensorFlow takes apart before it runs a graph.

It *lowers* a marked If, Case or While to Switch and Merge, and may put a function's body in the place of a call. Each
result of such a node then needs only the inputs and effects that it is computed from, and a control edge from the node
waits for its functions' `control_ret` alone.
"""

from graphdef.ir.analysis.order import ancestors
from graphdef.ir.dtypes import DType
from graphdef.ir.graph import Graph
from graphdef.ir.library import Library
from graphdef.ir.node import Node
from graphdef.ir.ops.effects import UNOBSERVABLE
from graphdef.ir.ops.traits import CALLS, FUNCTIONAL_CONTROL_FLOW, SWITCHES

LOWER_CONTROL_FLOW = "_lower_using_switch_merge"
LOWER_CALL = "_lower_as_multi_device_function"


def is_lowered(node: Node) -> bool:
    """Whether the node asks to be taken apart."""
    return node.attrs.get(LOWER_CONTROL_FLOW if node.op in FUNCTIONAL_CONTROL_FLOW else LOWER_CALL) is True


def is_call(node: Node, library: Library) -> bool:
    return node.op in CALLS or node.op in library.functions


def may_be_lowered(node: Node, library: Library) -> bool:
    """Whether the node asks for it, or is a call: `tf.function` inlines those, and a session does if it is told to."""
    if is_call(node, library):
        return not any(library.functions[name].attrs.get("_noinline") is True for name in library.callees(node))
    return node.op in FUNCTIONAL_CONTROL_FLOW and is_lowered(node)


def count_strict_inputs(node: Node) -> int:
    """How many leading inputs each part of a lowered node waits for: a predicate, an index, or a loop's counter."""
    dtypes = node.attrs.get("T")
    # A resource may go round a loop, and then what reads it there waits for nothing else.
    return int(node.op in FUNCTIONAL_CONTROL_FLOW and not (type(dtypes) is tuple and DType.resource in dtypes))


def has_effect(node: Node, library: Library) -> bool:
    """Whether it may matter that the node runs even if nothing reads it."""
    return library.effects(node) not in UNOBSERVABLE


def needed_nodes(graph: Graph) -> list[Node]:
    """What the outputs need, what a function among the initialisers does, and all that is in the functions of those."""
    library, nodes = graph.library, graph.nodes
    calls = [name for name in ancestors(nodes, graph.init) if any(library.callees(nodes[name]))]
    found = [nodes[name] for name in ancestors(nodes, [*graph.outputs.values(), *calls])]
    seen: set[str] = set()
    for node in found:
        for name in set(library.callees(node)) - seen:
            seen.add(name)
            found += library.functions[name].node_list
    return found


def lowering_may_show(graph: Graph) -> bool:
    """Whether some node may be taken apart, and there is an effect or a Switch for that to show in."""
    library = graph.library
    nodes = needed_nodes(graph) if library.function_list else []
    if not any(may_be_lowered(node, library) for node in nodes):
        return False
    return any(node.op in SWITCHES or has_effect(node, library) for node in nodes)
