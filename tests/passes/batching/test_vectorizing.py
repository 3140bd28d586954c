"""The interface, the fallback loop, effects, and one function at a time."""

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from support.batching import (
    assert_equals_rows,
    graph_of_op,
    op_counts,
    trial_of,
    vectorized,
    with_vaguer_inputs,
    writes_state,
)

import graphdef as gd
from graphdef import passes
from graphdef.cli import main
from graphdef.ir import Shape
from graphdef.ir.ops.traits import RANDOM_OPS
from graphdef.ir.validation import validate
from graphdef.testing import strategies

ROWS = np.array([[1, 0, 2], [0, 3, 4], [5, 6, 0]], np.float32)


def start():
    build = gd.Builder()
    return build, build.placeholder("x", "float32", [3])


def variable(build):
    handle = build.op("VarHandleOp", dtype="float32", shape=[3], shared_name="v")
    return handle, build.op("AssignVariableOp", handle, ROWS[0], name="init")


@settings(max_examples=150)
@given(strategies.graphs_with_feeds(ops=set(strategies.OPS) - RANDOM_OPS), st.data())
def test_generated_graphs_give_the_same_for_batches_of_0_1_and_3_rows(example, data):
    graph, feeds = example
    assume(feeds and not writes_state(graph))
    batched = data.draw(st.lists(st.sampled_from(sorted(feeds)), min_size=1, unique=True))
    trial = trial_of(graph, feeds, batched)
    assume(trial)
    wide = passes.vectorize(
        with_vaguer_inputs(graph, data.draw(st.sampled_from(["nothing", "sizes", "ranks"]))), batched
    )
    assert validate(wide) == []
    trial.assert_holds_for(wide)


def test_names_survive_saving_and_the_batch_size_is_unknown():
    build, x = start()
    parts = build.outputs(build.op("Split", 0, x, num_split=3, name="y"))
    graph = build.graph({"row": x}, {"last": parts[2]})
    wide, _ = assert_equals_rows(graph, {"row": ROWS})
    assert (wide.inputs, wide.outputs) == (graph.inputs, graph.outputs)
    assert wide.nodes["x"].attrs["shape"] == Shape([None, 3])
    assert gd.run(gd.loads(gd.dumps(wide)), {"x": ROWS}, ["y:2"])["y:2"].tolist() == [[2], [4], [0]]


def test_what_the_rows_share_is_computed_once_and_tiled_only_as_an_output():
    build, x = start()
    w = build.placeholder("w", "float32", [3])
    scale = build.op("Exp", w, name="scale")
    y = build.op("Mul", x, scale, name="y")
    wide, _ = assert_equals_rows(build.graph(outputs=[y]), {"x": ROWS}, {"w": ROWS[0]})
    assert wide.nodes["scale"] is build.nodes["scale"] and "BroadcastTo" not in op_counts(wide)
    wide, _ = assert_equals_rows(build.graph(outputs=[y, scale]), {"x": ROWS}, {"w": ROWS[0]})
    assert (op_counts(wide)["Exp"], wide.nodes["scale"].op) == (1, "BroadcastTo")


def test_inputs_can_be_outputs():
    build, x = start()
    w = build.placeholder("w", "float32", [])
    assert_equals_rows(build.graph([x, w], [x, w]), {"x": ROWS}, {"w": np.float32(2)})


@pytest.mark.parametrize("inner", ["negated", "parts:1"])
def test_an_inner_tensor_can_be_batched(inner):
    build, x = start()
    build.op("Unpack", build.op("Pack", [x, x]), num=2, name="parts")
    y = build.op("Square", build.op("Neg", "parts:1", name="negated"), name="y")
    assert_equals_rows(build.graph([x], [y]), {inner: ROWS}, {"x": ROWS[0]})


def test_annotations_of_the_old_shapes_are_dropped():
    build, x = start()
    build.op("Neg", x, name="y", _output_shapes=[Shape([3])], _class=[b"loc:@x"])
    wide, _ = vectorized(build.graph(), ["x"])
    assert list(wide.nodes["y"].attrs) == ["T"]


def test_inputs_must_agree_on_the_number_of_rows():
    graph, _ = graph_of_op("AddV2", ROWS[0], ROWS[0])
    with pytest.raises(gd.GraphError, match="'x0' and 'x1' must have the same number of rows"):
        gd.run(passes.vectorize(graph, ["x0", "x1"]), {"x0": ROWS, "x1": ROWS[:1]})


@pytest.mark.parametrize(("inputs", "message"), [([], "at least one input"), (["x00"], "Did you mean 'x0'")])
def test_bad_input_names_are_refused(inputs, message):
    with pytest.raises(gd.GraphError, match=message):
        passes.vectorize(graph_of_op("Neg", ROWS[0])[0], inputs)


def test_a_damaged_graph_is_refused():
    graph, _ = graph_of_op("Neg", ROWS[0])
    with pytest.raises(gd.GraphError, match="no node has that name"):
        passes.vectorize(graph.with_nodes([graph.nodes["y"].replace(control_inputs=["gone"])]), ["x0"])


def permutation_graph():
    build = gd.Builder()
    inverse = build.op("InvertPermutation", build.placeholder("x", "int32", [None]), name="inverse")
    build.op("Square", inverse, name="y")
    return build.graph()


def test_an_op_without_a_rule_is_looped_over_alone_and_reported():
    wide, [fallback] = assert_equals_rows(permutation_graph(), {"x": np.array([[1, 2, 0], [0, 2, 1]], np.int32)})
    assert str(fallback) == "node 'inverse' (InvertPermutation) needs a loop over the rows: its op has no batching rule"
    assert wide.nodes["y"].op == "Square"
    assert gd.run(wide, {"x": np.zeros((0, 3), np.int32)})["y"].shape == (0, 3)


def test_strict_mode_refuses_a_loop():
    with pytest.raises(gd.GraphError, match=r"strictly: node 'inverse' .* no batching rule"):
        passes.vectorize(permutation_graph(), ["x"], strict=True)


def test_rows_may_differ_in_shape_on_the_way_to_results_that_agree():
    build, x = start()
    positive = build.op("GatherNd", x, build.op("Where", build.op("Greater", x, 2.0, name="mask"), name="places"))
    build.op("Sum", positive, 0, name="y")
    wide, [fallback] = assert_equals_rows(build.graph(), {"x": ROWS})
    assert (fallback.node, fallback.includes_dependents) == ("places", True)
    assert "mask" in wide.nodes


def test_results_that_differ_in_shape_are_an_error():
    wide = passes.vectorize(graph_of_op("Where", ROWS[0])[0], ["x0"])
    with pytest.raises(gd.GraphError, match=r"'y/rows_must_have_one_shape'.*\[1, 1\] and \[2, 1\]"):
        gd.run(wide, {"x0": [[1, 0, 0], [1, 1, 0]]})


@pytest.mark.parametrize("in_function", [False, True])
@pytest.mark.parametrize(("op", "given"), [("RandomUniform", [50]), ("RandomShuffle", np.arange(50, dtype=np.float32))])
def test_a_random_op_draws_anew_for_each_row(op, given, in_function):
    build, x = start()
    inner = gd.Builder() if in_function else build
    draw = inner.op(op, given, seed=1, **({"dtype": "float32"} if op == "RandomUniform" else {}))
    if in_function:
        draw = build.op("StatefulPartitionedCall", [], f=build.function("draw", inner.graph([], [draw])))
    rows = gd.run(passes.vectorize(build.graph([x], {"y": draw}), ["x"]), {"x": ROWS})["y"]
    assert rows.shape == (3, 50) and len({row.tobytes() for row in rows}) == 3


def test_variables_are_initialised_once_and_read_by_all_rows():
    build, x = start()
    handle, init = variable(build)
    picked = build.op("ResourceGather", handle, build.op("ArgMax", x, 0), dtype="float32")
    y = build.op("AddV2", build.op("ReadVariableOp", handle, dtype="float32"), picked)
    wide, fallbacks = assert_equals_rows(build.graph([x], [y], [init]), {"x": ROWS})
    assert (fallbacks, wide.init) == ([], ("init",))


@pytest.mark.parametrize("is_batched", [False, True])
def test_a_write_to_a_variable_is_refused(is_batched):
    build, x = start()
    handle, init = variable(build)
    write = build.op("AssignAddVariableOp", handle, x if is_batched else ROWS[0], name="bump")
    with pytest.raises(gd.GraphError, match=r"'bump' \(AssignAddVariableOp\) writes to a variable"):
        passes.vectorize(build.graph([x], [build.op("Neg", x, control_inputs=[write])], [init]), ["x"])


@pytest.mark.parametrize("guards_a_constant", [False, True])
def test_an_assert_fires_if_any_row_breaks_it(guards_a_constant):
    build, x = start()
    check = build.op("Assert", build.op("Less", build.op("Max", x, 0), 6.0), [build.const(b"too large")])
    if guards_a_constant:
        build.op("Sum", x, build.const(0, control_inputs=[check]), name="y")
    else:
        build.op("Neg", x, name="y", control_inputs=[check])
    wide, fallbacks = assert_equals_rows(build.graph(), {"x": ROWS[:2]})
    assert fallbacks == []
    with pytest.raises(gd.GraphError, match="too large"):
        gd.run(wide, {"x": ROWS})


def graph_with_function():
    body = gd.Builder()
    total = body.op("Sum", body.placeholder("x", "float32"), 0)
    body.op("AddV2", total, body.placeholder("bias", "float32"), name="y")
    build = gd.Builder()
    build.function("f", body.graph())
    return build.graph()


@pytest.mark.parametrize("shapes", [None, {"x": [3], "bias": [3]}])
def test_one_function_can_be_vectorised(shapes):
    graph = graph_with_function()
    extended = passes.vectorize_function(graph, "f", ["x"], shapes=shapes)
    assert list(extended.functions) == ["f", "f_batched"] and extended.functions["f"] is graph.functions["f"]
    build = gd.Builder(extended)
    y = build.op("f_batched", ROWS, ROWS[0])
    assert gd.run(build.graph([], [y]))[y].tolist() == (ROWS.sum(1, keepdims=True) + ROWS[0]).tolist()


@pytest.mark.parametrize(
    ("function", "options", "message"),
    [("g", {}, "no function 'g'"), ("f", {"inputs": ["bais"]}, "mean 'bias'"), ("f", {"name": "f"}, "give another")],
)
def test_bad_requests_for_a_function_are_refused(function, options, message):
    with pytest.raises(gd.GraphError, match=message):
        passes.vectorize_function(graph_with_function(), function, **options)


def test_the_command_writes_the_graph_and_reports_loops(tmp_path, capsys):
    source, target = str(tmp_path / "one.pb"), tmp_path / "many.pb"
    gd.save(permutation_graph(), source)
    assert main(["vectorize", source, str(target), "--strict"]) != 0
    assert not target.exists()
    capsys.readouterr()
    assert main(["vectorize", source, str(target), "--batch", "x"]) == 0
    assert "'inverse' (InvertPermutation) needs a loop" in capsys.readouterr().err
    assert gd.run(gd.load(target), {"x": [[1, 2, 0]]}, ["y"])["y"].tolist() == [[4, 0, 1]]


def test_each_function_is_analysed_a_few_times_however_many_there_are(monkeypatch):
    from graphdef.passes.shapes.engine import GraphFacts

    build, analysed, analyse = gd.Builder(), [], GraphFacts.__init__
    x = build.placeholder("x", "float32", [4])
    for index in range(30):
        body = gd.Builder()
        body.op("AddV2", body.placeholder("a", "float32"), float(index))
        x = build.op("PartitionedCall", [x], f=build.function(f"f{index}", body.graph()))
    monkeypatch.setattr(GraphFacts, "__init__", lambda *arguments: analysed.append(analyse(*arguments)))
    passes.vectorize(build.graph(), ["x"])
    assert 30 <= len(analysed) < 5 * 30
