"""Ops that cut a tensor into parts."""

import functools
import itertools
from typing import Any

import numpy as np

from graphdef.interp.kernels._common import require, scalar, vector, zeros
from graphdef.interp.registry import kernel
from graphdef.ir.dtypes import Array
from graphdef.ir.errors import GraphError
from graphdef.ir.ops.axes import normalize_axis
from graphdef.ir.ops.strided_slices import MASKS, resolve_strided_slice


@kernel("Slice")
def slice_(x: Array, begin: Array, size: Array) -> Array:
    if not begin.shape == size.shape == (x.ndim,):
        raise GraphError(f"begin and size must be vectors of length {x.ndim}")
    runs = []
    for axis, (start, length, limit) in enumerate(zip(begin.tolist(), size.tolist(), x.shape, strict=True)):
        stop = limit if length == -1 else start + length
        if not 0 <= start <= stop <= limit:
            raise GraphError(f"cannot take {length} elements from {start} along axis {axis}, which has size {limit}")
        runs.append(slice(start, stop))
    return x[tuple(runs)] if runs else x


def strided_index(shape: tuple[int, ...], begin: Array, end: Array, strides: Array, *masks: int) -> tuple[Any, ...]:
    """The NumPy index of a strided slice, which always gives a view. The masks come in the order of the op's."""
    require(begin.ndim == end.ndim == strides.ndim == 1, "begin, end and strides must be vectors")
    return _cached_index(shape, tuple(begin.tolist()), tuple(end.tolist()), tuple(strides.tolist()), masks)


@functools.lru_cache(maxsize=1024)
def _cached_index(
    shape: tuple[int, ...],
    begin: tuple[int, ...],
    end: tuple[int, ...],
    strides: tuple[int, ...],
    masks: tuple[int, ...],
) -> tuple[Any, ...]:
    items = resolve_strided_slice(shape, begin, end, strides, **dict(zip(MASKS, masks, strict=True))).items
    assert items is not None
    return (*items, ...)


@kernel("StridedSlice")
def strided_slice(
    x: Array,
    begin: Array,
    end: Array,
    strides: Array,
    *,
    begin_mask: int,
    end_mask: int,
    ellipsis_mask: int,
    new_axis_mask: int,
    shrink_axis_mask: int,
) -> Array:
    masks = begin_mask, end_mask, ellipsis_mask, new_axis_mask, shrink_axis_mask
    window: Array = x[strided_index(x.shape, begin, end, strides, *masks)]
    return window


@kernel("StridedSliceGrad", "TensorStridedSliceUpdate")
def strided_slice_update(
    target: Array,
    begin: Array,
    end: Array,
    strides: Array,
    value: Array,
    *,
    op: str,
    begin_mask: int,
    end_mask: int,
    ellipsis_mask: int,
    new_axis_mask: int,
    shrink_axis_mask: int,
) -> Array:
    """The gradient writes into zeros of the shape `target`; the update into a copy of `target`, and it broadcasts."""
    is_gradient = op == "StridedSliceGrad"
    result = zeros(vector(target, "shape"), value.dtype) if is_gradient else target.copy()
    masks = begin_mask, end_mask, ellipsis_mask, new_axis_mask, shrink_axis_mask
    window = result[strided_index(result.shape, begin, end, strides, *masks)]
    room = (1,) * value.ndim + window.shape
    broadcasts = all(size in (1, space) for size, space in zip(value.shape[::-1], room[::-1], strict=False))
    if not (value.shape == window.shape if is_gradient else broadcasts):
        raise GraphError(f"the slice has shape {list(window.shape)}, but its new value has shape {list(value.shape)}")
    window[...] = value
    return result


def _cut(x: Array, sizes: list[int], axis: int) -> list[Array]:
    leading = (slice(None),) * axis
    bounds = itertools.pairwise(itertools.accumulate(sizes, initial=0))
    return [x[(*leading, slice(start, stop))] for start, stop in bounds]


@kernel("Split")
def split(split_dim: Array, x: Array, *, num_split: int) -> list[Array]:
    axis = normalize_axis(scalar(split_dim, "split_dim"), x.ndim)
    size, left_over = divmod(x.shape[axis], num_split)
    if left_over:
        raise GraphError(f"axis {axis} has size {x.shape[axis]}, which does not split into {num_split} equal parts")
    return _cut(x, [size] * num_split, axis)


@kernel("SplitV")
def split_v(x: Array, size_splits: Array, split_dim: Array, *, num_split: int) -> list[Array]:
    require(split_dim.size == 1, "split_dim must hold one value")
    axis = normalize_axis(split_dim.item(), x.ndim)
    sizes = vector(size_splits, "size_splits")
    require(len(sizes) == num_split, "size_splits must have num_split elements")
    if sizes.count(-1) == 1 and num_split > 1:
        sizes[sizes.index(-1)] = x.shape[axis] - (sum(sizes) + 1)
    if min(sizes) < 0 or sum(sizes) != x.shape[axis]:
        raise GraphError(f"axis {axis} has size {x.shape[axis]}, and cannot split into {size_splits.tolist()!s:.200}")
    return _cut(x, sizes, axis)


@kernel("Unpack")
def unpack(x: Array, *, num: int, axis: int) -> list[Array]:
    axis = normalize_axis(axis, x.ndim)
    if x.shape[axis] != num:
        raise GraphError(f"axis {axis} has size {x.shape[axis]}, but num is {num}")
    rows = np.moveaxis(x, axis, 0) if axis else x
    return [rows[index, ...] for index in range(num)]
