"""Saying which nodes an edit applies to."""

from collections.abc import Callable, Iterable
from fnmatch import fnmatchcase
from typing import TypeAlias

from graphdef.ir.errors import GraphError, did_you_mean
from graphdef.ir.graph import Graph, hint_if_in_function
from graphdef.ir.node import Node
from graphdef.ir.refs import producer

Selection: TypeAlias = str | Node | Iterable[str | Node] | Callable[[Node], bool]


def select(graph: Graph, nodes: Selection) -> set[str]:
    """The names that a predicate, or names and glob patterns, pick. A name or pattern must pick something."""
    if callable(nodes):
        return {node.name for node in graph.node_list if nodes(node)}
    picked: set[str] = set()
    for item in [nodes] if isinstance(nodes, str | Node) else nodes:
        picked.update(_matches(graph, item.name if isinstance(item, Node) else item))
    return picked


def _matches(graph: Graph, pattern: str) -> list[str]:
    if not isinstance(pattern, str):
        raise TypeError(f"a node is picked by its name, not by {type(pattern).__name__}")
    if producer(pattern) in graph.nodes:
        return [producer(pattern)]
    matches = [name for name in graph.nodes if fnmatchcase(name, pattern)]
    if not matches:
        hint = hint_if_in_function(graph, lambda node: fnmatchcase(node.name, pattern))
        raise GraphError(f"no node matches {pattern!r}.{hint or did_you_mean(pattern, graph.nodes)}")
    return matches
