"""Writing placeholders so that they mean the same in old graphs, where a Placeholder's `shape {}` is unknown."""

from graphdef.ir.graph import Graph
from graphdef.ir.node import Node
from graphdef.ir.shape import Dims, Shape


def with_dims(graph: Graph, placeholder: Node, dims: Dims | None) -> Node:
    """The placeholder, declaring this shape as a node of `graph`."""
    node = placeholder.with_attrs(shape=Shape(dims))
    if graph.placeholder_dims(node) != dims:
        return node.replace(op="PlaceholderV2")  # An old graph's only way to declare a scalar.
    return node


def with_placeholders_for(graph: Graph, target: Graph) -> Graph:
    """`graph` with placeholders that keep their meaning under the version of `target`."""
    if graph.versions == target.versions:
        return graph
    return graph.with_nodes(
        with_dims(target, node.replace(op="Placeholder"), graph.placeholder_dims(node))
        for node in graph.node_list
        if node.op == "PlaceholderV2" or (node.op == "Placeholder" and node.attrs.get("shape") == Shape(()))
    )
