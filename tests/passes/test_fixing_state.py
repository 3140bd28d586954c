import pytest

import graphdef as gd
from graphdef import passes
from graphdef.ir import Tensor
from graphdef.ir.state.resources import constant_node


def centring(*, updates_always=False):
    """x less a mean, which training first moves. An update that is made outside the branch runs in inference too."""
    build = gd.Builder()
    x, training = build.placeholder("x", "float32", []), build.placeholder("training", "bool", [])
    mean = build.op("VariableV2", dtype="float32", shape=[], name="mean")
    start, batch = build.op("Assign", mean, 10.0), build.op("Switch", x, training) + ":1"
    if updates_always:
        update = build.op("AssignAdd", mean, x, name="update")
    else:
        update = build.op("AssignAdd", build.op("RefSwitch", mean, training, name="fork") + ":1", batch, name="update")
    moved = build.op("Identity", batch, control_inputs=[update])
    kept = build.op("Identity", build.op("Switch", build.op("Identity", mean), training))
    y = build.op("Sub", x, build.op("Merge", [kept, moved]), name="y")
    return build.graph(["x", "training"], [y], init=[start])


def frozen_naively(graph):
    graph = graph.with_nodes([constant_node("mean", Tensor.of(10.0, "float32"))])
    return graph.replace(node_list=[node for node in graph.node_list if node.op != "Assign"]).with_io(init=[])


def ops_in(graph):
    return {node.op for node in graph.node_list}


@pytest.mark.parametrize("graph", [centring(), frozen_naively(centring())], ids=["variable", "frozen_naively"])
def test_inference_has_no_branch_and_no_variable(graph):
    fixed = passes.fix_inputs(graph, {"training": False})
    assert ops_in(fixed) <= {"Placeholder", "Const", "Identity", "Sub"}
    assert (fixed.init, gd.run(fixed, {"x": 3})["y"]) == ((), -7)


def test_the_updates_go_from_a_graph_whose_variables_have_no_values():
    graph = passes.prune(centring().with_io(init=[]))
    assert not ops_in(passes.fix_inputs(graph, {"training": False})) & {"RefSwitch", "AssignAdd", "Merge"}


@pytest.mark.parametrize(("updates_always", "training"), [(False, True), (True, False)])
def test_an_update_that_would_run_still_does(updates_always, training):
    interpreter = gd.Interpreter(passes.fix_inputs(centring(updates_always=updates_always), {"training": training}))
    interpreter.run({"x": 3})
    assert interpreter.run({}, ["mean"])["mean"] == 13


def test_a_value_where_a_reference_is_required_is_a_problem():
    assert gd.validate(centring()) == []
    for updates_always, culprit in (False, "fork"), (True, "update"):
        (problem,) = gd.validate(frozen_naively(centring(updates_always=updates_always)))
        assert problem.node == culprit and "must be a reference" in problem.message
