"""Reading parts of a variable, which all rows share."""

from graphdef.ir.node import Node
from graphdef.ir.refs import Ref
from graphdef.passes.batching.builder import BatchBuilder
from graphdef.passes.batching.operand import CannotBatchError, Operand
from graphdef.passes.batching.registry import batching_rule


@batching_rule("ResourceGather")
def gather(build: BatchBuilder, node: Node, variable: Operand, indices: Operand, *, batch_dims: int) -> Ref:
    if batch_dims:
        raise CannotBatchError("it has batch axes of its own")
    return build.like(node, variable.shared(), indices.ref)


@batching_rule("ResourceGatherNd")
def gather_nd(build: BatchBuilder, node: Node, variable: Operand, indices: Operand) -> Ref:
    build.require_axes(indices, 1)
    return build.like(node, variable.shared(), indices.ref)
