"""Strings."""

from graphdef.ir.node import Node
from graphdef.ir.refs import Ref
from graphdef.passes.batching.batching_rules._common import broadcast_like, on_leading_axes, shifted_axes
from graphdef.passes.batching.builder import BatchBuilder
from graphdef.passes.batching.operand import CannotBatchError, Operand
from graphdef.passes.batching.registry import batching_rule


@batching_rule("ReduceJoin")
def reduce_join(build: BatchBuilder, node: Node, x: Operand, axes: Operand) -> Ref:
    return build.like(node, build.batched(x), shifted_axes(build, x, axes))


@batching_rule("StringJoin")
def join(build: BatchBuilder, node: Node, parts: list[Operand]) -> Ref:
    """Each part is a scalar, or has the shape of the result."""
    model = max(parts, key=Operand.known_rank)
    return build.like(node, [broadcast_like(build, part, model) for part in parts])


@batching_rule("Substr")
def substring(build: BatchBuilder, node: Node, x: Operand, start: Operand, length: Operand) -> Ref:
    if start.rank == 0 and not (start.batched or length.batched):
        return on_leading_axes(build, node, [x], [start, length])
    if start.rank != 0 and not start.fact.same_shape(x.fact):
        raise CannotBatchError("its positions are broadcast, which TensorFlow does for two axes at most")
    return build.like(node, build.batched(x), broadcast_like(build, start, x), broadcast_like(build, length, x))
