"""Removing what no output needs."""

from graphdef.ir.analysis.reachability import without_dead_nodes, without_unused_functions
from graphdef.ir.bodies import map_bodies
from graphdef.ir.graph import Graph
from graphdef.passes.registry import register


@register
def prune(graph: Graph) -> Graph:
    """Remove the nodes that the interface does not need, in function bodies too, and the functions left unused."""
    graph = without_unused_functions(without_dead_nodes(graph))
    pruned = map_bodies(graph, without_dead_nodes)
    return graph if pruned is graph else without_unused_functions(pruned)
