"""What kernels on batches of matrices share."""

import numpy as np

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
