import numpy as np
import pytest
from support.backends import NO_FALLING_BACK, assert_agrees, normal
from support.onednn import Spy, needs_onednn
from support.programs import function

import graphdef as gd
from graphdef.interp.backends.onednn import costs
from graphdef.interp.backends.onednn.library import library

pytestmark = [needs_onednn, NO_FALLING_BACK]

FEATURES, UNITS = 5, 19
FLOATS = {"element_dtype": "float32"}
WEIGHTS = [normal(*shape) / 3 for shape in [(FEATURES, 4 * UNITS), (UNITS, 4 * UNITS), (4 * UNITS,)]]


@pytest.fixture
def spy(monkeypatch):
    return Spy(monkeypatch)


def lstm(*, gates="ifgo", squash="Tanh", stride=1, record="h", every_step=True, in_variables=False):
    """A layer as Keras writes it, which takes the steps of `x` from `start` to `stop`. It can be bent out of shape."""
    build = gd.Builder()
    x = build.placeholder("x", "float32", [None] * 3)
    h, c = (build.placeholder(name, "float32", [None, UNITS]) for name in "hc")
    start, stop = (build.placeholder(name, "int32", []) for name in ("start", "stop"))
    weights, init = WEIGHTS, []
    if in_variables:
        weights = [build.op("VarHandleOp", dtype="float32", shape=w.shape, shared_name=str(w.shape)) for w in WEIGHTS]
        init = [build.op("AssignVariableOp", *pair) for pair in zip(weights, WEIGHTS, strict=True)]
        build.op("AssignAddVariableOp", weights[1], WEIGHTS[1], name="train")

    def step(b, time, stop, sequence, outputs, h, c, *parameters):
        kernel, recurrent, bias = (b.op("ReadVariableOp", w, dtype="float32") if init else w for w in parameters)
        x = b.op("TensorListGetItem", sequence, time, [-1, -1], **FLOATS)
        total = b.op("BiasAdd", b.op("AddV2", b.op("MatMul", x, kernel), b.op("MatMul", h, recurrent)), bias)
        parts = dict(zip(gates, b.outputs(b.op("Split", 1, total, num_split=4)), strict=True))
        admit, forget, emit = (b.op("Sigmoid", parts[gate]) for gate in "ifo")
        c = b.op("AddV2", b.op("Mul", forget, c), b.op("Mul", admit, b.op("Tanh", parts["g"])))
        h = b.op("Mul", emit, b.op(squash, c))
        outputs = b.op("TensorListSetItem", outputs, time if every_step else 0, h if record == "h" else c)
        return [
            b.op("Identity", each) for each in (b.op("AddV2", time, stride), stop, sequence, outputs, h, c, *parameters)
        ]

    types = ["int32"] * 2 + ["variant"] * 2 + ["float32"] * 2 + ["resource" if init else "float32"] * 3
    cond = function(build, "cond", types, lambda b, time, stop, *_: [b.op("Less", time, stop)])
    lists = build.op("TensorListFromTensor", x, [-1, -1]), build.op("TensorListReserve", [-1, UNITS], 6, **FLOATS)
    loop = build.op(
        "While", [start, stop, *lists, h, c, *weights], cond=cond, body=function(build, "body", types, step)
    )
    time, _, _, outputs, last_h, last_c, *_ = build.outputs(loop)
    stacked = build.op("TensorListStack", outputs, build.op("Shape", h), **FLOATS)
    return build.graph([x, h, c, start, stop], [time, stacked, last_h, last_c], init)


def feeds(seed=0, steps=6, batch=3, **changes):
    states = {name: normal(batch, UNITS, seed=seed + index) for index, name in enumerate("hc")}
    return {"x": normal(steps, batch, FEATURES, seed=seed), **states, "start": 0, "stop": steps, **changes}


def is_native(spy, graph, last):
    """Whether the last of several runs, which all agree with the reference, is one primitive."""
    vm = assert_agrees(graph, [feeds(0), feeds(1), last, last, feeds(2), last], "onednn")
    spy.finished.clear()
    vm.run(last)
    return "lstm_forward" in [each.primitive.kind for routine in spy.finished for each in routine.instructions]


@pytest.mark.parametrize("form", [{}, {"every_step": False}, {"in_variables": True}], ids=str)
@pytest.mark.parametrize("run", [{}, {"steps": 1, "batch": 1}, {"start": 2, "stop": 5}, {"batch": 40}], ids=str)
def test_a_layer_is_one_primitive(spy, form, run):
    assert is_native(spy, lstm(**form), feeds(3, **run))


@pytest.mark.parametrize("form", [{"gates": "igfo"}, {"squash": "Relu"}, {"stride": 2}, {"record": "c"}], ids=str)
def test_a_loop_that_only_looks_like_one_keeps_its_values(spy, form):
    assert not is_native(spy, lstm(**form), feeds(3))


@pytest.mark.parametrize("name", ["x", "h", "c"])
@pytest.mark.parametrize("value", [np.nan, np.inf, -1e30])
def test_nan_and_infinities_spread_as_in_the_loop(spy, name, value):
    hard = feeds(3)
    hard[name][2, 1] = value
    assert not is_native(spy, lstm(), hard)


def test_gates_that_saturate_agree(spy):
    assert is_native(spy, lstm(), feeds(x=np.sign(normal(6, 3, FEATURES)) * 1e9))


@pytest.mark.parametrize(
    "run", [{"stop": 0}, {"start": 4, "stop": 2}, {"c": normal(1, UNITS)}], ids=lambda run: str([*run])
)
def test_no_steps_or_a_state_that_broadcasts_go_round_the_loop(spy, run):
    assert not is_native(spy, lstm(), feeds(**run))


@pytest.mark.parametrize("run", [{"start": -1}, {"steps": 4, "stop": 5}, {"steps": 7}], ids=str)
def test_an_index_outside_a_list_is_an_error(spy, run):
    vm = assert_agrees(lstm(), [feeds(**run | {"start": 0, "stop": 3})] * 3, "onednn")
    with pytest.raises(gd.GraphError, match=r"TensorList[GS]etItem"):
        vm.run(feeds(**run))


def test_weights_in_variables_are_read_in_every_run(spy):
    tested, reference = (gd.Interpreter(lstm(in_variables=True), backend=each) for each in ("onednn", "reference"))
    for _ in range(5):
        for got, want in zip(tested.run(feeds()).values(), reference.run(feeds()).values(), strict=True):
            np.testing.assert_allclose(got, want, atol=1e-4)
        for vm in tested, reference:
            vm.run({}, ["train"])
    assert spy.finished


def test_the_limit_on_iterations_holds(spy):
    vm = gd.Interpreter(lstm(), backend="onednn", max_iterations=4)
    for _ in range(3):
        vm.run(feeds(stop=4))
    with pytest.raises(gd.GraphError, match="iterations"):
        vm.run(feeds(stop=5))


@pytest.mark.parametrize(("batch", "threads"), [(3, 1), (200, 2)])
def test_short_steps_run_on_one_thread(spy, monkeypatch, batch, threads):
    monkeypatch.setattr(library().threads, "usual", lambda: min(2, library().threads.most()))
    monkeypatch.setattr(costs, "_SMALLEST_THREADED_PRODUCT", 1 << 18)
    assert is_native(spy, lstm(), feeds(batch=batch))
    assert spy.finished[0]._threads == min(threads, library().threads.most())
