"""Ops that read or write a tensor at indices that another tensor holds."""

import math
from collections.abc import Sequence

import numpy as np

from graphdef.interp.kernels._common import checked_shape, require, scalar, vector, zeros
from graphdef.interp.registry import kernel
from graphdef.ir.dtypes import Array
from graphdef.ir.errors import GraphError
from graphdef.ir.ops.axes import normalize_axis

_FEW = 32  # Up to here, Python finds the extremes sooner than NumPy starts to.


def check_indices(indices: Array, size: int, what: str = "index") -> None:
    """Unlike in NumPy, a negative index is out of range."""
    if not indices.size:
        return
    if indices.size <= _FEW:
        values = indices.ravel().tolist()
        low, high = min(values), max(values)
    else:
        low, high = indices.min(), indices.max()
    if low < 0 or high >= size:
        raise GraphError(f"{what} {low if low < 0 else high} is not in [0, {size})")


def _take(params: Array, indices: Array, axis: int) -> Array:
    shape = checked_shape((*params.shape[:axis], *indices.shape, *params.shape[axis + 1 :]), params.dtype)
    if 0 in shape:
        return np.empty(shape, params.dtype)
    check_indices(indices, params.shape[axis])
    # A scalar index would unwrap a string.
    return params.take(indices.ravel(), axis).reshape(shape)


@kernel("Gather")
def gather(params: Array, indices: Array) -> Array:
    return _take(params, indices, normalize_axis(0, params.ndim))


@kernel("GatherV2")
def gather_v2(params: Array, indices: Array, axis: Array, *, batch_dims: int) -> Array:
    along = normalize_axis(scalar(axis, "axis"), params.ndim)
    if batch_dims:
        require(abs(batch_dims) <= indices.ndim, "batch_dims exceeds the rank of indices")
        batch_dims += indices.ndim if batch_dims < 0 else 0
    return _take_by_batch(params, indices, along, batch_dims) if batch_dims else _take(params, indices, along)


def _take_by_batch(params: Array, indices: Array, axis: int, batch_dims: int) -> Array:
    require(batch_dims <= axis, "batch_dims must not exceed axis")
    batch, picked = indices.shape[:batch_dims], indices.shape[batch_dims:]
    require(params.shape[:batch_dims] == batch, "params and indices must agree on the batch axes")
    outer, size, inner = params.shape[batch_dims:axis], params.shape[axis], params.shape[axis + 1 :]
    shape = checked_shape((*batch, *outer, *picked, *inner), params.dtype)
    if 0 in shape:
        return np.empty(shape, params.dtype)
    check_indices(indices, size)
    count = math.prod(batch)
    rows = params.reshape(count, math.prod(outer), size, -1)
    taken = rows[np.arange(count)[:, None], :, indices.reshape(count, -1)]  # [batch, picked, outer, inner]
    return taken.swapaxes(1, 2).reshape(shape)


def _flat_positions(indices: Array, shape: Sequence[int], policy: str) -> tuple[Array, Array | None]:
    """For coordinates along the last axis, row-major positions in `shape`; and which are valid, if some are not."""
    require(policy in ("", "DEFAULT", "ERROR", "IGNORE"), "bad_indices_policy must be DEFAULT, ERROR or IGNORE")
    rows = indices.reshape(math.prod(indices.shape[:-1]), len(shape))
    strides = np.array([math.prod(shape[axis + 1 :]) for axis in range(len(shape))], np.int64)
    inside = (rows >= 0) & (rows < np.array(shape, np.int64))
    if inside.all():
        return rows @ strides, None
    valid = np.asarray(inside.all(axis=1))
    if policy != "IGNORE":
        raise GraphError(f"the index {rows[valid.argmin()].tolist()} is outside the shape {list(shape)}")
    return rows[valid] @ strides, valid


@kernel("GatherNd")
def gather_nd(params: Array, indices: Array, *, bad_indices_policy: str) -> Array:
    require(params.ndim and indices.ndim, "params and indices must each have an axis")
    depth = indices.shape[-1]
    require(depth <= params.ndim, "the last axis of indices is longer than params has axes")
    inner = params.shape[depth:]
    shape = checked_shape((*indices.shape[:-1], *inner), params.dtype)
    if 0 in indices.shape[:-1]:
        return np.empty(shape, params.dtype)
    require(params.size, "cannot gather from an empty tensor")
    positions, valid = _flat_positions(indices, params.shape[:depth], bad_indices_policy)
    found = params.reshape(-1, *inner).take(positions, 0)
    if valid is None:
        return found.reshape(shape)
    result = zeros((len(valid), *inner), params.dtype)
    result[valid] = found
    return result.reshape(shape)


def scatter_nd_into(target: Array, indices: Array, updates: Array, combine: np.ufunc | None, policy: str = "") -> Array:
    """Merge updates into `target`, which the caller owns and is C-contiguous. Without `combine`, the last one wins."""
    require(target.ndim and indices.ndim, "the result and indices must each have an axis")
    if indices.ndim == 1:
        indices = indices[:, None]
    depth = indices.shape[-1]
    inner = target.shape[depth:]
    if depth > target.ndim or updates.shape != (*indices.shape[:-1], *inner):
        raise GraphError(
            f"updates of shape {list(updates.shape)} do not fit indices of shape {list(indices.shape)} "
            f"and a result of shape {list(target.shape)}"
        )
    if not indices.size and not updates.size:
        return target
    require(target.size and indices.size, "there are updates, but the result or the indices are empty")
    positions, valid = _flat_positions(indices, target.shape[:depth], policy)
    rows, changes = target.reshape(-1, *inner), updates.reshape(-1, *inner)
    if valid is not None:
        changes = changes[valid]
    if combine is None:
        rows[positions] = changes
    else:
        combine.at(rows, positions, changes)
    return target


def _check_scatter_ranks(indices: Array, updates: Array) -> None:
    require(updates.ndim, "updates must have an axis")
    require(indices.ndim >= 2 or not indices.size, "indices must have at least two axes")


@kernel("ScatterNd")
def scatter_nd(indices: Array, updates: Array, shape: Array, *, bad_indices_policy: str) -> Array:
    _check_scatter_ranks(indices, updates)
    return scatter_nd_into(zeros(vector(shape, "shape"), updates.dtype), indices, updates, np.add, bad_indices_policy)


_COMBINERS: dict[str, np.ufunc | None] = {
    "TensorScatterUpdate": None,
    "TensorScatterAdd": np.add,
    "TensorScatterSub": np.subtract,
    "TensorScatterMin": np.fmin,
    "TensorScatterMax": np.fmax,
    "ScatterNdNonAliasingAdd": np.add,
}


@kernel(*_COMBINERS)
def tensor_scatter(x: Array, indices: Array, updates: Array, *, op: str, bad_indices_policy: str) -> Array:
    _check_scatter_ranks(indices, updates)
    combine = _COMBINERS[op]
    result = scatter_nd_into(x.copy(), indices, updates, combine, bad_indices_policy)
    if combine in (np.fmin, np.fmax):
        np.copyto(result, x, where=x != x)  # A NaN among the updates is passed over, but one in the tensor stays.
    return result


@kernel("InplaceUpdate", "InplaceAdd", "InplaceSub")
def inplace_update(x: Array, rows: Array, values: Array, *, op: str) -> Array:
    """Works on a copy. Row numbers wrap around."""
    require(x.ndim and rows.ndim == 1, "x must have an axis, and i must be a vector")
    require(values.shape == (len(rows), *x.shape[1:]), "v must hold one row of x for each element of i")
    if not x.size:
        return x
    combine = {"InplaceAdd": np.add, "InplaceSub": np.subtract}.get(op)
    require(combine is None or x.dtype.kind not in "bO", "x must hold numbers")
    return scatter_nd_into(x.copy(), (rows % len(x))[:, None], values, combine)


@kernel("OneHot")
def one_hot(indices: Array, depth: Array, on_value: Array, off_value: Array, *, axis: int) -> Array:
    require(on_value.ndim == off_value.ndim == 0, "on_value and off_value must be scalars")
    require(-1 <= axis <= indices.ndim, f"axis must be between -1 and {indices.ndim}")
    axis %= indices.ndim + 1
    count = scalar(depth, "depth")
    shape = checked_shape((*indices.shape[:axis], count, *indices.shape[axis:]), on_value.dtype)
    if 0 in shape:
        return np.empty(shape, on_value.dtype)
    classes = np.arange(count).reshape(count, *[1] * (indices.ndim - axis))
    return np.where(np.expand_dims(indices, axis) == classes, on_value, off_value)


@kernel("DynamicPartition")
def dynamic_partition(data: Array, partitions: Array, *, num_partitions: int) -> list[Array]:
    require(data.shape[: partitions.ndim] == partitions.shape, "the shape of data must start with that of partitions")
    check_indices(partitions, num_partitions, "partition")
    owners = partitions.ravel()
    rows = data.reshape(len(owners), *data.shape[partitions.ndim :])
    ends = np.bincount(owners, minlength=num_partitions).cumsum()
    return np.split(rows[np.argsort(owners, kind="stable")], ends[:-1])


@kernel("DynamicStitch", "ParallelDynamicStitch")
def dynamic_stitch(indices: list[Array], data: list[Array]) -> Array:
    inner = data[0].shape[indices[0].ndim :]
    for places, values in zip(indices, data, strict=True):
        require(values.shape == (*places.shape, *inner), "each data must hold one row of one shape for each index")
    positions = np.concatenate([places.ravel() for places in indices])
    result = zeros((int(positions.max(initial=-1)) + 1, *inner), data[0].dtype)
    check_indices(positions, len(result))
    for places, values in zip(indices, data, strict=True):
        result[places.ravel()] = values.reshape(places.size, *inner)
    return result


@kernel("UnravelIndex")
def unravel_index(indices: Array, dims: Array) -> Array:
    require(indices.ndim <= 1 and indices.size, "indices must be a scalar, or a vector that is not empty")
    sizes = vector(dims, "dims")
    require(sizes and min(sizes) > 0, "dims must be one or more positive numbers")
    count = math.prod(sizes)
    require(count <= np.iinfo(dims.dtype).max, f"the product of dims does not fit in {dims.dtype}")
    check_indices(indices, count)
    return np.array(np.unravel_index(indices, sizes), dims.dtype)
