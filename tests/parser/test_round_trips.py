import numpy as np
import pytest
from hypothesis import given
from support import wire
from support.corpus import cases
from support.file_graphs import graphs

import graphdef as gd
from graphdef.ir import Shape, Tensor
from graphdef.ir.frozen import FrozenDict
from graphdef.parser.binary_reader import decode_message


@given(graphs(unknown_fields=False))
def test_any_graph_survives_text(graph):
    assert gd.loads(gd.dumps(graph)) == graph


@given(graphs(unknown_fields=True))
def test_any_graph_survives_binary(graph):
    assert decode_message("GraphDef", gd.dumps(graph, binary=True)) == graph


@pytest.mark.parametrize("folder", ["ops", "programs", "traps"])
def test_text_is_printed_byte_for_byte_as_protobuf_prints_it(folder):
    for case in cases(folder):
        graph = gd.loads(gd.dumps(gd.loads(case["graph"]), binary=True))
        assert gd.dumps(graph) == case["graph"], case["name"]


def test_the_short_cut_for_usual_layout_agrees_with_the_grammar():
    for case in cases("programs")[::5]:
        usual, shifted = gd.loads(case["graph"]), gd.loads(case["graph"].replace("\n", "\n "))
        assert usual == shifted
        assert [node.line for node in usual.node_list] == [node.line for node in shifted.node_list]


@pytest.mark.parametrize(
    ("value", "printed"),
    [
        (0.1, "0.1"),
        (1e10, "10000000000.0"),
        (1e16, "1e+16"),
        (1e-5, "1e-05"),
        (-0.0, "-0.0"),
        (123456789, "123456790.0"),
        (1e-45, "1.4013e-45"),
        (3.4028235e38, "3.4028235e+38"),
        (-np.inf, "-inf"),
        (np.nan, "nan"),
    ],
)
def test_floats_are_printed_with_protobufs_digits(value, printed):
    assert f" f: {printed}\n" in gd.dumps(gd.Graph([gd.Node("n", "Op", attrs={"a": float(value)})]))


def test_strings_keep_their_letters_and_bytes_are_escaped():
    text = gd.dumps(gd.Graph([gd.Node("é'\x7f", "Op", attrs={"a": "é\t"})]))
    assert 'name: "é\\\'\\177"' in text
    assert 's: "\\303\\251\\t"' in text


def test_map_entries_are_printed_in_order_of_their_keys():
    text = gd.dumps(gd.loads("library { function { arg_attr { key: 10 } arg_attr { key: 9 } } }"))
    assert text.index("key: 9") < text.index("key: 10")


@pytest.mark.parametrize(
    "text",
    [
        "library { }",
        "versions { }",
        "library { function { } }",
        "library { function { signature { } } }",
        "library { function { signature { attr { default_value { } minimum: 3 } } } }",
        'node { input: "^c" input: "a:0" }',
        'node { attr { key: "a" value { shape { dim { size: 2 name: "n" } dim { } unknown_rank: true } } } }',
        'node { attr { key: "a" value { list { s: "x" i: 1 b: true } } } }',
        'debug_info { name_to_trace_id { key: "" value: 0 } }',
    ],
)
def test_oddities_are_kept(text):
    assert gd.dumps(gd.loads(gd.dumps(gd.loads(text), binary=True))).split() == text.split()


def test_a_signalling_nan_keeps_its_bits():
    data = wire.attr(b"\x25\x01\x00\x80\xff")
    assert gd.dumps(gd.loads(data), binary=True) == data


def test_new_sizes_override_the_message_that_a_shape_came_from():
    named = gd.loads('node { attr { key: "a" value { shape { dim { size: 2 name: "n" } } } } }').node_list[0].attrs["a"]
    graph = gd.Graph([gd.Node("n", "Op", attrs={"a": Shape([5], named.extras)})])
    assert gd.loads(gd.dumps(graph)).nodes["n"].attrs["a"] == Shape([5])


@pytest.mark.parametrize("binary", [False, True])
def test_weights_longer_than_a_block_survive(binary):
    random = np.random.default_rng(0)
    content = random.choice(np.frombuffer(b"\\\\\\\"'\n\x00\xffux7?", np.uint8), 300_000)
    integers = random.integers(-(2**63), 2**63, 70_000) >> random.integers(0, 64, 70_000)
    attrs = {"a": Tensor.of(content), "b": Tensor(packed={"int64_val": integers.tobytes()})}
    graph = gd.Graph([gd.Node("n", "Op", attrs=attrs)])
    assert gd.loads(gd.dumps(graph, binary=binary)) == graph


@pytest.mark.parametrize("binary", [False, True])
@pytest.mark.parametrize(
    "node",
    [
        gd.Node("\ud800", "Op"),
        gd.Node("n", "Op", attrs=FrozenDict(a=2**63)),
        gd.Node("n", "Op", attrs=FrozenDict(a=((1,),))),
    ],
    ids=["surrogate", "huge integer", "nested list"],
)
def test_what_no_file_can_hold_is_refused(node, binary):
    with pytest.raises(gd.GraphError):
        gd.dumps(gd.Graph([node]), binary=binary)
