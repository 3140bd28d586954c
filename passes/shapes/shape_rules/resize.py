"""Resizing batches of images, and the gradients of that."""

from graphdef.ir.ops import traits
from graphdef.passes.shapes.facts import Fact
from graphdef.passes.shapes.registry import shape_rule
from graphdef.passes.shapes.shape_rules._common import Result, vector_items, with_rank
from graphdef.passes.shapes.sizes import Sizes


@shape_rule(traits.RESIZES, "ResizeNearestNeighborGrad", "ScaleAndTranslate")
def resize(images: Fact, size: Fact, *others: Fact) -> Sizes:
    batch, _, _, channels = with_rank(images, 4, "the images")
    return (batch, *vector_items(size, 2, "size"), channels)


@shape_rule("ResizeBilinearGrad", "ResizeBicubicGrad", "ScaleAndTranslateGrad")
def resize_gradient(gradient: Fact, images: Fact, *others: Fact) -> Result:
    return with_rank(images, 4, "the original images")
