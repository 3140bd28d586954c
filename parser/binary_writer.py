"""Writes protobuf's binary format, with fields in the order of their numbers and maps in the order of their keys."""

from typing import Any, TypeAlias

from graphdef.ir.node import Node
from graphdef.ir.tensor import Tensor
from graphdef.ir.wire import LENGTH, encode_varint
from graphdef.parser.from_ir import node_tail_fields, take_apart
from graphdef.parser.guards import writing
from graphdef.parser.numbers import encode_number, encode_packed
from graphdef.parser.schema import Field, MessageType, message_type
from graphdef.parser.to_ir import UNKNOWN, UNKNOWN_IN_ENTRIES

Chunks: TypeAlias = list[bytes]

# Protobuf reads no larger one.
LARGEST_MESSAGE = 2**31 - 1

# Shorter messages are joined into one chunk. Longer ones stay in pieces, so that weights are not copied.
_LONGEST_JOINED = 1 << 14


def encode_chunks(type_name: str, value: Any) -> Chunks:
    """The encoding of a message, in pieces."""
    with writing():
        return _BinaryWriter().message(message_type(type_name), value)


def encode_message(type_name: str, value: Any) -> bytes:
    """The inverse of `decode_message`."""
    return b"".join(encode_chunks(type_name, value))


def stored_bytes(tensor: Tensor) -> int:
    """About how much room its elements take in a message."""
    return len(tensor.content) + sum(map(len, tensor.packed.values())) + sum(map(len, tensor.strings))


def _delimited(number: int, chunks: Chunks) -> Chunks:
    size = sum(map(len, chunks))
    head = encode_varint(number << 3 | LENGTH) + encode_varint(size)
    return [head + b"".join(chunks)] if size <= _LONGEST_JOINED else [head, *chunks]


def _string(tag: bytes, text: str) -> bytes:
    encoded = text.encode()
    return tag + encode_varint(len(encoded)) + encoded


class _BinaryWriter:
    """Encodes shared attributes once. It knows them by identity, which is sound while the graph holds them."""

    def __init__(self) -> None:
        self.shared_tails: dict[tuple[int, int], Chunks] = {}
        self.shared_attrs: dict[tuple[int, str, int], Chunks] = {}

    def message(self, kind: MessageType, value: Any) -> Chunks:
        present, fields = take_apart(kind, value)
        in_entries = fields.get(UNKNOWN_IN_ENTRIES)
        chunks: Chunks = []
        for field, held in present:
            if field.is_map:
                for key in sorted(held):
                    if in_entries and (unknown := in_entries.get((field.name, key))):
                        chunks += _delimited(field.number, [*self.key_and_value(field, key, held[key]), unknown])
                    else:
                        chunks += self.map_entry(field, key, held[key])
            elif field.is_packed:
                chunks += _delimited(field.number, [encode_packed(field, held)])
            else:
                for item in held if field.is_repeated else (held,):
                    chunks += self.field(field, item)
        if unknown := fields.get(UNKNOWN):
            chunks.append(unknown)
        return chunks

    def field(self, field: Field, value: Any) -> Chunks:
        if field.kind == "message":
            encode = self.node if type(value) is Node else self.message
            return _delimited(field.number, encode(field.message, value))
        if field.wire_type == LENGTH:
            return _delimited(
                field.number, [value if field.kind == "bytes" else value.encode("utf-8", field.utf8_errors)]
            )
        return [encode_varint(field.number << 3 | field.wire_type) + encode_number(field, value)]

    def key_and_value(self, field: Field, key: Any, value: Any) -> Chunks:
        key_field, value_field = field.message.fields
        return self.field(key_field, key) + self.field(value_field, value)

    def map_entry(self, field: Field, key: Any, value: Any) -> Chunks:
        identity = (field.number, key, id(value))
        is_attr = field.message.fields[1].type_name == "AttrValue"
        if is_attr and identity in self.shared_attrs:
            return self.shared_attrs[identity]
        chunks = _delimited(field.number, self.key_and_value(field, key, value))
        if is_attr:
            self.shared_attrs[identity] = chunks
        return chunks

    def node(self, kind: MessageType, node: Node) -> Chunks:
        chunks = [_string(b"\x0a", node.name)] if node.name else []
        if node.op:
            chunks.append(_string(b"\x12", node.op))
        for name in node.input_list:
            chunks.append(_string(b"\x1a", name))
        if node.device:
            chunks.append(_string(b"\x22", node.device))
        identity = (id(node.attrs), id(node.extras))
        if identity not in self.shared_tails:
            self.shared_tails[identity] = self.message(kind, node_tail_fields(node))
        return chunks + self.shared_tails[identity]
