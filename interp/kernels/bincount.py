"""Counting values into bins."""

import numpy as np

from graphdef.interp.kernels._common import require, require_rank, scalar, vector, widened, zeros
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
