"""Ops that TensorFlow's optimiser makes by fusing others. Only their first input may be batched."""

from graphdef.ir.node import Node
from graphdef.ir.refs import Ref
from graphdef.passes.batching.builder import BatchBuilder
from graphdef.passes.batching.operand import CannotBatchError, Operand
from graphdef.passes.batching.registry import batching_rule


@batching_rule("_FusedMatMul")
def fused_matmul(
    build: BatchBuilder, node: Node, a: Operand, b: Operand, extras: list[Operand], *, transpose_a: bool
) -> Ref:
    if transpose_a or b"Add" in node.attrs.get("fused_ops", ()):
        raise CannotBatchError("its first input is transposed, or it adds a whole tensor")
    return build.unfold(build.like(node, build.fold(a), b.shared(), [x.shared() for x in extras]), a)


@batching_rule("_FusedConv2D", "_FusedConv3D", "_FusedDepthwiseConv2dNative")
def fused_convolution(build: BatchBuilder, node: Node, x: Operand, filters: Operand, *lists: list[Operand]) -> Ref:
    if b"Add" in node.attrs.get("fused_ops", ()):
        raise CannotBatchError("it adds a whole tensor")
    extras = [[extra.shared() for extra in group] for group in lists]
    return build.unfold(build.like(node, build.fold(x), filters.shared(), *extras), x)
