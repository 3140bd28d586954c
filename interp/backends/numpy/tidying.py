"""Improvements to finished code: dropping what nothing needs, and sharing memory among its buffers."""

import bisect
import itertools
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from graphdef.interp.backends.numpy.code import Instruction, View, copy
from graphdef.interp.backends.numpy.guards import expect_shape, load

CACHE_LINE = 64


def without_unused(instructions: Sequence[Instruction], needed: set[int]) -> list[Instruction]:
    """Drop what writes to buffers that nothing reads, such as the parts of a pattern that was lowered as a whole."""
    kept = []
    for instruction in reversed(instructions):
        if instruction.out is not None and instruction.out.buffer not in needed:
            if instruction.guards_shape:
                kept.append(_shape_check(instruction, instruction.out))
            continue
        needed.update(view.buffer for view in instruction.reads)
        instruction.body = without_unused(instruction.body, needed)
        instruction.condition = without_unused(instruction.condition, needed)
        kept.append(instruction)
    return kept[::-1]


def _shape_check(loading: Instruction, out: View) -> Instruction:
    registers, register, guess = loading.operands
    operands = (registers, register, out.shape, guess)
    return Instruction(loading.origin, expect_shape, operands, registers=loading.registers)


def without_copies(instructions: Sequence[Instruction], uses: Counter[int] | None = None) -> list[Instruction]:
    """Where a result is only copied, write it to its destination straight away."""
    left = Counter(_buffers_of(instructions)) if uses is None else uses
    kept: list[Instruction] = []
    last_use: dict[int, int] = {}
    for instruction in instructions:
        if instruction.function is copy and _redirect(instruction, kept, last_use, left):
            continue
        instruction.condition = without_copies(instruction.condition, left) if instruction.condition else []
        instruction.body = without_copies(instruction.body, left) if instruction.body else []
        left.subtract(view.buffer for view in instruction.views)
        last_use.update(dict.fromkeys(_buffers_of([instruction]), len(kept)))
        kept.append(instruction)
    return kept


def _buffers_of(instructions: Sequence[Instruction]) -> Iterator[int]:
    return (view.buffer for outer in instructions for inner in outer.walk() for view in inner.views)


def _redirect(move: Instruction, earlier: list[Instruction], last_use: dict[int, int], left: Counter[int]) -> bool:
    source, target = move.operands[0], move.out
    if type(source) is not View or target is None or (source.shape, source.dtype) != (target.shape, target.dtype):
        return False
    position = last_use.get(source.buffer)
    if position is None or left[source.buffer] > 1 or last_use.get(target.buffer, -1) > position:
        return False
    maker = earlier[position]
    made = maker.out
    if not (source.is_whole and made and made.is_whole and (made.buffer, made.dtype) == (source.buffer, source.dtype)):
        return False
    if maker.is_elementwise:
        operands = tuple([_reshaped(operand, made.shape, target.shape) for operand in maker.operands])
        if any(operand is None for operand in operands) or _has_gaps(target):
            return False
        maker.operands = operands
    elif maker.function is not load or made.shape != target.shape:
        return False
    maker.out = target
    left.subtract((source.buffer, target.buffer))
    last_use[target.buffer] = position
    return True


def _has_gaps(view: View) -> bool:
    """Whether neighbours in a row lie apart. NumPy's `negative` and `isfinite` write wrong results to such an array."""
    strides = [stride for size, stride in zip(view.shape, view.strides, strict=True) if size > 1]
    return bool(strides) and strides[-1] != view.dtype.itemsize


def _reshaped(operand: Any, old: tuple[int, ...], new: tuple[int, ...]) -> Any:
    """The operand of an elementwise function whose result changes its shape, or None if there is none."""
    if old == new or not operand.shape:
        return operand
    if type(operand) is not View:
        return operand.reshape(new) if operand.shape == old else None
    if operand.shape != old or not operand.is_whole:
        return None
    return operand._replace(shape=new, strides=np.empty(new, operand.dtype).strides)


def lay_out(instructions: Sequence[Instruction], sizes: Sequence[int], own: set[int]) -> tuple[dict[int, int], int]:
    """An offset for each buffer, and the size of the arena.

    Buffers that are never alive together share a block, except for those that need their `own`.
    """
    ordered = [inner for outer in instructions for inner in outer.walk()]
    last_use = _last_uses(ordered)
    dying: list[list[int]] = [[] for _ in ordered]
    for buffer, position in last_use.items():
        if buffer not in own:
            dying[position].append(buffer)
    blocks = _Blocks()
    block_of = {buffer: blocks.take(sizes[buffer]) for buffer in own}
    for instruction, spent in zip(ordered, dying, strict=True):
        out = instruction.out
        if out is not None and out.buffer not in block_of:
            donor = _overwritable(instruction, out, spent)
            block_of[out.buffer] = blocks.take(sizes[out.buffer]) if donor is None else block_of[donor]
            spent[:] = [buffer for buffer in spent if buffer != donor]
        for buffer in spent:
            blocks.release(block_of[buffer])
    starts = list(itertools.accumulate((-(-size // CACHE_LINE) * CACHE_LINE for size in blocks.sizes), initial=0))
    return {buffer: starts[block] for buffer, block in block_of.items()}, starts[-1]


def _last_uses(ordered: Sequence[Instruction]) -> dict[int, int]:
    first_use: dict[int, int] = {}
    last_use: dict[int, int] = {}
    for position, instruction in enumerate(ordered):
        for view in instruction.views:
            first_use.setdefault(view.buffer, position)
            last_use[view.buffer] = position
        if instruction.condition or instruction.body:
            # What a loop finds when it starts must last through every iteration.
            start = position + 1 - sum(1 for _ in instruction.walk())
            last_use.update({buffer: position for buffer in _buffers_of([instruction]) if first_use[buffer] < start})
    return last_use


def _overwritable(instruction: Instruction, out: View, spent: Sequence[int]) -> int | None:
    """A buffer that is read here for the last time, element by element in step with the result."""
    if instruction.is_elementwise and out.is_whole:
        for buffer in spent:
            views = [view for view in instruction.reads if view.buffer == buffer]
            if views and all(view == out._replace(buffer=buffer) for view in views):
                return buffer
    return None


class _Blocks:
    def __init__(self) -> None:
        self.sizes: list[int] = []
        self._free: list[tuple[int, int]] = []

    def take(self, size: int) -> int:
        """The smallest free block that is large enough, or else the largest, which then grows."""
        index = min(bisect.bisect_left(self._free, (size, 0)), len(self._free) - 1)
        # A small buffer that lives long would keep a large block from others.
        if index < 0 or self._free[index][0] > 16 * size:
            self.sizes.append(size)
            return len(self.sizes) - 1
        _, block = self._free.pop(index)
        self.sizes[block] = max(self.sizes[block], size)
        return block

    def release(self, block: int) -> None:
        bisect.insort(self._free, (self.sizes[block], block))
