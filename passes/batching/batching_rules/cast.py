"""Reading bits as another type."""

from graphdef.ir.dtypes import DType
from graphdef.ir.node import Node
from graphdef.ir.refs import Ref
from graphdef.passes.batching.batching_rules._common import on_leading_axes
from graphdef.passes.batching.builder import BatchBuilder
from graphdef.passes.batching.operand import Operand
from graphdef.passes.batching.registry import batching_rule


@batching_rule("Bitcast")
def bitcast(build: BatchBuilder, node: Node, x: Operand, *, T: DType, type: DType) -> Ref:
    return on_leading_axes(build, node, [x], axes=int(T.numpy.itemsize < type.numpy.itemsize))
