"""Determinants, inverses and linear systems, on batches of matrices."""

from graphdef.passes.shapes.facts import Fact
from graphdef.passes.shapes.registry import shape_rule
from graphdef.passes.shapes.shape_rules._common import Result, concatenated, matrices, shape_like, squares
from graphdef.passes.shapes.sizes import broadcast, merge, merge_size


@shape_rule("MatrixDeterminant", "BatchMatrixDeterminant")
def determinant(x: Fact) -> Result:
    return squares(x)[0]


@shape_rule("LogMatrixDeterminant")
def log_determinant(x: Fact) -> list[Result]:
    return [determinant(x)] * 2


@shape_rule("MatrixInverse", "BatchMatrixInverse", "Cholesky", "BatchCholesky", "MatrixSquareRoot")
@shape_rule("MatrixExponential", "MatrixLogarithm")
def square_to_square(x: Fact) -> Result:
    batch, order = squares(x)
    return concatenated(batch, (order, order))


@shape_rule("MatrixSolve", "BatchMatrixSolve", "MatrixTriangularSolve", "BatchMatrixTriangularSolve")
@shape_rule("BandedTriangularSolve", "TridiagonalSolve")
def solve(matrix: Fact, rhs: Fact, *, op: str) -> Result:
    batch, order = squares(matrix) if "Matrix" in op else matrices(matrix)[::2]
    rhs_batch, rows, columns = matrices(rhs, "rhs")
    batch = (broadcast if "Triangular" in op else merge)(batch, rhs_batch)
    return concatenated(batch, (merge_size(rows, order, "the numbers of rows of matrix and rhs"), columns))


@shape_rule("MatrixSolveLs", "BatchMatrixSolveLs")
def solve_least_squares(matrix: Fact, rhs: Fact, l2_regularizer: Fact) -> Result:
    (batch, rows, unknowns), (rhs_batch, rhs_rows, columns) = matrices(matrix), matrices(rhs, "rhs")
    merge_size(rows, rhs_rows, "the numbers of rows of matrix and rhs")
    return concatenated(merge(batch, rhs_batch, "the batch axes"), (unknowns, columns))


@shape_rule("TridiagonalMatMul")
def tridiagonal_matmul(above: Fact, main: Fact, below: Fact, rhs: Fact) -> Result:
    return shape_like(rhs)
