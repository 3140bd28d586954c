"""Cutting a graph down to what its interface needs."""

from collections.abc import Container, Iterable, Iterator

import attrs

from graphdef.ir.analysis.order import ancestors
from graphdef.ir.attributes import Attrs, function_refs
from graphdef.ir.graph import Graph
from graphdef.ir.library import FUNCTION_NAME_ATTRS, Library
from graphdef.ir.node import Node
from graphdef.ir.rewiring import colocation_target


def without_dead_nodes(graph: Graph) -> Graph:
    """Only the nodes of the interface and what they need. An input keeps what computes it, as it may go unfed."""
    live = ancestors(graph.nodes, graph.interface_nodes)
    return graph if len(live) == len(graph.node_list) else keeping_only(graph, live)


def keeping_only(graph: Graph, names: Container[str]) -> Graph:
    return graph.replace(node_list=[colocated_among(node, names) for node in graph.node_list if node.name in names])


def colocated_among(node: Node, live: Container[str]) -> Node:
    """TensorFlow refuses a graph in which a node is colocated with one that is gone."""
    groups = node.attrs.get("_class")
    if type(groups) is not tuple:
        return node
    kept = tuple(group for group in groups if (target := colocation_target(group)) is None or target in live)
    return node if kept == groups else node.with_attrs(_class=kept or None)


def without_unused_functions(graph: Graph) -> Graph:
    """Only the functions that the graph's nodes can reach, with their gradients."""
    library = graph.library
    if not library.function_list:
        return graph
    used = _reachable_functions(library, graph.node_list)
    if len(used) == len(library.functions):
        return graph
    pruned = attrs.evolve(
        library,
        function_list=tuple(function for function in library.function_list if function.name in used),
        gradients=tuple(row for row in library.gradients if row.target in used or row.target not in library.functions),
    )
    return graph.replace(library=pruned)


def _reachable_functions(library: Library, nodes: Iterable[Node]) -> set[str]:
    gradients: dict[str, list[str]] = {}
    for row in library.gradients:
        gradients.setdefault(row.target, []).append(row.gradient)
    pending = [row.gradient for row in library.registered_gradients]
    pending += [row.gradient for row in library.gradients if row.target not in library.functions]
    pending += _named_by_nodes(nodes)
    used: set[str] = set()
    while pending:
        function = library.functions.get(pending.pop())
        if function is not None and function.name not in used:
            used.add(function.name)
            pending += _named_by_nodes(function.node_list)
            pending += _named_by_attrs(function.attrs)
            pending += _named_by_attrs(function.signature.defaults)
            pending += gradients.get(function.name, ())
    return used


def _named_by_nodes(nodes: Iterable[Node]) -> set[str]:
    names: set[str] = set()
    seen: set[int] = set()
    for node in nodes:
        names.add(node.op)
        if id(node.attrs) not in seen:
            seen.add(id(node.attrs))
            names.update(_named_by_attrs(node.attrs))
    return names


def _named_by_attrs(values: Attrs) -> Iterator[str]:
    yield from (ref.name for ref in function_refs(values))
    for key in FUNCTION_NAME_ATTRS:
        if type(values.get(key)) is bytes:
            yield values[key].decode(errors="replace")
