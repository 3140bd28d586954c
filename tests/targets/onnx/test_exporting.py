"""The model as a whole: its interface, its structure, its files, and refusals."""

import numpy as np
import pytest
from support.corpus import cases, feeds_of, graph_of
from support.onnx_models import assert_exports
from support.programs import accumulator, counter_loop, custom, recursive_sum
from support.small_graphs import graph_of as graph_from

import graphdef as gd
from graphdef.cli import main
from graphdef.targets.onnx import ExportError, export, register_converter, serializing

onnx, onnxruntime = pytest.importorskip("onnx"), pytest.importorskip("onnxruntime")
IMAGES = np.random.default_rng(0).normal(size=(2, 8, 8, 3)).astype(np.float32)


def program(name):
    case = next(case for case in cases("programs") if case["name"] == f"programs:{name}_000")
    return graph_of(case), feeds_of(case)


def network(build, x):
    filters = np.random.default_rng(1).normal(size=(3, 3, 3, 3)).astype(np.float32)
    convolved = build.op("Conv2D", x, filters, strides=[1] * 4, padding="SAME")
    y = build.op("Relu", build.op("AddV2", build.op("BiasAdd", convolved, np.float32([1, 2, 3])), x))
    y = build.op("Pad", y, [[0, 0], [1, 1], [1, 1], [0, 0]])
    y = build.op("MaxPool", y, ksize=[1, 3, 3, 1], strides=[1, 2, 2, 1], padding="VALID")
    y = build.op("ConcatV2", [y, build.op("Conv2D", y, filters, strides=[1] * 4, padding="SAME")], 3)
    return build.op("Tanh", y)


def run(model, feeds):
    source = model.SerializeToString() if isinstance(model, onnx.ModelProto) else str(model)
    return onnxruntime.InferenceSession(source, providers=["CPUExecutionProvider"]).run(None, feeds)


def dims(value):
    return [dim.dim_param or dim.dim_value for dim in value.type.tensor_type.shape.dim]


def test_public_names_and_unknown_sizes_are_kept():
    graph = graph_from(network, shape=[None, 8, 8, 3]).with_io({"image": "x"}, {"scores": "y", "again": "y"})
    model = export(graph)
    onnx.checker.check_model(model, full_check=True)
    assert [(each.name, dims(each)) for each in (*model.graph.input, *model.graph.output)] == [
        ("image", ["image_dim0", 8, 8, 3]),
        ("scores", ["image_dim0", 4, 4, 6]),
        ("again", ["image_dim0", 4, 4, 6]),
    ]


@pytest.mark.parametrize("shape", [[2, 8, 8, 3], [None, None, None, 3]])
def test_a_convolutional_network_has_one_transpose_at_each_end(shape):
    counts = assert_exports(graph_from(network, shape=shape), {"x": IMAGES})
    assert (counts["Transpose"], counts["Pad"]) == (2, 0)


@pytest.mark.parametrize(("nchw", "transposes"), [(True, 1), (["x", "y"], 0)])
def test_nchw_removes_them(nchw, transposes):
    graph = graph_from(network, shape=[None, 8, 8, 3])
    assert assert_exports(graph, {"x": IMAGES}, nchw=nchw)["Transpose"] == transposes
    assert dims(export(graph, nchw=nchw).graph.input[0]) == ["x_dim0", 3, 8, 8]


@pytest.mark.parametrize("opset", [13, 17, 23])
def test_the_opset_can_be_chosen(opset):
    graph, feeds = program("keras/transformer")
    assert ("LayerNormalization" in assert_exports(graph, feeds, opset=opset, tolerance=1e-4)) == (opset >= 17)
    assert [each.version for each in export(graph, opset=opset).opset_import] == [opset]


@pytest.mark.parametrize(
    ("name", "operator"),
    [("keras/lstm", "LSTM"), ("keras/gru", "GRU"), ("control_v1/cond_in_loop", "If"), ("control_v1/map_fn", "Loop")],
)
def test_control_flow_becomes_onnxs_own(name, operator):
    counts = assert_exports(*program(name), tolerance=1e-4)
    assert counts[operator] and (name.startswith("control") or not counts["Loop"])


@pytest.mark.parametrize("name", ["keras/lstm", "keras/gru"])
def test_a_recurrent_layer_takes_an_empty_batch(name):
    graph, feeds = program(name)
    assert_exports(graph, {key: x[:0] for key, x in feeds.items()})


def test_a_frame_may_run_no_step():
    assert assert_exports(counter_loop(frames=True), {"n": 0}, {"n": 3})["Loop"] == 1


def test_a_table_that_init_fills_becomes_a_lookup():
    build = gd.Builder()
    table = build.op("HashTableV2", key_dtype="string", value_dtype="int64")
    fill = build.op("LookupTableImportV2", table, np.array([b"a", b"b"], object), np.int64([7, 8]))
    found = build.op("LookupTableFindV2", table, build.placeholder("x", "string", [None]), np.int64(-1))
    words = np.array([b"b", b"?", b"a"], object)
    assert assert_exports(build.graph(outputs=[found], init=[fill]), {"x": words})["LabelEncoder"] == 1


def test_an_input_with_a_default_need_not_be_fed():
    graph = graph_from(lambda b, x: b.op("Mul", x, b.op("PlaceholderWithDefault", 0.5, shape=[], name="rate")))
    assert_exports(graph.with_io(["x", "rate"]), {"x": [2]}, {"x": [2], "rate": 3})
    assert assert_exports(graph.with_io(["x"]), {"x": [2]}) == {"Mul": 1}


def test_large_weights_go_to_a_second_file(tmp_path, monkeypatch):
    monkeypatch.setattr(serializing, "MOST_INLINE_BYTES", 1000)
    weights = np.random.default_rng(0).normal(size=(3, 500)).astype(np.float32)
    gd.save(graph_from(lambda build, x: build.op("MatMul", x, weights), shape=[3, 3]), tmp_path / "model.onnx")
    sizes = {path.name: path.stat().st_size for path in tmp_path.iterdir()}
    assert sizes["model.onnx"] < 1000 and sizes["model.onnx.data"] == weights.nbytes
    np.testing.assert_array_equal(run(tmp_path / "model.onnx", {"x": np.eye(3, dtype=np.float32)})[0], weights)


def test_a_refusal_lists_every_op_and_writes_nothing(tmp_path):
    build = gd.Builder()
    words = build.op("StringStrip", build.placeholder("x", "string", [None]), name="strip")
    sizes = build.op("Cast", build.op("StringLength", words, name="measure"), DstT="float32")
    graph = build.graph(outputs=[build.op("Identity", custom(build, "Mine", sizes, name="own"), T="float32")])
    (tmp_path / "model.onnx").write_bytes(b"old")
    with pytest.raises(ExportError) as raised:
        gd.save(graph, tmp_path / "model.onnx")
    assert list(raised.value.ops) == ["StringStrip", "StringLength", "Mine"]
    assert all(name in str(raised.value) for name in ("'strip'", "'measure'", "'own'"))
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"old"]


@pytest.mark.parametrize(("graph", "reason"), [(recursive_sum, "calls itself"), (accumulator, "AssignAdd")])
def test_recursion_and_state_are_refused(graph, reason):
    with pytest.raises(ExportError, match=reason) as raised:
        export(graph())
    assert len(raised.value.ops) == 1


def test_a_user_registers_a_converter(scoped_registration):
    gd.ir.register_op("Scale", inputs=["x: T"], outputs=["y: T"], attrs=["T: type", "by: float"])
    graph = graph_from(lambda build, x: build.op("Scale", x, by=3.0))
    with pytest.raises(ExportError, match="no converter"):
        export(graph)
    register_converter("Scale")(lambda build, x, *, by: x * by)
    assert run(export(graph), {"x": np.float32([2])})[0].tolist() == [6]


def test_the_command_checks_the_model_before_it_writes(tmp_path, capsys, scoped_registration):
    gd.save(graph_from(lambda build, x: build.op("Sin", x)), tmp_path / "in.pb")
    assert main(["convert", str(tmp_path / "in.pb"), str(tmp_path / "right.onnx")]) == 0
    assert "ONNX Runtime and the reference agree" in capsys.readouterr().out
    register_converter("Sin", override=True)(lambda build, x: build.op("Cos", x))
    assert main(["convert", str(tmp_path / "in.pb"), str(tmp_path / "wrong.onnx")]) == 1
    assert "differs from the reference" in capsys.readouterr().err
    assert sorted(path.name for path in tmp_path.iterdir()) == ["in.pb", "right.onnx"]


def test_the_command_says_when_it_could_not_check(tmp_path, capsys):
    graph = graph_from(lambda build, x: build.op("RandomUniform", build.op("Shape", x), dtype="float32"))
    gd.save(graph, tmp_path / "in.pb")
    assert main(["convert", str(tmp_path / "in.pb"), str(tmp_path / "out.onnx")]) == 0
    assert "unchecked" in capsys.readouterr().err and (tmp_path / "out.onnx").exists()
