"""Deciding when to compile a plan for the shapes of its arguments, and keeping a bounded number of the results."""

from __future__ import annotations

import contextlib
import threading
from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from typing import Any, TypeAlias

from graphdef.interp.backend import Backend
from graphdef.interp.backends.onednn.library import is_loadable
from graphdef.interp.backends.onednn.operations import Declined, Sizes
from graphdef.interp.backends.onednn.partition import Stretch, partition
from graphdef.interp.backends.onednn.placement import PackedWeights
from graphdef.interp.backends.onednn.regions import Region
from graphdef.interp.backends.onednn.tracing import trace
from graphdef.interp.steps import Block, Executable, Loop, Observer, Plan, Step
from graphdef.ir.dtypes import Array

Shapes: TypeAlias = tuple[Sizes, ...]

MOST_VERSIONS = 8
_MOST_COUNTED_SHAPES = 1024


class Specializer:
    """Runs a plan in the version for its arguments' shapes, or else as `fallback` would.

    A version goes native once the runs so far have done `least_work` multiplications that oneDNN could have.
    """

    def __init__(self, plan: Plan, fallback: Backend, least_work: int) -> None:
        self.plan, self.fallback, self.least_work = plan, fallback, least_work
        self.weights = PackedWeights()
        self._versions: dict[Shapes, _Version] = {}
        self._sightings: Counter[Shapes] = Counter()
        # The main graph gets here only when shapes have come again. Those in a function may change with every call.
        self._patience = 1 if plan.block.scope.function is None else 2
        self._lock = threading.Lock()

    @cached_property
    def general(self) -> Executable:
        return self.fallback.executable(self.plan)

    def execute(self, arguments: Sequence[Array], observer: Observer | None) -> list[Any]:
        shapes = tuple([argument.shape for argument in arguments])
        version = self._versions.get(shapes)
        if version is not None:
            return version.execute(arguments, observer)
        # Another thread may be tracing. Nothing waits for it, since a forked child would wait for ever.
        if not self._lock.acquire(blocking=False):
            return self.general.execute(arguments, observer)
        try:
            return self._meet(shapes, arguments, observer)
        finally:
            self._lock.release()

    def _meet(self, shapes: Shapes, arguments: Sequence[Array], observer: Observer | None) -> list[Any]:
        if len(self._sightings) >= _MOST_COUNTED_SHAPES:
            self._sightings.clear()
        self._sightings[shapes] += 1
        if self._sightings[shapes] < self._patience:
            return self.general.execute(arguments, observer)
        results, traced = trace(self.plan, arguments, observer)
        del self._sightings[shapes]
        if len(self._versions) >= MOST_VERSIONS:
            del self._versions[next(iter(self._versions))]
            self._patience *= 2  # Shapes that take turns must not be compiled again at every turn.
        self._versions[shapes] = _Version(self, partition(self.plan, traced))
        return results


class _Version:
    def __init__(self, owner: Specializer, parts: list[Step | Loop | Stretch]) -> None:
        self._owner, self._parts = owner, parts
        self._work = sum(part.work for part in parts if isinstance(part, Stretch))
        self._work_done = 0
        self._ready: Executable | None = None if self._work else owner.general
        self._count_run()

    def execute(self, arguments: Sequence[Array], observer: Observer | None) -> list[Any]:
        if self._ready is None:
            self._count_run()
        return (self._ready or self._owner.general).execute(arguments, observer)

    def _count_run(self) -> None:
        self._work_done += self._work
        if self._work_done >= self._owner.least_work:
            parts, self._parts = self._parts, []
            if parts and self._ready is None:
                self._ready = self._compile(parts) if is_loadable() else self._owner.general

    def _compile(self, parts: list[Step | Loop | Stretch]) -> Executable:
        plan = self._owner.plan
        steps = [step for part in parts for step in (self._steps_of(part) if isinstance(part, Stretch) else [part])]
        block = Block(plan.block.scope, steps, set(plan.results))
        return self._owner.fallback.executable(Plan(block, plan.template, plan.constants, plan.results, plan.indirect))

    def _steps_of(self, stretch: Stretch) -> Sequence[Step]:
        with contextlib.suppress(Declined):
            return [Region(self._owner.plan, stretch, self._owner.weights, self._owner.fallback).step()]
        return stretch.steps
