import gzip
import io
import os
import sys
import tracemalloc

import numpy as np
import pytest
from support.wire import block, number

import graphdef as gd
from graphdef.ir import Tensor
from graphdef.parser import files

TEXT = 'node {\n  name: "x"\n  op: "Placeholder"\n}\nnode {\n  name: "y"\n  op: "Neg"\n  input: "x"\n}\n'
GRAPH = gd.loads(TEXT)
BINARY = gd.dumps(GRAPH, binary=True)


@pytest.mark.parametrize(
    ("name", "content"),
    [(name, TEXT.encode()) for name in ("a.pbtxt", "a.txt", "a.textproto", "a.prototxt", "A.PBTXT", "a.pbtxt.gz")]
    + [(name, BINARY) for name in ("a.pb", "a", "a.pb.gz", "a.gz")],
)
def test_the_suffix_picks_the_format(name, content, tmp_path):
    gd.save(GRAPH, tmp_path / name)
    saved = (tmp_path / name).read_bytes()
    assert (gzip.decompress(saved) if name.endswith(".gz") else saved) == content
    assert gd.load(tmp_path / name) == GRAPH


@pytest.mark.parametrize(("name", "content"), [("text.pb", TEXT.encode()), ("binary.pbtxt", BINARY)])
def test_loading_ignores_the_suffix(name, content, tmp_path):
    (tmp_path / name).write_bytes(content)
    assert gd.load(tmp_path / name) == GRAPH


def test_a_dash_is_standard_input(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(BINARY)))
    graph = gd.load("-")
    assert (graph, graph.source) == (GRAPH, "<stdin>")


def test_outputs_can_be_named_while_loading(tmp_path):
    gd.save(GRAPH, tmp_path / "a.pb")
    assert list(gd.load(tmp_path / "a.pb", outputs=["x"]).outputs) == ["x"]


@pytest.mark.parametrize("option", ["signature", "tags"])
def test_a_plain_graph_refuses_the_options_of_a_model(option, tmp_path):
    gd.save(GRAPH, tmp_path / "a.pb")
    with pytest.raises(gd.GraphError, match=f"'{option}' is for a MetaGraph"):
        gd.load(tmp_path / "a.pb", **{option: "x"})


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("modle.pb", "no such file. Did you mean 'model.pb'"),
        ("", "no saved_model.pb.*'model.pb'"),
        ("model.ckpt", "name of a checkpoint"),
        ("model.ckpt.data-00000-of-00001", "data of a checkpoint"),
        ("model.pb/below", "cannot read"),
        ("a\0b", "cannot read"),
        (TEXT, "use loads"),
    ],
)
def test_a_wrong_path_is_explained(name, message, tmp_path):
    for present in ("model.pb", "model.ckpt.index", "model.ckpt.data-00000-of-00001"):
        (tmp_path / present).write_bytes(bytes(8))
    with pytest.raises(gd.GraphError, match=message):
        gd.load(tmp_path / name)


@pytest.mark.parametrize(
    "content",
    [block(2, BINARY), number(1, 1) + block(2, block(2, BINARY)), b"graph_def { }", gzip.compress(b"meta_graphs { }")],
    ids=["MetaGraph", "SavedModel", "text", "gzip"],
)
def test_saving_never_replaces_a_file_that_holds_more(content, tmp_path):
    (tmp_path / "model.pb").write_bytes(content)
    with pytest.raises(gd.GraphError, match="would replace a"):
        gd.save(GRAPH, tmp_path / "model.pb")
    assert (tmp_path / "model.pb").read_bytes() == content


@pytest.mark.parametrize("name", ["", "saved_model.pb"])
def test_saving_never_hides_a_saved_model(name, tmp_path):
    (tmp_path / "saved_model.pbtxt").write_text("saved_model_schema_version: 1")
    with pytest.raises(gd.GraphError, match="a SavedModel"):
        gd.save(GRAPH, tmp_path / name)


@pytest.mark.parametrize("old", [b"", b"\x1f\x8b damaged", b"\xff\xfe\x00", TEXT.encode()])
def test_saving_replaces_any_other_file(old, tmp_path):
    (tmp_path / "a.pb").write_bytes(old)
    gd.save(GRAPH, tmp_path / "a.pb")
    assert (tmp_path / "a.pb").read_bytes() == BINARY


def peak_allocation(function):
    tracemalloc.start()
    try:
        function()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("field", ["tensor_content", "float_val"])
def test_weights_are_copied_once_to_load_and_never_to_save(field, tmp_path):
    weights = np.arange(2_000_000, dtype=np.float32)
    tensor = Tensor.of(weights)
    if field == "float_val":
        tensor = Tensor(tensor.dtype, tensor.declared_shape, packed={field: tensor.content})
    graph, path = gd.Graph([gd.Node("w", "Const", attrs={"value": tensor})]), tmp_path / "a.pb"
    assert peak_allocation(lambda: gd.save(graph, path)) < 0.1 * weights.nbytes
    assert peak_allocation(lambda: gd.load(path).nodes["w"].attrs["value"].array) < 1.1 * weights.nbytes


@pytest.mark.parametrize("name", ["a.tflite", "a.H5", "a.keras", "a.json", "a.ckpt.meta", "a.tar.gz"])
def test_a_name_that_promises_another_format_is_refused(name, tmp_path):
    with pytest.raises(gd.GraphError, match="promises"):
        gd.save(GRAPH, tmp_path / name)
    assert not list(tmp_path.iterdir())


def large_graph():
    """Small nodes that fill several windows, between weights that are smaller and larger than one."""
    nodes = [gd.Node(f"node_{i}" * 20, "NoOp") for i in range(1500)]
    for place, size in (0, 300_000), (700, 10_000), (701, 16_380):
        nodes.insert(place, gd.Node(f"w{place}", "Const", attrs={"value": np.arange(size, dtype=np.float32)}))
    return gd.Graph(nodes)


def test_a_large_file_loads_as_its_bytes_do(tmp_path):
    gd.save(large_graph(), tmp_path / "a.pb")
    assert gd.load(tmp_path / "a.pb") == large_graph()


def test_damage_in_a_large_file_is_placed_as_in_its_bytes(tmp_path):
    data = gd.dumps(large_graph(), binary=True).replace(b"node_900", b"node_\xff00", 1)
    (tmp_path / "a.pb").write_bytes(data)
    with pytest.raises(gd.ParseError, match=f"at byte {data.index(b'node_' + bytes([255])):,} of"):
        gd.load(tmp_path / "a.pb")


def test_a_file_that_is_truncated_while_it_is_read_is_an_error(tmp_path, monkeypatch):
    gd.save(large_graph(), tmp_path / "a.pb")
    parse = files.parse_document

    def truncate_and_parse(data, name):
        os.truncate(name, 100_000)
        return parse(data, name)

    monkeypatch.setattr(files, "parse_document", truncate_and_parse)
    with pytest.raises(gd.GraphError, match="became shorter"):
        gd.load(tmp_path / "a.pb")


@pytest.mark.parametrize("versions", ["min_consumer: 999999", "bad_consumers: [3, 2474]"])
def test_a_graph_for_another_consumer_loads_but_does_not_run(versions):
    graph = gd.loads(f'node {{ name: "a" op: "NoOp" }} versions {{ {versions} }}')
    assert ["consumer" in str(problem) for problem in gd.validate(graph)] == [True]
    with pytest.raises(gd.GraphError, match="consumer"):
        gd.run(graph, fetches=["a"])
