"""Rows of unequal length, as sparse and ragged tensors lay them out."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from graphdef.interp.kernels._common import checked_shape, require
from graphdef.ir.dtypes import Array


def splits_of(lengths: ArrayLike, dtype: Any = np.int64) -> Array:
    """Where each row starts, and where the last one ends."""
    ends = np.cumsum(lengths, dtype=np.int64)
    require(not ends.size or ends[-1] <= np.iinfo(dtype).max, f"the row splits do not fit in {np.dtype(dtype)}")
    return np.concatenate([[0], ends]).astype(dtype)


def check_splits(splits: Array, count: int) -> None:
    """Row splits rise from 0 to the number of values."""
    require(splits.ndim == 1 and splits.size, "row splits must be a vector that is not empty")
    require(splits[0] == 0 and splits[-1] == count, f"row splits must start at 0 and end at {count}")
    require((splits[1:] >= splits[:-1]).all(), "row splits must be sorted")


def uniform_lengths(shape: tuple[int, ...]) -> list[Array]:
    """The row lengths of each axis but the first, when a dense tensor is seen as a ragged one."""
    return [np.full(shape[:axis], shape[axis]).ravel() for axis in range(1, len(shape))]


def rows_and_columns(lengths: ArrayLike) -> tuple[Array, Array]:
    """For each value in rows of these lengths, its row and its place in that row."""
    counts = np.asarray(lengths, np.int64)
    checked_shape([int(counts.sum(dtype=np.float64))], counts.dtype)
    rows = np.repeat(np.arange(len(counts)), counts)
    return rows, np.arange(len(rows)) - (counts.cumsum() - counts)[rows]


def sparse_rows(lengths: ArrayLike, values: Array) -> list[Array]:
    """The indices, values and shape of a sparse matrix whose rows are filled from the left."""
    counts = np.asarray(lengths, np.int64)
    return [
        np.stack(rows_and_columns(counts), axis=1),
        values,
        np.array([len(counts), counts.max(initial=0)], np.int64),
    ]
