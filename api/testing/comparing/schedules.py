"""Running the reads and writes of variables in another order, which shows a lost control edge."""

import heapq
from itertools import pairwise

from graphdef.ir.analysis.order import ancestors, execution_order
from graphdef.ir.bodies import map_bodies
from graphdef.ir.dtypes import DType
from graphdef.ir.graph import Graph
from graphdef.ir.node import Node
from graphdef.ir.ops.traits import ENTERS, FORKS, REF_VARIABLES
from graphdef.ir.refs import producer, to_ref


def other_schedules(graph: Graph) -> list[Graph]:
    """The graph with all that touches a variable chained in two opposite orders, or nothing if only one is legal."""

    def chained(sign: int) -> Graph:
        return map_bodies(_chained(graph, sign), lambda body: _chained(body, sign))

    forwards, backwards = chained(1), chained(-1)
    return [] if forwards == backwards else [backwards, forwards]


def _chained(graph: Graph, sign: int) -> Graph:
    fed = set(map(to_ref, graph.inputs.values()))
    needed = ancestors(graph.nodes, [ref for ref in graph.outputs.values() if to_ref(ref) not in fed], fed)
    needed -= ancestors(graph.nodes, graph.init) | set(map(producer, fed))
    movable = {name for name in needed if _touches_a_variable(graph, graph.nodes[name])}
    if len(movable) < 2:
        return graph
    return graph.with_nodes(
        node.replace(control_inputs=(*node.control_inputs, previous.name))
        for previous, node in pairwise(_ordered(graph, movable, sign))
        if previous.name not in node.predecessors
    )


def _touches_a_variable(graph: Graph, node: Node) -> bool:
    return any(
        graph.dtype_of(ref) is DType.resource or graph.nodes[producer(ref)].op in REF_VARIABLES for ref in node.inputs
    )


def _ordered(graph: Graph, movable: set[str], sign: int) -> list[Node]:
    """The movable nodes, taking the first or the last of those that are ready.

    What a Switch or a loop comes before is never ready: an edge from there could carry deadness along.
    """
    nodes = execution_order(graph.nodes)
    place = {node.name: (node.name in movable, sign * index, node.name) for index, node in enumerate(nodes)}
    waiting = {node.name: len(set(node.predecessors)) for node in nodes}
    ready = sorted(place[name] for name, count in waiting.items() if not count)
    order = []
    while ready:
        is_movable, _, name = heapq.heappop(ready)
        if graph.nodes[name].op in FORKS or graph.nodes[name].op in ENTERS:
            continue
        if is_movable:
            order.append(graph.nodes[name])
        for consumer in graph.consumers[name]:
            waiting[consumer.name] -= 1
            if not waiting[consumer.name]:
                heapq.heappush(ready, place[consumer.name])
    return order
