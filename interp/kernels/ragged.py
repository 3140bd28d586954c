"""Ops on ragged tensors, which are flat values and, for each ragged axis, a partition into rows."""

import numpy as np

from graphdef.interp.kernels._common import checked_shape, require, require_rank, scalar
from graphdef.interp.kernels._rows import check_splits, rows_and_columns, splits_of, uniform_lengths
from graphdef.interp.kernels.index import check_indices
from graphdef.interp.kernels.sparse import fill_empty_rows
from graphdef.interp.registry import kernel
from graphdef.ir.dtypes import Array, DType
from graphdef.ir.errors import GraphError


def row_lengths(nested_splits: list[Array], values: Array) -> list[Array]:
    """The lengths of the rows at each level, outermost first."""
    require(values.ndim, "the values must have an axis")
    counts = [*(splits.size - 1 for splits in nested_splits), len(values)][1:]
    for splits, count in zip(nested_splits, counts, strict=True):
        check_splits(splits, count)
    return [np.diff(splits) for splits in nested_splits]


def _coordinates(nested_lengths: list[Array]) -> list[Array]:
    """For the outer axis and each ragged one, the place of every flat value along it."""
    coordinates = [np.arange(len(nested_lengths[0]))]
    for lengths in nested_lengths:
        rows, columns = rows_and_columns(lengths)
        coordinates = [*(outer[rows] for outer in coordinates), columns]
    return coordinates


def _bounding_shape(nested_lengths: list[Array], values: Array) -> list[int]:
    return [len(nested_lengths[0]), *(int(lengths.max(initial=0)) for lengths in nested_lengths), *values.shape[1:]]


@kernel("RaggedTensorToSparse")
def ragged_to_sparse(nested_splits: list[Array], values: Array) -> list[Array]:
    nested_lengths = row_lengths(nested_splits, values)
    rows, *inner = np.indices(values.shape).reshape(values.ndim, values.size)
    indices = np.stack([*(outer[rows] for outer in _coordinates(nested_lengths)), *inner], axis=1)
    return [indices, values.ravel(), np.array(_bounding_shape(nested_lengths, values), np.int64)]


def _partitions_as_splits(kinds: tuple[str, ...], partitions: list[Array]) -> list[Array]:
    require(len(kinds) == len(partitions), "each row partition must have a type")
    count = None
    if kinds[0] == "FIRST_DIM_SIZE":
        count, kinds, partitions = scalar(partitions[0], "the first size"), kinds[1:], partitions[1:]
    require(kinds, "there must be a row partition")
    nested_splits = []
    for kind, partition in zip(kinds, partitions, strict=True):
        require_rank(partition, 1, "a row partition")
        if kind == "VALUE_ROWIDS" and count is not None:
            checked_shape([count], np.dtype(np.int64))
            check_indices(partition, count, "row")
            require((partition[1:] >= partition[:-1]).all(), "row ids must be sorted")
            partition = splits_of(np.bincount(partition, minlength=count))
        elif kind != "ROW_SPLITS":
            raise GraphError("row partitions must be ROW_SPLITS, or VALUE_ROWIDS after a FIRST_DIM_SIZE")
        require(partition.size, "row splits must not be empty")
        nested_splits.append(partition)
        count = int(partition[-1])
    return nested_splits


@kernel("RaggedTensorToTensor")
def ragged_to_tensor(
    shape: Array, values: Array, default: Array, partitions: list[Array], *, row_partition_types: tuple[str, ...]
) -> Array:
    """Pads or cuts to `shape`. There -1 stands for the size that holds everything, or alone for all sizes."""
    nested_lengths = row_lengths(_partitions_as_splits(row_partition_types, partitions), values)
    bounds = _bounding_shape(nested_lengths, values)
    wanted = [-1] * len(bounds) if shape.tolist() == -1 else shape.tolist()
    require(shape.ndim <= 1 and np.shape(wanted) == (len(bounds),), f"shape must be -1, or hold {len(bounds)} sizes")
    sizes = checked_shape(
        [bound if size == -1 else size for size, bound in zip(wanted, bounds, strict=True)], values.dtype
    )
    outer_sizes, element_shape = sizes[: len(nested_lengths) + 1], values.shape[1:]
    require(sizes[len(outer_sizes) :] == element_shape, "shape must end in the shape of one value")
    try:
        result = np.broadcast_to(np.broadcast_to(default, element_shape), sizes).copy()
    except ValueError:
        raise GraphError(f"default_value does not broadcast to the shape {list(element_shape)} of one value") from None
    coordinates = np.stack(_coordinates(nested_lengths), axis=1)
    inside = (coordinates < outer_sizes).all(axis=1)
    result[tuple(coordinates[inside].T)] = values[inside]
    return result


@kernel("RaggedRange")
def ragged_range(starts: Array, limits: Array, deltas: Array, *, Tsplits: DType) -> list[Array]:
    shapes = {x.shape for x in (starts, limits, deltas)} - {()}
    require(
        len(shapes) <= 1 and all(len(s) == 1 for s in shapes), "the inputs must be scalars or vectors of one length"
    )
    starts, limits, deltas = np.broadcast_arrays(*np.atleast_1d(starts, limits, deltas))
    require(deltas.all(), "a delta is 0")
    if starts.dtype.kind == "i":
        # Unsigned arithmetic gives the distance even where it overflows the type.
        low, high = np.minimum(starts, limits).astype(np.uint64), np.maximum(starts, limits).astype(np.uint64)
        steps, left_over = np.divmod(high - low, np.abs(deltas.astype(np.int64)).astype(np.uint64))
        counts = (steps + (left_over > 0)).astype(np.float64)
    else:
        counts = np.ceil(np.abs((limits - starts) / deltas)).astype(np.float64)
    counts[np.where(deltas > 0, limits < starts, limits > starts)] = 0
    require(np.isfinite(counts.sum()), "a range has no finite length")
    checked_shape([int(counts.sum())], starts.dtype)
    rows, columns = rows_and_columns(counts)
    return [splits_of(counts, Tsplits.numpy), starts[rows] + columns.astype(starts.dtype) * deltas[rows]]


@kernel("RaggedGather")
def ragged_gather(nested_splits: list[Array], values: Array, indices: Array, *, OUTPUT_RAGGED_RANK: int) -> list[Array]:
    nested_lengths = row_lengths(nested_splits, values)
    expected_rank = len(nested_splits) + indices.ndim - 1
    require(expected_rank == OUTPUT_RAGGED_RANK, f"OUTPUT_RAGGED_RANK must be {expected_rank}")
    check_indices(indices, len(nested_lengths[0]))
    levels = uniform_lengths(indices.shape)
    picked = indices.ravel()
    for splits, lengths in zip(nested_splits, nested_lengths, strict=True):
        levels.append(lengths[picked])
        rows, columns = rows_and_columns(levels[-1])
        picked = splits[picked][rows] + columns
    if not indices.ndim:
        del levels[0]
    checked_shape((len(picked), *values.shape[1:]), values.dtype)
    return [*(splits_of(lengths, nested_splits[0].dtype) for lengths in levels), values[picked]]


@kernel("RaggedFillEmptyRows")
def ragged_fill_empty_rows(row_ids: Array, values: Array, nrows: Array, default: Array) -> list[Array]:
    require_rank(row_ids, 1, "value_rowids")
    indices, *others = fill_empty_rows(row_ids[:, None], values, scalar(nrows, "nrows"), default)
    return [indices[:, 0], *others]
