"""Fractional pooling, glimpses, and resizing and normalising quantised images."""

import itertools

import numpy as np
from cases._arrays import f32, i32, i64, sample
from recording import Fed, op

BOTH = (False, True)


def fractional_pools():
    x = sample((2, 9, 7, 2))
    for name, pseudo_random, overlapping in itertools.product(("FractionalMaxPool", "FractionalAvgPool"), BOTH, BOTH):
        options = {"pseudo_random": pseudo_random, "overlapping": overlapping, "deterministic": True, "seed": 3}
        for ratio in [1, 1.4, 1.7, 1], [1, 3, 1, 1], [1, 10, 1, 1]:
            yield op(name, x, pooling_ratio=list(map(float, ratio)), **options)
        yield op(name, x.astype(np.int32) - 50, pooling_ratio=[1.0, 2.5, 2.5, 1.0], seed2=9, **options)
    rows, columns, gradient = i64([0, 2, 5, 9]), i64([0, 3, 7]), sample((2, 3, 2, 2))
    for overlapping in BOTH:
        spans = [[slice(a, b + overlapping) for a, b in itertools.pairwise(bounds)] for bounds in (rows, columns)]
        pooled = np.stack([x[:, down, across].max((1, 2)) for down, across in itertools.product(*spans)], 1)
        yield op(
            "FractionalMaxPoolGrad", x, pooled.reshape(gradient.shape), gradient, rows, columns, overlapping=overlapping
        )
        yield op("FractionalAvgPoolGrad", i64(x.shape), gradient, rows, columns, overlapping=overlapping)


def glimpses():
    x, size = sample((3, 7, 8, 2)), i32([3, 4])
    for name, centered, normalized in itertools.product(("ExtractGlimpse", "ExtractGlimpseV2"), BOTH, BOTH):
        options = {"centered": centered, "normalized": normalized, "noise": "zero", "uniform_noise": False}
        for offsets in [[0, 0], [0.3, -0.6], [1, 0.9]], [[2, 3], [-2.5, 1], [40, 0]]:
            yield op(name, x, size, f32(offsets), **options)
    yield op("ExtractGlimpseV2", x, size, np.zeros((3, 2), np.float32))
    yield op("ExtractGlimpseV2", x, size, np.zeros((3, 2), np.float32), noise="zero")
    yield op("ExtractGlimpseV2", x, size, np.zeros((2, 2), np.float32))


def quantized():
    codes = sample((2, 4, 5, 2), "int64") * 2
    for (align, half), size in itertools.product([(False, False), (True, False), (False, True)], ([7, 8], [2, 3])):
        for x in Fed(codes, "quint8"), Fed(codes * 1000 - 99_999, "qint32"), f32(codes):
            yield op("QuantizedResizeBilinear", x, i32(size), -1.0, 2.0, align_corners=align, half_pixel_centers=half)
    for options in {}, {"output_range_given": True, "given_y_min": -1.0, "given_y_max": 1.5}, {"min_separation": 9.0}:
        yield op("QuantizedInstanceNorm", Fed(codes, "quint8"), -1.0, 2.0, **options)
    yield op("QuantizedInstanceNorm", Fed(codes, "quint8"), 1.0, 1.0)


def cases():
    for family in fractional_pools, glimpses, quantized:
        yield from family()
