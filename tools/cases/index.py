"""Ops that read or write a tensor at indices that another tensor holds."""

import itertools

import numpy as np
from cases._arrays import DTYPES, SPECIAL, f32, i32, i64, sample
from recording import op

SCATTERS = [f"TensorScatter{kind}" for kind in ("Update", "Add", "Sub", "Min", "Max")] + ["ScatterNdNonAliasingAdd"]


def cases():
    for dtype in DTYPES:
        yield from every_op(dtype)
    yield from gathers()
    yield from scatters()
    yield from partitions()
    for indices, depth, axis in itertools.product([1, [[0, -1], [2, 5]], []], (-1, 0, 3), (-2, -1, 0, 1, 3)):
        yield op("OneHot", i32(indices), i32(depth), f32(np.nan), f32(-0.0), axis=axis)
    yield op("OneHot", np.uint8([255, 3]), i32(260), np.int8(1), np.int8(0))
    for indices, dims in itertools.product([5, [0, 11], [12], [-5], []], [[3, 4], [12], [2, 3, 2], [0, 3], [-3, -4]]):
        yield op("UnravelIndex", i32(indices), i32(dims))


def every_op(dtype):
    x, lone = sample((3, 2), dtype), sample((), dtype)
    yield op("Gather", x[:, 0], i64(2))
    yield op("GatherV2", x, np.int16([[1], [0]]), i64(-1))
    yield op("GatherV2", x, i32([1, 0, 1]), i32(1), batch_dims=1)
    yield op("GatherNd", x, i64([2, 1]))
    yield op("GatherNd", x, i32([[2], [3], [-1]]), bad_indices_policy="IGNORE")
    yield op("ScatterNd", i32([[1], [1], [3]]), x, i32([4, 2]))
    for name in SCATTERS:
        yield op(name, x, i64([[2, 0], [0, 1], [2, 0]]), sample((3,), dtype))
    for name in ("InplaceUpdate", "InplaceAdd", "InplaceSub"):
        yield op(name, x, i32([-1, 3, 2]), x[::-1])
    yield op("OneHot", i64([1, 0]), i32(2), lone, x[1, 0, ...])
    yield op("DynamicPartition", x, i32([2, 0, 2]), num_partitions=3)
    yield op("DynamicStitch", [i32([1, 0, 2]), i32(1)], [x, x[2]])


def gathers():
    for shape, indices, axis in itertools.product([(), (0, 2), (2, 0), (2, 3)], [1, [], [2], [-1]], (0, -1, 2)):
        yield op("GatherV2", sample(shape), i32(indices), i32(axis))
    for shape, axis, batch_dims in itertools.product(
        [(2,), (2, 3), (2, 3, 2), (3, 1), (2, 0)], (0, 1, 2, -1), (1, 2, -1, -3)
    ):
        yield op("GatherV2", sample((2, 3, 4, 2)), sample(shape, "int32") % 2, i32(axis), batch_dims=batch_dims)
    yield op("GatherV2", sample((2, 3)), i32([0, 3]), i32(1), batch_dims=1)
    for shape, index_shape in itertools.product(
        [(), (2, 3), (0, 2), (2, 0)], [(), (0,), (1,), (2, 0), (0, 2), (2, 1, 2), (3,)]
    ):
        yield op("GatherNd", sample(shape), sample(index_shape, "int32") % 2)
    for policy in ("", "DEFAULT", "ERROR", "ignore"):
        yield op("GatherNd", sample((2, 3)), i32([[0, 3]]), bad_indices_policy=policy)


def scatters():
    targets = [(3,), (3, 2), (0, 2)]
    index_shapes = [(1,), (2,), (2, 1), (0, 1), (2, 0), (2, 2), (1, 2, 1)]
    for target, index_shape, shape in itertools.product(
        targets, index_shapes, [(), (1,), (2,), (0,), (0, 2), (2, 2), (1, 2), (2, 3)]
    ):
        indices = sample(index_shape, "int32") % 2
        yield op("ScatterNd", indices, sample(shape), i32(target))
        yield op("TensorScatterUpdate", sample(target), indices, sample(shape))
    for name in SCATTERS:
        yield op(name, SPECIAL, i32(range(8))[:, None], np.roll(SPECIAL, 1))
        for policy in ("", "IGNORE"):
            yield op(name, sample((3,)), i32([[-1], [1], [3]]), f32([1, 2, 3]), bad_indices_policy=policy)
    yield op("ScatterNd", i32([[1], [3]]), f32([1, 2]), i32([3]), bad_indices_policy="IGNORE")
    yield op("InplaceUpdate", sample((3, 2)), i32([0]), sample((2, 2)))


def partitions():
    for shape, owners in itertools.product([(), (2,), (2, 2), (0, 2), (2, 0)], [1, [], [1, 0], [0, 2], [-1, 0]]):
        yield op("DynamicPartition", sample(shape), i32(owners), num_partitions=2)
    for name in ("DynamicStitch", "ParallelDynamicStitch"):
        yield op(name, [i32([[3], [0]]), i32([1, 2])], [sample((2, 1, 2)), sample((2, 2))])
        yield op(name, [i32([])], [sample((0, 2))])
        yield op(name, [i32([0, -1])], [sample((2,))])
        yield op(name, [i32([0]), i32([1])], [sample((1, 2)), sample((1, 3))])
    yield op("DynamicStitch", [i32([3, 0])], [sample((2,))])
