"""Ops that read or change a tensor's shape."""

from graphdef.ir.dtypes import DType
from graphdef.ir.node import Node
from graphdef.ir.refs import Ref
from graphdef.passes.batching.batching_rules._common import (
    require_broadcastable,
    shifted_axes,
    shifted_axis,
    with_row_rank,
)
from graphdef.passes.batching.builder import BatchBuilder
from graphdef.passes.batching.operand import Operand
from graphdef.passes.batching.registry import batching_rule


@batching_rule("Shape")
def shape_of(build: BatchBuilder, node: Node, x: Operand) -> Operand:
    return Operand(_without_batch(build, build.like(node, x.ref)), batched=False)


@batching_rule("ShapeN")
def shapes_of(build: BatchBuilder, node: Node, tensors: list[Operand]) -> list[Operand]:
    pairs = zip(build.outputs(build.like(node, [x.ref for x in tensors])), tensors, strict=True)
    return [Operand(_without_batch(build, ref) if x.batched else ref, batched=False) for ref, x in pairs]


@batching_rule("Size")
def size_of(build: BatchBuilder, node: Node, x: Operand, *, out_type: DType) -> Operand:
    shape = _without_batch(build, build.op("Shape", x.ref, out_type=out_type))
    return Operand(build.op("Prod", shape, 0), batched=False)


@batching_rule("Rank")
def rank_of(build: BatchBuilder, node: Node, x: Operand) -> Operand:
    return Operand(build.op("Sub", build.like(node, x.ref), 1), batched=False)


def _without_batch(build: BatchBuilder, shape: Ref) -> Ref:
    # This is never folded into a constant, since it must be dead when its input is.
    return build.op("Slice", shape, [1], [-1])


@batching_rule("Reshape")
def reshape(build: BatchBuilder, node: Node, x: Operand, shape: Operand) -> Ref:
    wanted = shape.shared()
    if shape.value is not None and -1 not in shape.value:
        return build.reshape_rows(x.ref, wanted)
    # An empty batch cannot tell what -1 stands for, so a blank row is asked.
    blank = build.op("Fill", build.row_shape(x), False)
    return build.reshape_rows(x.ref, build.shape(build.op("Reshape", blank, wanted)))


@batching_rule("ExpandDims")
def expand_dims(build: BatchBuilder, node: Node, x: Operand, axis: Operand) -> Ref:
    return build.like(node, build.batched(x), shifted_axes(build, x, axis, spare=1))


@batching_rule("Squeeze")
def squeeze(build: BatchBuilder, node: Node, x: Operand, *, squeeze_dims: tuple[int, ...]) -> Ref:
    if squeeze_dims:
        return build.like(node, x.ref, squeeze_dims=[shifted_axis(build, x, axis) for axis in squeeze_dims])
    # A batch of one row must keep its axis.
    return build.reshape_rows(x.ref, build.shape(build.op("Squeeze", build.op("Fill", build.row_shape(x), False))))


@batching_rule("Transpose", "ConjugateTranspose")
def transpose(build: BatchBuilder, node: Node, x: Operand, order: Operand) -> Ref:
    return build.like(node, build.batched(x), build.vector(0, shifted_axes(build, x, order)))


@batching_rule("BroadcastTo")
def broadcast_to(build: BatchBuilder, node: Node, x: Operand, shape: Operand) -> Ref:
    target = build.vector(shape.shared())
    model = Operand("", True, build.results[0])
    require_broadcastable([x, model])
    return build.like(node, with_row_rank(build, x, build.dim(target, 0)), build.vector(build.size, target))
