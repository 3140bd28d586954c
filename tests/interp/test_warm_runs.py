"""What looked constant when a plan was compiled need not stay so."""

import numpy as np
import pytest
from support.backends import NO_FALLING_BACK, UNOPTIMIZED
from support.programs import function

import graphdef as gd

pytestmark = NO_FALLING_BACK

BACKENDS = pytest.mark.parametrize("backend", ["auto", "numpy", UNOPTIMIZED])


def answers(graph, backend, history, fetch="y"):
    vm = gd.Interpreter(graph, backend=backend)
    return [vm.run(feeds, fetch)[fetch].tolist() for feeds in history]


def count_of_positives(build, x, through="Neg"):
    found = build.op("Where", build.op("Greater", x, 0.0))
    return build.op("Size", build.op(through, found, *[[1, 0]] * (through == "Transpose")), name="y")


@BACKENDS
@pytest.mark.parametrize("through", ["Identity", "Neg", "Transpose"])
def test_a_size_follows_the_data_though_no_element_is_needed(backend, through):
    build = gd.Builder()
    count_of_positives(build, build.placeholder("x", "float32", [4]), through)
    counts = [1, 2, 2, 2, 3, 0, 4]
    assert answers(build.graph(), backend, [{"x": np.float32(np.arange(4) < n)} for n in counts]) == counts


@BACKENDS
def test_a_size_follows_the_data_from_turn_to_turn_of_a_loop(backend):
    def turn(build, i, total, x):
        count = count_of_positives(build, build.op("Sub", x, build.op("Cast", i, DstT="float32")))
        return [build.op("AddV2", i, 1), build.op("AddV2", total, count), x]

    build, dtypes = gd.Builder(), ["int32", "int32", "float32"]
    cond = function(build, "cond", dtypes, lambda b, i, *_: [b.op("Less", i, 3)])
    start = [build.const(0), build.const(0), build.placeholder("x", "float32", [3])]
    loop = build.op("While", start, cond=cond, body=function(build, "body", dtypes, turn))
    build.op("Identity", build.outputs(loop)[1], name="y")
    assert answers(build.graph(["x"], ["y"]), backend, [{"x": [1, 2, 3]}] * 5) == [3 + 2 + 1] * 5


@BACKENDS
@pytest.mark.parametrize("place", ["resource", "reference", "function"])
def test_a_variable_has_the_shape_that_another_run_gave_it(backend, place):
    def handle(build):
        op = "VariableV2" if place == "reference" else "VarHandleOp"
        return build.op(op, dtype="float32", shape=[2], shared_name="v")

    def size(build, *_):
        value = handle(build) if place == "reference" else build.op("ReadVariableOp", handle(build), dtype="float32")
        return [build.op("Size", value)]

    build = gd.Builder()
    write = "Assign" if place == "reference" else "AssignVariableOp"
    build.op(write, handle(build), build.const(np.float32([1, 2]), name="start"), validate_shape=False, name="set")
    if place == "function":
        build.op("StatefulPartitionedCall", [build.const(0)], f=function(build, "size", ["int32"], size), name="y")
    else:
        build.op("Identity", *size(build), name="y")
    vm = gd.Interpreter(build.graph([], ["y"], ["set"]), backend=backend)
    for length in 2, 5, 1:
        vm.run({"start": np.zeros(length, np.float32)}, "set")
        assert [vm.run()["y"] for _ in range(4)] == [length] * 4


@BACKENDS
def test_an_inner_tensor_has_the_shape_that_it_is_fed(backend):
    build = gd.Builder()
    halves = build.op("Split", 0, build.placeholder("x", "float32", [4]), num_split=2, name="halves")
    build.op("Size", build.op("Neg", build.outputs(halves)[1]), name="y")
    history, graph = [{"halves:1": [1, 2, 3]}] * 4, build.graph()
    assert answers(graph, backend, history) == [3] * 4
    assert answers(graph, backend, history, "halves:1") == [[1, 2, 3]] * 4


@BACKENDS
@pytest.mark.parametrize("is_called", [False, True])
def test_a_quotient_behind_a_product_stays_exact(backend, is_called):
    def quotient(build, x):
        return [build.op("RealDiv", build.op("MatMul", x, np.eye(2, dtype=np.float32)), 41.0)]

    build = gd.Builder()
    x = build.placeholder("x", "float32", [1, 2])
    [y] = (
        [build.op("PartitionedCall", [x], f=function(build, "f", ["float32"], quotient))]
        if is_called
        else quotient(build, x)
    )
    build.op("Identity", y, name="y")
    assert answers(build.graph(), backend, [{"x": [[41, 82]]}] * 4) == [[[1, 2]]] * 4


@BACKENDS
def test_a_scale_before_a_floor_is_not_folded_into_the_weights(backend):
    x, weights = np.arange(200, dtype=np.float32)[:, None], np.arange(1, 51, dtype=np.float32)[None]
    build = gd.Builder()
    product = build.op("MatMul", build.placeholder("x", "float32", x.shape), weights)
    build.op("Floor", build.op("Mul", product, np.float32(0.7)), name="y")
    assert answers(build.graph(), backend, [{"x": x}] * 3) == [np.floor(x @ weights * np.float32(0.7)).tolist()] * 3
