"""Any plain op after any other, on whole numbers as often as on floats. Rules that swap two ops match these."""

from graphdef.ir.dtypes import DType
from graphdef.testing.generator.constants import constant
from graphdef.testing.generator.draft import Draft, Drawn
from graphdef.testing.generator.elementwise import arithmetic_op, condition, either_way, unary
from graphdef.testing.generator.layout import padded
from graphdef.testing.generator.moves import move
from graphdef.testing.generator.reductions import reduced

_TYPES = (DType.float32, DType.int32, DType.float32, DType.int32, DType.float16, DType.int64, DType.int8)


def _reduction(draft: Draft, x: Drawn) -> Drawn:
    return reduced(draft, draft.pick_op("Sum Mean Max Min Prod"), x)


def _with_a_constant(draft: Draft, x: Drawn) -> Drawn:
    return either_way(draft, arithmetic_op(draft, x), x, constant(draft, x.dtype))


def _cast(draft: Draft, x: Drawn) -> Drawn:
    return draft.op("Cast", x, DstT=draft.choose.pick(_TYPES))


def _moved(draft: Draft, x: Drawn) -> Drawn:
    op = draft.pick_op("Transpose Reshape ReverseV2 Pad Cumsum ArgMax ArgMin")
    if op == "Pad":
        return padded(draft, x, [[1, draft.choose.below(2)] for _ in x.shape], op)
    if op == "Transpose":
        return draft.op(op, x, draft.choose.shuffled(range(x.rank)))
    return draft.op(op, x, [-1] if op in ("Reshape", "ReverseV2") else draft.axis(x.rank))


_STEPS = (unary, unary, unary, unary, _reduction, _reduction, _with_a_constant, _cast, _moved, _moved)


@move(100)
def any_pair(draft: Draft) -> Drawn:
    choose = draft.choose
    x = draft.operand([choose.pick(_TYPES)], 1, 3)
    x = choose.pick(_STEPS)(draft, x)
    return choose.pick((*_STEPS, condition))(draft, x)
