"""Finding the facts of one graph or function body, with a fixed point for loops made of Switch and Merge."""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence
from typing import NamedTuple, Protocol

from graphdef.ir.analysis.order import CycleError, execution_order
from graphdef.ir.dtypes import DType
from graphdef.ir.errors import GraphError
from graphdef.ir.graph import Graph
from graphdef.ir.node import Node
from graphdef.ir.ops.traits import EXITS, FORKS, MERGES, NEXT_ITERATIONS
from graphdef.ir.refs import Ref, make_ref, producer, to_ref
from graphdef.passes.shapes.binding import Binding, Bindings, FunctionCaller, UninferableError
from graphdef.passes.shapes.facts import UNKNOWN, Fact

# A loop that has not settled after this many rounds has its variables made unknown, which keeps the time linear.
MAX_ROUNDS = 16
_ROUTING_OPS = MERGES | FORKS


class Remark(NamedTuple):
    what: str
    is_conflict: bool


class Call(NamedTuple):
    """`scope` is None for a call that was not followed."""

    function: str
    arguments: tuple[Fact, ...] | None
    scope: GraphFacts | None
    is_live: bool


class CallRecorder(FunctionCaller, Protocol):
    calls: list[Call]

    def call_the_rest(self, node: Node, *, has_failed: bool) -> None: ...


class SharedAnalysis(Protocol):
    """What one scope needs of the analysis that follows calls from scope to scope."""

    bindings: Bindings

    def context(self, graph: Graph) -> CallRecorder: ...

    def lose_track_of(self, facts: Sequence[Fact], *, is_call: bool) -> None: ...


class GraphFacts:
    """The facts of one graph, for one set of facts of its inputs."""

    def __init__(self, analysis: SharedAnalysis, graph: Graph, given: Mapping[Ref, Fact], function: str | None) -> None:
        self.analysis, self.graph, self.function = analysis, graph, function
        self.facts: dict[Ref, Fact] = {}
        # By node: what is wrong with it, and the calls that it makes.
        self.problems: dict[str, Remark] = {}
        self.contexts: dict[str, CallRecorder] = {}
        self.dead_nodes: set[str] = set()
        self.cycles: list[list[str]] = []
        self._dead_tensors: set[Ref] = set()
        self._given = given
        self._fed = {*map(to_ref, graph.inputs.values()), *given}
        self._fed_nodes = set(map(producer, self._fed))
        self._loop_states: dict[str, Fact] = {}
        order = execution_order(graph.nodes, self.cycles)
        for node in order:
            self._visit(node)
        if self._loop_states:
            first_conflicts = self._first_iteration_conflicts(order)
            self._settle_loops(order)
            self.problems |= first_conflicts
        for cycle in self.cycles:
            self.problems[cycle[0]] = Remark(f"{CycleError(cycle)}, and it is not a loop", is_conflict=False)

    def _visit(self, node: Node) -> list[Fact]:
        facts, name = self.facts, node.name
        binding = self.analysis.bindings.of(node)
        inputs = [facts.get(ref, UNKNOWN) for ref in node.inputs]
        if node.op in _ROUTING_OPS or self._dead_tensors or self.dead_nodes:
            outputs = self._route(node, binding, inputs)
        else:
            outputs = self._apply(node, binding, inputs)
        if name in self._fed_nodes:
            outputs = self._feed(name, outputs)
        if len(outputs) == 1:
            facts[name] = outputs[0]
        else:
            facts.update((make_ref(name, port), fact) for port, fact in enumerate(outputs))
        return outputs

    def _apply(self, node: Node, binding: Binding, inputs: Sequence[Fact]) -> list[Fact]:
        context = None
        if binding.needs_context:
            context = self.contexts[node.name] = self.analysis.context(self.graph)
        has_failed = False
        try:
            outputs = binding.apply(node, inputs, context)
        except GraphError as error:
            self.problems[node.name] = Remark(str(error), not isinstance(error, UninferableError))
            outputs, has_failed = binding.unknown_outputs(), True
            if binding.objection or binding.calls_functions:
                self.analysis.lose_track_of(inputs, is_call=binding.calls_functions)
        if context is not None and binding.calls_functions:
            context.call_the_rest(node, has_failed=has_failed)
        return outputs

    def _feed(self, name: str, outputs: list[Fact]) -> list[Fact]:
        """A tensor that may be fed keeps its static shape, and loses its value and its ties to other sizes."""
        for port, fact in enumerate(outputs):
            ref = make_ref(name, port)
            if ref in self._fed:
                given = self._given.get(ref, Fact(fact.dtype, fact.shape))
                outputs[port] = (given if given.dtype else given.like(fact.dtype)).named()
                self._dead_tensors.discard(ref)
        return outputs

    def _route(self, node: Node, binding: Binding, inputs: Sequence[Fact]) -> list[Fact]:
        """Visit a node and follow deadness, which starts at a Switch whose predicate is constant."""
        dead = self._dead_tensors
        if node.op in MERGES and binding.dtypes is not None:
            outputs, is_dead = self._merge(node, binding.dtypes[0])
        else:
            outputs = self._apply(node, binding, inputs)
            is_dead = not dead.isdisjoint(node.inputs) or any(map(self._is_dead_control, node.control_inputs))
            is_dead &= node.op != "ControlTrigger"
        taken = _taken_port(node, inputs, len(outputs))
        (self.dead_nodes.add if is_dead else self.dead_nodes.discard)(node.name)
        for port in range(len(outputs)):
            (dead.add if is_dead or taken not in (None, port) else dead.discard)(make_ref(node.name, port))
        return outputs

    def _is_dead_control(self, name: str) -> bool:
        return name in self.dead_nodes and name not in self._fed_nodes

    def _merge(self, node: Node, dtype: DType) -> tuple[list[Fact], bool]:
        nodes = self.graph.nodes
        back = {ref for ref in node.inputs if ref in nodes and nodes[ref].op in NEXT_ITERATIONS}
        forward = [ref for ref in node.inputs if ref not in back]
        live = [ref for ref in forward if ref not in self._dead_tensors]
        facts = [self.facts.get(ref, UNKNOWN) for ref in live or forward]
        merged = functools.reduce(Fact.join, facts) if facts else UNKNOWN
        if back:
            state = self._loop_states.get(node.name)
            merged = merged if state is None else state.join(merged)
            self._loop_states[node.name] = merged
        merged = merged if merged.dtype is dtype else merged.like(dtype)
        is_dead = bool(forward) and not live
        return [merged if node.op == "RefMerge" else merged.named(), Fact(DType.int32, ())], is_dead

    def _first_iteration_conflicts(self, order: Sequence[Node]) -> dict[str, Remark]:
        """Before loops are settled, the facts are those of their first iteration, but wrong for what follows them."""
        found = {
            name: problem
            for name, problem in self.problems.items()
            if problem.is_conflict and name not in self.dead_nodes
        }
        after_loops: set[str] = set()
        for node in order if found else ():
            if node.op in EXITS or not after_loops.isdisjoint(node.predecessors):
                after_loops.add(node.name)
        return {name: problem for name, problem in found.items() if name not in after_loops}

    def _settle_loops(self, order: Sequence[Node]) -> None:
        for _ in range(MAX_ROUNDS):
            widened = {name for name in self._loop_states if self._widen(self.graph.nodes[name])}
            if not widened:
                return
            self._revisit(order, widened)
        self._loop_states = dict.fromkeys(self._loop_states, UNKNOWN)
        self._dead_tensors.clear()
        self.dead_nodes.clear()
        self._revisit(order, set(self.graph.nodes))

    def _widen(self, merge: Node) -> bool:
        """Make a loop variable cover what comes round to it. Says whether that changed it."""
        before = self._loop_states[merge.name]
        live = [self.facts.get(ref, UNKNOWN) for ref in merge.inputs if ref not in self._dead_tensors]
        after = self._loop_states[merge.name] = functools.reduce(Fact.join, live, before)
        return after != before

    def _revisit(self, order: Sequence[Node], pending: set[str]) -> None:
        for node in order:
            if node.name in pending:
                self.problems.pop(node.name, None)
                self._visit(node)
                pending.update(reader.name for reader in self.graph.consumers[node.name])


def _taken_port(node: Node, inputs: Sequence[Fact], count: int) -> int | None:
    """The one live output of a Switch, if that is known."""
    if node.op in MERGES or node.op not in _ROUTING_OPS or len(inputs) != 2:
        return None
    choice = inputs[1].value
    if choice is None or choice.ndim or choice.dtype.kind not in "bi":
        return None
    return int(choice) if 0 <= int(choice) < count else count - 1
