import numpy as np
import pytest
from support.batching import assert_equals_rows, op_counts, trials_of, vectorized, writes_state
from support.corpus import graph_of, grouped

import graphdef as gd
from graphdef import passes

NUMBERS = np.array([6, 0, 3, 1], np.int32)
PROGRAMS = {}
for _cases in grouped("programs").values():
    PROGRAMS.update({case["name"].rpartition("_")[0]: case for case in _cases if case["expect"] != "error"})


def define(build, name, count, write):
    """Add a function of `count` int32 arguments. `write` gets a builder and the arguments, and gives the results."""
    body = gd.Builder()
    arguments = [body.placeholder(f"arg{index}", "int32") for index in range(count)]
    results = write(body, *arguments)
    return build.function(name, body.graph(arguments, {f"out{index}": ref for index, ref in enumerate(results)}))


def start():
    build = gd.Builder()
    return build, build.placeholder("x", "int32", []), build.placeholder("w", "int32", [])


@pytest.mark.parametrize("kind", PROGRAMS)
def test_programs_give_the_same_in_a_batch(kind):
    case = PROGRAMS[kind]
    if writes_state(graph_of(case)):
        with pytest.raises(gd.GraphError, match=r"writes to a variable|at least one input"):
            passes.vectorize(graph_of(case), list(case["feeds"]))
        return
    for trial in list(trials_of(case))[:2]:
        trial.assert_holds_for(passes.vectorize(trial.graph, trial.batched), rtol=case["rtol"], atol=case["atol"])


@pytest.mark.parametrize("kind", [kind for kind in PROGRAMS if "keras/" in kind])
def test_keras_models_need_no_loop_over_the_rows(kind):
    assert vectorized(graph_of(PROGRAMS[kind]), list(PROGRAMS[kind]["feeds"]))[1] == []


def division_unless_zero(predicate):
    build, x, w = start()
    divide = define(build, "divide", 2, lambda body, x, w: [body.op("FloorDiv", body.op("FloorDiv", 60, x), w)])
    keep = define(build, "keep", 2, lambda body, x, w: [w])
    build.op("If", {"x": x, "w": w}[predicate], [x, w], then_branch=divide, else_branch=keep, name="y")
    return build.graph()


def test_a_row_does_not_fail_in_a_branch_that_it_does_not_take():
    _, fallbacks = assert_equals_rows(division_unless_zero("x"), {"x": NUMBERS}, {"w": np.int32(2)})
    assert fallbacks == []


@pytest.mark.parametrize("rows", [NUMBERS, NUMBERS.reshape(2, 2) * 0, np.zeros((2, 0), np.int32)])
def test_a_predicate_of_unknown_rank_is_judged_as_it_would_be_alone(rows):
    build, _, w = start()
    negate, keep = (
        define(build, "f", 1, lambda body, w: [body.op("Neg", w)]),
        define(build, "g", 1, lambda body, w: [w]),
    )
    build.op("If", build.placeholder("p", "int32"), [w], then_branch=negate, else_branch=keep, name="y")
    _, fallbacks = assert_equals_rows(build.graph(), {"p": rows}, {"w": np.int32(2)})
    assert fallbacks == []


def test_a_branch_that_no_row_takes_does_not_run():
    build, x, w = start()
    divide = define(build, "divide", 1, lambda body, w: [body.op("FloorDiv", 60, w)])
    build.op("If", x, [w], then_branch=divide, else_branch=define(build, "keep", 1, lambda body, w: [w]), name="y")
    assert_equals_rows(build.graph(), {"x": NUMBERS * 0}, {"w": np.int32(0)})


@pytest.mark.parametrize("w", [0, 2])
def test_a_shared_predicate_keeps_one_branch_node(w):
    wide, _ = assert_equals_rows(division_unless_zero("w"), {"x": NUMBERS + 1}, {"w": np.int32(w)})
    assert op_counts(wide)["StatelessIf"] == 1 and "DynamicStitch" not in op_counts(wide)


def test_an_assert_sees_only_the_rows_of_its_branch():
    def checked(body, x):
        check = body.op("Assert", body.op("Greater", x, 0), [body.const(b"not positive")])
        return [body.op("Identity", x, control_inputs=[check])]

    build, x, _ = start()
    branches = {
        "then_branch": define(build, "f", 1, checked),
        "else_branch": define(build, "g", 1, lambda body, x: [x]),
    }
    build.op("If", x, [x], name="y", **branches)
    wide, _ = assert_equals_rows(build.graph(), {"x": NUMBERS})
    with pytest.raises(gd.GraphError, match="not positive"):
        gd.run(wide, {"x": -NUMBERS})


def test_each_row_takes_its_own_case_and_the_last_if_out_of_range():
    build, x, _ = start()
    branches = [define(build, "f", 1, lambda body, x, k=k: [body.op("AddV2", x, k)]) for k in (10, 20, 30)]
    build.op("Case", x, [x], branches=branches, name="y")
    _, fallbacks = assert_equals_rows(build.graph(), {"x": NUMBERS - 1})
    assert fallbacks == []


def countdown(limit):
    """Adds 60 // n for n from the limit down to 1, so one round too many divides by zero."""

    def step(body, n, total, rounds, x):
        share = body.op("Mul", body.op("FloorDiv", 60, n), x)
        return [body.op("Sub", n, 1), body.op("AddV2", total, share), body.op("AddV2", rounds, 1), x]

    build, x, w = start()
    test = define(build, "test", 4, lambda body, n, *others: [body.op("Greater", n, 0)])
    state = [{"x": x, "w": w}[limit], build.const(0), build.const(0), x]
    loop = build.op("While", state, cond=test, body=define(build, "step", 4, step), name="y")
    return build.graph([x, w], build.outputs(loop))


@pytest.mark.parametrize("limit", ["x", "w"])
def test_each_row_leaves_a_loop_when_its_own_condition_fails(limit):
    wide, fallbacks = assert_equals_rows(countdown(limit), {"x": NUMBERS}, {"w": np.int32(4)})
    assert (fallbacks, op_counts(wide)["StatelessWhile"]) == ([], 1)


def switch_graph(predicate):
    build, x, w = start()
    zero, other = build.outputs(build.op("Switch", x, build.op("NotEqual", {"x": x, "w": w}[predicate], 0)))
    build.op("Merge", [build.op("Size", zero), build.op("FloorDiv", 60, other)], name="y")
    return build.graph([x, w], ["y", "y:1"])


@pytest.mark.parametrize("w", [0, 1])
def test_switch_and_merge_with_a_shared_predicate_need_no_loop(w):
    _, fallbacks = assert_equals_rows(switch_graph("w"), {"x": NUMBERS * (w + 1) + w}, {"w": np.int32(w)})
    assert fallbacks == []


def test_a_switch_that_differs_between_rows_is_looped_over_with_its_dependents():
    _, [fallback] = assert_equals_rows(switch_graph("x"), {"x": NUMBERS}, {"w": np.int32(0)})
    assert (fallback.op, fallback.includes_dependents) == ("Switch", True)


def test_a_fallback_names_its_function():
    build = gd.Builder()
    invert = define(build, "invert", 1, lambda body, x: [body.op("InvertPermutation", x, name="inverse")])
    build.op("PartitionedCall", [build.placeholder("x", "int32", [2])], f=invert, name="y")
    _, [fallback] = assert_equals_rows(build.graph(), {"x": np.array([[0, 1], [1, 0]], np.int32)})
    assert (fallback.node, fallback.function) == ("inverse", "invert")


def test_a_list_without_an_element_shape_takes_the_batch():
    build, x, w = start()
    handle = build.op("TensorListFromTensor", build.op("Pack", [w, w]), -1)
    handle = build.op("TensorListPushBack", build.op("TensorListSetItem", handle, 0, x), w)
    build.op("TensorListStack", handle, -1, element_dtype="int32", name="y")
    _, fallbacks = assert_equals_rows(build.graph(), {"x": NUMBERS}, {"w": np.int32(7)})
    assert fallbacks == []
