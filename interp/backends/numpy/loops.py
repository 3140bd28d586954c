"""Compiling the condition and the body of a While into the code around it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np

from graphdef.interp.backends.numpy import guards
from graphdef.interp.backends.numpy.code import REGISTERS
from graphdef.interp.backends.numpy.lowerings.table import FORWARDING_OPS, lowered_ops
from graphdef.interp.backends.numpy.machine import repeat
from graphdef.interp.backends.numpy.samples import record
from graphdef.interp.backends.numpy.storage import TermStorage
from graphdef.interp.backends.numpy.terms import Term
from graphdef.interp.steps import Loop, Plan, Step
from graphdef.ir.dtypes import Array
from graphdef.ir.errors import GraphError
from graphdef.ir.ops.effects import REPEATABLE
from graphdef.ir.ops.traits import WHILES

Trace: TypeAlias = Callable[[Plan, Sequence[Any], Sequence[Term]], list[Term]]

_MOST_NESTED_LOOPS = 3
_MOST_BYTES_TO_COPY_TWICE = 1 << 12


def inline_loop(
    storage: TermStorage, trace: Trace, step: Step, inputs: list[Term], finals: list[Any], *, has_effect: bool
) -> list[Term] | None:
    """The results of a While whose code has been written, or None if it must be left to its kernel."""
    code, context = storage.code, step.context(step.node)
    condition, body = (context.function(step.node.attrs[name]).plan() for name in ("cond", "body"))
    if step in storage.failed or code.level == _MOST_NESTED_LOOPS or not all(map(_is_repeatable, (condition, body))):
        return None
    samples = _first_iteration(condition, body, [term.sample for term in inputs])
    if samples is None:
        return None
    variables = _Variables(storage, inputs)
    for index, maker in enumerate(_makers(body)):
        if maker != index:
            variables.carry(index, maker, later=(samples[1][body.results[index]], finals[index]))
    variables.assign(inputs)
    with code.in_loop() as tests:
        (verdict,) = trace(condition, samples[0], variables.terms)
        proceeds = storage.array_of(verdict)
    with code.in_loop() as steps:
        variables.assign(trace(body, samples[1], variables.terms))
    registers = list(variables.registers.values())
    code.add(repeat, proceeds, context.count_iteration, condition=tests, body=steps, registers=registers)
    storage.savings += 1
    results = variables.after_loop(finals)
    if has_effect:  # A variable that it has read may have changed by the time that a later guard fails.
        code.add(_nothing, settled=list(map(storage.register_of, results)))
    return results


def _nothing() -> None:
    pass


def _is_repeatable(plan: Plan) -> bool:
    """A loop starts again if a guard in it fails."""
    library = plan.block.scope.graph.library
    return not any(
        isinstance(step, Loop) or step.routes or step.reads_reference or library.effects(step.node) not in REPEATABLE
        for step in plan.block.steps
    )


def _first_iteration(condition: Plan, body: Plan, values: list[Any]) -> tuple[list[Any], list[Any]] | None:
    """The samples of the condition and of the body, if the body runs at all."""
    try:
        tested = record(condition, values)
        verdict = tested[condition.results[0]]
        if verdict.shape != () or verdict.dtype != np.bool_ or not verdict:
            return None
        return tested, record(body, values)
    except GraphError:  # A variable has changed since the loop ran.
        return None


def _makers(body: Plan) -> list[int | str]:
    """For each result of a body, the op that computes it, or the slot of the argument or constant that it is."""
    makers: dict[int, int | str] = {}
    for step in body.block.steps:
        assert isinstance(step, Step)
        if step.node.op in FORWARDING_OPS and step.backend == "reference":
            makers |= {out: makers.get(slot, slot) for slot, out in zip(step.inputs, step.outputs, strict=True)}
        else:
            makers |= dict.fromkeys(step.outputs, step.node.op)
    return [makers.get(slot, slot) for slot in body.results]


class _Variables:
    """The values that go round a loop. Each that changes has a place in `buffers` or in `registers`."""

    def __init__(self, storage: TermStorage, inputs: Sequence[Term]) -> None:
        self._storage, self._code, self._origin = storage, storage.code, storage.code.origin
        self.terms = list(inputs)
        self.buffers: dict[int, Array] = {}
        self.registers: dict[int, int] = {}

    def carry(self, index: int, maker: int | str, later: Sequence[Any]) -> None:
        """A buffer suits a value that keeps its shape, unless it is large and a kernel makes it."""
        code, first = self._code, self.terms[index]
        sample = first.sample
        varies = first.varies or any(value.shape != sample.shape for value in later)
        is_lowered = maker in lowered_ops() or maker in WHILES or sample.nbytes <= _MOST_BYTES_TO_COPY_TWICE
        if Term(sample, varies=varies).is_number and is_lowered:
            buffer = self.buffers[index] = code.new(sample.shape, sample.dtype)
            self._storage.carried.add(code.operand(buffer).buffer)
            self.terms[index] = Term(sample, buffer, level=code.level + 1)
            return
        with code.at_level(code.level + 1):
            self.terms[index] = self._storage.in_register(sample, self._origin.step, varies=varies)
        self.registers[index] = self._storage.register_of(self.terms[index])

    def assign(self, values: Sequence[Term]) -> None:
        """Give all their next values at once, as one of those may be a view of another variable."""
        storage, code = self._storage, self._code
        code.origin = self._origin
        sources = [storage.register_of(values[index]) for index in self.registers]
        written = {code.operand(buffer).buffer for buffer in self.buffers.values()}
        safe = {index: values[index] for index in self.buffers}
        for index, term in safe.items():
            if term.array is not None and not term.is_constant and code.operand(term.array).buffer in written:
                safe[index] = Term(term.sample, code.copy(term.array, code.new(term.array.shape, term.array.dtype)))
        for index, buffer in self.buffers.items():
            storage.load(safe[index], buffer, self._origin.step)
        if targets := list(self.registers.values()):
            code.add(guards.move, REGISTERS, sources, targets, registers=sources + targets)

    def after_loop(self, finals: Sequence[Any]) -> list[Term]:
        results = list(self.terms)
        for index in (*self.buffers, *self.registers):
            place, varies = (self.buffers.get(index), self.registers.get(index)), self.terms[index].varies
            results[index] = Term(finals[index], *place, level=self._code.level, guess=self._origin.step, varies=varies)
        return results
