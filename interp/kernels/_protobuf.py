"""The protobuf wire format, for the messages that travel inside string tensors."""

from collections.abc import Iterator

import numpy as np

from graphdef.interp.kernels._common import require
from graphdef.ir.dtypes import Array
from graphdef.ir.errors import GraphError

VARINT, FIXED64, DELIMITED, FIXED32 = 0, 1, 2, 5
MALFORMED = "a serialized message is malformed"
_MAX_VARINT_BYTES = 10


def read_varint(data: bytes, start: int = 0) -> tuple[int, int]:
    """Its value, and where it ends."""
    value = 0
    for count, byte in enumerate(data[start : start + _MAX_VARINT_BYTES]):
        value |= (byte & 0x7F) << 7 * count
        if byte < 0x80:
            return value, start + count + 1
    raise GraphError(MALFORMED)


def read_fields(message: bytes) -> Iterator[tuple[int, int, bytes]]:
    """The number, wire type and undecoded value of each field."""
    end = 0
    while end < len(message):
        tag, start = read_varint(message, end)
        wire_type = tag & 7
        if wire_type == DELIMITED:
            size, start = read_varint(message, start)
            end = start + size
        elif wire_type == VARINT:
            end = read_varint(message, start)[1]
        else:
            require(wire_type in (FIXED32, FIXED64), MALFORMED)
            end = start + (4 if wire_type == FIXED32 else 8)
        require(end <= len(message), MALFORMED)
        yield tag >> 3, wire_type, message[start:end]


def submessages(message: bytes, number: int = 1) -> list[bytes]:
    return [value for found, wire_type, value in read_fields(message) if (found, wire_type) == (number, DELIMITED)]


def unpack_varints(data: bytes) -> Array:
    codes = np.frombuffer(data, np.uint8)
    if data.isascii():
        return codes.astype(np.int64)
    require(data[-1] < 0x80, MALFORMED)
    starts = np.flatnonzero(np.concatenate([[True], codes[:-1] < 0x80]))
    places = np.arange(len(codes)) - np.repeat(starts, np.diff(starts, append=len(codes)))
    require(places.max() < _MAX_VARINT_BYTES, MALFORMED)
    return np.bitwise_or.reduceat((codes & 0x7F).astype(np.int64) << 7 * places, starts)


def varint(value: int) -> bytes:
    encoded = bytearray()
    while value >= 0x80:
        encoded.append(value & 0x7F | 0x80)
        value >>= 7
    return bytes([*encoded, value])


def field(number: int, wire_type: int, value: bytes) -> bytes:
    return varint(number << 3 | wire_type) + value


def delimited(number: int, *parts: bytes) -> bytes:
    """A submessage, or one of several strings. It is written even if it is empty."""
    value = b"".join(parts)
    return field(number, DELIMITED, varint(len(value)) + value)


def optional(number: int, value: int | bytes) -> bytes:
    """An integer that is not negative, or a string. As in proto3, zero and the empty string are left out."""
    if not value:
        return b""
    return delimited(number, value) if isinstance(value, bytes) else field(number, VARINT, varint(value))
