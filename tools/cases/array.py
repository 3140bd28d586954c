"""Ops that join, pad, repeat and reorder tensors, or move blocks between their axes."""

import itertools

import numpy as np
from cases._arrays import DTYPES, i32, i64, sample
from recording import op

from graphdef.ir import Shape

MODES = ("REFLECT", "SYMMETRIC")


def cases():
    for dtype in DTYPES:
        yield from every_op(dtype)
    yield from joins()
    yield from pads()
    yield from reorderings()
    yield from blocks()


def every_op(dtype):
    x, lone = sample((2, 3), dtype), sample((), dtype)
    margins, none = i64([[1, 0], [2, 1]]), i32([]).reshape(0, 2)
    yield op("Concat", i32(-1), [x, x[:, :0], x[:, :1]])
    yield op("Pack", [x, x[::-1]], axis=-2)
    yield op("Pack", [lone, lone])
    yield op("Pad", x, margins)
    yield op("Pad", lone, none)
    yield op("PadV2", x, margins, lone)
    yield op("MirrorPad", x, margins, mode="REFLECT")
    yield op("MirrorPadGrad", sample((5,), dtype), i32([[1, 1]]), mode="SYMMETRIC")
    yield op("Tile", x, i64([2, 1]))
    yield op("Tile", lone, i32([]))
    yield op("Reverse", x, np.array([False, True]))
    yield op("ReverseV2", x, i64([-1, 0]))
    yield op("ReverseSequence", x, i32([2, 3]), seq_dim=1)
    yield op("Roll", x, i64(-4), i32(1))
    yield op("SpaceToDepth", sample((1, 2, 4, 2), dtype), block_size=2)
    yield op("DepthToSpace", sample((1, 1, 2, 8), dtype), block_size=2)
    yield op("SpaceToBatchND", x, i32([2]), i32([[1, 0]]))
    yield op("BatchToSpaceND", x, i32([2]), i32([[1, 0]]))


def joins():
    pairs = [((), ()), ((2,), (0,)), ((2, 3), (1, 3)), ((2, 3), (0, 2)), ((2, 3), (3,)), ((0, 2), (0, 2))]
    for shapes, axis in itertools.product(pairs, (-3, -1, 0, 2)):
        yield op("ConcatV2", list(map(sample, shapes)), i64(axis))
        yield op("Pack", list(map(sample, shapes)), axis=axis)
        yield op("ConcatOffset", i32(axis), list(map(i32, shapes)))
    yield op("ParallelConcat", [sample((1, 2)), sample((1, 2)) + 1], shape=Shape([2, 2]))
    for shape, multiples in [
        ((2,), [0]),
        ((0, 2), [3, 2]),
        ((2,), [-1]),
        ((2,), [1, 1]),
        ((2, 4), [1, 2]),
        ((3,), [2]),
    ]:
        yield op("Tile", sample(shape), i32(multiples))


def pads():
    for size, pair in itertools.product((0, 1, 3, 7), [(0, 0), (1, 0), (2, 2), (0, 3), (4, 0), (-1, 1)]):
        x, paddings = sample((size, 2)), i32([pair, (0, 0)])
        yield op("Pad", x, paddings)
        for mode in MODES:
            yield op("MirrorPad", x, paddings, mode=mode)
            yield op("MirrorPadGrad", x, paddings, mode=mode)
    for mode in MODES:
        yield op("MirrorPadGrad", sample((6, 7)), i64([[1, 2], [2, 1]]), mode=mode)
    yield op("Pad", sample((2,)), i32([1, 1]))
    yield op("PadV2", sample((2,)), i32([[1, 1]]), sample((2,)))


def reorderings():
    for shape, axes in itertools.product([(), (0, 2), (2, 3)], [[], [0, 0], [1, -1], [2], [-2]]):
        yield op("ReverseV2", sample(shape), i32(axes))
        yield op("Roll", sample(shape), i32([5, -1][: len(axes)]), i32(axes))
    for lengths in ([0, 2], [3, 0], [-1, 0], [1], [5, 5]):
        for seq_dim, batch_dim in [(0, 2), (1, 0), (1, 1), (-1, 0), (3, 0)]:
            yield op("ReverseSequence", sample((2, 4, 2)), i64(lengths), seq_dim=seq_dim, batch_dim=batch_dim)


def blocks():
    shapes = [(4, 2, 4, 1), (0, 2, 2, 4), (6, 3, 1, 8), (4, 2)]
    margins = [[[0, 0], [0, 0]], [[1, 0], [0, 1]], [[2, 2], [1, 1]], [[-1, 1], [0, 0]], [[9, 0], [0, 0]]]
    for shape in shapes:
        yield op("SpaceToDepth", sample(shape), block_size=2)
        yield op("DepthToSpace", sample(shape), block_size=2)
        for pairs in margins:
            yield op("SpaceToBatch", sample(shape), i64(pairs), block_size=2)
            yield op("BatchToSpace", sample(shape), i64(pairs), block_size=2)
            for block in ([1, 2], [2, 1], [0, 1]):
                yield op("SpaceToBatchND", sample(shape), i64(block), i32(pairs))
                yield op("BatchToSpaceND", sample(shape), i64(block), i32(pairs))
