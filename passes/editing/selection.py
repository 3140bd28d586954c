"""Saying which nodes an edit applies to."""

from collections.abc import Callable, Iterable
from fnmatch import fnmatchcase
from typing import TypeAlias

from graphdef.ir.errors import GraphError, did_you_mean
from graphdef.ir.graph import Graph
from graphdef.ir.node import Node
from graphdef.ir.refs import producer

Selection: TypeAlias = str | Iterable[str] | Callable[[Node], bool]


def select(graph: Graph, nodes: Selection) -> set[str]:
    """The names that a predicate, or names and glob patterns, pick. A name or pattern must pick something."""
    if callable(nodes):
        return {node.name for node in graph.node_list if nodes(node)}
    picked = set()
    for pattern in [nodes] if isinstance(nodes, str) else nodes:
        name = producer(pattern)
        matches = [name] if name in graph.nodes else [name for name in graph.nodes if fnmatchcase(name, pattern)]
        if not matches:
            raise GraphError(f"no node matches {pattern!r}.{did_you_mean(pattern, graph.nodes)}")
        picked.update(matches)
    return picked
