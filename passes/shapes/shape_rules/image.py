"""Colour spaces and colour adjustments."""

from graphdef.passes.shapes.facts import Fact
from graphdef.passes.shapes.registry import shape_rule
from graphdef.passes.shapes.shape_rules._common import Result, at_least, shape_like
from graphdef.passes.shapes.sizes import merge_size


@shape_rule("RGBToHSV", "HSVToRGB", "AdjustHue", "AdjustSaturation")
def recolour(images: Fact, amount: Fact | None = None) -> Result:
    sizes = at_least(images, 1 if amount is None else 3, "the images")
    return sizes and (*sizes[:-1], merge_size(sizes[-1], 3, "the numbers of channels and of colours"))


@shape_rule("AdjustContrast", "AdjustContrastv2")
def adjust_contrast(images: Fact, *others: Fact) -> Result:
    at_least(images, 3, "the images")
    return shape_like(images)
