"""Equality and selection."""

from graphdef.ir.node import Node
from graphdef.ir.refs import Ref
from graphdef.passes.batching.batching_rules._common import aligned
from graphdef.passes.batching.builder import BatchBuilder
from graphdef.passes.batching.operand import CannotBatchError, Operand
from graphdef.passes.batching.registry import batching_rule


@batching_rule("Equal", "NotEqual")
def equal(build: BatchBuilder, node: Node, x: Operand, y: Operand, *, incompatible_shape_error: bool) -> Ref:
    if not incompatible_shape_error and not _surely_broadcast(x, y):
        raise CannotBatchError("it gives one verdict for shapes that do not broadcast, and these may not")
    return build.like(node, *aligned(build, [x, y]))


def _surely_broadcast(x: Operand, y: Operand) -> bool:
    if x.fact.sizes is None or y.fact.sizes is None:
        return 0 in (x.rank, y.rank) or x.fact.same_shape(y.fact)
    pairs = zip(reversed(x.fact.sizes), reversed(y.fact.sizes), strict=False)
    return all(1 in pair or (pair[0] == pair[1] and pair[0] is not None) for pair in pairs)


@batching_rule("SelectV2")
def select_broadcasting(build: BatchBuilder, node: Node, *operands: Operand) -> Ref:
    return build.like(node, *aligned(build, operands))


@batching_rule("Select")
def select(build: BatchBuilder, node: Node, condition: Operand, then: Operand, otherwise: Operand) -> Ref:
    """The condition is matched to the first axes of the branches, and not to the last."""
    branches = build.batched(then), build.batched(otherwise)
    if condition.rank == 0:
        return build.like(node, condition.ref, *branches)
    mask = build.batched(condition)
    if not condition.fact.same_shape(then.fact):
        missing = build.calc("Sub", build.row_rank(then), build.row_rank(condition))
        mask = build.reshape_rows(mask, build.row_shape(condition), build.repeated(1, missing))
        mask = build.op("BroadcastTo", mask, build.shape(branches[0]))
    return build.like(node, mask, *branches)
