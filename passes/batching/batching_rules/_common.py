"""Ways of batching that rules of many families share."""

import itertools
from collections.abc import Callable, Sequence

import numpy as np

from graphdef.ir.dtypes import DType
from graphdef.ir.node import Node
from graphdef.ir.refs import Ref
from graphdef.passes.batching.builder import BatchBuilder
from graphdef.passes.batching.operand import CannotBatchError, Operand
from graphdef.passes.batching.shaping import Dim

# TensorFlow's CPU kernels broadcast over at most this many groups of axes.
_MAX_BROADCAST_RANK = 5


def on_leading_axes(
    build: BatchBuilder, node: Node, data: Sequence[Operand], settings: Sequence[Operand] = (), *, axes: int = 0
) -> Ref:
    """For an op that works on the last `axes` axes of its data, and takes any number of others before them."""
    shared = [x.shared() for x in settings]
    build.require_axes(data[0], axes)
    return build.like(node, *map(build.batched, data), *shared)


def on_folded_batch(
    build: BatchBuilder, node: Node, data: Sequence[Operand], settings: Sequence[Operand] = ()
) -> list[Ref]:
    """For an op that has a batch axis of its own, which is the first of its data and of its results."""
    shared = [x.shared() for x in settings]
    results = build.outputs(build.like(node, *map(build.fold, data), *shared))
    return [build.unfold(ref, data[0]) for ref in results]


def folded_shape(build: BatchBuilder, shape: Operand) -> Ref:
    """What `BatchBuilder.fold` makes of rows of this shape."""
    sizes = build.cast(shape.shared(), DType.int32)
    return build.vector(build.product(build.size, build.item(sizes, 0)), build.part(sizes, 1))


def shifted_axes(build: BatchBuilder, x: Operand, axes: Operand, *, spare: int = 0) -> Ref:
    """Axes of a row as axes of the batch. `spare` is how many axes the op adds before it counts them.

    An axis that is counted from the end stays as it is, and one that is out of range stays out of range.
    """
    if axes.value is not None:
        build.require_axes(x, -int(axes.value.min(initial=0)) - spare)
        return build.const(np.where(axes.value < 0, axes.value, axes.value + 1), axes.dtype)
    given = axes.shared()
    lowest = build.scalar(build.calc("Sub", -spare, build.row_rank(x)), axes.dtype)
    is_forward = build.cast(build.op("GreaterEqual", given, 0), axes.dtype)
    is_too_low = build.cast(build.op("Less", given, lowest), axes.dtype)
    return build.op("Sub", build.op("AddV2", given, is_forward), is_too_low)


def shifted_axis(build: BatchBuilder, x: Operand, axis: int, *, spare: int = 0) -> int:
    """Like `shifted_axes`, for an attribute."""
    build.require_axes(x, -axis - spare)
    return axis if axis < 0 else axis + 1


def with_row_rank(build: BatchBuilder, x: Operand, rank: Dim) -> Ref:
    """A tensor in which each row broadcasts as if it had this rank: batched rows get leading axes of size 1."""
    if not x.batched or rank == x.rank:
        return x.ref
    return build.reshape_rows(x.ref, build.repeated(1, build.calc("Sub", rank, build.row_rank(x))), build.row_shape(x))


def aligned(build: BatchBuilder, operands: Sequence[Operand]) -> list[Ref]:
    """Tensors that broadcast against each other row by row, so that no axis of a row meets the batch axis."""
    require_broadcastable(operands)
    return aligned_ranks(build, operands)


def aligned_ranks(build: BatchBuilder, operands: Sequence[Operand]) -> list[Ref]:
    shaped = [x for x in operands if x.rank != 0]
    if all(x.fact.same_shape(shaped[0].fact) for x in shaped[1:]) and shaped:
        rank = build.row_rank(shaped[0])
        return [with_row_rank(build, x, rank) if x.rank == 0 else x.ref for x in operands]
    rank = 0
    for x in shaped:
        rank = build.calc("Maximum", rank, build.row_rank(x))
    return [with_row_rank(build, x, rank) for x in operands]


def require_broadcastable(operands: Sequence[Operand]) -> None:
    """TensorFlow merges neighbouring axes in which the same operands have size 1. Unknown ranks count for nothing."""
    shapes = [x.shape or () for x in operands]
    rank = max(map(len, shapes))
    padded = [
        (None if x.batched else 1, *[1] * (rank - len(dims)), *dims) for x, dims in zip(operands, shapes, strict=True)
    ]
    patterns = [tuple(size == 1 for size in sizes) for sizes in zip(*padded, strict=True)]
    groups = list(itertools.groupby(pattern for pattern in patterns if not all(pattern)))
    if len(groups) > _MAX_BROADCAST_RANK:
        raise CannotBatchError("with a batch axis, it would broadcast over more axes than TensorFlow's kernels do")


def broadcast_like(build: BatchBuilder, x: Operand, model: Operand) -> Ref:
    """`x` with a batch axis, and with each row broadcast to the shape of a row of `model`."""
    if x.fact.same_shape(model.fact):
        return build.batched(x)
    shape = build.vector(build.size, build.row_shape(model))
    return build.op("BroadcastTo", with_row_rank(build, x, build.row_rank(model)), shape)


def row_numbers(build: BatchBuilder, like: Ref) -> Ref:
    """0, 1, 2 and so on down the batch axis, with the type and the rank of `like`."""
    numbers = build.cast(build.range(0, build.size), build.dtype_of(like))
    return build.reshape_rows(numbers, build.repeated(1, build.calc("Sub", build.rank(like), 1)))


def offset_by_row(build: BatchBuilder, indices: Operand, count: Dim) -> Ref:
    """Indices into `count` things in each row, as indices into all of them. One out of range stays so, on its side."""
    ref = build.batched(indices)
    if indices.dtype is not DType.int32:
        ref = build.cast(ref, DType.int64)
    dtype = build.dtype_of(ref)
    limit = build.scalar(count, dtype)
    moved = build.op("AddV2", ref, build.op("Mul", row_numbers(build, ref), limit))
    past_the_end = build.scalar(build.product(build.size, count), dtype)
    checked = build.op("SelectV2", build.op("Less", ref, limit), moved, past_the_end)
    return build.op("SelectV2", build.op("Less", ref, 0), ref, checked)


def rearranged(build: BatchBuilder, x: Operand, move: Callable[[Ref], Ref], fill: Operand | None = None) -> Ref:
    """For an op that only moves elements and fills the gaps: it moves their numbers once, and each row follows.

    `move` gets the numbers, from 1, in the shape of a row, and must put 0 in the gaps.
    """
    shape, count = build.row_shape(x), build.count(x.ref, int(x.batched))
    numbers = build.op("Reshape", build.op("Range", 1, build.calc("AddV2", count, 1), 1), shape)
    gap = build.tile(build.const(_zero(x.dtype), x.dtype), build.size) if fill is None else build.batched(fill)
    table = build.op("ConcatV2", [build.reshape_rows(gap, 1), build.reshape_rows(build.batched(x), count)], 1)
    return build.op("GatherV2", table, move(numbers), 1)


def _zero(dtype: DType | None) -> bytes | int:
    return b"" if dtype is DType.string else 0


def into_channels(build: BatchBuilder, x: Operand, axis: int) -> Ref:
    """For an op that treats its channels apart: the rows side by side, as B * C channels on a row's `axis`."""
    ref = build.batched(x)
    axis_from_start = build.from_start(axis, build.row_rank(x))
    after = build.calc("AddV2", axis_from_start, 2)
    channels = build.product(build.size, build.count(ref, build.calc("AddV2", axis_from_start, 1), after))
    moved = build.move_axis(ref, 0, axis_from_start)
    return build.reshape(
        moved, build.shape(ref, 1, build.calc("AddV2", axis_from_start, 1)), channels, build.shape(ref, after)
    )


def out_of_channels(build: BatchBuilder, ref: Ref, axis: int, channels: Dim) -> Ref:
    """Undo `into_channels`, for rows of so many channels."""
    axis_from_start = build.from_start(axis, build.rank(ref))
    before, after = build.shape(ref, 0, axis_from_start), build.shape(ref, build.calc("AddV2", axis_from_start, 1))
    return build.move_axis(build.reshape(ref, before, build.size, channels, after), axis_from_start, 0)


def row_dim(build: BatchBuilder, x: Operand, axis: int) -> Dim:
    return build.dim(x.ref, axis if axis < 0 else axis + x.batched)


def require_rank_within(x: Operand, limit: int) -> None:
    """For an op whose CPU kernel in TensorFlow stops at that rank."""
    if x.rank is not None and x.rank >= limit:
        raise CannotBatchError(f"with a batch axis, its input {x.role!r} would have more than {limit} axes")
