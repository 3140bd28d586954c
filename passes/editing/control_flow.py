"""What edits must know about TensorFlow 1's loops and branches."""

from graphdef.ir.analysis.frames import nodes_in_loops
from graphdef.ir.analysis.lowering import may_be_lowered
from graphdef.ir.errors import GraphError
from graphdef.ir.graph import Graph
from graphdef.ir.node import Node
from graphdef.ir.ops.traits import MERGES, SWITCHES
from graphdef.ir.refs import producer


def with_whole_loops(before: Graph, after: Graph) -> Graph:
    """`after`, unless the edit broke a loop."""
    try:
        was_inside = nodes_in_loops(before)
    except GraphError:  # The edit is not to blame.
        return after
    try:
        inside = nodes_in_loops(after)
    except GraphError as error:
        raise GraphError(f"the edit would break a loop: {error}") from None
    stuck_before = was_inside.intersection(map(producer, before.outputs.values()))
    for name in map(producer, after.outputs.values()):
        if name in inside and name not in stuck_before:
            raise GraphError(f"the output {name!r} would be inside a loop, where it cannot be fetched")
    return after


def is_branch_marker(graph: Graph, node: Node) -> bool:
    """Whether this is one of the copies of its predicate that tf.cond makes, whether or not a branch needs them."""
    if node.op != "Identity" or len(node.inputs) != 1:
        return False
    source = graph.nodes.get(producer(node.inputs[0]))
    switches_on_itself = source is not None and source.op in SWITCHES and len(set(source.inputs)) == 1
    return switches_on_itself or node.name.endswith("/pred_id")


def steers_a_branch(graph: Graph, node: Node, source: str, controls: tuple[str, ...]) -> bool:
    """Whether a branch would run untaken if the node's readers took over its source and its control edges.

    A control edge from a Switch is live on both sides, and one into a Merge does not pick the input.
    """
    origin = graph.nodes.get(producer(source))
    if origin is not None and origin.op in SWITCHES and _is_awaited(graph, node):
        return True
    return bool(controls) and any(reader.op in MERGES for reader in graph.consumers[node.name])


def picks_a_part(graph: Graph, node: Node, source: str, controls: tuple[str, ...]) -> bool:
    """Whether the node ties a control edge to one result, or one input, of a node that TensorFlow may take apart."""
    origin = graph.nodes.get(producer(source))
    if origin is not None and may_be_lowered(origin, graph.library) and _is_awaited(graph, node):
        return True
    readers = graph.consumers[node.name] if controls else ()
    return any(may_be_lowered(reader, graph.library) and node.name in reader.inputs for reader in readers)


def _is_awaited(graph: Graph, node: Node) -> bool:
    return any(node.name in reader.control_inputs for reader in graph.consumers[node.name])
