"""Removing dropout, which graphs hold as plain arithmetic on a random mask."""

from __future__ import annotations

import math
from collections.abc import Iterator

import attrs
import numpy as np

from graphdef.interp.binding import evaluate
from graphdef.ir.analysis.order import ancestors
from graphdef.ir.analysis.reachability import keeping_only
from graphdef.ir.bodies import map_bodies
from graphdef.ir.builder import Builder
from graphdef.ir.dtypes import Array, DType
from graphdef.ir.errors import GraphError
from graphdef.ir.graph import Graph
from graphdef.ir.node import Node
from graphdef.ir.ops.traits import CALLS, COMPARISONS, DIVISIONS, ENTERS, IFS, MERGES, PLACEHOLDERS, SWITCHES
from graphdef.ir.refs import Ref, producer
from graphdef.ir.tensor import to_array
from graphdef.passes.editing.arguments import require_editable
from graphdef.passes.editing.control_flow import with_whole_loops
from graphdef.passes.editing.cutting import without_controls, without_orphans
from graphdef.passes.editing.mask_shapes import broadcast_as_masked
from graphdef.passes.shapes import Shapes, infer_shapes

_UNIFORM = frozenset({"RandomUniform", "StatelessRandomUniform", "StatelessRandomUniformV2"})
_MASK_MAKERS = COMPARISONS | {"Add", "AddV2", "Sub", "Mul", "Floor", "Cast", "Identity", "LogicalNot", "BroadcastTo"}
_SCALINGS = DIVISIONS | {"Mul"}
_APPLIERS = _SCALINGS | {"Select", "SelectV2"}
_LONGEST_MASK_RECIPE = 10
_DRAWS = 20_000
_TOLERANCE = 0.01
_SAMPLE_VALUES = (1.0, -2.0, 3.0)
_HANDING_ON = SWITCHES | ENTERS | {"BroadcastTo"}
_COMPUTED = _MASK_MAKERS | _APPLIERS | {"Const", "ZerosLike"}
# A rate or a training flag that is not constant must work for any value, so each is tried at two.
_TRIAL_SETTINGS = ((0.3, True), (0.6, True), (0.3, False))


def strip_dropout(graph: Graph) -> Graph:
    """Replace each dropout by an Identity, in functions too. Inputs that only set its rate are removed.

    Dropout is recognised by what it does: it zeroes a random share of a tensor, and scales the rest to keep the mean.
    Where its mask may be larger than the tensor, a BroadcastTo keeps the shape of the result.
    """
    require_editable(graph)
    graph = map_bodies(graph, _strip_body)
    after = _with_identities(graph)
    return graph if after is graph else without_orphans(graph, after)


def _strip_body(body: Graph) -> Graph:
    after = _with_identities(body)
    if after is body:
        return body
    # A function lists its random ops among its effects, which would keep them alive.
    draws = {node.name for node in body.node_list if node.op in _UNIFORM}
    data_edges = {node.name: node.replace(control_inputs=()) for node in after.node_list}
    unused = draws - ancestors(data_edges, after.outputs.values())
    after = after.with_nodes(without_controls(node, unused) for node in after.node_list)
    return keeping_only(after, ancestors(after.nodes, after.interface_nodes))


def _with_identities(graph: Graph) -> Graph:
    draws = [node for node in graph.node_list if node.op in _UNIFORM]
    if not draws:
        return graph
    facts, build = infer_shapes(graph), Builder(graph)
    for uniform in draws:
        for source, end in _dropout_after(graph, facts, uniform):
            spread = broadcast_as_masked(build, facts, uniform, source, end)
            attributes = {"T": graph.dtype_of(end.name)}
            build.add(Node(end.name, "Identity", [spread], end.control_inputs, end.device, attributes))
    return with_whole_loops(graph, build.graph())


def _dropout_after(graph: Graph, facts: Shapes, uniform: Node) -> list[tuple[Ref, Node]]:
    """For each dropout that uses this draw: the tensor that goes in, and the node that gives the result."""
    found: dict[str, tuple[Ref, Node]] = {}
    for applier in _appliers(graph, uniform):
        # With a low rate, leaving the scaling out comes close too, so the best candidate wins.
        best, least = None, _TOLERANCE
        for source, end in _candidates(graph, applier):
            change = _change_of_mean(graph, facts, uniform, source, end)
            if change < least:
                best, least = (source, end), change
        if best is not None:
            found.setdefault(best[1].name, best)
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


def _change_of_mean(graph: Graph, facts: Shapes, uniform: Node, source: Ref, end: Node) -> float:
    """Run the few nodes in question on evenly spread draws. Infinite unless they zero some and scale the rest."""
    changes = []
    try:
        dtype = graph.dtype_of(source)
        if dtype is None or not dtype.is_floating or dtype != graph.dtype_of(end.name) or source == uniform.name:
            return math.inf
        draws = to_array((np.arange(_DRAWS) + 0.5) / _DRAWS, graph.dtype_of(uniform.name))
        values = to_array(np.resize(_SAMPLE_VALUES, _DRAWS), dtype)
        for rate, flag in _TRIAL_SETTINGS:
            trial = _MaskEvaluation(graph, facts, {uniform.name: draws, source: values}, rate, flag)
            result = trial.value(end.name)
            if result.shape != values.shape or not trial.read >= {uniform.name, source}:
                return math.inf
            changes.append(_change_by_mask(values.astype(float), result.astype(float)))
    except GraphError:
        return math.inf
    return max(changes)


def _change_by_mask(values: Array, result: Array) -> float:
    gains = result / values
    is_one_scale = np.allclose(gains[gains != 0], gains.max(), rtol=_TOLERANCE)
    # However faint, noise gives many results for one value.
    is_noise = len(np.unique(result[result != 0])) > len(_SAMPLE_VALUES)
    return float(abs(gains.mean() - 1)) if is_one_scale and not is_noise else math.inf


@attrs.define
class _MaskEvaluation:
    """Computes a tensor from the known ones, constants, flags and one free rate; any other way is a GraphError."""

    graph: Graph
    facts: Shapes
    known: dict[Ref, Array]
    rate: float
    flag: bool
    has_rate: bool = False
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
        if node.op in _HANDING_ON and node.inputs:
            return self.value(node.inputs[0])
        if node.op in _COMPUTED:
            return evaluate(node, list(map(self.value, node.inputs)))[0]
        return self._free_scalar(node, ref)

    def _free_scalar(self, node: Node, ref: Ref) -> Array:
        """The trial value of what is fed, or comes from a variable, a schedule or a branch."""
        shape, dtype = self.facts[ref].shape, self.graph.dtype_of(ref)
        is_scalar = shape == () or (shape is None and node.op in PLACEHOLDERS | MERGES | IFS | CALLS)
        if is_scalar and dtype is DType.bool:
            return to_array(self.flag, dtype)
        # Nothing says that a second free number, such as the scale, agrees with the first.
        if not is_scalar or self.has_rate:
            raise GraphError("this is no dropout")
        self.has_rate = True
        return to_array(self.rate, dtype)
