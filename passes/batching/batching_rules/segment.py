"""Reductions over groups of rows."""

from graphdef.ir.dtypes import DType
from graphdef.ir.node import Node
from graphdef.ir.ops import traits
from graphdef.ir.refs import Ref
from graphdef.passes.batching.batching_rules._common import offset_by_row
from graphdef.passes.batching.builder import BatchBuilder
from graphdef.passes.batching.operand import Operand
from graphdef.passes.batching.registry import batching_rule

_SPARSE = [f"SparseSegment{name}" for name in ("Sum", "Mean", "SqrtN")]


@batching_rule(*traits.SORTED_SEGMENT_REDUCTIONS, *_SPARSE)
@batching_rule(*(name + form for name in _SPARSE for form in ("WithNumSegments", "Grad")))
def shared_segments(build: BatchBuilder, node: Node, data: Operand, *grouping: Operand) -> Ref:
    """The batch axis goes last, where the op leaves it alone."""
    shared = [x.shared() for x in grouping]
    build.require_axes(data, 1)
    return build.move_axis(build.like(node, build.move_axis(data.ref, 0, -1), *shared), -1, 0)


@batching_rule(traits.UNSORTED_SEGMENT_REDUCTIONS)
def unsorted_segments(build: BatchBuilder, node: Node, data: Operand, ids: Operand, num_segments: Operand) -> Ref:
    """Each row has segments of its own."""
    count = build.cast(num_segments.shared(), DType.int32)
    totals = build.like(node, build.batched(data), offset_by_row(build, ids, count), build.product(build.size, count))
    return build.reshape_rows(totals, count, build.shape(totals, 1))
