import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from support.backends import NO_FALLING_BACK, UNOPTIMIZED, assert_agrees, normal, ops_run_by
from support.programs import accumulator, counter_loop, function, recursive_sum

import graphdef as gd
from graphdef.interp import Backend, CheckFailedError, RunError, RunLimitError, register_kernel
from graphdef.interp.backends.numpy import NUMPY, specializing

pytestmark = NO_FALLING_BACK

BOTH = pytest.mark.parametrize("backend", ["numpy", UNOPTIMIZED])


def layers():
    build = gd.Builder()
    x = build.placeholder("x", "float32", [None, 64])
    hidden = build.op("Relu", build.op("BiasAdd", build.op("MatMul", x, normal(64, 64)), normal(64)), name="hidden")
    return build.graph([x], [build.op("Tanh", build.op("MatMul", hidden, normal(64, 8) / 50), name="y")])


def warmed(graph, feeds, backend="numpy", **options):
    interpreter = gd.Interpreter(graph, backend=backend, **options)
    for _ in range(3):
        interpreter.run(feeds)
    return interpreter


def counter(build):
    """A variable that counts the runs, with its initialiser and the count after this run."""
    handle = build.op("VarHandleOp", dtype="int32", shape=[], shared_name="runs")
    added = build.op("AssignAddVariableOp", handle, 1)
    count = build.op("ReadVariableOp", handle, dtype="int32", control_inputs=[added])
    return build.op("AssignVariableOp", handle, 0), count


def loop(build, values, dtypes, step):
    """A While whose first two values are a count and its limit."""
    dtypes = ["int32", "int32", *dtypes]
    cond = function(build, "cond", dtypes, lambda b, i, n, *_: [b.op("Less", i, n)])
    body = function(
        build, "body", dtypes, lambda b, i, n, *rest: [b.op("AddV2", i, 1), b.op("Identity", n), *step(b, i, *rest)]
    )
    limit = build.placeholder("n", "int32", [])
    return list(build.outputs(build.op("While", [0, limit, *values], cond=cond, body=body, name="loop"))[2:])


def test_a_single_run_imports_neither_the_passes_nor_the_compiler():
    script = """
import sys, graphdef as gd
build = gd.Builder()
build.op("Neg", build.placeholder("x", "float32"))
gd.run(build.graph(), {"x": 1.0}, backend="numpy")
print([name for name in sys.modules if "passes" in name or "backends.numpy." in name])
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "[]\n"


def test_a_warm_run_needs_no_kernel_and_leaves_feeds_and_earlier_results_alone():
    first, second = normal(4, 64), normal(4, 64, seed=1)
    interpreter = warmed(layers(), {"x": first})
    kept = interpreter.run({"x": first}, ["y", "hidden", "x"])
    kept = [interpreter.run({"x": first}, list(kept)) for _ in range(3)][-1]
    before = {name: value.copy() for name, value in kept.items()}
    interpreter.run({"x": second}, list(kept))
    np.testing.assert_equal(kept, before)
    np.testing.assert_array_equal(second, normal(4, 64, seed=1))
    assert ops_run_by("reference", interpreter, {"x": first}) == set()


def test_an_inner_tensor_can_be_fed():
    assert_agrees(layers(), [{"hidden": normal(3, 64, seed=seed)} for seed in range(4)], "numpy")


def test_threads_can_share_an_interpreter():
    graph, inputs = layers(), [normal(200 + seed % 2, 64, seed=seed) for seed in range(200)]
    interpreter = gd.Interpreter(graph, backend="numpy")
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda x: interpreter.run({"x": x})["y"], inputs))
    reference = gd.Interpreter(graph, backend="reference")
    for x, result in zip(inputs, results, strict=True):
        np.testing.assert_allclose(result, reference.run({"x": x})["y"], atol=1e-5)


def test_only_a_few_shapes_are_compiled_until_another_comes_often(monkeypatch):
    compiled, compile_plan = [], specializing.compile_plan
    monkeypatch.setattr(specializing, "compile_plan", lambda *given: compiled.append(1) or compile_plan(*given))
    interpreter = assert_agrees(layers(), [{"x": normal(size, 64)} for size in range(1, 30)] * 3)
    assert len(compiled) == 8
    for _ in range(100):
        interpreter.run({"x": normal(29, 64)})
    assert len(compiled) == 9


@BOTH
def test_a_shape_that_depends_on_values_may_change_and_no_effect_happens_twice(backend):
    build = gd.Builder()
    start, count = counter(build)
    x = build.placeholder("x", "float32", [4])
    found = build.op("Where", build.op("Greater", x, 0.0), control_inputs=[count])
    scaled = build.op("Mul", build.op("Cast", found, DstT="int32"), count)
    graph = build.graph([x], [scaled, build.op("Shape", found), build.op("Exp", x)], [start])
    rows = [[1, 1, 0, 0]] * 4 + [[1, 1, 1, 0], [0, 0, 0, 0], [1, 0, 0, 1], [1, 1, 1, 1]] * 2
    interpreter = assert_agrees(graph, [{"x": row} for row in rows], backend)
    assert interpreter.variables()["runs"] == len(rows)
    assert "Exp" in ops_run_by("numpy", interpreter, {"x": rows[0]})


@BOTH
def test_a_switch_may_go_the_other_way(backend):
    build = gd.Builder()
    start, count = counter(build)
    x, taken = build.placeholder("x", "float32", [3]), build.placeholder("taken", "bool", [])
    no, yes = build.outputs(build.op("Switch", x, taken, control_inputs=[count]))
    merged = build.op("Merge", [build.op("Neg", no), build.op("Exp", yes)])
    graph = build.graph([x, taken], [*build.outputs(merged), count], [start])
    assert "Exp" in ops_run_by("numpy", gd.Interpreter(graph, backend=backend), {"x": normal(3), "taken": True})
    assert_agrees(graph, [{"x": normal(3), "taken": each} for each in [True] * 4 + [False, True] * 3], backend)


def test_each_side_of_a_switch_that_keeps_changing_is_compiled():
    build = gd.Builder()
    sides = list(
        build.outputs(build.op("Switch", build.placeholder("x", "float32"), build.placeholder("taken", "bool")))
    )
    for index, op in enumerate(["Sin", "Cos"] * 4):
        sides[index // 4] = build.op(op, sides[index // 4])
        sides[index // 4] = build.op("Mul", sides[index // 4], 2.0 + index)
        if index == 3:
            sides[0] = build.op("Switch", sides[0], False)
    graph = build.graph(outputs=[build.op("Merge", sides)])
    history = [{"x": normal(3, seed=seed), "taken": seed % 3 == 0} for seed in range(9)]
    interpreter = assert_agrees(graph, history)
    assert all("Cos" in ops_run_by("numpy", interpreter, feeds) for feeds in history[:2])


@BOTH
def test_the_body_of_an_enter_exit_loop_is_compiled(backend):
    build = gd.Builder(counter_loop(frames=True))
    going = next(node.name for node in build.nodes.values() if node.op == "LoopCond")
    start = build.op("Enter", build.placeholder("x", "float32", [1, 4]), frame_name="loop")
    weights = build.op("Enter", normal(4, 4), frame_name="loop", is_constant=True)
    state = build.op("Merge", [start, start])
    last, value = build.outputs(build.op("Switch", state, going))
    for _ in range(3):
        value = build.op("Tanh", build.op("MatMul", value, weights))
    build.add(build.nodes[state].replace(inputs=(start, build.op("NextIteration", value))))
    graph = build.graph(["x", "n"], [build.op("Exit", last)])
    history = [{"x": normal(1, 4, seed=n), "n": n} for n in (2, 2, 3, 0, 4, 1)]
    assert "MatMul" in ops_run_by("numpy", assert_agrees(graph, history, backend), history[0])


def test_a_call_that_tensorflow_must_keep_is_inlined_all_the_same():
    build = gd.Builder()
    negate = function(build, "negate", ["float32"], lambda b, x: [b.op("Neg", x)])
    graph = build.graph(outputs=[build.op(negate.name, build.placeholder("x", "float32"), _noinline=True)])
    assert ops_run_by("reference", gd.Interpreter(graph, backend="numpy"), {"x": 1.0}) == set()


def test_a_variable_is_taken_for_a_constant_only_until_it_is_assigned():
    build = gd.Builder()
    x, handle = build.placeholder("x", "float32", [2]), build.op("VarHandleOp", dtype="float32", shape=[2])
    weights = build.op("Square", build.op("ReadVariableOp", handle, dtype="float32"))
    build.op("AssignVariableOp", handle, x, name="set")
    graph = build.graph(
        [x], [build.op("Mul", x, weights, name="y")], [build.op("AssignVariableOp", handle, [1.0, 2.0])]
    )
    interpreter = gd.Interpreter(graph, backend="numpy")
    assert "Square" not in ops_run_by("numpy", interpreter, {"x": [1, 1]})
    for value in range(3, 8):
        interpreter.run({"x": [value, 0]}, "set")
        assert interpreter.run({"x": [1, 1]})["y"].tolist() == [value**2, 0]


@BOTH
@pytest.mark.parametrize("is_resource", [True, False])
def test_state_carries_over_from_each_way_of_running_to_the_next(backend, is_resource):
    assert_agrees(accumulator(is_resource=is_resource), [{"x": normal(2, seed=seed)} for seed in range(6)], backend)


def test_a_variable_does_not_keep_a_buffer_that_the_next_run_reuses():
    build = gd.Builder()
    x, handle = build.placeholder("x", "float32", [2]), build.op("VarHandleOp", dtype="float32", shape=[2])
    doubled = build.op("Mul", x, 2.0)
    previous = build.op("ReadVariableOp", handle, dtype="float32", control_inputs=[doubled])
    stored = build.op("AssignVariableOp", handle, doubled, control_inputs=[previous])
    graph = build.graph([x], [previous, stored], [build.op("AssignVariableOp", handle, [0.0, 0.0])])
    assert_agrees(graph, [{"x": normal(2, seed=seed)} for seed in range(8)])


def test_a_random_stream_in_a_function_goes_on_when_the_graph_is_optimised():
    build = gd.Builder()
    draw = function(build, "draw", ["int32"], lambda b, shape: [b.op("RandomUniform", shape, dtype="float32", seed=3)])
    assert_agrees(build.graph([], [build.op(draw.name, [4])]), [{}] * 5, "numpy")


@BOTH
@pytest.mark.parametrize("graph", [counter_loop(frames=False), counter_loop(frames=True), recursive_sum()])
def test_loops_and_recursion_may_take_any_number_of_turns(graph, backend):
    assert_agrees(graph, [{"n": n} for n in (3, 3, 3, 0, 50, 1, 3)], backend)


def test_a_loop_is_compiled_with_its_body_and_its_variables_may_swap():
    build = gd.Builder()
    x, w = build.placeholder("x", "float32", [4, 4]), build.placeholder("w", "float32", [4, 4])

    def step(b, i, first, second, w):
        turned = b.op("Transpose", first, [1, 0])
        return [b.op("Tanh", b.op("MatMul", second, b.op("Neg", w))), turned, b.op("Identity", w)]

    graph = build.graph(outputs=loop(build, [x, w, w], ["float32"] * 3, step))
    history = [{"x": normal(4, 4, seed=n), "w": normal(4, 4, seed=9 + n), "n": n} for n in (2, 2, 5, 0, 1, 6)]
    assert ops_run_by("reference", assert_agrees(graph, history), history[0]) == set()


def test_what_does_not_change_in_a_loop_is_computed_once(monkeypatch):
    from graphdef.interp.backends.numpy.lowerings import elementwise

    calls = []
    monkeypatch.setitem(elementwise._UFUNCS, "Exp", lambda x, out: calls.append(np.exp(x, out)))
    build = gd.Builder()
    x = build.placeholder("x", "float32", [3])
    total, _ = loop(build, [x, x], ["float32"] * 2, lambda b, i, t, x: [b.op("AddV2", t, b.op("Exp", x)), x])
    feeds = {"x": normal(3), "n": 10}
    interpreter = assert_agrees(build.graph(outputs=[total]), [feeds] * 2)
    calls.clear()
    interpreter.run(feeds)
    assert len(calls) == 1


@BOTH
@pytest.mark.parametrize("from_turn", [0, 4])
def test_a_loop_variable_may_grow(backend, from_turn):
    build = gd.Builder()

    def step(b, i, items):
        more = b.op("Range", from_turn, b.op("Maximum", b.op("AddV2", i, 1), from_turn), 1)
        return [b.op("Neg", b.op("ConcatV2", [items, more], 0))]

    graph = build.graph(outputs=loop(build, [build.placeholder("x", "int32", [2])], ["int32"], step))
    assert_agrees(graph, [{"x": [1, 2], "n": n} for n in (2, 2, 2, 2, 7, 7, 3, 9, 9)], backend)


def test_a_loop_that_read_a_variable_is_not_run_again_after_an_update():
    build = gd.Builder()
    handle = build.op("VarHandleOp", dtype="float32", shape=[])

    def step(b, i, total, handle):
        return [b.op("AddV2", total, b.op("ReadVariableOp", handle, dtype="float32")), handle]

    total, _ = loop(build, [0.0, handle], ["float32", "resource"], step)
    updated = build.op("AssignAddVariableOp", handle, 1.0, control_inputs=[total])
    steps = build.op("Neg", build.op("Range", 0, "n", 1, control_inputs=[updated]))
    graph = build.graph(["n"], [total, steps], [build.op("AssignVariableOp", handle, 1.0)])
    assert_agrees(graph, [{"n": n} for n in (2, 2, 2, 2, 3, 4, 4)])


def test_a_long_loop_is_compiled_in_a_first_run_and_a_watch_still_sees_its_values(monkeypatch):
    compiled, compile_plan = [], specializing.compile_plan
    monkeypatch.setattr(specializing, "compile_plan", lambda *given: compiled.append(1) or compile_plan(*given))
    interpreter, seen = gd.Interpreter(counter_loop(frames=False), backend="numpy"), []
    assert interpreter.run({"n": 1500})["y"] == 1500
    assert len(compiled) == 2
    interpreter.run({"n": 2}, watch_functions=lambda _, node, outputs: node.op == "AddV2" and seen.extend(outputs))
    assert seen == [1, 2]


def test_a_compiled_loop_honours_the_limit_on_iterations():
    interpreter = warmed(counter_loop(frames=False), {"n": 5}, max_iterations=10)
    with pytest.raises(RunLimitError, match="'y'"):
        interpreter.run({"n": 11})
    assert interpreter.run({"n": 10})["y"] == 10


@BOTH
def test_an_error_in_a_compiled_loop_names_the_node_and_the_loop(backend):
    build = gd.Builder()

    def step(b, i, total):
        return [b.op("AddV2", total, b.op("GatherV2", [1.0, 2.0, 3.0], i, 0, name="lookup"))]

    interpreter = warmed(build.graph(outputs=loop(build, [0.0], ["float32"], step)), {"n": 3}, backend)
    with pytest.raises(RunError, match=r"'lookup'[\s\S]*called from node 'loop'"):
        interpreter.run({"n": 4})


def test_an_error_names_the_users_node_though_a_pass_has_replaced_it():
    build = gd.Builder()
    lookup = function(build, "f", ["int32"], lambda b, i: [b.op("GatherV2", [1.0, 2.0], i, 0, name="lookup")])
    graph = build.graph(outputs=[build.op(lookup.name, build.placeholder("i", "int32", []))])
    with pytest.raises(RunError, match=r"node 'lookup' .* in function 'f'"):
        warmed(graph, {"i": 0}).run({"i": 2})


def test_shapes_that_do_not_fit_are_refused_though_a_pass_has_removed_the_node():
    build = gd.Builder()
    square = build.op("Reshape", build.placeholder("x", "float32", [None]), [2, 2], name="square")
    interpreter = warmed(build.graph(outputs=[build.op("Reshape", square, [-1])]), {"x": normal(4)})
    for _ in range(3):
        with pytest.raises(RunError, match="'square'"):
            interpreter.run({"x": normal(6)})


def test_a_check_still_fires_in_a_warm_run():
    build = gd.Builder()
    x = build.placeholder("x", "float32", [])
    check = build.op("Assert", build.op("Greater", x, 0.0), [x], name="positive")
    interpreter = warmed(build.graph([x], [build.op("Sqrt", x, control_inputs=[check])]), {"x": 1})
    with pytest.raises(CheckFailedError, match="'positive'"):
        interpreter.run({"x": -1})


def test_a_graph_that_no_pass_accepts_runs_as_written():
    def refuse(graph):
        raise gd.GraphError("too odd")

    assert_agrees(layers(), [{"x": normal(2, 64)}] * 3, Backend("odd", passes=(refuse,), lazy=True))


def test_a_pass_that_crashes_gets_a_warning_and_the_graph_still_runs():
    with pytest.warns(UserWarning, match="runs as written: ZeroDivisionError"):
        assert_agrees(layers(), [{"x": normal(2, 64)}] * 3, Backend("bad", passes=(lambda _: 1 / 0,), lazy=True))


def test_a_kernel_of_ones_own_is_not_compiled_away(scoped_registration):
    register_kernel("Tanh", override=True)(np.sign)
    stacked = Backend("stacked", {"Relu": np.abs}, fallback=NUMPY)
    feeds = {"x": normal(2, 64)}
    interpreter = gd.Interpreter(layers(), backend=stacked)
    assert [ops_run_by(name, interpreter, feeds) for name in ("stacked", "reference")] == [{"Relu"}, {"Tanh"}]


def test_a_graph_that_was_rewritten_for_onednn_is_compiled_as_the_plain_one():
    rewritten, feeds = gd.passes.rewrite_for_onednn(layers()), {"x": normal(2, 64)}
    assert any(node.op == "_MklMatMul" for node in rewritten.node_list)
    assert "MatMul" in ops_run_by("numpy", assert_agrees(rewritten, [feeds] * 3, "numpy"), feeds)


def test_a_run_leaves_numpys_settings_as_they_were():
    before = np.geterr(), np.getbufsize()
    warmed(layers(), {"x": np.full((1000, 64), np.inf, np.float32)})
    assert (np.geterr(), np.getbufsize()) == before
