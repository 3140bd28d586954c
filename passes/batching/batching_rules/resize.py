"""Resizing images."""

from graphdef.ir.node import Node
from graphdef.ir.ops import traits
from graphdef.ir.refs import Ref
from graphdef.passes.batching.batching_rules._common import on_folded_batch
from graphdef.passes.batching.builder import BatchBuilder
from graphdef.passes.batching.operand import Operand
from graphdef.passes.batching.registry import batching_rule


@batching_rule(traits.RESIZES, "ResizeNearestNeighborGrad", "ScaleAndTranslate")
def resize(build: BatchBuilder, node: Node, images: Operand, *settings: Operand) -> list[Ref]:
    return on_folded_batch(build, node, [images], settings)


@batching_rule("ResizeBilinearGrad", "ResizeBicubicGrad", "ScaleAndTranslateGrad")
def resize_gradient(build: BatchBuilder, node: Node, *operands: Operand) -> list[Ref]:
    return on_folded_batch(build, node, operands[:2], operands[2:])
