"""Ops that take a tensor apart, and their gradients."""

from collections.abc import Sequence
from typing import Any

from graphdef.ir.node import Node
from graphdef.ir.ops.strided_slices import MASKS
from graphdef.ir.refs import Ref
from graphdef.passes.batching.batching_rules._common import (
    require_rank_within,
    row_dim,
    shifted_axes,
    shifted_axis,
)
from graphdef.passes.batching.builder import BatchBuilder
from graphdef.passes.batching.operand import CannotBatchError, Operand
from graphdef.passes.batching.registry import batching_rule

_MAX_SLICE_RANK = 8


@batching_rule("Unpack")
def unpack(build: BatchBuilder, node: Node, x: Operand, *, axis: int) -> Ref:
    return build.like(node, x.ref, axis=shifted_axis(build, x, axis))


@batching_rule("Split")
def split(build: BatchBuilder, node: Node, axis: Operand, x: Operand) -> Ref:
    return build.like(node, shifted_axes(build, x, axis), build.batched(x))


@batching_rule("SplitV")
def split_by_sizes(build: BatchBuilder, node: Node, x: Operand, sizes: Operand, axis: Operand) -> Ref:
    return build.like(node, build.batched(x), sizes.shared(), shifted_axes(build, x, axis))


@batching_rule("Slice")
def slice_(build: BatchBuilder, node: Node, x: Operand, begin: Operand, size: Operand) -> Ref:
    require_rank_within(x, _MAX_SLICE_RANK)
    if begin.batched:
        return _slice_at_each_row(build, x, begin, size.constant().tolist())
    return build.like(node, x.ref, build.vector(0, begin.ref), build.vector(-1, size.shared()))


def _slice_at_each_row(build: BatchBuilder, x: Operand, begin: Operand, sizes: list[int]) -> Ref:
    """Gather checks each row's bounds, as Slice would. An empty gather checks nothing."""
    result = build.batched(x)
    known = begin.fact.items or [None] * len(sizes)
    for axis, (start, size) in enumerate(zip(known, sizes, strict=True)):
        if size == 0 or (size == -1 and not isinstance(start, int)):
            raise CannotBatchError("its slice is empty, or its size depends on where it begins in each row")
        count = build.calc("Sub", row_dim(build, x, axis), start) if size == -1 else size
        steps = build.cast(build.range(0, count), begin.dtype)
        positions = build.op("AddV2", build.op("GatherV2", begin.ref, [axis], 1), steps)
        result = build.op("GatherV2", result, positions, axis + 1, batch_dims=1)
    return result


@batching_rule("StridedSlice")
def strided_slice(build: BatchBuilder, node: Node, x: Operand, *bounds: Operand) -> Ref:
    require_rank_within(x, _MAX_SLICE_RANK)
    if any(bound.batched for bound in bounds):
        return _index_each_row(build, node, x, *bounds)
    return build.like(node, x.ref, *_bounds_with_batch(build, bounds), **_masks_with_batch(node))


def _index_each_row(build: BatchBuilder, node: Node, x: Operand, begin: Operand, end: Operand, strides: Operand) -> Ref:
    """For `x[i, 2:5]`, where single indices differ between rows, and everything else is constant."""
    steps = strides.constant().tolist()
    begin_mask, end_mask, ellipsis_mask, new_axis_mask, shrink_mask = (node.attrs.get(name, 0) for name in MASKS)
    if ellipsis_mask or new_axis_mask:
        raise CannotBatchError("its bounds differ between rows, and it has an ellipsis or a new axis")
    indexed = [axis for axis in range(len(steps)) if shrink_mask >> axis & 1]
    if any(steps[axis] != 1 or begin_mask >> axis & 1 for axis in indexed):
        raise CannotBatchError("its bounds differ between rows, and an index has a stride or a mask")
    masks = {"begin_mask": begin_mask | shrink_mask, "end_mask": end_mask | shrink_mask, "shrink_axis_mask": 0}
    starts, stops = (_constant_bounds(*pair, len(steps)) for pair in zip((begin, end), masks.values(), strict=False))
    ranges = node.with_attrs(**masks)
    result = build.like(ranges, build.batched(x), [0, *starts], [0, *stops], [1, *steps], **_masks_with_batch(ranges))
    for axis in reversed(indexed):
        index = build.op("GatherV2", build.batched(begin), axis, 1)
        from_end = build.op("AddV2", index, build.scalar(row_dim(build, x, axis), begin.dtype))
        position = build.op("SelectV2", build.op("Less", index, 0), from_end, index)
        result = build.op("GatherV2", result, position, axis + 1, batch_dims=1)
    return result


def _constant_bounds(bounds: Operand, mask: int, count: int) -> list[int]:
    numbers = []
    for axis, item in enumerate(bounds.fact.items or [None] * count):
        number = 0 if mask >> axis & 1 else item
        if not isinstance(number, int) or abs(number) >= 2**31:
            raise CannotBatchError(f"its input {bounds.role!r} may give each row a slice of another size")
        numbers.append(number)
    return numbers


@batching_rule("StridedSliceGrad")
def strided_slice_gradient(build: BatchBuilder, node: Node, shape: Operand, *others: Operand) -> Ref:
    *bounds, gradient = others
    require_rank_within(Operand("", True, build.results[0], "shape"), _MAX_SLICE_RANK)
    whole = build.vector(build.size, shape.shared())
    return build.like(node, whole, *_bounds_with_batch(build, bounds), gradient.ref, **_masks_with_batch(node))


@batching_rule("TensorStridedSliceUpdate")
def strided_slice_update(build: BatchBuilder, node: Node, x: Operand, *others: Operand) -> Ref:
    *bounds, value = others
    require_rank_within(x, _MAX_SLICE_RANK)
    target, spec, masks = build.batched(x), _bounds_with_batch(build, bounds), _masks_with_batch(node)
    shape = build.shape(build.op("StridedSlice", target, *spec, **masks))
    rank = build.calc("Sub", build.dim(shape, 0), 1)
    # The value may have fewer axes than the slice, or more, if the first ones have size 1.
    sizes = build.part(build.vector(build.repeated(1, rank), build.row_shape(value)), build.row_rank(value))
    update = build.reshape_rows(value.ref, sizes) if value.batched else build.reshape(value.ref, sizes)
    return build.like(node, target, *spec, build.op("BroadcastTo", update, shape), **masks)


def _bounds_with_batch(build: BatchBuilder, bounds: Sequence[Operand]) -> list[Ref]:
    return [build.vector(first, bound.shared()) for first, bound in zip((0, 0, 1), bounds, strict=True)]


def _masks_with_batch(node: Node) -> dict[str, Any]:
    """The masks of a slice that begins with `:`."""
    return {name: node.attrs.get(name, 0) << 1 | (name in ("begin_mask", "end_mask")) for name in MASKS}
