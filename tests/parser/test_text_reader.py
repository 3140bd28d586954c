import base64

import numpy as np
import pytest
from support.corpus import cases

import graphdef as gd
from graphdef.parser.binary_reader import decode_message
from graphdef.parser.text_reader import parse_message

VALID = [case for case in cases("text") if "binary" in case]
INVALID = [case for case in cases("text") if "error_line" in case]
USUAL_NODE = 'node {\n  name: "%s"\n  op: "Op"\n  attr {\n    key: "a"\n    value {\n      i: 1\n    }\n  }\n%s}\n'


def attr(text):
    return gd.loads(f'node {{ attr {{ key: "a" value {{ {text} }} }} }}').node_list[0].attrs["a"]


def error_of(text):
    with pytest.raises(gd.ParseError) as caught:
        gd.loads(text)
    return caught.value


@pytest.mark.parametrize("case", VALID, ids=lambda case: case["name"])
def test_valid_text_means_what_it_means_to_protobuf(case):
    assert gd.loads(case["text"]) == gd.loads(base64.b64decode(case["binary"]))


@pytest.mark.parametrize("case", INVALID, ids=lambda case: case["name"])
def test_invalid_text_is_blamed_on_protobufs_line(case):
    assert error_of(case["text"]).line == case["error_line"]


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("f: 1.", 1.0),
        ("f: 1.F", 1.0),
        ("f: 2f", 2.0),
        ("f: - inf", -np.inf),
        ("f: 1e39", np.inf),
        ("b: True", True),
        ("b: 0x1", True),
        ("b: 00", False),
        (r's: "\?"', b"?"),
        (r's: "\ud83d\ude00"', "😀".encode()),
        (r"""s: '\"\''""", b"\"'"),
        ("list { shape [] }", ()),
        ("list { i: [1]; i: 2, }", (1, 2)),
    ],
)
def test_further_spellings_of_the_specification(text, value):
    assert attr(text) == value


@pytest.mark.parametrize(
    "text",
    [
        "f: 0x10",
        "f: 010",
        "f: 1e",
        "i: 1_000",
        "i: --1",
        "i: " + "9" * 5000,
        "i: [1]",
        "i: 1,,",
        ", i: 1",
        "i: 0 i: 0",
        "b: TRUE",
        "type: -DT_FLOAT",
        r's: "\q"',
        r's: "\400"',
        r's: "\ud800"',
        r's: "\UFFFFFFFF"',
        's: "a\nb"',
        r'placeholder: "\377"',
        "shape: [{}]",
        "shape {} shape {}",
        "list { i [1] }",
        "[an.extension]: 1",
        "tensor { uint32_val: 1 uint32_val: 1 uint32_val: -0 }",
        "tensor { int_val: 1 int_val: 1 int_val: 2147483648 }",
        "tensor { float_val: 1 float_val: 1 float_val: 01 }",
    ],
    ids=lambda text: text[:60],
)
def test_what_the_specification_forbids_is_refused(text):
    with pytest.raises(gd.ParseError):
        attr(text)


@pytest.mark.parametrize(
    ("escape", "value"), [(r"\u00e9", "é".encode()), (r"\x4", b"\4"), (r"\\u0041", rb"\u0041"), (r"\\\?", b"\\?")]
)
def test_a_rare_escape_is_noticed_in_a_long_string(escape, value):
    assert attr('s: "' + r"\001" * 40_000 + escape + '"') == b"\1" * 40_000 + value


def test_a_run_of_numbers_may_change_its_spelling():
    words = ["1", "2.5", "-3e+00", "4f", ".5", "6", "1e+60", "8"]
    tensor = attr("tensor { " + "".join(f"float_val: {word}\n" for word in words) + "}")
    assert np.frombuffer(tensor.packed["float_val"], "<f4").tolist() == [1, 2.5, -3, 4, 0.5, 6, np.inf, 8]


def test_an_error_shows_the_place_the_line_and_the_likely_name(tmp_path):
    path = tmp_path / "model.pbtxt"
    path.write_text('node {\n  op: "é" nmae: "x"\n}\n', encoding="utf-8")
    with pytest.raises(gd.ParseError) as caught:
        gd.load(path)
    assert (caught.value.line, caught.value.column) == (2, 11)
    assert str(caught.value).splitlines() == [
        f"{path}:2:11: NodeDef has no field 'nmae'. Did you mean 'name'?",
        '      op: "é" nmae: "x"',
        "              ^",
    ]


@pytest.mark.parametrize("word", ["DT_FLOAT32", "float32", "dt_float", "DT_FLAOT"])
def test_a_misspelt_dtype_gets_its_likely_label(word):
    assert "Did you mean 'DT_FLOAT'?" in str(error_of(f"node {{ attr {{ value {{ type: {word} }} }} }}"))


def test_a_long_or_hostile_line_is_cut_and_escaped():
    message = str(error_of('node { name: "' + "x" * 10_000 + '\x1b[2J" ? "' + "y" * 10_000 + '" }'))
    assert len(message) < 300
    assert "\\x1b[2J" in message


def test_text_that_is_cut_short_says_what_is_open():
    error = error_of('node {\n  name: "x"\n\n')
    assert error.line == 2
    assert "line 1 is still open" in str(error)


def test_nodes_know_their_lines_and_the_graph_its_file(tmp_path):
    path = tmp_path / "model.pbtxt"
    path.write_text(USUAL_NODE % ("a", "") + '\nnode { name: "b" }\nlibrary { function {\nnode_def { } } }')
    graph = gd.load(path)
    assert graph.source == str(path)
    assert [node.line for node in (*graph.node_list, *graph.functions[""].node_list)] == [1, 12, 14]


def test_nodes_with_the_same_attributes_share_them():
    graph = gd.loads(USUAL_NODE % ("a", "") + USUAL_NODE % ("b", ""))
    assert graph.nodes["a"].attrs is graph.nodes["b"].attrs


def test_an_input_after_the_attributes_is_not_lost_to_sharing():
    graph = gd.loads(USUAL_NODE % ("a", '  input: "x"\n') + USUAL_NODE % ("b", '  input: "x"\n'))
    assert graph.nodes["b"].inputs == ("x",)


def test_a_second_name_after_the_attributes_is_refused():
    assert error_of(USUAL_NODE % ("a", '  name: "b"\n')).line == 10


def test_an_expanded_any_is_encoded():
    held = parse_message("Any", '[type.googleapis.com/tensorflow.AssetFileDef] { filename: "a.txt" }')
    assert held.fields["type_url"] == "type.googleapis.com/tensorflow.AssetFileDef"
    assert decode_message("AssetFileDef", held.fields["value"]).fields == {"filename": "a.txt"}


def test_an_expanded_any_of_an_unknown_type_keeps_its_url():
    held = parse_message("Any", '[example.com/some.Other] { a: [1, -2] b < c: "}" > }')
    assert held.fields == {"type_url": "example.com/some.Other"}


def test_a_reserved_field_is_passed_over():
    assert parse_message("SavedObject", 'attributes { x: 1 } registered_name: "r"').fields == {"registered_name": "r"}
