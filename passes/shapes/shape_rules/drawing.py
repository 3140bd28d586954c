"""Drawing on pictures."""

from graphdef.passes.shapes.facts import Fact
from graphdef.passes.shapes.registry import shape_rule
from graphdef.passes.shapes.shape_rules._common import Result, with_rank
from graphdef.passes.shapes.sizes import merge_size


@shape_rule("DrawBoundingBoxes", "DrawBoundingBoxesV2")
def draw_bounding_boxes(images: Fact, boxes: Fact, colors: Fact | None = None) -> Result:
    (batch, *picture), (count, _, corners) = with_rank(images, 4, "the images"), with_rank(boxes, 3, "the boxes")
    merge_size(corners, 4, "the numbers of a box and 4")
    return merge_size(batch, count, "the batch sizes"), *picture
