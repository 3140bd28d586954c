"""Joining, padding, tiling and reversing."""

from graphdef.ir.dtypes import DType
from graphdef.ir.node import Node
from graphdef.ir.refs import Ref
from graphdef.passes.batching.batching_rules._common import (
    into_channels,
    out_of_channels,
    rearranged,
    require_rank_within,
    row_dim,
    shifted_axes,
    shifted_axis,
)
from graphdef.passes.batching.builder import BatchBuilder
from graphdef.passes.batching.operand import Operand
from graphdef.passes.batching.registry import batching_rule

_MAX_PAD_RANK = 6
_MAX_REVERSE_RANK = 8
_MAX_TILE_RANK = 7


@batching_rule("Pack")
def pack(build: BatchBuilder, node: Node, values: list[Operand], *, axis: int) -> Ref:
    axis = shifted_axis(build, values[0], axis, spare=1)
    return build.like(node, list(map(build.batched, values)), axis=axis)


@batching_rule("ConcatV2")
def concat(build: BatchBuilder, node: Node, values: list[Operand], axis: Operand) -> Ref:
    shifted = shifted_axes(build, values[0], axis)
    return build.like(node, list(map(build.batched, values)), shifted)


@batching_rule("Concat")
def concat_axis_first(build: BatchBuilder, node: Node, axis: Operand, values: list[Operand]) -> Ref:
    return build.like(node, shifted_axes(build, values[0], axis), list(map(build.batched, values)))


@batching_rule("Pad", "PadV2")
def pad(build: BatchBuilder, node: Node, x: Operand, paddings: Operand, *fill: Operand) -> Ref:
    widths = paddings.shared()
    if any(value.batched for value in fill) or (x.rank or 0) >= _MAX_PAD_RANK:
        return rearranged(build, x, lambda numbers: build.op("Pad", numbers, widths), *fill)
    all_widths = build.op("ConcatV2", [build.const([[0, 0]], paddings.dtype), widths], 0)
    return build.like(node, x.ref, all_widths, *(value.ref for value in fill))


@batching_rule("MirrorPad")
def mirror_pad(build: BatchBuilder, node: Node, x: Operand, paddings: Operand) -> Ref:
    # TensorFlow cannot reflect along an empty batch axis, even by nothing.
    return rearranged(build, x, lambda numbers: build.like(node, numbers, paddings.shared()))


@batching_rule("MirrorPadGrad")
def mirror_pad_gradient(build: BatchBuilder, node: Node, gradient: Operand, paddings: Operand, *, mode: str) -> Ref:
    widths = build.cast(paddings.shared(), DType.int32)
    shape = build.op("Sub", build.row_shape(gradient), build.op("Sum", widths, 1))
    count = build.calc("Prod", shape, 0)
    sources = build.op("MirrorPad", build.op("Reshape", build.range(0, count), shape), widths, mode=mode)
    totals = build.op("UnsortedSegmentSum", build.move_axis(gradient.ref, 0, -1), sources, count)
    return build.reshape_rows(build.op("Transpose", totals, [1, 0]), shape)


@batching_rule("Tile")
def tile(build: BatchBuilder, node: Node, x: Operand, multiples: Operand) -> Ref:
    if (x.rank or 0) >= _MAX_TILE_RANK:
        return rearranged(build, x, lambda numbers: build.like(node, numbers, multiples.shared()))
    return build.like(node, x.ref, build.vector(1, multiples.shared()))


@batching_rule("Reverse")
def reverse(build: BatchBuilder, node: Node, x: Operand, flags: Operand) -> Ref:
    """Unlike ReverseV2, this op refuses an empty batch."""
    require_rank_within(x, _MAX_REVERSE_RANK)
    return build.op(
        "ReverseV2", x.ref, build.op("AddV2", build.op("Reshape", build.op("Where", flags.shared()), [-1]), 1)
    )


@batching_rule("ReverseV2")
def reverse_axes(build: BatchBuilder, node: Node, x: Operand, axes: Operand) -> Ref:
    require_rank_within(x, _MAX_REVERSE_RANK)
    return build.like(node, build.batched(x), shifted_axes(build, x, axes))


@batching_rule("ReverseSequence")
def reverse_sequence(
    build: BatchBuilder, node: Node, x: Operand, lengths: Operand, *, seq_dim: int, batch_dim: int
) -> Ref:
    if not lengths.batched:
        return rearranged(build, x, lambda numbers: build.like(node, numbers, lengths.ref))
    result = build.like(node, into_channels(build, x, batch_dim), build.fold(lengths))
    return out_of_channels(build, result, batch_dim, row_dim(build, x, batch_dim))


@batching_rule("Roll")
def roll(build: BatchBuilder, node: Node, x: Operand, shift: Operand, axes: Operand) -> Ref:
    return build.like(node, build.batched(x), shift.shared(), shifted_axes(build, x, axes))
