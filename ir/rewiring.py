"""Changing which names nodes have and which tensors they read."""

from collections.abc import Mapping

from graphdef.ir.frozen import FrozenDict
from graphdef.ir.graph import Graph
from graphdef.ir.node import Node
from graphdef.ir.refs import Ref, make_ref, producer, split_ref, to_ref

COLOCATION_PREFIX = b"loc:@"


def redirect(graph: Graph, moves: Mapping[Ref, Ref], *, control_edges: bool = False, interface: bool = False) -> Graph:
    """Make each node that reads a key of `moves` read its value. Control edges and the interface may follow."""
    waits = {producer(old): producer(new) for old, new in moves.items()} if control_edges else {}
    graph = graph.with_nodes(
        node.replace(
            inputs=[moves.get(ref, ref) for ref in node.inputs],
            control_inputs=[waits.get(name, name) for name in node.control_inputs],
        )
        for node in graph.node_list
        if not (moves.keys().isdisjoint(node.inputs) and waits.keys().isdisjoint(node.control_inputs))
    )
    if not (interface and moves):
        return graph
    return graph.replace(
        declared_inputs=FrozenDict({key: moves.get(to_ref(ref), ref) for key, ref in graph.inputs.items()}),
        declared_outputs=FrozenDict({key: moves.get(to_ref(ref), ref) for key, ref in graph.outputs.items()}),
    )


def with_node_names(graph: Graph, names: Mapping[str, str]) -> Graph:
    """Rename nodes, all at once and unchecked. Edges, colocations and the interface's tensors follow."""
    if not names:
        return graph
    return graph.replace(
        node_list=[renamed_node(node, names) for node in graph.node_list],
        declared_inputs=FrozenDict({key: renamed_ref(ref, names) for key, ref in graph.inputs.items()}),
        declared_outputs=FrozenDict({key: renamed_ref(ref, names) for key, ref in graph.outputs.items()}),
        declared_init=tuple(names.get(name, name) for name in graph.init),
    )


def renamed_ref(ref: Ref, names: Mapping[str, str]) -> Ref:
    name, port = split_ref(ref)
    return make_ref(names[name], port) if name in names else ref


def renamed_node(node: Node, names: Mapping[str, str]) -> Node:
    groups = node.attrs.get("_class")
    if type(groups) is tuple:
        moved = tuple(_renamed_group(group, names) for group in groups)
        node = node if moved == groups else node.with_attrs(_class=moved)
    if node.name not in names and names.keys().isdisjoint(node.predecessors):
        return node
    return node.replace(
        name=names.get(node.name, node.name),
        inputs=[renamed_ref(ref, names) for ref in node.inputs],
        control_inputs=[names.get(name, name) for name in node.control_inputs],
    )


def colocation_target(group: object) -> str | None:
    """The node that an item of a `_class` attribute names, if it names one."""
    if isinstance(group, bytes) and group.startswith(COLOCATION_PREFIX):
        return group.removeprefix(COLOCATION_PREFIX).decode(errors="replace")
    return None


def _renamed_group(group: object, names: Mapping[str, str]) -> object:
    target = colocation_target(group)
    return COLOCATION_PREFIX + names[target].encode() if target is not None and target in names else group
