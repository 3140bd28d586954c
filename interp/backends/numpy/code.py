"""Compiled code: calls of NumPy functions on buffers whose shapes are known, and on registers for everything else.

While code is being written, a buffer is an ordinary array that nothing reads, so NumPy itself works out its views.
Every other array is a constant, and is read-only.
"""

from __future__ import annotations

import contextlib
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import attrs
import numpy as np

from graphdef.interp.steps import Loop, Scope, Step
from graphdef.ir.dtypes import Array

# As an operand, this stands for the list of registers.
REGISTERS = object()


class View(NamedTuple):
    """Where an array lies in a buffer. `is_whole` says that it is all of the buffer, in C order."""

    buffer: int
    offset: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    dtype: np.dtype[Any]
    is_whole: bool


class Origin(NamedTuple):
    scope: Scope
    step: Step | Loop


@attrs.define(eq=False)
class Instruction:
    """A call of `function`. One with an `out` does nothing but write to that, so it can go if nothing reads it.

    `registers` are those that it uses. `settled` has the registers of the results of a step that must not run twice.
    A load that `guards_shape` leaves its check behind if it goes.
    """

    origin: Origin
    function: Callable[..., Any]
    operands: tuple[Any, ...]
    out: View | None = None
    registers: Sequence[int] = ()
    kernel_inputs: Sequence[int] | None = None
    settled: Sequence[int] | None = None
    guards_shape: bool = False
    condition: list[Instruction] = attrs.Factory(list)
    body: list[Instruction] = attrs.Factory(list)

    @property
    def reads(self) -> list[View]:
        return [operand for operand in self.operands if type(operand) is View]

    @property
    def views(self) -> list[View]:
        return self.reads if self.out is None else [*self.reads, self.out]

    @property
    def is_elementwise(self) -> bool:
        return self.function is np.ndarray.clip or (isinstance(self.function, np.ufunc) and not self.function.signature)

    def walk(self) -> Iterator[Instruction]:
        """The instructions of its loop, if it is one, and then itself."""
        for inner in (*self.condition, *self.body):
            yield from inner.walk()
        yield self


def copy(source: Array, *, out: Array) -> None:
    out[...] = source


class Code:
    """Collects instructions. `levels` has a list of them for the plan, and one for each loop that is open."""

    origin: Origin

    def __init__(self) -> None:
        self.levels: list[list[Instruction]] = [[]]
        self.level = 0
        self.buffers: list[Array] = []
        self.registers: list[Any] = []
        self.ones: list[View] = []
        self._numbers: dict[int, int] = {}

    @contextlib.contextmanager
    def at_level(self, level: int) -> Iterator[None]:
        """Write outside the loops that are open, so that what does not change is computed before them."""
        inner, self.level = self.level, level
        try:
            yield
        finally:
            self.level = inner

    @contextlib.contextmanager
    def in_loop(self) -> Iterator[list[Instruction]]:
        """Write to a new list, one level further in."""
        self.levels.append([])
        with self.at_level(self.level + 1):
            yield self.levels[-1]
        self.levels.pop()

    def new(self, shape: Sequence[int], dtype: Any) -> Array:
        buffer = np.empty(shape, dtype)
        self._numbers[id(buffer)] = len(self.buffers)
        self.buffers.append(buffer)
        return buffer

    def new_ones(self, shape: Sequence[int], dtype: Any) -> Array:
        """A buffer that shares memory with no other, and holds ones wherever nothing has written to it."""
        buffer = self.new(shape, dtype)
        self.ones.append(self.operand(buffer))
        return buffer

    def new_register(self, value: Any = None) -> int:
        self.registers.append(value)
        return len(self.registers) - 1

    def is_constant(self, x: Array) -> bool:
        return id(_owner(x)) not in self._numbers

    def emit(self, function: Callable[..., Any], *operands: Any, out: Array) -> Array:
        self.add(function, *operands, out=self.operand(out))
        return out

    def add(self, function: Callable[..., Any], *operands: Any, **fields: Any) -> None:
        instruction = Instruction(self.origin, function, tuple(map(self.operand, operands)), **fields)
        self.levels[self.level].append(instruction)

    def operand(self, x: Any) -> Any:
        if type(x) is not np.ndarray:
            return x
        owner = _owner(x)
        if id(owner) not in self._numbers:
            assert not x.flags.writeable, "NumPy has copied a buffer, where a view of it was meant"
            return x
        is_whole = x.flags.c_contiguous and x.nbytes == owner.nbytes
        return View(self._numbers[id(owner)], x.ctypes.data - owner.ctypes.data, x.shape, x.strides, x.dtype, is_whole)

    def contiguous(self, x: Array) -> Array:
        if x.flags.c_contiguous:
            return x
        return constant(x.copy()) if self.is_constant(x) else self.copy(x, self.new(x.shape, x.dtype))

    def reshape(self, x: Array, shape: Sequence[int]) -> Array:
        """A view if there is one, and otherwise a copy."""
        if self.is_constant(x):
            return constant(x.reshape(shape))
        view = x.reshape(shape)
        return self.contiguous(x).reshape(shape) if self.is_constant(view) else view

    def copy(self, source: Array, out: Array) -> Array:
        run = _common_run(source, out)
        if _SHORTEST_RUN <= run * out.itemsize <= _LONGEST_RUN and out.size >= _FEWEST_RUNS * run:
            self.emit(copy, _as_records(source, run), out=_as_records(out, run))
            return out
        return self.emit(copy, source, out=out)


# NumPy spends longer on starting a short row than on copying it, unless it takes each row for one element.
_SHORTEST_RUN, _LONGEST_RUN, _FEWEST_RUNS = 8, 1024, 64


def _common_run(source: Array, out: Array) -> int:
    """How many elements in a row lie next to each other in both arrays."""
    run = 1
    if source.shape == out.shape and source.dtype == out.dtype:
        for size, first, second in zip(out.shape[::-1], source.strides[::-1], out.strides[::-1], strict=True):
            if size > 1 and not first == second == run * out.itemsize:
                break
            run *= size
    return run if run > 1 else 0


def _as_records(x: Array, run: int) -> Array:
    outer = next(axis for axis in range(x.ndim) if math.prod(x.shape[axis:]) == run)
    return x.reshape(*x.shape[:outer], run).view(f"V{run * x.itemsize}")


def constant(value: Any, dtype: Any = None) -> Array:
    view = np.asarray(value, dtype).view()
    view.flags.writeable = False
    return view


def _owner(x: Any) -> Any:
    while getattr(x, "base", None) is not None:
        x = x.base
    return x
