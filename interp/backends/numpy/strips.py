"""Running consecutive elementwise calls on one strip of their arrays after another, which then stays in the cache."""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any

import attrs

from graphdef.interp.backends.numpy.code import Instruction, View

_STRIP_BYTES = 1 << 18
_MOST_STRIPS = 64


def in_strips(instructions: Sequence[Instruction]) -> Iterator[Instruction]:
    """Buffers may share memory by now. Those of one size and type then share it element by element, which is safe."""
    for extent, group in itertools.groupby(instructions, _extent):
        run = list(group)
        if extent is None or len(run) == 1:
            yield from run
            continue
        size, itemsize = extent
        unit = math.lcm(*(each.out.shape[-1] for each in run if each.out and _repeats_a_row(each)))
        length = -(-max(_STRIP_BYTES // itemsize, size // _MOST_STRIPS) // unit) * unit
        for start in range(0, size, length):
            yield from (_strip(each, start, min(length, size - start)) for each in run)


def _extent(instruction: Instruction) -> tuple[int, int] | None:
    """The number and size of its elements, if they are many and its other operands are numbers or constant rows."""
    out = instruction.out
    if out is None or not instruction.is_elementwise or math.prod(out.shape) * out.dtype.itemsize < 2 * _STRIP_BYTES:
        return None
    is_flat = all(view.is_whole and (view.shape, view.dtype) == (out.shape, out.dtype) for view in instruction.views)
    others = {operand.shape for operand in instruction.operands if type(operand) is not View}
    return (math.prod(out.shape), out.dtype.itemsize) if is_flat and others <= {(), out.shape[-1:]} else None


def _repeats_a_row(instruction: Instruction) -> bool:
    return any(type(operand) is not View and operand.ndim for operand in instruction.operands)


def _strip(instruction: Instruction, start: int, length: int) -> Instruction:
    def part(x: Any) -> Any:
        if type(x) is not View:
            return x
        width, step = x.shape[-1] if _repeats_a_row(instruction) else length, x.dtype.itemsize
        return View(x.buffer, x.offset + start * step, (length // width, width), (width * step, step), x.dtype, False)

    return attrs.evolve(instruction, operands=tuple(map(part, instruction.operands)), out=part(instruction.out))
