"""Diagonals and bands of matrices."""

from graphdef.ir.dtypes import DType
from graphdef.ir.node import Node
from graphdef.ir.refs import Ref
from graphdef.passes.batching.batching_rules._common import on_leading_axes, rearranged
from graphdef.passes.batching.builder import BatchBuilder
from graphdef.passes.batching.operand import Operand
from graphdef.passes.batching.registry import batching_rule


@batching_rule("Diag", "DiagPart")
def tensor_diagonal(build: BatchBuilder, node: Node, x: Operand) -> Ref:
    return rearranged(build, x, lambda numbers: build.like(node, numbers))


@batching_rule("MatrixDiag", "MatrixDiagPart", "MatrixBandPart")
def of_each_matrix(build: BatchBuilder, node: Node, x: Operand, *limits: Operand) -> Ref:
    return on_leading_axes(build, node, [x], limits, axes=1 if node.op == "MatrixDiag" else 2)


@batching_rule("MatrixDiagV2", "MatrixDiagV3", "MatrixDiagPartV2", "MatrixDiagPartV3")
def padded_diagonals(build: BatchBuilder, node: Node, x: Operand, *others: Operand) -> Ref:
    *settings, padding = others
    shared = [setting.shared() for setting in settings]
    if padding.batched or x.rank is None:
        return rearranged(build, x, lambda numbers: build.like(node, numbers, *shared, 0), padding)
    return build.like(node, x.ref, *shared, padding.ref)


@batching_rule("MatrixSetDiag", "MatrixSetDiagV2", "MatrixSetDiagV3")
def set_diagonals(build: BatchBuilder, node: Node, x: Operand, diagonals: Operand, *band: Operand) -> Ref:
    if x.rank is None or diagonals.rank != x.rank:
        return on_leading_axes(build, node, [x, diagonals], band, axes=2)
    # TensorFlow's shape check rejects a band of diagonals unless every size is known, and the batch size is not.
    blank, limits = build.op("Fill", build.row_shape(x), 0), [each.shared() for each in band]
    in_band = build.like(node, blank, build.op("Fill", build.row_shape(diagonals), 1), *limits)
    placed = rearranged(build, diagonals, lambda numbers: build.like(node, blank, numbers, *limits))
    return build.op("SelectV2", build.cast(in_band, DType.bool), placed, x.ref)
