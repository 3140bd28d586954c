import json
import os
import shutil

import numpy as np
import pytest
from support.corpus import CORPUS, assert_close, cases, decode_tensor, feeds_of

import graphdef as gd
from graphdef.cli import main
from graphdef.parser import binary_writer
from graphdef.parser.files import read_document
from graphdef.parser.models.export import folder as exporting

EXPORTS = CORPUS / "exports"


def doubling():
    build = gd.Builder()
    y = build.op("Mul", build.placeholder("x", "float32", [None]), 2.0, name="y")
    return build.graph({"value": "x"}, {"twice": y})


def stored(folder):
    (meta,) = read_document(folder).message.fields["meta_graphs"]
    return meta.fields


def files_in(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


def save(graph, folder, **options):
    gd.save(graph, folder, format="saved_model", **options)


def test_a_slash_writes_the_default_signature_with_the_public_names(out):
    gd.save(doubling(), f"{out}/")
    meta = stored(out)
    assert list(meta["meta_info_def"].fields["tags"]) == ["serve"]
    assert list(meta["signature_def"]) == ["serving_default"]
    assert gd.run(gd.load(out), {"value": [3]})["twice"].tolist() == [6]


@pytest.mark.parametrize("name", ["control_flow", "nested", "partitioned", "shared_state"])
@pytest.mark.parametrize("command", [["convert"], ["optimize", "--no-check"], ["edit", "--inline"]], ids=lambda c: c[0])
def test_signatures_state_and_assets_survive_a_command(name, command, out):
    assert main([command[0], str(EXPORTS / name), f"{out}/", *command[1:]]) == 0
    calls = json.loads((EXPORTS / name / "calls.json").read_text())
    interpreter = gd.Interpreter(gd.load(out, signature=sorted({call["signature"] for call in calls})))
    for call in calls:
        prefix = call["signature"] + "/"
        feeds = {prefix + key: value for key, value in feeds_of(call).items()}
        for key, got in interpreter.run(feeds, [prefix + key for key in call["expect"]]).items():
            assert_close(got, decode_tensor(call["expect"][key.removeprefix(prefix)]), rtol=1e-4, atol=1e-5, label=key)
    # What a ReadFile reads is in the graph, and its file is needed only until that is folded.
    given, kept = (files_in(folder / "assets").items() for folder in (EXPORTS / name, out))
    assert given - kept <= {("note.txt", b"ripe")} and kept <= given


@pytest.mark.parametrize("value", [np.float32([[1, 2]]), np.array([b"", b"ab" * 100], object), np.array(True)])
@pytest.mark.parametrize("op", ["VariableV2", "VarHandleOp"])
def test_a_variable_is_written_to_the_checkpoint(op, value, out):
    build, dtype = gd.Builder(), gd.ir.DType.of(value.dtype)
    variable = build.op(op, dtype=dtype, shape=value.shape, name="v")
    start = build.op("Assign" if op == "VariableV2" else "AssignVariableOp", variable, value)
    y = build.op("Identity", variable) if op == "VariableV2" else build.op("ReadVariableOp", variable, dtype=dtype)
    save(build.graph(outputs={"y": y}, init=[start]), out)
    np.testing.assert_array_equal(gd.load_checkpoint(out / "variables")["v"], value, strict=True)
    np.testing.assert_array_equal(gd.run(gd.load(out))["y"], value, strict=True)


def test_prefixes_make_signatures(out):
    save(doubling().with_io({"a/x": "x"}, {"a/y": "y", "b/same": "x"}), out, signatures=["a", "b"])
    assert sorted(stored(out)["signature_def"]) == ["a", "b"]
    assert gd.run(gd.load(out, signature="a"), {"x": [1]})["y"].tolist() == [2]


def test_one_tensor_under_two_keys_takes_either_but_not_two_values(out):
    graph = doubling().with_io({"a": "x", "b": "x"})
    assert gd.run(graph, {"a": [1], "b": [1]})["twice"] == gd.run(graph, {"b": [1]})["twice"] == 2
    with pytest.raises(gd.GraphError, match="their values differ"):
        gd.run(graph, {"a": [1], "b": [2]})
    save(graph, out)
    assert gd.run(gd.load(out), {"a": [1], "b": [1]})["twice"] == 2


def test_devices_and_default_attributes_are_left_out(out):
    build = gd.Builder()
    x = build.placeholder("x", "float32", [2, 2])
    graph = build.graph(outputs=[build.op("MatMul", x, x, transpose_a=True, grad_a=False, name="y")])
    save(graph.with_nodes([graph.nodes["y"].replace(device="/gpu:0")]), out)
    node = stored(out)["graph_def"].nodes["y"]
    assert (node.device, sorted(node.attrs)) == ("", ["T", "transpose_a"])


@pytest.mark.parametrize("case", [c for c in cases("programs") if "polymorphic" in c["name"]], ids=lambda c: c["name"])
def test_functions_with_attributes_get_concrete_copies(case, out):
    feeds = feeds_of(case)
    save(gd.loads(case["graph"]).with_io(list(feeds), {f"y{i}": ref for i, ref in enumerate(case["fetches"])}), out)
    assert not any(function.is_polymorphic for function in stored(out)["graph_def"].functions.values())
    for got, want in zip(gd.run(gd.load(out), feeds).values(), case["expect"], strict=True):
        assert_close(got, decode_tensor(want), rtol=1e-5, atol=1e-6, label=case["name"])


@pytest.mark.parametrize("name", ["model.pb", "model.pbtxt"])
def test_a_graph_too_large_for_protobuf_fits_a_saved_model(name, out, tmp_path, monkeypatch):
    monkeypatch.setattr(binary_writer, "LARGEST_MESSAGE", 10_000)
    build, weights = gd.Builder(), np.arange(5000, dtype=np.float32)
    graph = build.graph(outputs={"y": build.op("Neg", build.const(weights))})
    with pytest.raises(gd.GraphError, match=r"2 GiB.*SavedModel"):
        gd.save(graph, tmp_path / name)
    save(graph, out)
    assert os.listdir(tmp_path) == ["out"] and (out / "saved_model.pb").stat().st_size < 10_000
    np.testing.assert_array_equal(gd.run(gd.load(out))["y"], -weights)


def test_what_a_loader_could_not_run_is_refused(out):
    build = gd.Builder()
    unset = build.graph(outputs=[build.op("Neg", build.op("VariableV2", dtype="float32", shape=[], name="v"))])
    for graph, complaint in (unset, "get no value: 'v'"), (doubling().with_io([]), "not among the inputs"):
        with pytest.raises(gd.GraphError, match=complaint):
            save(graph, out)
    assert not out.exists()


def test_a_model_is_replaced_whole(out):
    shutil.copytree(EXPORTS / "shared_state", out, ignore=shutil.ignore_patterns("calls.json"))
    save(doubling(), out)
    assert (list(files_in(out)), os.listdir(out.parent)) == (["saved_model.pb"], ["out"])


@pytest.mark.parametrize("has_model", [False, True])
def test_a_folder_with_other_files_is_never_replaced(has_model, out):
    shutil.copytree(EXPORTS / "shared_state", out) if has_model else out.mkdir()
    (out / "notes.txt").write_text("mine")
    before = files_in(out)
    with pytest.raises(gd.GraphError, match=r"notes\.txt"):
        save(doubling(), out)
    assert files_in(out) == before


def test_a_failure_leaves_the_old_model_and_no_litter(out, monkeypatch):
    def fail(*arguments):
        raise OSError(28, "No space left on device")

    save(doubling(), out)
    before = files_in(out)
    monkeypatch.setattr(exporting, "write_checkpoint", fail)
    with pytest.raises(gd.GraphError, match="No space"):
        save(gd.load(EXPORTS / "shared_state", signature="*"), out)
    assert (files_in(out), os.listdir(out.parent)) == (before, ["out"])


@pytest.mark.parametrize(
    "target", ["", "variables/variables.index", "variables/variables.data-00000-of-00001", "assets/words.txt"]
)
def test_a_command_keeps_the_files_of_its_input(target, out):
    shutil.copytree(EXPORTS / "shared_state", out, ignore=shutil.ignore_patterns("calls.json"))
    before = files_in(out)
    assert main(["convert", str(out), f"{out}/{target}", "--signature", "add"]) == 2
    assert files_in(out) == before


def test_no_output_replaces_a_keras_model_under_any_name(tmp_path):
    content = b"PK\x03\x04" + bytes(26) + b"metadata.json"
    for name in "model.keras", "model.pb":
        (tmp_path / name).write_bytes(content)
        with pytest.raises(gd.GraphError, match="Keras"):
            gd.save(doubling(), tmp_path / name)
        assert (tmp_path / name).read_bytes() == content


def test_renaming_every_node_keeps_the_signatures(out):
    assert main(["edit", str(EXPORTS / "shared_state"), f"{out}/", "--rename-scope", "=model"]) == 0
    before, after = (gd.load(folder, signature="*") for folder in (EXPORTS / "shared_state", out))
    assert (set(after.inputs), set(after.outputs)) == (set(before.inputs), set(before.outputs))
