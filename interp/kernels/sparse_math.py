"""Arithmetic on sparse tensors."""

import numpy as np

from graphdef.interp.kernels._common import require, scalar, widened, zeros
from graphdef.interp.kernels._coo import check_coordinates, flat_positions, row_major_order, sparse_shape
from graphdef.interp.registry import kernel
from graphdef.ir.dtypes import Array
from graphdef.ir.ops.axes import normalize_axis


def _groups(indices: Array) -> tuple[Array, Array]:
    """The order that sorts rows of coordinates, and where in that order each run of equal rows starts."""
    order = row_major_order(indices)
    ordered = indices[order]
    is_new = np.ones(len(order), bool)
    is_new[1:] = (ordered[1:] != ordered[:-1]).any(axis=1)
    return order, np.flatnonzero(is_new)


@kernel("SparseTensorDenseMatMul")
def sparse_dense_matmul(
    indices: Array, values: Array, shape: Array, dense: Array, *, adjoint_a: bool, adjoint_b: bool
) -> Array:
    sizes = sparse_shape(indices, values, shape)
    require(len(sizes) == dense.ndim == 2, "both operands must be matrices")
    if adjoint_a:
        indices, values, sizes = indices[:, ::-1], values.conj(), sizes[::-1]
    if adjoint_b:
        dense = dense.T.conj()
    require(sizes[1] == len(dense), f"the inner sizes {sizes[1]} and {len(dense)} differ")
    values = widened(values)
    product = zeros((sizes[0], dense.shape[1]), values.dtype)
    if product.size and dense.size:
        check_coordinates(indices, sizes)
        np.add.at(product, indices[:, 0], values[:, None] * widened(dense[indices[:, 1]]))
    return product.astype(dense.dtype, copy=False)


@kernel("SparseTensorDenseAdd")
def sparse_dense_add(indices: Array, values: Array, shape: Array, dense: Array) -> Array:
    require(sparse_shape(indices, values, shape) == list(dense.shape), "the operands must have the same shape")
    total = dense.flatten()
    np.add.at(total, flat_positions(indices, dense.shape), values)
    return total.reshape(dense.shape)


_CWISE = {"SparseDenseCwiseAdd": np.add, "SparseDenseCwiseMul": np.multiply, "SparseDenseCwiseDiv": np.divide}


@kernel(*_CWISE)
def sparse_dense_cwise(indices: Array, values: Array, shape: Array, dense: Array, *, op: str) -> Array:
    """New values for the same indices. Only the dense operand broadcasts."""
    sizes = sparse_shape(indices, values, shape)
    skipped = len(sizes) - dense.ndim
    fits = skipped >= 0 and all(size in (1, room) for size, room in zip(dense.shape, sizes[skipped:], strict=True))
    require(fits, "the dense operand must broadcast to the shape of the sparse one")
    check_coordinates(indices, sizes)
    others = dense[tuple((indices[:, skipped:] * np.not_equal(dense.shape, 1)).T)]
    if op == "SparseDenseCwiseDiv" and values.dtype.kind in "iu":
        require(others.all(), "integer division by zero")
        return np.asarray((values - np.fmod(values, others)) // others)
    return np.asarray(_CWISE[op](values, others))


@kernel("SparseAdd")
def sparse_add(
    a_indices: Array, a_values: Array, a_shape: Array, b_indices: Array, b_values: Array, b_shape: Array, thresh: Array
) -> list[Array]:
    """Where both operands have a value, a sum smaller than `thresh` is left out."""
    sizes = sparse_shape(a_indices, a_values, a_shape)
    require(sizes and sizes == sparse_shape(b_indices, b_values, b_shape), "the operands must have the same shape")
    indices, values = np.concatenate([a_indices, b_indices]), np.concatenate([a_values, b_values])
    check_coordinates(indices, sizes)
    order, starts = _groups(indices)
    sums = np.add.reduceat(values[order], starts, dtype=values.dtype)
    kept = (np.diff(starts, append=len(order)) == 1) | (np.abs(sums) >= scalar(thresh, "thresh"))
    return [indices[order[starts[kept]]], sums[kept], a_shape]


@kernel("SparseSparseMaximum", "SparseSparseMinimum")
def sparse_extreme(
    a_indices: Array, a_values: Array, a_shape: Array, b_indices: Array, b_values: Array, b_shape: Array, *, op: str
) -> list[Array]:
    sizes = sparse_shape(a_indices, a_values, a_shape)
    require(sizes and sizes == sparse_shape(b_indices, b_values, b_shape), "the operands must have the same shape")
    indices = np.concatenate([a_indices, b_indices])
    order, starts = _groups(indices)
    union = indices[order[starts]]
    a, b = _values_at(union, a_indices, a_values), _values_at(union, b_indices, b_values)
    return [union, np.maximum(a, b) if op.endswith("Maximum") else np.minimum(a, b)]


def _values_at(wanted: Array, indices: Array, values: Array) -> Array:
    """A sparse tensor's values at some coordinates, with zero where it has none."""
    require(wanted.ndim == 2 and indices.shape == (*values.shape, wanted.shape[1]), "the indices do not fit together")
    distinct, codes = np.unique(np.concatenate([indices, wanted]), axis=0, return_inverse=True)
    table = np.zeros(len(distinct), values.dtype)
    table[codes.ravel()[: len(values)]] = values
    return np.asarray(table[codes.ravel()[len(values) :]])


@kernel("SparseAddGrad")
def sparse_add_gradient(gradient: Array, a_indices: Array, b_indices: Array, sum_indices: Array) -> list[Array]:
    return [_values_at(indices, sum_indices, gradient) for indices in (a_indices, b_indices)]


@kernel("SparseSliceGrad")
def sparse_slice_gradient(gradient: Array, indices: Array, start: Array, sliced_indices: Array) -> Array:
    require(start.shape == indices.shape[1:], "input_start must have a number for each axis")
    return _values_at(indices - start, sliced_indices, gradient)


@kernel("SparseReduceSumSparse", "SparseReduceMaxSparse")
def sparse_reduce(indices: Array, values: Array, shape: Array, axes: Array, *, op: str, keep_dims: bool) -> list[Array]:
    """Only the values that are present take part."""
    sizes = sparse_shape(indices, values, shape)
    require(axes.ndim <= 1, "reduction_axes must be a scalar or a vector")
    check_coordinates(indices, sizes)
    is_kept = np.ones(len(sizes), bool)
    is_kept[[normalize_axis(axis, len(sizes)) for axis in axes.ravel().tolist()]] = False
    if keep_dims:
        indices, shape = indices * is_kept, np.where(is_kept, shape, 1)
    else:
        indices, shape = indices[:, is_kept], shape[is_kept]
    order, starts = _groups(indices)
    combine = np.add if "Sum" in op else np.maximum
    return [indices[order[starts]], combine.reduceat(widened(values[order]), starts).astype(values.dtype), shape]


@kernel("SparseReduceSum", "SparseReduceMax")
def sparse_reduce_to_dense(
    indices: Array, values: Array, shape: Array, axes: Array, *, op: str, keep_dims: bool
) -> Array:
    indices, values, shape = sparse_reduce(indices, values, shape, axes, op=op, keep_dims=keep_dims)
    result = zeros(shape.tolist(), values.dtype)
    result.reshape(-1)[flat_positions(indices, result.shape)] = values
    return result


@kernel("SparseSoftmax")
def sparse_softmax(indices: Array, values: Array, shape: Array) -> Array:
    """Over the values that are present along the last axis. The results come in row-major order."""
    require(len(sparse_shape(indices, values, shape)) >= 2, "the input must have at least two axes")
    order = row_major_order(indices)
    logits, starts = widened(values[order]), _groups(indices[order, :-1])[1]
    lengths = np.diff(starts, append=len(logits))
    powers = np.exp(logits - np.maximum.reduceat(logits, starts).repeat(lengths))
    return np.asarray(powers / np.add.reduceat(powers, starts).repeat(lengths), values.dtype)
