"""Ops on ragged tensors."""

import itertools

import numpy as np
from cases._arrays import DTYPES, f32, i32, i64, sample
from recording import Case, op

from graphdef.ir import Builder, DType, Tensor

OUTER, INNER = i64([0, 2, 2, 3]), i64([0, 1, 4, 5])
PARTITIONS = [
    (["ROW_SPLITS"], [INNER]),
    (["ROW_SPLITS", "ROW_SPLITS"], [OUTER, INNER]),
    (["FIRST_DIM_SIZE", "VALUE_ROWIDS"], [i64(4), i64([0, 0, 2, 2, 2])]),
    (["FIRST_DIM_SIZE", "VALUE_ROWIDS", "VALUE_ROWIDS"], [i64(3), i64([0, 0, 2]), i64([0, 1, 1, 1, 2])]),
    (["ROW_SPLITS", "VALUE_ROWIDS"], [OUTER, i64([0, 1, 1, 1, 2])]),
    (["ROW_LENGTHS"], [i64([2, 3])]),
]


def to_tensor(shape, values, default, kinds, partitions):
    return op("RaggedTensorToTensor", Tensor.of(i64(shape)), values, default, partitions, row_partition_types=kinds)


def cases():
    for dtype in DTYPES:
        values, default = sample((5,), dtype), sample((), dtype)
        yield to_tensor(-1, values, default, *PARTITIONS[0])
        yield op("RaggedTensorToSparse", [i32(INNER)], values)
        yield op("RaggedGather", [i32(INNER)], values, i64([2, 1]), OUTPUT_RAGGED_RANK=1)
        yield op("RaggedFillEmptyRows", i64([3, 0, 3, 1, 0]), values, i64(5), default)
    for partition, shape in itertools.product(
        PARTITIONS, [-1, [-1, -1], [2, 2], [5, 0], [5, 4], [-1, 1, 2], [4, 3, -1]]
    ):
        yield to_tensor(shape, sample((5,)), f32(-1), *partition)
    for shape, default in itertools.product([-1, [2, 2, 2], [2, 2, 3]], [-1, [-1], [-1, -2], [1, 2, 3], [[1, 2]]]):
        yield to_tensor(shape, sample((5, 2)), f32(default), *PARTITIONS[0])
    for splits in ([0], [0, 0]):
        yield to_tensor(-1, f32([]), f32(1), ["ROW_SPLITS"], [i32(splits)])
    for splits in [
        [INNER],
        [OUTER, INNER],
        [i64([0, 4])],
        [i64([1, 5])],
        [i64([0, 6])],
        [i64([0, 3, 2, 5])],
        [i64([])],
    ]:
        yield op("RaggedTensorToSparse", splits, sample((5, 2)))
    for splits, indices in itertools.product(
        [[INNER], [OUTER, INNER]], [[], [2, 0, 0, 1], [[1, 0], [2, 2]], [3], [-1], 1]
    ):
        rank = len(splits) + np.ndim(indices) - 1
        yield op("RaggedGather", splits, sample((5, 2)), i32(indices), OUTPUT_RAGGED_RANK=rank)
    yield op("RaggedFillEmptyRows", i64([2]), f32([1]), i64(2), f32(0))
    yield from ranges()
    yield from variants()


def variants():
    for splits, is_batched, rows in itertools.product(
        [[], [INNER], [OUTER, INNER]], (False, True), ([[2, 0], [1, 1]], [], 1)
    ):
        build = Builder()
        encoded = build.op("RaggedTensorToVariant", splits, sample((5, 2)), batched_input=is_batched)
        rank = len(splits) - is_batched
        if is_batched:
            encoded = build.op("Gather", encoded, i32(rows))
        for inner_rank in (rank, -1) if rank >= 0 else ():
            options = {"Tvalues": DType.float32, "output_ragged_rank": rank + np.ndim(rows) * is_batched}
            decoded = build.op("RaggedTensorFromVariant", encoded, input_ragged_rank=inner_rank, **options)
            yield Case("RaggedTensorFromVariant", build.graph(outputs=build.outputs(decoded)))


def ranges():
    bounds = [(0, 5, 2), ([0, 5, 8], [3, 3, 12], 1), (9, [0, 9, 12], -4), ([], [], 1), (0, 1, 0), ([0], [1, 2], 1)]
    for dtype, operands in itertools.product((np.int32, np.int64, np.float32, np.float64), bounds):
        yield op("RaggedRange", *(np.array(operand, dtype) for operand in operands))
    yield op("RaggedRange", f32([0, 1]), f32(2), f32([0.3, 0.1]), Tsplits=DType.int32)
    yield op("RaggedRange", i32(-(2**31)), i32(2**31 - 1), i32(2**30))
    yield op("RaggedRange", f32(0), f32(np.inf), f32(1))
