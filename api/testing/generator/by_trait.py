"""Any elementwise op, drawn from its signature alone. So a new one, a user's too, needs no move of its own."""

from graphdef.ir.dtypes import DType
from graphdef.ir.ops import traits
from graphdef.ir.ops.signatures import op_signature, registered_signatures
from graphdef.testing.generator.constants import partner
from graphdef.testing.generator.draft import REALS, Draft, Drawn, require
from graphdef.testing.generator.moves import move


def _operand_types(op: str) -> list[DType]:
    """The types in which the op can take all its inputs, if it needs nothing else to be chosen."""
    signature = op_signature(op)
    if signature is None or signature.is_stateful:
        return []
    if not all(spec.default is not None or spec.name == signature.inputs[0].type_attr for spec in signature.attrs):
        return []
    allowed = [
        signature.attr_specs[x.type_attr].allowed or REALS if x.type_attr else [x.type] for x in signature.inputs
    ]
    return [dtype for dtype in REALS if all(dtype in choices for choices in allowed)]


def _elementwise_ops() -> list[str]:
    return [op for op in sorted(traits.UNARY_ELEMENTWISE | traits.BROADCASTING) if _operand_types(op)]


@move(14, find_ops=_elementwise_ops)
def any_elementwise(draft: Draft) -> Drawn:
    ops = [op for op in sorted(traits.UNARY_ELEMENTWISE | traits.BROADCASTING) if draft.allows(op)]
    own = [op for op in ops if op in registered_signatures]
    require(ops)
    op = draft.choose.pick(own if own and draft.choose.chance(0.8) else ops)
    signature, dtypes = op_signature(op), _operand_types(op)
    require(dtypes)
    x = draft.operand(dtypes)
    return draft.op(op, x, *(partner(draft, x) for _ in (signature.inputs[1:] if signature else ())))
