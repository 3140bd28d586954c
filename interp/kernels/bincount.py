"""Counting values into bins."""

import numpy as np

from graphdef.interp.kernels._common import require, require_rank, scalar, vector, widened, zeros
from graphdef.interp.kernels._coo import check_coordinates, sparse_shape
from graphdef.interp.kernels._rows import check_splits
from graphdef.interp.registry import kernel
from graphdef.ir.dtypes import Array, DType


def _count(rows: Array | int, row_count: int, values: Array, size: Array, weights: Array, binary: bool) -> Array:
    """A matrix of bins, where `rows` says which row each value counts in. Values past the last bin are dropped."""
    require(weights.size == 0 or weights.shape == values.shape, "weights must be empty or have the values' shape")
    require((values >= 0).all(), "values must not be negative")
    bin_count = scalar(size, "size")
    addends = widened(weights)
    bins = zeros((row_count, bin_count), addends.dtype)
    kept = values < bin_count
    places = np.broadcast_to(rows, values.shape)[kept].astype(np.int64) * bin_count + values[kept]
    if binary:
        bins.reshape(-1)[places] = 1
    else:
        np.add.at(bins.reshape(-1), places, addends[kept] if weights.size else bins.dtype.type(1))
    return bins.astype(weights.dtype, copy=False)


@kernel("Bincount")
def bincount(values: Array, size: Array, weights: Array) -> Array:
    return _count(0, 1, values, size, weights, binary=False).reshape(-1)


@kernel("DenseBincount")
def dense_bincount(values: Array, size: Array, weights: Array, *, binary_output: bool) -> Array:
    require(values.ndim <= 2, "the input must have rank 2 or less")
    if values.ndim < 2:
        return _count(0, 1, values, size, weights, binary_output).reshape(-1)
    return _count(np.arange(len(values))[:, None], len(values), values, size, weights, binary_output)


@kernel("SparseBincount")
def sparse_bincount(
    indices: Array, values: Array, dense_shape: Array, size: Array, weights: Array, *, binary_output: bool
) -> Array:
    shape = vector(dense_shape, "dense_shape")
    require_rank(values, 1, "values")
    require(shape and indices.shape == (values.size, len(shape)), "indices, values and dense_shape do not agree")
    require(((indices >= 0) & (indices < dense_shape)).all(), "an index lies outside dense_shape")
    if len(shape) == 1:
        return _count(0, 1, values, size, weights, binary_output).reshape(-1)
    return _count(indices[:, 0], shape[0], values, size, weights, binary_output)


@kernel("RaggedBincount")
def ragged_bincount(splits: Array, values: Array, size: Array, weights: Array, *, binary_output: bool) -> Array:
    require_rank(splits, 1, "splits")
    lengths = np.diff(splits)
    require(
        splits.size and splits[0] == 0 and splits[-1] == values.size and (lengths >= 0).all(),
        "splits must rise from 0 to the number of values",
    )
    rows = np.repeat(np.arange(lengths.size), lengths)
    return _count(rows, lengths.size, values.ravel(), size, weights.ravel(), binary_output)


@kernel("HistogramFixedWidth")
def histogram_fixed_width(values: Array, value_range: Array, nbins: Array, *, dtype: DType) -> Array:
    require(value_range.shape == (2,) and value_range[0] < value_range[1], "value_range must be two rising values")
    require(not np.isnan(values).any(), "values must not be NaN")
    count = scalar(nbins, "nbins")
    require(count > 0, "nbins must be positive")
    low, high = value_range.astype(np.float64)
    offsets = (np.maximum(values.ravel(), value_range[0]) - value_range[0]).astype(np.float64)
    bins = zeros([count], dtype.numpy)
    np.add.at(bins, np.fmin(offsets / (high / count - low / count), count - 1).astype(np.int64), 1)
    return bins


def _sparse_counts(
    rows: Array, row_count: int | None, values: Array, weights: Array, least: int, most: int, binary: bool
) -> list[Array]:
    """Only the bins that are hit, as a sparse tensor. Without `row_count` that is a vector."""
    require(not weights.size or weights.shape == values.shape, "weights must be empty or have the values' shape")
    require((values >= 0).all(), "values must not be negative")
    kept = (values < most if most >= 0 else values >= 0).ravel()
    places, bins = np.unique(np.c_[rows, values.ravel()][kept].astype(np.int64), axis=0, return_inverse=True)
    counts = np.full(len(places), binary, weights.dtype)
    if not binary:
        np.add.at(counts, bins.ravel(), weights.ravel()[kept] if weights.size else counts.dtype.type(1))
    width = most if most >= 0 else max(places[:, 1].max(initial=0) + 1, least)
    if row_count is None:
        return [places[:, 1:], counts, np.array([width], np.int64)]
    return [places, counts, np.array([row_count, width], np.int64)]


@kernel("DenseCountSparseOutput")
def count_dense(values: Array, weights: Array, *, minlength: int, maxlength: int, binary_output: bool) -> list[Array]:
    require(
        values.ndim in (1, 2) and (values.ndim == 1 or len(values)), "values must be a vector, or a matrix with rows"
    )
    row_count = len(values) if values.ndim == 2 else None
    rows = np.repeat(np.arange(row_count or 1), values.shape[-1])
    return _sparse_counts(rows, row_count, values, weights, minlength, maxlength, binary_output)


@kernel("SparseCountSparseOutput")
def count_sparse(
    indices: Array, values: Array, shape: Array, weights: Array, *, minlength: int, maxlength: int, binary_output: bool
) -> list[Array]:
    sizes = sparse_shape(indices, values, shape)
    require(len(sizes) in (1, 2), "the sparse tensor must have rank 1 or 2")
    check_coordinates(indices, sizes)
    rows, row_count = (indices[:, 0], sizes[0]) if len(sizes) == 2 else (np.zeros_like(values), None)
    return _sparse_counts(rows, row_count, values, weights, minlength, maxlength, binary_output)


@kernel("RaggedCountSparseOutput")
def count_ragged(
    splits: Array, values: Array, weights: Array, *, minlength: int, maxlength: int, binary_output: bool
) -> list[Array]:
    check_splits(splits, values.size)
    require(len(splits) > 1, "there must be a row")
    rows = np.repeat(np.arange(len(splits) - 1), np.diff(splits))
    return _sparse_counts(rows, len(splits) - 1, values, weights, minlength, maxlength, binary_output)
