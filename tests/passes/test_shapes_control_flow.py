"""Facts through calls, branches and both kinds of loop."""

import numpy as np
import pytest
from support.shapes import add_function, assert_sound, inferred

import graphdef as gd
from graphdef.ir import Builder, DType, Node, function_body, make_function

ONES = np.ones((2, 3), np.float32)


def doubled(build, x):
    return build.op("ConcatV2", [x, x], 0)


def squared(build, x):
    """A conflict, unless x is square."""
    return build.op("MatMul", x, x)


def test_each_call_sees_its_callers_shapes():
    build = Builder()
    add_function(build, "F", ["float32"], lambda b, x: [b.op("Relu", x)])
    x, y = build.placeholder("x", "float32", [None, 3]), build.placeholder("y", "float32", [None, 3])
    of_x, of_y, of_ones = (build.op("F", argument) for argument in (x, y, ONES))
    shapes = inferred(build)
    assert shapes[of_x].same_shape(shapes[x])
    assert shapes[of_y].same_shape(shapes[y])
    assert shapes[of_ones].shape == (2, 3)


def test_a_size_from_inside_a_function_is_new_in_each_call():
    build = Builder()
    add_function(build, "F", ["bool"], lambda b, x: [b.op("Where", x)])
    first, second = (build.op("F", build.placeholder(name, "bool", [5])) for name in "xy")
    shapes = inferred(build)
    assert shapes[first].shape == (None, 1)
    assert not shapes[first].same_shape(shapes[second])


def test_facts_in_a_function_hold_for_all_its_callers():
    build = Builder()
    add_function(build, "F", ["float32"], lambda b, x: [b.op("Relu", x, name="inner")])
    build.op("F", ONES)
    assert inferred(build).in_function("F")["inner"].shape == (2, 3)
    build.op("F", np.ones((4, 3), np.float32))
    assert inferred(build).in_function("F")["inner"].shape == (None, 3)
    body = function_body(build.graph(), "F")
    assert gd.infer_shapes(body, inputs=inferred(build).function_inputs("F"))["inner"].shape == (None, 3)


@pytest.mark.parametrize("caller", ["unknown op", "uncalled function"])
def test_a_caller_that_cannot_be_followed_may_pass_anything(caller):
    build = Builder()
    function = add_function(build, "F", ["float32"], lambda b, x: [b.op("Relu", x, name="inner")])
    build.op("F", ONES)
    if caller == "unknown op":
        build.add(Node("odd", "Mystery", attrs={"f": function}))
    else:
        add_function(build, "G", ["float32"], lambda b, x: [b.op("F", x)])
    assert inferred(build).in_function("F")["inner"].shape is None


def test_a_conflict_in_a_function_names_the_function():
    build = Builder()
    add_function(build, "F", ["float32"], lambda b, x: [squared(b, x)])
    build.op("F", ONES)
    assert [(problem.function, problem.node) for problem in inferred(build).conflicts] == [("F", "MatMul")]


def function_of(name, *nodes):
    """A function from float32 `x` to the last of these nodes, whatever they call."""
    stub = Builder()
    stub.op("Identity", stub.placeholder("x", "float32"), name="y")
    function = make_function(name, stub.graph(["x"], {"out": "y"}))
    output = "out" if nodes[-1].op[0] == "F" else "z"
    return function.replace(node_list=nodes, ret=type(function.ret)(out=f"{nodes[-1].name}:{output}:0"))


def called(*functions):
    build = Builder()
    build.add_functions(functions)
    build.op(functions[0].name, ONES, name="call")
    return inferred(build)


def test_a_function_whose_node_reads_itself_gives_an_unknown_shape():
    shapes = called(function_of("F", Node("sum", "Add", ["x", "sum:z:0"], attrs={"T": DType.float32})))
    assert (shapes["Const"].shape, shapes["call"].dtype, shapes["call"].shape) == ((2, 3), DType.float32, None)
    assert ["cycle" in problem.message for problem in shapes.diagnostics] == [True]


def test_a_function_that_reads_a_missing_node_is_a_note():
    shapes = called(function_of("F", Node("sum", "Add", ["x", "nothing:z:0"], attrs={"T": DType.float32})))
    assert shapes["call"].shape is None
    assert "nothing:z:0" in shapes.diagnostics[0].message
    assert not shapes.conflicts


def test_recursion_ends():
    shapes = called(function_of("F", Node("again", "F", ["x"])))
    assert shapes["call"].shape is None
    assert shapes.function_inputs("F") == {}


def test_calls_nested_deeper_than_the_stack_end():
    chain = [function_of(f"F{depth}", Node("next", f"F{depth + 1}", ["x"])) for depth in range(400)]
    shapes = called(*chain, function_of("F400", Node("sum", "Add", ["x", "x"], attrs={"T": DType.float32})))
    assert shapes["call"].dtype is DType.float32
    assert not shapes.diagnostics


def test_calls_that_fan_out_with_new_values_take_bounded_work():
    build = Builder()
    add_function(build, "F0", ["int64"], lambda b, n: [b.op("Size", n, out_type="int64")])
    for depth in range(1, 30):

        def both(b, n, callee=f"F{depth - 1}"):
            even = b.op("Mul", n, 2)
            return [b.op("AddV2", b.op(callee, even), b.op(callee, b.op("AddV2", even, 1)))]

        add_function(build, f"F{depth}", ["int64"], both)
    call = build.op("F29", np.int64(1))
    assert inferred(build)[call].shape == ()


def branch(build, condition, then_body):
    then_branch = add_function(build, "Then", ["float32"], lambda b, x: [then_body(b, x)])
    else_branch = add_function(build, "Else", ["float32"], lambda b, x: [b.op("Neg", x)])
    return build.op("If", condition, [build.const(ONES)], then_branch=then_branch, else_branch=else_branch)


def switch_and_merge(build, condition, then_body):
    otherwise, then = build.outputs(build.op("Switch", ONES, condition))
    return build.op("Merge", [build.op("Neg", otherwise), then_body(build, then)])


@pytest.mark.parametrize("choose", [branch, switch_and_merge])
class TestBranches:
    def test_they_are_joined(self, choose):
        build = Builder()
        y = choose(build, build.placeholder("p", "bool", []), doubled)
        assert inferred(build)[y].shape == (None, 3)

    def test_a_constant_predicate_picks_one(self, choose):
        build = Builder()
        y = choose(build, build.const(True), doubled)
        assert inferred(build)[y].shape == (4, 3)

    def test_a_dead_one_has_no_conflicts(self, choose):
        build = Builder()
        y = choose(build, build.op("Equal", build.op("Rank", ONES), 3), squared)
        assert assert_sound(build.graph(outputs=[y]), {}).shapes[y].shape == (2, 3)

    def test_a_fed_predicate_leaves_both_alive(self, choose):
        build = Builder()
        choose(build, build.const(False, name="p"), squared)
        assert len(gd.infer_shapes(build.graph(["p"])).conflicts) == 1


def functional_loop(build, limit, initial, step):
    dtypes = ["int32", "int32", *["float32"] * len(initial)]
    cond = add_function(build, "Cond", dtypes, lambda b, i, n, *xs: [b.op("Less", i, n)])
    body = add_function(build, "Body", dtypes, lambda b, i, n, *xs: [b.op("AddV2", i, 1), n, *step(b, *xs)])
    return build.outputs(build.op("While", [build.const(0), limit, *initial], cond=cond, body=body))[2:]


def frame_loop(build, limit, initial, step):
    entered = [build.op("Enter", x, frame_name="loop") for x in (build.const(0), build.const(1), limit, *initial)]
    merges = [build.op("Merge", [x, x]) for x in entered]
    condition = build.op("LoopCond", build.op("Less", merges[0], merges[2]))
    switches = [build.op("Switch", merge, condition) for merge in merges]
    count, one, limit, *values = (build.op("Identity", f"{switch}:1") for switch in switches)
    results = [build.op("AddV2", count, one), one, limit, *step(build, *values)]
    for start, merge, result in zip(entered, merges, results, strict=True):
        build.add(build.nodes[merge].replace(inputs=(start, build.op("NextIteration", result))))
    return [build.op("Exit", switch) for switch in switches[3:]]


@pytest.mark.parametrize("loop", [functional_loop, frame_loop])
class TestLoops:
    def test_a_shape_that_the_body_keeps_comes_out(self, loop):
        build = Builder()
        x = build.placeholder("x", "float32", [None, 3])
        (y,) = loop(build, build.const(5), [x], lambda b, x: [b.op("Tanh", x)])
        shapes = inferred(build)
        assert shapes[y].same_shape(shapes[x])

    def test_a_size_that_grows_is_unknown(self, loop):
        build = Builder()
        (y,) = loop(build, build.const(5), [build.const(ONES)], lambda b, x: [doubled(b, x)])
        assert inferred(build)[y].shape == (None, 3)

    def test_variables_that_swap_are_not_taken_for_either(self, loop):
        build = Builder()
        x, y = (build.placeholder(name, "float32", [None]) for name in "xy")
        first, second = loop(build, build.const(3), [x, y], lambda b, x, y: [y, x])
        shapes = inferred(build)
        assert not any(shapes[first].same_shape(shapes[other]) for other in (x, y, second))

    @pytest.mark.parametrize("count", [3, 40])
    def test_a_change_that_takes_many_iterations_to_arrive_is_seen(self, loop, count):
        build = Builder()
        initial = [*(build.const(ONES) for _ in range(count)), build.const(ONES[:1])]
        results = loop(build, build.const(count), initial, lambda b, *xs: [*xs[1:], xs[-1]])
        checker = assert_sound(build.graph(outputs=results), {})
        assert checker.shapes[results[0]].shape in ((None, 3), None)

    def test_a_body_that_never_runs_has_no_conflicts(self, loop):
        build = Builder()
        (y,) = loop(build, build.const(0), [build.const(ONES)], lambda b, x: [squared(b, x)])
        assert assert_sound(build.graph(outputs=[y]), {}).shapes[y].shape == (2, 3)

    def test_a_conflict_in_a_body_that_runs_is_reported(self, loop):
        build = Builder()
        loop(build, build.const(2), [build.const(ONES)], lambda b, x: [squared(b, x)])
        assert [problem.node for problem in inferred(build).conflicts] == ["MatMul"]

    def test_what_follows_is_not_judged_by_the_shape_that_entered(self, loop):
        build = Builder()
        (y,) = loop(build, build.const(1), [build.const(ONES)], lambda b, x: [b.op("MatMul", x, x, transpose_b=True)])
        squared(build, y)
        assert not inferred(build).conflicts
