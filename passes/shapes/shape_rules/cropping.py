"""Cutting windows out of images."""

from graphdef.passes.shapes.facts import Fact
from graphdef.passes.shapes.registry import shape_rule
from graphdef.passes.shapes.shape_rules._common import Result, vector_items, with_rank
from graphdef.passes.shapes.shape_rules.resize import resize


@shape_rule("ExtractGlimpse", "ExtractGlimpseV2")
def extract_glimpse(images: Fact, size: Fact, offsets: Fact) -> Result:
    return resize(images, size)


@shape_rule("RandomCrop")
def random_crop(image: Fact, size: Fact) -> Result:
    return *vector_items(size, 2, "size"), with_rank(image, 3, "the image")[2]


@shape_rule("SampleDistortedBoundingBox", "SampleDistortedBoundingBoxV2", "StatelessSampleDistortedBoundingBox")
def sample_box(*inputs: Fact) -> list[Result]:
    return [(3,), (3,), (1, 1, 4)]
