"""Ops that move elements and compute none, which merge or cancel."""

import numpy as np

from graphdef.ir.dtypes import Array
from graphdef.ir.node import Node
from graphdef.ir.ops.axes import axes_of, axis_of
from graphdef.ir.ops.traits import BATCH_MATMULS, RESHAPES, SPLITS
from graphdef.ir.refs import Ref, split_ref
from graphdef.passes.optimizing.rewrites._common import (
    is_numpy_number,
    is_permutation,
    rank_of,
    reads_outputs_in_order,
    reshape_target,
    reshapes_alike,
    result_dtype,
)
from graphdef.passes.optimizing.rewrites.no_ops import sliced_items, takes_whole_axis
from graphdef.passes.rewriting import Const, Each, Op, Rewriter, Var, rule


@rule(Op("Transpose", Op("Transpose", Var("x"), Const("inner")), Const("outer")))
def merge_transposes(build: Rewriter, x: Ref, inner: Array, outer: Array) -> Ref | None:
    if inner.shape != outer.shape or not is_permutation(inner) or not is_permutation(outer):
        return None
    return build.op("Transpose", x, build.const(inner[outer]))


@rule(Op("Reshape", Op({*RESHAPES, "Transpose"}, ..., name="inner"), Var("shape")))
def merge_into_reshape(build: Rewriter, inner: Node, shape: Ref) -> Ref | None:
    x = inner.inputs[0]
    can_merge = _only_reshapes(build, inner) and reshapes_alike(build, x, inner, shape)
    return build.op("Reshape", x, shape) if can_merge else None


@rule(Op({"Squeeze", "ExpandDims", "Transpose"}, ..., name="outer"))
def merge_reshaping_ops(build: Rewriter, outer: Node) -> Ref | None:
    inner = build.producer(outer.inputs[0])
    if inner is None or not _only_reshapes(build, inner) or not _only_reshapes(build, outer):
        return None
    x = inner.inputs[0]
    if build.fact(x).same_shape(build.fact(outer.name)):
        return x
    target = reshape_target(build.shape(outer.name))
    return None if target is None else build.op("Reshape", x, build.const(target, "int32"))


def _only_reshapes(build: Rewriter, node: Node) -> bool:
    """A Transpose does if it moves only axes of size 1."""
    if node.op != "Transpose":
        return node.op in RESHAPES
    order = build.value(node.inputs[1])
    dims = None if order is None else build.shape(node.inputs[0])
    if order is None or dims is None or order.shape != (len(dims),) or not is_permutation(order):
        return False
    moved = [axis for axis in order.tolist() if dims[axis] != 1]
    return moved == sorted(moved)


@rule(Op("Squeeze", Op("ExpandDims", Var("x"), Const("axis")), name="node"))
def cancel_added_axis(build: Rewriter, node: Node, x: Ref, axis: Array) -> Ref | None:
    """This needs no shape, so it works where even the rank is unknown."""
    return x if axis.size == 1 and build.attrs(node)["squeeze_dims"] == (axis.item(),) else None


@rule(Op("ReverseV2", Op("ReverseV2", Var("x"), Const("inner")), Const("outer")))
def merge_reversals(build: Rewriter, x: Ref, inner: Array, outer: Array) -> Ref | None:
    if inner.ndim != 1 or outer.ndim != 1:
        return None
    if inner.tolist() == outer.tolist():
        return x
    rank = rank_of(build, x) or 0
    first, second = axes_of(inner, rank), axes_of(outer, rank)
    if first is None or second is None:
        return None
    return build.op("ReverseV2", x, build.const(sorted({*first} ^ {*second}), "int32"))


@rule(Op("Pad", Op("Pad", Var("x"), Const("inner"), single_use=True), Const("outer")))
def merge_paddings(build: Rewriter, x: Ref, inner: Array, outer: Array) -> Ref | None:
    if inner.shape != outer.shape or not all(((each >= 0) & (each < 2**30)).all() for each in (inner, outer)):
        return None
    return build.op("Pad", x, build.const(inner + outer))


@rule(Op("PadV2", Var("x"), Var("paddings"), Const("filler")))
def pad_with_plain_zeros(build: Rewriter, x: Ref, paddings: Ref, filler: Array) -> Ref | None:
    """Other rules then merge it. All bits must be clear, which those of -0.0 are not."""
    is_zero = filler.shape == () and is_numpy_number(result_dtype(build)) and not any(filler.tobytes())
    return build.op("Pad", x, paddings) if is_zero else None


@rule(Op("Concat", Each(Var("inputs"))))
def modernise_concat(build: Rewriter, inputs: list[Ref]) -> Ref | None:
    """So that the rules for ConcatV2 serve old graphs too."""
    axis, *parts = inputs
    value = build.value(axis)
    return build.op("ConcatV2", parts, axis) if value is not None and value.shape == () else None


@rule(Op("ConcatV2", Each(Var("parts")), Const("axis")))
def cancel_split_and_concat(build: Rewriter, parts: list[Ref], axis: Array) -> Ref | None:
    split = reads_outputs_in_order(build, parts)
    if split is None or split.op not in SPLITS:
        return None
    x, split_axis = split.inputs[::-1] if split.op == "Split" else split.inputs[::2]
    return x if _same_axis(build, x, axis, build.value(split_axis)) else None


@rule(Op("ConcatV2", Each(Var("parts")), Const("axis")))
def roll_instead_of_split_and_concat(build: Rewriter, parts: list[Ref], axis: Array) -> Ref | None:
    """All the parts of a Split, starting from a later one."""
    start = split_ref(parts[0])[1]
    split = reads_outputs_in_order(build, parts[-start:] + parts[:-start]) if start else None
    if split is None or split.op != "Split" or not result_dtype(build).is_floating:
        return None
    x, dims = split.inputs[1], build.shape(parts[0])
    position = None if dims is None else axis_of(axis, len(dims))
    if dims is None or position is None or not _same_axis(build, x, axis, build.value(split.inputs[0])):
        return None
    width = dims[position]
    return build.op("Roll", x, -start * width, position) if width and start * width < 2**31 else None


@rule(Op("ConcatV2", Each(Var("parts")), Const("axis"), name="node"))
def merge_concats(build: Rewriter, node: Node, parts: list[Ref], axis: Array) -> Ref | None:
    merged: list[Ref] = []
    for part in parts:
        inner = build.producer(part)
        # A bound on the inputs keeps a long chain from being copied again at each link.
        is_nested = (
            inner is not None and inner.op == "ConcatV2" and build.is_single_use(part) and len(inner.inputs) < 64
        )
        if inner is not None and is_nested and _same_axis(build, part, axis, build.value(inner.inputs[-1])):
            merged += inner.inputs[:-1]
        else:
            merged.append(part)
    return None if merged == parts else build.op("ConcatV2", merged, node.inputs[-1])


@rule(Op("Split", Const("axis"), Op("ConcatV2", Each(Var("parts")), Const("joined")), name="node"))
def cancel_concat_and_split(
    build: Rewriter, node: Node, axis: Array, parts: list[Ref], joined: Array
) -> list[Ref] | None:
    if node.attrs["num_split"] != len(parts) or not _same_axis(build, parts[0], axis, joined):
        return None
    return parts if all(build.fact(part).same_shape(build.fact(parts[0])) for part in parts) else None


@rule(Op("SplitV", Op("ConcatV2", Each(Var("parts")), Const("joined")), Const("sizes"), Const("axis"), name="node"))
def cancel_concat_and_uneven_split(
    build: Rewriter, node: Node, parts: list[Ref], joined: Array, sizes: Array, axis: Array
) -> list[Ref] | None:
    """The one size that is -1 is right if the others are."""
    if node.attrs["num_split"] != len(parts) or sizes.shape != (len(parts),) or (sizes == -1).sum() > 1:
        return None
    for part, size in zip(parts, sizes.tolist(), strict=True):
        dims = build.shape(part) or ()
        position = axis_of(axis, len(dims))
        if size != -1 and (position is None or dims[position] != size):
            return None
    return parts if _same_axis(build, parts[0], axis, joined) else None


@rule(Op("Pack", Each(Var("parts")), name="node"))
def cancel_unpack_and_pack(build: Rewriter, node: Node, parts: list[Ref]) -> Ref | None:
    unpack = reads_outputs_in_order(build, parts)
    if unpack is None or unpack.op != "Unpack":
        return None
    x = unpack.inputs[0]
    taken, put = build.attrs(unpack)["axis"], build.attrs(node)["axis"]
    if taken == put:
        return x
    rank = rank_of(build, x) or 0
    source, target = axis_of(taken, rank), axis_of(put, rank)
    if source is None or target is None:
        return None
    order = [axis for axis in range(rank) if axis != source]
    order.insert(target, source)
    return build.op("Transpose", x, build.const(order, "int32"))


@rule(Op("Unpack", Op("Pack", Each(Var("parts")), name="pack"), name="node"))
def cancel_pack_and_unpack(build: Rewriter, node: Node, pack: Node, parts: list[Ref]) -> list[Ref] | None:
    axes = [np.array(build.attrs(each)["axis"]) for each in (node, pack)]
    return parts if node.attrs["num"] == len(parts) and _same_axis(build, pack.name, axes[0], axes[1]) else None


@rule(
    Op("StridedSlice", Op("Pack", Each(Var("parts")), name="pack"), Var("begin"), Var("end"), Var("step"), name="node")
)
def pick_packed_part(build: Rewriter, node: Node, pack: Node, parts: list[Ref], **bounds: Ref) -> Ref | None:
    """The axis of a Pack counts in its result."""
    dims, items = build.shape(pack.name), sliced_items(build, node)
    axis = None if dims is None else axis_of(build.attrs(pack)["axis"], len(dims))
    if dims is None or items is None or axis is None or len(items) != len(dims):
        return None
    index = items[axis]
    others = (
        takes_whole_axis(item, size) for at, (item, size) in enumerate(zip(items, dims, strict=True)) if at != axis
    )
    return parts[index] if isinstance(index, int) and all(others) else None


def _same_axis(build: Rewriter, x: Ref, first: Array, second: Array | None) -> bool:
    if second is None or first.ndim or second.ndim:
        return False
    if first == second:
        return True
    rank = rank_of(build, x) or 0
    return axis_of(first, rank) is not None and axis_of(first, rank) == axis_of(second, rank)


@rule(Op({"MatMul", *BATCH_MATMULS}, Var("a"), Var("b"), name="node"), exact=False)
def transpose_in_matmul(build: Rewriter, node: Node, a: Ref, b: Ref) -> Ref | None:
    """The products are the same, but BLAS may add them up in another order."""
    flags = ("transpose_a", "transpose_b") if node.op == "MatMul" else ("adj_x", "adj_y")
    if not result_dtype(build).is_floating and node.op != "MatMul":  # For complex numbers `adj` conjugates too.
        return None
    operands, flipped = [a, b], {}
    for index, flag in enumerate(flags):
        source = build.producer(operands[index])
        order = build.value(source.inputs[1]) if source is not None and source.op == "Transpose" else None
        if source is not None and order is not None and _swaps_last_two(order):
            operands[index], flipped[flag] = source.inputs[0], not build.attrs(node)[flag]
    return build.like(node, *operands, name=node.op, **flipped) if flipped else None


def _swaps_last_two(order: Array) -> bool:
    rank = order.size
    return rank >= 2 and bool(order.tolist() == [*range(rank - 2), rank - 1, rank - 2])


RULES = (
    merge_transposes,
    merge_into_reshape,
    merge_reshaping_ops,
    cancel_added_axis,
    merge_reversals,
    merge_paddings,
    pad_with_plain_zeros,
    modernise_concat,
    cancel_split_and_concat,
    roll_instead_of_split_and_concat,
    merge_concats,
    cancel_concat_and_split,
    cancel_concat_and_uneven_split,
    cancel_unpack_and_pack,
    cancel_pack_and_unpack,
    pick_packed_part,
    transpose_in_matmul,
)
