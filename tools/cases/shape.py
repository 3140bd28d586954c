"""Ops that read, compute or change shapes."""

import itertools

from cases._arrays import DTYPES, i32, i64, sample
from recording import op

from graphdef.ir import DType

SHAPES = [(), (1,), (0,), (3,), (1, 1), (2, 1), (1, 3), (2, 3), (2, 0), (1, 2, 1)]
RESHAPES = [(), (-1,), (0, -1), (-1, 3), (-1, -1), (-2, 3), (3, 2), (0, 5), (1, -1, 1), (0, -1, 2), (0, -1, 4)]


def cases():
    for shape in [(), (2, 0), (1, 3)]:
        x = sample(shape, "string")
        yield op("Rank", x)
        yield op("Shape", x, out_type=DType.int64)
        yield op("Size", x, out_type=DType.int64)
        yield op("ShapeN", [x, x.ravel()], out_type=DType.int64)
        for axis in (-4, -3, -1, 0, 2, 3, [0], [0, 1]):
            yield op("ExpandDims", x, i64(axis))
    for shape, target in itertools.product([(), (2, 3), (0,), (6, 0)], RESHAPES):
        yield op("Reshape", sample(shape), i64(target))
    for shape, axes in itertools.product(
        [(), (1, 1), (1, 2, 1), (0, 1)], [(), (0,), (-1,), (0, 0), (1,), (0, -1), (3,)]
    ):
        yield op("Squeeze", sample(shape, "string"), squeeze_dims=axes)
    for name in ("Transpose", "ConjugateTranspose"):
        for dtype in DTYPES:
            yield op(name, sample((2, 3, 1), dtype), i64([2, 0, 1]))
        for perm in [(0, 0), (-1, 0), (0, 2), (0,), (-3, 1)]:
            yield op(name, sample((2, 3), "complex64"), i32(perm))
        yield op(name, sample((), "complex64"), i32([]))
        yield op(name, sample((2,), "complex64"), i32([0]))
    for values in [[], [2, 0, 1], [0, 0], [-1, 0], [1, 2]]:
        yield op("InvertPermutation", i64(values))
    for first, second in itertools.product(SHAPES[:8], SHAPES):
        yield op("BroadcastTo", sample(first, "string"), i32(second))
        yield op("BroadcastArgs", i64(first), i64(second))
        yield op("BroadcastGradientArgs", i32(first), i32(second))
    yield op("BroadcastTo", sample((1,)), i32([-1]))
    yield from layouts()


def layouts():
    for source, target in [("NHWC", "NCHW"), ("NCHW", "NHWC"), ("HWNC", "CWHN"), ("NDHWC", "NCDHW"), ("NHWC", "NCHH")]:
        for axes in (1, [[0, -1], [2, -4]], [4], [-5]):
            yield op("DataFormatDimMap", i32(axes), src_format=source, dst_format=target)
        for shape in [(2,), (3,), (4,), (5,), (4, 2), (2, 2), (4, 3), ()]:
            yield op("DataFormatVecPermute", sample(shape, "int64"), src_format=source, dst_format=target)
