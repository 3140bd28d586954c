"""The pattern API, and what the engine keeps on a rule's behalf."""

import numpy as np
import pytest
from support.rewrites import Sketch, assert_same, op_counts, ops_of, sketch

import graphdef as gd
from graphdef.passes.rewriting import Const, Each, Op, Var, rewrite, rule


@rule(Op("Neg", Op("Neg", Var("x"))))
def cancel_negations(build, x):
    return x


@rule(Op("Mul", Var("x"), Const("factor")))
def add_instead_of_doubling(build, x, factor):
    return build.op("AddV2", x, x) if factor.shape == () and factor == 2 else None


@rule(Op("Rank", Var("x")))
def fold_rank(build, x):
    return build.const(len(build.shape(x)))


def test_no_match_gives_the_same_object():
    graph = sketch(lambda b: b.Mul(b.Neg(b.input(2)), 3.0))
    assert rewrite(graph, [cancel_negations, add_instead_of_doubling]) is graph


def test_the_answer_takes_the_name_and_device_of_the_match_and_other_nodes_are_shared():
    before = sketch(lambda b: b.Sin(b.Mul(2.0, b.input(2), name="doubled", device="/cpu:0"), name="y"))
    after = rewrite(before, [add_instead_of_doubling])
    assert (after.nodes["doubled"].op, after.nodes["doubled"].device) == ("AddV2", "/cpu:0")
    assert after.nodes["y"] is before.nodes["y"]
    assert list(after.nodes) == ["x", "doubled", "y"]


def test_an_output_keeps_its_name_as_an_identity():
    after = rewrite(sketch(lambda b: b.Neg(b.Neg(b.input(2)), name="y")), [cancel_negations])
    assert (after.nodes["y"].op, after.nodes["y"].inputs) == ("Identity", ("x",))


def test_a_fetched_inner_node_stays():
    before = sketch(lambda b: [inner := b.Neg(b.input(2)), b.Sin(b.Neg(inner))])
    after = rewrite(before, [cancel_negations])
    assert ops_of(after) == "Neg Sin"
    assert_same(before, after)


@pytest.mark.parametrize("fed", ["inner", "outer", "two"])
def test_a_pattern_does_not_match_what_may_be_fed(fed):
    def draw(b):
        return b.Mul(b.Neg(b.Neg(b.input(2), name="inner"), name="outer"), b.const(2.0, name="two"))

    graph = sketch(draw, inputs=["x", fed])
    assert rewrite(graph, [add_instead_of_doubling if fed == "two" else cancel_negations]) is graph


def test_control_edges_of_the_match_and_effects_within_it_are_kept():
    def draw(b):
        x = b.input(2)
        inner = b.Neg(x, control_inputs=[b.CheckNumerics(x, message="", name="check")])
        return b.Sin(b.Neg(inner, control_inputs=[b.NoOp(name="first")]), name="y")

    after = rewrite(sketch(draw), [cancel_negations])
    assert after.nodes["y"].input_list == ("x", "^first", "^check")


def test_a_constant_answer_stays_in_its_branch():
    def draw(b):
        if_false, if_true = b.outputs(b.Switch(b.input(2, dtype="int32"), b.input(dtype="bool")))
        return b.Merge([b.Sum(if_false, 0), b.Rank(if_true)])

    before = sketch(draw)
    after = rewrite(before, [fold_rank])
    assert "Rank" not in ops_of(after)
    assert_same(before, after)


def test_rules_apply_inside_functions():
    before = sketch(lambda b: b.op(b.function("f", sketch(lambda f: f.Neg(f.Neg(f.input(2))))).name, b.input(2)))
    after = rewrite(before, [cancel_negations])
    assert op_counts(after)["Neg"] == 0
    assert_same(before, after)


def test_one_name_used_twice_is_one_tensor_and_ports_differ():
    same = rule(Op("Maximum", Var("x"), Var("x")))(lambda build, x: x)
    graph = sketch(lambda b: b.Maximum(*b.outputs(b.Unpack(b.input(2, 3), num=2))))
    assert rewrite(graph, [same]) is graph


def test_attributes_match_with_their_defaults_and_single_use_counts_fetches():
    fuse = rule(Op("Relu", Op("LeakyRelu", Var("x"), alpha=0.2, single_use=True)))(lambda build, x: build.op("Relu", x))
    assert ops_of(rewrite(sketch(lambda b: b.Relu(b.LeakyRelu(b.input(2)))), [fuse])) == "Relu"
    for draw in (
        lambda b: b.Relu(b.LeakyRelu(b.input(2), alpha=-1)),
        lambda b: [y := b.LeakyRelu(b.input(2)), b.Relu(y)],
    ):
        graph = sketch(draw)
        assert rewrite(graph, [fuse]) is graph


def test_each_gives_a_list_and_a_rule_may_give_several_outputs():
    @rule(Op("ShapeN", Each(Var("tensors"))))
    def one_by_one(build, tensors):
        return [build.op("Shape", x) for x in tensors]

    before = sketch(lambda b: b.Sub(*b.outputs(b.ShapeN([b.input(None), b.input(None)]))))
    after = rewrite(before, [one_by_one])
    assert ops_of(after) == "Shape Shape Sub"
    assert_same(before, after)


def test_an_answer_for_the_first_output_alone_is_declined_if_another_is_read():
    first = rule(Op("Unpack", Var("x")))(lambda build, x: build.op("GatherV2", x, 0, 0))
    graph = sketch(lambda b: b.outputs(b.Unpack(b.input(2, 3), num=2)))
    assert rewrite(graph, [first]) is graph
    assert ops_of(rewrite(graph.with_io(outputs=["Unpack"]), [first])) == "GatherV2"


def test_a_stateful_node_is_matched_only_on_request():
    graph = sketch(lambda b: b.Sin(b.CheckNumerics(b.input(2), message="")))
    pattern = Op("CheckNumerics", Var("x"))
    assert rewrite(graph, [rule(pattern)(lambda build, x: x)]) is graph
    assert ops_of(rewrite(graph, [rule(pattern, stateful=True)(lambda build, x: x)])) == "Sin"


def test_exact_leaves_out_inexact_rules():
    by_reciprocal = rule(Op("RealDiv", Var("x"), Const("d")), exact=False)(
        lambda build, x, d: build.op("Mul", x, 1 / d)
    )
    graph = sketch(lambda b: b.RealDiv(b.input(2), 49.0))
    assert rewrite(graph, [by_reciprocal], exact=True) is graph
    assert ops_of(rewrite(graph, [by_reciprocal])) == "Mul"


def test_new_names_avoid_those_in_the_graph():
    @rule(Op("Square", Var("x")))
    def by_power(build, x):
        return build.op("Pow", x, 2.0)

    before = sketch(lambda b: b.Square(b.Sin(b.input(2), name="y/Const"), name="y"))
    after = rewrite(before, [by_power])
    assert after.nodes["y/Const"].op == "Sin"
    assert_same(before, after, exact=False)


def test_colocation_with_a_removed_node_is_dropped():
    before = sketch(lambda b: b.Sin(b.Neg(b.Neg(b.input(2), name="gone")), name="y", _class=["loc:@gone", "loc:@x"]))
    assert rewrite(before, [cancel_negations]).nodes["y"].attrs["_class"] == (b"loc:@x",)


@pytest.mark.parametrize(
    ("answer", "complaint"),
    [
        (lambda build, x: build.const(1), "it is float32, but .* is int32"),
        (lambda build, x: np.float32(1), "is not the name of a tensor"),
        (lambda build, x: [x, x], "it has 1 outputs, not 2"),
        (lambda build, x: "nowhere", "no node is named 'nowhere'"),
        (lambda build, x: build.op("Cos", build.root.name), "cannot read it"),
        (lambda build, x: build.op("Sin", build.op("Sin", x)), "never finish"),
    ],
)
def test_a_wrong_answer_is_reported(answer, complaint):
    with pytest.raises(gd.GraphError, match=complaint):
        rewrite(sketch(lambda b: b.Sin(b.input(2))), [rule(Op("Sin", Var("x")))(answer)])


def test_misuse_is_reported():
    with pytest.raises(gd.GraphError, match="must be an Op, a Var or a Const"):
        Op("Neg", "x")
    with pytest.raises(gd.GraphError, match="pattern must be an Op"):
        rule(Var("x"))
    with pytest.raises(gd.GraphError, match="is not a rule"):
        rewrite(gd.Graph(), [print])


def test_a_deep_chain_needs_no_recursion():
    build = Sketch()
    last = build.input(2)
    for _ in range(5000):
        last = build.Neg(last)
    assert ops_of(rewrite(build.graph(outputs=[build.Sin(last)]), [cancel_negations])) == "Sin"
