"""What kernels on batches of matrices share."""

import numpy as np

from graphdef.interp.kernels._common import checked_shape
from graphdef.ir.dtypes import Array
from graphdef.ir.errors import GraphError


def adjoint(x: Array) -> Array:
    return x.mT.conj() if x.dtype.kind == "c" else x.mT


def broadcast_batches(a: Array, b: Array) -> tuple[int, ...]:
    first, second = a.shape[:-2], b.shape[:-2]
    try:
        return first if first == second else np.broadcast_shapes(first, second)
    except ValueError:
        raise GraphError(f"the batch axes {list(first)} and {list(second)} do not broadcast") from None


def require_matrices(x: Array) -> None:
    if x.ndim < 2:
        raise GraphError(f"expected matrices, but the shape is {list(x.shape)}")


def require_square(x: Array) -> None:
    if x.ndim < 2 or x.shape[-1] != x.shape[-2]:
        raise GraphError(f"expected square matrices, but the shape is {list(x.shape)}")


def identity_like(x: Array) -> Array:
    """One identity matrix with as many columns as those of `x`."""
    return np.eye(*checked_shape([x.shape[-1]] * 2, x.dtype), dtype=x.dtype)
