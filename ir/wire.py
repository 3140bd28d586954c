"""Varints and fields, as protobuf's binary format encodes them. Files, checkpoints and string tensors all hold them."""

from collections.abc import Iterator
from typing import Protocol, overload

import numpy as np

from graphdef.ir.dtypes import Array
from graphdef.ir.errors import GraphError

VARINT, FIXED64, LENGTH, GROUP_START, GROUP_END, FIXED32 = range(6)
WIDTHS = {FIXED32: 4, FIXED64: 8}
_ALL_64_BITS = 2**64 - 1
_LONGEST_VARINT = 10
_ONE_BYTE = [bytes([number]) for number in range(0x80)]
# NumPy pays for itself from this many bytes or numbers on, and works on a block at a time to bound its memory.
FEW = 64
_BLOCK = 1 << 16


class ByteSource(Protocol):
    """Bytes, or a file that is indexed and sliced as they are."""

    def __len__(self) -> int: ...
    @overload
    def __getitem__(self, index: int, /) -> int: ...
    @overload
    def __getitem__(self, index: slice, /) -> bytes: ...


class WireError(GraphError):
    """Bytes that are no protobuf message."""

    def __init__(self, problem: str, offset: int = 0) -> None:
        super().__init__(problem)
        self.offset = offset


def read_varint(data: ByteSource, position: int, end: int) -> tuple[int, int]:
    """The number at `position`, and where it ends."""
    value = shift = 0
    for index in range(position, min(end, position + _LONGEST_VARINT)):
        byte = data[index]
        value |= (byte & 0x7F) << shift
        if byte < 0x80:
            return value & _ALL_64_BITS, index + 1
        shift += 7
    raise WireError("a number is cut short" if end < position + _LONGEST_VARINT else "a number is too long", position)


def read_varints(data: bytes, position: int, count: int) -> tuple[list[int], int]:
    """`count` numbers, and the position after them."""
    numbers = []
    for _ in range(count):
        number, position = read_varint(data, position, len(data))
        numbers.append(number)
    return numbers, position


def read_field(data: ByteSource, position: int, end: int) -> tuple[int, int, int]:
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


def _read_item(data: ByteSource, position: int, end: int) -> tuple[int, int, int]:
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


def scan(data: ByteSource, position: int, end: int) -> Iterator[tuple[int, int, int]]:
    """`read_field` for each field of a message."""
    while position < end:
        tag, start, position = read_field(data, position, end)
        yield tag, start, position


def read_fields(message: bytes) -> Iterator[tuple[int, int, bytes]]:
    """The number, wire type and undecoded value of each field."""
    try:
        for tag, start, stop in scan(message, 0, len(message)):
            yield tag >> 3, tag & 7, message[start:stop]
    except WireError as error:
        raise WireError(f"a serialized message is malformed: {error}", error.offset) from None


def submessages(message: bytes, number: int = 1) -> list[bytes]:
    return [value for found, wire_type, value in read_fields(message) if (found, wire_type) == (number, LENGTH)]


def unpack_varints(data: bytes, dtype: str = "<i8") -> Array:
    if data.isascii():
        return np.frombuffer(data, np.uint8).astype(dtype)
    return np.concatenate([block.astype(dtype) for block in _decode_varint_blocks(data)])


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


def pack_varints(array: Array) -> bytes:
    if len(array) <= FEW:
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


def encode_field(number: int, wire_type: int, value: bytes) -> bytes:
    return encode_varint(number << 3 | wire_type) + value


def delimited(number: int, *parts: bytes) -> bytes:
    """A submessage, or one of several strings. It is written even if it is empty."""
    value = b"".join(parts)
    return encode_field(number, LENGTH, encode_varint(len(value)) + value)


def optional(number: int, value: int | bytes) -> bytes:
    """An integer or a string. As in proto3, zero and the empty string are left out."""
    if not value:
        return b""
    return delimited(number, value) if isinstance(value, bytes) else encode_field(number, VARINT, encode_varint(value))
