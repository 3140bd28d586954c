"""The numbers of a schema's fields, to and from their binary form."""

import struct
from collections.abc import Sequence
from typing import Any

import numpy as np

from graphdef.ir.dtypes import DType
from graphdef.ir.wire import FEW, VARINT, WIDTHS, ByteSource, encode_varint, pack_varints, read_varint, unpack_varints
from graphdef.parser.schema import Field

INTEGER_RANGES = {
    **dict.fromkeys(("int32", "enum"), range(-(2**31), 2**31)),
    **dict.fromkeys(("int64", "sint64"), range(-(2**63), 2**63)),
    **dict.fromkeys(("uint32", "fixed32"), range(2**32)),
    **dict.fromkeys(("uint64", "fixed64"), range(2**64)),
    "bool": range(2),
}
_FIXED_FORMATS = {"float": "<f", "double": "<d", "fixed32": "<I", "fixed64": "<Q"}


def decode_number(field: Field, data: ByteSource, start: int, stop: int) -> Any:
    if field.wire_type == VARINT:
        return _from_varint(field, read_varint(data, start, stop)[0])
    value = struct.unpack(_FIXED_FORMATS[field.kind], data[start:stop])[0]
    return _widen_nan(data[start:stop]) if value != value and field.kind == "float" else value


def _from_varint(field: Field, value: int) -> Any:
    if field.kind == "bool":
        return value != 0
    if field.kind == "sint64":
        return (value >> 1) ^ -(value & 1)
    span = INTEGER_RANGES[field.kind]
    value = (value - span.start) % (span.stop - span.start) + span.start
    return DType(value) if field.is_dtype else value


def _widen_nan(encoded: bytes) -> Any:
    """Moves the bits by hand, since the processor's conversion changes a signalling NaN."""
    bits = int.from_bytes(encoded, "little")
    return struct.unpack("<d", struct.pack("<Q", (bits >> 31) << 63 | 0x7FF << 52 | (bits & 0x7FFFFF) << 29))[0]


def _narrow_nan(value: float) -> bytes:
    bits = int.from_bytes(struct.pack("<d", value), "little")
    return struct.pack("<I", (bits >> 63) << 31 | 0xFF << 23 | ((bits >> 29) & 0x7FFFFF or 0x400000))


def decode_packed(field: Field, data: bytes) -> list[Any] | bytes:
    """Numbers that stand one after another: a list, or for a tensor the bytes of an array."""
    if field.wire_type != VARINT:
        width = WIDTHS[field.wire_type]
        return data if field.layout else [decode_number(field, data, i, i + width) for i in range(0, len(data), width)]
    if field.layout and len(data) > FEW:
        return unpack_varints(data, field.layout).tobytes()
    values, position = [], 0
    while position < len(data):
        value, position = read_varint(data, position, len(data))
        values.append(_from_varint(field, value))
    return np.array(values, field.layout).tobytes() if field.layout else values


def checked_integer(field: Field, value: Any) -> int:
    """The integer to write for a value of this field."""
    number = int(value.value if field.is_dtype else value)
    if number not in INTEGER_RANGES[field.kind]:
        raise OverflowError(f"{number} does not fit in the field {field.name!r}, of type {field.type_name}")
    return number


def encode_number(field: Field, value: Any) -> bytes:
    if field.wire_type == VARINT:
        number = checked_integer(field, value)
        return encode_varint((number << 1) ^ (number >> 63) if field.kind == "sint64" else number)
    if value != value and field.kind == "float":
        return _narrow_nan(value)
    return struct.pack(_FIXED_FORMATS[field.kind], value)


def encode_packed(field: Field, values: Sequence[Any] | bytes) -> bytes:
    """The inverse of `decode_packed`."""
    if not isinstance(values, bytes):
        return b"".join([encode_number(field, value) for value in values])
    return pack_varints(np.frombuffer(values, field.layout)) if field.wire_type == VARINT else values
