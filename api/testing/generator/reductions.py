"""Reductions, scans and searches."""

from graphdef.ir.dtypes import DType
from graphdef.ir.ops.traits import UNSORTED_SEGMENT_REDUCTIONS
from graphdef.testing.generator.constants import constant
from graphdef.testing.generator.draft import BOOLS, FLOATS, INDICES, SIGNED, Draft, Drawn, require
from graphdef.testing.generator.elementwise import arithmetic_op, either_way, unary, use
from graphdef.testing.generator.moves import move, spelled

_REDUCTIONS = "Sum Sum Mean Max Max Min Prod"
_MONOTONIC = "Relu Relu Tanh Tanh Exp Exp Sigmoid Floor Sqrt Sqrt Neg Log Ceil Relu6 Softplus Rsqrt Abs Square Softmax"
_SEGMENTS = spelled(UNSORTED_SEGMENT_REDUCTIONS)


def reduced(draft: Draft, op: str, x: Drawn) -> Drawn:
    choose = draft.choose
    axes: int | list[int]
    if x.rank and choose.chance():
        axes = draft.axis(x.rank) if choose.chance() else [draft.axis(x.rank)]
    else:
        axes = [draft.spelt(axis, x.rank) for axis in choose.subset(choose.shuffled(range(x.rank)), 0.65)]
    return draft.op(op, x, draft.ints(axes), keep_dims=choose.chance(0.4))


def _prepared(draft: Draft, x: Drawn) -> Drawn:
    """The tensor behind an op that a rule might move past a reduction."""
    if x.dtype.is_floating and draft.choose.chance(0.8):
        return unary(draft, x, draft.pick_op(_MONOTONIC))
    if x.dtype.is_integer and draft.choose.chance(0.6):
        return unary(draft, x)
    if draft.choose.chance(0.25):
        return draft.op("Transpose", x, draft.choose.shuffled(range(x.rank)))
    return either_way(draft, arithmetic_op(draft, x), x, constant(draft, x.dtype))


@move(34, _REDUCTIONS)
def reduction(draft: Draft) -> Drawn:
    choose, op, x = draft.choose, draft.pick_op(_REDUCTIONS), draft.operand(SIGNED, 1)
    result = reduced(draft, op, _prepared(draft, x) if choose.chance() else x)
    if choose.chance(0.25):
        return reduced(draft, op if choose.chance(0.8) else draft.pick_op(_REDUCTIONS), result)
    return draft.op(arithmetic_op(draft, x), x, result) if choose.chance(0.1) else result


@move(3, "All Any")
def quantifier(draft: Draft) -> Drawn:
    return reduced(draft, draft.pick_op("All Any"), draft.operand(BOOLS))


@move(22, "ArgMax ArgMin")
def position_of_extreme(draft: Draft) -> Drawn:
    x = draft.operand(SIGNED, 1)
    x = _prepared(draft, x) if draft.choose.chance(0.75) else x
    op = draft.pick_op("ArgMax ArgMax ArgMin")
    return draft.op(op, x, draft.axis(x.rank), output_type=draft.choose.pick((DType.int64, DType.int32)))


@move(5, "Cumsum Cumprod")
def scan(draft: Draft) -> Drawn:
    x, chance = draft.operand(SIGNED, 1), draft.choose.chance
    op = draft.pick_op("Cumsum Cumsum Cumprod")
    return draft.op(op, x, draft.axis(x.rank), exclusive=chance(0.4), reverse=chance(0.4))


@move(5, "Softmax LogSoftmax L2Loss")
def softmax(draft: Draft) -> Drawn:
    x = draft.op(draft.pick_op("Softmax Softmax Softmax LogSoftmax L2Loss"), draft.operand(FLOATS, 1))
    return unary(draft, x, "Log") if draft.choose.chance(0.3) else x


@move(4, "TopKV2")
def top_k(draft: Draft) -> list[Drawn]:
    x = draft.operand(SIGNED, 1)
    require(x.shape[-1])
    return use(draft, draft.multi("TopKV2", x, draft.choose.between(1, x.shape[-1])))


@move(2, "Unique Where")
def sized_by_data(draft: Draft) -> list[Drawn]:
    if draft.pick_op("Unique Where") == "Where":
        return [draft.op("Where", draft.operand(BOOLS, 1))]
    return draft.multi("Unique", draft.operand(INDICES, 1, 1))


@move(2, _SEGMENTS)
def segments(draft: Draft) -> Drawn:
    x, count = draft.operand(SIGNED, 1), draft.size()
    return draft.op(draft.pick_op(_SEGMENTS), x, draft.indices(x.shape[:1], count), count)
