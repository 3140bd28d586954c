"""Philox 4x32-10 (Salmon and others, "Parallel random numbers: as easy as 1, 2, 3"), and samples made from it.

Stateless random ops are pure functions, which a pass may fold, so these give the very values that TensorFlow does.
"""

import math
from collections.abc import Callable
from typing import Any, TypeAlias

import attrs
import numpy as np

from graphdef.ir.dtypes import Array

# Takes the positions of blocks in a stream, and gives their 32-bit words along a new last axis of size 4.
Stream: TypeAlias = Callable[[Array], Array]

_WORD = 0xFFFFFFFF
_MULTIPLIERS = (0xD2511F53, 0xCD9E8D57)
_KEY_STEPS = (0x9E3779B9, 0xBB67AE85)
_SEEDING_KEY = 0x02461E29_3EC8F720
_MANTISSA_BITS = {"float32": 23, "float16": 10, "bfloat16": 7}
_BLOCKS_PER_TRUNCATED_SAMPLE = 64


@attrs.frozen
class Philox:
    """A `Stream`, from a 64-bit key and the two halves of a 128-bit counter."""

    key: int
    low: int
    high: int

    @classmethod
    def seeded(cls, first: int, second: int) -> "Philox":
        words = cls(_SEEDING_KEY, first % 2**64, second % 2**64)(np.zeros(1, np.uint64))
        key, high = words.reshape(-1).view("<u8").tolist()
        return cls(key, 0, high)

    def __call__(self, positions: Array) -> Array:
        low = positions.astype(np.uint64) + np.uint64(self.low)
        high = np.uint64(self.high) + (low < self.low)
        a, b, c, d = low & _WORD, low >> 32, high & _WORD, high >> 32
        for step in range(10):
            first, second = a * _MULTIPLIERS[0], c * _MULTIPLIERS[1]
            a = (second >> 32) ^ b ^ ((self.key + step * _KEY_STEPS[0]) & _WORD)
            c = (first >> 32) ^ d ^ (((self.key >> 32) + step * _KEY_STEPS[1]) & _WORD)
            b, d = second & _WORD, first & _WORD
        return np.stack([a, b, c, d], axis=-1).astype("<u4")


def _per_block(dtype: np.dtype[Any]) -> int:
    return 2 if dtype.itemsize == 8 else 4


def _words(stream: Stream, count: int, dtype: np.dtype[Any]) -> Array:
    """At least enough for so many samples."""
    return stream(np.arange(math.ceil(count / _per_block(dtype)))).reshape(-1)


def _fractions(words: Array, dtype: np.dtype[Any]) -> Array:
    """Numbers in [0, 1), whose mantissas are the low bits of a word, or of two."""
    if dtype.itemsize == 8:
        return np.asarray((words[..., ::2] & 0xFFFFF) * 2.0**-20 + words[..., 1::2] * 2.0**-52)
    steps = 2 ** _MANTISSA_BITS[dtype.name]
    return np.asarray((words & (steps - 1)).astype(np.float32) / steps, dtype)


def _box_muller(words: Array, dtype: np.dtype[Any]) -> Array:
    fractions = _fractions(words, dtype if dtype.itemsize == 8 else np.dtype(np.float32))
    radius = np.sqrt(-2 * np.log(np.maximum(fractions[..., ::2], 1e-7)))
    angle = 2 * np.pi * fractions[..., 1::2]
    return np.stack([radius * np.sin(angle), radius * np.cos(angle)], axis=-1).reshape(fractions.shape)


def full_integers(stream: Stream, count: int, dtype: np.dtype[Any]) -> Array:
    return _words(stream, count, dtype).view(f"<u{dtype.itemsize}")[:count].astype(dtype)


def uniform(stream: Stream, count: int, dtype: np.dtype[Any]) -> Array:
    return _fractions(_words(stream, count, dtype), dtype)[:count]


def normal(stream: Stream, count: int, dtype: np.dtype[Any]) -> Array:
    return _box_muller(_words(stream, count, dtype), dtype)[:count].astype(dtype, copy=False)


def truncated_normal(stream: Stream, count: int, dtype: np.dtype[Any]) -> Array:
    """Each group of samples has its own stretch of the stream, and takes the first draws there that are within 2."""
    width = _per_block(dtype)
    groups = np.empty((math.ceil(count / width), width), dtype)
    pending, blocks = np.arange(len(groups)), 1
    while pending.size:
        positions = pending[:, None] * width * _BLOCKS_PER_TRUNCATED_SAMPLE + np.arange(blocks)
        draws = _box_muller(stream(positions).reshape(pending.size, -1), dtype)
        rejected = np.abs(draws) >= 2
        groups[pending] = np.take_along_axis(draws, np.argsort(rejected, kind="stable")[:, :width], axis=1)
        pending, blocks = pending[np.count_nonzero(~rejected, axis=1) < width], 2 * blocks
    return groups.reshape(-1)[:count]
