"""Ops that join, pad, repeat and reorder tensors."""

import math

import numpy as np

from graphdef.interp.kernels._common import checked_shape, require, scalar, vector, zeros
from graphdef.interp.registry import kernel
from graphdef.ir.dtypes import Array
from graphdef.ir.errors import GraphError
from graphdef.ir.limits import check_tensor_bytes
from graphdef.ir.ops.axes import normalize_axis
from graphdef.ir.shape import Shape, dims_compatible


@kernel("ConcatV2")
def concat_v2(values: list[Array], axis: Array) -> Array:
    require(axis.shape in ((), (1,)), "axis must be a scalar")
    along = normalize_axis(axis.item(), values[0].ndim)
    check_tensor_bytes(sum([value.nbytes for value in values]))
    try:
        return np.concatenate(values, along)
    except ValueError:
        raise GraphError(f"the inputs must have equal sizes on every axis but {along}") from None


@kernel("Concat")
def concat(axis: Array, values: list[Array]) -> Array:
    return concat_v2(values, axis)


@kernel("ConcatOffset")
def concat_offset(concat_dim: Array, shapes: list[Array]) -> list[Array]:
    require(all(shape.shape == (shapes[0].size,) for shape in shapes), "the shapes must be vectors of one length")
    sizes = np.stack(shapes)
    axis = normalize_axis(scalar(concat_dim, "concat_dim"), sizes.shape[1])
    others = np.delete(sizes, axis, 1)
    require((others == others[0]).all(), f"the shapes must have equal sizes on every axis but {axis}")
    offsets = np.zeros_like(sizes)
    offsets[1:, axis] = np.cumsum(sizes[:-1, axis])
    return list(offsets)


@kernel("Pack")
def pack(values: list[Array], *, axis: int) -> Array:
    shape = values[0].shape
    axis = normalize_axis(axis, len(shape) + 1)
    for value in values:
        if value.shape != shape:
            raise GraphError(f"cannot stack the shapes {list(shape)} and {list(value.shape)}")
    check_tensor_bytes(len(values) * values[0].nbytes)
    if not axis and values[0].dtype.kind != "O":
        return np.array(values)  # Several times quicker than `stack` on the scalars that make up a shape.
    return np.stack(values, axis)


@kernel("ParallelConcat")
def parallel_concat(values: list[Array], *, shape: Shape) -> Array:
    require(all(value.shape[:1] == (1,) for value in values), "the first axis of each input must have size 1")
    result = pack([value[0, ...] for value in values], axis=0)
    require(dims_compatible(shape.dims, result.shape), f"the result must have shape {shape}")
    return result


def padding_pairs(paddings: Array, rank: int, what: str = "paddings") -> list[list[int]]:
    """How much goes before and after each of `rank` axes."""
    if paddings.shape != (rank, 2):
        raise GraphError(f"{what} must have shape [{rank}, 2], but has shape {list(paddings.shape)}")
    pairs: list[list[int]] = paddings.tolist()
    if any(before < 0 or after < 0 for before, after in pairs):
        raise GraphError(f"{what} must not be negative, but is {pairs}")
    return pairs


def _padded_shape(x: Array, pairs: list[list[int]]) -> tuple[int, ...]:
    return checked_shape([size + sum(pair) for size, pair in zip(x.shape, pairs, strict=True)], x.dtype)


@kernel("Pad", "PadV2")
def pad(x: Array, paddings: Array, value: Array | None = None) -> Array:
    pairs = padding_pairs(paddings, x.ndim)
    result = zeros(_padded_shape(x, pairs), x.dtype)
    if value is not None:
        require(value.ndim == 0, "constant_values must be a scalar")
        result[...] = value
    inside = [slice(before, before + size) for size, (before, _) in zip(x.shape, pairs, strict=True)]
    result[tuple(inside) or ...] = x
    return result


def _check_mirror(shape: tuple[int, ...], pairs: list[list[int]], mode: str) -> None:
    for axis, (size, pair) in enumerate(zip(shape, pairs, strict=True)):
        if max(pair) > size - (mode == "REFLECT"):
            raise GraphError(f"axis {axis} has size {size}, which is too small to {mode} by {pair}")


@kernel("MirrorPad")
def mirror_pad(x: Array, paddings: Array, *, mode: str) -> Array:
    pairs = padding_pairs(paddings, x.ndim)
    _check_mirror(x.shape, pairs, mode)
    if _padded_shape(x, pairs) == x.shape:
        return x
    return np.pad(x, np.array(pairs), "reflect" if mode == "REFLECT" else "symmetric")


@kernel("MirrorPadGrad")
def mirror_pad_grad(gradient: Array, paddings: Array, *, mode: str) -> Array:
    """Folds each margin back onto the elements that it mirrors."""
    pairs = padding_pairs(paddings, gradient.ndim)
    shape = tuple(size - sum(pair) for size, pair in zip(gradient.shape, pairs, strict=True))
    require(all(size > 0 for size in shape), "the paddings must leave something of each axis")
    _check_mirror(shape, pairs, mode)
    edge = int(mode == "REFLECT")
    for axis, (size, (before, after)) in enumerate(zip(shape, pairs, strict=True)):
        rows = gradient.swapaxes(0, axis)
        inner = rows[before : before + size].copy()
        inner[edge : edge + before] += rows[:before][::-1]
        inner[size - edge - after : size - edge] += rows[before + size :][::-1]
        gradient = inner.swapaxes(0, axis)
    return gradient


@kernel("Tile")
def tile(x: Array, multiples: Array) -> Array:
    counts = vector(multiples, "multiples")
    if len(counts) != x.ndim or any(count < 0 for count in counts):
        raise GraphError(f"multiples must be {x.ndim} numbers that are not negative, but is {counts!s:.200}")
    shape = checked_shape([size * count for size, count in zip(x.shape, counts, strict=True)], x.dtype)
    return np.tile(x, counts) if math.prod(shape) else np.empty(shape, x.dtype)


def _flipped(x: Array, axes: list[int]) -> Array:
    return np.flip(x, tuple(axes)) if axes else x


@kernel("Reverse")
def reverse(x: Array, dims: Array) -> Array:
    if not x.ndim:
        return x
    require(dims.shape == (x.ndim,), "dims must hold one flag for each axis")
    return _flipped(x, np.flatnonzero(dims).tolist())


@kernel("ReverseV2")
def reverse_v2(x: Array, axis: Array) -> Array:
    axes = [normalize_axis(item, x.ndim) for item in vector(axis, "axis")]
    require(len(set(axes)) == len(axes), "an axis is given twice")
    return _flipped(x, axes)


@kernel("ReverseSequence")
def reverse_sequence(x: Array, seq_lengths: Array, *, seq_dim: int, batch_dim: int) -> Array:
    are_axes = 0 <= seq_dim < x.ndim and 0 <= batch_dim < x.ndim and seq_dim != batch_dim
    require(are_axes, "seq_dim and batch_dim must be two different axes, counted from 0")
    rows = np.moveaxis(x, (batch_dim, seq_dim), (0, 1))
    batch, steps = rows.shape[:2]
    require(seq_lengths.shape == (batch,), f"seq_lengths must have shape [{batch}]")
    require(((seq_lengths >= 0) & (seq_lengths <= steps)).all(), f"each length must be between 0 and {steps}")
    lengths, positions = seq_lengths[:, None], np.arange(steps)
    sources = np.where(positions < lengths, lengths - 1 - positions, positions)
    return np.moveaxis(rows[np.arange(batch)[:, None], sources], (0, 1), (batch_dim, seq_dim))


@kernel("Roll")
def roll(x: Array, shift: Array, axis: Array) -> Array:
    require(x.ndim > 0, "the input must have an axis")
    require(shift.ndim <= 1 and shift.shape == axis.shape, "shift and axis must be scalars, or vectors of one length")
    totals = [0] * x.ndim
    for item, distance in zip(axis.ravel().tolist(), shift.ravel().tolist(), strict=True):
        totals[normalize_axis(item, x.ndim)] += distance
    for along, distance in enumerate(totals):
        if distance and x.size:
            x = np.roll(x, distance % x.shape[along], along)
    return x


@kernel("TileGrad")
def sum_of_tiles(x: Array, multiples: Array) -> Array:
    counts = vector(multiples, "multiples")
    require(len(counts) == x.ndim, f"multiples must have {x.ndim} elements")
    pairs = list(zip(counts, x.shape, strict=True))
    require(all(count > 0 and not size % count for count, size in pairs), "each multiple must divide its axis")
    tiles = x.reshape([part for count, size in pairs for part in (count, size // count)])
    return np.asarray(tiles.sum(axis=tuple(range(0, tiles.ndim, 2)), dtype=x.dtype))
