"""Helpers for string tensors, which are object arrays of `bytes`."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from graphdef.ir.dtypes import Array


def strings(items: Iterable[bytes], shape: int | tuple[int, ...] = -1) -> Array:
    return np.fromiter(items, object).reshape(shape)


def map_elements(function: Callable[[Any], Any], x: Array, dtype: Any = object) -> Array:
    """The function's result for each element, in the shape of `x`."""
    return np.fromiter(map(function, x.ravel().tolist()), dtype, x.size).reshape(x.shape)


def to_text(data: bytes) -> str:
    """UTF-8 as text. Each byte that is not valid becomes a lone surrogate, which `from_text` turns back."""
    return data.decode("utf-8", "surrogateescape")


def from_text(text: str) -> bytes:
    return text.encode("utf-8", "surrogateescape")
