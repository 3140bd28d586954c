"""Arrays of the values on which rewrites go wrong."""

import enum
import functools
import math
from typing import Any

import numpy as np

from graphdef.ir.dtypes import Array, DType
from graphdef.ir.errors import GraphError
from graphdef.ir.graph import Graph
from graphdef.ir.node import Node
from graphdef.ir.tensor import Tensor

_LARGEST_ECHOED_CONSTANT = 64
_MOST_ECHOES = 256
_WORDS = [b"", b"a", b"A", b"ab", b" a b ", b"Hello, world", b"the cat sat", b"1", b"-2", b"0.5", b"\xc3\xa9"]
_NUMERALS = [b"0", b"1", b"2", b"-3", b"10"]


class Flavour(enum.Enum):
    PLAIN = "distinct numbers near 1"
    POSITIVE = "numbers that logarithms, roots and divisions take"
    TIES = "a few small whole numbers and halves, and both zeros"
    SPECIAL = "NaN, infinities and both zeros among plain numbers"
    WIDE = "magnitudes from a thousandth to some hundreds"
    ECHO = "the graph's own constants, their multiples and their neighbours"
    EXTREME = "the largest and smallest numbers of the type, and of narrower types"


def draw_array(
    rng: np.random.Generator, dtype: DType, shape: tuple[int, ...], flavour: Flavour, echoes: Array | None = None
) -> Array:
    """An array of this flavour. `echoes` is what `constants_of` gives."""
    size = math.prod(shape)
    with np.errstate(all="ignore"):
        if dtype.is_floating:
            flat = _floats(rng, dtype, size, flavour, echoes)
        elif dtype.is_complex:
            part = DType.float32 if dtype is DType.complex64 else DType.float64
            flat = _floats(rng, part, 2 * size, flavour, echoes).view(dtype.numpy)
        elif dtype.is_integer or dtype.is_quantized:
            flat = _integers(rng, dtype, size, flavour, echoes)
        elif dtype is DType.bool:
            flat = rng.random(size) < 0.5
        elif dtype is DType.string:
            flat = _pick(rng, np.array(_NUMERALS if flavour is Flavour.POSITIVE else _WORDS, object), size)
        else:
            raise GraphError(f"values of type {dtype} cannot be made up")
    return flat.reshape(shape)


def constants_of(graph: Graph) -> Array:
    """The numbers in a graph's small constants and float attributes: branches and roundings turn at these."""
    found: dict[float, None] = {}
    for node in all_nodes(graph):
        for value in node.attrs.values():
            if type(value) is float:
                found[value] = None
            elif type(value) is Tensor and _is_small_and_real(value):
                found |= dict.fromkeys(value.array.astype(np.float64).ravel().tolist())
        if len(found) > _MOST_ECHOES:
            break
    return np.array([number for number in found if math.isfinite(number)], np.float64)


def all_nodes(graph: Graph) -> list[Node]:
    """The nodes of the graph and of its functions."""
    return [*graph.node_list, *(node for function in graph.library.function_list for node in function.node_list)]


def float_info(dtype: np.dtype[Any]) -> "np.finfo[Any]":
    if dtype.kind in "fc" and dtype.type.__module__ == "numpy":
        return np.finfo(dtype)
    import ml_dtypes  # An array of such a type exists, so the package is there.

    info: np.finfo[Any] = ml_dtypes.finfo(dtype)  # type: ignore[no-untyped-call, unused-ignore]
    return info


def _is_small_and_real(tensor: Tensor) -> bool:
    try:
        return (tensor.dtype.is_floating or tensor.dtype.is_integer) and tensor.size <= _LARGEST_ECHOED_CONSTANT
    except GraphError:
        return False


def _pick(rng: np.random.Generator, pool: Array, size: int) -> Array:
    return pool[(rng.random(size) * len(pool)).astype(np.intp)]


_TIES = np.array([0.0, -0.0, 0.0, -0.0, 1, 1, -1, -1, 2, -2, 3, 0.5, -0.5, 1.5, 2.5, -2.5, 6])
_SPECIALS = np.array([np.nan, np.nan, np.inf, np.inf, -np.inf, -np.inf, 0.0, -0.0, -0.0, 1, -1])
_ECHO_FACTORS = np.array([1, 1, 1, 1, -1, -1, 2, 3, 4, 7, 0.5])


def _floats(rng: np.random.Generator, dtype: DType, size: int, flavour: Flavour, echoes: Array | None) -> Array:
    if flavour is Flavour.POSITIVE:
        numbers = 0.1 + 1.9 * rng.random(size)
    elif flavour is Flavour.TIES:
        numbers = _pick(rng, _TIES, size)
    elif flavour is Flavour.WIDE:
        numbers = rng.standard_normal(size) * 10 ** (5 * rng.random(size) - 2.5)
    elif flavour is Flavour.ECHO and echoes is not None and len(echoes):
        numbers = _pick(rng, echoes.astype(dtype.numpy).astype(np.float64), size) * _pick(rng, _ECHO_FACTORS, size)
        numbers = np.where(np.abs(numbers) < 1e4, numbers, 1)
    elif flavour is Flavour.SPECIAL:
        numbers = _sprinkle(rng, 1.5 * rng.standard_normal(size), _SPECIALS)
    elif flavour is Flavour.EXTREME:
        numbers = _sprinkle(rng, 1.5 * rng.standard_normal(size), _extreme_floats(dtype))
    else:
        numbers = 1.5 * rng.standard_normal(size)
    return numbers.astype(dtype.numpy)


def _sprinkle(rng: np.random.Generator, numbers: Array, pool: Array) -> Array:
    """Sometimes few, as one NaN hides all else in a sum, and sometimes many, so that two of them meet."""
    size = len(numbers)
    share = 0.7 if rng.random() < 0.6 else min(0.7, 2 / max(size, 1))
    return np.where(rng.random(size) < share, _pick(rng, pool, size), numbers)


@functools.cache
def _extreme_floats(dtype: DType) -> Array:
    info = float_info(dtype.numpy)
    largest, least, eps = float(info.max), float(info.tiny), float(info.eps)
    sizes = [largest, largest, 0.6 * largest, 2 * math.sqrt(largest), least, math.sqrt(least) / 2, eps / 4, 1 + eps]
    sizes += [float(info.smallest_subnormal), 1 / eps + 1, 20, 100, 800, 7e4, 3e9, 1e40]
    return np.array([sign * size for size in sizes if size <= largest for sign in (1, -1)])


def _integers(rng: np.random.Generator, dtype: DType, size: int, flavour: Flavour, echoes: Array | None) -> Array:
    if flavour is Flavour.EXTREME:
        # Products of the edges wrap around to round numbers, so some are random bits.
        anything = np.frombuffer(rng.bytes(size * dtype.numpy.itemsize), dtype.numpy)
        return np.where(rng.random(size) < 0.4, anything, _pick(rng, _extreme_integers(dtype), size))
    if flavour is Flavour.ECHO and echoes is not None and len(echoes):
        numbers = np.clip(_pick(rng, echoes, size), -1e4, 1e4) + _pick(rng, np.array([0, 0, 1, -1]), size)
    else:
        low, high = _INTEGER_RANGES.get(flavour, (-9, 10))
        numbers = np.floor(low + (high - low) * rng.random(size))
    if dtype.numpy.kind == "u":
        numbers = np.abs(numbers)
    return np.asarray(numbers).astype(np.int64).astype(dtype.numpy)


_INTEGER_RANGES = {Flavour.POSITIVE: (1, 6), Flavour.TIES: (-1, 3), Flavour.WIDE: (-300, 300)}


@functools.cache
def _extreme_integers(dtype: DType) -> Array:
    bits = 8 * dtype.numpy.itemsize
    low, high = (0, 2**bits - 1) if dtype.numpy.kind == "u" else (-(2 ** (bits - 1)), 2 ** (bits - 1) - 1)
    edges = [low, low + 1, high, high - 1, high // 2 + 1, 1, -1, 2, 3, 129, 257, 2049, 70001]
    edges += [2**24 + 1, -(2**24) - 1, 2**32 + 1, 2**53 + 1]
    return np.array([edge for edge in edges if low <= edge <= high], dtype.numpy)
