"""Numbers and fields as protobuf's binary format encodes them."""

import mmap
import struct
from collections.abc import Iterator, Sequence
from typing import Any, TypeAlias

import numpy as np

from graphdef.ir.dtypes import Array, DType
from graphdef.parser.schema import FIXED32, FIXED64, GROUP_END, GROUP_START, LENGTH, VARINT, Field

Buffer: TypeAlias = bytes | mmap.mmap

INTEGER_RANGES = {
    **dict.fromkeys(("int32", "enum"), range(-(2**31), 2**31)),
    **dict.fromkeys(("int64", "sint64"), range(-(2**63), 2**63)),
    **dict.fromkeys(("uint32", "fixed32"), range(2**32)),
    **dict.fromkeys(("uint64", "fixed64"), range(2**64)),
    "bool": range(2),
}
WIDTHS = {FIXED32: 4, FIXED64: 8}
_FIXED_FORMATS = {"float": "<f", "double": "<d", "fixed32": "<I", "fixed64": "<Q"}
_ALL_64_BITS = 2**64 - 1
_LONGEST_VARINT = 10
_ONE_BYTE = [bytes([number]) for number in range(0x80)]
# NumPy pays for itself from this many bytes or numbers on, and works on a block at a time to bound its memory.
_FEW = 64
_BLOCK = 1 << 16


class WireError(Exception):
    """Bytes that are no protobuf message. The reader words it as a ParseError."""

    def __init__(self, problem: str, offset: int) -> None:
        super().__init__(problem)
        self.offset = offset


def read_varint(data: Buffer, position: int, end: int) -> tuple[int, int]:
    """The number at `position`, and where it ends."""
    value = shift = 0
    for index in range(position, min(end, position + _LONGEST_VARINT)):
        byte = data[index]
        value |= (byte & 0x7F) << shift
        if byte < 0x80:
            return value & _ALL_64_BITS, index + 1
        shift += 7
    raise WireError("a number is cut short" if end < position + _LONGEST_VARINT else "a number is too long", position)


def read_field(data: Buffer, position: int, end: int) -> tuple[int, int, int]:
    """The tag of the field at `position`, and where its value starts and stops."""
    tag, start, stop = _read_item(data, position, end)
    if tag & 7 == GROUP_END:
        raise WireError("a group ends that never began", position)
    open_groups = [tag >> 3] if tag & 7 == GROUP_START else []
    while open_groups:
        inner, _, stop = _read_item(data, stop, end)
        if inner & 7 == GROUP_START:
            open_groups.append(inner >> 3)
        elif inner & 7 == GROUP_END and open_groups.pop() != inner >> 3:
            raise WireError("a group ends that never began", stop)
    return tag, start, stop


def _read_item(data: Buffer, position: int, end: int) -> tuple[int, int, int]:
    tag, start = read_varint(data, position, end)
    wire_type = tag & 7
    if not 8 <= tag < 2**32 or wire_type > FIXED32:
        raise WireError("no field starts like this", position)
    if wire_type == VARINT:
        return tag, start, read_varint(data, start, end)[1]
    size = WIDTHS.get(wire_type, 0)
    if wire_type == LENGTH:
        size, start = read_varint(data, start, end)
    if size > end - start:
        raise WireError(f"a field needs {size:,} bytes and only {end - start:,} are left", position)
    return tag, start, start + size


def scan(data: Buffer, position: int, end: int) -> Iterator[tuple[int, int, int]]:
    """`read_field` for each field of a message."""
    while position < end:
        tag, start, position = read_field(data, position, end)
        yield tag, start, position


def decode_number(field: Field, data: Buffer, start: int, stop: int) -> Any:
    if field.wire_type == VARINT:
        return _from_varint(field, read_varint(data, start, stop)[0])
    value = struct.unpack_from(_FIXED_FORMATS[field.kind], data, start)[0]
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
    if field.layout and len(data) > _FEW:
        return b"".join([block.astype(field.layout).tobytes() for block in _decode_varint_blocks(data)])
    values, position = [], 0
    while position < len(data):
        value, position = read_varint(data, position, len(data))
        values.append(_from_varint(field, value))
    return np.array(values, field.layout).tobytes() if field.layout else values


def _decode_varint_blocks(data: bytes) -> Iterator[Array]:
    position = 0
    while position < len(data):
        block = np.frombuffer(data, np.uint8, min(_BLOCK, len(data) - position), position)
        stops = np.flatnonzero(block < 0x80) + 1
        lengths = np.diff(stops, prepend=0)
        if not len(stops) or lengths.max() > _LONGEST_VARINT:
            raise WireError("a number is too long", position)
        starts = stops - lengths
        shifts = 7 * (np.arange(stops[-1]) - np.repeat(starts, lengths))
        digits = (block[: stops[-1]] & 0x7F).astype(np.uint64) << shifts.astype(np.uint64)
        yield np.bitwise_or.reduceat(digits, starts)
        position += int(stops[-1])


def encode_varint(value: int) -> bytes:
    if 0 <= value < 0x80:
        return _ONE_BYTE[value]
    value &= _ALL_64_BITS
    encoded = bytearray()
    while value >= 0x80:
        encoded.append(value & 0x7F | 0x80)
        value >>= 7
    encoded.append(value)
    return bytes(encoded)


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
    if field.wire_type != VARINT:
        return values
    array = np.frombuffer(values, field.layout)
    if len(array) <= _FEW:
        return b"".join(map(encode_varint, array.tolist()))
    return b"".join([_encode_varint_block(array[i : i + _BLOCK]) for i in range(0, len(array), _BLOCK)])


def _encode_varint_block(values: Array) -> bytes:
    unsigned = values.astype(np.uint64)
    longest = len(encode_varint(int(unsigned.max())))
    # A row for each number, and a column for each of its bytes.
    remaining = unsigned[:, None] >> np.arange(0, 7 * longest, 7, dtype=np.uint64)
    digits = remaining.astype(np.uint8) & 0x7F
    digits[remaining >= 0x80] |= 0x80
    is_used = remaining != 0
    is_used[:, 0] = True
    return bytes(digits[is_used].tobytes())
