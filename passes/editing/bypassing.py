"""Taking nodes out from between their inputs and their readers."""

from graphdef.ir.analysis.order import execution_order
from graphdef.ir.collector import collector_paused
from graphdef.ir.errors import GraphError
from graphdef.ir.graph import Graph
from graphdef.ir.node import Node
from graphdef.ir.ops.traits import MERGES, NEXT_ITERATIONS
from graphdef.ir.refs import Ref, producer, split_ref
from graphdef.passes.editing.arguments import require_editable
from graphdef.passes.editing.control_flow import picks_a_part, steers_a_branch, with_whole_loops
from graphdef.passes.editing.cutting import without_orphans
from graphdef.passes.editing.selection import Selection, select


@collector_paused()
def bypass_nodes(graph: Graph, nodes: Selection) -> Graph:
    """Remove these nodes, and let their readers read the first input of the same type instead.

    One that is an output, or that ties others to a branch or to a part of an If, a loop or a call, becomes an Identity.
    """
    require_editable(graph)
    picked = select(graph, nodes)
    if not picked:
        return graph
    _refuse_later_outputs(graph, picked)
    moves: dict[Ref, Ref] = {}
    waits: dict[str, tuple[str, ...]] = {}  # The control inputs of each node that goes, for its readers to take over.
    changed = []
    for node in execution_order(graph.nodes):
        if node.name not in picked and waits.keys().isdisjoint(node.predecessors):
            continue
        inputs = [moves.get(ref, ref) for ref in node.inputs]
        controls = _inherited_controls(node, moves, waits)
        if node.name not in picked:
            changed.append(node.replace(inputs=inputs, control_inputs=controls))
            continue
        index = _passed_input(graph, node)
        must_stay = node.name in graph.interface_nodes
        if index is None:
            if must_stay:
                changed.append(Node(node.name, "NoOp", (), controls, node.device))
            else:
                waits[node.name] = controls
        elif must_stay or any(ties(graph, node, inputs[index], controls) for ties in (steers_a_branch, picks_a_part)):
            dtype = graph.dtype_of(node.inputs[index])
            changed.append(Node(node.name, "Identity", [inputs[index]], controls, node.device, {"T": dtype}))
        else:
            moves[node.name] = inputs[index]
            waits[node.name] = controls
    new = {node.name: node for node in changed}
    after = graph.replace(node_list=[new.get(node.name, node) for node in graph.node_list if node.name not in waits])
    return with_whole_loops(graph, without_orphans(graph, after))


def _refuse_later_outputs(graph: Graph, picked: set[str]) -> None:
    read = [ref for node in graph.node_list for ref in node.inputs]
    for name, port in map(split_ref, (*read, *graph.outputs.values())):
        if port and name in picked:
            node = graph.describe(graph.nodes[name])
            raise GraphError(f"{node} cannot be bypassed: more than its first output is read")


def _inherited_controls(node: Node, moves: dict[Ref, Ref], waits: dict[str, tuple[str, ...]]) -> tuple[str, ...]:
    controls: list[str] = []
    for name in map(producer, node.inputs):
        controls += waits.get(name, ())
    for name in node.control_inputs:
        controls += waits.get(name, (name,))
        if name in moves:
            controls.append(producer(moves[name]))
    return tuple(dict.fromkeys(controls))


def _passed_input(graph: Graph, node: Node) -> int | None:
    """Which input stands in for the node's first output; None if it has no output."""
    if node.op in MERGES | NEXT_ITERATIONS:
        raise GraphError(f"{graph.describe(node)} cannot be bypassed: it joins the paths of a branch or a loop")
    dtypes = graph.output_dtypes(node)
    if dtypes == ():
        return None
    for index, ref in enumerate(node.inputs):
        if dtypes is None or graph.dtype_of(ref) in (dtypes[0], None):
            return index
    raise GraphError(f"{graph.describe(node)} cannot be bypassed: it has no input of the type that it gives")
