"""Reductions and scans along axes."""

import math
from typing import Any

import numpy as np

from graphdef.interp.kernels._common import checked_shape, require, scalar
from graphdef.interp.kernels._elementwise import working_copy
from graphdef.interp.kernels._extremes import finite_range
from graphdef.interp.registry import kernel
from graphdef.ir.dtypes import Array, DType
from graphdef.ir.ops.axes import normalize_axis

_FOLDS: dict[str, Any] = {"Sum": np.add, "Prod": np.multiply, "All": np.logical_and, "Any": np.logical_or}
_SCANS: dict[str, Any] = {"Cumsum": np.add, "Cumprod": np.multiply, "CumulativeLogsumexp": np.logaddexp}


def _reduced_axes(x: Array, axes: Array) -> tuple[int, ...]:
    require(axes.ndim <= 1, "the axes must be a scalar or a vector")
    chosen = tuple([normalize_axis(axis, x.ndim) for axis in axes.ravel().tolist()])
    require(len(set(chosen)) == len(chosen), "an axis is listed twice")
    if x.size == 0:  # Reducing an empty tensor can give a huge one.
        checked_shape((size for axis, size in enumerate(x.shape) if axis not in chosen), x.dtype)
    return chosen


def _count(x: Array, axes: tuple[int, ...]) -> int:
    """How many elements go into each of the result."""
    return math.prod([x.shape[axis] for axis in axes])


@kernel(*_FOLDS)
def fold(x: Array, axes: Array, *, keep_dims: bool, op: str) -> Array:
    chosen = _reduced_axes(x, axes)
    if _count(x, chosen) == 1:  # Even -0 stays as it is.
        return x if keep_dims else x.squeeze(chosen)
    wide = working_copy(x)
    # NumPy would widen small integers; TensorFlow lets them wrap.
    return np.asarray(_FOLDS[op].reduce(wide, chosen, wide.dtype, keepdims=keep_dims), x.dtype)


@kernel("Mean")
def mean(x: Array, axes: Array, *, keep_dims: bool) -> Array:
    chosen = _reduced_axes(x, axes)
    count = _count(x, chosen)
    if count == 1 or (count == 0 and x.dtype.kind == "c"):  # Only for real numbers is an empty mean NaN.
        return fold(x, axes, keep_dims=keep_dims, op="Sum")
    if x.dtype.kind not in "iu":
        return np.asarray(working_copy(x).sum(chosen, keepdims=keep_dims) / count, x.dtype)
    total = x.sum(chosen, f"{x.dtype.kind}8", keepdims=keep_dims)
    return np.asarray((total - np.fmod(total, count)) // count).astype(x.dtype)


@kernel("EuclideanNorm")
def euclidean_norm(x: Array, axes: Array, *, keep_dims: bool) -> Array:
    wide = working_copy(x)
    squares = (wide * wide.conj()).real
    total = squares.sum(_reduced_axes(x, axes), squares.dtype, keepdims=keep_dims)
    return np.asarray(np.sqrt(total, dtype=np.float64)).astype(x.dtype)


@kernel("Max", "Min")
def extreme(x: Array, axes: Array, *, keep_dims: bool, op: str) -> Array:
    lowest, highest = finite_range(x.dtype) if x.dtype.kind in "iu" else (-np.inf, np.inf)
    function, initial = (np.max, lowest) if op == "Max" else (np.min, highest)
    result = function(working_copy(x), _reduced_axes(x, axes), keepdims=keep_dims, initial=initial)
    return np.asarray(result, x.dtype)


@kernel("ArgMax", "ArgMin")
def index_of_extreme(x: Array, dimension: Array, *, output_type: DType, op: str) -> Array:
    axis = normalize_axis(scalar(dimension, "the axis"), x.ndim)
    require(x.shape[axis] > 0, f"axis {axis} is empty")
    require(x.dtype.kind != "c", "complex numbers have no order")
    if x.dtype.kind not in "biu":
        # TensorFlow starts from the worst finite value and moves on only to a better one, so never to a NaN.
        lowest, highest = finite_range(x.dtype)
        x = np.fmax(working_copy(x), lowest) if op == "ArgMax" else np.fmin(working_copy(x), highest)
    return np.asarray(x.argmax(axis) if op == "ArgMax" else x.argmin(axis)).astype(output_type.numpy)


@kernel(*_SCANS)
def scan(x: Array, axis: Array, *, exclusive: bool, reverse: bool, op: str) -> Array:
    along = normalize_axis(scalar(axis, "the axis"), x.ndim)
    function = _SCANS[op]
    source = working_copy(x).swapaxes(0, along)
    result = np.full(x.shape, function.identity, source.dtype)
    target = result.swapaxes(0, along)
    if reverse:
        source, target = source[::-1], target[::-1]
    if exclusive:
        source, target = source[:-1], target[1:]
    function.accumulate(source, 0, source.dtype, target)
    if op == "Cumsum":
        result += 0  # TensorFlow's sums start from 0, so none is -0.
    return result.astype(x.dtype, copy=False)
