"""Greyscale dilation."""

from graphdef.ir.node import Node
from graphdef.ir.refs import Ref
from graphdef.passes.batching.batching_rules._common import into_channels, on_folded_batch, out_of_channels, row_dim
from graphdef.passes.batching.builder import BatchBuilder
from graphdef.passes.batching.operand import Operand
from graphdef.passes.batching.registry import batching_rule


@batching_rule("Dilation2D")
def dilate(build: BatchBuilder, node: Node, x: Operand, filters: Operand) -> Ref | list[Ref]:
    if not filters.batched:
        return on_folded_batch(build, node, [x], [filters])
    result = build.like(node, into_channels(build, x, 3), into_channels(build, filters, 2))
    return out_of_channels(build, result, 3, row_dim(build, x, 3))
