"""Compiling the stretches between the Switch and Merge nodes of a block, where it does not always go the same way."""

from __future__ import annotations

import copy
import itertools
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias

from graphdef.interp.backends.numpy.lowerings.table import lowered_ops
from graphdef.interp.steps import Block, Executable, Loop, Observer, Plan, Scope, Slots, Step
from graphdef.interp.values import DEAD
from graphdef.ir.dtypes import Array

Specialize: TypeAlias = Callable[[Plan], Executable]

# Entering compiled code costs about as much as running this many small nodes.
_FEWEST_LOWERED_STEPS = 4


def segmented_plan(plan: Plan, specialize: Specialize) -> Plan:
    constants = {slot: plan.template[slot] for _, slot in plan.constants}
    block = _SegmentedBlock(plan.block, plan.results, constants, specialize)
    return Plan(block, plan.template, plan.constants, plan.results, plan.indirect)


def segmented_loop(loop: Loop, constants: Mapping[int, Array], specialize: Specialize) -> Loop:
    """`constants` has the values that some slots are sure to hold, unless they are dead."""
    faster = copy.copy(loop)
    invariants = {slot: constants[slot] for slot in loop.invariants if slot in constants}
    kept = [source for source, _ in (*loop.carried, *loop.exits)]
    faster.body = _SegmentedBlock(loop.body, kept, invariants, specialize)
    return faster


class _SegmentedBlock(Block):
    __slots__ = ("_parts",)

    def __init__(
        self, block: Block, kept: Sequence[int], constants: Mapping[int, Array], specialize: Specialize
    ) -> None:
        self.scope, self.steps = block.scope, block.steps
        self._parts: list[Block | _Segment] = []
        known = _with_passed_on(constants, block.steps)
        readers = Counter([*kept, *(slot for step in block.steps for slot in step.reads)])
        for is_compiled, steps in _stretches(block.steps):
            readers.subtract(slot for step in steps for slot in step.reads)
            needed = {slot for step in steps for slot in step.writes if readers[slot]}
            if is_compiled:
                plain = [step for step in steps if isinstance(step, Step)]
                self._parts.append(_Segment(self.scope, plain, needed, known, specialize))
            else:
                steps = [segmented_loop(step, known, specialize) if isinstance(step, Loop) else step for step in steps]
                self._parts.append(Block(self.scope, steps, needed))

    def execute(self, slots: Slots, observer: Observer | None) -> None:
        for part in self._parts:
            part.execute(slots, observer)


def _with_passed_on(constants: Mapping[int, Array], steps: Sequence[Step | Loop]) -> dict[int, Array]:
    """The constants, those that wait for a branch, and the slots to which a Switch or an Enter hands them."""
    known = dict(constants)
    for step in steps:
        if isinstance(step, Step) and step.node.op == "Const":
            known[step.outputs[0]] = step.call()
        elif isinstance(step, Step) and step.node.op in ("Enter", "Switch") and step.inputs[0] in known:
            known |= dict.fromkeys(step.outputs, known[step.inputs[0]])
    return known


def _stretches(steps: Sequence[Step | Loop]) -> list[tuple[bool, list[Step | Loop]]]:
    """The steps in order, in runs that are worth compiling and runs that are not."""
    stretches: list[tuple[bool, list[Step | Loop]]] = []
    for is_plain, group in itertools.groupby(steps, _is_plain):
        run = list(group)
        is_compiled = is_plain and sum(step.node.op in lowered_ops() for step in run) >= _FEWEST_LOWERED_STEPS
        if stretches and not is_compiled and not stretches[-1][0]:
            stretches[-1][1].extend(run)
        else:
            stretches.append((is_compiled, run))
    return stretches


def _is_plain(step: Step | Loop) -> bool:
    return isinstance(step, Step) and not step.routes and not step.reads_reference


class _Segment:
    """Steps that route nothing, so that all of them are live if all that they read is."""

    def __init__(
        self, scope: Scope, steps: list[Step], needed: set[int], constants: Mapping[int, Array], specialize: Specialize
    ) -> None:
        self._as_planned = Block(scope, steps, needed)
        written = {slot for step in steps for slot in step.writes}
        self._awaited = list({slot for step in steps for slot in step.guards}.difference(written))
        read = dict.fromkeys(slot for step in steps for slot in step.inputs if slot not in written)
        self._inputs = [slot for slot in read if slot not in constants]
        self._tokens = [step.token for step in steps if step.token is not None and step.token in needed]
        self._outputs = sorted(needed.difference(self._tokens))
        order = [*self._inputs, *(slot for slot in read if slot in constants), *written]
        moved = {slot: index for index, slot in enumerate(order)}
        template: list[Any] = [None if slot in written else constants.get(slot) for slot in order]
        fixed = [(steps[0].node, index) for index, value in enumerate(template) if value is not None]
        results = [moved[slot] for slot in self._outputs]
        block = Block(scope, [_renumbered(step, moved) for step in steps], set(results))
        self._compiled = specialize(Plan(block, template, fixed, results, ()))

    def execute(self, slots: Slots, observer: Observer | None) -> None:
        for slot in self._awaited:
            if slots[slot] is DEAD:
                self._as_planned.execute(slots, observer)
                return
        results = self._compiled.execute([slots[slot] for slot in self._inputs], observer)
        for slot, result in zip(self._outputs, results, strict=True):
            slots[slot] = result
        for slot in self._tokens:
            slots[slot] = True


def _renumbered(step: Step, moved: Mapping[int, int]) -> Step:
    live = copy.copy(step)
    live.inputs, live.outputs = [moved[slot] for slot in step.inputs], [moved[slot] for slot in step.outputs]
    live.guards, live.token = (), None
    return live
