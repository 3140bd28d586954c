"""Removing dropout, which graphs hold as plain arithmetic on a random mask."""

from __future__ import annotations

import math
from collections.abc import Iterator

import attrs
import numpy as np

from graphdef.interp.binding import evaluate
from graphdef.ir.bodies import map_bodies
from graphdef.ir.dtypes import Array
from graphdef.ir.errors import GraphError
from graphdef.ir.graph import Graph
from graphdef.ir.node import PLACEHOLDER_OPS, Node
from graphdef.ir.order import ancestors
from graphdef.ir.reachability import keeping_only
from graphdef.ir.refs import Ref, producer
from graphdef.ir.tensor import to_array
from graphdef.passes.editing.cutting import without_orphans
from graphdef.passes.families import COMPARISONS

_UNIFORM = frozenset({"RandomUniform", "StatelessRandomUniform", "StatelessRandomUniformV2"})
_MASK_MAKERS = COMPARISONS | {"Add", "AddV2", "Sub", "Mul", "Floor", "Cast", "Identity", "LogicalNot", "BroadcastTo"}
_SCALINGS = frozenset({"Mul", "Div", "RealDiv"})
_APPLIERS = _SCALINGS | {"Select", "SelectV2"}
_LONGEST_MASK_RECIPE = 10
_DRAWS = 20_000
_TOLERANCE = 0.01
# A rate that is fed must work for any value, so it is tried at two.
_TRIAL_RATES = (0.3, 0.6)


def strip_dropout(graph: Graph) -> Graph:
    """Replace each dropout by an Identity, in functions too. Inputs that only set its rate are removed.

    Dropout is recognised by what it does: it zeroes a random share of a tensor, and scales the rest to keep the mean.
    """
    graph = map_bodies(graph, lambda body: _strip(body, keep_inputs=True))
    return _strip(graph, keep_inputs=False)


def _strip(graph: Graph, *, keep_inputs: bool) -> Graph:
    identities = [
        Node(end.name, "Identity", [source], end.control_inputs, end.device, {"T": graph.dtype_of(end.name)})
        for node in graph.node_list
        if node.op in _UNIFORM and (found := _dropout_after(graph, node))
        for source, end in found
    ]
    if not identities:
        return graph
    after = graph.with_nodes(identities)
    draws = {node.name for node in graph.node_list if node.op in _UNIFORM}
    if not keep_inputs:
        return without_orphans(graph, after)
    # A function lists its random ops among its effects, which would keep them alive.
    unused = draws - ancestors(_without_control_edges(after), after.outputs.values())
    waiting = (node for node in after.node_list if not unused.isdisjoint(node.control_inputs))
    after = after.with_nodes(
        n.replace(control_inputs=[c for c in n.control_inputs if c not in unused]) for n in waiting
    )
    return keeping_only(after, ancestors(after.nodes, after.interface_nodes))


def _without_control_edges(graph: Graph) -> dict[str, Node]:
    return {node.name: node.replace(control_inputs=()) for node in graph.node_list}


def _dropout_after(graph: Graph, uniform: Node) -> list[tuple[Ref, Node]]:
    """For each dropout that uses this draw: the tensor that goes in, and the node that gives the result."""
    found: dict[str, tuple[Ref, Node]] = {}
    for applier in _appliers(graph, uniform):
        # With a low rate, leaving the scaling out comes close too, so the best candidate wins.
        trials = [(_change_of_mean(graph, uniform, *pair), pair) for pair in _candidates(graph, applier)]
        change, (source, end) = min(trials, key=lambda trial: trial[0], default=(math.inf, ("", applier)))
        if change < _TOLERANCE:
            found.setdefault(end.name, (source, end))
    return list(found.values())


def _appliers(graph: Graph, uniform: Node) -> Iterator[Node]:
    """The nodes, a few steps after a random draw, that could apply a mask."""
    seen, frontier = set[str](), [uniform]
    for _ in range(_LONGEST_MASK_RECIPE):
        readers = {reader.name: reader for node in frontier for reader in graph.consumers[node.name]}
        fresh = [reader for name, reader in readers.items() if name not in seen]
        seen.update(readers)
        yield from (reader for reader in fresh if reader.op in _APPLIERS)
        frontier = [reader for reader in fresh if reader.op in _MASK_MAKERS | _SCALINGS]


def _candidates(graph: Graph, applier: Node) -> Iterator[tuple[Ref, Node]]:
    """The scaling may be part of the mask, or come just before or just after it is applied."""
    for ref in applier.inputs:
        yield ref, applier
        scaling = graph.nodes.get(ref)
        if scaling is not None and scaling.op in _SCALINGS:
            yield from ((source, applier) for source in scaling.inputs)
        yield from ((ref, reader) for reader in graph.consumers[applier.name] if reader.op in _SCALINGS)


def _change_of_mean(graph: Graph, uniform: Node, source: Ref, end: Node) -> float:
    """Run the few nodes in question on evenly spread draws. Infinite unless they zero some and scale the rest."""
    changes = []
    try:
        dtype = graph.dtype_of(source)
        if dtype is None or not dtype.is_floating or dtype != graph.dtype_of(end.name) or source == uniform.name:
            return math.inf
        draws = to_array((np.arange(_DRAWS) + 0.5) / _DRAWS, graph.dtype_of(uniform.name))
        values = to_array(np.resize([1.0, -2.0, 3.0], _DRAWS), dtype)
        for rate in _TRIAL_RATES:
            trial = _Trial(graph, {uniform.name: draws, source: values}, rate)
            result = trial.value(end.name)
            if result.shape != values.shape or not trial.read >= {uniform.name, source}:
                return math.inf
            gains = result.astype(float) / values.astype(float)
            if not np.allclose(gains[gains != 0], gains.max(), rtol=_TOLERANCE):
                return math.inf
            changes.append(abs(gains.mean() - 1))
    except GraphError:
        return math.inf
    return float(max(changes))


@attrs.define
class _Trial:
    """Computes a tensor from the known ones, constants and fed rates; any other way is a GraphError."""

    graph: Graph
    known: dict[Ref, Array]
    rate: float
    steps_left: int = 6 * _LONGEST_MASK_RECIPE
    read: set[Ref] = attrs.field(factory=set)

    def value(self, ref: Ref) -> Array:
        self.read.add(ref)
        if ref not in self.known:
            self.known[ref] = self._compute(ref)
        return self.known[ref]

    def _compute(self, ref: Ref) -> Array:
        node = self.graph.nodes.get(producer(ref))
        self.steps_left -= 1
        if node is None or self.steps_left < 0:
            raise GraphError("this is no dropout")
        if node.op in PLACEHOLDER_OPS and not self.graph.placeholder_dims(node):
            return to_array(self.rate, self.graph.dtype_of(ref))
        if node.op in ("Switch", "Enter", "BroadcastTo") and node.inputs:
            return self.value(node.inputs[0])
        if node.op not in _MASK_MAKERS | _APPLIERS | {"Const", "ZerosLike"}:
            raise GraphError("this is no dropout")
        return evaluate(node, list(map(self.value, node.inputs)))[0]
