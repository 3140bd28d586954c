"""Snappy decompression, which some builds of TensorFlow apply to a checkpoint's index."""

from graphdef.ir.errors import GraphError

_LITERAL = 0
_SHORT_COPY = 1
_LONGEST_INLINE_LITERAL = 60


def decompress(data: bytes, start: int, size: int) -> bytes:
    """The `size` bytes that the elements from `start` on spell. An element gives at most 64 bytes of copy."""
    output, position = bytearray(), start
    while position < len(data):
        kind, length = data[position] & 3, (data[position] >> 2) + 1
        width = max(length - _LONGEST_INLINE_LITERAL, 0) if kind == _LITERAL else 1 << kind - 1
        number = int.from_bytes(data[position + 1 : position + 1 + width], "little")
        position += 1 + width
        if kind == _LITERAL:
            length = number + 1 if width else length
            output += data[position : position + length]
            position += length
            continue
        if kind == _SHORT_COPY:
            number, length = number | (length - 1) >> 3 << 8, (length - 1 & 7) + 4
        if not 0 < number <= len(output):
            break
        # A copy may reach into its own result, and then repeats.
        origin = len(output) - number
        output += (output[origin : origin + length] * (length // number + 1))[:length]
    if position != len(data) or len(output) != size:
        raise GraphError("a compressed block is damaged")
    return bytes(output)
