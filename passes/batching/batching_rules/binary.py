"""Arithmetic on the elements of several tensors."""

from graphdef.ir.node import Node
from graphdef.ir.ops import traits
from graphdef.ir.refs import Ref
from graphdef.passes.batching.batching_rules._common import aligned, broadcast_like, on_leading_axes
from graphdef.passes.batching.builder import BatchBuilder
from graphdef.passes.batching.operand import Operand
from graphdef.passes.batching.registry import batching_rule


@batching_rule(traits.BROADCASTING)
def broadcasting(build: BatchBuilder, node: Node, *operands: Operand) -> Ref:
    return build.like(node, *aligned(build, operands))


@batching_rule(traits.SAME_SHAPE_BINARY)
def same_shape(build: BatchBuilder, node: Node, x: Operand, y: Operand) -> Ref:
    return on_leading_axes(build, node, [x, y])


@batching_rule("AddN", "AccumulateNV2")
def add_n(build: BatchBuilder, node: Node, terms: list[Operand]) -> Ref:
    return build.op("AddN", list(map(build.batched, terms)))


@batching_rule("ClipByValue")
def clip(build: BatchBuilder, node: Node, x: Operand, *bounds: Operand) -> Ref:
    if all(bound.rank == 0 and not bound.batched for bound in bounds):
        return on_leading_axes(build, node, [x], bounds)
    return build.like(node, build.batched(x), *(broadcast_like(build, bound, x) for bound in bounds))


@batching_rule("Betainc")
def betainc(build: BatchBuilder, node: Node, *operands: Operand) -> Ref:
    """Each operand is a scalar, or has the shape of the result."""
    model = max(operands, key=Operand.known_rank)
    return build.like(node, *(broadcast_like(build, x, model) for x in operands))
