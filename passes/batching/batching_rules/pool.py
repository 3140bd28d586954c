"""Pooling."""

from graphdef.ir.node import Node
from graphdef.ir.refs import Ref
from graphdef.passes.batching.batching_rules._common import folded_shape, on_folded_batch
from graphdef.passes.batching.builder import BatchBuilder
from graphdef.passes.batching.operand import Operand
from graphdef.passes.batching.registry import batching_rule


@batching_rule("AvgPool", "AvgPool3D", "MaxPool", "MaxPool3D", "MaxPoolV2")
def pool(build: BatchBuilder, node: Node, x: Operand, *window: Operand) -> list[Ref]:
    return on_folded_batch(build, node, [x], window)


@batching_rule("MaxPoolGrad", "MaxPoolGradV2", "MaxPool3DGrad", "MaxPoolGradGrad", "MaxPoolGradGradV2")
def max_pool_gradient(build: BatchBuilder, node: Node, *operands: Operand) -> list[Ref]:
    return on_folded_batch(build, node, operands[:3], operands[3:])


@batching_rule("AvgPoolGrad", "AvgPool3DGrad")
def average_pool_gradient(build: BatchBuilder, node: Node, shape: Operand, gradient: Operand) -> Ref:
    return build.unfold(build.like(node, folded_shape(build, shape), build.fold(gradient)), gradient)


@batching_rule("MaxPoolWithArgmax")
def max_pool_with_argmax(build: BatchBuilder, node: Node, x: Operand, *, include_batch_in_index: bool) -> list[Ref]:
    images = build.fold(x)
    count = build.dim(images, 0)
    # The op refuses an empty batch, so that gets one blank image.
    widths = build.reshape(build.vector(0, build.calc("Sub", 1, build.calc("Minimum", count, 1)), [0] * 6), 4, 2)
    results = build.outputs(build.like(node, build.op("Pad", images, widths)))
    values, positions = (build.unfold(build.part(ref, 0, count), x) for ref in results)
    if include_batch_in_index:
        positions = build.op("FloorMod", positions, build.scalar(build.count(x.ref, 1), build.dtype_of(positions)))
    return [values, positions]
