"""Algebra that holds for every value, NaN, infinities and signed zeros included.

Complex numbers are mostly left alone: (inf + 0j) * 1 has a NaN in it.
"""

import math
from collections.abc import Sequence

import numpy as np

from graphdef.ir.dtypes import Array, DType
from graphdef.ir.node import Node
from graphdef.ir.ops.algebra import IDEMPOTENT, INVOLUTIONS, ROUNDINGS
from graphdef.ir.ops.traits import ADDITIONS, ARITHMETIC, COMPARISONS, FILLS
from graphdef.ir.refs import Ref
from graphdef.passes.optimizing.rewrites._common import (
    is_numpy_number,
    keeps_shape,
    result_dtype,
    uniform_value,
    with_input,
)
from graphdef.passes.optimizing.rewrites.signs import has_clear_sign_bit, is_never_negative_zero
from graphdef.passes.rewriting import Const, Op, Rewriter, Var, rule

_FILLED = Op(FILLS | {"Const"}, ..., name="filled")
_COMPUTED_FILL = Op(FILLS, ..., name="filled")
_SIMPLE_BINARY = ARITHMETIC | COMPARISONS


def _is_real(dtype: DType) -> bool:
    return dtype.is_floating or dtype.is_integer


@rule(Op({"Mul", "Div", "RealDiv", "TruncateDiv", "FloorDiv", "Pow"}, Var("x"), _FILLED))
def skip_one(build: Rewriter, x: Ref, filled: Node) -> Ref | None:
    """x * 1, x / 1 and x ** 1. Dividing a float by 1 and rounding is still rounding."""
    dtype = result_dtype(build)
    if not (dtype.is_integer or (dtype.is_floating and build.root.op not in ("TruncateDiv", "FloorDiv"))):
        return None
    return x if uniform_value(build, filled.name) == 1 and keeps_shape(build, x, filled.name) else None


@rule(Op({*ADDITIONS, "Sub", "BiasAdd"}, Var("x"), _FILLED))
def skip_zero(build: Rewriter, x: Ref, filled: Node) -> Ref | None:
    """x - 0.0 and x + -0.0 are x. But x + 0.0 turns -0.0 into 0.0, so it goes only where x cannot be -0.0."""
    dtype, zero = result_dtype(build), uniform_value(build, filled.name)
    if zero is None or not _is_real(dtype) or zero != 0:
        return None
    adds_positive_zero = dtype.is_floating and bool(np.signbit(zero)) == (build.root.op == "Sub")
    if adds_positive_zero and not is_never_negative_zero(build, x):
        return None
    return x if build.root.op == "BiasAdd" or keeps_shape(build, x, filled.name) else None


@rule(Op({"LogicalAnd", "LogicalOr"}, Var("x"), _FILLED))
def skip_neutral_truth(build: Rewriter, x: Ref, filled: Node) -> Ref | None:
    is_neutral = uniform_value(build, filled.name) == (build.root.op == "LogicalAnd")
    return x if is_neutral and keeps_shape(build, x, filled.name) else None


@rule(Op(_SIMPLE_BINARY, Var("x"), _COMPUTED_FILL, name="node"))
def broadcast_scalar_instead(build: Rewriter, node: Node, x: Ref, filled: Node) -> Ref | None:
    """An operand need not be filled out to a shape that the other one has anyway."""
    value = uniform_value(build, filled.name)
    if value is None or x == filled.name or not keeps_shape(build, x, filled.name):
        return None
    return with_input(build, node, node.inputs.index(filled.name), build.const(value, build.dtype_of(x)))


@rule(Op(_SIMPLE_BINARY, _COMPUTED_FILL, Var("x"), name="node"))
def broadcast_first_scalar_instead(build: Rewriter, node: Node, filled: Node, x: Ref) -> Ref | Sequence[Ref] | None:
    return broadcast_scalar_instead.function(build, node, x, filled)


@rule(Op({"Maximum", "Minimum", "LogicalAnd", "LogicalOr", "BitwiseAnd", "BitwiseOr"}, Var("x"), Var("x")))
def skip_choice_of_one(build: Rewriter, x: Ref) -> Ref:
    return x


@rule(Op("AddN", Var("x")))
def skip_sum_of_one(build: Rewriter, x: Ref) -> Ref:
    return x


@rule(Op(INVOLUTIONS, Op(INVOLUTIONS, Var("x"), name="inner")))
def cancel_involution(build: Rewriter, inner: Node, x: Ref) -> Ref | None:
    return x if inner.op == build.root.op else None


@rule(Op(IDEMPOTENT, Op(IDEMPOTENT, Var("x"), name="inner")))
def skip_repeated_op(build: Rewriter, inner: Node, x: Ref) -> Ref | None:
    """A second one changes nothing, and nor does rounding what is whole."""
    outer = build.root.op
    is_idle = outer == inner.op or {outer, inner.op} <= ROUNDINGS or (outer, inner.op) == ("Relu", "Relu6")
    if is_idle and _is_real(result_dtype(build)):
        return inner.name
    return build.op("Relu6", x) if (outer, inner.op) == ("Relu6", "Relu") else None


@rule(Op({"Abs", "Relu"}, Var("x")))
def skip_op_on_positive(build: Rewriter, x: Ref) -> Ref | None:
    return x if result_dtype(build).is_floating and has_clear_sign_bit(build, x) else None


@rule(Op({"Abs", "Square", "Cos", "Cosh"}, Op({"Neg", "Abs"}, Var("x")), name="node"))
def skip_sign_before_even_op(build: Rewriter, node: Node, x: Ref) -> Ref | None:
    return build.like(node, x) if _is_real(result_dtype(build)) else None


@rule(Op({*ADDITIONS, "Sub"}, Var("a"), Op("Neg", Var("b"))))
def absorb_negated_term(build: Rewriter, a: Ref, b: Ref) -> Ref | None:
    """a + -b is a - b, and a - -b is a + b."""
    return build.op("AddV2" if build.root.op == "Sub" else "Sub", a, b) if _is_real(result_dtype(build)) else None


@rule(Op("Sub", Op("Neg", Var("x")), Const("term")))
def absorb_negation_in_difference(build: Rewriter, x: Ref, term: Array) -> Ref | None:
    """-x - c is -c - x."""
    return build.op("Sub", build.const(-term), x) if result_dtype(build).is_floating else None


@rule(Op({"Mul", "RealDiv"}, Op("Neg", Var("a")), Op("Neg", Var("b")), name="node"))
def cancel_negated_factors(build: Rewriter, node: Node, a: Ref, b: Ref) -> Ref | None:
    return build.like(node, a, b) if result_dtype(build).is_floating else None


@rule(Op({"Mul", "RealDiv"}, Op("Neg", Var("x")), Const("factor"), name="node"))
def absorb_negated_factor(build: Rewriter, node: Node, x: Ref, factor: Array) -> Ref | None:
    return build.like(node, x, build.const(-factor)) if result_dtype(build).is_floating else None


@rule(Op("Neg", Op({"Mul", "RealDiv"}, Var("x"), Const("factor"), name="node", single_use=True)))
def absorb_negated_product(build: Rewriter, node: Node, x: Ref, factor: Array) -> Ref | None:
    return build.like(node, x, build.const(-factor)) if result_dtype(build).is_floating else None


@rule(Op({"Sin", "Tanh", "Softsign"}, Op("Neg", Var("x"), single_use=True), name="node"))
def negate_after_odd_op(build: Rewriter, node: Node, x: Ref) -> Ref | None:
    """What reads the result may then absorb the negation."""
    return build.op("Neg", build.like(node, x)) if result_dtype(build).is_floating else None


@rule(Op(ADDITIONS, Op(ADDITIONS, Var("x"), Var("x"), single_use=True), Var("x")))
def triple(build: Rewriter, x: Ref) -> Ref | None:
    """x + x is exact, so the second sum rounds once, as 3 * x does."""
    dtype = result_dtype(build)
    return build.op("Mul", x, 3) if _is_real(dtype) and is_numpy_number(dtype) else None


@rule(Op(ADDITIONS, Op(ADDITIONS, Var("x"), _FILLED, single_use=True), Var("y")))
def skip_zero_before_sum(build: Rewriter, x: Ref, filled: Node, y: Ref) -> Ref | None:
    """The sign of a zero is lost when anything but -0.0 is added to it."""
    if not result_dtype(build).is_floating or uniform_value(build, filled.name) != 0:
        return None
    is_covered = keeps_shape(build, x, filled.name) or keeps_shape(build, y, filled.name)
    return build.op("AddV2", x, y) if is_covered and is_never_negative_zero(build, y) else None


@rule(Op("Maximum", Var("a"), Var("b")))
def fuse_leaky_relu(build: Rewriter, a: Ref, b: Ref) -> Ref | None:
    """max(x, alpha * x) is one only for an alpha up to 1, and above 0, which would make NaN of an infinity."""
    for x, scaled in (a, b), (b, a):
        product = build.producer(scaled)
        if product is not None and product.op == "Mul" and x in product.inputs and build.is_single_use(scaled):
            alpha = build.value(product.inputs[product.inputs[0] == x])
            if alpha is not None and alpha.shape == () and alpha.dtype == np.float32 and 0 < alpha <= 1:
                return build.op("LeakyRelu", x, alpha=alpha.item())
    return None


@rule(Op("Square", Op("Sub", Var("a"), Var("b"), single_use=True)))
def fuse_squared_difference(build: Rewriter, a: Ref, b: Ref) -> Ref | None:
    """Not for 16-bit floats, where the fused op may round once and not twice."""
    is_wide = result_dtype(build) in (DType.float32, DType.float64, DType.int32, DType.int64)
    return build.op("SquaredDifference", a, b) if is_wide else None


@rule(
    Op(
        {*ADDITIONS, "Mul"},
        Op({*ADDITIONS, "Mul"}, Var("x"), Const("a"), name="inner", single_use=True),
        Const("b"),
        name="outer",
    )
)
def merge_constant_operands(build: Rewriter, outer: Node, inner: Node, x: Ref, a: Array, b: Array) -> Ref | None:
    """Integers may be regrouped. Floats may only where the first product is exact, or overflows either way."""
    dtype, multiplies = result_dtype(build), outer.op == "Mul"
    if multiplies != (inner.op == "Mul") or not (a.ndim == 0 or b.ndim == 0 or a.shape == b.shape):
        return None
    if not dtype.is_integer and not (multiplies and dtype.is_floating and _scales_up_exactly(a, b)):
        return None
    with np.errstate(over="ignore"):
        merged = np.asarray(a * b if multiplies else a + b)
    return build.like(outer, x, build.const(merged)) if np.isfinite(merged).all() else None


def _scales_up_exactly(first: Array, second: Array) -> bool:
    if first.size != 1 or not (np.abs(second) >= 1).all():
        return False
    fraction, exponent = math.frexp(abs(float(first.reshape(()))))
    return fraction == 0.5 and exponent >= 1


_OPPOSITES = {"Equal": "NotEqual", "Less": "GreaterEqual", "Greater": "LessEqual"}
_OPPOSITES |= {opposite: op for op, opposite in _OPPOSITES.items()}


@rule(Op("LogicalNot", Op(_OPPOSITES, Var("a"), Var("b"), name="test", single_use=True)))
def invert_comparison(build: Rewriter, test: Node, a: Ref, b: Ref) -> Ref | None:
    """Floats keep their order tests, all of which are false for NaN."""
    attrs = build.attrs(test)
    can_invert = attrs["incompatible_shape_error"] if test.op in ("Equal", "NotEqual") else attrs["T"].is_integer
    return build.op(_OPPOSITES[test.op], a, b) if can_invert else None


@rule(Op({"Select", "SelectV2"}, Op("LogicalNot", Var("condition")), Var("a"), Var("b"), name="node"))
def swap_selected(build: Rewriter, node: Node, condition: Ref, a: Ref, b: Ref) -> Ref:
    return build.like(node, condition, b, a)


@rule(Op({"Select", "SelectV2"}, Const("condition"), Var("a"), Var("b"), name="node"))
def select_by_constant(build: Rewriter, node: Node, condition: Array, a: Ref, b: Ref) -> Ref | None:
    if not condition.size or condition.any() != condition.all():
        return None
    chosen, other = (a, b) if condition.all() else (b, a)
    if node.op == "Select":  # Its branches do not broadcast.
        return chosen
    return chosen if keeps_shape(build, chosen, other) and keeps_shape(build, chosen, node.inputs[0]) else None


RULES = (
    skip_one,
    skip_zero,
    skip_neutral_truth,
    broadcast_scalar_instead,
    broadcast_first_scalar_instead,
    skip_choice_of_one,
    skip_sum_of_one,
    cancel_involution,
    skip_repeated_op,
    skip_op_on_positive,
    skip_sign_before_even_op,
    absorb_negated_term,
    absorb_negation_in_difference,
    cancel_negated_factors,
    absorb_negated_factor,
    absorb_negated_product,
    negate_after_odd_op,
    triple,
    skip_zero_before_sum,
    fuse_leaky_relu,
    fuse_squared_difference,
    merge_constant_operands,
    invert_comparison,
    swap_selected,
    select_by_constant,
)
