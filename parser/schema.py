"""The one description of TensorFlow's messages that both readers and both writers follow.

`tools/generate_schema.py` writes the table. A type is decoded when a file first uses it.
"""

from __future__ import annotations

import json
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from graphdef.ir.dtypes import DType
from graphdef.ir.tensor import PACKED_LAYOUT
from graphdef.ir.wire import FIXED32, FIXED64, LENGTH, VARINT

_WIRE_TYPES = {
    **dict.fromkeys(("int32", "int64", "uint32", "uint64", "sint64", "bool", "enum"), VARINT),
    **dict.fromkeys(("double", "fixed64"), FIXED64),
    **dict.fromkeys(("float", "fixed32"), FIXED32),
    **dict.fromkeys(("string", "bytes", "message"), LENGTH),
}
_DEFAULTS = {"string": "", "bytes": b"", "bool": False, "float": 0.0, "double": 0.0}


class Field:
    """A field of a message. `kind` is a scalar type's name, "enum" or "message"."""

    def __init__(self, owner: str, number: int, name: str, type_name: str, traits: str) -> None:
        self.number = number
        self.name = name
        self.type_name = type_name
        self.kind: str = type_name if type_name in _WIRE_TYPES else _row(type_name)[1]
        self.wire_type = _WIRE_TYPES[self.kind]
        self.is_map = "map" in traits
        self.is_repeated = "repeated" in traits
        self.is_packed = "packed" in traits
        self.in_oneof = "oneof" in traits
        self.is_dtype = type_name == "DataType"
        # In proto3, a scalar that has its default value is the same as one that is absent.
        self.keeps_default = self.in_oneof or "proto2" in traits or self.kind == "message"
        # proto2 strings need not be UTF-8.
        self.utf8_errors = "surrogateescape" if "proto2" in traits else "strict"
        self.default: Any = DType.invalid if self.is_dtype else _DEFAULTS.get(self.kind, 0)
        # A tensor's numbers are held as the bytes of an array with this NumPy dtype, not as a tuple.
        self.layout = PACKED_LAYOUT.get(name, "") if owner == "TensorProto" and self.is_repeated else ""

    @cached_property
    def message(self) -> MessageType:
        return message_type(self.type_name)

    @cached_property
    def enum_numbers(self) -> dict[str, int]:
        return dict(_row(self.type_name)[2])

    @cached_property
    def enum_labels(self) -> dict[int, str]:
        return {number: label for label, number in self.enum_numbers.items()}

    def is_absent(self, value: Any) -> bool:
        """Whether this value of a single field is the same as leaving the field out."""
        return not self.keeps_default and value == self.default and str(value) != "-0.0"


class MessageType:
    """A message, with its fields in the order of their numbers."""

    def __init__(self, name: str) -> None:
        _, _, rows, reserved = _row(name)
        self.name = name
        self.fields = tuple(Field(name, *row) for row in rows)
        self.reserved = frozenset(reserved)
        self.by_name = {field.name: field for field in self.fields}
        self.by_token = {field.name.encode(): field for field in self.fields}
        self.by_tag = {field.number << 3 | field.wire_type: field for field in self.fields}
        # Repeated numbers may come packed or not, whatever the schema prefers.
        self.by_tag.update({field.number << 3 | LENGTH: field for field in self.fields if field.is_repeated})
        self.oneof = frozenset(field.name for field in self.fields if field.in_oneof)


@cache
def message_type(name: str) -> MessageType:
    """The message with this name, which has no package: "GraphDef", "TensorShapeProto.Dim"."""
    return MessageType(name)


def is_message_type(name: str) -> bool:
    return name in _lines() and _row(name)[1] == "message"


@cache
def _row(name: str) -> Any:
    return json.loads(_lines()[name])


@cache
def _lines() -> dict[str, str]:
    lines = Path(__file__).with_name("schema.jsonl").read_text(encoding="utf-8").splitlines()
    return {line.split('"', 2)[1]: line for line in lines}
