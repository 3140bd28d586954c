"""Putting one graph into another."""

from collections.abc import Mapping

import attrs

from graphdef.ir.errors import GraphError
from graphdef.ir.graph import INIT_NODE, Graph
from graphdef.ir.library import Library
from graphdef.ir.names import NameUniquer
from graphdef.ir.node import PLACEHOLDER_OPS, Node
from graphdef.ir.ops import op_names
from graphdef.ir.order import execution_order
from graphdef.ir.refs import Ref, producer, to_ref
from graphdef.ir.rewiring import redirect
from graphdef.ir.shape import Shape, dims_compatible, format_dims
from graphdef.passes.editing.cutting import without_orphans
from graphdef.passes.editing.naming import frame_of, rename_nodes
from graphdef.passes.function_renaming import rename_functions
from graphdef.passes.shapes import infer_shapes


def join(first: Graph, second: Graph, connections: Mapping[str, str] | None = None) -> Graph:
    """One graph in which `connections` maps inputs of `second` to the tensors of `first` that feed them.

    By default the only output feeds the only input. The result has the inputs and outputs that are not connected.
    Nodes, functions, loops and variables of `second` get other names where `first` has theirs.
    """
    connections = _only_pair(second.inputs, first.outputs, "connections") if connections is None else connections
    merged, added, _ = _merge(first, second, connections)
    consumed = set(map(first.fetch_ref, connections.values()))
    outputs = {key: ref for key, ref in first.outputs.items() if to_ref(ref) not in consumed}
    return merged.with_io(outputs=_united(outputs, added.outputs))


def replace_subgraph(
    graph: Graph, replacement: Graph, *, inputs: Mapping[str, str], outputs: Mapping[str, str]
) -> Graph:
    """Compute some tensors with `replacement` instead, and remove what is then unused.

    Both mappings go from names in `replacement` to tensors of `graph`: those that feed it, and those that it replaces.
    """
    merged, added, fresh = _merge(
        graph, replacement.with_io(outputs={k: replacement.fetch_ref(k) for k in outputs}), inputs
    )
    moves = {
        graph.fetch_ref(old): to_ref(new) for old, new in zip(outputs.values(), added.outputs.values(), strict=True)
    }
    _check_fit(graph, merged, moves)
    # The replacement may read the very tensor that it replaces, so only the old nodes move over.
    rewired = redirect(graph, moves, control_edges=True)
    result = merged.with_nodes(node for node in rewired.node_list if node.name not in fresh)
    feeding = set(map(graph.fetch_ref, inputs.values()))
    named = {ref for ref in map(to_ref, graph.outputs.values()) if ref in moves and ":" not in ref}
    kept = {ref for ref in named - feeding if len(graph.output_dtypes(graph.nodes[ref]) or ()) == 1}
    result = result.with_nodes(Node(ref, "Identity", [moves[ref]], attrs={"T": graph.dtype_of(ref)}) for ref in kept)
    moved = {key: ref if to_ref(ref) in kept else moves.get(to_ref(ref), ref) for key, ref in graph.outputs.items()}
    result = without_orphans(graph, result.with_io(outputs=moved))
    execution_order(result.nodes)  # It raises if an input of the replacement comes after one of its outputs.
    return result


def _only_pair(inputs: Mapping[str, str], outputs: Mapping[str, str], argument: str) -> dict[str, str]:
    if len(inputs) != 1 or len(outputs) != 1:
        raise GraphError(f"{len(outputs)} outputs meet {len(inputs)} inputs, so give the {argument} between them")
    return dict(zip(inputs, outputs, strict=True))


def _merge(host: Graph, guest: Graph, connections: Mapping[str, str]) -> tuple[Graph, Graph, set[str]]:
    """The host with the guest's nodes; the guest as it is named there; and the names of the nodes that were added."""
    fed = {guest.feed_ref(name): host.fetch_ref(source) for name, source in connections.items()}
    for ref in fed:
        if guest.nodes[producer(ref)].op not in PLACEHOLDER_OPS:
            raise GraphError(
                f"{ref!r} is not a placeholder, so it cannot be connected. Extract the part after it first."
            )
    _check_fit(guest, host, fed)
    host = _with_modern_placeholders(host, guest)
    guest = _apart_from(host, _with_modern_placeholders(guest, host))
    names = NameUniquer(taken=[*host.nodes, *guest.nodes])
    renames = {name: names.unique(name) for name in guest.nodes if name in host.nodes}
    guest = rename_nodes(guest, renames)
    links = [
        Node(renames.get(name, name), "Identity", [source], attrs={"T": guest.dtype_of(renames.get(name, name))})
        for name, source in fed.items()
    ]
    guest = guest.with_nodes(links)
    linked = {link.name for link in links}
    merged = host.replace(
        node_list=(*host.node_list, *guest.node_list),
        library=_united_library(host.library, guest.library),
        versions=max(host.versions, guest.versions, key=lambda versions: versions.producer if versions else -1),
    )
    inputs = _united(host.inputs, {key: ref for key, ref in guest.inputs.items() if to_ref(ref) not in linked})
    if INIT_NODE in host.init and INIT_NODE in renames:
        # A saved file has one init node, so it must stand for both.
        both = host.nodes[INIT_NODE]
        merged = merged.with_nodes([both.replace(control_inputs=[*both.control_inputs, renames[INIT_NODE]])])
        guest = guest.replace(declared_init=tuple(name for name in guest.init if name != renames[INIT_NODE]))
    return merged.with_io(inputs, init=(*host.init, *guest.init)), guest, set(guest.nodes)


def _check_fit(takers: Graph, givers: Graph, pairs: Mapping[Ref, Ref]) -> None:
    wanted, given = infer_shapes(takers), infer_shapes(givers)
    for taker, giver in pairs.items():
        a, b = wanted[taker], given[giver]
        if (a.dtype and b.dtype and a.dtype != b.dtype) or not dims_compatible(a.shape, b.shape):
            raise GraphError(
                f"{giver!r} is {b.dtype}{format_dims(b.shape)}, so it cannot stand for "
                f"{taker!r}, which is {a.dtype}{format_dims(a.shape)}"
            )


def _with_modern_placeholders(graph: Graph, other: Graph) -> Graph:
    """Spell out an old graph's unknown shapes, which would mean scalars under the other's version."""
    if graph.versions == other.versions:
        return graph
    old = (node for node in graph.node_list if node.op == "Placeholder" and node.attrs.get("shape") == Shape(()))
    return graph.with_nodes(node.with_attrs(shape=Shape()) for node in old if graph.placeholder_dims(node) is None)


def _apart_from(host: Graph, guest: Graph) -> Graph:
    """The guest with functions, loop frames and state whose names the host does not use."""
    if any(host.functions.get(name, function) != function for name, function in guest.functions.items()):
        names = NameUniquer(taken=[*host.functions, *guest.functions, *op_names()])
        guest = rename_functions(
            guest, {name: names.unique(name) for name in guest.functions if name in host.functions}
        )
    ours, theirs = (
        {name for node in graph.node_list for name in _global_names(node).values()} for graph in (host, guest)
    )
    names = NameUniquer(taken=ours | theirs)
    moved = {name: names.unique(name) for name in sorted(ours & theirs)}
    changes = ((node, {k: moved[v] for k, v in _global_names(node).items() if v in moved}) for node in guest.node_list)
    return guest.with_nodes(node.with_attrs(**change) for node, change in changes if change)


def _global_names(node: Node) -> dict[str, str]:
    shared, frame = node.attrs.get("shared_name"), frame_of(node)
    names = {"shared_name": shared.decode(errors="replace")} if shared and isinstance(shared, bytes) else {}
    return names if frame is None else {**names, "frame_name": frame}


def _united(first: Mapping[str, str], second: Mapping[str, str]) -> dict[str, str]:
    names = NameUniquer(taken=[*first, *second])
    return {**first, **{names.unique(key) if key in first else key: ref for key, ref in second.items()}}


def _united_library(first: Library, second: Library) -> Library:
    return attrs.evolve(
        first.with_functions(second.function_list),
        gradients=tuple(dict.fromkeys((*first.gradients, *second.gradients))),
        registered_gradients=tuple(dict.fromkeys((*first.registered_gradients, *second.registered_gradients))),
    )
