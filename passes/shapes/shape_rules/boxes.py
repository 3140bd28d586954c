"""Non-maximum suppression."""

from graphdef.passes.shapes.facts import Fact
from graphdef.passes.shapes.registry import shape_rule
from graphdef.passes.shapes.shape_rules._common import Result, length_of, lone_size, with_rank
from graphdef.passes.shapes.sizes import fresh_symbol, merge_size, multiply, smaller


@shape_rule("NonMaxSuppression", "NonMaxSuppressionV2", "NonMaxSuppressionV3", "NonMaxSuppressionWithOverlaps")
def suppress(boxes: Fact, scores: Fact, *limits: Fact) -> Result:
    merge_size(with_rank(boxes, 2, "the boxes")[0], length_of(scores, "the scores"), "the numbers of boxes and scores")
    return (None,)


@shape_rule("NonMaxSuppressionV4", "NonMaxSuppressionV5")
def suppress_and_pad(
    boxes: Fact, scores: Fact, most: Fact, *thresholds: Fact, pad_to_max_output_size: bool, op: str
) -> list[Result]:
    suppress(boxes, scores)
    count = lone_size(most) if pad_to_max_output_size else None
    chosen = (fresh_symbol() if count is None else count,)
    return [chosen, ()] if op.endswith("V4") else [chosen, chosen, ()]


@shape_rule("CombinedNonMaxSuppression")
def suppress_by_class(
    boxes: Fact, scores: Fact, most_per_class: Fact, most: Fact, *thresholds: Fact, pad_per_class: bool
) -> list[Result]:
    batch, _, classes = with_rank(scores, 3, "the scores")
    batch = merge_size(batch, with_rank(boxes, 4, "the boxes")[0], "the batch sizes")
    count = lone_size(most)
    if pad_per_class:
        count = smaller(count, multiply(lone_size(most_per_class), classes))
    return [(batch, count, 4), (batch, count), (batch, count), (batch,)]
