"""Sampling images at boxes and through transforms."""

from graphdef.passes.shapes.facts import Fact
from graphdef.passes.shapes.registry import shape_rule
from graphdef.passes.shapes.shape_rules._common import Result, first_size, vector_items, with_rank
from graphdef.passes.shapes.shape_rules.resize import resize


@shape_rule("CropAndResize")
def crop_and_resize(images: Fact, boxes: Fact, box_ind: Fact, crop_size: Fact) -> Result:
    count = first_size(boxes)
    count = first_size(box_ind) if count is None or isinstance(first_size(box_ind), int) else count
    return (count, *vector_items(crop_size, 2, "crop_size"), with_rank(images, 4, "the images")[3])


@shape_rule("CropAndResizeGradImage")
def crop_gradient_for_images(gradient: Fact, boxes: Fact, box_ind: Fact, image_size: Fact) -> Result:
    return vector_items(image_size, 4, "image_size")


@shape_rule("CropAndResizeGradBoxes")
def crop_gradient_for_boxes(gradient: Fact, images: Fact, boxes: Fact, box_ind: Fact) -> Result:
    return first_size(boxes), 4


@shape_rule("ImageProjectiveTransformV2", "ImageProjectiveTransformV3")
def transform(images: Fact, transforms: Fact, output_shape: Fact, fill_value: Fact | None = None) -> Result:
    return resize(images, output_shape)
