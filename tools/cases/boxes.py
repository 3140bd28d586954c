"""Non-maximum suppression."""

import itertools

import numpy as np
from cases._signals import Signals
from recording import op

make = Signals(6)


def cases():
    for family in (single, edges, combined):
        yield from family()


def single():
    for most, threshold, dtype in itertools.product([0, 4, 30], [0.0, 0.25, 1.0], [np.float32, np.float16]):
        boxes, scores = make.unit(20, 4, dtype=dtype), make(20, dtype=dtype)
        boxes[1] = boxes[0]
        limits, padded = (dtype(threshold), dtype(-1)), {"pad_to_max_output_size": make.pick(True, False)}
        yield op("NonMaxSuppressionV2", boxes, scores, most, limits[0])
        yield op("NonMaxSuppressionV3", boxes, scores, most, *limits)
        yield op("NonMaxSuppressionV4", boxes, scores, most, *limits, **padded)
        for sigma in 0.0, 0.25:
            yield op("NonMaxSuppressionV5", boxes, scores, most, *limits, dtype(sigma), **padded)
        if dtype is np.float32:
            yield op("NonMaxSuppression", boxes, scores, most, iou_threshold=threshold)
            yield op("NonMaxSuppressionWithOverlaps", make.unit(20, 20) / 2, scores, most, *limits)


def edges():
    boxes, scores = make.unit(12, 4), make.unit(12)
    yield op("NonMaxSuppressionV2", boxes, np.array([np.nan, -np.inf, np.inf, 0] * 3, np.float32), 12, 0.5)
    yield op("NonMaxSuppressionV2", boxes.round(), np.ones(12, np.float32), 12, 0.5)
    yield op("NonMaxSuppressionV3", boxes[:0], scores[:0], 3, 0.5, 0.0)
    yield op("NonMaxSuppressionV3", boxes, scores, -1, 0.5, 0.0)
    yield op("NonMaxSuppressionV3", boxes, scores, 3, 1.5, 0.0)
    yield op("NonMaxSuppressionV3", boxes, scores[1:], 3, 0.5, 0.0)
    yield op("NonMaxSuppressionV5", boxes, scores, 3, 0.5, 0.0, -1.0)
    yield op("NonMaxSuppressionWithOverlaps", boxes, scores, 3, 0.5, 0.0)


def combined():
    for per_box, pad, clip, most in itertools.product([1, 3], [True, False], [True, False], [4, 12]):
        scores = (make.rng.permutation(48).reshape(2, 8, 3) / 64).astype(np.float32)
        attrs = {"pad_per_class": pad, "clip_boxes": clip}
        yield op("CombinedNonMaxSuppression", make(2, 8, per_box, 4), scores, 3, most, 0.25, 0.125, **attrs)
    yield op("CombinedNonMaxSuppression", make(1, 2, 1, 4), make.unit(1, 2, 2), 5, 20, 0.5, 0.0, pad_per_class=True)
    yield op("CombinedNonMaxSuppression", make(1, 0, 1, 4), make(1, 0, 2), 2, 2, 0.5, 0.0)
    yield op("CombinedNonMaxSuppression", make(1, 3, 2, 4), make(1, 3, 3), 2, 2, 0.5, 0.0)
    yield op("CombinedNonMaxSuppression", make(1, 3, 1, 4), make(1, 3, 3), 2, 0, 0.5, 0.0)
