"""Passes that change how a graph is written and not what it computes."""

from collections.abc import Callable

from graphdef.ir.analysis.order import execution_order
from graphdef.ir.frozen import FrozenDict
from graphdef.ir.graph import Graph, require_graph
from graphdef.ir.library import Function
from graphdef.ir.node import Node
from graphdef.ir.ops.signatures import op_signature
from graphdef.passes.editing.arguments import require_editable
from graphdef.passes.registry import register


@register
def clear_devices(graph: Graph) -> Graph:
    """Let every node run on any device."""
    return map_nodes(graph, lambda node: node.replace(device="") if node.device else node)


@register
def add_default_attrs(graph: Graph) -> Graph:
    """Write out each attribute that a node leaves at its default."""

    def fill(node: Node) -> Node:
        signature = op_signature(node.op)
        if signature is None or signature.defaults.keys() <= node.attrs.keys():
            return node
        return node.replace(attrs=FrozenDict({**signature.defaults, **node.attrs}))

    return map_nodes(graph, fill)


@register
def strip_default_attrs(graph: Graph) -> Graph:
    """Drop each attribute that has its default value, so that a TensorFlow older than the attribute loads the graph."""

    def strip(node: Node) -> Node:
        signature = op_signature(node.op)
        kept = signature.without_defaults(node.attrs) if signature else node.attrs
        return node if kept is node.attrs else node.replace(attrs=kept)

    return map_nodes(graph, strip)


@register
def sort_nodes(graph: Graph) -> Graph:
    """Put each node after its inputs, in functions too, moving as few as possible."""
    require_editable(graph)
    graph = with_function_nodes(graph, _sorted_body)
    ordered = tuple(execution_order(graph.nodes))
    return graph if ordered == graph.node_list else graph.replace(node_list=ordered)


def _sorted_body(function: Function) -> tuple[Node, ...]:
    if len(function.nodes) != len(function.node_list):  # Nodes that share a name have no order.
        return function.node_list
    # Inside a function an input is spelt "node:output:index", and only its node matters here.
    edges = {n.name: n.replace(inputs=[ref.partition(":")[0] for ref in n.inputs]) for n in function.node_list}
    return tuple(function.nodes[node.name] for node in execution_order(edges))


def with_function_nodes(graph: Graph, nodes_for: Callable[[Function], tuple[Node, ...]]) -> Graph:
    """Give each function the nodes, spelt as it stores them, that `nodes_for` gives for it."""
    changed = []
    for function in graph.library.function_list:
        nodes = nodes_for(function)
        if nodes != function.node_list:
            changed.append(function.replace(node_list=nodes))
    return graph.with_functions(changed)


def map_nodes(graph: Graph, change: Callable[[Node], Node]) -> Graph:
    """Apply a change that needs no edges to every node, in polymorphic and broken functions too."""
    require_graph(graph)
    graph = with_function_nodes(graph, lambda function: tuple(map(change, function.node_list)))
    nodes = tuple(map(change, graph.node_list))
    return graph if nodes == graph.node_list else graph.replace(node_list=nodes)
