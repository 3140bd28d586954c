"""Sets and sequences along the last axis, and arithmetic that matches up the entries of sparse tensors."""

import itertools

import numpy as np
from cases._arrays import f32, i64, sample, text, unshaped
from recording import op

A, B = i64([[[3, 1, 3, 0], [0, 0, 0, 0], [2, 0, 5, 4]]]), i64([[[1, 0, 7], [0, 4, 0], [4, 5, 2]]])


def sparse(x, dtype=None):
    values = x[x != 0]
    return (
        np.argwhere(x),
        text(values.astype(str)) if dtype == "string" else values.astype(dtype or x.dtype),
        i64(x.shape),
    )


def sets():
    for operation, dtype in itertools.product(("a-b", "b-a", "intersection", "union"), ("int64", "uint8", "string")):
        a, b = (text(x.astype(str)) if dtype == "string" else x.astype(dtype) for x in (A, B))
        yield op("DenseToDenseSetOperation", a, b, set_operation=operation)
        yield op("DenseToSparseSetOperation", a, *sparse(B, dtype), set_operation=operation)
        yield op("SparseToSparseSetOperation", *sparse(A, dtype), *sparse(B, dtype), set_operation=operation)
    for a, b in (A, A), (A[..., :0], B), (A[:0], B[:0]), (A[:, :2], B), (A[0, 0], B[0, 0]):
        yield op("DenseToDenseSetOperation", a, b, set_operation="a-b")
    yield op("DenseToDenseSetOperation", A, B, set_operation="sum")
    indices, values, shape = sparse(A)
    yield from (op("SetSize", *parts) for parts in (sparse(A), sparse(B, "string"), sparse(0 * A), sparse(A[0, 0])))
    yield op("SetSize", indices[::-1], values, shape)
    yield op("SetSize", indices, values, shape - 1)


def edit_distances():
    long = sample((4, 12), "int64") % 4
    for (a, b), normalize in itertools.product([(A, B), (B, A), (A, 0 * B), (long, long[::-1, 3:])], (True, False)):
        yield op("EditDistance", *sparse(a), *sparse(b), normalize=normalize)
    yield op("EditDistance", *sparse(A, "string"), *sparse(B, "string"))
    yield unshaped(op("EditDistance", *sparse(A[:, :1]), *sparse(B)))
    yield op("EditDistance", *sparse(A[0]), *sparse(B))


def arithmetic():
    a, b = f32([[1, 0, -2], [0, -3, 0]]), f32([[2, 5, 0], [0, -4, 0]])
    for name in "SparseSparseMaximum", "SparseSparseMinimum":
        yield from (op(name, *sparse(a, dtype), *sparse(b, dtype)) for dtype in ("float32", "float16", "int32"))
        yield from (op(name, *sparse(a), *sparse(other)) for other in (0 * b, b.T))
    yield op("SparseAddGrad", f32([1, 2, 3]), np.argwhere(a), np.argwhere(b), i64([[0, 1], [0, 2], [1, 1]]))
    yield op("SparseSliceGrad", f32([1, 2]), np.argwhere(a), i64([0, 1]), i64([[0, 1], [1, 0]]))


def cases():
    for family in sets, edit_distances, arithmetic:
        yield from family()
