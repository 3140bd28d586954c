"""Sampling images at computed places."""

from graphdef.ir.node import Node
from graphdef.ir.refs import Ref
from graphdef.passes.batching.batching_rules._common import offset_by_row, on_folded_batch, row_dim
from graphdef.passes.batching.builder import BatchBuilder
from graphdef.passes.batching.operand import Operand
from graphdef.passes.batching.registry import batching_rule


@batching_rule("CropAndResize")
def crop_and_resize(
    build: BatchBuilder, node: Node, images: Operand, boxes: Operand, owners: Operand, size: Operand
) -> Ref:
    if images.batched:
        owners = Operand(offset_by_row(build, owners, row_dim(build, images, 0)), batched=True)
    source = build.fold(images) if images.batched else images.ref
    return build.unfold(build.like(node, source, build.fold(boxes), build.fold(owners), size.shared()), boxes)


@batching_rule("ImageProjectiveTransformV2", "ImageProjectiveTransformV3")
def transform(build: BatchBuilder, node: Node, images: Operand, transforms: Operand, *settings: Operand) -> list[Ref]:
    """One transform may serve all the images of a row."""
    shape = build.vector(build.size, row_dim(build, images, 0), row_dim(build, transforms, 1))
    each = Operand(build.op("BroadcastTo", transforms.ref, shape), batched=True)
    return on_folded_batch(build, node, [images, each], settings)
