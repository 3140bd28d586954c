"""Checks and conversions that kernels of many families share."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np

from graphdef.ir.dtypes import Array
from graphdef.ir.errors import GraphError
from graphdef.ir.limits import check_tensor_bytes


def require(condition: object, message: str) -> None:
    if not condition:
        raise GraphError(message)


def require_rank(x: Array, rank: int, what: str) -> None:
    if x.ndim != rank:
        raise GraphError(f"{what} must have rank {rank}, but has shape {list(x.shape)}")


def scalar(x: Array, what: str) -> Any:
    """The Python value of a tensor that must have rank 0."""
    require_rank(x, 0, what)
    return x.item()


def vector(x: Array, what: str) -> list[Any]:
    """The Python values of a tensor that must have rank 1."""
    require_rank(x, 1, what)
    return list(x.tolist())


def checked_shape(sizes: Iterable[int], dtype: np.dtype[Any]) -> tuple[int, ...]:
    """A result's shape, where it comes from values or attributes: not negative, and within the size limit."""
    shape = tuple(map(int, sizes))
    if any(size < 0 for size in shape):
        raise GraphError(f"the shape {list(shape)} has a negative size")
    check_tensor_bytes(math.prod(shape) * dtype.itemsize)
    return shape


def zeros(sizes: Iterable[int], dtype: np.dtype[Any]) -> Array:
    """Zeros, or empty strings."""
    shape = checked_shape(sizes, dtype)
    return np.full(shape, b"", object) if dtype.kind == "O" else np.zeros(shape, dtype)


def is_floating(dtype: np.dtype[Any]) -> bool:
    """Unlike NumPy's own test, true for bfloat16 too."""
    return dtype.kind == "f" or "float" in dtype.name


def widened(x: Array) -> Array:
    """16-bit floats as float32, in which TensorFlow computes with them; anything else as it is."""
    return x.astype(np.float32) if x.itemsize < 4 and x.dtype.kind not in "biu" and is_floating(x.dtype) else x
