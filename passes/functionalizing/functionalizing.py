"""`functionalize_control_flow`."""

import functools

from graphdef.ir.analysis.order import execution_order
from graphdef.ir.analysis.reachability import without_dead_nodes
from graphdef.ir.bodies import map_bodies
from graphdef.ir.graph import Graph, require_graph
from graphdef.ir.ops.traits import ROUTING
from graphdef.passes.editing.arguments import require_editable
from graphdef.passes.functionalizing.branches import replace_branches
from graphdef.passes.functionalizing.loops import replace_loops
from graphdef.passes.functionalizing.regions import MOST_NESTING, ControlRegion, UnstructuredError
from graphdef.passes.registry import register


@register
def functionalize_control_flow(graph: Graph) -> Graph:
    """Turn Switch, Merge and their frames into If, Case and While. What no output needs goes.

    It raises GraphError for control flow that those cannot express, such as an output of only one branch.
    """
    require_graph(graph)
    return _functionalized(map_bodies(graph, _functionalized))


def _functionalized(graph: Graph, depth: int = 0) -> Graph:
    if not any(node.op in ROUTING for node in graph.node_list):
        return graph
    if depth > MOST_NESTING:
        raise UnstructuredError(f"branches nest more than {MOST_NESTING} deep")
    require_editable(graph)
    graph = without_dead_nodes(graph)
    for replace in replace_loops, replace_branches:
        region = ControlRegion(graph, functools.partial(_functionalized, depth=depth + 1))
        replace(region)
        graph = without_dead_nodes(region.build.graph())
    execution_order(graph.nodes)  # Joining the Merges that share an effect may have closed a cycle.
    return graph
