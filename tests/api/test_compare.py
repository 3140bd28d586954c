import subprocess
import sys

import numpy as np
import pytest
from support.small_graphs import counter, graph_of, network

import graphdef as gd
from graphdef import testing


def unary(op, dtype="float32", shape=(None,), **attrs):
    return graph_of(lambda build, x: build.op(op, x, **attrs), dtype, shape)


def binary(op, constant, shape=(None,)):
    return graph_of(lambda build, x: build.op(op, x, constant), shape=shape)


def test_a_graph_agrees_with_itself():
    result = testing.compare(unary("Tanh"), unary("Tanh"))
    assert result.ok and result.status == "same" and result.runs > 50


@pytest.mark.parametrize(
    ("before", "after", "words"),
    [
        (binary("AddV2", 0.0), unary("Identity"), "was 0.0 and is -0.0"),
        (graph_of(lambda build, x: build.op("Sub", x, x)), unary("ZerosLike"), "was nan and is 0.0"),
        (binary("Mul", np.ones(3, np.float32)), unary("Identity"), "was float32[3] and is float32[1]"),
        (binary("Mul", 1.001), unary("Identity"), "output 'y' was"),
        (unary("Identity"), unary("Cast", DstT="float64"), "output 'y' was float32 and is float64"),
        (unary("Identity", shape=[2]), unary("Identity", shape=[3]), "had the shape [2] and has [3]"),
        (unary("Identity", "string"), unary("StringUpper", "string"), "was b'"),
    ],
)
def test_a_difference_is_found_and_described(before, after, words):
    result = testing.compare(before, after)
    assert result.status == "different" and not result
    assert words in str(result)


def test_only_an_empty_input_tells_some_graphs_apart():
    has_rows = graph_of(lambda build, x: build.op("Greater", build.op("Size", x), 0))
    result = testing.compare(has_rows, graph_of(lambda build, x: build.op("GreaterEqual", build.op("Size", x), 0)))
    assert result.feeds["x"].size == 0


def test_rounding_passes_by_default_and_fails_when_exact():
    before, after = binary("RealDiv", 49.0), binary("Mul", 1 / 49)
    assert testing.compare(before, after).ok
    assert not testing.compare(before, after, exact=True).ok


def test_the_graphs_own_constants_are_among_the_inputs():
    before = graph_of(lambda build, x: build.op("Floor", build.op("RealDiv", x, 49.0)), "float64")
    after = graph_of(lambda build, x: build.op("Floor", build.op("Mul", x, 1 / 49)), "float64")
    assert (testing.compare(before, after).feeds["x"] % 49 == 0).any()


def test_only_exact_adds_extreme_inputs():
    before = graph_of(lambda build, x: build.op("Mul", build.op("Mul", x, 4.0), 0.25))
    assert testing.compare(before, unary("Identity")).ok
    assert "inf" in str(testing.compare(before, unary("Identity"), exact=True))


def test_cancellation_in_a_regrouped_sum_is_rounding():
    before = graph_of(lambda build, x: build.op("Sub", build.op("AddV2", x, 100.0), 100.0), shape=())
    after = graph_of(lambda build, x: build.op("AddV2", build.op("Sub", x, 100.0), 100.0), shape=())
    assert testing.compare(before, after).ok


def test_noise_from_folded_weights_is_no_failure_however_it_is_amplified():
    def last_digit(build, x):
        return build.op("Floor", build.op("FloorMod", build.op("RealDiv", build.op("Tanh", x), 1e-6), 2.0))

    before = network(last=last_digit)
    after = gd.optimize(before)
    feeds = {"x": np.random.default_rng(0).standard_normal((50, 8), np.float32)}
    assert (gd.run(before, feeds, backend="reference")["y"] != gd.run(after, feeds, backend="reference")["y"]).any()
    assert testing.compare(before, after, feeds=feeds).ok
    assert not testing.compare(before, after, feeds=feeds, exact=True).ok


def test_a_real_difference_is_traced_past_harmless_folding():
    before = network()
    after = gd.optimize(before)
    result = testing.compare(before, after.with_nodes([after.nodes["act1"].with_attrs(alpha=0.3)]))
    assert result.node == "act1"


def test_a_changed_weight_is_named_with_its_reader():
    before = network()
    weights = before.nodes["w1"].attrs["value"].array.copy()
    weights[0, 0] += 0.01
    result = testing.compare(before, before.with_nodes([before.nodes["w1"].with_attrs(value=weights)]))
    assert "'w1' (Const), which 'product1' reads" in str(result)


def test_a_weight_that_became_nan_is_not_taken_for_overflow():
    before = network()
    broken = before.nodes["w2"].with_attrs(value=np.full((8, 8), np.nan, np.float32))
    assert testing.compare(before, before.with_nodes([broken])).status == "different"


@pytest.mark.parametrize(
    ("graph", "words"),
    [
        (binary("Mul", np.nan), "all NaN"),
        (graph_of(lambda build, x: build.op("Reshape", x, [7]), shape=[2]), "does not run"),
        (graph_of(lambda build, x: build.op("ReadFile", x), "string", ()), "ReadFile"),
        (unary("Identity", "resource"), "no value can be made up"),
        (gd.Graph(), "no outputs"),
    ],
)
def test_it_never_passes_for_lack_of_evidence(graph, words):
    result = testing.compare(graph, graph)
    assert (result.status, result.ok) == ("unchecked", False)
    assert words in str(result)


def lookup(build, x):
    return build.op("GatherV2", np.arange(3, dtype=np.float32), x, 0)


def classifier(build, x):
    x = build.op("Conv2D", x, np.ones((3, 3, 5, 2), np.float32), strides=[1, 1, 1, 1], padding="VALID")
    return build.op("MatMul", build.op("Reshape", x, [-1, 26 * 26 * 2]), np.ones((26 * 26 * 2, 3), np.float32))


def parsed(build, x):
    defaults = [build.const(np.zeros(0, np.float32))]
    keys = {"Nsparse": 0, "sparse_types": [], "dense_shapes": [[3]]}
    return build.op("ParseExample", x, build.const([], "string"), [], [build.const(b"size")], defaults, **keys)


@pytest.mark.parametrize(
    "graph",
    [
        graph_of(lookup, "int32", [20]),
        graph_of(classifier, shape=None),
        graph_of(lambda build, x: build.op("Transpose", np.ones((1, 2, 3, 4)), x), "int32", [4]),
        graph_of(lambda build, x: build.op("Reshape", np.ones(35), x), "int64", [2]),
        graph_of(lambda build, x: build.op("StringToNumber", x), "string", [9]),
        graph_of(lambda build, x: build.op("DecodeWav", x), "string", None),
        graph_of(parsed, "string"),
    ],
    ids=["indices", "image", "permutation", "shape", "numerals", "sound", "examples"],
)
def test_valid_inputs_are_found(graph):
    assert testing.compare(graph, graph, samples=3).ok


def test_feeds_may_pin_an_input_that_only_one_side_has():
    before = graph_of(lambda build, x: build.op("Mul", x, build.placeholder("rate", "float32", [])))
    after = binary("Mul", 0.5)
    for pair in (before, after), (after, before):
        assert "'rate'" in str(testing.compare(*pair))
        assert testing.compare(*pair, feeds={"rate": 0.5}).ok
        assert not testing.compare(*pair, feeds={"rate": 0.25}).ok


def test_a_misspelt_feed_is_bad_input():
    with pytest.raises(gd.GraphError, match="not in the graph"):
        testing.compare(unary("Neg"), unary("Neg"), feeds={"z": 1.0})


def test_a_lost_output_is_a_difference_unless_it_is_not_fetched():
    before = network().with_io(outputs=["y", "act0"])
    assert "lacks the output 'act0'" in str(testing.compare(before, network().with_io(outputs=["y"])))
    assert testing.compare(before, network().with_io(outputs=["y"]), fetches=["y"]).ok


def test_a_saved_graph_borrows_the_interface_that_its_file_cannot_hold():
    assert testing.compare(counter(), gd.loads(gd.dumps(counter()))).ok


def test_an_incidental_error_may_go_but_not_come():
    def with_lookup(build, x):
        return build.op("Identity", x, control_inputs=[lookup(build, x)])

    risky, safe = graph_of(with_lookup, "int32"), unary("Identity", "int32")
    assert testing.compare(risky, safe).ok
    assert "fails where the first runs" in str(testing.compare(safe, risky))


def test_a_check_must_still_fire():
    assert "no longer fires" in str(testing.compare(unary("CheckNumerics", message="bad"), unary("Identity")))


def test_effects_on_variables_are_compared():
    assert "variable 'total'" in str(testing.compare(counter(), counter(write="AssignSubVariableOp")))


def random_difference(first, second):
    build = gd.Builder()
    draws = {name: build.op("RandomUniform", [4], dtype="float32", name=name) for name in sorted({first, second})}
    build.op("Sub", draws[first], draws[second], name="y")
    return build.graph()


def test_random_ops_draw_the_same_values_under_other_names():
    assert testing.compare(random_difference("a", "b"), random_difference("d", "c")).ok


def test_merged_random_ops_are_a_difference():
    assert not testing.compare(random_difference("a", "b"), random_difference("a", "a")).ok


def test_two_backends_are_compared():
    assert testing.compare(network(), network(), backend=("reference", "numpy"), samples=12).ok
    assert not testing.compare(network(), network(scale=1.1), backend=("reference", "numpy")).ok


def test_the_same_seed_gives_the_same_story():
    assert len({str(testing.compare(unary("Sin"), unary("Cos"), seed=seed)) for seed in (1, 1, 2)}) == 2


def test_neither_compare_nor_check_pass_needs_hypothesis():
    code = (
        "import sys; sys.modules['hypothesis'] = None; from graphdef import testing; testing.compare\n"
        "assert testing.check_pass('prune', examples=2).ok; testing.strategies"
    )
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert "MissingExtraError" in done.stderr and "graphdef[testing]" in done.stderr
