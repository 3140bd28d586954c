"""Determinants, inverses and linear systems."""

import itertools

import numpy as np
from cases._numbers import COMPLEX, WIDE_FLOATS, array, in_old_graph, sample
from recording import op

DTYPES = WIDE_FLOATS + COMPLEX
FLAGS = list(itertools.product((False, True), repeat=2))
SINGULAR = array([[1, 2], [0, 0]])
ODD_MATRICES = [SINGULAR, array([[np.nan, 1], [1, 1]]), *map(sample, ([0, 0], [0, 2, 2], [2, 0, 0], [2, 3], [2]))]


def regular(dtype, batch=(2,)):
    return sample([*batch, 3, 3], dtype) + 7 * np.eye(3, dtype=dtype)


def cases():
    for name in ("MatrixDeterminant", "LogMatrixDeterminant", "MatrixInverse"):
        yield from (op(name, -regular(dtype)) for dtype in DTYPES)
        yield from (op(name, matrix) for matrix in [regular("float32", ()), *ODD_MATRICES])
    yield op("MatrixInverse", regular("complex64"), adjoint=True)
    yield op("MatrixInverse", regular("float16"))
    for name in ("MatrixDeterminant", "MatrixInverse"):
        yield in_old_graph(op(f"Batch{name}", regular("float64")))
    for name in ("MatrixSolve", "MatrixTriangularSolve"):
        yield from (op(name, regular(dtype), sample([2, 3, 2], dtype), adjoint=True) for dtype in DTYPES)
        yield from (op(name, regular("float32"), sample(shape)) for shape in ([3, 1], [2, 3, 0], [2, 2, 1], [2, 3]))
        yield from (op(name, matrix, sample([*matrix.shape[:-1], 1])) for matrix in ODD_MATRICES)
        yield in_old_graph(op(f"Batch{name}", regular("float64"), sample([2, 3, 1], "float64")))
    for lower, adjoint in FLAGS:
        rhs = sample([2, 1, 3, 2], "complex64")
        yield op("MatrixTriangularSolve", regular("complex64"), rhs, lower=lower, adjoint=adjoint)
        yield op("BandedTriangularSolve", regular("complex64")[:, :2], rhs, lower=lower, adjoint=adjoint)
    yield op("BandedTriangularSolve", sample([4, 3]), sample([3, 1]))
    yield from least_squares()
    yield from tridiagonal()


def least_squares():
    for dtype, shape, fast in itertools.product(DTYPES, ([2, 4, 2], [2, 4]), (False, True)):
        yield op("MatrixSolveLs", sample(shape, dtype), sample([*shape[:-1], 2], dtype, 1), np.float64(0.5), fast=fast)
    for matrix, fast in itertools.product((SINGULAR, sample([0, 2]), sample([2, 0])), (False, True)):
        yield op("MatrixSolveLs", matrix, sample([len(matrix), 1]), np.float64(0), fast=fast)
    yield op("MatrixSolveLs", SINGULAR, sample([2, 1]), np.float64(-1))
    yield in_old_graph(op("BatchMatrixSolveLs", regular("float32"), sample([2, 3, 1]), np.float64(0)))


def tridiagonal():
    for dtype, size in itertools.product(DTYPES, (1, 2, 5)):
        diagonals, rhs = sample([2, 3, size], dtype, 2), sample([2, size, 2], dtype)
        yield op("TridiagonalMatMul", *np.split(diagonals, 3, axis=1), rhs)
        yield op("TridiagonalSolve", diagonals, rhs, partial_pivoting=dtype in WIDE_FLOATS)
    for pivoting in (False, True):
        yield op(
            "TridiagonalSolve", array([[1, 1, 0], [0, 1, 2], [0, 1, 1]]), sample([3, 1]), partial_pivoting=pivoting
        )
        yield op("TridiagonalSolve", np.zeros((3, 3), np.float32), sample([3, 1]), partial_pivoting=pivoting)
    yield op("TridiagonalSolve", sample([2, 3]), sample([3, 1]))
    yield op("TridiagonalMatMul", *[sample([1, 2])] * 3, sample([3, 1]))
