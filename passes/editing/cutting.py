"""Taking parts out of a graph."""

from collections.abc import Iterable, Mapping

from graphdef.ir.errors import GraphError
from graphdef.ir.frozen import FrozenDict
from graphdef.ir.graph import Graph
from graphdef.ir.names import NameUniquer
from graphdef.ir.node import PLACEHOLDER_OPS, Node
from graphdef.ir.order import MERGE_OPS, NEXT_ITERATION_OPS, ancestors, execution_order
from graphdef.ir.reachability import keeping_only, without_dead_nodes, without_unused_functions
from graphdef.ir.refs import Ref, producer, to_ref
from graphdef.ir.rewiring import redirect, with_node_names
from graphdef.ir.shape import Shape
from graphdef.passes.editing.selection import Selection, select
from graphdef.passes.shapes import infer_shapes


def extract(graph: Graph, inputs: Iterable[str] | None = None, outputs: Iterable[str] | None = None) -> Graph:
    """The part between these tensors. Each input becomes a placeholder of its inferred type and shape.

    Other inputs of the graph stay where the part needs them.
    """
    graph = graph.with_io(outputs=outputs)
    given = graph.with_io(inputs).inputs
    cuts = [ref for ref in dict.fromkeys(map(to_ref, given.values())) if graph.nodes[producer(ref)].op != "Placeholder"]
    names, facts = NameUniquer(taken=graph.nodes), infer_shapes(graph) if cuts else {}
    moves, placeholders = {ref: names.unique(ref) for ref in cuts}, []
    for ref, name in moves.items():
        if facts[ref].dtype is None:
            raise GraphError(f"the type of {ref!r} is unknown, so it cannot become a placeholder")
        placeholders.append(
            Node(name, "Placeholder", attrs={"dtype": facts[ref].dtype, "shape": Shape(facts[ref].shape)})
        )
    part = redirect(graph, moves, control_edges=True, interface=True)
    part = part.replace(node_list=(*placeholders, *part.node_list))
    needed = ancestors(part.nodes, part.outputs.values())
    new_inputs = {key: moves.get(to_ref(ref), ref) for key, ref in given.items()} if inputs is not None else {}
    for key, ref in new_inputs.items():
        if producer(ref) not in needed:
            raise GraphError(f"no output depends on the input {key!r}")
    others = {
        k: r
        for k, r in part.inputs.items()
        if producer(r) in needed and to_ref(r) not in map(to_ref, new_inputs.values())
    }
    has_state = any(part.library.is_stateful(part.nodes[name]) for name in needed)
    part = part.with_io({**new_inputs, **others}, init=None if has_state else ())
    part = without_unused_functions(without_dead_nodes(part))
    return with_node_names(part, {new: old for old, new in moves.items() if ":" not in old and old not in part.nodes})


def remove_nodes(graph: Graph, nodes: Selection) -> Graph:
    """Remove these nodes, all that read from them, and what only those needed. A control edge just goes.

    Where an output is removed, the computed tensors that led to it and that nothing else reads become outputs.
    """
    gone = descendants(graph, select(graph, nodes))
    if not gone:
        return graph
    lost = {producer(ref) for ref in graph.outputs.values()} & gone
    outputs = {**_outside(graph.outputs, gone), **{ref: ref for ref in _loose_ends(graph, gone, lost)}}
    rest = graph.replace(
        node_list=[_without_controls(node, gone) for node in graph.node_list if node.name not in gone],
        declared_inputs=_outside(graph.inputs, gone),
        declared_outputs=FrozenDict(outputs),
        declared_init=tuple(name for name in graph.init if name not in gone),
    )
    return without_orphans(graph, rest)


def descendants(graph: Graph, roots: Iterable[str]) -> set[str]:
    """The roots' nodes and all that are computed from them. Control edges do not count."""
    readers: dict[str, list[str]] = {}
    for node in graph.node_list:
        for ref in node.inputs:
            readers.setdefault(producer(ref), []).append(node.name)
    found, pending = set(), list(map(producer, roots))
    for name in pending:
        if name not in found:
            found.add(name)
            pending += readers.get(name, ())
    return found


def _loose_ends(graph: Graph, gone: set[str], lost: set[str]) -> list[Ref]:
    behind_lost = ancestors(graph.nodes, lost) & gone
    computed = descendants(graph, graph.inputs.values())
    refs = (ref for node in graph.node_list if node.name in behind_lost for ref in node.inputs)
    return [
        ref
        for ref in refs
        if (name := producer(ref)) in computed
        and name not in gone
        and graph.nodes[name].op not in PLACEHOLDER_OPS
        and all(reader.name in gone for reader in graph.consumers[name])
    ]


def _outside(interface: Mapping[str, str], gone: set[str]) -> FrozenDict[str, str]:
    return FrozenDict({key: ref for key, ref in interface.items() if producer(ref) not in gone})


def _without_controls(node: Node, gone: set[str]) -> Node:
    if gone.isdisjoint(node.control_inputs):
        return node
    return node.replace(control_inputs=[name for name in node.control_inputs if name not in gone])


def without_orphans(before: Graph, after: Graph) -> Graph:
    """`after` without the nodes, inputs too, that an edit left unread. What was unread before it stays."""
    was_unread = [node.name for node in before.node_list if not before.consumers[node.name]]
    kept = ancestors(after.nodes, [*after.outputs.values(), *after.init, *was_unread])
    inputs = _outside(after.inputs, after.nodes.keys() - kept)
    return keeping_only(after.replace(declared_inputs=inputs), kept)


def bypass_nodes(graph: Graph, nodes: Selection) -> Graph:
    """Remove these nodes, and let their readers read the first input of the same type instead.

    One that is an output becomes an Identity, so that the name stays.
    """
    picked = select(graph, nodes)
    moves: dict[Ref, Ref] = {}
    waits: dict[str, tuple[str, ...]] = {}
    kept = []
    for node in execution_order(graph.nodes):
        inherited = [c for name in map(producer, node.inputs) for c in waits.get(name, ())]
        for name in node.control_inputs:
            inherited += (
                [*waits[name], *([producer(moves[name])] if name in moves else [])] if name in waits else [name]
            )
        inputs, controls = tuple(moves.get(ref, ref) for ref in node.inputs), tuple(dict.fromkeys(inherited))
        if node.name not in picked:
            kept += [node.replace(inputs=inputs, control_inputs=controls)] if picked & {*node.predecessors} else []
            continue
        index = _passed_input(graph, node)
        if node.name in graph.interface_nodes:
            identity = Node(node.name, "NoOp", (), controls, node.device)
            if index is not None:
                identity = identity.replace(
                    op="Identity", inputs=[inputs[index]], attrs={"T": graph.dtype_of(node.inputs[index])}
                )
            kept.append(identity)
        else:
            moves |= {} if index is None else {node.name: inputs[index]}
            waits[node.name] = controls
    return without_orphans(graph, graph.with_nodes(kept).without_nodes(waits)) if picked else graph


def _passed_input(graph: Graph, node: Node) -> int | None:
    """Which input stands in for the node's first output; None if it has no output."""
    reads = (ref for reader in graph.consumers[node.name] for ref in reader.inputs)
    if any(ref.startswith(f"{node.name}:") for ref in (*reads, *map(to_ref, graph.outputs.values()))):
        raise GraphError(f"{graph.describe(node)} cannot be bypassed: more than its first output is read")
    if node.op in MERGE_OPS | NEXT_ITERATION_OPS:
        raise GraphError(f"{graph.describe(node)} cannot be bypassed: it joins the paths of a branch or a loop")
    dtypes = graph.output_dtypes(node)
    if dtypes == ():
        return None
    for index, ref in enumerate(node.inputs):
        if dtypes is None or graph.dtype_of(ref) in (dtypes[0], None):
            return index
    raise GraphError(f"{graph.describe(node)} cannot be bypassed: it has no input of the type that it gives")
