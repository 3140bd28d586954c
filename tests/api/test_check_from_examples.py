import json
import warnings

import numpy as np
import pytest
from support import example_passes
from support.example_passes import TWINS, floats, weights

import graphdef as gd
from graphdef import testing
from graphdef.cli import main
from graphdef.passes.rewriting import Const, Each, Op, Var, rewrite, rule
from graphdef.testing.feeds.values import all_nodes
from graphdef.testing.fuzzing.workers import process_pool
from graphdef.testing.generator.choices import Choices
from graphdef.testing.mutating.mutants import Mutant, mutate
from graphdef.testing.mutating.specimens import Specimen
from graphdef.testing.mutating.strictness import has_broken_loop
from graphdef.testing.mutating.sweeps import sweep
from graphdef.testing.mutating.table import weighted_mutations

X = Var("x")


def graph_of(fill):
    build = gd.Builder()
    return build.graph(outputs=[fill(build)])


@pytest.mark.parametrize("name", TWINS)
def test_a_fault_that_the_example_does_not_show_is_found_and_shrunk(name):
    wrong, _, example, may_change = TWINS[name]
    report = testing.check_pass(wrong, graphs=[example], may_change=may_change, examples=500)
    assert (report.status, report.guilty) == ("wrong", name)
    assert len(all_nodes(report.graph)) <= 15


@pytest.mark.parametrize("name", TWINS)
def test_its_careful_twin_holds(name):
    _, right, example, may_change = TWINS[name]
    report = testing.check_pass(right, graphs=[example], may_change=may_change, examples=15)
    assert report.status == "held", str(report)


def test_mutants_are_valid_and_run():
    parent, moves = Specimen.of(TWINS["split_filters_whatever_the_groups"].example), set()
    for index in range(150):
        mutant = mutate(parent, Choices.seeded(str(index)))
        assert not gd.validate(mutant.graph)
        gd.run(mutant.graph, mutant.feeds, backend="reference")
        moves |= mutant.moves
    assert len(moves) > 20


@pytest.mark.parametrize(
    "pattern",
    [
        Op("Mul", X, Op("Sigmoid", Op("Mul", X, 1.702))),
        Op("Transpose", Op("Transpose", X, Const("inner")), Const("outer")),
        Op("Relu", Op("BiasAdd", Op("Conv2D", X, Const("w"), padding="SAME"), Const("b"))),
        Op("ConcatV2", Each(Op("Neg", X)), Const("axis")),
        Op("LogicalNot", Op("Less", X, Var("y"))),
        Op("Tanh", Op("Split", Const("axis"), X).output(1)),
    ],
)
def test_a_pattern_seeds_examples(pattern):
    @rule(pattern)
    def zeros(build, **_):
        return build.op("ZerosLike", build.root.inputs[0])

    report = testing.check_pass(zeros, examples=4, shrink_attempts=0)
    assert report.status == "wrong"


def test_the_wrong_rule_of_a_list_is_named_and_replayed(tmp_path):
    report = testing.check_pass(example_passes.RULES, examples=100)
    assert report.guilty == "subtract_self"
    folder = report.write(tmp_path / "fault")
    assert json.loads((folder / "case.json").read_text())["passes"] == [
        {"rules": ["support.example_passes:subtract_self"]}
    ]
    assert testing.replay(folder).status == "wrong"


def test_a_folder_without_a_contract_replays(tmp_path):
    folder = testing.check_pass(example_passes.subtract_self).write(tmp_path / "fault")
    notes = json.loads((folder / "case.json").read_text())
    del notes["may_change"], notes["max_iterations"]
    (folder / "case.json").write_text(json.dumps(notes))
    assert testing.replay(folder).status == "wrong"


def test_the_report_says_what_was_covered():
    @rule(Op("Cumsum", X, Const("axis")))
    def never(build, x, axis):
        return None

    _, right, example, may_change = TWINS["sets_the_transpose_flag"]
    report = testing.check_pass([right, never], graphs=[example], may_change=may_change, examples=120)
    assert report.firings["sets_the_transpose_flag"] > 40 and report.firings["never"] == 0
    assert report.attributes["MatMul.transpose_a"] == [False, True] and len(report.dtypes) > 1
    assert "never never" in str(report) and "MatMul.transpose_a: False, True" in str(report)


def test_a_pass_that_never_fires_is_unchecked_and_ok_warns():
    report = testing.check_pass(lambda graph: graph, examples=3)
    assert report.status == "unchecked"
    with pytest.warns(UserWarning, match="never fired"):
        assert report.ok


def test_a_change_that_no_run_reaches_is_unchecked():
    def hidden(build):
        x = floats(build, 3)
        return build.op("SelectV2", build.op("Greater", build.op("Tanh", x), 2.0), build.op("Sin", x), x)

    def sines_become_cosines(graph):
        return graph.with_nodes(node.replace(op="Cos") for node in graph.node_list if node.op == "Sin")

    report = testing.check_pass(sines_become_cosines, graphs=[graph_of(hidden)], examples=1)
    assert (report.status, report.changed) == ("unchecked", 1)


def test_ok_does_not_warn_with_evidence():
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert testing.check_pass(example_passes.negate_twice, examples=10).ok


def deep_model(build):
    x = floats(build, 1, 300)
    for _ in range(12):
        x = build.op("Tanh", build.op("BiasAdd", build.op("MatMul", x, weights(300, 300) / 300), weights(300)))
    return build.op("Exp", build.op("MatMul", build.op("Transpose", x, [1, 0]), weights(1, 200)))


def in_a_function(build):
    return build.op("PartitionedCall", [floats(build, 1, 300)], f=build.function("model", graph_of(deep_model)))


@pytest.mark.parametrize("fill", [deep_model, in_a_function])
def test_small_regions_are_cut_out_of_a_large_model(fill):
    sizes = []

    def watched(graph):
        sizes.append(len(all_nodes(graph)))
        return rewrite(graph, [TWINS["sets_the_transpose_flag"].wrong])

    report = testing.check_pass(watched, graphs=[graph_of(fill)], tolerant=True, examples=300)
    assert report.status == "wrong" and np.median(sizes) < 12


def test_feeds_may_come_with_an_example():
    def guarded(build):
        key = build.placeholder("key", "string", [])
        check = build.op("Assert", build.op("Equal", key, build.const(b"sesame 71")), [key])
        return build.op("Neg", build.op("Neg", floats(build, 2)), control_inputs=[check])

    example = graph_of(guarded), {"key": b"sesame 71"}
    assert testing.check_pass(example_passes.negate_twice, graphs=[example], examples=1).status == "held"


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"graphs": []}, "empty"),
        ({"graphs": [gd.Graph([gd.Node("y", "Neg", ("x",))])]}, "graph 1 is not valid"),
        ({"graphs": [graph_of(lambda b: b.op("AddV2", floats(b, 2), weights(3)))]}, "graph 1 does not run"),
        ({"graphs": [graph_of(deep_model)], "ops": ["Neg"]}, "`ops`"),
        ({"may_change": "signed_zero"}, "signed_zeros"),
        ({"may_change": "reassociation", "exact": True}, "exact"),
    ],
)
def test_bad_examples_and_contracts_are_refused(options, words):
    with pytest.raises(gd.GraphError, match=words):
        testing.check_pass("prune", **options)


def replacing(before, after):
    """A pass that knows one graph."""
    old, new = (
        graph_of(lambda b, fill=fill: b.op("Identity", fill(b, floats(b, 64)), name="y")) for fill in (before, after)
    )
    return (lambda graph: new), old


@pytest.mark.parametrize(
    ("needed", "too_little", "before", "after"),
    [
        (
            "signed_zeros",
            "rounding",
            lambda b, x: b.op("Atan2", b.op("AddV2", x, 0.0), -1.0),
            lambda b, x: b.op("Atan2", x, -1.0),
        ),
        ("non_finite", "reassociation", lambda b, x: b.op("Sub", x, x), lambda b, x: b.op("ZerosLike", x)),
        (
            "rounding",
            "signed_zeros",
            lambda b, x: b.op("Floor", b.op("RealDiv", b.op("Mul", b.op("Round", x), 41.0), 41.0)),
            lambda b, x: b.op("Floor", b.op("Mul", b.op("Mul", b.op("Round", x), 41.0), 1 / 41)),
        ),
        (
            "reassociation",
            "rounding",
            lambda b, x: b.op("Sigmoid", x),
            lambda b, x: b.op("Sub", b.op("AddV2", b.op("Sigmoid", x), 1e4), 1e4),
        ),
    ],
)
def test_a_contract_allows_what_it_names_and_no_more(needed, too_little, before, after):
    pass_, example = replacing(before, after)
    options = {"graphs": [example], "examples": 1, "shrink_attempts": 0}
    assert testing.check_pass(pass_, may_change=too_little, **options).status == "wrong"
    assert testing.check_pass(pass_, may_change=needed, **options).status != "wrong"


def test_a_rule_that_is_not_exact_may_round_another_way():
    @rule(Op("RealDiv", X, 49.0), exact=False)
    def by_reciprocal(build, x):
        return build.op("Mul", x, 1 / 49) if build.dtype_of(x).is_floating else None

    assert testing.check_pass(by_reciprocal, examples=30).status == "held"
    assert testing.check_pass(by_reciprocal, examples=30, exact=True).status == "wrong"


def test_another_process_gives_the_same_report():
    options = {"examples": 60, "may_change": "non_finite"}
    with process_pool(1) as executor:
        remote = testing.check_pass(example_passes.RULES, executor=executor, **options)
    assert remote.status == "held" and str(remote) == str(testing.check_pass(example_passes.RULES, **options))


def test_fuzz_starts_from_a_file(tmp_path, capsys):
    gd.save(graph_of(lambda b: b.op("Sub", x := floats(b, 3), x)), path := tmp_path / "example.pbtxt")
    command = ["fuzz", "--graph", str(path), "--examples", "10", "--pass"]
    assert main([*command, "support.example_passes:RULES"]) == 1
    assert main([*command, "support.example_passes:RULES", "--may-change", "non_finite,signed_zeros"]) == 0
    assert main([*command, "prune"]) == 2
    assert "prune is unchecked" in capsys.readouterr().out


def standardized(build, x):
    centred = build.op("Sub", x, build.op("Mean", x, 0))
    return build.op("Mul", centred, build.op("Rsqrt", build.op("Mean", build.op("Square", centred), 0)))


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (lambda b, x: b.op("Log", b.op("Softmax", x)), lambda b, x: b.op("LogSoftmax", x)),
        (lambda b, x: b.op("Log1p", b.op("Exp", x)), lambda b, x: b.op("Softplus", x)),
        (
            lambda b, x: standardized(b, b.op("Mul", b.op("Tanh", x), 1e20)),
            lambda b, x: standardized(b, b.op("Tanh", x)),
        ),
    ],
)
def test_a_pass_that_may_round_is_not_blamed_for_mending_an_overflow(before, after):
    pass_, example = replacing(before, after)
    options = {"graphs": [example], "examples": 1, "shrink_attempts": 0}
    assert testing.check_pass(pass_, may_change=["rounding", "signed_zeros"], **options).status == "held"


@pytest.mark.parametrize("name", ["in_a_loop_of_switches", "between_switch_and_merge"])
def test_a_call_that_a_pass_puts_among_switches_is_no_fault(name):
    setting = next(entry for entry in weighted_mutations(settings=True) if entry.name == name)
    bare = Specimen.of(graph_of(lambda b: b.op("Square", floats(b, 3), name="y")))
    before = Mutant.of(bare, settings=[(setting, "0")]).graph
    build = gd.Builder(before)
    square = build.function("square", graph_of(lambda b: b.op("Mul", x := floats(b, 3), b.op("Mul", x, 1.0))))
    build.add(gd.Node("y", square.name, before.nodes["y"].inputs))
    assert testing.compare(before, build.graph()).status == "same"


def test_a_sweep_makes_each_simple_mutation():
    parent = Specimen.of(graph_of(lambda b: b.op("Cumsum", floats(b, 2, 3), 1, name="y")))
    mutants = filter(None, (planned.mutant(Choices.seeded("0")) for planned in sweep([parent], [], seed=0)))
    graphs = [mutant.graph for mutant in mutants]
    nodes = [graph.attrs_of(graph.nodes["y"]) for graph in graphs]
    assert {"float16", "float64", "int8", "uint16", "int64", "complex128"} <= {str(attrs["T"]) for attrs in nodes}
    assert any(attrs["reverse"] for attrs in nodes) and any(attrs["exclusive"] for attrs in nodes)
    assert {(0, 3), (2, 0), (1, 3), (2, 1), (3, 3)} <= {gd.infer_shapes(graph)["y"].shape for graph in graphs}


def test_a_mutant_that_was_tried_is_mutated_further():
    parent = Specimen.of(graph_of(lambda b: b.op("Neg", floats(b, 3))))
    for seed in "abc":
        first = mutate(parent, Choices.seeded(seed))
        assert mutate(parent, Choices.seeded(seed), {first.fingerprint}).graph != first.graph


def test_a_large_model_that_the_pass_leaves_alone_is_cut_up_all_the_same():
    sizes = []
    report = testing.check_pass(lambda g: sizes.append(len(g.nodes)) or g, graphs=[graph_of(deep_model)], examples=10)
    assert report.status == "unchecked" and np.median(sizes) < len(graph_of(deep_model).nodes) - 10


@pytest.mark.parametrize(("needed", "size"), [({"Square"}, 2), ({"Square", "Exit", "NextIteration", "LoopCond"}, 9)])
def test_a_loop_of_switches_is_shrunk_without_being_broken(needed, size):
    setting = next(entry for entry in weighted_mutations(settings=True) if entry.name == "in_a_loop_of_switches")
    looped = Mutant.of(Specimen.of(graph_of(lambda b: b.op("Square", floats(b, 3)))), settings=[(setting, "0")]).graph

    def still_fails(graph):
        is_sound = not gd.validate(graph) and not has_broken_loop(graph)
        return is_sound and needed <= {node.op for node in graph.node_list}

    assert len(testing.reduce(looped, still_fails).nodes) <= size < len(looped.nodes)
