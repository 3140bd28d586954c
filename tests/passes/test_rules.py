"""Every built-in rule fires on an example and keeps its results, and stays away from the cases that look like it."""

import numpy as np
import pytest
from support.rewrites import assert_same, ops_of, sketch, weights

import graphdef as gd
from graphdef.passes.optimizing.optimizations import PLANS
from graphdef.passes.rewriting import rewrite

RULES = {rule.name: rule for plan in PLANS.values() for rule, _ in plan.rules}
VALID = {"strides": [1, 1, 1, 1], "padding": "VALID"}
SAME = {"strides": [1, 1, 1, 1], "padding": "SAME"}
ZEROS = np.zeros((2, 3), np.float32)


def twice(draw):
    """For a drawing that uses one input more than once."""
    return lambda b: draw(b, b.input(2, 3))


def ints(b):
    return b.input(2, 3, dtype="int32")


def conv(b, x=None, **attrs):
    return b.Conv2D(x or b.input(1, 5, 5, 2), weights(2, 2, 2, 3), **{**VALID, **attrs})


def batch_norm(b, x, **attrs):
    return b.FusedBatchNormV3(x, -weights(3), weights(3), -weights(3), weights(3), U="float32", **attrs)


def rolled(b, order):
    parts = b.outputs(b.Split(1, b.input(2, 6), num_split=3))
    return b.ConcatV2([parts[index] for index in order], -1)


def picked(b, axis):
    return b.StridedSlice(b.Pack([b.input(2), b.input(2)], axis=axis), [1], [2], [1], shrink_axis_mask=1)


def dilated_1d(b):
    lifted = b.ExpandDims(b.SpaceToBatchND(b.input(None, 7, 2), [2], [[2, 3]]), -3)
    return b.BatchToSpaceND(b.Squeeze(b.Conv2D(lifted, weights(1, 3, 2, 3), **VALID), squeeze_dims=[-3]), [2], [[0, 1]])


def dilated(b, op="Conv2D"):
    batched = b.SpaceToBatchND(b.input(1, 5, 6, 2), [2, 3], [[1, 2], [0, 3]])
    return b.BatchToSpaceND(b.op(op, batched, weights(2, 2, 2, 3), **VALID), [2, 3], [[0, 1], [0, 0]])


def flattened(b):
    x = b.input(None, 2, 3)
    return b.Reshape(x, b.Pack([b.StridedSlice(b.Shape(x), [0], [1], [1], shrink_axis_mask=1), b.const(6)]))


def small_branch(b, *shape):
    if_false, if_true = b.outputs(b.Switch(b.input(*shape), b.input(dtype="bool")))
    return b.Merge([b.Neg(if_false), b.Mul(if_true, b.const(2.0, control_inputs=[b.Identity(if_true)]))])


def function(b, op):
    return b.function(op.lower(), sketch(lambda inner: inner.op(op, inner.input(2))))


# For each rule: a drawing, and the ops that the rule alone leaves of it.
def split_again(b, sizes):
    return b.outputs(b.SplitV(b.ConcatV2([b.input(2, 1), b.input(2, 3)], 1), sizes, -1, num_split=2))


EXAMPLES = [
    ("cancel_concat_and_uneven_split", lambda b: split_again(b, [-1, 3]), "IdentityN"),
    ("modernise_concat", lambda b: b.Concat(1, [b.input(2, 1), b.input(2, 3)]), "ConcatV2"),
    ("pad_with_plain_zeros", lambda b: b.PadV2(b.input(2), [[1, 2]], 0.0), "Pad"),
    ("skip_op_given_own_shape", twice(lambda b, x: b.Reshape(x, b.Shape(x))), "Identity"),
    ("fold_into_preceding_weights", lambda b: b.Div(b.BiasAddV1(conv(b), weights(3)), weights(3)), "BiasAdd Conv2D"),
    ("skip_identity", lambda b: b.Sin(b.StopGradient(b.Identity(b.input(2)))), "Sin"),
    ("skip_identity_n", lambda b: b.Sin(b.IdentityN([b.input(2), b.Cos(b.input(2))])), "Sin"),
    ("inline_call", lambda b: b.PartitionedCall([b.input(2)], f=function(b, "Sin")), "Identity Identity Sin"),
    (
        "take_if_branch",
        lambda b: b.If(b"yes", [b.input(2)], then_branch=function(b, "Sin"), else_branch=function(b, "Cos")),
        "PartitionedCall",
    ),
    (
        "take_case_branch",
        lambda b: b.Case(-1, [b.input(2)], branches=[function(b, "Sin"), function(b, "Cos")]),
        "PartitionedCall",
    ),
    ("select_instead_of_merge", lambda b: small_branch(b, 3), "Mul Neg Select"),
    ("compute", lambda b: b.Mul(b.input(2), b.Sqrt(b.Unpack([[4.0, 9.0], [1.0, 2.0]], num=2))), "Mul"),
    ("fold_known_sizes", lambda b: b.Mul(ints(b), b.GatherV2(b.Shape(b.input(None, 5)), 1, 0)), "Mul"),
    ("fold_known_sizes", lambda b: b.ConcatV2(b.outputs(b.ShapeN([b.input(2), b.input(None)])), 0), "ConcatV2 Shape"),
    ("fold_filled_like", lambda b: b.Sub(b.OnesLike(b.input(2, 3)), b.input(3)), "Sub"),
    ("read_earlier_shape", lambda b: b.Shape(b.Sin(b.Cos(b.input(None)))), "Shape"),
    ("fix_reshape_target", flattened, "Reshape"),
    ("skip_proven_shape_check", lambda b: b.Sin(b.EnsureShape(b.input(None, 3), shape=[None, 3])), "Sin"),
    (
        "fold_gradient_axes_of_equal_shapes",
        twice(lambda b, x: b.Sum(x, b.BroadcastGradientArgs(b.Shape(x), b.Shape(x)))),
        "Sum",
    ),
    ("skip_one", lambda b: b.Sin(b.Pow(b.RealDiv(b.Mul(np.ones(3, "f"), b.input(None, 3)), 1.0), 1.0)), "Sin"),
    ("skip_one", lambda b: b.Neg(b.FloorDiv(ints(b), 1)), "Neg"),
    ("skip_zero", lambda b: b.Sin(b.AddV2(b.Sub(b.input(2, 3), ZEROS), -0.0)), "Sin"),
    ("skip_zero", lambda b: b.Sin(b.AddV2(b.Tanh(b.AddV2(b.input(2), 0.5)), 0.0)), "AddV2 Sin Tanh"),
    ("skip_neutral_truth", lambda b: b.LogicalNot(b.LogicalAnd(True, b.input(2, dtype="bool"))), "LogicalNot"),
    ("broadcast_scalar_instead", twice(lambda b, x: b.Sub(x, b.Fill(b.Shape(x), 0.25))), "Sub"),
    ("broadcast_first_scalar_instead", twice(lambda b, x: b.Sub(b.OnesLike(x), x)), "Sub"),
    ("skip_choice_of_one", twice(lambda b, x: b.Sin(b.Maximum(x, x))), "Sin"),
    ("skip_sum_of_one", lambda b: b.Sin(b.AddN([b.input(2)])), "Sin"),
    ("cancel_involution", lambda b: b.Sin(b.Neg(b.Neg(b.input(2)))), "Sin"),
    ("skip_repeated_op", lambda b: b.Sin(b.Floor(b.Ceil(b.Relu6(b.Relu(b.input(4)))))), "Ceil Relu6 Sin"),
    ("skip_op_on_positive", lambda b: b.Sin(b.Abs(b.Sqrt(b.Square(b.input(2))))), "Sin Sqrt Square"),
    ("skip_sign_before_even_op", lambda b: b.Cos(b.Abs(b.Neg(b.input(2)))), "Cos"),
    ("absorb_negated_term", lambda b: b.AddV2(b.Neg(b.input(2)), b.input(2)), "Sub"),
    ("absorb_negation_in_difference", lambda b: b.Sub(b.Neg(b.input(2)), [0.0, 2.0]), "Sub"),
    ("cancel_negated_factors", lambda b: b.RealDiv(b.Neg(b.input(2)), b.Neg(b.input(2))), "RealDiv"),
    ("absorb_negated_factor", lambda b: b.Mul([0.0, 3.0], b.Neg(b.input(2))), "Mul"),
    ("absorb_negated_product", lambda b: b.Neg(b.RealDiv(b.input(2), 3.0)), "RealDiv"),
    ("negate_after_odd_op", lambda b: b.Tanh(b.Neg(b.input(2))), "Neg Tanh"),
    ("triple", twice(lambda b, x: b.AddV2(x, b.AddV2(x, x))), "Mul"),
    ("skip_zero_before_sum", lambda b: b.AddV2(b.AddV2(b.input(2, 3), ZEROS), 0.5), "AddV2"),
    ("fuse_leaky_relu", twice(lambda b, x: b.Maximum(b.Mul(0.2, x), x)), "LeakyRelu"),
    ("fuse_squared_difference", lambda b: b.Square(b.Sub(b.input(2), b.input(2))), "SquaredDifference"),
    ("merge_constant_operands", lambda b: b.AddV2(7, b.AddV2(ints(b), 2**31 - 1)), "AddV2"),
    ("merge_constant_operands", lambda b: b.Mul(b.Mul(b.input(2), 4.0), 1.3), "Mul"),
    ("invert_comparison", lambda b: b.LogicalNot(b.Less(ints(b), 1)), "GreaterEqual"),
    ("swap_selected", lambda b: b.SelectV2(b.LogicalNot(b.input(2, dtype="bool")), b.input(2), 1.0), "SelectV2"),
    ("select_by_constant", lambda b: b.Sin(b.SelectV2([False, False], 1.0, b.input(2))), "Sin"),
    ("skip_cast_to_same_type", lambda b: b.Sin(b.Cast(b.input(2), DstT="float32")), "Sin"),
    ("merge_casts", lambda b: b.Sin(b.Cast(b.Cast(b.input(2), DstT="float64"), DstT="float32")), "Sin"),
    ("merge_casts", lambda b: b.Cast(b.Cast(ints(b), DstT="int64"), DstT="uint8"), "Cast"),
    ("merge_bitcasts", lambda b: b.Bitcast(b.Bitcast(b.input(2), type="int32"), type="uint32"), "Bitcast"),
    ("skip_op_that_keeps_shape", lambda b: b.Sin(b.Reshape(x := b.input(None, None), b.Shape(x))), "Sin"),
    ("skip_reshape_to_same_known_sizes", lambda b: b.Sin(b.Reshape(b.input(None, 3), [-1, 3])), "Sin"),
    ("skip_squeeze_of_nothing", lambda b: b.Sin(b.Squeeze(b.input(2, 3))), "Sin"),
    ("skip_transpose_in_order", lambda b: b.Sin(b.Transpose(b.input(2, 3), [0, 1])), "Sin"),
    ("skip_empty_padding", lambda b: b.Sin(b.MirrorPad(b.input(2), [[0, 0]], mode="REFLECT")), "Sin"),
    ("skip_tile_by_ones", lambda b: b.Sin(b.Tile(b.input(None), [1])), "Sin"),
    ("skip_whole_slice", lambda b: b.Sin(b.Slice(b.input(None), [0], [-1])), "Sin"),
    (
        "skip_whole_strided_slice",
        lambda b: b.Sin(b.StridedSlice(b.input(None, 3), [0, -3], [0, 9], [1, 1], end_mask=1)),
        "Sin",
    ),
    ("skip_reversal_of_nothing", lambda b: b.Sin(b.ReverseV2(b.input(2, 1), [-1])), "Sin"),
    ("skip_reduction_of_nothing", lambda b: b.Sin(b.Max(b.input(2, 1), [1], keep_dims=True)), "Sin"),
    ("skip_split_in_one", lambda b: b.Sin(b.Split(0, b.input(2), num_split=1)), "Sin"),
    ("skip_uneven_split_in_one", lambda b: b.Sin(b.SplitV(b.input(2), [2], 0, num_split=1)), "Sin"),
    ("skip_gather_of_everything", lambda b: b.Sin(b.GatherV2(b.input(2, 3), [0, 1, 2], -1)), "Sin"),
    ("merge_transposes", lambda b: b.Transpose(b.Transpose(b.input(2, 3, 4), [1, 0, 2]), [0, 2, 1]), "Transpose"),
    ("merge_into_reshape", lambda b: b.Reshape(b.Transpose(b.input(2, 1, 3), [1, 0, 2]), [3, 2]), "Reshape"),
    ("merge_reshaping_ops", lambda b: b.ExpandDims(b.ExpandDims(b.input(None, 3), 0), -1), "Reshape"),
    (
        "cancel_added_axis",
        lambda b: b.Sin(b.Squeeze(b.ExpandDims(b.placeholder("x", "float32"), -1), squeeze_dims=[-1])),
        "Sin",
    ),
    ("merge_reversals", lambda b: b.ReverseV2(b.ReverseV2(b.input(2, 3), [0, 1]), [-1]), "ReverseV2"),
    ("merge_paddings", lambda b: b.Pad(b.Pad(b.input(2), [[1, 0]]), [[2, 1]]), "Pad"),
    ("cancel_split_and_concat", lambda b: b.Sin(rolled(b, [0, 1, 2])), "Sin"),
    ("roll_instead_of_split_and_concat", lambda b: rolled(b, [1, 2, 0]), "Roll"),
    ("merge_concats", lambda b: b.ConcatV2([b.input(1), b.ConcatV2([b.input(2), b.input(3)], -1)], 0), "ConcatV2"),
    (
        "cancel_concat_and_split",
        lambda b: b.Sub(*b.outputs(b.Split(0, b.ConcatV2([b.input(2), b.input(2)], 0), num_split=2))),
        "Sub",
    ),
    ("cancel_unpack_and_pack", lambda b: b.Pack(b.outputs(b.Unpack(b.input(2, 3, 4), num=2)), axis=-1), "Transpose"),
    ("cancel_pack_and_unpack", lambda b: b.Sub(*b.outputs(b.Unpack(b.Pack([b.input(), b.input()]), num=2))), "Sub"),
    ("pick_packed_part", lambda b: b.Sin(picked(b, 0)), "Sin"),
    ("transpose_in_matmul", lambda b: b.MatMul(b.input(2, 3), b.Transpose(b.input(4, 3), [1, 0])), "MatMul"),
    (
        "merge_reshapes_around_elementwise",
        lambda b: b.ExpandDims(b.Relu(b.BiasAdd(b.Squeeze(b.input(2, 1, 3)), weights(3))), 1),
        "BiasAdd Relu",
    ),
    (
        "merge_transposes_around_elementwise",
        lambda b: b.Transpose(b.Sub(1.0, b.Relu(b.Transpose(b.input(2, 3, 4), [1, 0, 2]))), [0, 2, 1]),
        "Relu Sub Transpose",
    ),
    ("fold_into_preceding_weights", lambda b: batch_norm(b, conv(b), is_training=False), "BiasAdd Conv2D"),
    (
        "fold_into_preceding_weights",
        lambda b: b.Sub(1.0, b.RealDiv(b.MatMul(b.input(2, 4), weights(3, 4), transpose_b=True), weights(3))),
        "BiasAdd MatMul",
    ),
    (
        "fold_into_preceding_weights",
        lambda b: b.Mul(b.DepthwiseConv2dNative(b.input(1, 4, 4, 2), weights(2, 2, 2, 3), **SAME), weights(6)),
        "DepthwiseConv2dNative",
    ),
    (
        "fold_into_preceding_weights",
        lambda b: b.AddV2(b.Mul(conv(b, b.input(1, 2, 5, 5), data_format="NCHW"), weights(3, 1, 1)), 2.0),
        "BiasAdd Conv2D",
    ),
    (
        "fold_into_preceding_weights",
        lambda b: b.Sub(b.Mul(b.Squeeze(conv(b, b.input(2, 2, 5, 2)), squeeze_dims=[1]), weights(3)), weights(3)),
        "BiasAdd Conv2D Squeeze",
    ),
    (
        "fold_into_preceding_weights",
        lambda b: batch_norm(b, dilated(b), is_training=False),
        "BatchToSpaceND BiasAdd Conv2D SpaceToBatchND",
    ),
    (
        "fold_into_preceding_weights",
        lambda b: b.BatchNormWithGlobalNormalization(
            conv(b),
            -weights(3),
            weights(3),
            weights(3),
            weights(3),
            variance_epsilon=0.1,
            scale_after_normalization=True,
        ),
        "BiasAdd Conv2D",
    ),
    (
        "fold_into_following_weights",
        lambda b: conv(b, b.AddV2(b.Mul(b.input(1, 4, 4, 2), weights(2)), -weights(2))),
        "BiasAdd Conv2D",
    ),
    (
        "fold_into_following_weights",
        lambda b: b.DepthwiseConv2dNative(b.Sub(weights(2), b.input(1, 4, 4, 2)), weights(2, 2, 2, 3), **VALID),
        "BiasAdd DepthwiseConv2dNative",
    ),
    ("pad_in_convolution", lambda b: conv(b, b.Pad(b.input(1, 3, 3, 2), [[0, 0], [1, 2], [0, 1], [0, 0]])), "Conv2D"),
    (
        "pad_in_1d_convolution",
        lambda b: b.Conv2D(
            b.ExpandDims(b.Pad(b.input(1, 3, 2), [[0, 0], [2, 0], [0, 0]]), 1), weights(1, 3, 2, 2), **VALID
        ),
        "Conv2D ExpandDims",
    ),
    ("dilate_convolution", dilated, "Conv2D"),
    ("dilate_1d_convolution", dilated_1d, "Conv2D ExpandDims Squeeze"),
    ("widen_weights", lambda b: b.Mul(b.input(1), b.Cast(np.ones(2000, np.int8), DstT="float32")), "Mul"),
    (
        "depthwise_instead_of_groups",
        lambda b: b.Conv2D(b.input(1, 5, 5, 2), weights(2, 2, 1, 6), dilations=[1, 2, 3, 1], **SAME),
        "DepthwiseConv2dNative",
    ),
    ("skip_check", lambda b: b.Sin(b.Print(b.input(2), [b.input(2)])), "Sin"),
    ("drop_assertion", lambda b: b.Sin(b.input(2), control_inputs=[b.Assert(True, [b.input(2)])]), "NoOp Sin"),
]

LOOKALIKES = {
    "x + 0.0 turns -0.0 into 0.0": lambda b: b.AddV2(b.input(2), 0.0),
    "x - -0.0 does too": lambda b: b.Sub(b.input(2), -0.0),
    "1 / x is not x": lambda b: b.RealDiv(1.0, b.input(2)),
    "ones may broadcast": lambda b: b.Mul(b.input(None), [1.0, 1.0]),
    "an infinite complex times 1 has a NaN": lambda b: b.Mul(b.input(2, dtype="complex64"), 1.0),
    "floor division rounds": lambda b: b.FloorDiv(b.input(2), 1.0),
    "float sums do not regroup": lambda b: b.AddV2(b.AddV2(b.input(2), 1.0), 2.0),
    "halving first may underflow": lambda b: b.Mul(b.Mul(b.input(2), 0.5), 4.0),
    "doubling first may overflow": lambda b: b.Mul(b.Mul(b.input(2), 2.0), 0.25),
    "NaN is neither less nor not": lambda b: b.LogicalNot(b.Less(b.input(2), 1.0)),
    "a slope of 0 is not a leaky one": twice(lambda b, x: b.Maximum(b.Mul(0.0, x), x)),
    "int32 does not fit float32": lambda b: b.Cast(b.Cast(ints(b), DstT="float32"), DstT="int32"),
    "int64 does not fit float64": lambda b: b.Cast(b.Cast(b.input(2, dtype="int64"), DstT="float64"), DstT="int64"),
    "strings join in order": lambda b: [b.Add(x := b.input(dtype="string"), y := b.input(dtype="string")), b.Add(y, x)],
    "the order decides between zeros": lambda b: [b.Maximum(x := b.input(2), y := b.input(2)), b.Maximum(y, x)],
    "a sum of one element starts from 0.0": lambda b: b.Sum(b.input(2, 1), [1], keep_dims=True),
    "an unknown size may be 1": lambda b: b.Squeeze(b.input(None, 3)),
    "two unknown sizes have no constant": lambda b: b.Reshape(b.input(None), b.Shape(b.input(None, None))),
    "a split at other places": lambda b: split_again(b, [3, 1]),
    "padding with -0.0": lambda b: b.PadV2(b.input(2), [[1, 2]], -0.0),
    "parts out of order": lambda b: rolled(b, [0, 2, 1]),
    "a slice across the packed axis": lambda b: picked(b, -1),
    "a reversing slice": lambda b: b.StridedSlice(b.input(3), [0], [0], [-1], begin_mask=1, end_mask=1),
    "a batch norm in training": lambda b: batch_norm(b, conv(b), is_training=True),
    "a negative scale flips a zero": lambda b: b.Mul(conv(b), -2.0),
    "a zero scale": lambda b: b.Mul(conv(b), [1.0, 0.0, 1.0]),
    "a scale that overflows the weights": lambda b: b.Mul(conv(b), 3e38),
    "a scale along another axis": lambda b: b.Mul(conv(b), weights(4, 1)),
    "channels that a reshape mixes": lambda b: b.Mul(b.Reshape(conv(b), [-1, 4]), weights(4)),
    "a convolution that is fetched too": lambda b: [y := conv(b), b.Mul(y, 2.0)],
    "a shift before padding": lambda b: conv(b, b.AddV2(b.input(1, 4, 4, 2), 1.0), padding="SAME"),
    "a large shift that centres the input": lambda b: b.MatMul(b.Sub(b.input(1, 2), 1.7e9), weights(2, 3)),
    "shifts that round": lambda b: b.Sub(b.BiasAdd(conv(b), [2.0**23] * 3), 2.0**23),
    "a shift that guards against 0": lambda b: b.AddV2(b.BiasAdd(conv(b), [-1.0] * 3), 1e-10),
    "padding of channels": lambda b: conv(b, b.Pad(b.input(1, 3, 3, 1), [[0, 0], [0, 0], [0, 0], [0, 1]])),
    "a dilated depthwise convolution, before TensorFlow had groups": lambda b: dilated(b, "DepthwiseConv2dNative"),
    "a branch on a large tensor": lambda b: (lambda s: b.Merge([b.Neg(s[0]), s[1]]))(
        b.outputs(b.Switch(b.input(100, 100), b.input(dtype="bool")))
    ),
    "a fold that fails": lambda b: b.Div(1, 0),
    "a fold that is too large": lambda b: b.Fill([1000, 1000], 2.0),
    "a fold that needs an image codec": lambda b: b.EncodeJpeg(np.zeros((1, 1, 3), np.uint8)),
    "a fold with many right answers": lambda b: b.outputs(b.Svd(weights(2, 2))),
}


def test_every_rule_has_an_example():
    assert {name for name, _, _ in EXAMPLES} == set(RULES)


@pytest.mark.parametrize(("name", "draw", "left"), EXAMPLES, ids=[name for name, _, _ in EXAMPLES])
def test_rule_fires_and_keeps_the_results(name, draw, left):
    before = sketch(draw)
    after = rewrite(before, [RULES[name]])
    assert after != before
    assert ops_of(after) == left
    assert_same(before, after, exact=RULES[name].exact)


@pytest.mark.parametrize("why", LOOKALIKES)
def test_a_lookalike_is_left_alone(why):
    graph = sketch(LOOKALIKES[why])
    assert ops_of(gd.optimize(graph)) == ops_of(graph)
