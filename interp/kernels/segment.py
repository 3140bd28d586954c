"""Reductions over groups of rows."""

import math

import numpy as np

from graphdef.interp.kernels._common import checked_shape, require, require_rank, scalar
from graphdef.interp.kernels._elementwise import working_copy
from graphdef.interp.kernels._extremes import finite_range
from graphdef.interp.registry import kernel
from graphdef.ir.dtypes import Array
from graphdef.ir.ops.traits import SORTED_SEGMENT_REDUCTIONS, UNSORTED_SEGMENT_REDUCTIONS

_COMBINE = {"Sum": np.add, "Prod": np.multiply, "Max": np.maximum, "Min": np.minimum, "Mean": np.add, "SqrtN": np.add}
_SPARSE = ("Sum", "Mean", "SqrtN")


def _reduction(op: str) -> str:
    return next(name for name in _COMBINE if name in op)


def _averaged(totals: Array, counts: Array, reduction: str) -> Array:
    """Totals of so many rows each, scaled as the reduction asks."""
    if reduction not in ("Mean", "SqrtN"):
        return totals
    counts = counts.reshape(-1, *[1] * (totals.ndim - 1))
    if totals.dtype.kind in "iu":
        counts = counts.astype(f"{totals.dtype.kind}8")
        return np.asarray((totals - np.fmod(totals, counts)) // counts)
    return np.divide(totals, counts if reduction == "Mean" else np.sqrt(counts))


def _reduce_sorted(rows: Array, ids: Array, count: int, reduction: str, empty: float) -> Array:
    result = np.full(checked_shape((count, *rows.shape[1:]), rows.dtype), empty, rows.dtype)
    if ids.size:
        require(ids[0] >= 0 and ids[-1] < count, f"segment ids must be in the range [0, {count})")
        bounds = np.flatnonzero(np.concatenate(([True], ids[1:] != ids[:-1], [True])))
        starts, rows = bounds[:-1], working_copy(rows)
        totals = _COMBINE[reduction].reduceat(rows, starts, dtype=rows.dtype)
        result[ids[starts]] = _averaged(totals, bounds[1:] - starts, reduction)
    return result


def _reduce_unsorted(rows: Array, ids: Array, count: int, reduction: str, empty: float) -> Array:
    """Rows with a negative id are left out."""
    order = np.argsort(ids, kind="stable")[np.count_nonzero(ids < 0) :]
    return _reduce_sorted(rows[order], ids[order], count, reduction, empty)


def _sorted_count(rows: Array, ids: Array) -> int:
    """How many segments there are, given one id for each row, in order."""
    require_rank(ids, 1, "segment_ids")
    require(ids.shape == rows.shape[:1], "there must be one segment id for each row")
    require((ids[:-1] <= ids[1:]).all(), "segment ids must be sorted")
    return int(ids[-1]) + 1 if ids.size else 0


@kernel(*SORTED_SEGMENT_REDUCTIONS)
def segment(data: Array, ids: Array, *, op: str) -> Array:
    return _reduce_sorted(data, ids, _sorted_count(data, ids), _reduction(op), empty=int(op == "SegmentProd"))


@kernel(*UNSORTED_SEGMENT_REDUCTIONS, *(f"{op.removeprefix('Unsorted')}V2" for op in UNSORTED_SEGMENT_REDUCTIONS))
def unsorted_segment(data: Array, ids: Array, num_segments: Array, *, op: str) -> Array:
    require(data.shape[: ids.ndim] == ids.shape, "the shape of data must begin with that of segment_ids")
    rows = data.reshape(ids.size, *data.shape[ids.ndim :])
    count, reduction = scalar(num_segments, "num_segments"), _reduction(op)
    if reduction in ("Sum", "Prod"):
        return _reduce_unsorted(rows, ids.ravel(), count, reduction, empty=int(reduction == "Prod"))
    # Every segment starts from the end of the finite range, which therefore beats an infinity.
    start = finite_range(data.dtype)[reduction == "Min"]
    result = _reduce_unsorted(rows, ids.ravel(), count, reduction, start)
    return np.asarray(_COMBINE[reduction](result, data.dtype.type(start)))


def _check_rows(indices: Array, count: int, what: str) -> None:
    require_rank(indices, 1, what)
    require(((indices >= 0) & (indices < count)).all(), f"{what} must be in the range [0, {count})")


def _gathered(data: Array, indices: Array, what: str) -> Array:
    require(data.ndim > 0, "a scalar has no rows")
    _check_rows(indices, len(data), what)
    checked_shape((indices.size, math.prod(data.shape[1:])), data.dtype)
    return data.take(indices, axis=0)


@kernel(*(f"SparseSegment{name}{form}" for name in _SPARSE for form in ("", "WithNumSegments")))
def sparse_segment(data: Array, indices: Array, ids: Array, num_segments: Array | None = None, *, op: str) -> Array:
    rows = _gathered(data, indices, "indices")
    count = _sorted_count(rows, ids)
    if num_segments is not None:
        count = scalar(num_segments, "num_segments")
    return _reduce_sorted(rows, ids, count, _reduction(op), empty=0)


def _row_gradients(grad: Array, indices: Array, ids: Array, count: int, op: str) -> Array:
    """For each row that was gathered, its share of its segment's gradient."""
    _check_rows(indices, count, "indices")
    require(ids.shape == indices.shape, "there must be one segment id for each index")
    rows = working_copy(_gathered(grad, ids, "segment ids"))
    return _averaged(rows, np.bincount(ids)[ids], _reduction(op)).astype(rows.dtype, copy=False)


@kernel(*(f"SparseSegment{name}Grad" for name in _SPARSE))
def sparse_segment_gradient(grad: Array, indices: Array, ids: Array, output_dim0: Array, *, op: str) -> Array:
    count = scalar(output_dim0, "output_dim0")
    rows = _row_gradients(grad, indices, ids, count, op)
    return _reduce_unsorted(rows, indices, count, "Sum", empty=0).astype(grad.dtype, copy=False)


@kernel(*(f"SparseSegment{name}GradV2" for name in _SPARSE))
def sparse_segment_sparse_gradient(
    grad: Array, indices: Array, ids: Array, dense_output_dim0: Array, *, op: str
) -> tuple[Array, Array]:
    rows = _row_gradients(grad, indices, ids, scalar(dense_output_dim0, "dense_output_dim0"), op)
    used, positions = np.unique(indices, return_inverse=True)
    return _reduce_unsorted(rows, positions, used.size, "Sum", empty=0).astype(grad.dtype, copy=False), used
