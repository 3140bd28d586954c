"""Sparse tensors, which are three tensors: a matrix of coordinates, a value for each of its rows, and a shape."""

import math
from collections.abc import Sequence

import numpy as np

from graphdef.interp.kernels._common import require, require_rank, vector
from graphdef.ir.dtypes import Array
from graphdef.ir.errors import GraphError


def sparse_shape(indices: Array, values: Array, shape: Array) -> list[int]:
    """The dense shape, once the three parts are seen to fit each other."""
    require_rank(values, 1, "a sparse tensor's values")
    sizes = vector(shape, "a sparse tensor's shape")
    if indices.shape != (len(values), len(sizes)):
        raise GraphError(f"indices must have shape [{len(values)}, {len(sizes)}], but has {list(indices.shape)}")
    require(all(size >= 0 for size in sizes), "a sparse tensor's shape has a negative size")
    return sizes


def row_major_strides(sizes: Sequence[int]) -> Array:
    require(math.prod(filter(None, sizes)) < 1 << 63, "the shape has more elements than int64 can count")
    return np.array([math.prod(sizes[axis + 1 :]) for axis in range(len(sizes))], np.int64)


def check_coordinates(indices: Array, sizes: Sequence[int]) -> None:
    inside = (indices >= 0) & (indices < np.array(sizes, np.int64))
    if not inside.all():
        first = indices[inside.all(axis=1).argmin()]
        raise GraphError(f"the index {first.tolist()} is outside the shape {list(sizes)}")


def flat_positions(indices: Array, sizes: Sequence[int]) -> Array:
    """Where each row of coordinates lies in a flattened tensor of that shape."""
    check_coordinates(indices, sizes)
    positions: Array = indices @ row_major_strides(sizes)
    return positions


def row_major_order(indices: Array) -> Array:
    """The stable order that sorts rows of coordinates."""
    return np.lexsort(indices.T[::-1]) if indices.size else np.arange(len(indices))
