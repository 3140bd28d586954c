"""Non-maximum suppression: choosing the best of boxes that overlap."""

import heapq
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from graphdef.interp.budgets import spend
from graphdef.interp.kernels._common import require, require_rank, scalar, zeros
from graphdef.interp.kernels._layout import require_shape
from graphdef.interp.registry import kernel
from graphdef.ir.dtypes import Array

# How much each of some candidates overlaps one chosen box, all given by index.
Overlap: TypeAlias = Callable[[Array, int], Array]

_WORK_OF_A_CHOICE, _WORK_OF_AN_OVERLAP = 20_000, 20


@kernel("NonMaxSuppression")
def suppress_v1(boxes: Array, scores: Array, most: Array, *, iou_threshold: float) -> Array:
    return suppress(boxes, scores, most, np.array(iou_threshold, np.float32))


@kernel("NonMaxSuppressionV2", "NonMaxSuppressionV3")
def suppress(
    boxes: Array, scores: Array, most: Array, iou_threshold: Array, score_threshold: Array | None = None
) -> Array:
    _require_scored_boxes(boxes, scores)
    floor = np.finfo(scores.dtype).min if score_threshold is None else scalar(score_threshold, "score_threshold")
    return _choose(_iou_of(boxes), scores, _count(most), _fraction(iou_threshold), floor)


@kernel("NonMaxSuppressionV4")
def suppress_v4(
    boxes: Array,
    scores: Array,
    most: Array,
    iou_threshold: Array,
    score_threshold: Array,
    *,
    pad_to_max_output_size: bool,
) -> tuple[Array, np.int32]:
    chosen = suppress(boxes, scores, most, iou_threshold, score_threshold)
    return _padded(chosen, int(most)) if pad_to_max_output_size else chosen, np.int32(len(chosen))


@kernel("NonMaxSuppressionV5")
def suppress_v5(
    boxes: Array,
    scores: Array,
    most: Array,
    iou_threshold: Array,
    score_threshold: Array,
    sigma: Array,
    *,
    pad_to_max_output_size: bool,
) -> tuple[Array, Array, np.int32]:
    require(scalar(sigma, "soft_nms_sigma") >= 0, "soft_nms_sigma must not be negative")
    if sigma == 0:
        chosen = suppress(boxes, scores, most, iou_threshold, score_threshold)
    else:
        _require_scored_boxes(boxes, scores)
        _fraction(iou_threshold)
        floor = scalar(score_threshold, "score_threshold")
        chosen, scores = _choose_softly(_iou_of(boxes), scores, _count(most), sigma, floor)
    size = int(most) if pad_to_max_output_size else len(chosen)
    return _padded(chosen, size), _padded(scores[chosen], size), np.int32(len(chosen))


@kernel("NonMaxSuppressionWithOverlaps")
def suppress_with_overlaps(
    overlaps: Array, scores: Array, most: Array, overlap_threshold: Array, score_threshold: Array
) -> Array:
    require_rank(scores, 1, "the scores")
    require_shape(overlaps, scores.shape * 2, "the overlaps")
    thresholds = scalar(overlap_threshold, "overlap_threshold"), scalar(score_threshold, "score_threshold")
    return _choose(lambda candidates, chosen: overlaps[candidates, chosen], scores, _count(most), *thresholds)


@kernel("CombinedNonMaxSuppression")
def suppress_by_class(
    boxes: Array,
    scores: Array,
    most_per_class: Array,
    most: Array,
    iou_threshold: Array,
    score_threshold: Array,
    *,
    pad_per_class: bool,
    clip_boxes: bool,
) -> tuple[Array, Array, Array, Array]:
    require_rank(scores, 3, "the scores")
    batch, count, classes = scores.shape
    require(boxes.shape in ((batch, count, 1, 4), (*scores.shape, 4)), "each score must have a box, or each row one")
    per_class, total = scalar(most_per_class, "max_output_size_per_class"), scalar(most, "max_total_size")
    require(per_class > 0 and total > 0, "max_output_size_per_class and max_total_size must be positive")
    thresholds = _fraction(iou_threshold), scalar(score_threshold, "score_threshold")
    size = min(total, per_class * classes) if pad_per_class else total
    best_boxes = zeros((batch, size, 4), boxes.dtype)
    best_scores, best_classes = np.zeros((2, batch, size), np.float32)
    valid = np.zeros(batch, np.int32)
    for image in range(batch if scores.size else 0):
        rows, labels = _choose_by_class(boxes[image], scores[image], min(per_class, size), *thresholds)
        order = np.argsort(-scores[image, rows, labels], kind="stable")[:size]
        rows, labels, valid[image] = rows[order], labels[order], len(order)
        best_boxes[image, : len(order)] = boxes[image, rows, labels % boxes.shape[2]]
        best_scores[image, : len(order)] = scores[image, rows, labels]
        best_classes[image, : len(order)] = labels
    return np.clip(best_boxes, 0, 1) if clip_boxes else best_boxes, best_scores, best_classes, valid


def _require_scored_boxes(boxes: Array, scores: Array) -> None:
    require_rank(scores, 1, "the scores")
    require_shape(boxes, (len(scores), 4), "the boxes")


def _count(most: Array) -> int:
    require(scalar(most, "max_output_size") >= 0, "max_output_size must not be negative")
    return int(most)


def _fraction(iou_threshold: Array) -> float:
    require(0 <= scalar(iou_threshold, "iou_threshold") <= 1, "iou_threshold must be in [0, 1]")
    return float(iou_threshold)


def _padded(values: Array, size: int) -> Array:
    result = zeros([size], values.dtype)
    result[: len(values)] = values
    return result


def _iou_of(boxes: Array) -> Overlap:
    """Intersection over union. A box may name its corners in either order, and one without area overlaps nothing."""
    corners = boxes.astype(np.float32).T
    lows, highs = np.minimum(corners[:2], corners[2:]), np.maximum(corners[:2], corners[2:])
    areas = (highs[0] - lows[0]) * (highs[1] - lows[1])

    def overlap(candidates: Array, chosen: int) -> Array:
        low = np.maximum(lows.take(candidates, axis=1), lows[:, chosen, None])
        high = np.minimum(highs.take(candidates, axis=1), highs[:, chosen, None])
        height, width = np.maximum(high - low, 0)
        shared = height * width
        return np.where(shared > 0, shared / (areas[candidates] + areas[chosen] - shared), 0)

    return overlap


def _choose(overlap: Overlap, scores: Array, most: int, threshold: float, floor: Any) -> Array:
    """Take the best candidate, drop those that overlap it by more than the threshold, and repeat."""
    candidates = np.flatnonzero(scores > floor)
    candidates = candidates[np.argsort(-scores[candidates], kind="stable")]
    chosen: list[int] = []
    while len(candidates) and len(chosen) < most:
        spend(_WORK_OF_A_CHOICE + _WORK_OF_AN_OVERLAP * len(candidates))
        chosen.append(candidates[0])
        rest = candidates[1:]
        candidates = rest[overlap(rest, chosen[-1]).astype(scores.dtype, copy=False) <= threshold]
    return np.array(chosen, np.int32)


def _choose_softly(overlap: Overlap, scores: Array, most: int, sigma: Array, floor: float) -> tuple[Array, Array]:
    """Each choice lowers the scores of the boxes that overlap it. Also gives the scores at the time of choosing."""
    current, at_choice = scores.copy(), scores.copy()
    candidates = np.flatnonzero(scores > floor)
    queue = sorted(zip((-scores[candidates]).tolist(), candidates.tolist(), strict=True))
    chosen: list[int] = []
    while queue and len(chosen) < most:
        negated_score, index = heapq.heappop(queue)
        if current[index] == -negated_score:
            spend(_WORK_OF_A_CHOICE + _WORK_OF_AN_OVERLAP * len(candidates))
            chosen.append(index)
            at_choice[index] = current[index]
            shared = overlap(candidates, index).astype(scores.dtype, copy=False)
            current[candidates] *= np.exp(-0.5 / sigma * shared * shared)
        elif current[index] > floor:
            heapq.heappush(queue, (-float(current[index]), index))
    return np.array(chosen, np.int32), at_choice


def _choose_by_class(boxes: Array, scores: Array, most: int, threshold: float, floor: float) -> tuple[Array, Array]:
    """The rows and the classes of the boxes that each class chooses in one image."""
    shared = _iou_of(boxes[:, 0]) if boxes.shape[1] == 1 else None
    chosen = [
        _choose(shared or _iou_of(boxes[:, label]), scores[:, label], most, threshold, floor)
        for label in range(scores.shape[1])
    ]
    return np.concatenate(chosen), np.repeat(np.arange(len(chosen)), list(map(len, chosen)))
