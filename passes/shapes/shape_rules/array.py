"""Ops that join, pad, repeat and reorder tensors."""

import functools

from graphdef.ir.ops.axes import normalize_axis
from graphdef.ir.shape import Shape
from graphdef.passes.shapes.facts import INDEX_TYPES, Fact
from graphdef.passes.shapes.registry import shape_rule
from graphdef.passes.shapes.shape_rules._common import (
    Result,
    axis_of,
    common_shape,
    concatenated,
    declared,
    first_size,
    length_of,
    lone_size,
    merged_sizes,
    pairs_of,
    ranked,
    replaced,
    require,
    shape_like,
    vector_items,
)
from graphdef.passes.shapes.sizes import Sizes, add, divide, merge, merge_size, multiply, subtract, total, unknown_sizes


@shape_rule("ConcatV2")
def concat_v2(values: list[Fact], axis: Fact) -> Result:
    shapes = [x.sizes for x in values if x.sizes is not None]
    if not shapes:
        return None
    rank = len(shapes[0])
    require(all(len(sizes) == rank for sizes in shapes), "its inputs must have one rank")
    require(rank, "scalars cannot be concatenated")
    along = axis_of(axis, rank) if rank > 1 else 0
    if along is None:
        return unknown_sizes(rank)
    parts = [x.items for x in values] if rank == 1 and values[0].dtype in INDEX_TYPES else [None]
    if (items := concatenated(*parts)) is not None:
        return Fact.of_items(items, values[0].dtype)
    others = functools.reduce(
        functools.partial(merge, what=f"its inputs' shapes, axis {along} aside,"),
        [replaced(sizes, along, None) for sizes in shapes],
        unknown_sizes(rank),
    )
    length = total(sizes[along] for sizes in shapes) if len(shapes) == len(values) else None
    return others and replaced(others, along, length)


@shape_rule("Concat")
def concat(axis: Fact, values: list[Fact]) -> Result:
    return concat_v2(values, axis)


@shape_rule("ConcatOffset")
def concat_offset(concat_dim: Fact, shapes: list[Fact]) -> list[Result]:
    return [common_shape(shapes)] * len(shapes)


@shape_rule("Pack")
def pack(values: list[Fact], *, axis: int) -> Result:
    sizes = merged_sizes(values)
    if sizes is None:
        return None
    axis = normalize_axis(axis, len(sizes) + 1)
    if not sizes and values[0].dtype in INDEX_TYPES:
        return Fact.of_items(map(lone_size, values), values[0].dtype)
    return (*sizes[:axis], len(values), *sizes[axis:])


@shape_rule("ParallelConcat")
def parallel_concat(values: list[Fact], *, shape: Shape) -> Result:
    sizes = merged_sizes(values)
    return merge(sizes and (len(values), *sizes[1:]), declared(shape.dims))


@shape_rule("Pad", "PadV2", "MirrorPad", "MirrorPadGrad")
def pad(x: Fact, paddings: Fact, value: Fact | None = None, *, op: str) -> Sizes | None:
    sizes = ranked(x, first_size(paddings))
    if sizes is None:
        return None
    change = subtract if op == "MirrorPadGrad" else add
    return tuple(map(change, sizes, map(total, pairs_of(paddings, len(sizes), "paddings"))))


@shape_rule("Tile", "TileGrad")
def tile(x: Fact, multiples: Fact, *, op: str) -> Result:
    sizes = ranked(x, length_of(multiples, "multiples"))
    if sizes is None:
        return None
    return tuple(map(multiply if op == "Tile" else divide, sizes, vector_items(multiples, len(sizes), "multiples")))


@shape_rule("ReverseSequence")
def reverse_sequence(x: Fact, seq_lengths: Fact, *, batch_dim: int) -> Result:
    if x.sizes is None:
        return shape_like(x)
    axis = normalize_axis(batch_dim, len(x.sizes))
    return replaced(x.sizes, axis, merge_size(x.sizes[axis], length_of(seq_lengths, "seq_lengths"), "the batch sizes"))


@shape_rule("Reverse", "ReverseV2", "Roll")
def reordered(x: Fact, *others: Fact) -> Result:
    return shape_like(x)
