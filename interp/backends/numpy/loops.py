"""Compiling the condition and the body of a While into the code around it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from graphdef.interp.backends.numpy import guards
from graphdef.interp.backends.numpy.code import REGISTERS, Instruction
from graphdef.interp.backends.numpy.lowerings.table import FORWARDING_OPS, lowered_ops
from graphdef.interp.backends.numpy.machine import repeat
from graphdef.interp.backends.numpy.samples import WHILE_OPS, record
from graphdef.interp.backends.numpy.terms import Term
from graphdef.interp.program import Context
from graphdef.interp.steps import Loop, Plan, Step
from graphdef.ir.errors import GraphError
from graphdef.ir.ops import EFFECTS_OP, RESULT_OP

if TYPE_CHECKING:
    from graphdef.interp.backends.numpy.tracing import Tracer

# A loop starts again if a guard in it fails, so it may have only these among the stateful ops.
_REPEATABLE_OPS = frozenset({"Assert", "CheckNumerics", "ReadVariableOp", "ResourceGather", EFFECTS_OP, RESULT_OP})
_MOST_NESTED_LOOPS = 3
_MOST_BYTES_TO_COPY_TWICE = 1 << 12


def inline_loop(
    tracer: Tracer, step: Step, inputs: list[Term], finals: list[Any], *, has_effect: bool
) -> list[Term] | None:
    """The results of a While whose code has been written, or None if it must be left to its kernel."""
    code, context = tracer.code, step.context(step.node)
    condition, body = (context.function(step.node.attrs[name]).plan() for name in ("cond", "body"))
    if step in tracer.failed or code.level == _MOST_NESTED_LOOPS or not all(map(_is_repeatable, (condition, body))):
        return None
    samples = _first_iteration(condition, body, [term.sample for term in inputs])
    if samples is None:
        return None
    origin, makers = code.origin, _makers(body)
    changing = [index for index, maker in enumerate(makers) if maker != index]
    state = list(inputs)
    for index in changing:
        later = samples[1][body.results[index]], finals[index]
        state[index] = _carrier(tracer, step, inputs[index], later, makers[index])
    carriers = {index: state[index] for index in changing}
    in_buffers = {index: term.array for index, term in carriers.items() if term.array is not None}
    in_registers = {index: term.register for index, term in carriers.items() if term.register is not None}

    def assign(values: Sequence[Term]) -> None:
        code.origin = origin
        _assign(tracer, step, values, in_buffers, in_registers)

    assign(inputs)
    code.levels.append([])
    with code.at_level(code.level + 1):
        (verdict,) = tracer.trace(condition, samples[0], state)
        proceeds = tracer.array_of(verdict)
        tests, code.levels[-1] = code.levels[-1], []
        assign(tracer.trace(body, samples[1], state))
    _close(tracer, context, proceeds, tests, list(in_registers.values()))
    for index, term in carriers.items():
        place = in_buffers.get(index), in_registers.get(index)
        state[index] = Term(finals[index], *place, level=code.level, guess=step, varies=term.varies)
    if has_effect:  # A variable that it has read may have changed by the time that a later guard fails.
        code.add(_nothing, settled=list(map(tracer.register_of, state)))
    return state


def _close(tracer: Tracer, context: Context, proceeds: Any, tests: list[Instruction], registers: list[int]) -> None:
    body = tracer.code.levels.pop()
    tracer.code.add(repeat, proceeds, context.count_iteration, condition=tests, body=body, registers=registers)
    tracer.savings += 1


def _nothing() -> None:
    pass


def _is_repeatable(plan: Plan) -> bool:
    library = plan.block.scope.graph.library
    return not any(
        isinstance(step, Loop)
        or step.routes
        or (library.is_stateful(step.node) and step.node.op not in _REPEATABLE_OPS)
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


def _carrier(tracer: Tracer, loop: Step, first: Term, later: Sequence[Any], maker: int | str) -> Term:
    """The place of a loop variable: a buffer if it keeps its shape, and otherwise a register."""
    code, sample = tracer.code, first.sample
    varies = first.varies or any(value.shape != sample.shape for value in later)
    is_lowered = maker in lowered_ops() or maker in WHILE_OPS or sample.nbytes <= _MOST_BYTES_TO_COPY_TWICE
    if Term(sample, varies=varies).is_number and is_lowered:
        buffer = code.new(sample.shape, sample.dtype)
        tracer.carried.add(code.operand(buffer).buffer)
        return Term(sample, buffer, level=code.level + 1)
    with code.at_level(code.level + 1):
        return tracer.in_register(sample, loop, varies=varies)


def _assign(
    tracer: Tracer, loop: Step, values: Sequence[Term], buffers: dict[int, Any], registers: dict[int, int]
) -> None:
    """Give the loop variables their next values, all at once: one of those may be a view of another variable."""
    code, written = tracer.code, {tracer.code.operand(buffer).buffer for buffer in buffers.values()}
    sources, targets = [tracer.register_of(values[index]) for index in registers], list(registers.values())
    safe = {index: values[index] for index in buffers}
    for index, term in safe.items():
        if term.array is not None and not term.is_constant and code.operand(term.array).buffer in written:
            safe[index] = Term(term.sample, code.copy(term.array, code.new(term.array.shape, term.array.dtype)))
    for index, buffer in buffers.items():
        tracer.load(safe[index], buffer, loop)
    if targets:
        code.add(guards.move, REGISTERS, sources, targets, registers=sources + targets)
