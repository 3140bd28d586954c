"""Non-maximum suppression: choosing the best of boxes that overlap."""

import numpy as np

from graphdef.ir.dtypes import DType
from graphdef.targets.onnx.builder import OnnxBuilder, Value
from graphdef.targets.onnx.converters._common import (
    any_of,
    arange,
    clip,
    count_of,
    equal,
    expand,
    finite_limits,
    flatten,
    larger,
    length,
    pad,
    part,
    reduce,
    reshape,
    size,
    sizes,
    smaller,
    take,
    tensor,
    unsqueeze,
    vector,
    where,
)
from graphdef.targets.onnx.converters._flow import choose, repeat
from graphdef.targets.onnx.converters._formulas import exp
from graphdef.targets.onnx.converters._scatter import scatter_rows
from graphdef.targets.onnx.converters.search import largest
from graphdef.targets.onnx.registry import converter


def _chosen(boxes: Value, scores: Value, most: Value, overlap: Value, floor: Value | None) -> Value:
    """A row of the image, the class and the box for each choice."""
    build = boxes.build
    floor = build.const(finite_limits(DType.float32)[0]) if floor is None else floor
    limits = vector(build, most), flatten(overlap), flatten(floor)
    return build.op("NonMaxSuppression", boxes, scores, *limits)


@converter("NonMaxSuppressionV2", "NonMaxSuppressionV3")
def suppress(
    build: OnnxBuilder, boxes: Value, scores: Value, most: Value, overlap: Value, floor: Value | None = None
) -> Value:
    return take(_chosen(unsqueeze(boxes, 0), unsqueeze(scores, 0, 1), most, overlap, floor), 2, 1)


@converter("NonMaxSuppression")
def suppress_v1(build: OnnxBuilder, boxes: Value, scores: Value, most: Value, *, iou_threshold: float) -> Value:
    return suppress(build, boxes, scores, most, build.const(iou_threshold))


def _counted(results: list[Value], most: Value, is_padded: bool) -> list[Value]:
    count = size(results[0], 0)
    return [
        *[pad(each, [(0, length(most) - count)]) if is_padded else each for each in results],
        tensor(most.build, count),
    ]


@converter("NonMaxSuppressionV4")
def suppress_v4(build: OnnxBuilder, *inputs: Value, pad_to_max_output_size: bool) -> list[Value]:
    return _counted([suppress(build, *inputs)], inputs[2], pad_to_max_output_size)


@converter("NonMaxSuppressionV5")
def suppress_v5(build: OnnxBuilder, *inputs: Value, pad_to_max_output_size: bool) -> list[Value]:
    boxes, scores, most, overlap, floor, sigma = inputs

    def hard() -> list[Value]:
        chosen = suppress(build, boxes, scores, most, overlap, floor)
        return [chosen, take(scores, chosen)]

    is_hard = equal(sigma, 0) if sigma.value is None else build.const(sigma.value == 0)
    results = choose(is_hard, hard, lambda: _choose_softly(boxes, scores, most, floor, sigma))
    return _counted(results, most, pad_to_max_output_size)


def _choose_softly(boxes: Value, scores: Value, most: Value, floor: Value, sigma: Value) -> list[Value]:
    """Each choice lowers the scores of the boxes that overlap it. A box moves in the queue only when it is first."""
    build, corners = boxes.build, (part(boxes, 1, 0, 2), part(boxes, 1, 2))
    lows, highs = smaller(*corners), larger(*corners)
    areas, numbers = reduce("ReduceProd", highs - lows, [1]), arange(build, size(scores, 0))

    def step(_: Value, current: Value, queued: Value, is_open: Value, left: Value) -> list[Value]:
        best = build.op("ArgMax", where(is_open, queued, -np.inf), keepdims=0)
        score, is_best = take(current, best), equal(numbers, best)
        is_chosen = equal(score, take(queued, best))
        sides = larger(smaller(highs, take(highs, best)) - larger(lows, take(lows, best)), 0)
        shared = reduce("ReduceProd", sides, [1])
        overlap = where(shared > 0, shared / (areas + take(areas, best) - shared), 0)
        lowered = where(is_chosen, current * exp(-0.5 / sigma * overlap * overlap), current)
        is_open, left = is_open & ~(is_best & (is_chosen | ~(score > floor))), left - is_chosen.cast(DType.int64)
        return [
            any_of(is_open) & (left > 0),
            lowered,
            where(is_best, score, queued),
            is_open,
            left,
            is_chosen,
            best,
            score,
        ]

    start = [scores, scores, scores > floor, tensor(build, length(most))]
    is_chosen, *found = repeat(build, None, start, step, condition=any_of(start[2]) & (start[3] > 0))[4:]
    return [build.op("Compress", reshape(each, [-1]), reshape(is_chosen, [-1]), axis=0) for each in found]


@converter("CombinedNonMaxSuppression")
def suppress_by_class(build: OnnxBuilder, *inputs: Value, pad_per_class: bool, clip_boxes: bool) -> list[Value]:
    boxes, scores, per_class, most, overlap, floor = inputs
    batch, count, classes = sizes(scores.with_shape((None,) * 3))
    total = smaller(length(most), length(per_class) * classes) if pad_per_class else length(most)
    # Each class of each image is suppressed by itself.
    boxes = reshape(expand(boxes, [batch, count, classes, 4]).transpose([0, 2, 1, 3]), [batch * classes, count, 4])
    scores = reshape(scores.transpose([0, 2, 1]), [batch * classes, 1, count])
    chosen = _chosen(boxes, scores, per_class, overlap, floor)
    places = take(chosen, 0, 1) * count + take(chosen, 2, 1)
    kept = scatter_rows(expand(build.const(-np.inf), [count_of(scores)]), places, take(flatten(scores), places))
    best, order = largest(pad(reshape(kept, [batch, classes * count]), [(0, 0), (0, total)], -np.inf), total)
    is_valid = best > -np.inf
    order = where(is_valid, order, 0)
    found = take(reshape(boxes, [count_of(scores), 4]), order + unsqueeze(arange(build, batch) * classes * count, 1))
    found = where(unsqueeze(is_valid, 2), clip(found, 0, 1) if clip_boxes else found, 0)
    return [
        found,
        where(is_valid, best, 0),
        order // larger(count, 1),
        reduce("ReduceSum", is_valid.cast(DType.int32), [1]),
    ]
