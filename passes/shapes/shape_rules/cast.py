"""Changes of dtype."""

import re

from graphdef.ir.dtypes import DType
from graphdef.passes.shapes.facts import Fact
from graphdef.passes.shapes.registry import shape_rule
from graphdef.passes.shapes.shape_rules._common import Result, require
from graphdef.passes.shapes.sizes import conflicting


@shape_rule("Cast")
def cast(x: Fact, *, DstT: DType) -> Result:
    if x.dtype is DstT:
        return x
    if x.partial is not None:
        return Fact.of_items(x.partial, DstT, scalar=not x.sizes)
    return x.like(DstT)


@shape_rule("Bitcast")
def bitcast(x: Fact, *, T: DType, type: DType) -> Result:
    before, width = element_bytes(T), element_bytes(type)
    if before == width or x.sizes is None:
        return x.like(type) if before == width else None
    if before > width:
        return (*x.sizes, before // width)
    require(
        x.sizes and not conflicting(x.sizes[-1], width // before), f"the last axis must have size {width // before}"
    )
    return x.sizes[:-1]


def element_bytes(dtype: DType) -> int:
    """Read from the name, as NumPy lacks some types without an extra."""
    bits = re.search("[0-9]+", dtype.name)
    return max(int(bits[0]) // 8, 1) if bits else 1
