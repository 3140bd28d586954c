"""Plans, and the loop that runs them.

A plan is a flat list of steps over numbered slots. Everything that can be settled beforehand has been: a step
holds a kernel with its attributes bound, the slots that it reads and writes, and those to clear after it.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextvars import ContextVar
from typing import Any, Protocol, TypeAlias

import numpy as np

from graphdef.interp.binding import checked_outputs, located
from graphdef.interp.budgets import SMALL_BYTES, LiveMemory, current_meter, estimated_work
from graphdef.interp.errors import RunLimitError
from graphdef.interp.registry import Kernel
from graphdef.interp.values import DEAD, dereference
from graphdef.ir.dtypes import Array
from graphdef.ir.errors import GraphError
from graphdef.ir.graph import Graph
from graphdef.ir.node import Node

Slots: TypeAlias = list[Any]
Action: TypeAlias = Callable[[Slots], None]
Observer: TypeAlias = Callable[["Scope", Node, list[Any]], None]


class Run:
    """What belongs to one call of `Interpreter.run`. A backend that has run a node leaves its name in `backend`."""

    __slots__ = ("backend", "depth", "memory", "moves", "observer", "stack_start")

    def __init__(self, observer: Observer | None = None) -> None:
        self.observer = observer
        self.depth = 0
        # How often calls have moved to a fresh stack, and the depth at which the present one began.
        self.moves = self.stack_start = 0
        self.backend: str | None = None
        self.memory: LiveMemory | None = None


current_run: ContextVar[Run] = ContextVar("current_run")


def _admitted(result: Any, dtypes: tuple[np.dtype[Any], ...] | None) -> list[Array]:
    """A kernel's outputs, checked and counted towards the run's memory."""
    outputs, run = checked_outputs(result, dtypes), current_run.get(None)
    for output in outputs:
        if run is not None and (output.nbytes >= SMALL_BYTES or output.dtype.kind == "O"):
            run.memory = run.memory or LiveMemory()
            run.memory.add(output)
    return outputs


class ObserverError(BaseException):
    """Carries what a caller's `watch` raised past the handlers that would blame a node for it."""

    def __init__(self, error: Exception) -> None:
        self.error = error


class Scope:
    """Where nodes live: the main graph, or the body of the function of that name."""

    __slots__ = ("function", "graph")

    def __init__(self, graph: Graph, function: str | None = None) -> None:
        self.graph, self.function = graph, function

    def describe(self, node: Node) -> str:
        where = self.graph.describe(node)
        return where if self.function is None else f"{where} in function {self.function!r:.200}"


class Step:
    """One node. `call` takes the values in `inputs`, and its results go to `outputs`.

    `dtypes` are those of the results, or None if they are not known. A step that `routes` passes on what it gets,
    references and dead values too. It is skipped if one of `guards` is dead, which `token` then tells to the nodes
    that wait for it. `backend` gets the first try at it, and `context` gives the node's `Context`.
    """

    __slots__ = (
        "backend",
        "call",
        "context",
        "dtypes",
        "guards",
        "inputs",
        "node",
        "outputs",
        "reads_reference",
        "routes",
        "token",
    )
    context: Callable[[Node], Any]

    def __init__(self, node: Node, call: Kernel, inputs: Sequence[int], outputs: Sequence[int]) -> None:
        self.node, self.call, self.inputs, self.outputs = node, call, inputs, outputs
        self.backend = "reference"
        self.dtypes: tuple[np.dtype[Any], ...] | None = None
        self.routes = self.reads_reference = False
        self.guards: Sequence[int] = ()
        self.token: int | None = None

    @property
    def reads(self) -> Sequence[int]:
        return (*self.inputs, *self.guards)

    @property
    def writes(self) -> Sequence[int]:
        return self.outputs if self.token is None else (*self.outputs, self.token)

    def action(self) -> Action:
        if self.routes:
            action = self._routing_action()
        elif self.dtypes is not None and len(self.dtypes) == 1:
            action = self._single_action(self.dtypes)
        else:
            action = self._general_action()
        return self._guarded(action) if self.guards or self.token is not None else action

    def _single_action(self, dtypes: tuple[np.dtype[Any], ...]) -> Action:
        """Most nodes have one output and one or two inputs, and these spare them every list."""
        call, inputs, output, dtype, array = self.call, self.inputs, self.outputs[0], dtypes[0], np.ndarray
        first, last = (inputs[0], inputs[-1]) if inputs else (0, 0)
        small = 0 if dtype.kind == "O" else SMALL_BYTES

        def unary(slots: Slots) -> None:
            y = call(slots[first])
            slots[output] = y if type(y) is array and y.dtype is dtype and y.nbytes < small else _admitted(y, dtypes)[0]

        def binary(slots: Slots) -> None:
            y = call(slots[first], slots[last])
            slots[output] = y if type(y) is array and y.dtype is dtype and y.nbytes < small else _admitted(y, dtypes)[0]

        def other(slots: Slots) -> None:
            y = call(*[slots[slot] for slot in inputs])
            slots[output] = y if type(y) is array and y.dtype is dtype and y.nbytes < small else _admitted(y, dtypes)[0]

        return unary if len(inputs) == 1 else binary if len(inputs) == 2 else other

    def _general_action(self) -> Action:
        call, inputs, outputs, dtypes = self.call, self.inputs, self.outputs, self.dtypes

        def action(slots: Slots) -> None:
            results = _admitted(call(*[slots[slot] for slot in inputs]), dtypes)
            if len(results) < len(outputs):
                raise GraphError(f"it gave {len(results)} outputs, but output {len(outputs) - 1} is read")
            for slot, result in zip(outputs, results, strict=False):
                slots[slot] = result

        return action

    def _routing_action(self) -> Action:
        call, inputs, outputs = self.call, self.inputs, self.outputs

        def one(slots: Slots) -> None:
            slots[outputs[0]] = call(*[slots[slot] for slot in inputs])

        def several(slots: Slots) -> None:
            for slot, result in zip(outputs, call(*[slots[slot] for slot in inputs]), strict=True):
                slots[slot] = result

        return one if len(outputs) == 1 else several

    def _guarded(self, action: Action) -> Action:
        guards, writes, token = self.guards, self.writes, self.token

        def guarded(slots: Slots) -> None:
            for guard in guards:
                if slots[guard] is DEAD:
                    for slot in writes:
                        slots[slot] = DEAD
                    return
            action(slots)
            if token is not None:
                slots[token] = True

        return guarded


class Block:
    """Steps that run one after another. Each slot that they fill is cleared after its last use, unless it is `kept`."""

    __slots__ = ("_program", "scope", "steps")

    def __init__(self, scope: Scope, steps: Sequence[Step | Loop], kept: set[int]) -> None:
        self.scope, self.steps = scope, steps
        last_use: dict[int, int] = {}
        for index, step in enumerate(steps):
            for slot in step.reads:
                if slot in last_use:
                    last_use[slot] = index
            for slot in step.writes:
                if slot not in kept:
                    last_use[slot] = index
        spent: list[list[int]] = [[] for _ in steps]
        for slot, index in last_use.items():
            spent[index].append(slot)
        self._program = [(step, step.action(), tuple(slots)) for step, slots in zip(steps, spent, strict=True)]

    def execute(self, slots: Slots, observer: Observer | None) -> None:
        meter = current_meter.get()
        for step, action, spent in self._program:
            try:
                if meter is not None and type(step) is Step:
                    meter.spend(estimated_work(step.node, [slots[slot] for slot in step.inputs]))
                action(slots)
            except Exception as error:
                if isinstance(step, Loop):
                    raise
                failure = located(error, step.node, self.scope.describe(step.node), [slots[i] for i in step.inputs])
                raise failure from failure.__cause__
            if observer is not None and isinstance(step, Step) and all(slots[i] is not DEAD for i in step.guards):
                observer(self.scope, step.node, [slots[slot] for slot in step.outputs])
            for slot in spent:
                slots[slot] = None


class Loop:
    """The nodes of one Enter/Exit frame, which run again for as long as a NextIteration is live.

    `entries` hold their values in the first iteration only, and `invariants` in all. Each pair in `carried` or
    `exits` has the slot that a NextIteration or an Exit writes, and the one from which its consumers read.
    """

    __slots__ = ("body", "carried", "entries", "exits", "invariants", "limit", "node")
    body: Block

    def __init__(self, node: Node, limit: int | None) -> None:
        self.node, self.limit = node, limit
        self.entries: list[int] = []
        self.invariants: list[int] = []
        self.carried: list[tuple[int, int]] = []
        self.exits: list[tuple[int, int]] = []

    @property
    def reads(self) -> Sequence[int]:
        return (*self.entries, *self.invariants)

    @property
    def writes(self) -> Sequence[int]:
        return [target for _, target in self.exits]

    def action(self) -> Action:
        return self._iterate

    def _iterate(self, slots: Slots) -> None:
        observer, count = current_run.get().observer, 0
        for _, target in (*self.carried, *self.exits):
            slots[target] = DEAD
        while True:
            self.body.execute(slots, observer)
            if not self._advance(slots):
                return
            count += 1
            if self.limit is not None and count > self.limit:
                raise located(too_many_iterations(self.limit), self.node, self.body.scope.describe(self.node))

    def _advance(self, slots: Slots) -> bool:
        """Hand on the results of an iteration, and tell whether there is another."""
        for source, target in self.exits:
            if slots[source] is not DEAD:
                slots[target], slots[source] = slots[source], None
        for slot in self.entries:
            slots[slot] = DEAD
        again = False
        for source, target in self.carried:
            slots[target], slots[source] = slots[source], None
            again = again or slots[target] is not DEAD
        return again


def all_steps(block: Block) -> Iterator[Step]:
    """The steps of a block, with those of its loops."""
    for step in block.steps:
        yield from all_steps(step.body) if isinstance(step, Loop) else (step,)


def too_many_iterations(limit: int) -> RunLimitError:
    return RunLimitError(f"the loop is still going after {limit:,} iterations. Raise max_iterations if it should be.")


class Executable(Protocol):
    """A plan, or something that gives the same results."""

    def execute(self, arguments: Sequence[Any], observer: Observer | None) -> list[Any]: ...


class Plan:
    """How to compute some tensors from others. The arguments go into the first slots.

    `template` has the constants in their slots.
    """

    __slots__ = ("block", "constants", "indirect", "results", "template")

    def __init__(
        self,
        block: Block,
        template: Slots,
        constants: Sequence[tuple[Node, int]],
        results: Sequence[int],
        indirect: Sequence[tuple[int, Node]],
    ) -> None:
        self.block, self.template, self.constants, self.results = block, template, constants, results
        self.indirect = indirect  # The results that may be dead or references, with their nodes.

    def execute(self, arguments: Sequence[Any], observer: Observer | None) -> list[Any]:
        slots, scope = self.template.copy(), self.block.scope
        slots[: len(arguments)] = arguments
        if observer is not None:
            for node, slot in self.constants:
                observer(scope, node, [slots[slot]])
        self.block.execute(slots, observer)
        return self.finish([slots[slot] for slot in self.results])

    def finish(self, results: list[Any]) -> list[Any]:
        """Read the results that are references, and refuse those that are dead."""
        for index, node in self.indirect:
            try:
                if results[index] is DEAD:
                    raise GraphError("it has no value, since it is on a branch of a Switch that was not taken")
                results[index] = dereference(results[index])
            except GraphError as error:
                raise located(error, node, self.block.scope.describe(node)) from None
        return results
