import struct

import numpy as np
import pytest
from support.wire import attr, block, group, node, number, varint

import graphdef as gd
from graphdef.ir import DType, Shape
from graphdef.parser.binary_reader import decode_message
from graphdef.parser.binary_writer import encode_message

UNKNOWN = number(90, 5) + block(91, b"?") + group(92, number(1, 1), group(2)) + b"\xf5\x07abcd" + b"\xf1\x07abcdefgh"


def value_of(data):
    return gd.loads(data).nodes["n"].attrs["a"]


def test_the_last_value_of_a_scalar_wins():
    assert gd.loads(node(block(4, b"cpu"), block(5), block(4, b""))).nodes["n"].device == ""


def test_a_message_that_comes_twice_is_merged():
    versions = gd.loads(block(4, number(1, 5), number(3, 1)) + block(4, number(2, 6), number(3, 2))).versions
    assert (versions.producer, versions.min_consumer, versions.bad_consumers) == (5, 6, (1, 2))


def test_the_last_member_of_a_oneof_wins():
    assert value_of(attr(block(1, number(3, 1)), number(3, 7), block(1, number(3, 2)))) == (2,)


def test_a_repeated_key_replaces_its_value():
    entries = [block(5, block(1, b"a"), block(2, block(1, number(3, item)))) for item in (1, 2)]
    assert value_of(node(*entries)) == (2,)


def test_packed_and_unpacked_numbers_mix():
    assert value_of(attr(block(1, number(3, 1), block(3, varint(-2), varint(3)), block(3), number(3, 4)))) == (
        1,
        -2,
        3,
        4,
    )


def test_unpacked_floats_of_a_tensor_are_gathered():
    floats = [b"\x2d" + struct.pack("<f", value) for value in (1, 2)]
    tensor = value_of(attr(block(8, number(1, 1), block(2, block(2, number(1, 2))), *floats)))
    assert tensor.array.tolist() == [1, 2]


@pytest.mark.parametrize("count", [1, 100])
def test_wide_varints_are_cut_to_their_field(count):
    tensor = value_of(attr(block(8, block(7, varint(2**32 - 1) * count), block(11, varint(256) * count))))
    assert tensor.packed == {"int_val": np.full(count, -1, "<i4").tobytes(), "bool_val": b"\1" * count}


@pytest.mark.parametrize(
    "data",
    [
        node() + UNKNOWN,
        node(UNKNOWN),
        node(number(1, 5)),
        attr(number(3, 1), UNKNOWN),
        attr(block(1, UNKNOWN)),
        attr(block(7, block(2, UNKNOWN), UNKNOWN)),
        attr(block(8, UNKNOWN)),
        attr(block(10, UNKNOWN)),
        node(block(6, UNKNOWN), block(7, UNKNOWN)),
        node() + block(2, block(2, UNKNOWN), block(3, UNKNOWN), UNKNOWN) + block(4, UNKNOWN) + block(5, UNKNOWN),
        block(2, block(1, block(1, block(2, UNKNOWN), block(4, UNKNOWN), UNKNOWN), UNKNOWN)),
        block(2, block(1, block(7, number(1, 0), block(2, UNKNOWN)))),
        node(block(5, block(1, b"a"), block(2, number(3, 1)), UNKNOWN)),
        attr(block(10, block(2, block(1, b"T"), block(2), UNKNOWN))),
        block(2, block(1, block(4, block(1, b"out"), block(2, b"x"), UNKNOWN))),
        block(2, block(1, block(7, number(1, 0), block(2, block(1, block(1, b"a"), block(2), UNKNOWN)), UNKNOWN))),
    ],
    ids=range(16),
)
def test_unknown_fields_are_saved_as_they_came(data):
    assert gd.dumps(gd.loads(data), binary=True) == data


@pytest.mark.parametrize(
    ("data", "problem"),
    [
        (node()[:-1], "only 6 are left"),
        (node() + b"\x18\x80", "cut short"),
        (node() + b"\x18" + b"\x80" * 10 + b"\x01", "too long"),
        (node() + b"\x00", "no field starts like this"),
        (node() + b"\x0c", "never began"),
        (node() + b"\x0b\x14", "never began"),
        (node(block(3, b"\xff")), "'input' is not UTF-8"),
        (attr(block(8, block(5, b"abc"))), "'float_val' is cut short"),
        (attr(block(8, block(7, b"\x80"), block(7, b"\x01"))), "'int_val' is cut short"),
        (attr(block(8, block(7, b"\x80" * 100 + b"\x01"))), "too long"),
        (attr(block(1, b"\x00"), number(3, 1)), "no field starts like this"),
    ],
    ids=range(11),
)
def test_damage_is_reported_with_its_offset(data, problem):
    with pytest.raises(gd.ParseError, match=rf"at byte \d+ of {len(data)}, .*{problem}"):
        gd.loads(data)


def test_other_messages_come_with_ir_values_inside():
    data = number(1, 3) + block(2, block(2, number(1, 4))) + number(5, 16) + b"\x35\xff\xff\xff\xff"
    entry = decode_message("BundleEntryProto", data)
    assert entry.fields == {"dtype": DType.int32, "shape": Shape([4]), "size": 16, "crc32c": 2**32 - 1}
    assert encode_message("BundleEntryProto", entry) == data


def test_zigzag_integers():
    value = decode_message("StructuredValue", number(12, 5))
    assert value.fields == {"int64_value": -3}
    assert encode_message("StructuredValue", value) == number(12, 5)


@pytest.mark.parametrize("dtype", ["float32", "float64", "int32", "uint8"])
def test_constants_that_are_encoded_alike_keep_their_own_values(dtype):
    build, rng = gd.Builder(), np.random.default_rng(0)
    for index, shape in enumerate([(), (2, 3), (3, 2), (6,), (1,)] * 8):
        name = build.const(rng.integers(0, 3, shape).astype(dtype))
        build.op("Identity", f"{name}:0", name="long" * index + "name", control_inputs=[name] * (index % 2))
    graph = build.graph()
    assert gd.loads(gd.dumps(graph, binary=True)).node_list == graph.node_list


def test_numbers_that_another_attribute_repeats_are_not_taken_from_it():
    def constant(name, label, value):
        return gd.Node(name, "Const", attrs={"_label": label, "value": gd.ir.Tensor.of(np.frombuffer(value, "u1"))})

    nodes = (constant("a", b"wxyz", b"wxyz"), constant("b", b"abcd", b"wxyz"), constant("c", b"wxyz", b"abcd"))
    assert gd.loads(gd.dumps(gd.Graph(nodes), binary=True)).node_list == nodes
