"""CRC-32C, which checkpoints use and the standard library lacks, at NumPy's speed.

A CRC is linear, so many words can be advanced side by side and then folded into one.
"""

import functools

import numpy as np

from graphdef.ir.dtypes import Array

_POLYNOMIAL = 0x82F63B78
_ALL_ONES = 0xFFFFFFFF
_MOST_LANES_LOG2 = 14
_SHORT = 256


def masked_crc32c(data: bytes) -> int:
    """The checksum as TensorFlow stores it."""
    crc = (_short_crc(data) if len(data) < _SHORT else _long_crc(data)) ^ _ALL_ONES
    return ((crc >> 15 | crc << 17) + 0xA282EAD8) & _ALL_ONES


def _short_crc(data: bytes, state: int = _ALL_ONES) -> int:
    table = _byte_table()
    for byte in data:
        state = table[(state ^ byte) & 0xFF] ^ state >> 8
    return state


def _long_crc(data: bytes) -> int:
    words = np.frombuffer(data, "<u4", len(data) // 4)
    lanes_log2 = min(len(words).bit_length() - 1, _MOST_LANES_LOG2)
    lanes = 1 << lanes_log2
    # Zeros in front change nothing, so the odd words make a first row that is padded on the left.
    odd = len(words) % lanes or lanes
    state = np.zeros(lanes, "<u4")
    state[-odd:] = words[:odd]
    state[-odd] ^= _ALL_ONES
    for row in words[odd:].reshape(-1, lanes):
        state = _advance(state, lanes_log2) ^ row
    for half_log2 in reversed(range(lanes_log2)):
        state = _advance(state[: 1 << half_log2], half_log2) ^ state[1 << half_log2 :]
    return _short_crc(data[4 * len(words) :], int(_advance(state, 0)[0]))


def _advance(states: Array, words_log2: int) -> Array:
    """The states after 2**words_log2 words of zeros."""
    tables, columns = _word_tables(words_log2), states.view(np.uint8).reshape(-1, 4).T
    advanced: Array = tables[0].take(columns[0])
    for table, column in zip(tables[1:], columns[1:], strict=True):
        advanced ^= table.take(column)
    return advanced


@functools.cache
def _word_tables(words_log2: int) -> Array:
    if words_log2 == 0:
        return np.array([[_short_crc(bytes(4), byte << 8 * at) for byte in range(256)] for at in range(4)], "<u4")
    return _advance(_word_tables(words_log2 - 1).ravel(), words_log2 - 1).reshape(4, 256)


@functools.cache
def _byte_table() -> list[int]:
    table = list(range(256))
    for _ in range(8):
        table = [state >> 1 ^ (_POLYNOMIAL if state & 1 else 0) for state in table]
    return table
