"""Quantised tensors."""

from graphdef.ir.node import Node
from graphdef.ir.refs import Ref
from graphdef.passes.batching.builder import BatchBuilder
from graphdef.passes.batching.operand import CannotBatchError, Operand
from graphdef.passes.batching.registry import batching_rule
from graphdef.passes.batching.rules._ranges import flat_range, with_range_axis, without_range_axis


@batching_rule("Dequantize")
def dequantize(
    build: BatchBuilder, node: Node, x: Operand, low: Operand, high: Operand, *, mode: str, axis: int
) -> Ref:
    if not (low.batched or high.batched):
        return build.like(node, x.ref, low.ref, high.ref, axis=axis if axis < 0 else axis + 1)
    if mode == "MIN_FIRST":
        raise CannotBatchError("its range differs between rows, and the mode MIN_FIRST takes only one")
    own_axis = None if axis < 0 else axis
    limits = [flat_range(build, limit) for limit in (low, high)]
    result = build.like(node, with_range_axis(build, x, own_axis), *limits, axis=1 if own_axis is None else axis)
    return without_range_axis(build, result, x, own_axis)
