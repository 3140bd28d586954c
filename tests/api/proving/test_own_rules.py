"""The optimiser's rules for arithmetic and casts, each proved on an example of any values."""

import numpy as np
import pytest
from support.rewrites import Sketch

from graphdef.passes.optimizing.rewrites import arithmetic, casts
from graphdef.passes.rewriting import rewrite
from graphdef.testing.proving.budget import Budget
from graphdef.testing.proving.equivalence import decide

NUMBERS = "float32 float64 int32"
FLOATS = "float16 float32 float64"

# For each rule: the dtypes of x and y, and the graphs on which it fires.
EXAMPLES = {
    "skip_one": (NUMBERS, lambda b, x, y: b.Mul(x, 1), lambda b, x, y: b.Div(x, b.OnesLike(x))),
    "skip_zero": (NUMBERS, lambda b, x, y: b.Sub(x, 0), lambda b, x, y: b.Sub(x, b.ZerosLike(x))),
    "skip_neutral_truth": ("bool", lambda b, x, y: b.LogicalAnd(x, True), lambda b, x, y: b.LogicalOr(False, x)),
    "broadcast_scalar_instead": (NUMBERS, lambda b, x, y: b.Less(x, b.OnesLike(x))),
    "broadcast_first_scalar_instead": (NUMBERS, lambda b, x, y: b.Sub(b.ZerosLike(x), x)),
    "skip_choice_of_one": (NUMBERS, lambda b, x, y: b.Maximum(x, x)),
    "skip_sum_of_one": (NUMBERS, lambda b, x, y: b.AddN([x])),
    "cancel_involution": (NUMBERS, lambda b, x, y: b.Neg(b.Neg(x))),
    "skip_repeated_op": ("float32", lambda b, x, y: b.Ceil(b.Floor(x)), lambda b, x, y: b.Relu6(b.Relu(x))),
    "skip_op_on_positive": ("float32", lambda b, x, y: b.Relu(b.Abs(x))),
    "skip_sign_before_even_op": (NUMBERS, lambda b, x, y: b.Square(b.Neg(x)), lambda b, x, y: b.Abs(b.Neg(x))),
    "absorb_negated_term": (NUMBERS, lambda b, x, y: b.AddV2(b.Neg(x), y), lambda b, x, y: b.Sub(x, b.Neg(y))),
    "absorb_negation_in_difference": (FLOATS, lambda b, x, y: b.Sub(b.Neg(x), 0.0)),
    "cancel_negated_factors": (FLOATS, lambda b, x, y: b.RealDiv(b.Neg(x), b.Neg(y))),
    "absorb_negated_factor": (FLOATS, lambda b, x, y: b.Mul(b.Neg(x), 0.3)),
    "absorb_negated_product": (FLOATS, lambda b, x, y: b.Neg(b.RealDiv(x, 49.0))),
    "triple": ("float16 int32", lambda b, x, y: b.AddV2(b.AddV2(x, x), x)),
    "skip_zero_before_sum": ("float16", lambda b, x, y: b.AddV2(b.AddV2(x, 0.0), 3.0)),
    "fuse_leaky_relu": ("float32", lambda b, x, y: b.Maximum(b.Mul(x, 0.5), x)),
    "fuse_squared_difference": (NUMBERS, lambda b, x, y: b.Square(b.Sub(x, y))),
    "merge_constant_operands": ("float16 int32", lambda b, x, y: b.Mul(b.Mul(x, 2), 4)),
    "invert_comparison": ("int32 uint8", lambda b, x, y: b.LogicalNot(b.Less(x, y))),
    "swap_selected": (NUMBERS, lambda b, x, y: b.SelectV2(b.LogicalNot(b.Less(x, y)), x, y)),
    "select_by_constant": (NUMBERS, lambda b, x, y: b.SelectV2(np.ones(2, bool), x, b.Neg(x))),
    "skip_cast_to_same_type": ("float32", lambda b, x, y: b.Cast(x, DstT="float32")),
    "merge_casts": ("float16 int16 bool", lambda b, x, y: b.Cast(b.Cast(x, DstT="float32"), DstT="float64")),
    "merge_bitcasts": ("int32", lambda b, x, y: b.Bitcast(b.Bitcast(x, type="uint32"), type="float32")),
}
# That the sine is odd is a fact about a function that has no encoding.
BEYOND_THE_SOLVER = {"negate_after_odd_op"}
RULES = [rule for rule in (*arithmetic.RULES, *casts.RULES) if rule.name not in BEYOND_THE_SOLVER]


@pytest.mark.parametrize("rule", RULES, ids=lambda rule: rule.name)
def test_the_rule_is_proved(rule):
    dtypes, *draws = EXAMPLES[rule.name]
    for dtype in dtypes.split():
        for draw in draws:
            b = Sketch()
            x, y = (b.placeholder(name, dtype, [None, 2]) for name in "xy")
            before = b.graph(inputs=[x, y], outputs=[b.Identity(draw(b, x, y), name="out")])
            after = rewrite(before, [rule])
            assert after != before, dtype
            assert decide(before, after, ["out"], Budget(effort=20_000_000)).doubt == "", dtype
