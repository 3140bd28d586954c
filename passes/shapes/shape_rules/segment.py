"""Reductions over groups of rows."""

from graphdef.ir.ops import traits
from graphdef.ir.ops.traits import SPARSE_SEGMENT_REDUCTIONS
from graphdef.passes.shapes.facts import Fact
from graphdef.passes.shapes.registry import shape_rule
from graphdef.passes.shapes.shape_rules._common import Result, after, concatenated, integers, length_of, lone_size
from graphdef.passes.shapes.sizes import Size, fresh_symbol


def _sorted_count(ids: Fact) -> Size:
    length_of(ids, "segment_ids")
    known = integers(ids)
    return None if known is None else max(known, default=-1) + 1


@shape_rule(traits.SORTED_SEGMENT_REDUCTIONS)
def segment(data: Fact, ids: Fact) -> Result:
    return concatenated((_sorted_count(ids),), after(data, 1))


@shape_rule(*traits.UNSORTED_SEGMENT_REDUCTIONS, "UnsortedSegmentJoin")
@shape_rule("SegmentSumV2", "SegmentProdV2", "SegmentMaxV2", "SegmentMinV2")
def unsorted_segment(data: Fact, ids: Fact, num_segments: Fact) -> Result:
    return concatenated((lone_size(num_segments),), after(data, ids.rank))


@shape_rule(
    *SPARSE_SEGMENT_REDUCTIONS,
    *(op + suffix for op in SPARSE_SEGMENT_REDUCTIONS for suffix in ("WithNumSegments", "Grad")),
)
def sparse_segment(data: Fact, indices: Fact, ids: Fact, count: Fact | None = None) -> Result:
    return concatenated((_sorted_count(ids) if count is None else lone_size(count),), after(data, 1))


@shape_rule(*(f"{op}GradV2" for op in SPARSE_SEGMENT_REDUCTIONS))
def sparse_segment_sparse_gradient(gradient: Fact, *others: Fact) -> list[Result]:
    used = (fresh_symbol(),)
    return [concatenated(used, after(gradient, 1)), used]
