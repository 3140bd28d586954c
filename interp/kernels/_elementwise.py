"""What the elementwise kernels share: broadcasting, precision and memory order."""

from collections.abc import Callable

import numpy as np

from graphdef.interp.kernels._common import widened
from graphdef.interp.registry import kernel
from graphdef.ir.dtypes import Array
from graphdef.ir.errors import GraphError
from graphdef.ir.limits import check_tensor_bytes

UnaryFunction = Callable[[Array], Array]
BinaryFunction = Callable[[Array, Array], Array]


def working_copy(x: Array) -> Array:
    """`x` in the form to compute on: at least float32, and in C order. Mostly that is `x` itself.

    NumPy picks its inner loop and its order of summation by the strides, which would show in the last bit.
    """
    return np.asarray(widened(x), order="C")


def multiply(x: Array, y: Array) -> Array:
    """NumPy fuses the products and sums of complex numbers, so that the order of the operands shows in the last bit."""
    if x.dtype.kind != "c":
        return np.multiply(x, y)
    product = np.empty(np.broadcast(x, y).shape, x.dtype)
    product.real, product.imag = x.real * y.real - x.imag * y.imag, x.real * y.imag + x.imag * y.real
    return product


def require_inexact(x: Array) -> None:
    if x.dtype.kind in "iu":
        raise GraphError(f"the op is defined for floating-point and complex tensors, not for {x.dtype}")


def check_broadcast(*operands: Array) -> None:
    """Refuse shapes that do not broadcast, or that multiply out to more than the size limit."""
    try:
        size = np.broadcast(*operands).size
    except ValueError:
        shapes = " and ".join(str(list(x.shape)) for x in operands)
        raise GraphError(f"the shapes {shapes} do not broadcast") from None
    for x in operands:
        if x.size == size:
            return
    check_tensor_bytes(size * operands[-1].itemsize)


def broadcasting(*ops: str) -> Callable[[BinaryFunction], BinaryFunction]:
    """Like `kernel`, for a function of two operands that must broadcast."""

    def register(function: BinaryFunction) -> BinaryFunction:
        @kernel(*ops)
        def apply(x: Array, y: Array) -> Array:
            if x.shape != y.shape and x.ndim and y.ndim:
                check_broadcast(x, y)
            return function(x, y)

        return function

    return register
