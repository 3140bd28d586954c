"""Ops that read, compute or change shapes."""

import math

import numpy as np

from graphdef.interp.kernels._common import checked_shape, require, vector
from graphdef.interp.registry import kernel
from graphdef.ir.dtypes import Array, DType
from graphdef.ir.errors import GraphError
from graphdef.ir.ops.axes import normalize_axis


def _sizes_as(sizes: int | tuple[int, ...], dtype: DType) -> Array:
    try:
        return np.array(sizes, dtype.numpy)
    except OverflowError:
        raise GraphError(f"the size {sizes} does not fit in {dtype}") from None


@kernel("Shape")
def shape_of(x: Array, *, out_type: DType) -> Array:
    return _sizes_as(x.shape, out_type)


@kernel("ShapeN")
def shape_n(values: list[Array], *, out_type: DType) -> list[Array]:
    return [_sizes_as(x.shape, out_type) for x in values]


@kernel("Size")
def size_of(x: Array, *, out_type: DType) -> Array:
    return _sizes_as(x.size, out_type)


@kernel("Rank")
def rank_of(x: Array) -> Array:
    return np.array(x.ndim, np.int32)


@kernel("Reshape")
def reshape(x: Array, shape: Array) -> Array:
    require(shape.ndim <= 1, "shape must be a vector")
    sizes = shape.tolist() if shape.ndim else [shape.item()]
    if sizes and min(sizes) < -1:
        raise GraphError(f"the shape {sizes} has a negative size")
    if not x.size and 0 in sizes and sizes.count(-1) == 1:
        # Any size would fit, so TensorFlow works it out as if the zeros on both sides were not there.
        missing = math.prod(filter(None, x.shape)) // -math.prod(filter(None, sizes))
        sizes[sizes.index(-1)] = missing
    try:
        return x.reshape(sizes)
    except ValueError:
        raise GraphError(f"cannot give {x.size} elements the shape {sizes!s:.200}") from None


@kernel("ExpandDims")
def expand_dims(x: Array, dim: Array) -> Array:
    require(dim.size == 1, "dim must hold one value")
    axis = normalize_axis(dim.item(), x.ndim + 1)
    return x.reshape((*x.shape[:axis], 1, *x.shape[axis:]))


@kernel("Squeeze")
def squeeze(x: Array, *, squeeze_dims: tuple[int, ...]) -> Array:
    if not squeeze_dims:
        return x.squeeze()
    axes = {normalize_axis(axis, x.ndim) for axis in squeeze_dims}
    for axis in axes:
        if x.shape[axis] != 1:
            raise GraphError(f"cannot squeeze axis {axis}, which has size {x.shape[axis]}")
    return x.squeeze(tuple(axes))


def _require_permutation(values: list[int], length: int) -> None:
    if sorted(values) != list(range(length)):
        raise GraphError(f"{values!s:.200} is not a permutation of {length} axes")


@kernel("Transpose")
def transpose(x: Array, perm: Array) -> Array:
    axes = [axis + x.ndim if axis < 0 else axis for axis in vector(perm, "perm")]
    _require_permutation(axes, x.ndim)
    return x.transpose(axes)


@kernel("ConjugateTranspose")
def conjugate_transpose(x: Array, perm: Array) -> Array:
    return transpose(x, perm).conj() if x.dtype.kind == "c" else transpose(x, perm)


@kernel("InvertPermutation")
def invert_permutation(x: Array) -> Array:
    require(x.ndim == 1, "x must be a vector")
    inverse = np.argsort(x)
    require(np.array_equal(x[inverse], np.arange(len(x))), "x is not a permutation")
    return inverse.astype(x.dtype)


@kernel("BroadcastTo")
def broadcast_to(x: Array, shape: Array) -> Array:
    sizes = checked_shape(vector(shape, "shape"), x.dtype)
    try:
        return np.broadcast_to(x, sizes)
    except ValueError:
        raise GraphError(f"cannot broadcast the shape {list(x.shape)} to {list(sizes)!s:.200}") from None


def _aligned_shapes(s0: Array, s1: Array) -> tuple[Array, Array]:
    """Two shapes that broadcast together, with leading ones added to the shorter."""
    require(s0.ndim == s1.ndim == 1, "both shapes must be vectors")
    rank = max(len(s0), len(s1))
    first, second = (np.concatenate([np.ones(rank - len(s), s.dtype), s]) for s in (s0, s1))
    if not ((first == second) | (first == 1) | (second == 1)).all():
        raise GraphError(f"the shapes {s0.tolist()!s:.200} and {s1.tolist()!s:.200} do not broadcast")
    return first, second


@kernel("BroadcastArgs")
def broadcast_args(s0: Array, s1: Array) -> Array:
    first, second = _aligned_shapes(s0, s1)
    return np.where(first == 1, second, first)


@kernel("BroadcastGradientArgs")
def broadcast_gradient_args(s0: Array, s1: Array) -> list[Array]:
    """The axes over which to sum each operand's gradient."""
    first, second = _aligned_shapes(s0, s1)
    if np.array_equal(s0, s1):
        return [s0[:0], s1[:0]]
    return [np.flatnonzero(sizes == 1).astype(s0.dtype) for sizes in (first, second)]
