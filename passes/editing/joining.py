"""Putting one graph into another."""

from collections.abc import Mapping

import attrs

from graphdef.ir.analysis.frames import nodes_in_loops
from graphdef.ir.analysis.order import execution_order
from graphdef.ir.errors import GraphError
from graphdef.ir.graph import INIT_NODE, Graph
from graphdef.ir.library import Library
from graphdef.ir.names import NameUniquer
from graphdef.ir.node import Node
from graphdef.ir.ops.signatures import op_names
from graphdef.ir.ops.traits import PLACEHOLDERS
from graphdef.ir.refs import Ref, producer, to_ref
from graphdef.ir.rewiring import redirect
from graphdef.ir.shape import dims_compatible, format_dims
from graphdef.passes.editing.arguments import require_editable, require_mapping
from graphdef.passes.editing.control_flow import with_whole_loops
from graphdef.passes.editing.cutting import without_orphans
from graphdef.passes.editing.function_renaming import rename_functions
from graphdef.passes.editing.naming import with_public_names
from graphdef.passes.editing.placeholders import with_placeholders_for
from graphdef.passes.editing.shared_state import state_names, with_own_state
from graphdef.passes.shapes import infer_shapes


def join(first: Graph, second: Graph, connections: Mapping[str, str] | None = None) -> Graph:
    """One graph in which `connections` maps inputs of `second` to the tensors of `first` that feed them.

    By default the only output feeds the only input. The result has the inputs and outputs that are not connected.
    Nodes, functions, loops, variables, tables and queues of `second` get other names where `first` has theirs.
    """
    require_editable(first, second)
    if connections is None:
        connections = _only_connection(first, second)
    require_mapping(connections, "connections")
    merged, added = _merge(first, second, connections)
    consumed = set(map(first.fetch_ref, connections.values()))
    outputs = {key: ref for key, ref in first.outputs.items() if to_ref(ref) not in consumed}
    return with_whole_loops(first, merged.with_io(outputs=_united(outputs, added.outputs)))


def replace_subgraph(
    graph: Graph, replacement: Graph, *, inputs: Mapping[str, str], outputs: Mapping[str, str]
) -> Graph:
    """Compute some tensors with `replacement` instead, and remove what is then unused.

    Both mappings go from names in `replacement` to tensors of `graph`: those that feed it, and those that it replaces.
    """
    require_editable(graph, replacement)
    require_mapping(inputs, "inputs")
    require_mapping(outputs, "outputs")
    replacement = replacement.with_io(outputs={name: replacement.fetch_ref(name) for name in outputs})
    merged, added = _merge(graph, replacement, inputs)
    replaced = map(graph.fetch_ref, outputs.values())
    moves = dict(zip(replaced, map(to_ref, added.outputs.values()), strict=True))
    _check_fit(graph, merged, moves)
    # The replacement may read the very tensor that it replaces, so only the old nodes move over.
    rewired = redirect(graph, moves, control_edges=True)
    result = merged.with_nodes(node for node in rewired.node_list if node is not graph.nodes[node.name])
    result = _with_moved_outputs(result, moves, still_read=set(map(graph.fetch_ref, inputs.values())))
    result = without_orphans(graph, result)
    execution_order(result.nodes)  # It raises if an input of the replacement comes after one of its outputs.
    return with_whole_loops(graph, result)


def _with_moved_outputs(graph: Graph, moves: Mapping[Ref, Ref], still_read: set[Ref]) -> Graph:
    """A replaced output becomes an Identity where it can, so that a saved file has it under its old name."""
    outputs, identities = dict(graph.outputs), []
    for key, ref in graph.outputs.items():
        old = to_ref(ref)
        if old not in moves:
            continue
        is_whole_node = len(graph.output_dtypes(graph.nodes[producer(old)]) or ()) == 1
        if is_whole_node and old not in still_read:
            identities.append(Node(old, "Identity", [moves[old]], attrs={"T": graph.dtype_of(old)}))
        else:
            outputs[key] = moves[old]
    return graph.with_nodes(identities).with_io(outputs=outputs)


def _only_connection(first: Graph, second: Graph) -> dict[str, str]:
    if len(first.outputs) != 1 or len(second.inputs) != 1:
        raise GraphError(
            f"{len(first.outputs)} outputs meet {len(second.inputs)} inputs, so give the connections between them"
        )
    return dict(zip(second.inputs, first.outputs, strict=True))


def _merge(host: Graph, guest: Graph, connections: Mapping[str, str]) -> tuple[Graph, Graph]:
    """The host with the guest's nodes, and the guest as it is named there."""
    fed = {guest.feed_ref(name): host.fetch_ref(source) for name, source in connections.items()}
    for ref in fed:
        if guest.nodes[producer(ref)].op not in PLACEHOLDERS:
            raise GraphError(f"{ref!r} is no placeholder, so it cannot be connected. Extract the part after it first.")
    _check_fit(guest, host, fed)
    newer = max(host, guest, key=lambda graph: graph.versions.producer if graph.versions else -1)
    host, guest = with_placeholders_for(host, newer), with_placeholders_for(guest, newer)
    guest = _with_own_functions(with_own_state(guest, host), host)

    taken = host.nodes.keys() | state_names(host)
    names = NameUniquer(taken=[*taken, *guest.nodes])
    renames = {name: names.unique(name) for name in guest.nodes if name in taken}
    links = {renames.get(name, name): source for name, source in fed.items()}
    guest = _linked(with_public_names(guest, renames), host, links)

    merged = host.replace(
        node_list=(*host.node_list, *guest.node_list),
        library=_united_library(host.library, guest.library),
        versions=newer.versions,
    )
    init = [*host.init, *guest.init]
    if INIT_NODE in host.init and renames.get(INIT_NODE) in guest.init:
        # A saved file has one init node, so it must stand for both.
        both = host.nodes[INIT_NODE]
        merged = merged.with_nodes([both.replace(control_inputs=[*both.control_inputs, renames[INIT_NODE]])])
        init.remove(renames[INIT_NODE])
    unconnected = {key: ref for key, ref in guest.inputs.items() if to_ref(ref) not in links}
    return merged.with_io(_united(host.inputs, unconnected), init=init), guest


def _linked(guest: Graph, host: Graph, links: Mapping[str, Ref]) -> Graph:
    """The guest with an Identity of the host's tensor for each connected placeholder."""
    linked = guest.with_nodes(
        Node(name, "Identity", [source], attrs={"T": guest.dtype_of(name)}) for name, source in links.items()
    )
    linked = without_orphans(guest, linked)  # The default values of those placeholders.
    in_loops = nodes_in_loops(host)
    anchors = [name for name, source in links.items() if producer(source) in in_loops and name in linked.nodes]
    # A constant is inside a loop only if it waits for something there.
    return linked.with_nodes(
        node.replace(control_inputs=anchors[:1])
        for node in linked.node_list
        if anchors and node.op == "Const" and not node.control_inputs
    )


def _check_fit(takers: Graph, givers: Graph, pairs: Mapping[Ref, Ref]) -> None:
    wanted, given = infer_shapes(takers), infer_shapes(givers)
    for taker, giver in pairs.items():
        a, b = wanted[taker], given[giver]
        if (a.dtype and b.dtype and a.dtype != b.dtype) or not dims_compatible(a.shape, b.shape):
            raise GraphError(
                f"{giver!r} is {b.dtype}{format_dims(b.shape)}, so it cannot stand for "
                f"{taker!r}, which is {a.dtype}{format_dims(a.shape)}"
            )


def _with_own_functions(guest: Graph, host: Graph) -> Graph:
    """The guest with other names for the functions that the host has too, unless all of those are the same.

    The callers of one function share the tables, queues and random streams of its nodes, so such a one is not shared.
    """
    shared = [name for name in guest.functions if name in host.functions]
    has_state = any(guest.library.is_stateful(node) for name in shared for node in guest.functions[name].node_list)
    if not has_state and all(guest.functions[name] == host.functions[name] for name in shared):
        return guest
    names = NameUniquer(taken=[*host.functions, *guest.functions, *op_names()])
    return rename_functions(guest, {name: names.unique(name) for name in shared})


def _united(first: Mapping[str, str], second: Mapping[str, str]) -> dict[str, str]:
    names = NameUniquer(taken=[*first, *second])
    return {**first, **{names.unique(key) if key in first else key: ref for key, ref in second.items()}}


def _united_library(first: Library, second: Library) -> Library:
    return attrs.evolve(
        first.with_functions(second.function_list),
        gradients=tuple(dict.fromkeys((*first.gradients, *second.gradients))),
        registered_gradients=tuple(dict.fromkeys((*first.registered_gradients, *second.registered_gradients))),
    )
