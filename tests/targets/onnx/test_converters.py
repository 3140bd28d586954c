"""Single ops and small programs, against TensorFlow's recorded answers and against the reference."""

import numpy as np
import pytest
from support.corpus import assert_close, cases, decode_tensor, feeds_of, graph_of
from support.onnx_models import assert_exports, run_exported
from support.small_graphs import graph_of as graph_from

import graphdef as gd
from graphdef import testing

pytest.importorskip("onnxruntime")
EDGES = np.float32([0, -0.0, 1e-8, 0.5, -1, 2.5, -20, -57, 80, 1e30, np.inf, -np.inf, np.nan])


@pytest.mark.parametrize(
    ("folder", "step", "opset", "least"),
    [("ops", 13, 20, 0.78), ("ops", 41, 13, 0.65), ("programs", 4, 20, 0.7), ("traps", 1, 20, 0.8)],
)
def test_a_written_model_gives_tensorflows_answer(folder, step, opset, least):
    chosen = [case for case in cases(folder) if case["expect"] != "error" and "dataset/" not in case["name"]][::step]
    written = 0
    for case in chosen:
        try:
            got = run_exported(graph_of(case), feeds_of(case), opset=opset)
        except NotImplementedError:
            continue
        except gd.GraphError as error:
            assert "UTF-8" in str(error), case["name"]
            continue
        written += 1
        for name, spec in zip(case["fetches"], case["expect"], strict=True):
            assert_close(got[name], decode_tensor(spec), rtol=case["rtol"], atol=case["atol"], label=case["name"])
    assert written >= least * len(chosen)


def test_generated_graphs_agree_with_the_reference():
    report = testing.check_runtime(run_exported, examples=20, seed=1)
    assert report.status == "held", str(report)


@pytest.mark.parametrize("op", ["FloorDiv", "FloorMod", "TruncateDiv", "TruncateMod"])
@pytest.mark.parametrize("dtype", ["int8", "int64"])
def test_integer_division_rounds_as_in_tensorflow_and_fails_on_zero(op, dtype):
    dtype = "int32" if op == "TruncateMod" and dtype == "int8" else dtype
    graph = graph_from(lambda build, x: build.op(op, x, build.placeholder("d", dtype, [None])), dtype)
    x = np.array([-11, 11, -11, 11, -12, np.iinfo(dtype).min + 1], dtype)
    assert_exports(graph, {"x": x, "d": np.array([4, -4, -4, 4, -1, 7], dtype)})
    with pytest.raises(gd.GraphError):
        run_exported(graph, {"x": x, "d": np.zeros(6, dtype)})


@pytest.mark.parametrize(("op", "indices"), [("Gather", [-1]), ("GatherNd", [[0, -1]]), ("GatherNd", [[0, 2]])])
def test_an_index_out_of_range_fails(op, indices):
    graph = graph_from(lambda build, x: build.op(op, np.eye(2, dtype=np.float32), x), "int32", np.shape(indices))
    assert_exports(graph, {"x": np.ones_like(indices)})
    with pytest.raises(gd.GraphError, match="out of data bounds"):
        run_exported(graph, {"x": indices})


def test_max_keeps_a_nan_and_has_an_answer_for_no_elements():
    graph = graph_from(lambda build, x: build.op("Max", x, 1), shape=[None, None])
    assert_exports(graph, {"x": [[1, np.nan, 2], [np.nan, 1, 2], [3, 1, 2]]}, {"x": np.zeros((2, 0))})


def test_a_small_probability_keeps_its_digits():
    assert_exports(graph_from(lambda build, x: build.op("Log", build.op("Sigmoid", x))), {"x": EDGES})


def test_log_softmax_in_double_precision_keeps_nans_and_large_differences():
    graph = graph_from(lambda build, x: build.op("LogSoftmax", x), "float64")
    assert_exports(graph, {"x": [0, np.nan]}, {"x": [0, -1000]})


@pytest.mark.parametrize("length", [8, 7, 6])
@pytest.mark.parametrize("opset", [17, 20])
def test_complex_numbers_may_occur_inside_a_model(length, opset):
    def filtered(build, x):
        spectrum = build.op("RFFT", x, [length])
        weights = np.linspace(1, 2j, length // 2 + 1).astype(np.complex64)
        shaped = build.op("RealDiv", build.op("Mul", spectrum, build.op("Conj", weights)), weights + 1)
        polar = [build.op(op, build.op("FFT2D", build.op("AddV2", shaped, weights))) for op in ("ComplexAbs", "Imag")]
        return build.op("ConcatV2", [build.op("IRFFT", shaped, [length]), *polar], 1)

    x = np.random.default_rng(0).normal(size=(3, 9))
    assert_exports(graph_from(filtered, shape=[None, 9]), {"x": x}, {"x": x[:0]}, opset=opset, tolerance=1e-4)


@pytest.mark.parametrize(
    "compute",
    [
        lambda build, x, axis: build.op("ConcatV2", [x, x], axis),
        lambda build, x, axis: build.op("ArgMax", x, axis),
        lambda build, x, axis: build.op("GatherV2", x, [1, 0, 1], axis),
        lambda build, x, axis: build.op("Split", axis, x, num_split=2),
        lambda build, x, axis: build.op("Roll", x, 1, axis),
        lambda build, x, axis: build.op("ReverseV2", x, build.op("Pack", [axis])),
        lambda build, x, axis: build.op("Transpose", x, build.op("Roll", [0, 1], axis, 0)),
    ],
)
def test_an_axis_may_be_fed(compute):
    graph = graph_from(lambda build, x: compute(build, x, build.placeholder("axis", "int32", [])), shape=[None, 4])
    x = np.random.default_rng(0).normal(size=(2, 4))
    assert_exports(graph, *[{"x": x, "axis": axis} for axis in (0, 1, -1, -2)])


def test_a_fused_convolution_is_taken_apart():
    filters, bias = np.ones((3, 3, 2, 2), np.float32), np.float32([-3, 1])
    options = {"strides": [1, 2, 2, 1], "padding": "SAME", "fused_ops": ["BiasAdd", "Relu"], "num_args": 1}
    graph = graph_from(lambda build, x: build.op("_FusedConv2D", x, filters, [bias], [], **options), shape=[1, 6, 6, 2])
    counts = assert_exports(graph, {"x": np.random.default_rng(0).normal(size=(1, 6, 6, 2))})
    assert counts == {"Transpose": 2, "Conv": 1, "Relu": 1}


def test_the_case_of_ascii_letters_changes():
    graph = graph_from(lambda build, x: build.op("StringLower", x), "string")
    assert_exports(graph, {"x": np.array(["MiXed É".encode(), b""], object)}, {"x": np.array([], object)})
