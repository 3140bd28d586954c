"""Ops that rearrange sparse tensors."""

import math

import numpy as np

from graphdef.interp.kernels._common import checked_shape, require, require_rank, scalar, vector, zeros
from graphdef.interp.kernels._coo import flat_positions, row_major_order, row_major_strides, sparse_shape
from graphdef.interp.kernels.index import check_indices
from graphdef.interp.registry import kernel
from graphdef.ir.dtypes import Array
from graphdef.ir.errors import GraphError
from graphdef.ir.ops.axes import normalize_axis


@kernel("SparseToDense")
def sparse_to_dense(indices: Array, shape: Array, values: Array, default: Array, *, validate_indices: bool) -> Array:
    require(indices.ndim <= 2, "sparse_indices must be a scalar, a vector or a matrix")
    rows = indices if indices.ndim == 2 else indices.reshape(-1, 1)
    sizes = vector(shape, "output_shape")
    require(len(sizes) == rows.shape[1], "output_shape must have one size for each coordinate of an index")
    require(values.shape in ((), (len(rows),)), "sparse_values must be a scalar, or hold one value for each index")
    require_rank(default, 0, "default_value")
    result = np.full(checked_shape(sizes, default.dtype), default, default.dtype)
    positions = flat_positions(rows, sizes)
    require(not validate_indices or (positions[1:] > positions[:-1]).all(), "an index is repeated or out of order")
    result.reshape(-1)[positions] = values
    return result


@kernel("SparseReshape")
def sparse_reshape(indices: Array, shape: Array, new_shape: Array) -> list[Array]:
    old, new = vector(shape, "input_shape"), vector(new_shape, "new_shape")
    require(indices.shape[1:] == (len(old),), "input_indices must be a matrix with a column for each axis")
    if new.count(-1) == 1 and 0 not in new:
        new[new.index(-1)] = math.prod(old) // -math.prod(new)
    if any(size < 0 for size in (*old, *new)) or math.prod(old) != math.prod(new):
        raise GraphError(f"cannot turn the shape {old!s:.200} into {new_shape.tolist()!s:.200}")
    if new == old:
        return [indices, shape]
    require(math.prod(old) or not len(indices), "a tensor without elements has indices")
    strides, sizes = row_major_strides(new), np.array(new, np.int64)
    coordinates = (indices @ row_major_strides(old))[:, None] // strides
    coordinates[:, 1:] %= sizes[1:]
    return [coordinates, sizes]


@kernel("SparseReorder")
def sparse_reorder(indices: Array, values: Array, shape: Array) -> list[Array]:
    sparse_shape(indices, values, shape)
    order = row_major_order(indices)
    return [indices[order], values[order]]


def fill_empty_rows(indices: Array, values: Array, row_count: int, default: Array) -> list[Array]:
    """The indices and values in order of row, which rows were empty, and where each given value went."""
    require_rank(default, 0, "default_value")
    require(indices.ndim == 2 and values.shape == indices.shape[:1], "there must be one value for each index")
    checked_shape((row_count, indices.shape[1]), indices.dtype)
    check_indices(indices[:, 0], row_count, "row")
    is_empty = np.bincount(indices[:, 0], minlength=row_count) == 0
    added = np.zeros((np.count_nonzero(is_empty), indices.shape[1]), np.int64)
    added[:, 0] = np.flatnonzero(is_empty)
    all_indices = np.concatenate([indices, added])
    all_values = np.concatenate([values, np.broadcast_to(default, len(added))])
    order = np.argsort(all_indices[:, 0], kind="stable")
    return [all_indices[order], all_values[order], is_empty, np.argsort(order)[: len(values)]]


@kernel("SparseFillEmptyRows")
def sparse_fill_empty_rows(indices: Array, values: Array, shape: Array, default: Array) -> list[Array]:
    sizes = sparse_shape(indices, values, shape)
    require(sizes, "dense_shape must not be empty")
    return fill_empty_rows(indices, values, sizes[0], default)


@kernel("SparseFillEmptyRowsGrad", "RaggedFillEmptyRowsGrad")
def fill_empty_rows_grad(reverse_index_map: Array, gradient: Array) -> list[Array]:
    require(reverse_index_map.ndim == gradient.ndim == 1, "both inputs must be vectors")
    check_indices(reverse_index_map, len(gradient))
    of_default = zeros((), gradient.dtype)
    of_default += np.delete(gradient, reverse_index_map).sum(dtype=gradient.dtype)
    return [gradient[reverse_index_map], of_default]


@kernel("SparseConcat")
def sparse_concat(indices: list[Array], values: list[Array], shapes: list[Array], *, concat_dim: int) -> list[Array]:
    all_sizes = list(map(sparse_shape, indices, values, shapes))
    axis = normalize_axis(concat_dim, len(all_sizes[0]))
    others = {(len(sizes), *sizes[:axis], *sizes[axis + 1 :]) for sizes in all_sizes}
    require(len(others) == 1, f"the inputs must have equal sizes on every axis but {axis}")
    lengths = np.array([sizes[axis] for sizes in all_sizes], np.int64)
    joined, shape = np.concatenate(indices), shapes[0].copy()
    joined[:, axis] += np.repeat(lengths.cumsum() - lengths, list(map(len, values)))
    shape[axis] = lengths.sum()
    order = row_major_order(joined)
    return [joined[order], np.concatenate(values)[order], shape]


@kernel("SparseSlice")
def sparse_slice(indices: Array, values: Array, shape: Array, start: Array, size: Array) -> list[Array]:
    sparse_shape(indices, values, shape)
    require(start.shape == size.shape == shape.shape, "start and size must have one number for each axis")
    require((size >= 0).all(), "size must not be negative")
    shifted = indices - start
    inside = ((shifted >= 0) & (shifted < size)).all(axis=1)
    return [shifted[inside], values[inside], np.clip(shape - start, 0, size)]


@kernel("SparseSplit")
def sparse_split(split_dim: Array, indices: Array, values: Array, shape: Array, *, num_split: int) -> list[Array]:
    """Where the parts cannot be equal, the first ones are longer by one."""
    sizes = sparse_shape(indices, values, shape)
    axis = normalize_axis(scalar(split_dim, "split_dim"), len(sizes))
    require(num_split <= sizes[axis], f"axis {axis} has fewer than {num_split} elements")
    check_indices(indices[:, axis], sizes[axis])
    length, left_over = divmod(sizes[axis], num_split)
    parts, start, size = [], np.zeros_like(shape), shape.copy()
    for part in range(num_split):
        size[axis] = length + (part < left_over)
        parts.append(sparse_slice(indices, values, shape, start, size))
        start[axis] += size[axis]
    return [tensor for tensors in zip(*parts, strict=True) for tensor in tensors]
