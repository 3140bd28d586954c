"""Checks on what an edit is given."""

from collections import Counter
from collections.abc import Mapping

from graphdef.ir.errors import GraphError
from graphdef.ir.graph import Graph, require_graph


def require_editable(*graphs: Graph) -> None:
    """An edit finds nodes by name, so it would lose all but one of those that share a name."""
    for graph in graphs:
        require_graph(graph)
        if len(graph.nodes) != len(graph.node_list):
            ((name, count),) = Counter(node.name for node in graph.node_list).most_common(1)
            raise GraphError(f"{count} nodes are named {name!r:.200}, so the graph cannot be edited by name")


def require_mapping(value: object, argument: str) -> None:
    if not isinstance(value, Mapping):
        raise TypeError(f"`{argument}` must be a mapping from names, not {type(value).__name__}")
