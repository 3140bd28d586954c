import itertools
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from support.programs import counter_loop, custom, function

import graphdef as gd
from graphdef.interp import Backend
from graphdef.interp.binding import evaluate
from graphdef.interp.interpreter import PlainInterpreter
from graphdef.ir import Node


def negate_and_double():
    build = gd.Builder()
    x = build.placeholder("x", "float32", [None])
    build.op("Identity", x, name="same")
    build.op("Mul", build.op("Neg", x, name="neg"), build.const([2.0], name="two"), name="y")
    build.op("NoOp", control_inputs=["y"], name="done")
    return build.graph({"input": "x"}, {"output": "y"})


def test_results_are_keyed_as_they_were_asked_for():
    results = gd.run(negate_and_double(), {"input": [1, 2]}, ["output", "y:0", "done"])
    assert list(results) == ["output", "y:0", "done"]
    np.testing.assert_array_equal(results["y:0"], np.float32([-2, -4]), strict=True)
    assert results["done"] is None


def test_feeding_an_inner_tensor_cuts_off_what_is_behind_it():
    assert gd.run(negate_and_double(), {"neg": [5]})["output"] == 10


def test_a_constant_can_be_fed():
    assert gd.run(negate_and_double(), {"x": [1], "two": [3]})["output"] == -3


def test_feeding_one_output_of_a_node_leaves_its_others_computed():
    build = gd.Builder()
    first, second = build.outputs(build.op("Unpack", [1, 2], num=2))
    assert gd.run(build.graph(outputs=[build.op("Sub", first, second, name="y")]), {second: 10})["y"] == -9


def test_a_feed_can_cut_a_cycle():
    graph = negate_and_double()
    cyclic = graph.with_nodes([graph.nodes["neg"].replace(inputs=("y",))])
    assert gd.run(cyclic, {"neg": [4]})["output"] == 8


@pytest.mark.parametrize(
    ("feeds", "message"),
    [
        ({}, "'x'.*must be fed"),
        ({"x": [[1.0]]}, r"shape \[1, 1\], but must have shape \[\?\]"),
        ({"x": ["text"]}, "the feed 'x'.*strings"),
        ({"x": [1.0], "input": [1.0]}, "fed twice"),
        ({"x": [1.0], "done": 1}, "has no output"),
        ({"inputt": [1.0]}, "Did you mean 'input'"),
    ],
)
def test_a_bad_feed_is_explained(feeds, message):
    with pytest.raises(gd.GraphError, match=message):
        gd.run(negate_and_double(), feeds)


def test_results_are_writable_and_share_no_memory():
    x, interpreter = np.float32([1]), gd.Interpreter(negate_and_double())
    results = list(interpreter.run({"x": x}, ["x", "same", "two", "y", "output"]).values())
    for first, second in itertools.combinations([x, *results], 2):
        assert not np.shares_memory(first, second)
    for result in results:
        result[...] = 0
    assert interpreter.run({"x": x})["output"] == -2


def test_a_kernel_cannot_write_to_a_feed():
    x, backend = np.float32([1]), Backend("vandal", {"Neg": lambda x: np.negative(x, out=x)})
    with pytest.raises(gd.GraphError, match="read-only"):
        gd.run(negate_and_double(), {"x": x}, backend=backend)
    assert x == 1


def test_a_value_is_freed_after_its_last_use():
    made, alive = [], []

    def step(x):
        alive.append(sum(ref() is not None for ref in made))
        made.append(weakref.ref(result := np.ones(2, np.float32)))
        return result

    build = gd.Builder()
    y = build.const([1.0])
    for _ in range(6):
        y = build.op("Neg", y)
    gd.run(build.graph(), backend=Backend("counting", {"Neg": step}))
    assert alive == [0, 1, 1, 1, 1, 1]


def test_a_long_chain_in_reverse_order_runs():
    build = gd.Builder()
    y = build.const(1.0)
    for _ in range(3001):
        y = build.op("Neg", y)
    graph = build.graph()
    assert gd.run(graph.replace(node_list=graph.node_list[::-1]))[y] == -1


def test_a_plan_is_made_once_for_its_feeds_and_fetches():
    planned = []
    backend = Backend("spy", {"Neg": np.negative}, accepts=lambda node, attrs: planned.append(node.name))
    interpreter = gd.Interpreter(negate_and_double(), backend=backend)
    for fetch in ("y", "y", "neg", "y"):
        interpreter.run({"x": [1]}, fetch)
    assert planned == ["neg", "neg"]


@pytest.mark.parametrize("frames", [False, True])
def test_threads_can_share_an_interpreter(frames):
    interpreter = gd.Interpreter(counter_loop(frames=frames))
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda n: interpreter.run({"n": n})["y"], range(200, 220))) == list(range(200, 220))


def test_watch_sees_each_node_that_runs():
    seen = {}
    gd.Interpreter(negate_and_double()).run({"x": [1]}, watch=lambda node, values: seen.update({node.name: values}))
    assert seen == {"two": [2], "neg": [-1], "y": [-2]}


def test_nodes_in_functions_have_a_watch_of_their_own():
    main, inner = [], []
    gd.Interpreter(counter_loop(frames=False)).run(
        {"n": 2},
        watch=lambda node, values: main.append(node.op),
        watch_functions=lambda function, node, values: inner.append((function, node.op, *values)),
    )
    assert main == ["Const", "While"]
    assert [entry for entry in inner if entry[1] == "AddV2"] == [("body", "AddV2", 1), ("body", "AddV2", 2)]


def test_watch_skips_dead_nodes():
    seen = []
    gd.Interpreter(counter_loop(frames=True)).run({"n": 2}, watch=lambda node, values: seen.append(node.name))
    assert (seen.count("i"), seen.count("next"), seen.count("y")) == (3, 2, 1)


def test_what_a_watch_raises_reaches_the_caller_unchanged():
    with pytest.raises(ZeroDivisionError):
        gd.Interpreter(counter_loop(frames=False)).run({"n": 1}, watch_functions=lambda *_: 1 / 0)


def test_intercept_replaces_kernels_inside_functions_too():
    def by_twos(node, inputs, compute):
        return compute([inputs[0], inputs[1] * 2] if node.op == "AddV2" else inputs)

    assert PlainInterpreter(counter_loop(frames=False), intercept=by_twos).run({"n": 5})["y"] == 6


def test_the_reference_does_not_depend_on_how_a_feed_lies_in_memory():
    build = gd.Builder()
    build.op("Sum", build.placeholder("x", "float32"), [0], name="y")
    x = np.random.default_rng(0).normal(size=(500, 4)).astype(np.float32)
    by_rows, by_columns = (PlainInterpreter(build.graph()).run({"x": x.copy(order)})["y"] for order in "CF")
    assert by_rows.tobytes() == by_columns.tobytes()


def draws(*, name="y", seed=None, **seeds):
    build = gd.Builder()
    build.op("RandomUniform", [4], dtype="float32", name=name, **seeds)
    interpreter = gd.Interpreter(build.graph(), seed=seed)
    return [interpreter.run()[name].tolist() for _ in range(2)]


def test_a_random_stream_advances_between_runs():
    first, second = draws(seed2=7)
    assert first != second


def test_a_node_with_seeds_ignores_its_name_and_the_interpreters_seed():
    assert draws(seed2=7) == draws(seed2=7, name="z", seed=1) != draws(seed2=8)


def test_a_node_without_seeds_follows_its_name_and_the_interpreters_seed():
    assert draws(seed=0) == draws(seed=0) != draws(seed=1)
    assert draws(seed=0) != draws(seed=0, name="z")
    assert draws() != draws()


def test_print_goes_to_standard_error_and_never_to_a_file(tmp_path, capsys):
    build = gd.Builder()
    build.op("PrintV2", b"hello\x1b[2J", output_stream=f"file://{tmp_path}/out", name="print")
    gd.run(build.graph(), fetches="print")
    assert capsys.readouterr().err == "hello\\x1b[2J\n"
    assert not list(tmp_path.iterdir())


def test_print_stops_after_first_n(capsys):
    build = gd.Builder()
    build.op("Print", 1, [np.arange(5)], message="x=", first_n=1)
    interpreter = gd.Interpreter(build.graph())
    interpreter.run(), interpreter.run()
    assert capsys.readouterr().err == "x=[0 1 2...]\n"


def test_arguments_and_return_values_of_a_lowered_function_run():
    build = gd.Builder()
    build.op("_Retval", build.op("Neg", build.op("_Arg", T="int32", index=0, name="x"), name="y"), index=0, name="ret")
    assert gd.run(build.graph(), {"x": 2}, ["y", "ret"]) == {"y": -2, "ret": None}


def test_an_old_fused_convolution_needs_no_argument_types():
    build, one = gd.Builder(), np.ones((1, 1, 1, 1), np.float32)
    inputs = build.const(one), build.const(one), build.const([2.0])
    settings = {"num_args": 1, "strides": [1] * 4, "padding": "VALID", "fused_ops": ["BiasAdd"]}
    custom(build, "_FusedConv2D", *inputs, name="y", T=np.float32, **settings)
    assert gd.run(build.graph())["y"] == 3


def test_evaluate_runs_one_node():
    node = Node("y", "ConcatV2", attrs={"N": 2, "T": np.int32})
    (result,) = evaluate(node, [np.int32([1]), np.int32([2]), np.array(0, np.int32)])
    np.testing.assert_array_equal(result, np.int32([1, 2]), strict=True)


def test_evaluate_checks_the_types_of_inputs():
    with pytest.raises(gd.GraphError, match=r"'y'.*must be \(int32\)"):
        evaluate(Node("y", "Neg", attrs={"T": np.int32}), [np.float32([1])])


def test_evaluate_refuses_a_node_that_needs_an_interpreter():
    build = gd.Builder()
    call = build.op("PartitionedCall", [], f=function(build, "f", [], lambda b: [b.const(1)]))
    with pytest.raises(gd.GraphError, match="only an Interpreter"):
        evaluate(build.nodes[call], [])
