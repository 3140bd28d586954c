"""The constants and second operands that rewrite rules look for."""

import math

import numpy as np

from graphdef.ir.dtypes import DType
from graphdef.testing.feeds.values import Flavour
from graphdef.testing.generator.draft import Draft, Drawn, Sizes

_NEUTRAL = (0, 1, 0, 1, 0, 1, 1, -1, 2)
_ROUND_FLOATS = (2, 0.5, 3, -0.0, -2, 0.1, 0.2, 6, 49, 10, 7, 1.5, -0.5, 4, 0.25, 1 / 3, 255, 1e-3, 1.0001)
_ODD_FLOATS = (1e-8, 1e-20, 1e8, 3e4, 1e30, math.inf, -math.inf, math.nan)
_ROUND_INTEGERS = (2, 3, -2, 4, -3, 7, 8, 100)


def number(draft: Draft, dtype: DType) -> float:
    """Most often 0 or 1, else a round number, and now and then an extreme one."""
    choose = draft.choose
    if choose.chance(0.5):
        chosen: float = choose.pick(_NEUTRAL)
    elif dtype.is_integer:
        chosen = choose.pick(_ROUND_INTEGERS)
    else:
        chosen = choose.pick(_ODD_FLOATS if choose.chance(0.15) else _ROUND_FLOATS)
    return abs(chosen) if dtype is DType.uint8 else chosen


def constant(draft: Draft, dtype: DType, shape: Sizes = ()) -> Drawn:
    """One number all over, that but for one element, or assorted values."""
    choose = draft.choose
    if dtype is DType.string or choose.chance(0.25 if shape else 0.08):
        flavour = choose.pick((Flavour.PLAIN, Flavour.TIES, Flavour.POSITIVE, Flavour.PLAIN, Flavour.EXTREME))
        return draft.const(draft.array(dtype, shape, flavour), dtype)
    with np.errstate(over="ignore"):
        array = np.full(shape, number(draft, dtype)).astype(dtype.numpy)
        if array.size > 1 and choose.chance(0.15):
            array.flat[choose.between(1, array.size - 1)] = np.array(number(draft, dtype)).astype(dtype.numpy)
    return draft.const(array, dtype)


def broadcastable(draft: Draft, shape: Sizes) -> Sizes:
    """A shape that broadcasts with this one, and may widen it."""
    choose = draft.choose
    sizes = [
        draft.size() if size == 1 and choose.chance() else 1 if choose.chance(0.3) else size
        for size in shape[choose.below(len(shape) + 1) if choose.chance() else 0 :]
    ]
    if len(sizes) == len(shape) < 4 and choose.chance(0.3):
        sizes.insert(0, choose.pick((1, 2)))
    return tuple(sizes)


def constant_beside(draft: Draft, x: Drawn) -> Drawn:
    return constant(draft, x.dtype, broadcastable(draft, x.shape) if draft.choose.chance(0.4) else ())


def tensor_beside(draft: Draft, x: Drawn) -> Drawn:
    return draft.shaped(x.dtype, broadcastable(draft, x.shape) if draft.choose.chance(0.3) else x.shape)


def partner(draft: Draft, x: Drawn) -> Drawn:
    """A second operand: a constant, the first one again, or another tensor."""
    if draft.choose.chance(0.55):
        return constant_beside(draft, x)
    return x if draft.choose.chance(0.35) else tensor_beside(draft, x)
