"""Ops that hold ragged tensors in variants."""

from graphdef.passes.shapes.facts import Fact
from graphdef.passes.shapes.registry import shape_rule
from graphdef.passes.shapes.shape_rules._common import Result, first_size
from graphdef.passes.shapes.sizes import subtract


@shape_rule("RaggedTensorToVariant")
def to_variant(splits: list[Fact], values: Fact, *, batched_input: bool) -> Result:
    if not batched_input:
        return ()
    return (subtract(first_size(splits[0]), 1) if splits else first_size(values),)


@shape_rule("RaggedTensorFromVariant")
def from_variant(encoded: Fact, *, output_ragged_rank: int) -> list[Result]:
    return [*[(None,)] * output_ragged_rank, None]


@shape_rule("RaggedTensorToVariantGradient")
def ragged_to_variant_gradient(encoded: Fact, splits: Fact, shape: Fact) -> Result:
    return shape.items
