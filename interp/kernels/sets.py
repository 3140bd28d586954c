"""Ops that see the last axis of a dense or sparse tensor as a set or a sequence."""

import math
from typing import Any, NamedTuple

import numpy as np

from graphdef.interp.kernels._common import require, zeros
from graphdef.interp.kernels._coo import flat_positions, sparse_shape
from graphdef.interp.registry import kernel
from graphdef.ir.dtypes import Array

_OPERATIONS: dict[str, Any] = {
    "a-b": np.setdiff1d,
    "b-a": lambda a, b: np.setdiff1d(b, a),
    "intersection": np.intersect1d,
    "union": np.union1d,
}


class _Groups(NamedTuple):
    """Values, each with the flat position of its group in `shape`."""

    shape: tuple[int, ...]
    owners: Array
    values: Array


def _dense(x: Array) -> _Groups:
    require(x.ndim >= 2, "sets must have rank 2 or more")
    return _Groups(x.shape[:-1], np.arange(x.size) // max(x.shape[-1], 1), x.ravel())


def _sparse(indices: Array, values: Array, shape: Array, validate: bool) -> _Groups:
    sizes = sparse_shape(indices, values, shape)
    require(len(sizes) >= 2, "sets must have rank 2 or more")
    positions = flat_positions(indices, sizes)
    require(not validate or (positions[1:] > positions[:-1]).all(), "the indices must be sorted, without repeats")
    return _Groups(tuple(sizes[:-1]), positions // max(sizes[-1], 1), values)


def _combine(first: _Groups, second: _Groups, operation: str) -> list[Array]:
    require(operation.lower() in _OPERATIONS, f"set_operation must be one of {', '.join(_OPERATIONS)}")
    require(first.shape == second.shape, f"the sets have the shapes {list(first.shape)} and {list(second.shape)}")
    # One integer stands for each pair of a group and a value, and sorts as the pair does.
    groups, group_codes = np.unique(np.concatenate([first.owners, second.owners]), return_inverse=True)
    values, value_codes = np.unique(np.concatenate([first.values, second.values]), return_inverse=True)
    codes = np.split(group_codes * len(values) + value_codes, [len(first.values)])
    group, value = np.divmod(_OPERATIONS[operation.lower()](*codes), max(len(values), 1))
    columns = np.arange(len(group)) - np.searchsorted(group, group)
    leading = np.unravel_index(groups[group], first.shape) if len(group) else [group] * len(first.shape)
    shape = np.array([*first.shape, columns.max(initial=-1) + 1], np.int64)
    return [np.column_stack([*leading, columns]), values[value], shape]


@kernel("DenseToDenseSetOperation")
def dense_with_dense(first: Array, second: Array, *, set_operation: str) -> list[Array]:
    return _combine(_dense(first), _dense(second), set_operation)


@kernel("DenseToSparseSetOperation")
def dense_with_sparse(
    first: Array, indices: Array, values: Array, shape: Array, *, set_operation: str, validate_indices: bool
) -> list[Array]:
    return _combine(_dense(first), _sparse(indices, values, shape, validate_indices), set_operation)


@kernel("SparseToSparseSetOperation")
def sparse_with_sparse(*parts: Array, set_operation: str, validate_indices: bool) -> list[Array]:
    first, second = (_sparse(parts[at], parts[at + 1], parts[at + 2], validate_indices) for at in (0, 3))
    return _combine(first, second, set_operation)


@kernel("SetSize")
def set_size(indices: Array, values: Array, shape: Array, *, validate_indices: bool) -> Array:
    sets = _sparse(indices, values, shape, validate_indices)
    members = _combine(sets, sets, "union")[0]
    sizes = zeros(sets.shape, np.dtype(np.int32))
    np.add.at(sizes, tuple(members.T[:-1]), 1)
    return sizes


@kernel("EditDistance")
def edit_distance(*parts: Array, normalize: bool) -> Array:
    hypothesis, truth = parts[:3], parts[3:]
    shapes = sparse_shape(*hypothesis), sparse_shape(*truth)
    require(len(shapes[0]) == len(shapes[1]) >= 2, "the hypothesis and the truth must have one rank, of 2 or more")
    result = zeros(np.maximum(*shapes)[:-1], np.dtype(np.float32))
    guesses, answers = (_sequences(indices, values, result.shape) for indices, values, _ in (hypothesis, truth))
    for position in guesses.keys() | answers.keys():
        guess, answer = guesses.get(position, truth[1][:0]), answers.get(position, truth[1][:0])
        distance = _levenshtein(guess, answer)
        result.flat[position] = distance if not normalize else distance / len(answer) if len(answer) else math.inf
    return result


def _sequences(indices: Array, values: Array, shape: tuple[int, ...]) -> dict[int, Array]:
    owners = flat_positions(indices[:, :-1], shape)
    require((owners[1:] >= owners[:-1]).all(), "the indices must be sorted")
    positions, starts = np.unique(owners, return_index=True)
    return dict(zip(positions.tolist(), np.split(values, starts)[1:], strict=True))


def _levenshtein(first: Array, second: Array) -> int:
    short, long = sorted([first, second], key=len)
    costs = columns = np.arange(len(long) + 1)
    for row in range(len(short)):
        replaced = costs[:-1] + (long != short[row : row + 1])
        costs = np.concatenate([[row + 1], np.minimum(replaced, costs[1:] + 1)])
        costs = np.minimum.accumulate(costs - columns) + columns  # Runs of insertions.
    return int(costs[-1])
