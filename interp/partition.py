"""Cutting a plan into pieces that a backend runs as a whole, and the steps between them."""

from __future__ import annotations

import copy
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any, TypeAlias

from graphdef.interp.steps import Block, Loop, Plan, Scope, Step, current_run
from graphdef.interp.values import DEAD
from graphdef.ir.dtypes import Array
from graphdef.ir.node import Node
from graphdef.ir.ops.effects import Effect
from graphdef.ir.ops.traits import MERGES, SWITCHES

# Only steps of one kind share a piece. A step whose kind is false stays outside.
KindOf: TypeAlias = Callable[[Step], Hashable]
# The ways that the Switch nodes before a step must go: the slot of each predicate, with a port.
_Branch: TypeAlias = frozenset[tuple[int, int]]


class Piece:
    """Steps without effects that can run in one go. They compute `outputs` from `inputs` and `constants`, by slot."""

    def __init__(
        self, scope: Scope, steps: Sequence[Step], inputs: Sequence[int], outputs: Sequence[int], known: Constants
    ) -> None:
        self.scope, self.steps, self.inputs, self.outputs = scope, steps, inputs, outputs
        self.constants = {slot: known[slot] for step in steps for slot in step.inputs if slot in known}

    @cached_property
    def plan(self) -> Plan:
        """The piece alone, where all that it reads is live."""
        slots = dict.fromkeys([*self.inputs, *(slot for step in self.steps for slot in (*step.inputs, *step.outputs))])
        number = {slot: index for index, slot in enumerate(slots)}
        moved = list(map(copy.copy, self.steps))
        for step in moved:
            step.inputs, step.outputs = [number[slot] for slot in step.inputs], [number[slot] for slot in step.outputs]
            step.guards, step.token = (), None
        results = [number[slot] for slot in self.outputs]
        constants = [(Node("", "Const"), number[slot]) for slot in self.constants]
        template = [self.constants.get(slot) for slot in slots]
        return Plan(Block(self.scope, moved, set(results)), template, constants, results, ())

    def as_step(self, op: str, backend: str, run: Callable[[Sequence[Array]], Sequence[Array]]) -> Step:
        """One step in the place of all, which calls `run` with the inputs."""
        written = {slot for step in self.steps for slot in step.writes}
        awaited = [slot for slot in dict.fromkeys(i for step in self.steps for i in step.guards) if slot not in written]
        tokens = [step.token for step in self.steps if step.token is not None]
        reads, writes, count = [*self.inputs, *awaited], [*self.outputs, *tokens], len(self.inputs)
        live = [True] * len(tokens)

        def call(*values: Any) -> Any:
            dead = [value is DEAD for value in values[count:]]
            if not any(dead):
                results = [*run(values[:count]), *live]
            else:
                results = self._when_some_are_dead(dict(zip(reads, values, strict=True)), writes)
            current_run.get().backend = backend
            return results[0] if len(results) == 1 else results

        step = Step(Node(self.steps[-1].node.name, op), call, reads, writes)
        step.backend, step.context, step.routes = backend, self.steps[-1].context, bool(awaited)
        if not awaited:
            dtypes = {i: dtype for each in self.steps for i, dtype in zip(each.outputs, each.dtypes or (), strict=True)}
            step.dtypes = tuple(dtypes[slot] for slot in writes)
        return step

    def _when_some_are_dead(self, given: Mapping[int, Any], wanted: Sequence[int]) -> list[Any]:
        slots: Any = {**self.constants, **given}
        self._as_planned.execute(slots, current_run.get().observer)
        return [slots[slot] for slot in wanted]

    @cached_property
    def _as_planned(self) -> Block:
        return Block(self.scope, self.steps, {*self.outputs, *(s.token for s in self.steps if s.token is not None)})


Constants: TypeAlias = Mapping[int, Array]
Replace: TypeAlias = Callable[[Piece], Iterable[Step]]


def constants_of(plan: Plan) -> dict[int, Array]:
    return {slot: plan.template[slot] for _, slot in plan.constants}


def with_steps(plan: Plan, steps: Sequence[Step | Loop]) -> Plan:
    block = Block(plan.block.scope, steps, set(plan.results))
    return Plan(block, plan.template, plan.constants, plan.results, plan.indirect)


def partitioned(plan: Plan, kind_of: KindOf, replace: Replace) -> Plan:
    """The plan with what `replace` gives for each piece, in Enter/Exit loops too."""
    return with_steps(plan, _replaced(plan.block, plan.results, constants_of(plan), kind_of, replace))


def partitioned_loop(loop: Loop, constants: Constants, kind_of: KindOf, replace: Replace) -> Loop:
    """`constants` has the values that some slots are sure to hold, unless they are dead."""
    changed = copy.copy(loop)
    invariants = {slot: constants[slot] for slot in loop.invariants if slot in constants}
    kept = [source for source, _ in (*loop.carried, *loop.exits)]
    changed.body = Block(loop.body.scope, _replaced(loop.body, kept, invariants, kind_of, replace), set(kept))
    return changed


def _replaced(
    block: Block, kept: Sequence[int], constants: Constants, kind_of: KindOf, replace: Replace
) -> list[Step | Loop]:
    known = _with_passed_on(constants, block.steps)
    readers = Counter([*kept, *(slot for step in block.steps for slot in step.reads)])
    steps: list[Step | Loop] = []
    for part in cut(block, kind_of):
        if isinstance(part, list):
            own = Counter(slot for step in part for slot in step.reads)
            written = dict.fromkeys(slot for step in part for slot in step.outputs)
            read = dict.fromkeys(slot for step in part for slot in step.inputs)
            inputs = [slot for slot in read if slot not in written and slot not in known]
            outputs = [slot for slot in written if readers[slot] > own[slot]]
            steps += replace(Piece(block.scope, part, inputs, outputs, known)) if outputs else part
        else:
            steps.append(partitioned_loop(part, known, kind_of, replace) if isinstance(part, Loop) else part)
    return steps


def _with_passed_on(constants: Constants, steps: Sequence[Step | Loop]) -> dict[int, Array]:
    """The constants, those that wait for a branch, and the slots to which a Switch or an Enter hands them."""
    known = dict(constants)
    for step in steps:
        if isinstance(step, Step) and step.node.op == "Const":
            known[step.outputs[0]] = step.call()
        elif isinstance(step, Step) and step.node.op in ("Enter", "Switch") and step.inputs[0] in known:
            known |= dict.fromkeys(step.outputs, known[step.inputs[0]])
    return known


def cut(block: Block, kind_of: KindOf) -> list[Step | Loop | list[Step]]:
    """The steps in an order in which they can run, with those of each piece in a list.

    They are sorted into stages, each of which has first the steps that stay outside and then some pieces. A step goes
    into the earliest stage in which its inputs are ready, so no piece waits for itself. Those outside, among them all
    that have an effect, keep their order.
    """
    graph, outside_stage = block.scope.graph, 0
    stages: list[tuple[list[Step | Loop], dict[Hashable, list[Step]]]] = []
    places: dict[int | str, tuple[int, Hashable]] = {}  # By slot and by name: a stage, and the group of its piece.
    branches: dict[int, _Branch] = {}
    for step in block.steps:
        branch, group = _follow_branch(step, branches), None
        if isinstance(step, Step) and _is_pure(block.scope, step) and (kind := kind_of(step)):
            group = (kind, branch)
        sources = [places[key] for key in (*step.reads, *step.node.control_inputs) if key in places]
        stage = max((at + (other not in (None, group)) for at, other in sources), default=0)
        # A constant is no step, but what reads it must still wait for its control inputs.
        constants = [n for name in step.node.predecessors if (n := graph.nodes.get(name)) and n.op == "Const"]
        if group is None or any(node.control_inputs for node in (step.node, *constants)):
            stage = max(stage, outside_stage)
        stages += [([], {}) for _ in range(len(stages), stage + 1)]
        if group is None or isinstance(step, Loop):
            outside_stage = stage
            stages[stage][0].append(step)
        else:
            stages[stage][1].setdefault(group, []).append(step)
        places |= dict.fromkeys((*step.writes, step.node.name), (stage, group))
    return [part for outside, pieces in stages for part in (*outside, *pieces.values())]


def _is_pure(scope: Scope, step: Step) -> bool:
    if step.routes or step.reads_reference or step.dtypes is None or step.node.op == "Const":
        return False
    return scope.graph.library.effects(step.node) is Effect.NONE


def _follow_branch(step: Step | Loop, branches: dict[int, _Branch]) -> _Branch:
    """Steps on different branches are never live together, so they would make a poor piece."""
    before = [branches.get(slot, frozenset()) for slot in step.reads] or [frozenset()]
    branch = frozenset.intersection(*before) if step.node.op in MERGES else frozenset.union(*before)
    if branch:
        branches |= dict.fromkeys(step.writes, branch)
    if isinstance(step, Step) and step.node.op in SWITCHES:
        branches |= {slot: branch | {(step.inputs[1], port)} for port, slot in enumerate(step.outputs)}
    return branch
