"""What patterns can say, the mistakes that they refuse, and asking why one did not match."""

import importlib
import pkgutil

import numpy as np
import pytest
from support.rewrites import Sketch, assert_same, op_counts, ops_of, sketch

import graphdef as gd
from graphdef.passes.optimizing import optimizations, rewrites
from graphdef.passes.rewriting import (
    Const,
    Each,
    Either,
    Maybe,
    Near,
    Op,
    Rule,
    Together,
    Var,
    rewrite,
    rule,
    why_not,
)

X = Var("x")


def matches(pattern, draw):
    seen = []
    rewrite(sketch(draw), [rule(pattern)(lambda build, **found: seen.append(found))])
    return seen


@pytest.mark.parametrize(
    ("literal", "value", "dtype", "expected"),
    [
        (0.1, 0.1, "float32", True),
        (0.1, 0.1, "float16", True),
        (0.1, 0.1, "bfloat16", True),
        (0.1, 0.100001, "float32", False),
        (2, 2.0, "float64", True),
        (2.5, 2, "int32", False),
        (0.0, -0.0, "float32", False),
        (1e-12, 0.0, "float16", False),
        (1e9, np.inf, "float16", False),
        (2.0, [2.0], "float32", False),
        ([1, 2], [1, 2], "int64", True),
        (Near(0.7071), 0.5**0.5, "float32", True),
        (Near(0.707), 0.5**0.5, "float32", False),
        (Near(0.707, rtol=1e-3), 0.5**0.5, "float32", True),
        (Near(0, atol=1e-3), 1e-5, "float32", True),
    ],
)
def test_literal_constants(literal, value, dtype, expected):
    found = matches(Op("Mul", X, literal), lambda b: b.Mul(b.const(value, dtype), b.input(2, dtype=dtype)))
    assert bool(found) is expected


def test_an_optional_node_gives_none_for_its_names_when_it_is_missing():
    pattern = Op("Relu", Maybe(Op("AddV2", Op("Neg", X), Const("bias"))))
    assert matches(pattern, lambda b: b.Relu(b.Neg(b.input(2)))) == [{"x": "x", "bias": None}]
    assert matches(pattern, lambda b: b.Relu(b.AddV2(3.0, b.Neg(b.input(2))))) == [{"x": "x", "bias": 3}]


def test_alternatives_are_tried_until_the_rest_of_the_pattern_fits():
    pattern = Op("Sub", Either(X, Op("Neg", X)), X)
    assert matches(pattern, lambda b: b.Sub(b.Neg(x := b.input(2)), x)) == [{"x": "x"}]


def test_the_root_may_have_alternatives():
    pattern = Either(Op("Square", X), Op("Mul", X, X), Op("Pow", X, 2))
    found = matches(pattern, lambda b: b.Pow(b.Square(b.input(2), name="s"), 2.0))
    assert found == [{"x": "x"}, {"x": "s"}]


def test_output_ports():
    split = Op("Split", Const("axis"), X, single_use=True)
    pattern = Op("Sub", split.output(1), split)
    assert matches(pattern, lambda b: b.Sub(*b.outputs(b.Split(0, b.input(2), num_split=2))[::-1]))
    assert not matches(pattern, lambda b: b.Sub(*b.outputs(b.Split(0, b.input(2), num_split=2))))


def test_one_op_object_is_one_node_and_may_be_single_use():
    relu = Op("Relu", ..., single_use=True)
    pattern = Op("Sub", relu, relu)
    assert matches(pattern, lambda b: b.Sub(r := b.Relu(b.input(2)), r))
    assert not matches(pattern, lambda b: b.Sub(b.Relu(b.input(2)), b.Relu(b.input(2))))
    assert not matches(pattern, lambda b: [b.Sub(r := b.Relu(b.input(2)), r), r])
    assert not matches(Op("Sub", relu, X), lambda b: b.Sub(r := b.Relu(b.input(2)), r))


@pytest.mark.parametrize(("second", "expected"), [(0.0, True), (-0.0, False), ([0.0], False), (1.0, False)])
def test_one_const_name_is_one_value(second, expected):
    pattern = Op("Sub", Op("Sub", X, Const("c")), Const("c"))
    assert bool(matches(pattern, lambda b: b.Sub(b.Sub(b.input(2), 0.0), second))) is expected


def test_attributes_are_read_as_the_op_declares_them():
    assert matches(Op("Neg", X, T="float32"), lambda b: b.Neg(b.input(2)))
    assert not matches(Op("Neg", X, T="float64"), lambda b: b.Neg(b.input(2)))
    assert matches(Op("EnsureShape", X, shape=[None]), lambda b: b.EnsureShape(b.input(2), shape=[None]))


def test_each_takes_any_pattern_and_shares_the_names_used_outside_it():
    pattern = Op("Sub", Op("AddN", Each(Op("Mul", X, Const("factors")))), X)
    (found,) = matches(pattern, lambda b: b.Sub(b.AddN([b.Mul(x := b.input(2), 2.0), b.Mul(3.0, x)]), x))
    assert found == {"x": "x", "factors": [2, 3]}
    assert not matches(pattern, lambda b: b.Sub(b.AddN([b.Mul(x := b.input(2), 2.0), b.Mul(3.0, b.input(2))]), x))


def test_a_rule_can_look_at_the_nodes_that_it_has_just_made():
    seen = []

    @rule(Op("Neg", X))
    def look(build, x):
        order = build.const([1, 0])
        turned = build.op("Relu", build.op("Transpose", x, order))
        seen.extend([build.shape(turned), list(build.value(order)), build.producer(turned).op])
        seen.append(build.is_single_use(order))

    rewrite(sketch(lambda b: b.Neg(b.input(None, 3))), [look])
    assert seen == [(3, None), [1, 0], "Relu", True]


@pytest.mark.parametrize(
    ("pattern", "message"),
    [
        (Op("Matmul", ...), "Did you mean 'MatMul'"),
        (Op("Neg", Op({"Relu", "Rellu"}, X)), "Did you mean 'Relu'"),
        (Op("Sigmiod", X), "Did you mean 'Sigmoid'"),
        (Op("Conv2D", ..., pading="SAME"), "Did you mean 'padding'"),
        (Op("Neg", X, singleuse=True), "Did you mean 'single_use'"),
        (Op("Conv2D", ..., padding="same"), "not one of SAME"),
        (Op("Neg", X, T="flaot32"), "flaot32"),
        (Op("Neg", Op("Relu", X).output(1)), "Relu has no output 1"),
        (Op("Mul", X, Const("x")), "both a tensor and a constant"),
        (Op("ConcatV2", Each(X), X), "list of inputs"),
        (Maybe(Op("Relu", Op("Neg", X))), "cannot be optional"),
        (Either(Op("Relu", X), X), "must be an Op"),
        (Together(Op("Sin", X), Op("Cos", Var("y"))), "must share"),
    ],
)
def test_a_mistake_is_an_error_when_the_rule_is_made(pattern, message):
    with pytest.raises(gd.GraphError, match=message):
        rule(pattern)


@pytest.mark.parametrize("name", ["Gelu", "relu", "Square2", "__inference_f_7"])
@pytest.mark.filterwarnings("error")
def test_a_function_is_matched_by_its_name(name):
    unwrap = rule(Op(name, X))(lambda build, x: build.op("Neg", x))
    build = Sketch()
    build.op(build.function(name, sketch(lambda b: b.Neg(b.input(2)))).name, build.input(2))
    assert ops_of(rewrite(build.graph(), [unwrap])) == "Neg"


def test_an_unknown_op_that_is_no_function_of_the_graph_gives_a_warning():
    with pytest.warns(UserWarning, match="Did you mean 'Relu'"):
        matches(Op("relu", X), lambda b: b.Relu(b.input(2)))


@pytest.mark.parametrize(
    ("pattern", "reason"),
    [
        (Op("Mul", Op("Neg", X), 2), None),
        (Op("Sub", ...), "'y' has op Mul, where the pattern wants Sub"),
        (Op("Mul", X), "'y' has 2 inputs"),
        (Op("Mul", Op("Neg", X), 3), "'two' is 2.0, where the pattern wants 3"),
        (Op("Mul", Op("Neg", X, T="int32"), 2), "'n' has T=float32, where the pattern wants int32"),
        (Op("Mul", Op("Neg", X, single_use=True), 2), "'n' must be single_use"),
        (Op("Mul", Op("Neg", Op("Placeholder")), 2), "'x', since it is an input"),
        (Together(Op("Mul", X, 2), Op("Cos", X)), "no other node"),
        (Together(Op("Cos", X), Op("Mul", X, 2)), "'y' has op Mul"),
        (rule(Op("Mul", ...))(lambda build: None), "returns None"),
    ],
)
def test_why_not_names_what_stopped_the_best_attempt(pattern, reason):
    graph = sketch(lambda b: [b.Mul(b.const(2.0, name="two"), b.Neg(b.input(2), name="n"), name="y"), "n"])
    answer = why_not(graph, pattern, "y")
    assert answer is None if reason is None else reason in answer


@rule(Together(Op("Sub", X, Var("a")), Op("Sub", X, Var("b"))))
def subtract_at_once(build, x, a, b):
    if build.shape(x) == build.shape(a) == build.shape(b):
        return build.outputs(build.op("Unpack", build.op("AddV2", x, build.op("Neg", build.op("Pack", [a, b]))), num=2))


def test_several_roots_are_replaced_though_the_first_has_readers_before_the_second():
    def draw(b):
        x = b.input(2)
        for _ in range(3):
            x = b.Mul(b.Sin(b.Sub(x, b.Cos(x))), b.Sub(x, b.Tanh(b.Tanh(b.Tanh(x)))))
        return x

    before = sketch(draw)
    after = rewrite(before, [subtract_at_once])
    assert (op_counts(after)["Sub"], op_counts(after)["Unpack"], op_counts(after)["Identity"]) == (0, 3, 0)
    assert_same(before, after)


def test_roots_are_left_alone_if_one_needs_the_other_or_they_are_in_different_branches():
    chained = sketch(lambda b: b.Sub(x := b.input(2), b.Sin(b.Sub(x, b.input(2)))))
    assert rewrite(chained, [subtract_at_once]) is chained

    def draw(b):
        x = b.input(2)
        return b.Merge([b.Sub(x, side) for side in b.outputs(b.Switch(b.input(2), b.input(dtype="bool")))])

    branched = sketch(draw)
    assert rewrite(branched, [subtract_at_once]) is branched


def test_two_joint_rewrites_never_close_a_cycle_between_them():
    def draw(b):
        x, y, z = b.input(2), b.input(2), b.input(2)
        first, second = b.Sub(x, z), b.Sub(y, z)
        return [b.Sub(x, second), b.Sub(y, first)]

    before = sketch(draw)
    after = rewrite(before, [subtract_at_once])
    assert op_counts(after)["Unpack"] == 1
    assert_same(before, after)


def test_one_root_may_be_inside_another():
    inner = Op("Neg", X)
    both = rule(Together(Op("Abs", inner), inner))(lambda build, x: [build.op("Abs", x), build.op("Mul", x, -1.0)])
    before = sketch(lambda b: [b.Abs(n := b.Neg(b.input(2))), b.Sin(n)])
    assert ops_of(rewrite(before, [both])) == "Abs Mul Sin"
    assert ops_of(rewrite(sketch(lambda b: b.Abs(b.Neg(b.input(2)))), [both])) == "Abs"


def test_every_built_in_rule_belongs_to_a_pass():
    modules = [
        importlib.import_module(f"{rewrites.__name__}.{m.name}") for m in pkgutil.iter_modules(rewrites.__path__)
    ]
    written = {value for module in modules for value in vars(module).values() if isinstance(value, Rule)}
    assert written == {each for plan in optimizations.PLANS.values() for each, _ in plan.rules}
