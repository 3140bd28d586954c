"""Ops that find, rank and tell apart values."""

import itertools

import numpy as np
from cases._arrays import DTYPES, NUMBERS, SPECIAL, f32, i32, i64, sample
from recording import op

from graphdef.ir import DType


def cases():
    for dtype in DTYPES:
        x = sample((3,), dtype)[[2, 0, 2, 1, 0]]
        yield op("Where", x)
        yield op("Unique", x)
        yield op("UniqueWithCounts", x, out_idx=DType.int64)
        yield op("UniqueWithCountsV2", np.stack([x, x[::-1]]), i32([-1]))
        yield op("ListDiff", x, x[1:2], out_idx=DType.int64)
    for x in (SPECIAL, f32([]), f32(1), f32(0), sample((2, 0))):
        yield op("Where", x)
        yield op("UniqueWithCounts", x)
        yield op("ListDiff", x, SPECIAL[:3])
        yield op("Bucketize", x, boundaries=[-1.0, 0.0, 0.0, 1.0])
    for shape, axis in itertools.product([(4,), (4, 2), (0, 2), (2, 0)], [[], [0], [1], [2], [0, 1]]):
        yield op("UniqueV2", sample(shape) % 2, i64(axis))
    yield op("UniqueWithCountsV2", SPECIAL.reshape(8, 1), i32([0]))
    yield op("Bucketize", i64([2**24, 2**24 + 3]), boundaries=[2.0**24 + 4])
    yield op("Bucketize", np.float64([0.1, 0.2]), boundaries=[0.1])
    yield op("Bucketize", f32([1]), boundaries=[2.0, 1.0])
    yield op("Bucketize", f32([1]), boundaries=[])
    yield from rankings()
    yield from bounds()


def rankings():
    for dtype in NUMBERS[:-1]:
        x = (sample((2, 40), "int32") % 9).astype(DType.of(dtype).numpy)
        for k in (1, 3, 12, 40):
            yield op("TopKV2", x, i32(k))
        yield op("NthElement", x, i32(7), reverse=True)
    for shape, k in itertools.product([(), (3,), (0, 3), (2, 0)], (-1, 0, 2, 4)):
        yield op("TopKV2", sample(shape), i64(k), index_type=DType.int64)
        yield op("NthElement", sample(shape), i32(k))
    yield op("TopKV2", i32([-(2**31), 0, 2**31 - 1]), np.int16(3), index_type=DType.int16)
    yield op("TopKV2", f32([0, -np.inf, -0.0, np.inf]), i32(3))
    predictions = f32([[1, 2, 2], [3, 1, np.nan], [np.inf, 0, 1], [5, 4, -np.inf], [1, 2, 3]])
    for targets, k in itertools.product([[1, 0, 0, 0, 0], [0, 2, 2, 1, 3], [-1, 1, 1, 2, 1], [0]], (0, 1, 2, 9)):
        yield op("InTopK", predictions, i32(targets), k=k)
        yield op("InTopKV2", predictions, i64(targets), i64(k))


def bounds():
    for name in ("LowerBound", "UpperBound"):
        for dtype in NUMBERS[:-1]:
            x = sample((2, 5), dtype)
            yield op(name, np.sort(x)[:, [0, 1, 1, 2, 4]], x, out_type=DType.int64)
        yield op(name, np.sort(SPECIAL)[None], SPECIAL[None])
        yield op(name, sample((1, 7)), sample((1, 9)))
        for first, second in [((2, 0), (2, 2)), ((2, 2), (2, 0)), ((2, 2), (1, 2)), ((2,), (2,))]:
            yield op(name, np.sort(sample(first)), sample(second))
