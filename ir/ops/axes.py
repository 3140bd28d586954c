"""Axes, which ops let one count from either end."""

from typing import Any

import numpy as np

from graphdef.ir.errors import GraphError


def normalize_axis(axis: int, rank: int) -> int:
    if not -rank <= axis < rank:
        raise GraphError(f"axis {axis} is out of range for rank {rank}")
    return axis % rank


def axes_of(axes: Any, rank: int) -> list[int] | None:
    """Axes counted from the front, or None unless they are a scalar or vector of distinct, valid ones."""
    listed = np.ravel(axes).tolist() if np.ndim(axes) <= 1 else [rank]
    if any(not -rank <= axis < rank for axis in listed):
        return None
    positive = [axis % rank for axis in listed]
    return positive if len(set(positive)) == len(positive) else None


def axis_of(axis: Any, rank: int | None) -> int | None:
    """One axis counted from the front, or None if it is invalid or cannot be told."""
    if np.ndim(axis):
        return None
    if rank is None:
        return int(axis) if axis >= 0 else None
    return int(axis) % rank if -rank <= axis < rank else None
