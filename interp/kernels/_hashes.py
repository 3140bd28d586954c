"""The 64-bit hash functions whose values are part of TensorFlow's ops: FarmHash, MurmurHash and SipHash."""

import struct

import numpy as np

from graphdef.ir.dtypes import Array

_MASK = (1 << 64) - 1
_K0, _K1, _K2 = 0xC3A5C85C97CB3127, 0xB492B66FBE98F273, 0x9AE16A3B2F90404F
_MURMUR_FACTOR = 0xC6A4A7935BD1E995
_MURMUR_SEED = 0xDECAFCAFFE

# Sums and products may run past 64 bits. They are cut back where high bits would move down.


def _word(data: bytes) -> int:
    return int.from_bytes(data, "little")


def _rotate_right(value: int, bits: int) -> int:
    value &= _MASK
    return (value >> bits | value << (64 - bits)) & _MASK


def _fold(value: int) -> int:
    value &= _MASK
    return value ^ value >> 47


def _merge(first: int, second: int, factor: int) -> int:
    return _fold((second ^ _fold((first ^ second) * factor)) * factor) * factor & _MASK


def fingerprint64(data: bytes) -> int:
    """FarmHash's Fingerprint64."""
    if len(data) <= 16:
        return _farm_short(data)
    return _farm_medium(data) if len(data) <= 64 else _farm_long(data)


def _farm_short(data: bytes) -> int:
    size = len(data)
    factor = _K2 + 2 * size
    if size >= 8:
        head, tail = _word(data[:8]) + _K2, _word(data[-8:])
        return _merge(_rotate_right(tail, 37) * factor + head, (_rotate_right(head, 25) + tail) * factor, factor)
    if size >= 4:
        return _merge(size + (_word(data[:4]) << 3), _word(data[-4:]), factor)
    if size:
        return _fold((data[0] + (data[size // 2] << 8)) * _K2 ^ (size + (data[-1] << 2)) * _K0) * _K2 & _MASK
    return _K2


def _stir(a: int, b: int, c: int, d: int, salt: int) -> tuple[int, int]:
    return _rotate_right(a + b, 43) + _rotate_right(c, 30) + d, a + _rotate_right(b + salt, 18) + c


def _farm_medium(data: bytes) -> int:
    factor = _K2 + 2 * len(data)
    head = _word(data[:8]) * (_K1 if len(data) <= 32 else _K2)
    left, right = _stir(head, _word(data[8:16]), _word(data[-8:]) * factor, _word(data[-16:-8]) * _K2, _K2)
    outer = _merge(left, right, factor)
    if len(data) <= 32:
        return outer
    late = (left + _word(data[-32:-24])) * factor, (outer + _word(data[-24:-16])) * factor
    return _merge(*_stir(_word(data[16:24]) * factor, _word(data[24:32]), *late, head), factor)


def _absorb(words: tuple[int, ...], first: int, second: int) -> tuple[int, int]:
    start = first + words[0]
    total = start + words[1] + words[2]
    spun = _rotate_right(second + start + words[3], 21) + _rotate_right(total, 44)
    return (total + words[3]) & _MASK, (spun + start) & _MASK


def _farm_block(state: tuple[int, ...], block: bytes, factor: int, weight: int) -> tuple[int, ...]:
    x, y, z, v0, v1, w0, w1 = state
    words = struct.unpack("<8Q", block)
    x = _rotate_right(x + y + v0 + words[1], 37) * factor ^ w1 * weight
    y = _rotate_right(y + v1 + words[6], 42) * factor + v0 * weight + words[5]
    z = _rotate_right(z + w0, 33) * factor
    return z, y, x, *_absorb(words[:4], v1 * factor, x + w0), *_absorb(words[4:], z + w1, y + words[2])


def _farm_long(data: bytes) -> int:
    seed = 81
    y = seed * _K1 + 113
    state: tuple[int, ...] = (seed * _K2 + _word(data[:8]), y, _fold(y * _K2 + 113) * _K2, 0, 0, 0, 0)
    for start in range(0, len(data) - 64, 64):
        state = _farm_block(state, data[start : start + 64], _K1, 1)
    x, y, z, v0, v1, w0, w1 = state
    factor = _K1 + ((z & 0xFF) << 1)
    w0 += (len(data) - 1) % 64
    x, y, z, v0, v1, w0, w1 = _farm_block((x, y, z, v0 + w0, v1, v0 + 2 * w0, w1), data[-64:], factor, 9)
    return _merge(_merge(v0, w0, factor) + _fold(y) * _K0 + z, _merge(v1, w1, factor) + x, factor)


def combine_fingerprints(first: Array, second: Array) -> Array:
    """TensorFlow's FingerprintCat64, on arrays of uint64."""
    factor = np.uint64(_MURMUR_FACTOR)

    def fold(values: Array) -> Array:
        return np.asarray(values ^ values >> 47)

    return fold(fold((first ^ factor ^ fold(second * factor) * factor) * factor) * factor)


def murmur64(data: bytes) -> int:
    """MurmurHash64A, with TensorFlow's seed."""
    whole = len(data) // 8 * 8
    state = _MURMUR_SEED ^ len(data) * _MURMUR_FACTOR
    for (word,) in struct.iter_unpack("<Q", data[:whole]):
        state = (state ^ _fold(word * _MURMUR_FACTOR) * _MURMUR_FACTOR) * _MURMUR_FACTOR & _MASK
    if whole < len(data):
        state = (state ^ _word(data[whole:])) * _MURMUR_FACTOR
    return _fold(_fold(state) * _MURMUR_FACTOR)


def _sip_rounds(a: int, b: int, c: int, d: int, count: int) -> tuple[int, int, int, int]:
    for _ in range(count):
        a, c = (a + b) & _MASK, (c + d) & _MASK
        b, d = _rotate_right(b, 51) ^ a, _rotate_right(d, 48) ^ c
        a, c = (_rotate_right(a, 32) + d) & _MASK, (c + b) & _MASK
        b, d = _rotate_right(b, 47) ^ c, _rotate_right(d, 43) ^ a
        c = _rotate_right(c, 32)
    return a, b, c, d


def siphash(key: tuple[int, ...], data: bytes) -> int:
    """SipHash-2-4, with a key of two 64-bit numbers."""
    constants = struct.unpack(">4Q", b"somepseudorandomlygeneratedbytes")
    a, b, c, d = (constant ^ half & _MASK for constant, half in zip(constants, key * 2, strict=True))
    padded = data + bytes(7 - len(data) % 8) + bytes([len(data) % 256])
    for (word,) in struct.iter_unpack("<Q", padded):
        a, b, c, d = _sip_rounds(a, b, c, d ^ word, 2)
        a ^= word
    a, b, c, d = _sip_rounds(a, b, c ^ 0xFF, d, 4)
    return a ^ b ^ c ^ d
