"""Looking keys up in a table, which all rows share."""

from graphdef.ir.node import Node
from graphdef.ir.refs import Ref
from graphdef.passes.batching.builder import BatchBuilder
from graphdef.passes.batching.operand import CannotBatchError, Operand
from graphdef.passes.batching.registry import batching_rule


@batching_rule("LookupTableFind", "LookupTableFindV2")
def find(build: BatchBuilder, node: Node, table: Operand, keys: Operand, default: Operand) -> Ref:
    if default.rank != 0:
        raise CannotBatchError("its default is not a scalar")
    return build.like(node, table.shared(), keys.ref, default.shared())
