"""Reductions and scans along axes."""

import itertools

import numpy as np
from cases._numbers import FLOATS, INTEGERS, NUMBERS, REAL, array, edges, sample
from recording import op

DTYPES = {"Sum": NUMBERS, "Prod": NUMBERS, "Mean": NUMBERS, "EuclideanNorm": NUMBERS, "Max": REAL, "Min": REAL}
AXES = [([], []), ([], 0), ([3], []), ([2, 3], [0, -2]), ([2, 3], 2), ([2, 3], [[0], [1]]), ([2, 3, 2], [-1, 0])]


def edge_pairs(dtype):
    return np.array(list(itertools.product(edges(dtype), repeat=2)))


def cases():
    for name, dtypes in {**DTYPES, "All": ["bool"], "Any": ["bool"]}.items():
        for dtype in dtypes:
            yield op(name, sample([2, 3], dtype), -1)
            yield op(name, sample([0, 2], dtype), np.int64(0), keep_dims=True)
            yield op(name, sample([3], dtype), 0)
        yield from (op(name, sample(shape, dtypes[0]), array(axes, "int32")) for shape, axes in AXES)
    for name, dtype in itertools.product(DTYPES, ("float16", "float32", "int8", "uint8", "int32", "int64")):
        if name != "EuclideanNorm" or dtype in FLOATS:
            yield op(name, edge_pairs(dtype), 1)
    for dtype in INTEGERS:
        yield op("Mean", np.full(300, 100, dtype), 0)
    yield from searches()
    yield from scans()


def searches():
    for name in ("ArgMax", "ArgMin"):
        yield from (op(name, edge_pairs(dtype), -1) for dtype in [*REAL, "bool"])
        for output_type in ("int16", "uint16", "int32") if name == "ArgMax" else ["int32"]:
            yield op(name, sample([2, 3, 4]), np.int64(1), output_type=output_type)
        for shape, axis in (([], 0), ([3], 0), ([3], 1), ([3], [0]), ([0, 2], 0), ([0, 2], 1)):
            yield op(name, sample(shape), axis)


def scans():
    for name, dtypes in {"Cumsum": NUMBERS, "Cumprod": NUMBERS, "CumulativeLogsumexp": FLOATS}.items():
        yield from (op(name, sample([2, 3], dtype), -1) for dtype in dtypes)
        # What a NaN does to TensorFlow's logarithm of a sum depends on where it stands.
        pairs = edge_pairs("float32")
        pairs = pairs[~np.isnan(pairs).any(axis=1)] if name == "CumulativeLogsumexp" else pairs
        for exclusive, reverse in itertools.product((False, True), repeat=2):
            yield op(name, sample([2, 3, 2]), np.int64(1), exclusive=exclusive, reverse=reverse)
            yield op(name, pairs, 1, exclusive=exclusive, reverse=reverse)
        for shape, axis in (([], 0), ([1], 0), ([3], 1), ([3], [0]), ([0, 2], 0), ([0, 2], 1)):
            yield op(name, sample(shape), axis, exclusive=True)
