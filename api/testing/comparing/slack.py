"""The room that a result needs for other roundings, element by element."""

from typing import Any, TypeAlias

import numpy as np

from graphdef.ir.dtypes import Array
from graphdef.testing.comparing.closeness import BITS, as_reals, difference, is_inexact, most_among_peers

Slack: TypeAlias = float | Array

ANY_AMOUNT = float("inf")


def widened(slack: Slack, plain: Any, moved: Any) -> Slack:
    """The slack, with room for how far a result moved: any amount, if it is not a float or has jumped."""
    if slack is ANY_AMOUNT or not difference(plain, moved, BITS):
        return slack
    if not is_inexact(plain) or moved is None or plain.shape != moved.shape:
        return ANY_AMOUNT
    old, new = as_reals(plain), as_reals(moved)
    finite = np.isfinite(old)
    if (finite != np.isfinite(new)).any():
        return ANY_AMOUNT
    old, new = np.where(finite, old, 0), np.where(finite, new, 0)
    return np.asarray(np.maximum(slack, 4 * most_among_peers(np.abs(old), np.abs(old - new))))
