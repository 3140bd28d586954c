"""Ops that find, rank and tell apart values."""

import math

import numpy as np

from graphdef.interp.kernels._common import checked_shape, require, require_rank, scalar, vector, widened
from graphdef.interp.registry import kernel
from graphdef.ir.dtypes import Array, DType
from graphdef.ir.ops.axes import normalize_axis


@kernel("Where")
def where(x: Array) -> Array:
    require(x.ndim, "the input must have an axis")
    return np.argwhere(widened(x)).astype(np.int64, copy=False)


def _group_rows(rows: Array) -> tuple[Array, Array]:
    """Where each distinct row of a matrix first appears, in that order; and for each row, which of those it equals."""
    if rows.dtype.kind == "O":
        numbers: dict[bytes, int] = {}
        codes = [numbers.setdefault(item, len(numbers)) for item in rows.ravel().tolist()]
        rows = np.array(codes, np.int64).reshape(rows.shape)
    rows = widened(rows)
    order = np.lexsort(rows.T) if rows.size else np.arange(len(rows))
    ordered = rows[order]
    is_new = np.ones(len(rows), bool)
    is_new[1:] = (ordered[1:] != ordered[:-1]).any(axis=1)  # So every NaN is distinct, and the two zeros are one.
    firsts = order[is_new]
    by_appearance = np.argsort(firsts)
    groups = np.empty(len(rows), np.int64)
    groups[order] = np.argsort(by_appearance)[is_new.cumsum() - 1]
    return firsts[by_appearance], groups


@kernel("Unique", "UniqueV2", "UniqueWithCounts", "UniqueWithCountsV2")
def unique(x: Array, axis: Array | None = None, *, op: str, out_idx: DType) -> list[Array]:
    axes = [] if axis is None else vector(axis, "axis")
    require(len(axes) <= 1, "axis must hold at most one value")
    if not axes:
        require_rank(x, 1, "x")
    along = normalize_axis(axes[0], x.ndim) if axes else 0
    slices = x.swapaxes(0, along)
    firsts, groups = _group_rows(slices.reshape(len(slices), math.prod(slices.shape[1:])))
    results = [x.take(firsts, along), groups.astype(out_idx.numpy)]
    return [*results, np.bincount(groups).astype(out_idx.numpy)] if "Counts" in op else results


@kernel("ListDiff")
def list_diff(x: Array, y: Array, *, out_idx: DType) -> list[Array]:
    require(x.ndim == y.ndim == 1, "x and y must be vectors")
    firsts, groups = _group_rows(np.concatenate([y, x])[:, None])
    kept = np.flatnonzero(firsts[groups[len(y) :]] >= len(y))
    return [x[kept], kept.astype(out_idx.numpy)]


def _largest_first(x: Array, k: int) -> Array:
    """The places of the k largest along the last axis. Of equal values, the earlier comes first."""
    keys = -x if x.dtype.kind == "f" else ~x
    if not 0 < 8 * k < x.shape[-1] or (x.dtype.kind == "f" and np.isnan(x).any()):
        return np.argsort(keys, axis=-1, kind="stable")[..., :k]
    # Few of many: sort only what beats the k-th value, and the earliest of what ties with it.
    bar = np.partition(keys, k - 1, axis=-1)[..., k - 1, None]
    chosen = keys <= bar
    if np.count_nonzero(chosen) > bar.size * k:
        better, tied = keys < bar, keys == bar
        chosen = better | (tied & (tied.cumsum(axis=-1) <= k - better.sum(axis=-1, keepdims=True)))
    places = (np.flatnonzero(chosen) % x.shape[-1]).reshape(*x.shape[:-1], k)
    order = np.argsort(np.take_along_axis(keys, places, -1), axis=-1, kind="stable")
    return np.take_along_axis(places, order, -1)


@kernel("TopK")
def top_k(x: Array, *, k: int, index_type: DType = DType.int32) -> list[Array]:
    """Always sorted: with `sorted=False`, any order will do."""
    require(x.ndim, "the input must have an axis")
    require(0 <= k <= x.shape[-1], f"k is {k}, but must be between 0 and {x.shape[-1]}")
    places = _largest_first(widened(x), k)
    return [np.take_along_axis(x, places, -1), places.astype(index_type.numpy)]


@kernel("TopKV2")
def top_k_v2(x: Array, k: Array, *, index_type: DType) -> list[Array]:
    return top_k(x, k=scalar(k, "k"), index_type=index_type)


@kernel("ApproxTopK")
def approximate_top_k(
    x: Array, *, k: int, reduction_dimension: int, is_max_k: bool, aggregate_to_topk: bool
) -> list[Array]:
    """The exact answer meets any target for recall."""
    require(aggregate_to_topk, "without aggregate_to_topk, the size of the result depends on the device")
    axis = normalize_axis(reduction_dimension, x.ndim)
    rows = np.moveaxis(x, axis, -1)
    places = np.moveaxis(top_k(rows if is_max_k else -rows, k=k)[1], -1, axis)
    return [np.take_along_axis(x, places, axis), places]


@kernel("InTopK")
def in_top_k(predictions: Array, targets: Array, *, k: int) -> Array:
    """False where the target is out of range, or a prediction is not finite."""
    require_rank(predictions, 2, "predictions")
    batch, classes = predictions.shape
    require(targets.shape == (batch,), f"targets must have shape [{batch}]")
    if not classes:
        return np.zeros(batch, bool)
    valid = (targets >= 0) & (targets < classes) & np.isfinite(predictions).all(axis=1)
    scores = predictions[np.arange(batch), np.where(valid, targets, 0)]
    result: Array = valid & ((predictions > scores[:, None]).sum(axis=1) < k)
    return result


@kernel("InTopKV2")
def in_top_k_v2(predictions: Array, targets: Array, k: Array) -> Array:
    return in_top_k(predictions, targets, k=scalar(k, "k"))


@kernel("NthElement")
def nth_element(x: Array, n: Array, *, reverse: bool) -> Array:
    require(x.ndim, "the input must have an axis")
    place, size = scalar(n, "n"), x.shape[-1]
    require(0 <= place < size, f"n is {place}, which is not in [0, {size})")
    if reverse:
        place = size - 1 - place
    return np.partition(widened(x), place, axis=-1)[..., place].astype(x.dtype)


def _bisect_rows(rows: Array, values: Array, *, upper: bool) -> Array:
    """Binary search in every row at once. With NaN or unsorted rows, it ends where C++'s does."""
    low = np.zeros(values.shape, np.int64)
    remaining = np.full(values.shape, rows.shape[1])
    row_numbers = np.arange(len(rows))[:, None]
    for _ in range(rows.shape[1].bit_length()):
        half = remaining // 2
        probes = rows[row_numbers, np.minimum(low + half, rows.shape[1] - 1)]
        go_right = (remaining > 0) & (~(values < probes) if upper else probes < values)
        low += go_right * (half + 1)
        remaining = np.where(go_right, remaining - half - 1, half)
    return low


@kernel("LowerBound", "UpperBound")
def bound(sorted_inputs: Array, values: Array, *, op: str, out_type: DType) -> Array:
    require(sorted_inputs.ndim == values.ndim == 2, "sorted_inputs and values must be matrices")
    require(len(sorted_inputs) == len(values), "sorted_inputs and values must have as many rows")
    return _bisect_rows(widened(sorted_inputs), widened(values), upper=op == "UpperBound").astype(out_type.numpy)


@kernel("Bucketize")
def bucketize(x: Array, *, boundaries: tuple[float, ...]) -> Array:
    edges = np.array(boundaries, np.float32)
    require(not (edges[1:] < edges[:-1]).any(), "boundaries must be sorted")
    # C++ compares an integer with a float as two floats.
    values = x.astype(np.float32) if x.dtype.kind == "i" else x
    return np.asarray(np.searchsorted(edges, values, side="right"), np.int32)


@kernel("BoostedTreesBucketize")
def bucketize_features(features: list[Array], boundaries: list[Array]) -> list[Array]:
    """A bucket ends with its boundary, and the last one takes all that is larger. NaN is in the first."""
    buckets = []
    for values, edges in zip(features, boundaries, strict=True):
        require(values.ndim and values.size == len(values), "a feature must have one value for each example")
        require_rank(edges, 1, "bucket_boundaries")
        require((edges[1:] >= edges[:-1]).all(), "bucket_boundaries must be sorted")
        places = np.searchsorted(edges[:-1], values.ravel(), side="left")
        buckets.append(np.where(np.isnan(values.ravel()), 0, places).astype(np.int32))
    return buckets


@kernel("NearestNeighbors")
def nearest_neighbors(points: Array, centers: Array, k: Array) -> list[Array]:
    """The k nearest centres of each point, or all if there are fewer, and the squares of their distances."""
    require(points.ndim == centers.ndim == 2, "points and centers must be matrices")
    require(points.shape[1] == centers.shape[1], "points and centers must have as many columns")
    count = scalar(k, "k")
    require(count >= 0, f"k is {count}, but must not be negative")
    require(len(points), "there must be a point")
    checked_shape((len(points), len(centers)), points.dtype)
    # Expanded as TensorFlow does, so a distance near zero has the same kind of rounding error.
    squares = np.square(points).sum(1, keepdims=True) - 2 * (points @ centers.T) + np.square(centers).sum(1)
    places = np.argsort(squares, axis=1, kind="stable")[:, :count]
    return [places.astype(np.int64), np.take_along_axis(squares, places, 1)]


@kernel("IsotonicRegression")
def isotonic_regression(x: Array, *, output_dtype: DType) -> tuple[Array, Array]:
    """The nearest rows that never rise, and for each element the number of the stretch that shares its value."""
    require(x.ndim, "the input must have rank 1 or more")
    fitted, stretches = np.empty(x.shape, output_dtype.numpy), np.empty(x.shape, np.int32)
    for index in np.ndindex(x.shape[:-1]) if x.size else ():
        sums: list[float] = []
        counts: list[int] = []
        for total in x[index].astype(np.float64).tolist():
            count = 1
            while sums and total / count > sums[-1] / counts[-1]:
                total, count = total + sums.pop(), count + counts.pop()
            sums.append(total)
            counts.append(count)
        fitted[index] = np.repeat(np.divide(sums, counts), counts)
        stretches[index] = np.repeat(np.arange(len(counts)), counts)
    return fitted, stretches
