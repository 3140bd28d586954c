"""Taking parts out of a graph."""

from collections.abc import Iterable, Mapping

from graphdef.ir.analysis.order import ancestors
from graphdef.ir.analysis.reachability import keeping_only, without_unused_functions
from graphdef.ir.collector import collector_paused
from graphdef.ir.errors import GraphError
from graphdef.ir.frozen import FrozenDict
from graphdef.ir.graph import Graph, require_graph
from graphdef.ir.names import NameUniquer
from graphdef.ir.node import Node
from graphdef.ir.ops.traits import PLACEHOLDERS
from graphdef.ir.refs import Ref, producer, to_ref
from graphdef.ir.rewiring import redirect, with_node_names
from graphdef.passes.editing.arguments import require_editable
from graphdef.passes.editing.control_flow import with_whole_loops
from graphdef.passes.editing.placeholders import with_dims
from graphdef.passes.editing.selection import Selection, select
from graphdef.passes.shapes import infer_shapes


@collector_paused()
def extract(graph: Graph, inputs: Iterable[str] | None = None, outputs: Iterable[str] | None = None) -> Graph:
    """The part between these tensors. Each input becomes a placeholder of its inferred type and shape.

    Other inputs of the graph stay where the part needs them. An `Identity` that the outputs do not read stands for
    the tensor that it copies.
    """
    require_editable(graph)
    whole = graph.with_io(outputs=outputs)
    named = {} if inputs is None else whole.with_io(inputs).inputs
    whole = _read_through_copies(whole, named.values())
    cuts = _cuts(whole, named)
    names = NameUniquer(taken=graph.nodes)
    moves = {ref: names.unique(ref) for ref in cuts}
    part = redirect(whole, moves, control_edges=True, interface=True)
    part = part.replace(node_list=(*_placeholders(whole, moves), *part.node_list))

    needed = ancestors(part.nodes, part.outputs.values())
    new_inputs = {key: moves.get(to_ref(ref), ref) for key, ref in named.items()}
    for key, ref in new_inputs.items():
        if producer(ref) not in needed:
            raise GraphError(f"no output depends on the input {key!r}")
    fed = set(map(to_ref, new_inputs.values()))
    others = {key: ref for key, ref in part.inputs.items() if producer(ref) in needed and to_ref(ref) not in fed}
    has_state = any(part.library.is_stateful(part.nodes[name]) for name in needed)
    part = part.with_io({**new_inputs, **others}, init=None if has_state else ())
    needed |= ancestors(part.nodes, part.init)
    part = without_unused_functions(part if len(needed) == len(part.node_list) else keeping_only(part, needed))

    freed = {new: old for old, new in moves.items() if ":" not in old and old not in part.nodes}
    return with_whole_loops(graph, with_node_names(part, freed))


def _read_through_copies(graph: Graph, inputs: Iterable[str]) -> Graph:
    """`optimize` leaves an output's name on an `Identity` beside the other readers of its tensor."""
    refs = set(map(to_ref, inputs))
    copies = [graph.nodes[ref] for ref in sorted(refs) if ref in graph.nodes and graph.nodes[ref].op == "Identity"]
    needed = ancestors(graph.nodes, graph.outputs.values()) if copies else ()
    unread = [node for node in copies if node.name not in needed and len(node.inputs) == 1]
    moves = {node.inputs[0]: node.name for node in unread if node.inputs[0] not in refs}
    return redirect(graph, moves, control_edges=True, interface=False).with_nodes(unread) if moves else graph


def _cuts(graph: Graph, named: Mapping[str, str]) -> list[Ref]:
    """The tensors that become placeholders. An input keeps its default value unless it is named."""
    refs, stay = (named.values(), {"Placeholder"}) if named else (graph.inputs.values(), set(PLACEHOLDERS))
    return [ref for ref in dict.fromkeys(map(to_ref, refs)) if graph.nodes[producer(ref)].op not in stay]


def _placeholders(graph: Graph, names: Mapping[Ref, str]) -> list[Node]:
    if not names:
        return []
    facts, placeholders = infer_shapes(graph), []
    for ref, name in names.items():
        fact = facts[ref]
        if fact.dtype is None:
            raise GraphError(f"the type of {ref!r} is unknown, so it cannot become a placeholder")
        placeholders.append(with_dims(graph, Node(name, "Placeholder", attrs={"dtype": fact.dtype}), fact.shape))
    return placeholders


def remove_nodes(graph: Graph, nodes: Selection) -> Graph:
    """Remove these nodes, all that read from them, and what only those needed. A control edge just goes.

    Where an output is removed, the computed tensors that led to it and that nothing else reads become outputs.
    """
    require_graph(graph)
    gone = descendants(graph, select(graph, nodes))
    if not gone:
        return graph
    lost = {producer(ref) for ref in graph.outputs.values()} & gone
    outputs = {**_outside(graph.outputs, gone), **{ref: ref for ref in _loose_ends(graph, gone, lost)}}
    rest = graph.replace(
        node_list=[without_controls(node, gone) for node in graph.node_list if node.name not in gone],
        declared_inputs=_outside(graph.inputs, gone),
        declared_outputs=FrozenDict(outputs),
        declared_init=tuple(name for name in graph.init if name not in gone),
    )
    rest = without_orphans(graph, rest)
    if not rest.node_list:
        raise GraphError("no node would be left, as all that read a removed node go with it. Bypass it to keep them.")
    return with_whole_loops(graph, rest)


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

    def is_loose(name: str) -> bool:
        if name in gone or name not in computed or graph.nodes[name].op in PLACEHOLDERS:
            return False
        return all(reader.name in gone for reader in graph.consumers[name])

    refs = dict.fromkeys(ref for node in graph.node_list if node.name in behind_lost for ref in node.inputs)
    return [ref for ref in refs if is_loose(producer(ref))]


def _outside(interface: Mapping[str, str], gone: set[str]) -> FrozenDict[str, str]:
    return FrozenDict({key: ref for key, ref in interface.items() if producer(ref) not in gone})


def without_controls(node: Node, gone: set[str]) -> Node:
    if gone.isdisjoint(node.control_inputs):
        return node
    return node.replace(control_inputs=[name for name in node.control_inputs if name not in gone])


def without_orphans(before: Graph, after: Graph) -> Graph:
    """`after` without the nodes, inputs too, that an edit left unread. What was unread before it stays."""
    read = {name for node in before.node_list for name in node.predecessors}
    was_unread = [node.name for node in before.node_list if node.name not in read]
    kept = ancestors(after.nodes, [*after.outputs.values(), *after.init, *was_unread])
    fed = set(map(producer, after.inputs.values()))
    inputs = _outside(after.inputs, {name for name in fed - kept if name in after.nodes})
    return keeping_only(after.replace(declared_inputs=inputs), kept)
