"""What is shrunk, and what every edit of it shares."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from functools import cached_property
from typing import Any

import attrs

from graphdef.ir.analysis.order import execution_order
from graphdef.ir.analysis.reachability import without_dead_nodes, without_unused_functions
from graphdef.ir.dtypes import Array
from graphdef.ir.graph import Graph
from graphdef.ir.node import Node
from graphdef.ir.refs import Ref, producer, split_ref, to_ref
from graphdef.testing.comparing.sides import Side
from graphdef.testing.feeds.values import all_nodes

_MAX_ITERATIONS = 1000


@attrs.frozen(eq=False)
class Case:
    """A graph, with feeds by the public names of its inputs."""

    graph: Graph
    feeds: Mapping[str, Any]

    @cached_property
    def order(self) -> list[Node]:
        return execution_order(self.graph.nodes, cycles=[])

    @cached_property
    def cost(self) -> tuple[int, ...]:
        """Every accepted edit lowers this, so shrinking ends."""
        graph, nodes = self.graph, all_nodes(self.graph)
        signatures = [function.signature for function in graph.functions.values()]
        ends = len(graph.outputs) + len(graph.init) + sum(len(s.inputs) + len(s.outputs) for s in signatures)
        edges = sum(len(node.inputs) + len(node.control_inputs) for node in nodes)
        busy = sum(node.op not in ("Const", "Identity", "Placeholder") for node in nodes)
        inner = sum(graph.nodes[producer(ref)].op != "Placeholder" for ref in graph.inputs.values())
        return len(nodes), busy, ends + edges + inner

    def value(self, ref: Ref) -> Array | None:
        """What a tensor of the main graph holds on these feeds, if that is known and can be fed."""
        name, port = split_ref(ref)
        outputs = self._values.get(name, ())
        value: Array | None = self._fed.get(ref, outputs[port] if port < len(outputs) else None)
        is_handle = value is not None and value.dtype == object and not all(isinstance(v, bytes) for v in value.flat)
        return None if is_handle else value

    @cached_property
    def _fed(self) -> dict[Ref, Any]:
        return {self.graph.feed_ref(name): value for name, value in self.feeds.items()}

    @cached_property
    def _values(self) -> dict[str, list[Any]]:
        return Side(self.graph, list(self.graph.outputs), "reference", _MAX_ITERATIONS).watch(self.feeds)

    def with_graph(self, graph: Graph, more_feeds: Mapping[str, Any] | None = None) -> Case:
        """With another graph, less all that its outputs and init do not need."""
        live = without_unused_functions(without_dead_nodes(graph.with_io(inputs=[])))
        inputs = {name: ref for name, ref in graph.inputs.items() if producer(ref) in live.nodes}
        feeds = {**self.feeds, **(more_feeds or {})}
        return Case(live.with_io(inputs=inputs), {name: feeds[name] for name in inputs if name in feeds})


Fails = Callable[[Case], bool]


def rewired(graph: Graph, moves: Mapping[Ref, Ref]) -> Graph:
    """A graph in which nodes and outputs read other tensors. A move may lead to a tensor that moves too."""

    def target(ref: Ref) -> Ref:
        for _ in moves:
            if ref not in moves:
                break
            ref = moves[ref]
        return ref

    nodes = [
        node.replace(inputs=map(target, node.inputs))
        for node in graph.node_list
        if not moves.keys().isdisjoint(node.inputs)
    ]
    outputs = {name: target(to_ref(ref)) for name, ref in graph.outputs.items()}
    return with_outputs(graph.with_nodes(nodes), outputs)


def with_outputs(graph: Graph, outputs: Mapping[str, str]) -> Graph:
    """An output that went by its tensor's name goes by that of its new tensor."""

    def public(name: str, ref: str) -> str:
        return ref if graph.outputs.get(name, name) == name else name

    return graph.with_io(outputs={public(name, ref): ref for name, ref in outputs.items()})


def read_tensors(graph: Graph, names: Iterable[str]) -> list[Ref]:
    """The outputs of these nodes that a node reads or the interface names."""
    wanted = set(names)
    refs = (*(ref for node in graph.node_list for ref in node.inputs), *map(to_ref, graph.outputs.values()))
    return [ref for ref in dict.fromkeys(refs) if producer(ref) in wanted]
