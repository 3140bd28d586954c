"""Ops that read tensors from strings."""

from graphdef.ir.dtypes import DType
from graphdef.passes.shapes.facts import Fact
from graphdef.passes.shapes.registry import shape_rule
from graphdef.passes.shapes.shape_rules._common import Result, concatenated, lone_size, shape_like
from graphdef.passes.shapes.shape_rules.cast import element_bytes
from graphdef.passes.shapes.sizes import divide


@shape_rule("DecodeRaw")
def decode_raw(data: Fact) -> Result:
    return concatenated(data.sizes, (None,))


@shape_rule("DecodePaddedRaw")
def decode_padded_raw(data: Fact, fixed_length: Fact, *, out_type: DType) -> Result:
    return concatenated(data.sizes, (divide(lone_size(fixed_length), element_bytes(out_type)),))


@shape_rule("DecodeCSV")
def decode_csv(records: Fact, defaults: list[Fact]) -> list[Result]:
    return [shape_like(records)] * len(defaults)
