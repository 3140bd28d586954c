"""Choosing, for each run of a plan, between code compiled for its shapes and the plan itself."""

from __future__ import annotations

import threading
import warnings
from collections import Counter
from collections.abc import Hashable, Sequence
from typing import Any

from graphdef.interp.backends.numpy.guards import BRANCHES_STAY, MissError
from graphdef.interp.backends.numpy.machine import Compiled, Machine
from graphdef.interp.backends.numpy.samples import record
from graphdef.interp.backends.numpy.segments import segmented_plan
from graphdef.interp.backends.numpy.tracing import compile_plan
from graphdef.interp.steps import Block, Observer, Plan, Step
from graphdef.interp.tiers import Shapes, shapes_of

_MOST_VERSIONS = 8
_MOST_IDLE_MACHINES = 8
_MOST_FAILED_GUESSES = 8
# Once there is no room, other shapes must come this often to take the place of the oldest.
_RUNS_TO_DISPLACE = 64
_MOST_COUNTED_SHAPES = 1024


class Specializer:
    """Keeps a few compiled versions of a plan. Each has idle machines, of which a thread takes one for its run."""

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._versions: dict[Shapes, tuple[Compiled | None, list[Machine]]] = {}
        self._waiting: Counter[Shapes] = Counter()
        self._failed: set[Hashable] = set()
        self._instead: Plan | None = None  # What runs once compiling the whole plan has been given up.
        self._tracing = threading.Lock()

    def execute(self, arguments: Sequence[Any], observer: Observer | None) -> list[Any]:
        if self._instead is not None:
            return self._instead.execute(arguments, observer)
        shapes = shapes_of(arguments)
        version = self._versions.get(shapes)
        if version is None:
            return self._without_version(shapes, arguments, observer)
        compiled, idle = version
        if compiled is None:
            return self._plan.execute(arguments, observer)
        try:
            machine = idle.pop()
        except IndexError:
            machine = Machine(compiled)
        try:
            results = machine.run(arguments, observer)
        except MissError as miss:
            self._learn(miss.guess)
            return self._rest_of_plan(machine, miss.position).execute(arguments, observer)
        if len(idle) < _MOST_IDLE_MACHINES:
            idle.append(machine)
        return self._plan.finish(results) if self._plan.indirect else results

    def _without_version(self, shapes: Shapes, arguments: Sequence[Any], observer: Observer | None) -> list[Any]:
        # The lock is taken if another thread is tracing, or if the plan is a function that calls itself.
        if not self._deserves_version(shapes) or not self._tracing.acquire(blocking=False):
            return self._plan.execute(arguments, observer)
        try:
            samples = record(self._plan, arguments, observer)
            results = self._plan.finish([samples[slot] for slot in self._plan.results])
            self._compile(shapes, samples)
            return results
        finally:
            self._tracing.release()

    def _deserves_version(self, shapes: Shapes) -> bool:
        if len(self._versions) < _MOST_VERSIONS:
            return True
        if len(self._waiting) >= _MOST_COUNTED_SHAPES:
            self._waiting = Counter()
        self._waiting[shapes] += 1
        return self._waiting[shapes] >= _RUNS_TO_DISPLACE

    def _compile(self, shapes: Shapes, samples: Sequence[Any]) -> None:
        try:
            compiled = compile_plan(self._plan, samples, len(shapes), self._failed, Specializer)
            machines = [] if compiled is None else [Machine(compiled)]
        except Exception as error:  # The run has had its effects, and its answer is good.
            warnings.warn(f"compiling a plan failed, so it runs step by step: {error!r}", stacklevel=1)
            compiled, machines = None, []
        newest = list(self._versions.items())[1 - _MOST_VERSIONS :]
        self._versions, self._waiting = {**dict(newest), shapes: (compiled, machines)}, Counter()
        if len(self._versions) == _MOST_VERSIONS and not any(code for code, _ in self._versions.values()):
            self._instead = self._plan

    def _learn(self, guess: Hashable) -> None:
        self._failed.add(guess)
        self._versions = {}
        if guess is BRANCHES_STAY:
            self._instead = segmented_plan(self._plan, Specializer)
        elif len(self._failed) > _MOST_FAILED_GUESSES:
            self._instead = self._plan

    def _rest_of_plan(self, machine: Machine, position: int) -> Plan:
        """The plan, with the results of the stateful steps that the machine has run in place of those steps."""
        plan, template, done = self._plan, self._plan.template.copy(), set()
        for instruction in machine.compiled.instructions[:position]:
            step = instruction.origin.step
            if instruction.settled is not None:
                done.add(step)
                values = [machine.registers[register] for register in instruction.settled]
                has_token = isinstance(step, Step) and step.token is not None
                for slot, value in zip(step.writes, [*values, True] if has_token else values, strict=True):
                    template[slot] = value
        block = Block(plan.block.scope, [step for step in plan.block.steps if step not in done], set(plan.results))
        return Plan(block, template, (), plan.results, plan.indirect)
