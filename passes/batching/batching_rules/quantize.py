"""Quantised tensors."""

from graphdef.ir.node import Node
from graphdef.ir.refs import Ref
from graphdef.passes.batching.builder import BatchBuilder
from graphdef.passes.batching.operand import CannotBatchError, Operand
from graphdef.passes.batching.registry import batching_rule


@batching_rule("Dequantize")
def dequantize(build: BatchBuilder, node: Node, x: Operand, low: Operand, high: Operand, *, axis: int) -> Ref:
    if low.batched or high.batched:
        raise CannotBatchError("its range differs between rows, and TensorFlow cannot transpose quantised tensors")
    return build.like(node, x.ref, low.ref, high.ref, axis=axis if axis < 0 else axis + 1)
