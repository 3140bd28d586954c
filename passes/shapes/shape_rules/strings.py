"""Ops on strings."""

from graphdef.ir.dtypes import DType
from graphdef.passes.shapes.facts import Fact
from graphdef.passes.shapes.registry import shape_rule
from graphdef.passes.shapes.shape_rules._common import (
    Result,
    length_of,
    merged_sizes,
    scalars_or_one_sizes,
    sparse_tensor,
    with_rank,
)
from graphdef.passes.shapes.sizes import broadcast


@shape_rule("Substr")
def substr(x: Fact, pos: Fact, length: Fact) -> Result:
    return broadcast(x.sizes, merged_sizes([pos, length], "the shapes of pos and len"))


@shape_rule("StringJoin")
def string_join(inputs: list[Fact]) -> Result:
    return scalars_or_one_sizes(inputs)


@shape_rule("StringSplit", "StringSplitV2")
def string_split(x: Fact, separator: Fact) -> list[Result]:
    return [*sparse_tensor(2)[:2], Fact.of_items([length_of(x), None], DType.int64)]


@shape_rule("StringNGrams")
def ngrams(data: Fact, splits: Fact) -> list[Result]:
    return [(None,), with_rank(splits, 1, "data_splits")]
