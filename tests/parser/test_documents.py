import gzip
import io
import pickle
import zipfile

import pytest
from support.wire import block, number

import graphdef as gd
from graphdef.parser.binary_writer import encode_message
from graphdef.parser.documents import parse_document

TEXT = 'node {\n  name: "größe"\n  op: "NoOp"\n}\n# a comment\nversions {\n  producer: 5\n}\n'
GRAPH = gd.loads(TEXT)
BINARY = gd.dumps(GRAPH, binary=True)
SAME_GRAPH = {
    "utf-8": TEXT.encode(),
    "byte-order mark": TEXT.encode("utf-8-sig"),
    "mark left in a str": "\ufeff" + TEXT,
    "utf-16": TEXT.encode("utf-16"),
    "utf-16, big-endian": ("\ufeff" + TEXT).encode("utf-16-be"),
    "utf-16 without a mark": TEXT.encode("utf-16-le"),
    "utf-32": TEXT.encode("utf-32"),
    "crlf": TEXT.replace("\n", "\r\n").encode(),
    "cr": TEXT.replace("\n", "\r").encode(),
    "blank lines": b"\n" * 12 + TEXT.encode(),
    "many blank lines": b"\n" * 10_000 + TEXT.encode(),
    "latin-1 comment": "# größe\n".encode("latin-1") + TEXT.encode(),
    "control character in a comment": b"# \x1b[0m\n" + TEXT.encode(),
    "gzipped text": gzip.compress(TEXT.encode("utf-16")),
    "gzipped binary": gzip.compress(BINARY),
    "memoryview": memoryview(BINARY),
    "MetaGraph text": f"graph_def {{ {TEXT} }}",
    "MetaGraph binary": block(2, BINARY),
}


def zipped(name):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        archive.writestr(name, "{}")
    return content.getvalue()


FOREIGN = {
    "Git LFS pointer": b"version https://git-lfs.github.com/spec/v1\noid sha256:4d7a\nsize 12345\n",
    "HTML page": b"\n\n\n\n<!DOCTYPE html>\n<html></html>",
    "TensorFlow Lite": b"\x1c\x00\x00\x00TFL3" + bytes(20),
    "ONNX": number(1, 8) + block(2, b"pytorch") + block(7, block(1, block(4, b"Relu"))) + block(8, number(2, 17)),
    "Keras .h5": b"\x89HDF\r\n\x1a\n" + bytes(20),
    "Keras .keras": zipped("metadata.json"),
    "zip archive": zipped("model.pb"),
    "pickle": pickle.dumps({"weights": 1}),
    "JSON": b'{"format": "graph-model"}',
    "checkpoint or its index": bytes(40) + bytes.fromhex("57fb808b247547db"),
    "folder's checkpoints": b'model_checkpoint_path: "model.ckpt-5"\n',
    "label map": b"item {\n  id: 1\n  name: 'cat'\n}\n",
    "pipeline config": b"# SSD\nmodel {\n  ssd { num_classes: 90 }\n}\n",
    "MediaPipe": b'node {\n  calculator: "FlowLimiterCalculator"\n}\n',
    "some other kind": b'platform: "tensorflow_graphdef"\n',
    "protobuf message, but not a GraphDef": number(1, 5) + number(2, 6) + number(3, 7),
}


@pytest.mark.parametrize("form", SAME_GRAPH)
def test_every_form_gives_the_same_graph(form):
    assert gd.loads(SAME_GRAPH[form]) == GRAPH


@pytest.mark.parametrize("what", FOREIGN)
def test_other_files_are_named(what):
    with pytest.raises(gd.ParseError, match=what):
        gd.loads(FOREIGN[what])


@pytest.mark.parametrize("op", ["", "NoOp"])
def test_binary_is_not_taken_for_text_whatever_its_lengths_spell(op):
    for length in range(140):
        for padding in (0, 30, 52):
            graph = gd.Graph([gd.Node("n" * length, op, device="d" * padding)])
            assert gd.loads(gd.dumps(graph, binary=True)) == graph


@pytest.mark.parametrize(
    ("kind", "type_name", "text"),
    [
        ("graph", "GraphDef", 'library { function { signature { name: "f" } node_def { name: "n" op: "NoOp" } } }'),
        ("meta_graph", "MetaGraphDef", f'meta_info_def {{ tags: "serve" }} graph_def {{ {TEXT} }}'),
        ("meta_graph", "MetaGraphDef", 'meta_info_def { tensorflow_version: "1.15.0" }'),
        ("saved_model", "SavedModel", "saved_model_schema_version: 1 meta_graphs { }"),
        ("saved_model", "SavedModel", f"meta_graphs {{ graph_def {{ {TEXT} }} }}"),
    ],
    ids=range(5),
)
def test_the_kind_is_told_by_content(kind, type_name, text):
    from_text = parse_document(text.encode())
    from_binary = parse_document(encode_message(type_name, from_text.message))
    assert (from_text.kind, from_text.is_text) == (kind, True)
    assert (from_binary.kind, from_binary.is_text) == (kind, False)
    assert from_binary.message == from_text.message


def test_a_saved_model_cannot_come_from_bytes_alone():
    with pytest.raises(gd.GraphError, match="Give its folder"):
        gd.loads("saved_model_schema_version: 1")


def test_damaged_gzip_is_named():
    with pytest.raises(gd.ParseError, match="gzip data is damaged"):
        gd.loads(gzip.compress(BINARY)[:-9])
