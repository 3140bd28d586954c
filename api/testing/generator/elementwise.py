"""Arithmetic, logic and casts, alone and in the shapes that algebraic rules match."""

import numpy as np

from graphdef.ir.dtypes import DType
from graphdef.ir.ops.traits import BITWISE, COMPARISONS, FILLS, PLAIN_IDENTITIES
from graphdef.testing.generator.constants import (
    broadcastable,
    constant,
    constant_beside,
    partner,
    tensor_beside,
)
from graphdef.testing.generator.draft import (
    ANYTHING,
    BOOLS,
    FLOATS,
    INDICES,
    INTEGERS,
    NUMBERS,
    REALS,
    SIGNED,
    Draft,
    Drawn,
)
from graphdef.testing.generator.moves import move, spelled

_SIGNED_UNARY = "Neg Abs Square Sign Relu Neg"
_COMMON_UNARY = f"{_SIGNED_UNARY} Sqrt Rsqrt Exp Log Reciprocal Floor Ceil Round Tanh Sigmoid Relu6 LeakyRelu"
_RARE_UNARY = """
    Acos Acosh Asin Asinh Atan Atanh Cos Cosh Elu Erf Erfc Expm1 Inv Log1p Rint Selu Sin Sinh Softplus Softsign Tan
"""
_COPIES = f"Identity Identity {spelled(PLAIN_IDENTITIES)} {spelled(FILLS - {'Fill'})}"
_RING = "AddV2 Mul Sub Mul AddV2 Add Sub"
_ARITHMETIC = f"{_RING} RealDiv RealDiv Maximum Minimum"
_DIVISIONS = "Div FloorDiv FloorDiv FloorMod Mod"
_FLOAT_BINARY = f"{_ARITHMETIC} {_DIVISIONS} Pow Pow SquaredDifference DivNoNan MulNoNan Atan2 Xdivy Xlogy"
_BITWISE = spelled(BITWISE)
_INTEGER_ARITHMETIC = f"{_RING} Maximum Minimum Div FloorDiv"
_INTEGER_BINARY = f"{_INTEGER_ARITHMETIC} {_DIVISIONS} TruncateDiv TruncateMod"
_COMPARISONS = spelled(COMPARISONS)
_CONNECTIVES = "LogicalAnd LogicalOr"
# Pairs that cancel, or merge into one op, on paper.
_RELATED = [
    "Exp:Log",
    "Sqrt:Square",
    "Reciprocal:Reciprocal",
    "Neg:Neg",
    "Neg:Abs",
    "Abs:Square",
    "Neg:Square",
    "Sqrt:Reciprocal",
    "Rsqrt:Reciprocal",
    "Rsqrt:Square",
    "Expm1:Log1p",
    "Sin:Asin",
    "Cos:Acos",
    "Tan:Atan",
    "Sinh:Asinh",
    "Tanh:Atanh",
    "Cosh:Acosh",
    "Relu:Relu6",
    "Relu:Abs",
    "Relu:Neg",
    "Floor:Ceil",
    "Floor:Neg",
    "Round:Floor",
    "Sigmoid:Log",
    "Exp:Reciprocal",
    "Sign:Abs",
    "Exp:Sqrt",
    "Neg:Exp",
    "Relu:LeakyRelu",
]
_CAST_TYPES = (*FLOATS[4:], DType.float16, DType.float64, *INTEGERS[5:], DType.int32, DType.bool)


def unary(draft: Draft, x: Drawn, op: str | None = None) -> Drawn:
    if op is None and x.dtype.is_floating:
        op = draft.pick_op(_COMMON_UNARY)
    op = op or draft.pick_op("LogicalNot" if x.dtype is DType.bool else _SIGNED_UNARY)
    if op == "LeakyRelu" and draft.choose.chance(0.8):
        return draft.op(op, x, alpha=draft.choose.pick((0.1, 0.3, 0.0, 1.0, 2.0, -0.5)))
    return draft.op(op, x)


def arithmetic_op(draft: Draft, x: Drawn) -> str:
    return draft.pick_op(_INTEGER_ARITHMETIC if x.dtype.is_integer else _ARITHMETIC)


def either_way(draft: Draft, op: str, x: Drawn, y: Drawn) -> Drawn:
    return draft.op(op, y, x) if draft.choose.chance(0.3) else draft.op(op, x, y)


def condition(draft: Draft, x: Drawn) -> Drawn:
    return either_way(draft, draft.pick_op(_COMPARISONS), x, partner(draft, x))


@move(22, _COMMON_UNARY, _RARE_UNARY)
def one_unary(draft: Draft) -> Drawn:
    return unary(draft, draft.operand(FLOATS), draft.pick_op(f"{_COMMON_UNARY} {_RARE_UNARY}"))


@move(14, _COPIES)
def copy(draft: Draft) -> Drawn:
    x = draft.op(draft.pick_op(_COPIES), draft.operand(NUMBERS))
    return draft.op(draft.pick_op(_COPIES), x) if draft.choose.chance(0.3) else x


@move(30, _COMMON_UNARY, _RARE_UNARY)
def related_unaries(draft: Draft) -> Drawn:
    first, second = draft.choose.shuffled(draft.choose.pick(_RELATED).split(":"))
    takes_integers = {first, second} <= set(_SIGNED_UNARY.split()) and draft.choose.chance(0.4)
    return unary(draft, unary(draft, draft.operand(INDICES if takes_integers else FLOATS), first), second)


@move(16, _COMMON_UNARY)
def unary_chain(draft: Draft) -> Drawn:
    x = draft.operand(SIGNED)
    op = draft.pick_op(_COMMON_UNARY if x.dtype.is_floating else _SIGNED_UNARY) if draft.choose.chance(0.65) else None
    for _ in range(draft.choose.pick((2, 2, 2, 3))):
        x = unary(draft, x, op)
    return x


@move(45, _FLOAT_BINARY, _INTEGER_BINARY)
def one_binary(draft: Draft) -> Drawn:
    x = draft.operand(NUMBERS)
    op = draft.pick_op(_INTEGER_BINARY if x.dtype.is_integer else _FLOAT_BINARY)
    return either_way(draft, op, x, partner(draft, x))


@move(45, _ARITHMETIC, _DIVISIONS)
def neutral_operand(draft: Draft) -> Drawn:
    """x with 0, 1 or the like: as a scalar, in the shape of x, or in one that broadcasts."""
    choose, x = draft.choose, draft.operand(SIGNED)
    op = draft.pick_op("Mul Mul Mul AddV2 AddV2 Add Sub RealDiv FloorDiv FloorMod Div Maximum Minimum")
    op = "Div" if op == "RealDiv" and x.dtype.is_integer else op
    numbers = (
        (1, 1, 1, -1, 2) if "Div" in op or "Mod" in op else (1, 1, 0, 0, -1) if op == "Mul" else (0, 0, 0, 1, -0.0)
    )
    shape = choose.pick(((), (), x.shape, broadcastable(draft, x.shape)))
    return either_way(draft, op, x, draft.const(np.full(shape, choose.pick(numbers)), x.dtype))


@move(22, _INTEGER_BINARY)
def integer_arithmetic(draft: Draft) -> Drawn:
    """Whole numbers truncate and wrap around, so most of algebra fails for them in its own way."""
    choose, x = draft.choose, draft.operand((*INDICES, DType.int8))
    c = draft.const(choose.pick((2, 2, 2, 4, 3, -2, -1, 8)), x.dtype)
    x = draft.op(draft.pick_op("Div Div FloorDiv Mod FloorMod TruncateDiv Mul AddV2"), x, c)
    if choose.chance(0.6):
        return x
    return draft.op(draft.pick_op(f"Mul Div FloorDiv {_COMPARISONS}"), x, c if choose.chance() else partner(draft, x))


@move(16, _ARITHMETIC, _COMPARISONS)
def same_operand_twice(draft: Draft) -> Drawn:
    x = draft.operand(FLOATS)
    return draft.op(draft.pick_op(f"{_ARITHMETIC} Sub RealDiv SquaredDifference FloorMod Equal {_COMPARISONS}"), x, x)


@move(8, "Pow")
def power(draft: Draft) -> Drawn:
    x = draft.operand(FLOATS)
    for _ in range(draft.choose.pick((1, 1, 2))):
        x = draft.op("Pow", x, draft.const(draft.choose.pick((2, 0.5, 1, 0, -1, 3, -0.5)), x.dtype))
    return x


@move(40, _ARITHMETIC)
def constant_chain(draft: Draft) -> Drawn:
    """As in (x + 1) + 2, (1 - x) + 1e-8, or x * 3 / 3."""
    x = draft.operand(REALS)
    op = draft.pick_op(_RING) if draft.choose.chance() else arithmetic_op(draft, x)
    c = _telling_constant(draft, x)
    for _ in range(draft.choose.pick((2, 2, 2, 3))):
        x = either_way(draft, op, x, c)
        op = op if draft.choose.chance(0.4) else arithmetic_op(draft, x)
        c = c if draft.choose.chance(0.2) else _telling_constant(draft, x)
    return x


def _telling_constant(draft: Draft, x: Drawn) -> Drawn:
    """Regrouping is exact with 0 and 1, so these are rarer here."""
    if x.dtype.is_floating and draft.choose.chance():
        return draft.const(draft.choose.pick((0.1, 3, 1e-8, 1, 49, -0.7, 1e4, 7)), x.dtype)
    return constant_beside(draft, x)


@move(30, _ARITHMETIC)
def shared_operand(draft: Draft) -> Drawn:
    """As in a*p + a*q, or (a + p) - a."""
    a = draft.operand(SIGNED)
    if draft.choose.chance(0.45):
        p = tensor_beside(draft, a)
        inner = either_way(draft, arithmetic_op(draft, a), a, p)
        return either_way(draft, arithmetic_op(draft, a), inner, draft.choose.pick((p, a)))
    op = draft.pick_op("Mul Mul Mul Mul Mul RealDiv AddV2 Maximum" if a.dtype.is_floating else "Mul Mul FloorDiv")
    others = [draft.fresh(a.dtype, a.shape) if draft.choose.chance(0.7) else constant_beside(draft, a) for _ in "pq"]
    first = draft.choose.chance(0.6)
    terms = [draft.op(op, a, other) if first else draft.op(op, other, a) for other in others]
    return draft.op(draft.pick_op("AddV2 AddV2 AddV2 AddV2 Add Sub Maximum"), *terms)


@move(34, _ARITHMETIC)
def binary_of_unary(draft: Draft) -> Drawn:
    """As in a / sqrt(b), a + -b, x * sigmoid(x), exp(a) * exp(b), or exp(x) - 1."""
    choose, x = draft.choose, draft.operand(FLOATS)
    op = draft.pick_op("Neg Neg Sqrt Sqrt Sqrt Exp Log Sigmoid Sigmoid Reciprocal Square Abs Relu Rsqrt Tanh Sign")
    y = x if choose.chance(0.33) else choose.pick((tensor_beside, partner))(draft, x)
    y = unary(draft, y, op) if choose.chance(0.2) else y
    usual = {"Neg": "AddV2 Sub", "Sqrt": "RealDiv", "Exp": "Mul Sub", "Log": "AddV2 Sub"}.get(op, "Mul")
    return either_way(draft, draft.pick_op(usual if choose.chance(0.7) else _ARITHMETIC), y, unary(draft, x, op))


@move(24, _COMMON_UNARY)
def unary_of_binary(draft: Draft) -> Drawn:
    """As in floor(x / 49), log(1 + x), -(a - b), or square(a - b)."""
    x = draft.operand(FLOATS)
    usual = {"Neg": "Sub", "Floor": "RealDiv", "Log": "AddV2 Add", "Square": "Sub", "Sqrt": "Mul", "Abs": "Mul Sub"}
    op = draft.choose.pick(list(usual)) if draft.choose.chance(0.7) else draft.pick_op(_COMMON_UNARY)
    inner = draft.pick_op(usual[op] if op in usual and draft.choose.chance(0.7) else _ARITHMETIC)
    return unary(draft, either_way(draft, inner, x, partner(draft, x)), op)


@move(9, "Maximum Minimum ClipByValue")
def handmade_activation(draft: Draft) -> Drawn:
    """max(x, alpha * x), or a clamp whose bounds may cross."""
    choose, x = draft.choose, draft.operand(FLOATS)
    if choose.chance():
        alpha = draft.const(choose.pick((0.2, 2, 0.5, 3, -1, 1.5, 0)), x.dtype)
        return either_way(
            draft, draft.pick_op("Maximum Maximum Maximum Minimum"), x, either_way(draft, "Mul", x, alpha)
        )
    low, high = (draft.const(choose.pick(bounds), x.dtype) for bounds in ((0, 0, -1, 2), (6, 6, 1, 0)))
    if choose.chance(0.3):
        return draft.op("ClipByValue", x, low, high)
    for op, bound in choose.shuffled([("Maximum", low), ("Minimum", high)]):
        x = either_way(draft, op, x, bound)
    return x


@move(12, _ARITHMETIC, _COMMON_UNARY)
def expression(draft: Draft) -> Drawn:
    """Any small formula over two tensors."""
    x = draft.operand(SIGNED)
    terms = [x, tensor_beside(draft, x)]
    for _ in range(draft.choose.between(2, 4)):
        if draft.choose.chance(0.3):
            terms.append(unary(draft, terms[-1]))
        else:
            other = constant_beside(draft, x) if draft.choose.chance(0.3) else draft.choose.pick(terms)
            terms.append(either_way(draft, arithmetic_op(draft, x), terms[-1], other))
    return terms[-1]


@move(7, "AddN")
def add_many(draft: Draft) -> Drawn:
    x = draft.operand(SIGNED)
    terms = [x]
    for _ in range(draft.choose.below(4)):
        is_constant = draft.choose.chance(0.3)
        terms.append(constant(draft, x.dtype, x.shape) if is_constant else draft.shaped(x.dtype, x.shape))
    total = draft.op("AddN", draft.choose.shuffled(terms))
    return draft.op("AddN", draft.choose.shuffled([total, x])) if draft.choose.chance(0.3) else total


@move(28, _COMPARISONS, "LogicalNot")
def comparison(draft: Draft) -> Drawn:
    x = draft.operand(REALS)
    if draft.choose.chance(0.25):
        x = unary(draft, x) if draft.choose.chance() else draft.op(arithmetic_op(draft, x), x, partner(draft, x))
    result = condition(draft, x)
    return draft.op("LogicalNot", result) if draft.choose.chance() else result


@move(12, _CONNECTIVES, "LogicalNot")
def logic(draft: Draft) -> Drawn:
    def maybe_not(value: Drawn) -> Drawn:
        return draft.op("LogicalNot", value) if draft.choose.chance(0.35) else value

    x = draft.operand(BOOLS)
    joined = either_way(draft, draft.pick_op(_CONNECTIVES), maybe_not(x), maybe_not(partner(draft, x)))
    return maybe_not(maybe_not(joined))


@move(2, "IsNan IsInf IsFinite")
def classify(draft: Draft) -> Drawn:
    return draft.op(draft.pick_op("IsNan IsInf IsFinite"), draft.operand(FLOATS))


@move(13, "Select SelectV2")
def select(draft: Draft) -> Drawn:
    choose, op, x = draft.choose, draft.pick_op("Select SelectV2 SelectV2"), draft.operand(REALS)
    if op == "Select":
        y, shape = draft.shaped(x.dtype, x.shape), choose.pick((x.shape, x.shape[:1], ()))
    else:
        y, shape = partner(draft, x), broadcastable(draft, x.shape)
    if choose.chance(0.3):
        mask = draft.op(draft.pick_op(_COMPARISONS), x, y)
    else:
        mask = constant(draft, DType.bool, shape) if choose.chance() else draft.shaped(DType.bool, shape)
    mask = draft.op("LogicalNot", mask) if choose.chance(0.2) else mask
    return draft.op(op, mask, *choose.shuffled([x, y]))


@move(26, "Cast")
def casts(draft: Draft) -> Drawn:
    """One cast or a chain of them, which often comes back to where it began."""
    choose, x = draft.choose, draft.operand((*REALS, DType.bool))
    start = x.dtype
    x = draft.op("Cast", x, DstT=choose.pick(_CAST_TYPES))
    if choose.chance(0.2):
        return x
    if choose.chance(0.15):
        x = unary(draft, x) if choose.chance() else draft.op(arithmetic_op(draft, x), x, partner(draft, x))
    return draft.op("Cast", x, DstT=start if choose.chance(0.7) else choose.pick(_CAST_TYPES))


@move(4, _BITWISE, "Invert")
def bitwise(draft: Draft) -> Drawn:
    x = draft.operand(INTEGERS)
    if draft.choose.chance(0.25):
        x = draft.op("Invert", x)
        return draft.op("Invert", x) if draft.choose.chance() else x
    return either_way(draft, draft.pick_op(_BITWISE), x, partner(draft, x))


@move(1, "Bitcast")
def bitcast(draft: Draft) -> Drawn:
    # Never from a float: which NaN an op gives is no part of its meaning.
    return draft.op("Bitcast", draft.operand([DType.int32]), type=draft.choose.pick((DType.uint8, DType.int16)))


@move(3, "Complex ComplexAbs Conj Real Imag")
def complex_parts(draft: Draft) -> Drawn:
    x = draft.operand([DType.float32])
    z = draft.op("Complex", x, draft.shaped(x.dtype, x.shape))
    for _ in range(draft.choose.below(3)):
        z = draft.op("Conj", z)
    return draft.op(draft.pick_op("Real Imag ComplexAbs"), z) if draft.choose.chance(0.4) else z


@move(2, "AsString StringJoin StringLength StringUpper StringLower")
def strings(draft: Draft) -> Drawn:
    x = (
        draft.op("AsString", draft.operand([DType.int32]))
        if draft.choose.chance(0.3)
        else draft.operand([DType.string])
    )
    op = draft.pick_op("StringJoin Add Add StringLength StringUpper StringLower")
    if op == "StringJoin":
        return draft.op(op, [x, draft.shaped(x.dtype, x.shape)], separator=draft.choose.pick(("", "-")))
    return either_way(draft, op, x, tensor_beside(draft, x)) if op == "Add" else draft.op(op, x)


@move(5, "IdentityN")
def identities(draft: Draft) -> list[Drawn]:
    x = draft.operand(ANYTHING)
    other = draft.shaped(x.dtype, x.shape) if draft.choose.chance(0.7) else draft.operand()
    return use(draft, draft.multi("IdentityN", [x, other]))


def use(draft: Draft, parts: list[Drawn]) -> list[Drawn]:
    """Consume the outputs of one node in a way that tells them apart."""
    choose = draft.choose
    alike = [part for part in parts if part.dtype is parts[0].dtype and part.shape == parts[0].shape]
    if len(alike) > 1 and alike[0].dtype in SIGNED and choose.chance(0.6):
        a, b = choose.shuffled(alike)[:2]
        if a.dtype.is_floating and choose.chance(0.4):
            return [either_way(draft, "Mul", b, unary(draft, a, "Sigmoid" if choose.chance(0.7) else None))]
        return [draft.op(arithmetic_op(draft, a), a, b)]
    return choose.subset(parts, 0.7) or parts[-1:]
