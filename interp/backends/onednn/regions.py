"""A stretch of steps as one step, which runs natively."""

from __future__ import annotations

import copy
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from graphdef.interp.backend import Backend
from graphdef.interp.backends.onednn.locating import NAME
from graphdef.interp.backends.onednn.partition import Stretch
from graphdef.interp.backends.onednn.placement import PackedWeights
from graphdef.interp.backends.onednn.routines import NativeRoutine, Report
from graphdef.interp.steps import Block, Executable, Plan, Step, current_run
from graphdef.ir.dtypes import Array
from graphdef.ir.node import Node

REGION_OP = "_OneDnnRegion"


class Region:
    """Where its inputs are not as they were traced, it hands its steps to `fallback`. Making one may raise Declined."""

    def __init__(self, plan: Plan, stretch: Stretch, weights: PackedWeights, fallback: Backend) -> None:
        self._plan, self._steps, self._fallback = plan, stretch.steps, fallback
        values, sizes = stretch.live(stretch.values), stretch.live(stretch.sizes)
        self._inputs, self._outputs = [*stretch.inputs, *stretch.assumed], [*values, *sizes]
        self._assumed = list(stretch.assumed.values())
        self._sizes = [stretch.sizes[slot] for slot in sizes]
        results = [stretch.values[slot] for slot in values]
        self._routine = NativeRoutine(stretch.build.operations, list(stretch.inputs.values()), results, weights)
        self._dtypes = (*[np.dtype(np.float32)] * len(values), *(each.dtype for each in self._sizes))

    def step(self) -> Step:
        last = self._steps[-1]
        step = Step(Node(last.node.name, REGION_OP), self.run, self._inputs, self._outputs)
        step.backend, step.dtypes, step.context = NAME, self._dtypes, last.context
        return step

    def run(self, *arrays: Array) -> Array | Sequence[Array]:
        run = current_run.get()
        results = self._run_natively(arrays, self._report if run.observer else None)
        if results is None:
            results = self._by_fallback.execute(arrays, run.observer)
        run.backend = NAME
        return results[0] if len(results) == 1 else results

    def _run_natively(self, arrays: Sequence[Array], report: Report | None) -> list[Array] | None:
        count = len(arrays) - len(self._assumed)
        if not all(map(np.array_equal, arrays[count:], self._assumed)):
            return None
        results = self._routine.run(arrays[:count], report)
        return None if results is None else results + [sizes.copy() for sizes in self._sizes]

    def _report(self, node: Node) -> None:
        """Only a profile observes a compiled plan, and it wants no values."""
        run = current_run.get()
        if run.observer is not None:
            run.backend = NAME
            run.observer(self._plan.block.scope, node, [])

    @cached_property
    def _by_fallback(self) -> Executable:
        return self._fallback.executable(_excerpt(self._plan, self._steps, self._inputs, self._outputs))


def _excerpt(plan: Plan, steps: Sequence[Step], arguments: Sequence[int], results: Sequence[int]) -> Plan:
    """Some of a plan's steps as a plan of their own."""
    slots = dict.fromkeys([*arguments, *(slot for step in steps for slot in (*step.inputs, *step.outputs))])
    number = {slot: index for index, slot in enumerate(slots)}
    moved = list(map(copy.copy, steps))
    for step in moved:
        step.inputs, step.outputs = [number[slot] for slot in step.inputs], [number[slot] for slot in step.outputs]
    kept = [number[slot] for slot in results]
    constants = [(node, number[slot]) for node, slot in plan.constants if slot in number]
    return Plan(Block(plan.block.scope, moved, set(kept)), [plan.template[slot] for slot in slots], constants, kept, ())
