"""Converting one graph or function body, node by node.

A node whose operands are all shared is copied. Any other goes to its rule, or failing that into a loop of its own.
Some cannot be looped over alone, because what they give cannot be stacked: a result whose shape depends on the row, a
dead tensor, a TensorArray. Those are deferred with all that depends on them, and share one loop at the end.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence

from attrs import evolve

from graphdef.ir.analysis.order import execution_order
from graphdef.ir.dtypes import DType
from graphdef.ir.graph import Graph
from graphdef.ir.node import Node
from graphdef.ir.ops.traits import (
    ENTERS,
    FORKS,
    FRAME_CROSSINGS,
    MERGES,
    PLACEHOLDERS,
)
from graphdef.ir.refs import Ref, make_ref, producer, to_ref
from graphdef.passes.batching.builder import BatchBuilder
from graphdef.passes.batching.definitions import Definitions
from graphdef.passes.batching.dispatch import apply_rule
from graphdef.passes.batching.effects import Effects, RowEffect
from graphdef.passes.batching.loops import LoopRegion, loop_over_rows
from graphdef.passes.batching.operand import CannotBatchError, Operand
from graphdef.passes.batching.raggedness import is_last_call, sized_by_shapes
from graphdef.passes.batching.report import Fallback
from graphdef.passes.shapes.facts import Fact
from graphdef.passes.shapes.inference import infer_shapes


class _NeedsCautionError(Exception):
    """The last loop would have a dead tensor or a container at its edge, so those must be deferred too."""


def convert(
    functions: Definitions,
    graph: Graph,
    batched: Sequence[str],
    facts: Mapping[str, Fact],
    *,
    function: str | None = None,
    takes_size: bool = False,
) -> BatchConversion:
    """Batch these placeholders of a pruned graph. With `takes_size`, a new placeholder gives the number of rows."""
    attempt = BatchConversion(functions, graph, facts, function)
    try:
        attempt.run(batched, takes_size=takes_size)
    except _NeedsCautionError:
        attempt = BatchConversion(functions, graph, facts, function, first_fallbacks=attempt.deferrals)
        attempt.run(batched, takes_size=takes_size)
    return attempt


def varying_nodes(order: Iterable[Node], batched: Collection[str], effects: Effects) -> set[str]:
    """The nodes that depend on a batched input, or on something else that each row has for itself."""
    found = set(batched)
    for node in order:
        if not found.isdisjoint(node.predecessors) or effects.of(node) is not RowEffect.NONE:
            found.add(node.name)
    return found


class BatchConversion:
    """`results` has the new tensors for each node that was not simply copied. A second attempt is cautious."""

    def __init__(
        self,
        functions: Definitions,
        graph: Graph,
        facts: Mapping[str, Fact],
        function: str | None,
        first_fallbacks: list[Fallback] | None = None,
    ) -> None:
        self.graph, self._function, self._effects = graph, function, functions.effects
        self._shapes = infer_shapes(graph, inputs=facts)
        self.build = BatchBuilder(functions, self._shapes, graph.nodes)
        self.results: dict[Ref, Operand] = {}
        self.finishers: dict[str, list[str]] = {}  # For control edges: the new nodes that complete an old one.
        self.deferrals = list(first_fallbacks or ())
        self.may_be_ragged = False  # Whether an output is stacked from rows that are not proven to have one shape.
        self._is_cautious = first_fallbacks is not None
        self._deferred: dict[str, Node] = {}
        self._guarded: set[str] = set()  # Nodes that may be dead, or that stand behind a check.
        self._conflicts = self._shapes.own_conflicts()

    def operand(self, ref: Ref) -> Operand:
        return self.results.get(ref) or Operand(ref, False, self._shapes[ref])

    def waits_for(self, names: Iterable[str]) -> list[str]:
        return list(dict.fromkeys(new for name in names for new in self.finishers.get(name, [name])))

    def run(self, batched: Sequence[str], *, takes_size: bool) -> None:
        order = execution_order(self.graph.nodes)
        self._add_inputs(batched, takes_size)
        frames_vary = False
        if any(node.op in ENTERS for node in order):
            varying = varying_nodes(order, batched, self._effects)
            frames_vary = self._is_cautious or any(
                node.op in FRAME_CROSSINGS and node.name in varying for node in order
            )
        for node in order:
            if node.name in self.results:
                continue
            if not self._deferred.keys().isdisjoint(node.predecessors) or self._is_hazard(node):
                self._deferred[node.name] = node
            elif frames_vary and node.op in ENTERS:
                self._defer(node, "it starts a loop made of Switch and Merge")
            else:
                self._visit(node)
        if self._deferred:
            self._finish_deferred()
        self.build.begin("")

    def _add_inputs(self, batched: Sequence[str], takes_size: bool) -> None:
        build = self.build
        for name in batched:
            fact = self._shapes[name]
            shape = None if fact.shape is None or fact.dtype is DType.variant else (None, *fact.shape)
            template = build.nodes[build.placeholder("input", fact.dtype, shape)]
            build.copy(template.replace(name=name, device=self.graph.nodes[name].device))
            self._record(name, [Operand(name, True)], [fact])
        if takes_size:
            build.set_size(build.placeholder("batch_size", DType.int32, ()))
        else:
            build.begin("batch_size")
            build.set_size(build.item(build.op("Shape", batched[0]), 0))

    def _is_hazard(self, node: Node) -> bool:
        if not self._is_cautious or node.op in PLACEHOLDERS:
            return False
        return node.op in FORKS or DType.variant in (self.graph.output_dtypes(node) or ())

    def _visit(self, node: Node) -> None:
        operands, effect = list(map(self.operand, node.inputs)), self._effects.of(node)
        if (
            node.control_inputs
            or self.graph.library.is_stateful(node)
            or node.op in FORKS
            or not self._guarded.isdisjoint(node.predecessors)
        ):
            self._guarded.add(node.name)
        if effect in (RowEffect.SCRATCH, RowEffect.OTHER):
            self._defer(node, "it uses state that each row must have for itself")
        elif effect is RowEffect.NONE and not any(x.batched for x in operands):
            self._copy(node)
        else:
            self._batch(node, operands)

    def _copy(self, node: Node) -> None:
        inputs = tuple([self.results[ref].ref if ref in self.results else ref for ref in node.inputs])
        waits = tuple(self.waits_for(node.control_inputs))
        is_same = (inputs, waits) == (node.inputs, node.control_inputs)
        self.build.copy(node if is_same else node.replace(inputs=inputs, control_inputs=waits))
        for ref, fact in self._output_facts(node).items():
            self.build.declare(ref, fact)

    def _output_facts(self, node: Node) -> dict[Ref, Fact]:
        dtypes = self.graph.output_dtypes(node)
        refs = [make_ref(node.name, port) for port in range(1 if dtypes is None else len(dtypes))]
        return {ref: self._shapes[ref] for ref in refs}

    def _batch(self, node: Node, operands: list[Operand]) -> None:
        build = self.build
        build.results = facts = list(self._output_facts(node).values())
        reported, build.calls_ragged = len(build.fallbacks), False
        self._begin(node, operands)
        try:
            results = apply_rule(build, self.graph, node, operands, self._conflicts.get(node.name))
            if build.calls_ragged and not is_last_call(self.graph, node):
                raise CannotBatchError("the rows may differ in the shape of what its function gives")
        except CannotBatchError as refusal:
            del build.fallbacks[reported:]
            self._begin(node, operands)
            self._fall_back(node, operands, str(refusal))
        else:
            self.may_be_ragged |= build.calls_ragged
            self._record(node.name, self._owned(results), facts)

    def _begin(self, node: Node, operands: Sequence[Operand]) -> None:
        self.build.begin(node.name)
        waits = self.waits_for(node.control_inputs)
        for ref, x in zip(node.inputs, operands, strict=True):
            # A rule may use a value that it knows without reading its tensor, which may be dead or follow an Assert.
            if x.value is not None and producer(ref) in self._guarded and node.op not in MERGES:
                waits.append(self.build.op("Identity", x.ref))
        self.build.begin(node.name, waits)

    def _owned(self, results: Iterable[Operand]) -> list[Operand]:
        """The results, each from a node that is new and has the control inputs."""
        build, fresh = self.build, set(self.build.emitted)
        is_owned = {name for name in fresh if build.nodes[name].op != "Const"}.__contains__
        return [x if is_owned(producer(x.ref)) else evolve(x, ref=build.op("Identity", x.ref)) for x in results]

    def _record(self, name: str, results: Sequence[Operand], facts: Sequence[Fact]) -> None:
        for port, x in enumerate(results):
            self._bind(make_ref(name, port), evolve(x, fact=facts[port]) if port < len(facts) else x)
        last = [producer(x.ref) for x in results] or self.build.emitted[-1:]
        self.finishers[name] = list(dict.fromkeys(last))

    def _bind(self, ref: Ref, x: Operand) -> None:
        self.results[ref] = x
        self.build.declare_operand(x)

    def _fall_back(self, node: Node, operands: list[Operand], reason: str) -> None:
        facts = self._output_facts(node)
        if node.op in FORKS or node.op in MERGES or self._may_be_ragged(node, operands, facts.values()):
            self._defer(node, reason)
            return
        region = LoopRegion(self.graph, [node], dict(zip(node.inputs, operands, strict=True)), facts, [node.name])
        try:
            loop, results = loop_over_rows(self.build, region)
        except CannotBatchError:
            self._defer(node, reason)
            return
        self._record(node.name, [Operand(ref, True) for ref in results], list(facts.values()))
        self.finishers[node.name] = [loop]
        self.build.fallbacks.append(Fallback(node.name, node.op, reason, self._function))

    def _may_be_ragged(self, node: Node, operands: Sequence[Operand], results: Iterable[Fact]) -> bool:
        """Whether rows may differ in the shape of a result that a later node could bring back to one shape."""
        if not self.graph.consumers[node.name]:
            return False
        is_tied = all(self.build.shape_from(fact, operands) is not None for fact in results)
        return not is_tied and not sized_by_shapes(self._shapes, node, operands)

    def _defer(self, node: Node, reason: str) -> None:
        self._deferred[node.name] = node
        if all(known.reason != reason or known.op != node.op for known in self.deferrals):
            self.deferrals.append(Fallback(node.name, node.op, reason, self._function, includes_dependents=True))

    def _finish_deferred(self) -> None:
        nodes = list(self._deferred.values())
        inputs = {
            ref: self.operand(ref) for node in nodes for ref in node.inputs if producer(ref) not in self._deferred
        }
        if not any(x.batched for x in inputs.values()) and max(map(self._effects.of, nodes)) < RowEffect.RANDOM:
            for node in nodes:
                self._copy(node)
            return
        if any(node.op in FORKS and node.name not in self._deferred for node in self.graph.node_list):
            raise _NeedsCautionError
        try:
            self._loop_over_deferred(inputs)
        except CannotBatchError as refusal:
            if not self._is_cautious:
                raise _NeedsCautionError from None
            first = self.graph.nodes[self.deferrals[0].node] if self.deferrals else nodes[0]
            raise CannotBatchError(f"{self.graph.describe(first)} cannot be vectorised: {refusal}") from None
        self.build.fallbacks += self.deferrals

    def _loop_over_deferred(self, inputs: Mapping[Ref, Operand]) -> None:
        nodes = list(self._deferred.values())
        wanted = [ref for ref in map(to_ref, self.graph.outputs.values()) if producer(ref) in self._deferred]
        outputs = {ref: self._shapes[ref] for ref in wanted if self.graph.dtype_of(ref) is not None}
        effects = [ref for ref in wanted if ref not in outputs]
        outside = [name for node in nodes for name in node.control_inputs if name not in self._deferred]
        self.build.begin(nodes[0].name, self.waits_for(outside))
        loop, results = loop_over_rows(self.build, LoopRegion(self.graph, nodes, inputs, outputs, effects))
        for (ref, fact), result in zip(outputs.items(), results, strict=True):
            self._bind(ref, Operand(result, True, fact))
        self.may_be_ragged |= any(self.build.shape_from(fact, inputs.values()) is None for fact in outputs.values())
        self.finishers.update((name, [loop]) for name in self._deferred)
