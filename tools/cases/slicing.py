"""Ops that cut a tensor into parts."""

import itertools

import numpy as np
from cases._arrays import DTYPES, i32, i64, sample
from recording import op

MASKS = ("begin_mask", "end_mask", "ellipsis_mask", "new_axis_mask", "shrink_axis_mask")


def random_slices(rng, count):
    for _ in range(count):
        shape = tuple(rng.choice([0, 1, 2, 3, 3, 4, 4], rng.integers(4)))
        length = rng.integers(len(shape) + 2)
        begin, end = rng.integers(-3, 3, length), rng.integers(-5, 6, length)
        strides = rng.choice([1] * 9 + [2, 2, -1, -1, -2, 0], length)
        masks = {name: int(rng.integers(16) & rng.integers(16)) * (rng.random() < 0.6) for name in MASKS}
        yield op("StridedSlice", sample(shape, rng.choice(DTYPES)), begin, end, strides, **masks)


def cases():
    yield from random_slices(np.random.default_rng(0), 400)
    yield op("StridedSlice", sample((4,)), i64([-(2**63)]), i64([2**63 - 1]), i64([3]))
    yield op("StridedSlice", sample((4,)), *(np.int16([value]) for value in (3, 0, -2)))
    yield op("StridedSlice", sample((4,)), i32([0]), i32([1, 2]), i32([1]))
    window = i32([0, 3]), i32([2, 0]), i32([1, -2])
    for dtype in DTYPES:
        yield op("StridedSliceGrad", i32([3, 4]), *window, sample((2, 2), dtype))
        yield op("TensorStridedSliceUpdate", sample((3, 4), dtype), *window, sample((2, 2), dtype))
        yield op("Slice", sample((3, 4), dtype), i64([1, 2]), i64([-1, 1]))
        yield op("Slice", sample((), dtype), i32([]), i32([]))
        yield op("Split", i32(-1), sample((2, 4), dtype), num_split=2)
        yield op("Unpack", sample((2,), dtype), num=2)
    for shape, masks in itertools.product(
        [(), (2,), (1, 2), (2, 1), (1, 2, 2), (3,), (4,)], [{}, {"shrink_axis_mask": 1}]
    ):
        yield op("StridedSliceGrad", i32([3, 4]), *window, sample(shape), **masks)
        yield op("TensorStridedSliceUpdate", sample((3, 4)), *window, sample(shape), **masks)
    for size, begin, length in itertools.product((0, 3), (-1, 0, 3, 4), (-2, -1, 0, 3)):
        yield op("Slice", sample((size,)), i32([begin]), i32([length]))
    for shape, axis, count in itertools.product([(), (4, 3), (0, 2)], (-3, -1, 0, 2), (1, 2, 3)):
        yield op("Split", i32(axis), sample(shape), num_split=count)
        yield op("Unpack", sample(shape), axis=axis, num=count)
    for sizes in [[5], [-1], [4], [2, 3], [-1, 5], [-1, 6], [-1, -1], [0, -1, 2], [7, -2], [1, 1]]:
        yield op("SplitV", sample((2, 5), "string"), i64(sizes), i32(-1), num_split=len(sizes))
    yield op("SplitV", sample((5,)), np.int8([2, 3]), i32(0), num_split=2)
    yield op("SplitV", sample((5,)), i32([2, 3]), i32(0), num_split=3)
