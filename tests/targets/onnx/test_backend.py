import numpy as np
import pytest
from support.backends import assert_agrees, normal, ops_run_by
from support.corpus import assert_gives_answer, cases
from support.programs import accumulator
from support.small_graphs import graph_of

import graphdef as gd
from graphdef import testing
from graphdef.interp import get_backend
from graphdef.targets.onnx.sessions import OnnxSession

pytest.importorskip("onnxruntime")
NAME = "onnxruntime"


@pytest.fixture
def runs(monkeypatch):
    """The results that ONNX Runtime has given."""
    results, run = [], OnnxSession.run
    monkeypatch.setattr(OnnxSession, "run", lambda *arguments: results.append(run(*arguments)) or results[-1])
    return results


def test_it_is_used_only_when_asked_for():
    assert get_backend("auto").name != NAME == get_backend(NAME).name


def test_it_conforms(runs):
    report = testing.check_backend(NAME, examples=12)
    assert report.ok and len(runs) > 50, str(report)


def test_programs_with_state_and_datasets_give_tensorflows_answers(runs):
    for case in cases("programs")[::7]:
        assert_gives_answer(case, backend=NAME)
    assert runs


def test_variables_keep_their_values():
    vm, reference = (gd.Interpreter(accumulator(), backend=each) for each in (NAME, "reference"))
    for _ in range(3):
        feeds = {"x": [1, 2]}
        np.testing.assert_equal(vm.run(feeds), reference.run(feeds))


def test_strings_fall_back_and_the_numbers_do_not():
    graph = graph_of(lambda b, x: b.op("Sqrt", b.op("Cast", b.op("StringLength", x), DstT="float32")), "string")
    feeds = {"x": np.array([b"\xff\xfe\xfd\xfc"], object)}
    vm = assert_agrees(graph, [feeds], NAME)
    assert ops_run_by(NAME, vm, feeds) == {"_Subgraph"} and ops_run_by("reference", vm, feeds) == {"StringLength"}


def test_sizes_that_onnx_would_broadcast_are_an_error(runs):
    graph = graph_of(lambda build, x: build.op("BiasAdd", x, normal(3)), shape=[None, None])
    assert_agrees(graph, [{"x": normal(*shape)} for shape in [(1, 3), (2, 3), (2, 1), (4, 3), (4, 1)]], NAME)
    assert len(runs) == 3


def test_a_quotient_of_whole_numbers_is_exact():
    scale = np.float32([[82]])
    graph = graph_of(lambda b, x: b.op("Floor", b.op("RealDiv", b.op("MatMul", x, scale), scale)), shape=[1, 1])
    assert gd.run(graph, {"x": [[1]]}, backend=NAME)["y"].tolist() == [[1]]


def test_a_fed_slice_that_onnx_would_clamp_is_an_error():
    graph = graph_of(lambda b, x: b.op("Slice", b.op("Neg", x), [0], b.placeholder("n", "int32", [1])), shape=[3])
    assert_agrees(graph, [{"x": normal(3), "n": [n]} for n in (2, 4)], NAME)


@pytest.mark.parametrize("op", ["Relu", "Sqrt"])
def test_a_pooling_treats_nan_as_the_reference_does(op, runs):
    options = {"ksize": [1, 3, 3, 1], "strides": [1] * 4, "padding": "SAME"}
    graph = graph_of(lambda build, x: build.op("MaxPool", build.op(op, x), **options), shape=[1, 3, 3, 1])
    x = np.arange(-4, 5).reshape(1, 3, 3, 1)
    assert_agrees(graph, [{"x": abs(x)}, {"x": x if op == "Sqrt" else np.where(x < 0, np.nan, x)}], NAME)
    assert len(runs) == 1
