import sys
import threading
import tracemalloc

import pytest
from support.programs import counter_loop, function, recursive_sum

import graphdef as gd
from graphdef.interp import RunLimitError
from graphdef.ir import FunctionRef

both_kinds = pytest.mark.parametrize("frames", [False, True], ids=["While", "frames"])


@both_kinds
def test_the_iteration_limit_allows_exactly_that_many(frames):
    interpreter = gd.Interpreter(counter_loop(frames=frames), max_iterations=5)
    assert [interpreter.run({"n": n})["y"] for n in (0, 5)] == [0, 5]
    with pytest.raises(RunLimitError, match="after 5 iterations"):
        interpreter.run({"n": 6})


@both_kinds
def test_memory_does_not_grow_with_the_trip_count(frames):
    interpreter = gd.Interpreter(counter_loop(frames=frames))
    for _ in range(2):  # Planning and compiling take memory once.
        interpreter.run({"n": 1})
    tracemalloc.start()
    try:
        interpreter.run({"n": 3000})
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 50_000  # One array kept from each iteration would be 300,000 bytes.


def test_recursion_goes_deeper_than_pythons():
    limit = sys.getrecursionlimit()
    assert gd.run(recursive_sum(), {"n": 900})["y"] == 900 * 901 // 2
    assert sys.getrecursionlimit() == limit


def test_endless_recursion_stops_with_a_short_message():
    interpreter = gd.Interpreter(recursive_sum(), max_call_depth=300)
    with pytest.raises(RunLimitError, match="max_call_depth") as caught:
        interpreter.run({"n": -1})
    assert len(str(caught.value).splitlines()) == 8
    assert interpreter.run({"n": 3})["y"] == 6


def test_limits_hold_at_any_depth_of_calls():
    build = gd.Builder()
    f = function(build, "f0", [], lambda b: [b.op("Fill", [1000], 1.0)])
    for depth in range(1, 60):
        f = function(build, f"f{depth}", [], lambda b, f=f: [b.op("PartitionedCall", [], f=f, Tout=["float32"])])
    with gd.limits(tensor_bytes=100), pytest.raises(gd.GraphError, match="tensor_bytes"):
        gd.run(build.graph(outputs=[build.op(f.name)]))


def test_calls_that_branch_where_a_stack_ends_start_few_threads(monkeypatch):
    started, start = [], threading.Thread.start
    monkeypatch.setattr(threading.Thread, "start", lambda thread: (started.append(thread), start(thread)))
    build = gd.Builder()
    f = function(build, "f0", [], lambda b: [b.const(1.0)])
    for depth in range(1, 41):
        count = 2 if depth <= 10 else 1
        f = function(build, f"f{depth}", [], lambda b, f=f, n=count: [b.op("AddN", [call(b, f) for _ in range(n)])])
    assert gd.run(build.graph(outputs={"y": build.op(f.name)}), backend="reference")["y"] == 1024
    assert len(started) < 50


def call(build, f):
    return build.op("PartitionedCall", [], f=f, Tout=["float32"])


def test_a_dead_tensor_cannot_be_fetched():
    build = gd.Builder()
    build.op("Neg", build.op("Switch", 1.0, True), name="y")
    with pytest.raises(gd.GraphError, match=r"'y'.*not taken"):
        gd.run(build.graph())


def test_a_tensor_inside_a_loop_cannot_be_fetched():
    with pytest.raises(gd.GraphError, match="in the loop 'loop'"):
        gd.run(counter_loop(frames=True), {"n": 1}, "next")


def test_an_edge_into_a_loop_needs_an_enter():
    graph = counter_loop(frames=True)
    broken = graph.with_nodes([graph.nodes["next"].replace(inputs=("Switch:1", "n"))])
    with pytest.raises(gd.GraphError, match=r"'next'.*one input in the loop 'loop' and another outside any loop"):
        gd.run(broken, {"n": 1})


@pytest.mark.parametrize("op", ["Exit", "NextIteration"])
def test_loop_ops_are_refused_outside_a_loop(op):
    build = gd.Builder()
    build.op(op, 1)
    with pytest.raises(gd.GraphError, match="outside any loop"):
        gd.run(build.graph())


def test_a_loop_cannot_wait_for_its_own_exit():
    build = gd.Builder(counter_loop(frames=True))
    build.op("Exit", build.op("Enter", "y", frame_name="loop"), name="z")
    with pytest.raises(gd.GraphError, match="needs its own result"):
        gd.run(build.graph(), {"n": 1}, "z")


def test_a_loop_runs_whatever_the_order_of_its_nodes():
    graph = counter_loop(frames=True)
    for start in range(len(graph.node_list)):
        rotated = (*graph.node_list[start:], *graph.node_list[:start])
        assert gd.run(graph.replace(node_list=rotated[::-1]), {"n": 3})["y"] == 3


def test_a_frame_runs_inside_a_function():
    build = gd.Builder()
    build.op(build.function("count", counter_loop(frames=True)).name, 4, name="y")
    assert gd.run(build.graph())["y"] == 4


def test_symbolic_gradient_names_the_op_that_it_cannot_derive():
    build = gd.Builder()
    function(build, "f", ["float32"], lambda b, x: [b.op("Lgamma", x)])
    build.op("SymbolicGradient", [1.0, 1.0], f=FunctionRef("f"), Tout=["float32"])
    with pytest.raises(gd.GraphError, match="no gradient is known for Lgamma"):
        gd.run(build.graph())
