"""Optionals, in which gradients of branches keep values. A batched one has only batched components."""

from graphdef.ir.dtypes import DType
from graphdef.ir.node import Node
from graphdef.ir.refs import Ref
from graphdef.ir.shape import Shape
from graphdef.passes.batching.builder import BatchBuilder
from graphdef.passes.batching.operand import Operand
from graphdef.passes.batching.registry import batching_rule


@batching_rule("OptionalFromValue")
def from_value(build: BatchBuilder, node: Node, components: list[Operand]) -> Ref:
    return build.like(node, list(map(build.batched, components)))


@batching_rule("OptionalHasValue")
def has_value(build: BatchBuilder, node: Node, optional: Operand) -> Operand:
    return Operand(build.like(node, optional.ref), batched=False)


@batching_rule("OptionalGetValue")
def get_value(
    build: BatchBuilder,
    node: Node,
    optional: Operand,
    *,
    output_types: tuple[DType, ...],
    output_shapes: tuple[Shape, ...],
) -> Ref:
    shapes = [
        shape if shape.dims is None or dtype is DType.variant else Shape((None, *shape.dims))
        for dtype, shape in zip(output_types, output_shapes, strict=True)
    ]
    return build.like(node, optional.ref, output_shapes=shapes)
