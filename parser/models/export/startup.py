"""Splitting a graph's `init` into what a SavedModel's loader runs: restoring a checkpoint, and then one main op."""

from collections import Counter
from collections.abc import Mapping, Sequence

import attrs

from graphdef.ir.analysis.order import ancestors
from graphdef.ir.analysis.reachability import without_dead_nodes
from graphdef.ir.errors import GraphError
from graphdef.ir.graph import Graph
from graphdef.ir.names import NameUniquer
from graphdef.ir.node import Node
from graphdef.ir.ops.traits import REQUIRED_INPUTS
from graphdef.ir.state.read_only import constant_assignment, require_values
from graphdef.ir.state.resources import Resource, resource_behind, resource_of
from graphdef.ir.tensor import Tensor
from graphdef.parser.models.initializers import Initializers, InitStep, table_initializers, with_init_node

_FIXED_TABLES = ("HashTable", "HashTableV2")


@attrs.frozen
class Startup:
    """`saved` has the value of each variable of the checkpoint, by its node's name. `graph.init` is the main op."""

    graph: Graph
    saved: Mapping[str, Tensor]


def with_tables_filled(graph: Graph) -> Graph:
    """A GraphDef does not record its `init`. A table that can only be filled once is of no use without it."""
    served, started = ancestors(graph.nodes, graph.outputs.values()), ancestors(graph.nodes, graph.init)
    empty = {resource_of(graph.nodes[name]) for name in served if graph.nodes[name].op in _FIXED_TABLES}
    fillers = {name: resource_behind(graph.nodes, graph.nodes[name].inputs[0]) for name in table_initializers(graph)}
    empty -= {resource_of(graph.nodes[name]) for name in started}
    missing = {table: name for name, table in fillers.items() if table in empty and name not in served}
    return graph.with_io(init=[*missing.values(), *graph.init])


def split_startup(graph: Graph) -> Startup:
    for name in sorted(ancestors(graph.nodes, graph.init)):
        if graph.nodes[name].op in REQUIRED_INPUTS:
            raise GraphError(f"`init` needs {graph.describe(graph.nodes[name])}, but nothing is fed when a model loads")
    require_values(graph, "Give a checkpoint with --checkpoint, or name an initialiser with --init.")
    copies = Initializers(graph, taken=())
    stages = [copies.add([name]) for name in graph.init]
    graph = graph.with_nodes(copies.nodes.values()).with_io(init=[])
    saved, stand_ins, touched = dict[str, Tensor](), [], set[Resource]()
    for stage in stages:
        writes = Counter(resource for step in stage for resource in step.targets)
        for step in stage:
            assign = graph.nodes[step.name]
            found = constant_assignment(graph, assign)
            if found and all(writes[resource] == 1 and resource not in touched for resource in step.targets):
                saved[found[0].name] = found[1]
                stand_ins.append(_without_writing(assign))
        touched.update(writes)
    restored = {node.name for node in stand_ins}
    rest = [[step for step in stage if step.name not in restored] for stage in stages]
    graph = _with_main_op(graph.with_nodes(stand_ins), rest)
    return Startup(graph, {name: value for name, value in saved.items() if name in graph.nodes})


def _without_writing(assign: Node) -> Node:
    if assign.op == "Assign":
        return assign.replace(op="RefIdentity", inputs=assign.inputs[:1], attrs={"T": assign.attrs["T"]})
    return Node(assign.name, "NoOp", (), assign.control_inputs)


def _with_main_op(graph: Graph, stages: Sequence[Sequence[InitStep]]) -> Graph:
    kept = [step.name for stage in stages for step in stage]
    graph = without_dead_nodes(graph.with_io(init=kept)).with_io(init=[])
    return with_init_node(graph, stages, NameUniquer(taken=graph.nodes))
