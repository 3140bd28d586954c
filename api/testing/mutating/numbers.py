"""Other values for a constant or an attribute."""

import math
from collections.abc import Sequence

import numpy as np

from graphdef.ir.dtypes import Array, DType
from graphdef.testing.generator.choices import Choices
from graphdef.testing.generator.draft import Sizes, require

_ROUND_FLOATS = (0, 0, 1, 1, -1, -1, 2, -2, 0.5, -0.5, 3, 4, 6, 0.25, 0.1, 1.5, 49, 1e-3, 1e-6, 255, 1e4, -1e9)
_ROUND_INTEGERS = (
    0,
    0,
    1,
    1,
    -1,
    -1,
    2,
    -2,
    3,
    -3,
    4,
    -4,
    5,
    6,
    7,
    8,
    16,
    31,
    32,
    100,
    127,
    128,
    255,
    256,
    2**15,
    2**24 + 1,
)


def converted(value: Array, dtype: DType) -> Array:
    """The nearest numbers of another type. Fractions are scaled first, lest all weights become 0."""
    require(value.dtype != object and dtype is not DType.string)
    if value.dtype.kind == "c" and not dtype.is_complex:
        value = value.real
    if dtype.numpy.kind in "iu" and value.dtype.kind not in "biu":
        reals = np.nan_to_num(value.astype(np.float64))
        reals = np.round(reals if (reals == np.round(reals)).all() else 4 * reals)
        value = np.clip(reals, -(2**31), 2**31 - 1).astype(np.int64)
    if dtype.numpy.kind == "u" and value.dtype.kind == "i":
        value = np.abs(value)
    return np.asarray(value).astype(dtype.numpy)


def is_permutation(value: Array) -> bool:
    return value.ndim == 1 and value.dtype.kind == "i" and sorted(value.tolist()) == list(range(value.size))


def other_float(choose: Choices, number: float, echoes: Sequence[float] = ()) -> float:
    """A round number, one that the graph has elsewhere, or one that a loose test would take for this one."""
    near = (-number, -number, 2 * number, number / 2, number + 1, number - 1, 1 / (number or 1), 1e3 * number)
    close = (number * 1.004, number * 0.97, number * 1.1, number + 0.004, number + 0.05)
    odd = (choose.between(-300, 300) / 100, choose.between(1, 99) / 100, choose.pick((math.inf, -math.inf, -0.0, 0.0)))
    return choose.pick(choose.pick((_ROUND_FLOATS, _ROUND_FLOATS, near, near, close, odd, echoes or near)))


def other_integer(choose: Choices, number: int, dtype: np.dtype[np.integer]) -> int:
    info = np.iinfo(dtype)
    near = (number + 1, number - 1, -number, 2 * number, number // 2, 3 * number)
    edges = (info.min, info.max, info.max // 2 + 1, info.bits - 1, info.bits, 2 ** choose.below(info.bits - 1))
    return int(
        min(max(choose.pick(choose.pick((_ROUND_INTEGERS, _ROUND_INTEGERS, near, near, edges))), info.min), info.max)
    )


def other_numbers(choose: Choices, value: Array, echoes: Sequence[float] = ()) -> Array:
    """Another array of this shape and type: all elements change, or only one, which a test of the first would miss."""
    require(value.size)
    flat, index = value.flatten(), choose.pick((value.size - 1, choose.below(value.size)))
    if value.dtype.kind == "b":
        new: object = not flat[index]
    elif value.dtype.kind == "O":
        new = choose.pick((b"", b"a", b" ", flat[index] + b"b"))
    elif value.dtype.kind in "iu":
        new = other_integer(choose, int(flat[index]), value.dtype)
    else:
        new = other_float(choose, float(flat[index].real), echoes)
        new += choose.pick((0, 1j, -0.5j)) if value.dtype.kind == "c" else 0
    way = choose.below(8) if value.size > 1 else 0
    if way < 2:
        flat[:] = new
    elif way < 5 or value.dtype.kind in "bO":
        flat[index] = new
    else:
        flat = (-flat, flat[::-1], flat * flat.dtype.type(choose.pick((100, 3, 0.01))))[way - 5]
    return np.asarray(flat.reshape(value.shape), value.dtype)


def other_settings(choose: Choices, value: Array, shape: Sizes) -> Array:
    """Other axes, sizes or indices for a tensor of that shape. They may not fit it."""
    rank, items = len(shape), value.ravel().tolist()
    if is_permutation(value) and value.size > 1 and choose.chance(0.85 if value.size == rank else 0.3):
        return np.array(choose.shuffled(items), value.dtype)
    if value.ndim <= 1 and choose.chance(0.35 if value.ndim else 0.1):
        options = _other_lists(choose, items, rank)
        return np.array(items[0] if len(items) == value.ndim == 1 and choose.chance(0.3) else options, value.dtype)
    require(items)
    for index in range(len(items)) if choose.chance(0.25) else [choose.below(len(items))]:
        item = items[index]
        near = (item + 1, item + 1, item - 1, item - rank, item + rank, 2 * item, -item, 0, 1, -1, 2)
        sizes = [size + step for size in shape for step in (0, 0, -1, 1, -2 * size, -2 * size - 1)]
        axes = range(-rank, rank)
        items[index] = choose.pick(choose.pick((near, near, axes, axes if value.size < 3 else near, sizes)) or near)
    return np.array(items).astype(value.dtype).reshape(value.shape)


def _other_lists(choose: Choices, items: list[int], rank: int) -> list[int]:
    """Axes in another number or order, or sizes with the same product."""
    at = choose.below(len(items) or 1)
    head, item, tail = items[:at], items[at] if items else 1, items[at + 1 :]
    factor = next((factor for factor in (2, 3, 5) if not item % factor), 1)
    axes = [axis - rank * choose.chance(0.3) for axis in choose.shuffled(choose.subset(range(rank)))]
    options = (
        *(axes, axes, list(range(rank)), items, items[::-1], choose.shuffled(items), head + tail),
        *([*head, 1, item, *tail], [*head, -1, *tail], [*head, factor, item // factor, *tail]),
        [*head, max(item * math.prod(tail[:1]), -1), *tail[1:]],
        [*head, item // factor, *(max(factor * size, -1) for size in tail[:1]), *tail[1:]],
    )
    return choose.pick(options)
