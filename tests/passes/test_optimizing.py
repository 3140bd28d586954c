"""`optimize` and its passes, on whole graphs."""

import gc
import itertools
import subprocess
import sys

import numpy as np
import pytest
from support import corpus
from support.rewrites import Sketch, assert_same, op_counts, ops_of, sketch, weights
from support.tangles import outcome, tangle

import graphdef as gd
from graphdef import passes
from graphdef.interp.errors import CheckFailedError
from graphdef.ir import DType, Node, Tensor
from graphdef.passes import prune
from graphdef.passes.optimizing.pipeline import DEFAULT_PASSES, optimize_and_count
from graphdef.passes.rewriting.driver import count_nodes
from graphdef.testing import check_pass, compare
from graphdef.testing.generator.choices import Choices
from graphdef.testing.generator.examples import generate

PROGRAMS = corpus.grouped("programs", "traps")


@pytest.mark.parametrize("group", PROGRAMS)
def test_programs_keep_their_answers_and_reach_a_fixed_point(group):
    left = grappler_left = 0
    for case in PROGRAMS[group]:
        if case["expect"] != "error":
            before = corpus.graph_of(case)
            after, removed = optimize_and_count(before)
            corpus.assert_gives_answer(case, after)
            assert gd.optimize(after) is after, case["name"]
            assert sum(removed.values()) == count_nodes(before) - count_nodes(after), case["name"]
            if "grappler" in case:
                counts = op_counts(after)
                left += counts.total() - counts["Const"] - counts["Placeholder"] - counts["NoOp"]
                grappler_left += case["grappler"]["after"]
    assert left <= 0.87 * grappler_left


@pytest.mark.parametrize("pass_", [each for each in DEFAULT_PASSES if each is not prune], ids=lambda p: p.__name__)
def test_each_pass_is_right_on_generated_graphs(pass_):
    report = check_pass(pass_, examples=25)
    assert report.status == "held", str(report)


def test_pruning_is_right_on_generated_graphs_that_have_lost_outputs():
    removed = 0
    for seed in range(25):
        example = generate(Choices.seeded(str(seed)))
        graph = example.graph.with_io(outputs=list(example.graph.outputs)[:1])
        after = prune(graph)
        removed += len(graph.nodes) - len(after.nodes)
        assert compare(graph, after, feeds=example.feeds, exact=True).status != "different"
    assert removed > 25


@pytest.mark.parametrize("exact", [False, True])
def test_the_pipeline_is_right_on_generated_graphs(exact):
    report = check_pass(lambda graph: gd.optimize(graph, exact=exact), examples=80, exact=exact)
    assert report.ok, str(report)
    assert report.changed > 60


def test_removing_debug_ops_changes_nothing_else():
    report = check_pass(passes.remove_debug_ops, examples=60, ops={"Identity", "NoOp", "AddV2", "Switch", "Merge"})
    assert report.ok, str(report)


def test_branches_loops_and_effects_survive_any_wiring():
    alone = itertools.cycle(DEFAULT_PASSES[1:8])
    for seed in range(80):
        before, many_feeds = tangle(seed)
        afters = gd.optimize(before), next(alone)(before)
        for feeds in many_feeds:
            want = outcome(before, feeds)
            for after in afters:
                if isinstance(want, dict):
                    assert outcome(after, feeds) == want, seed
                elif isinstance(want, CheckFailedError):
                    assert isinstance(outcome(after, feeds), gd.GraphError), seed


def test_the_result_does_not_depend_on_hashing():
    code = (
        "import sys; sys.path.append(sys.argv[1]); import graphdef as gd; from support.tangles import tangle\n"
        "for seed in range(25): print(gd.dumps(gd.optimize(tangle(seed)[0])))"
    )
    command = [sys.executable, "-c", code, str(corpus.CORPUS.parent)]
    first, second = (subprocess.check_output(command, env={"PYTHONHASHSEED": seed}) for seed in "12")
    assert first == second


def test_passes_are_names_or_functions_and_run_to_a_fixed_point():
    def drop_a_tanh(graph):
        tanh = next((node for node in graph.node_list if node.op == "Tanh"), None)
        return graph if tanh is None else graph.with_nodes([tanh.replace(op="Identity")])

    graph = sketch(lambda b: b.Mul(b.Tanh(b.Tanh(b.input(2))), 1.0))
    assert ops_of(gd.optimize(graph, passes=["remove_identities", drop_a_tanh])) == "Mul"
    assert ops_of(gd.optimize(graph, passes=["default", drop_a_tanh])) == "Identity"
    assert gd.optimize(graph, passes=[]) is graph


@pytest.mark.parametrize(
    ("chosen", "complaint"),
    [(["fold_constant"], "Did you mean 'fold_constants'"), ([3], "is not a pass"), ([lambda _: None], "not a Graph")],
)
def test_a_bad_pass_is_reported(chosen, complaint):
    with pytest.raises(gd.GraphError, match=complaint):
        gd.optimize(gd.Graph(), passes=chosen)


def test_exact_keeps_a_scale_out_of_the_weights():
    graph = sketch(lambda b: b.Mul(b.MatMul(b.input(2, 3), weights(3, 3)), 0.3))
    assert ops_of(gd.optimize(graph)) == "MatMul"
    assert gd.optimize(graph, exact=True) is graph
    assert gd.optimize(graph, passes=["fold_into_weights"], exact=True) is graph


@pytest.mark.parametrize(("source", "complaint"), [("nowhere", "no node has that name"), ("y", "cycle")])
def test_a_broken_graph_is_refused_and_the_collector_is_left_on(source, complaint):
    graph = gd.Graph([Node("y", "Neg", [source], attrs={"T": DType.float32})]).with_io(outputs=["y"])
    with pytest.raises(gd.GraphError, match=complaint):
        gd.optimize(graph)
    assert gc.isenabled()


def test_unknown_ops_and_malformed_nodes_are_left_alone():
    build = Sketch()
    one = build.const(1.0)
    twins = [build.add(Node(name, "Custom", [one])) for name in "ab"]
    odd = build.add(Node("odd", "Transpose", [one, one], attrs={"T": DType.float32}))
    graph = build.graph(outputs=[build.AddN([*twins, odd], T="float32")])
    assert gd.optimize(graph) is graph


def test_a_broken_function_is_left_alone():
    graph = sketch(lambda b: b.op(b.function("f", sketch(lambda f: f.Neg(f.input(2)))).name, b.input(2)))
    function = graph.functions["f"]
    graph = graph.with_functions([function.replace(node_list=(function.node_list[0].replace(inputs=["Neg:y:0"]),))])
    assert gd.optimize(graph) is graph


def test_a_fed_inner_node_promises_no_shape():
    graph = sketch(lambda b: b.Shape(b.Sin(b.input(2), name="inner")), inputs=["x", "inner"])
    assert gd.optimize(graph) is graph


def test_an_output_identity_gives_its_name_to_a_producer_that_others_read_too():
    before = sketch(lambda b: [b.Cos(inner := b.Sin(b.input(2))), y := b.Identity(inner, name="y"), b.Neg(y)])
    after = passes.remove_identities(before)
    assert (after.nodes["y"].op, after.nodes["Cos"].inputs) == ("Sin", ("y",))
    assert_same(before, after)


def test_an_identity_between_devices_stays():
    graph = sketch(lambda b: b.Cos(b.Identity(b.Sin(b.input(2), device="/cpu:0"), device="/gpu:0")))
    assert gd.optimize(graph) is graph


def test_equal_nodes_on_other_devices_stay_apart():
    graph = sketch(lambda b: b.Sub(b.Sin(x := b.input(2), device="/cpu:0"), b.Sin(x, device="/cpu:1")))
    assert gd.optimize(graph) is graph


def test_readers_of_a_reference_variable_keep_their_place():
    def draw(b):
        variable = b.VariableV2(dtype="float32", shape=[2])
        b.Assign(variable, [1.0, 2.0], name="init")
        snapshot = b.Mul(b.Identity(variable), 1.0)
        return b.Sub(b.AssignAdd(variable, b.input(2), control_inputs=[snapshot]), snapshot)

    graph = sketch(draw, init=["init"])
    assert gd.optimize(graph) is graph


def test_an_assert_fires_after_its_dependant_is_folded_unless_debug_ops_are_removed():
    def draw(b):
        check = b.Assert(b.input(dtype="bool"), [b.const("no")])
        return b.Sqrt(b.const(4.0, control_inputs=[b.NoOp(control_inputs=[check])]))

    graph = sketch(draw)
    after = gd.optimize(graph)
    assert ops_of(after) == "Assert"
    with pytest.raises(CheckFailedError):
        gd.run(after, {"x": False}, backend="reference")
    assert ops_of(gd.optimize(graph, passes=["remove_debug_ops", "default"])) == ""


def test_an_effect_before_a_branch_not_taken_still_happens():
    def draw(b):
        never = b.outputs(b.Switch(b.CheckNumerics(b.input(2), message=""), False))[1]
        return b.Merge([b.Sin(never), b.Cos(b.Switch(b.input(2), False))])

    before = sketch(draw)
    after = gd.optimize(before)
    assert ops_of(after) == "CheckNumerics Cos"
    assert_same(before, after)


@pytest.mark.parametrize(
    ("value", "dtype"),
    [([b"a", b"\xff"], "string"), ([1, 255], "quint8"), ([0.1, -0.0], "float16"), ([1.5, 2], "bfloat16")],
)
def test_folding_keeps_the_type(value, dtype):
    after = gd.optimize(sketch(lambda b: b.Reshape(b.const(value, dtype), [2, 1], name="y")))
    assert after.nodes["y"].attrs["value"] == Tensor.of([[item] for item in value], dtype)


def test_bfloat16_needs_no_extra_to_be_left_alone(tmp_path):
    gd.save(sketch(lambda b: b.Mul(b.input(2, dtype="bfloat16"), b.Neg(b.const(1, "bfloat16")))), tmp_path / "g.pb")
    code = (
        "import sys; sys.modules['ml_dtypes'] = None; import graphdef as gd\n"
        "graph = gd.load(sys.argv[1]); print(gd.optimize(graph) is graph)"
    )
    assert subprocess.check_output([sys.executable, "-c", code, tmp_path / "g.pb"], text=True) == "True\n"


def test_large_constants_merge_only_if_every_element_is_equal():
    first = np.arange(5000, dtype=np.float32)
    other = np.where(first == 2501, 0.5, first).astype(np.float32)
    after = passes.merge_duplicates(sketch(lambda b: b.Pack([b.input(5000), first, other, first, other])))
    assert op_counts(after)["Const"] == 2


def sine(build, name, **attrs):
    return build.function(name, sketch(lambda f: f.Sin(f.Identity(f.input(2), name=f"{name}_inner"))), **attrs)


def test_noinline_is_honoured_and_the_body_is_still_optimised():
    after = gd.optimize(sketch(lambda b: b.op(sine(b, "f", _noinline=True).name, b.input(2))))
    assert [node.op for node in after.functions["f"].node_list] == ["Sin"]


def test_functions_that_differ_only_in_names_are_merged():
    before = sketch(lambda b: b.op(sine(b, "f").name, b.op(sine(b, "g").name, b.input(2))))
    after = passes.merge_functions(before)
    assert list(after.functions) == ["f"]
    assert_same(before, after)


def test_functions_with_random_streams_are_neither_merged_nor_inlined():
    body = sketch(lambda f: f.RandomUniform([2], dtype="float32", seed=1))
    graph = sketch(lambda b: b.Sub(b.op(b.function("f", body).name), b.op(b.function("g", body).name)))
    assert gd.optimize(graph) is graph


def test_inlining_stops_at_recursion():
    graph = sketch(lambda b: b.op(sine(b, "f").name, b.input(2)))
    function = graph.functions["f"]
    again = Node("f_inner", "f", function.node_list[0].inputs)
    reader = function.node_list[1].replace(inputs=[f"f_inner:{function.signature.outputs[0].name}:0"])
    graph = graph.with_functions([function.replace(node_list=(again, reader))])
    assert gd.validate(graph) == []
    assert gd.optimize(graph) is graph


def test_inlining_does_not_swell_a_graph_exponentially():
    graph = sketch(lambda b: b.Sin(b.input(2)))
    for level in range(40):
        graph = sketch(lambda b: b.op(f := b.function(f"f{level}", graph).name, b.op(f, b.input(2))))  # noqa: B023
    assert count_nodes(gd.optimize(graph)) < 20_000


@pytest.mark.parametrize(("by_name", "writes"), [(True, 1), (False, 0)])
def test_a_write_that_nothing_needs_is_inlined_only_where_it_would_have_run(by_name, writes):
    body = Sketch()
    handle, x = body.input(dtype="resource"), body.input(2)
    body.AssignAddVariableOp(handle, x)
    body = body.graph([handle, x], [body.Neg(x)])

    def draw(b):
        arguments = [b.VarHandleOp(dtype="float32", shape=[2]), b.input(2)]
        b.AssignVariableOp(arguments[0], [1.0, 2.0], name="init")
        callee = b.function("f", body)
        return b.op("f", *arguments) if by_name else b.StatefulPartitionedCall(arguments, f=callee)

    before = sketch(draw, init=["init"])
    after = gd.optimize(before)
    assert (len(after.functions), op_counts(after)["AssignAddVariableOp"]) == (0, writes)
    assert_same(before, after)


ALWAYS_LIVE = {
    "Merge": lambda b, x: b.Merge([b.const(7.0)]),
    "ControlTrigger": lambda b, x: b.Neg(7.0, control_inputs=[b.ControlTrigger(control_inputs=[x])]),
}


@pytest.mark.parametrize("op", ALWAYS_LIVE)
def test_a_call_in_a_branch_not_taken_stays_dead_whatever_its_body(op):
    def draw(b):
        body = Sketch()
        x = body.input()
        function = b.function("f", body.graph([x], [ALWAYS_LIVE[op](body, x)]))
        if_false, if_true = b.outputs(b.Switch(b.input(), b.placeholder("p", "bool", [])))
        return [b.Merge([b.op(function.name, if_true), if_false])]

    after = gd.optimize(sketch(draw))
    assert list(gd.run(after, {"x": 2.0, "p": False}, backend="reference").values()) == [2.0]


@pytest.mark.parametrize("whole", ["optimize", gd.optimize])
def test_optimize_as_one_of_its_own_passes_stays_exact(whole):
    build = gd.Builder()
    build.op("Mul", build.op("MatMul", build.placeholder("x", "float32", [1, 1]), [[3.0]]), 0.1, name="y")
    assert gd.optimize(build.graph(), passes=[whole]).nodes["y"].op == "MatMul"
    assert gd.optimize(build.graph(), passes=[whole], exact=True).nodes["y"].op == "Mul"
