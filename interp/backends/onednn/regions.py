"""A stretch of steps as one step, which runs natively."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from graphdef.interp.backend import Backend
from graphdef.interp.backends.onednn.locating import NAME
from graphdef.interp.backends.onednn.partition import Stretch
from graphdef.interp.backends.onednn.placement import PackedWeights
from graphdef.interp.backends.onednn.routines import Arenas, NativeRoutine, Report
from graphdef.interp.partition import Piece, constants_of
from graphdef.interp.steps import Executable, Plan, Step, current_run
from graphdef.ir.dtypes import Array
from graphdef.ir.node import Node

REGION_OP = "_OneDnnRegion"


class Region:
    """Where its inputs are not as they were traced, it hands its steps to `fallback`. Making one may raise Declined."""

    def __init__(self, plan: Plan, stretch: Stretch, weights: PackedWeights, arenas: Arenas, fallback: Backend) -> None:
        values, sizes = stretch.live(stretch.values), stretch.live(stretch.sizes)
        slots = [*stretch.inputs, *stretch.assumed], [*values, *sizes]
        self._piece, self._fallback = Piece(plan.block.scope, stretch.steps, *slots, constants_of(plan)), fallback
        self._assumed = list(stretch.assumed.values())
        self._sizes = [stretch.sizes[slot] for slot in sizes]
        results = [stretch.values[slot] for slot in values]
        self._routine = NativeRoutine(stretch.build.operations, list(stretch.inputs.values()), results, weights, arenas)

    def step(self) -> Step:
        return self._piece.as_step(REGION_OP, NAME, self._run)

    def _run(self, arrays: Sequence[Array]) -> Sequence[Array]:
        observer = current_run.get().observer
        results = self._run_natively(arrays, self._report if observer else None)
        return self._by_fallback.execute(arrays, observer) if results is None else results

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
            run.observer(self._piece.scope, node, [])

    @cached_property
    def _by_fallback(self) -> Executable:
        return self._fallback.executable(self._piece.plan)
