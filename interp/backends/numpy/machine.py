"""Running compiled code."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Sequence
from typing import Any

import attrs
import numpy as np

from graphdef.interp.backends.numpy.code import REGISTERS, Code, Instruction, View, copy
from graphdef.interp.backends.numpy.guards import MissError, load
from graphdef.interp.backends.numpy.strips import in_strips
from graphdef.interp.backends.numpy.tidying import CACHE_LINE, lay_out, without_copies, without_unused
from graphdef.interp.binding import located
from graphdef.interp.steps import Loop, Observer, current_run
from graphdef.ir.dtypes import Array

# NumPy copies the operands of a broadcast through a buffer unless their rows are at least as long as that.
LONG_ROW = 1024
_FEWEST_BYTES_FOR_LONG_ROWS = 1 << 16
_OUT_COMES_LAST = frozenset({np.ndarray.dot, load})
_OUT_IS_A_KEYWORD = frozenset({np.maximum, np.minimum})


@attrs.frozen(eq=False)
class Compiled:
    """Code that is ready to run. The arguments go into the first registers, which otherwise start as `registers`."""

    instructions: Sequence[Instruction]
    registers: Sequence[Any]
    results: Sequence[int]
    offsets: dict[int, int]
    arena_bytes: int
    ones: Sequence[View]

    @classmethod
    def of(cls, code: Code, results: Sequence[int], carried: set[int], bulky: set[int]) -> Compiled:
        """`carried` are the buffers that a loop reads again, and `bulky` the registers that are worth emptying."""
        instructions = without_copies(without_unused(code.levels[0], set(carried)))
        offsets, size = lay_out(instructions, [each.nbytes for each in code.buffers], {v.buffer for v in code.ones})
        instructions = _emptying(list(in_strips(instructions)), bulky.difference(results))
        if size >= _FEWEST_BYTES_FOR_LONG_ROWS:  # It holds until the run ends, as that has a context of its own.
            instructions.insert(0, Instruction(instructions[0].origin, np.setbufsize, (LONG_ROW,)))
        return cls(instructions, code.registers, results, offsets, size, code.ones)


def _emptying(instructions: list[Instruction], registers: set[int]) -> list[Instruction]:
    """Add instructions that empty each of these registers after its last use."""
    pending = registers.difference(register for each in instructions for register in each.settled or ())
    backwards = []
    for instruction in reversed(instructions):
        spent = pending.intersection(register for inner in instruction.walk() for register in inner.registers)
        pending -= spent
        backwards += [Instruction(instruction.origin, list.__setitem__, (REGISTERS, each, None)) for each in spent]
        backwards.append(instruction)
    return backwards[::-1]


def repeat(verdict: Array, count_iteration: Callable[[int], None], condition: Routine, body: Routine) -> None:
    observer = current_run.get().observer
    for count in itertools.count(1):
        condition.run(observer)
        if not verdict:
            return
        count_iteration(count)
        body.run(observer)


class Machine:
    """Compiled code with memory of its own, for one run at a time."""

    def __init__(self, compiled: Compiled) -> None:
        self.compiled, self.registers = compiled, list(compiled.registers)
        self._arena = np.empty(compiled.arena_bytes + CACHE_LINE, np.uint8)
        self._start = -self._arena.ctypes.data % CACHE_LINE
        self._arrays: dict[tuple[Any, ...], Array] = {}
        self._routine = self._link(compiled.instructions)
        for view in compiled.ones:
            self._operand(view).fill(1)

    def run(self, arguments: Sequence[Any], observer: Observer | None) -> list[Any]:
        """After an error, the registers stay as they were when it was raised."""
        registers = self.registers
        registers[: len(arguments)] = arguments
        self._routine.run(observer)
        results = list(map(registers.__getitem__, self.compiled.results))
        registers[:] = self.compiled.registers
        return results

    def _link(self, instructions: Sequence[Instruction]) -> Routine:
        return Routine(instructions, list(map(self._bind, instructions)), self.registers)

    def _bind(self, instruction: Instruction) -> Callable[[], Any]:
        function, operands = instruction.function, list(map(self._operand, instruction.operands))
        if function is repeat:
            operands += [self._link(instruction.condition), self._link(instruction.body)]
        if instruction.out is None:
            return functools.partial(function, *operands)
        out = self._operand(instruction.out)
        if function is copy:
            return functools.partial(out.__setitem__, ..., *operands)
        if function in _OUT_IS_A_KEYWORD:
            first, second = operands
            return lambda: function(first, second, out=out)  # A partial with a keyword takes twice as long.
        if function in _OUT_COMES_LAST or isinstance(function, np.ufunc):
            return functools.partial(function, *operands, out)
        return functools.partial(function, *operands, out=out)

    def _operand(self, operand: Any) -> Any:
        if type(operand) is not View:
            return self.registers if operand is REGISTERS else operand
        offset = self._start + self.compiled.offsets[operand.buffer] + operand.offset
        # NumPy looks into whether two operands overlap, unless they are the same object.
        key = (operand.shape, operand.dtype, offset, operand.strides)
        if key not in self._arrays:
            self._arrays[key] = np.ndarray(operand.shape, operand.dtype, self._arena, offset, operand.strides)
        return self._arrays[key]


@attrs.frozen
class Routine:
    """Instructions, each as a call that takes no arguments."""

    instructions: Sequence[Instruction]
    calls: list[Callable[[], Any]]
    registers: list[Any]

    def run(self, observer: Observer | None) -> None:
        try:
            if observer is None:
                for call in self.calls:
                    call()
            else:
                for call, instruction in zip(self.calls, self.instructions, strict=True):
                    call()
                    _report(instruction, observer)
        except MissError as miss:
            miss.position = self.calls.index(call)
            raise
        except Exception as error:
            instruction = self.instructions[self.calls.index(call)]
            scope, step = instruction.origin
            if isinstance(step, Loop):
                raise
            inputs = [self.registers[register] for register in instruction.kernel_inputs or ()]
            failure = located(error, step.node, scope.describe(step.node), inputs)
            raise failure from failure.__cause__


def _report(instruction: Instruction, observer: Observer) -> None:
    """Only a profile observes compiled code, and it has no use for values."""
    if instruction.kernel_inputs is None:
        current_run.get().backend = "numpy"
    observer(instruction.origin.scope, instruction.origin.step.node, [])
