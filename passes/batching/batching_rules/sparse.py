"""Sparse tensors whose indices the rows share."""

from graphdef.ir.node import Node
from graphdef.ir.refs import Ref
from graphdef.passes.batching.batching_rules._common import rearranged
from graphdef.passes.batching.builder import BatchBuilder
from graphdef.passes.batching.operand import Operand
from graphdef.passes.batching.registry import batching_rule


@batching_rule("SparseToDense")
def sparse_to_dense(
    build: BatchBuilder, node: Node, indices: Operand, shape: Operand, values: Operand, default: Operand
) -> Ref:
    return rearranged(
        build, values, lambda numbers: build.like(node, indices.shared(), shape.shared(), numbers, 0), default
    )
