"""Ops that turn serialized `tf.train.Example` messages into tensors."""

import itertools
import struct

from cases._arrays import f32, i64, text
from recording import op

from graphdef.ir import DType, Shape


def varint(value):
    value %= 2**64
    return bytes([value]) if value < 0x80 else bytes([value & 0x7F | 0x80]) + varint(value >> 7)


def field(number, payload):
    return varint(number << 3 | 2) + varint(len(payload)) + payload


def example(**features):
    return field(1, b"".join(field(1, field(1, key.encode()) + field(2, value)) for key, value in features.items()))


def words(*values):
    return field(1, b"".join(field(1, value) for value in values))


def floats(*values):
    return field(2, field(1, struct.pack(f"<{len(values)}f", *values)))


def ints(*values):
    return field(3, field(1, b"".join(map(varint, values))))


FULL = example(i=ints(1, -(2**63)), f=floats(0.5, -2), s=words(b"a", b""), other=ints(3))
EXAMPLES = [
    FULL,
    b"",
    example(i=b"", f=b"", s=b""),
    example(i=field(3, b""), f=field(2, b""), s=words()),
    example(i=ints(300, 2, 3, 4), f=floats(1, 2, 3, 4), s=words(b"a", b"b", b"c", b"\0")),
    example(i=ints(1, 2, 3)),
    example(i=field(3, b"\x08\x05\x08\xac\x02"), f=field(2, (b"\x0d" + struct.pack("<f", 1.5)) * 2)),  # Not packed.
    FULL + example(i=ints(8, 9)),
    b"\x10\x01" + FULL,
    example(i=floats(1, 2)),
    example(i=field(3, field(1, b"\x01\x80"))),
    example(i=field(3, field(2, b"\x01"))),
    FULL[:-1],
    b"nonsense",
]
KEYS = ["i", "f", "s"]
TYPES = [DType.int64, DType.float32, DType.string]
DENSE = [
    ([2], [i64([7, 8]), f32([7, 8]), text(["x", "y"])]),
    ([1, 2], [i64([]), f32([]), text([])]),
    ([None], [i64(7), f32(7), text("x")]),
    ([None, 2], [i64(7), f32(7), text("x")]),
]


def parse(serialized, sparse=(), dense=(), ragged=(), defaults=(), dims=None):
    return op(
        "ParseExampleV2",
        text(serialized),
        *map(text, ([], sparse, dense, ragged)),
        list(defaults),
        num_sparse=len(sparse),
        sparse_types=TYPES[: len(sparse)],
        dense_shapes=[Shape(dims)] * len(dense),
        ragged_value_types=TYPES[: len(ragged)],
        ragged_split_types=[DType.int32, DType.int64, DType.int64][: len(ragged)],
    )


def cases():
    for serialized in [*EXAMPLES, *([FULL, item] for item in EXAMPLES), []]:
        yield parse(serialized, sparse=KEYS)
        yield parse(serialized, ragged=KEYS)
        for dims, defaults in DENSE:
            yield parse(serialized, dense=KEYS, defaults=defaults, dims=dims)
    for dims, default in [([], 7), ([], [7]), ([2], 7), ([2], [[7, 8]]), ([None], []), ([0], []), ([2, None], 7)]:
        yield parse([b""], dense=["i"], defaults=[i64(default)], dims=dims)
    yield parse([FULL], sparse=["i"], dense=["i"], defaults=[i64([])], dims=[2])
    yield parse([[FULL]], sparse=["i"])
    for item, (dims, defaults) in itertools.product(EXAMPLES[:5], DENSE):
        kinds = {"sparse_types": TYPES[:2], "dense_shapes": [Shape(dims)]}
        keys = [text("i"), text("f")], [text("s")]
        yield op("ParseExample", text([item, FULL]), text(["one", "two"]), *keys, defaults[2:], **kinds)
        yield op(
            "ParseSingleExample",
            text(item),
            defaults[2:],
            num_sparse=2,
            sparse_keys=KEYS[:2],
            dense_keys=["s"],
            **kinds,
        )
