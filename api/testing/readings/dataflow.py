"""An interpreter that runs each node as soon as its edges allow, as TensorFlow does, and that notices races.

Nothing waits for a whole loop or branch: one variable of a loop may be many turns ahead of another.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from graphdef.interp.binding import checked_outputs, located
from graphdef.interp.interpreter import PlainInterpreter
from graphdef.interp.planner import Planner
from graphdef.interp.program import Context, Program
from graphdef.interp.steps import Block, Loop, Observer, Plan, Scope, Slots, Step, too_many_iterations
from graphdef.interp.values import DEAD, Variable
from graphdef.ir.analysis.lowering import has_effect
from graphdef.ir.dtypes import DType
from graphdef.ir.node import Node
from graphdef.ir.ops.traits import ENTERS, EXITS, FRAME_CROSSINGS, MERGES, NEXT_ITERATIONS
from graphdef.ir.refs import Ref, make_ref, producer

Place: TypeAlias = tuple[str | None, str]
"""A node's function, if it is in one, and its name."""


class Schedule:
    """The node `late` runs only when no other can.

    `races` gathers each node that used some state before another node did, with no path of edges between the two,
    and where one of them may write.
    """

    def __init__(self, late: Place | None = None) -> None:
        self.late = late
        self.races: dict[Place, None] = {}

    def imposed_on(self, interpreter: PlainInterpreter) -> PlainInterpreter:
        """Make an interpreter that has not yet run follow this schedule."""
        interpreter._program = interpreter._tuned = _DataflowProgram(interpreter._program, self)
        return interpreter


class _DataflowProgram(Program):
    def __init__(self, plain: Program, schedule: Schedule) -> None:
        super().__init__(plain.graph, plain.settings, plain.state)
        self._schedule = schedule

    def planner(self, scope: Scope) -> Planner:
        planner = _DataflowPlanner(
            scope, self.settings, lambda node: _DataflowContext(self, scope, node), self.function
        )
        planner.schedule, planner.steps = self._schedule, {}
        return planner


class _DataflowContext(Context):
    def random(self, seed: int = 0, seed2: int = 0) -> np.random.Generator:
        """Every draw starts alike, so that neither a node's name nor its turn decides what it gives."""
        return np.random.default_rng(0)


class _DataflowPlanner(Planner):
    schedule: Schedule
    steps: dict[str, Step]

    def _step(self, node: Node, loop: Loop | None) -> Step | None:
        step = super()._step(node, loop)
        if step is None:  # A constant needs no step in a plan, but it hands on the order of its control inputs.
            value = self.template[self.outputs_of[node.name][0]]
        self.steps[node.name] = step or Step(node, lambda: value, (), self.outputs_of[node.name])
        return step

    def plan(self, nodes: Sequence[Node], feeds: Sequence[Ref], fetches: Sequence[Ref]) -> Plan:
        plan = super().plan(nodes, feeds, fetches)
        plan.block = _Wiring(self, [self.steps[node.name] for node in nodes], feeds, fetches)
        return plan


class _Token(NamedTuple):
    """What travels along an edge. `history` has a bit for each use of state that is sure to have come before."""

    value: Any
    history: int


class _Wiring(Block):
    """The steps of a plan, and the edges between them. A control edge goes by "^" and the name of its source."""

    def __init__(
        self, planner: _DataflowPlanner, steps: list[Step], feeds: Sequence[Ref], fetches: Sequence[Ref]
    ) -> None:
        graph = planner.graph
        self.scope, self.schedule, self.limit = planner.scope, planner.schedule, planner.settings.max_iterations
        self.feeds = {ref: planner.slot_of[ref] for ref in feeds}
        self.fetches = {ref: planner.slot_of[ref] for ref in fetches if ref in planner.slot_of and ref not in feeds}
        self.sources = [step for step in steps if not step.node.input_list]
        self.readers: dict[str, list[tuple[Step, int]]] = {}
        self.handles: dict[Step, list[int]] = {}
        self.writers: set[Step] = set()
        self.back_edges: dict[Step, int] = {}
        for step in steps:
            node = step.node
            for index, edge in enumerate([*node.inputs, *[f"^{name}" for name in node.control_inputs]]):
                self.readers.setdefault(edge, []).append((step, index))
            if node.op in MERGES:
                self.back_edges[step] = sum(graph.nodes[producer(r)].op in NEXT_ITERATIONS for r in node.inputs)
            elif step.reads_reference or graph.library.is_stateful(node):
                self.handles[step] = [i for i, ref in enumerate(node.inputs) if graph.dtype_of(ref) is DType.resource]
                if has_effect(node, graph.library):
                    self.writers.add(step)

    def execute(self, slots: Slots, observer: Observer | None) -> None:
        _DataflowRun(self, slots).run()


class _LoopRun:
    """One execution of a loop. `constants` are the edges that every turn gets."""

    def __init__(self, outside: _Turn | None) -> None:
        self.outside, self.is_dead = outside, False
        self.turns = [_Turn(self, 0)]
        self.constants: list[tuple[Node, _Token]] = []


class _Turn:
    def __init__(self, loop: _LoopRun, number: int) -> None:
        self.loop, self.number = loop, number
        self.arrived: dict[Step, dict[int, _Token]] = {}
        self.merged: set[Step] = set()
        self.inner: dict[bytes, _LoopRun] = {}


class _DataflowRun:
    def __init__(self, network: _Wiring, slots: Slots) -> None:
        self._network, self._slots, self._root = network, slots, _LoopRun(None).turns[0]
        self._ready: deque[tuple[Step, _Turn, dict[int, _Token]]] = deque()
        self._late: deque[tuple[Step, _Turn, dict[int, _Token]]] = deque()
        self._uses: dict[int, dict[Step, int]] = {}  # For each piece of state, the bits of each step's uses of it.
        self._next_bit = 1

    def run(self) -> None:
        network = self._network
        for slot in network.fetches.values():
            self._slots[slot] = DEAD
        for step in network.sources:
            self._enqueue(step, self._root, {})
        for ref, slot in network.feeds.items():
            self._send(ref, _Token(self._slots[slot], 0), self._root)
            if network.scope.graph.nodes[producer(ref)].op.startswith("Placeholder"):
                self._send(f"^{ref}", _Token(None, 0), self._root)
        while self._ready or self._late:
            self._fire(*(self._ready or self._late).popleft())

    def _enqueue(self, step: Step, turn: _Turn, tokens: dict[int, _Token]) -> None:
        is_late = self._network.schedule.late == (self._network.scope.function, step.node.name)
        (self._late if is_late else self._ready).append((step, turn, tokens))

    def _send(self, edge: str, token: _Token, turn: _Turn) -> None:
        if turn is self._root and edge in self._network.fetches:
            self._slots[self._network.fetches[edge]] = token.value
        for step, index in self._network.readers.get(edge, ()):
            if step in turn.merged:
                continue
            node, tokens = step.node, turn.arrived.setdefault(step, {})
            tokens[index] = token
            if node.op in MERGES and self._can_merge(step, turn, tokens):
                turn.merged.add(step)
            elif node.op in MERGES or len(tokens) < len(node.inputs) + len(node.control_inputs):
                continue
            self._enqueue(step, turn, turn.arrived.pop(step))

    def _can_merge(self, step: Step, turn: _Turn, tokens: dict[int, _Token]) -> bool:
        """A Merge needs its control inputs, and then one live input, or all that can come in this turn."""
        node, back_edges = step.node, self._network.back_edges[step]
        data = [token for index, token in tokens.items() if index < len(node.inputs)]
        if len(tokens) - len(data) < len(node.control_inputs):
            return False
        expected = back_edges if back_edges and turn.number else len(node.inputs) - back_edges
        return len(data) == expected or any(token.value is not DEAD for token in data)

    def _fire(self, step: Step, turn: _Turn, tokens: dict[int, _Token]) -> None:
        node, history = step.node, 0
        is_merge = node.op in MERGES
        for index, token in tokens.items():
            if not (is_merge and index < len(node.inputs) and token.value is DEAD):
                history |= token.history
        inputs = [tokens[index].value if index in tokens else DEAD for index in range(len(node.inputs))]
        if is_merge:
            is_dead = all(value is DEAD for value in inputs)
        else:
            is_dead = node.op != "ControlTrigger" and any(token.value is DEAD for token in tokens.values())
        if is_dead:
            outputs = [DEAD] * len(step.outputs)
        else:
            if (step in self._network.handles and not step.routes) or (step.routes and step in self._network.writers):
                history = self._note_uses(step, inputs, history)
            outputs = self._compute(step, inputs)
        if node.op in FRAME_CROSSINGS:
            self._cross(node, _Token(outputs[0], history), turn)
            return
        turn.loop.is_dead |= is_dead and node.op == "LoopCond"
        for port, value in enumerate(outputs):
            if (ref := make_ref(node.name, port)) not in self._network.feeds:
                self._send(ref, _Token(value, history), turn)
        self._send(f"^{node.name}", _Token(DEAD if is_dead else None, history), turn)

    def _compute(self, step: Step, inputs: list[Any]) -> list[Any]:
        try:
            result = step.call(*inputs)
            if step.routes:
                return [result] if len(step.outputs) == 1 else list(result)
            return checked_outputs(result, step.dtypes)
        except Exception as error:
            failure = located(error, step.node, self._network.scope.describe(step.node), inputs)
            raise failure from failure.__cause__

    def _cross(self, node: Node, token: _Token, turn: _Turn) -> None:
        """Hand a token into a loop, to its next turn, or out of it."""
        loop, is_dead = turn.loop, token.value is DEAD
        if node.op in ENTERS:
            inner = turn.inner.setdefault(node.attrs["frame_name"], _LoopRun(turn))
            inner.is_dead |= is_dead
            is_constant = node.attrs.get("is_constant")
            if is_constant:
                inner.constants.append((node, token))
            for each in inner.turns if is_constant else inner.turns[:1]:
                self._send_all(node, token, each)
        elif node.op in EXITS:
            if loop.outside is not None and (not is_dead or loop.is_dead):
                self._send_all(node, token, loop.outside)
        elif not is_dead:
            if turn.number + 1 == len(loop.turns):
                if self._network.limit is not None and turn.number >= self._network.limit:
                    raise located(too_many_iterations(self._network.limit), node, self._network.scope.describe(node))
                loop.turns.append(_Turn(loop, turn.number + 1))
                for enter, constant in loop.constants:
                    self._send_all(enter, constant, loop.turns[-1])
            self._send_all(node, token, loop.turns[turn.number + 1])

    def _send_all(self, node: Node, token: _Token, turn: _Turn) -> None:
        if node.name not in self._network.feeds:
            self._send(node.name, token, turn)
        self._send(f"^{node.name}", token, turn)

    def _note_uses(self, step: Step, inputs: list[Any], history: int) -> int:
        """Record the races that this step is in, and give its history with its own bit."""
        network, bit = self._network, self._next_bit
        states = [value for value in inputs if isinstance(value, Variable)]
        states += [item for index in network.handles[step] for item in inputs[index].flat]
        if not states:
            return history
        for state in states:
            uses = self._uses.setdefault(id(state), {})
            for other, bits in uses.items():
                if bits & ~history & ~bit and (step in network.writers or other in network.writers):
                    network.schedule.races[network.scope.function, other.node.name] = None
            uses[step] = uses.get(step, 0) | bit
        self._next_bit <<= 1
        return history | bit
