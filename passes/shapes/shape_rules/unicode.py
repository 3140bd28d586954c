"""Conversions between strings and code points."""

from graphdef.passes.shapes.facts import Fact
from graphdef.passes.shapes.registry import shape_rule
from graphdef.passes.shapes.shape_rules._common import Result, length_of, shape_like
from graphdef.passes.shapes.sizes import add, fresh_symbol, product, subtract


@shape_rule("UnicodeDecode", "UnicodeDecodeWithOffsets")
def decode(x: Fact, *, op: str) -> list[Result]:
    characters = (fresh_symbol(),)
    return [(add(product(x.sizes), 1),), characters, *[characters] * op.endswith("Offsets")]


@shape_rule("UnicodeTranscode", "UnicodeScript")
def transcode(x: Fact) -> Result:
    return shape_like(x)


@shape_rule("UnicodeEncode")
def encode(values: Fact, splits: Fact) -> Result:
    return (subtract(length_of(splits, "input_splits"), 1),)
