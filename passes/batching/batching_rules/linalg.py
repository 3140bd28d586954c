"""Determinants, inverses and linear systems."""

from graphdef.ir.node import Node
from graphdef.ir.refs import Ref
from graphdef.passes.batching.batching_rules._common import aligned_ranks, on_leading_axes
from graphdef.passes.batching.builder import BatchBuilder
from graphdef.passes.batching.operand import Operand
from graphdef.passes.batching.registry import batching_rule


@batching_rule("MatrixDeterminant", "LogMatrixDeterminant", "MatrixInverse", "MatrixSolve", "MatrixSquareRoot")
@batching_rule("MatrixLogarithm", "TridiagonalMatMul", "TridiagonalSolve")
def of_each_matrix(build: BatchBuilder, node: Node, *matrices: Operand) -> Ref:
    return on_leading_axes(build, node, matrices, axes=2)


@batching_rule("MatrixSolveLs")
def least_squares(build: BatchBuilder, node: Node, matrix: Operand, rhs: Operand, regularizer: Operand) -> Ref:
    return on_leading_axes(build, node, [matrix, rhs], [regularizer], axes=2)


@batching_rule("MatrixTriangularSolve")
def triangular_solve(build: BatchBuilder, node: Node, matrix: Operand, rhs: Operand) -> Ref:
    build.require_axes(matrix, 2)
    build.require_axes(rhs, 2)
    return build.like(node, *aligned_ranks(build, [matrix, rhs]))
