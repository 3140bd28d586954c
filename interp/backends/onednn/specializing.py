"""Deciding when to compile a plan for the shapes of its arguments, and keeping a bounded number of the results."""

from __future__ import annotations

import contextlib
import math
import threading
import warnings
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from graphdef.interp.backend import Backend
from graphdef.interp.backends.onednn.costs import WORK_THAT_PAYS
from graphdef.interp.backends.onednn.library import is_loadable
from graphdef.interp.backends.onednn.operations import Declined, is_tame
from graphdef.interp.backends.onednn.partition import Stretch, gathered, partition
from graphdef.interp.backends.onednn.placement import PackedWeights
from graphdef.interp.backends.onednn.regions import Region
from graphdef.interp.backends.onednn.routines import Arenas
from graphdef.interp.backends.onednn.tracing import Seen, trace
from graphdef.interp.partition import with_steps
from graphdef.interp.steps import Executable, Loop, Observer, Plan, Step
from graphdef.interp.tiers import Shapes, shapes_of
from graphdef.ir.dtypes import Array

MOST_VERSIONS = 256
# Versions share oneDNN's weights and buffers, but not those of the steps that are left to NumPy.
_MOST_UNSHARED_BYTES, _FEWEST_VERSIONS = 256 << 20, 8
_MOST_COUNTED_SHAPES = 1024
# A trace with NaN in it would keep every step that it reaches from oneDNN for good.
_RUNS_TO_AWAIT_TAME_NUMBERS = 4


class NativeSpecializer:
    """Runs a plan in the version for its arguments' shapes, or else as `fallback` would.

    If it is `eager`, a version goes native at once, and otherwise when its runs have done enough work to pay for that.
    """

    def __init__(self, plan: Plan, fallback: Backend, *, eager: bool) -> None:
        self.plan, self.fallback, self.eager = gathered(plan), fallback, eager
        self.weights, self.arenas = PackedWeights(), Arenas()
        self._versions: dict[Shapes, _Version] = {}
        self._sightings: Counter[Shapes] = Counter()
        # The main graph gets here only when shapes have come again. Those in a function may change with every call.
        self._patience = 1 if plan.block.scope.function is None else 2
        self._lock = threading.Lock()

    @cached_property
    def general(self) -> Executable:
        return self.fallback.executable(self.plan)

    def execute(self, arguments: Sequence[Array], observer: Observer | None) -> list[Any]:
        shapes = shapes_of(arguments)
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
        is_typical = all(is_tame(x) for x in arguments if x.dtype == np.float32)
        if self._sightings[shapes] < self._patience + (0 if is_typical else _RUNS_TO_AWAIT_TAME_NUMBERS):
            return self.general.execute(arguments, observer)
        results, traced = trace(self.plan, arguments, observer)
        del self._sightings[shapes]
        is_heavy = sum(version.unshared_bytes for version in self._versions.values()) > _MOST_UNSHARED_BYTES
        if len(self._versions) >= (_FEWEST_VERSIONS if is_heavy else MOST_VERSIONS):
            del self._versions[next(iter(self._versions))]
            self._patience *= 2  # Shapes that take turns must not be compiled again at every turn.
        self._versions[shapes] = _Version(self, traced)
        return results


class _Version:
    """The plan for one set of shapes. It runs as the general one until it is `_ready`."""

    def __init__(self, owner: NativeSpecializer, traced: Mapping[int, Seen | None]) -> None:
        self._owner = owner
        self._parts: list[Step | Loop | Stretch] = []
        self._ready: Executable | None = None
        with _failure_as_warning():
            self._parts = partition(owner.plan, traced, eager=owner.eager)
        self._work = sum(part.work for part in self._parts if isinstance(part, Stretch))
        self._work_done = 0
        left = [traced.get(slot) for part in self._parts if not isinstance(part, Stretch) for slot in part.writes]
        self.unshared_bytes = sum(4 * math.prod(found.shape) for found in left if found)
        self._count_run()

    def execute(self, arguments: Sequence[Array], observer: Observer | None) -> list[Any]:
        if self._ready is None:
            self._count_run()
        return (self._ready or self._owner.general).execute(arguments, observer)

    def _count_run(self) -> None:
        self._work_done += self._work
        if self._work and not self._owner.eager and self._work_done < WORK_THAT_PAYS:
            return
        parts, self._parts, self._ready = self._parts, [], self._owner.general
        if self._work and parts and is_loadable():
            with _failure_as_warning():
                self._ready = self._compile(parts)

    def _compile(self, parts: list[Step | Loop | Stretch]) -> Executable:
        plan = self._owner.plan
        steps = [step for part in parts for step in (self._steps_of(part) if isinstance(part, Stretch) else [part])]
        return self._owner.fallback.executable(with_steps(plan, steps))

    def _steps_of(self, stretch: Stretch) -> Sequence[Step]:
        with contextlib.suppress(Declined):
            return [
                Region(self._owner.plan, stretch, self._owner.weights, self._owner.arenas, self._owner.fallback).step()
            ]
        return stretch.steps


@contextlib.contextmanager
def _failure_as_warning() -> Iterator[None]:
    """The run that was traced has had its effects, and its answer is good."""
    try:
        yield
    except Exception as error:
        warnings.warn(f"compiling a plan failed, so it runs without oneDNN: {error!r}", stacklevel=1)
