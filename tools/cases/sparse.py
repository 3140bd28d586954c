"""Ops that rearrange sparse tensors, and arithmetic on them."""

import itertools

import numpy as np
from cases._arrays import DTYPES, NUMBERS, f32, i32, i64, sample
from recording import op

ORDERED = i64([[0, 1], [0, 3], [2, 0], [2, 1], [3, 3]])
SHUFFLED = ORDERED[[3, 0, 4, 2, 1]]
NONE = ORDERED[:0]
OUTSIDE = i64([[0, 1], [5, 0]])
SHAPE = i64([5, 4])


def sparse(indices, dtype="float32"):
    return indices, sample((len(indices),), dtype), SHAPE


def cases():
    for dtype in DTYPES:
        indices, values, shape = sparse(SHUFFLED, dtype)
        yield op("SparseToDense", indices, shape, values, sample((), dtype), validate_indices=False)
        yield op("SparseReorder", indices, values, shape)
        yield op("SparseFillEmptyRows", indices, values, shape, sample((), dtype))
        yield op("SparseSlice", indices, values, shape, i64([0, 1]), i64([3, 9]))
    for indices in (ORDERED, SHUFFLED, NONE):
        yield from rearrangements(*sparse(indices))
        yield from arithmetic(indices, "float32")
    for dtype in NUMBERS[1:]:
        yield from arithmetic(ORDERED, dtype)
    for indices, values in itertools.product([2, [0, 2], [2, 0], [1, 1], [3], [-1], []], [5, [5, 6]]):
        for validate in (False, True):
            yield op("SparseToDense", i32(indices), i32([3]), f32(values), f32(-1), validate_indices=validate)
    for places in ([2, 0], [], [4], [-1]):
        yield op("SparseFillEmptyRowsGrad", i64(places), sample((4,)))
        yield op("RaggedFillEmptyRowsGrad", i64(places), sample((4,)))
    yield op("SparseFillEmptyRows", NONE, f32([]), i64([0, 4]), f32(1))
    yield op("SparseReshape", NONE, i64([0, 4]), i64([-1, 2]))
    yield op("SparseReshape", NONE, i64([0, 4]), i64([-1, 0]))
    yield from refusals()


def rearrangements(indices, values, shape):
    yield op("SparseFillEmptyRows", indices, values, shape, f32(-1))
    yield op("SparseReorder", indices, values, shape)
    for target in ([20], [-1, 2, 5], [5, 4], [3, -1], [-1, -1], [-2, 10], [21], []):
        yield op("SparseReshape", indices, shape, i64(target))
    for start, size in [([0, 0], [5, 4]), ([2, 1], [1, 2]), ([6, 0], [2, 0]), ([-1, 0], [3, 3]), ([0, 0], [-1, 2])]:
        yield op("SparseSlice", indices, values, shape, i64(start), i64(size))
    for axis in (0, -1, 2):
        for count in (1, 3, 5):
            yield op("SparseSplit", i64(axis), indices, values, shape, num_split=count)
        for other in (shape, i64([5, 6])):
            yield op("SparseConcat", [indices, ORDERED], [values, sample((5,)) + 1], [shape, other], concat_dim=axis)


def arithmetic(indices, dtype):
    operand = sparse(indices, dtype)
    for adjoint_a, adjoint_b in itertools.product((False, True), repeat=2):
        dense = sample((5 if adjoint_a else 4, 2), dtype)
        yield op(
            "SparseTensorDenseMatMul",
            *operand,
            dense.T if adjoint_b else dense,
            adjoint_a=adjoint_a,
            adjoint_b=adjoint_b,
        )
    yield op("SparseTensorDenseAdd", *operand, sample((5, 4), dtype))
    yield op("SparseSoftmax", *operand)
    for kind, shape in itertools.product(("Add", "Mul", "Div"), [(), (4,), (5, 1)]):
        yield op(f"SparseDenseCwise{kind}", *operand, sample(shape, dtype))
    if indices is not SHUFFLED:
        yield op("SparseAdd", *operand, *sparse(i64([[0, 1], [1, 1], [3, 3]]), dtype), np.abs(sample((), dtype)) * 8)
    reductions = [([0], False), (-1, True), ([], False), ([0, 1], True), ([1, 0], False), ([1, 1], False), ([2], False)]
    for axes, keep_dims in reductions if dtype == "float32" else reductions[:1]:
        for kind in ("Sum", "Max", "SumSparse", "MaxSparse"):
            yield op(f"SparseReduce{kind}", *operand, i32(axes), keep_dims=keep_dims)


def refusals():
    for operand in (sparse(OUTSIDE), (ORDERED, f32([1]), SHAPE)):
        yield op("SparseFillEmptyRows", *operand, f32(0))
        yield op("SparseReorder", *operand)
        yield op("SparseTensorDenseMatMul", *operand, sample((4, 2)))
        yield op("SparseTensorDenseAdd", *operand, sample((5, 4)))
        yield op("SparseReduceSum", *operand, i32([1]))
        yield op("SparseDenseCwiseMul", *operand, sample((5, 4)))
    yield op("SparseTensorDenseMatMul", *sparse(ORDERED), sample((3, 2)))
    yield op("SparseTensorDenseAdd", *sparse(ORDERED), sample((4,)))
    yield op("SparseDenseCwiseMul", *sparse(ORDERED), sample((1, 5, 4)))
    yield op("SparseDenseCwiseMul", *sparse(ORDERED), sample((3,)))
