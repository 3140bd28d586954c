"""A reader for the wire format of `tf.train.Example`."""

from collections.abc import Iterator

import numpy as np

from graphdef.interp.kernels._common import require
from graphdef.interp.kernels._text import strings
from graphdef.ir.dtypes import Array, DType
from graphdef.ir.errors import GraphError

_VARINT, _FIXED64, _DELIMITED, _FIXED32 = 0, 1, 2, 5
_MAX_VARINT_BYTES = 10
_LIST_TYPES = {1: DType.string, 2: DType.float32, 3: DType.int64}
_UNPACKED_AS = {DType.float32: _FIXED32, DType.int64: _VARINT}
_MALFORMED = "a serialized example is malformed"


def _varint(data: bytes, start: int) -> tuple[int, int]:
    """Its value, and where it ends."""
    value = 0
    for count, byte in enumerate(data[start : start + _MAX_VARINT_BYTES]):
        value |= (byte & 0x7F) << 7 * count
        if byte < 0x80:
            return value, start + count + 1
    raise GraphError(_MALFORMED)


def _fields(message: bytes) -> Iterator[tuple[int, int, bytes]]:
    """The number, wire type and undecoded value of each field."""
    end = 0
    while end < len(message):
        tag, start = _varint(message, end)
        wire_type = tag & 7
        if wire_type == _DELIMITED:
            size, start = _varint(message, start)
            end = start + size
        elif wire_type == _VARINT:
            end = _varint(message, start)[1]
        else:
            require(wire_type in (_FIXED32, _FIXED64), _MALFORMED)
            end = start + (4 if wire_type == _FIXED32 else 8)
        require(end <= len(message), _MALFORMED)
        yield tag >> 3, wire_type, message[start:end]


def _submessages(message: bytes) -> list[bytes]:
    return [value for found, wire_type, value in _fields(message) if (found, wire_type) == (1, _DELIMITED)]


def named_features(example: bytes) -> dict[bytes, bytes]:
    """An example's features by name, still serialized. Of two with one name, the last counts."""
    entries = {}
    for table in _submessages(example):
        for entry in _submessages(table):
            parts = {found: value for found, _, value in _fields(entry)}
            require(parts.keys() == {1, 2}, _MALFORMED)
            entries[parts[1]] = parts[2]
    return entries


def _unpack_varints(data: bytes) -> Array:
    codes = np.frombuffer(data, np.uint8)
    if data.isascii():
        return codes.astype(np.int64)
    require(data[-1] < 0x80, _MALFORMED)
    starts = np.flatnonzero(np.concatenate([[True], codes[:-1] < 0x80]))
    places = np.arange(len(codes)) - np.repeat(starts, np.diff(starts, append=len(codes)))
    require(places.max() < _MAX_VARINT_BYTES, _MALFORMED)
    return np.bitwise_or.reduceat((codes & 0x7F).astype(np.int64) << 7 * places, starts)


def feature_values(feature: bytes, dtype: DType, key: bytes) -> Array | None:
    """The values of a serialized feature, or None if it holds no list."""
    if not feature:
        return None
    number, wire_type, message = next(_fields(feature))
    require(number in _LIST_TYPES and wire_type == _DELIMITED, _MALFORMED)
    if _LIST_TYPES[number] is not dtype:
        raise GraphError(f"the feature {key!r:.80} has type {_LIST_TYPES[number]}, and not {dtype}")
    items = []
    for number, wire_type, value in _fields(message):
        require(number == 1 and wire_type in (_DELIMITED, _UNPACKED_AS.get(dtype)), _MALFORMED)
        items.append(value)
    if dtype is DType.string:
        return strings(items)
    data = b"".join(items)  # Packed or not, numbers have the same bytes.
    if dtype is DType.int64:
        return _unpack_varints(data)
    require(not len(data) % 4, _MALFORMED)
    return np.frombuffer(data, "<f4")
