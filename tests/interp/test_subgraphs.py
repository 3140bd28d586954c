import numpy as np
import pytest
from support.programs import function

import graphdef as gd
from graphdef import testing
from graphdef.interp import Backend, RunLimitError, get_backend


class Recorder:
    """A backend that runs its subgraphs on the reference, and keeps them."""

    def __init__(self, *ops, declines=lambda graph: False, fallback=None):
        self.graphs, self.declines, self.runs = [], declines, 0
        accepts = (lambda node, attrs: node.op in ops) if ops else None
        self.backend = Backend("whole", accepts=accepts, compile_subgraph=self.compile, fallback=fallback)

    def compile(self, graph):
        if self.declines(graph):
            return NotImplemented
        self.graphs.append(graph)
        interpreter = gd.Interpreter(graph, backend="reference")

        def run(feeds):
            self.runs += 1
            return interpreter.run(feeds)

        return run

    @property
    def ops(self):
        return [[n.op for n in graph.node_list if n.op not in ("Const", "Placeholder")] for graph in self.graphs]


def chain(*ops):
    build = gd.Builder()
    y = build.placeholder("x", "float32")
    for op in ops:
        y = build.op(op, y)
    return build.graph(["x"], {"y": y})


def test_a_subgraph_never_waits_for_itself():
    build, whole = gd.Builder(), Recorder("Neg", "Abs", "Mul")
    negative = build.op("Neg", build.placeholder("x", "float32"))
    square = build.op("Square", negative)
    build.op("Mul", build.op("Abs", negative), square, name="y")
    assert gd.run(build.graph(), {"x": 3}, backend=whole.backend)["y"] == 27
    assert whole.ops == [["Neg", "Abs"], ["Mul"]]


def test_state_stays_outside_and_keeps_its_order():
    build, whole = gd.Builder(), Recorder()
    handle = build.op("VarHandleOp", dtype="float32", shape=[], shared_name="v")
    x = build.placeholder("x", "float32")
    first = build.op("AssignVariableOp", handle, x, name="first")
    before = build.op("ReadVariableOp", handle, dtype="float32", control_inputs=[first], name="before")
    second = build.op("AssignVariableOp", handle, build.op("Neg", before), name="second")
    after = build.op("ReadVariableOp", handle, dtype="float32", control_inputs=[second])
    build.op("Sub", before, after, name="y")
    assert gd.run(build.graph(), {"x": 3}, ["y"], backend=whole.backend)["y"] == 6
    assert whole.ops == [["Neg"], ["Sub"]]


def test_a_node_waits_for_the_check_that_guards_its_constant():
    build = gd.Builder()
    x = build.placeholder("x", "int32", [None])
    check = build.op("Assert", build.op("Greater", build.op("Size", x), 2), [x], name="check")
    build.op("GatherV2", x, build.const(2, name="index"), 0, name="y")
    graph = build.graph()
    graph = graph.with_nodes([graph.nodes["index"].replace(control_inputs=[check])])
    with pytest.raises(gd.interp.CheckFailedError):
        gd.run(graph, {"x": [1]}, ["y"], backend=Recorder().backend)


def test_each_branch_is_a_subgraph_that_runs_only_when_it_is_taken():
    build, whole = gd.Builder(), Recorder()
    build.op("Switch", build.placeholder("x", "float32"), build.placeholder("p", "bool"), name="fork")
    build.op("Merge", [build.op("Neg", "fork:0"), build.op("Square", "fork:1")], name="y")
    vm = gd.Interpreter(build.graph(), backend=whole.backend)
    assert [vm.run({"x": 3, "p": p}, ["y"])["y"] for p in (True, False)] == [9, -3]
    assert (whole.ops, whole.runs) == ([["Square"], ["Neg"]], 2)


def doubling_loop():
    build = gd.Builder()
    function(build, "small", ["float32"], lambda b, x: [b.op("Less", x, np.float32(100))])
    function(build, "double", ["float32"], lambda b, x: [b.op("AddV2", x, x)])
    y = build.op("While", [build.placeholder("x", "float32", [])], cond="small", body="double")
    return build.graph(["x"], {"y": y})


@pytest.mark.parametrize("fallback", ["reference", "numpy"])
def test_the_body_of_a_loop_is_cut_too(fallback):
    whole = Recorder("AddV2", fallback=get_backend(fallback))
    vm = gd.Interpreter(doubling_loop(), backend=whole.backend)
    assert [vm.run({"x": 1})["y"] for _ in range(4)] == [128] * 4
    assert (whole.ops, whole.runs) == ([["AddV2"]], 4 * 7)


def test_a_loop_is_offered_whole_unless_its_iterations_are_limited():
    whole = Recorder()
    assert gd.run(doubling_loop(), {"x": 1}, backend=whole.backend)["y"] == 128
    assert whole.ops == [["While"]]
    with pytest.raises(RunLimitError):
        gd.Interpreter(doubling_loop(), backend=whole.backend, max_iterations=3).run({"x": 1})


def test_a_size_that_changes_is_left_open():
    whole = Recorder()
    vm = gd.Interpreter(chain("Neg"), backend=whole.backend)
    assert [vm.run({"x": np.ones((rows, 3))})["y"].sum() for rows in (1, 1, 2, 5)] == [-3, -3, -6, -15]
    assert [gd.infer_shapes(graph)[graph.inputs["input_0"]].shape for graph in whole.graphs] == [(1, 3), (None, 3)]


def test_a_declined_subgraph_is_offered_again_in_parts():
    whole = Recorder(declines=lambda graph: any(node.op == "Square" for node in graph.node_list))
    assert gd.run(chain("Neg", "Abs", "Square", "Neg"), {"x": 3}, backend=whole.backend)["y"] == -9
    assert whole.ops == [["Neg", "Abs"], ["Neg"]]


def test_a_declined_run_falls_back_and_its_error_names_the_node():
    shy = Backend("shy", compile_subgraph=lambda graph: lambda feeds: NotImplemented)
    assert gd.run(chain("Neg", "Square"), {"x": 3}, backend=shy)["y"] == 9
    with pytest.raises(gd.interp.RunError, match="MatrixInverse") as caught:
        gd.run(chain("Neg", "MatrixInverse"), {"x": 3}, backend=shy)
    assert not caught.value.calls


def test_a_result_of_the_wrong_type_is_an_error():
    wrong = Backend("wrong", compile_subgraph=lambda graph: lambda feeds: {"output_0": np.float64(1)})
    with pytest.raises(gd.GraphError, match="came out as float64"):
        gd.run(chain("Neg"), {"x": 3}, backend=wrong)


@pytest.mark.parametrize("fallback", ["reference", "numpy"])
def test_cutting_keeps_the_meaning_of_generated_graphs(fallback):
    whole = Recorder(declines=lambda graph: len(graph.node_list) % 5 == 0, fallback=get_backend(fallback))
    report = testing.check_backend(whole.backend, examples=16)
    assert report.ok, str(report)
    assert whole.runs > 50
