"""Reductions and scans."""

from graphdef.ir.node import Node
from graphdef.ir.ops import traits
from graphdef.ir.refs import Ref
from graphdef.passes.batching.batching_rules._common import require_rank_within, shifted_axes
from graphdef.passes.batching.builder import BatchBuilder
from graphdef.passes.batching.operand import Operand
from graphdef.passes.batching.registry import batching_rule

_MAX_ARG_REDUCTION_RANK = 7


@batching_rule(traits.REDUCTIONS, traits.ARG_REDUCTIONS, traits.SCANS)
def along_axes(build: BatchBuilder, node: Node, x: Operand, axes: Operand) -> Ref:
    if node.op in traits.ARG_REDUCTIONS:
        require_rank_within(x, _MAX_ARG_REDUCTION_RANK)
    return build.like(node, build.batched(x), shifted_axes(build, x, axes))
