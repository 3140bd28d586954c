"""Elementwise arithmetic on two or more tensors, and the gradients of unary functions."""

import functools
from collections.abc import Callable

import numpy as np

from graphdef.interp.kernels import _gamma
from graphdef.interp.kernels._common import require, widened
from graphdef.interp.kernels._elementwise import BinaryFunction, broadcasting, require_inexact, working_copy
from graphdef.interp.registry import kernel
from graphdef.ir.dtypes import Array
from graphdef.ir.errors import GraphError

broadcasting("Sub")(np.subtract)
broadcasting("Mul")(np.multiply)
broadcasting("Maximum")(np.maximum)
broadcasting("Minimum")(np.minimum)
broadcasting("NextAfter")(np.nextafter)


@broadcasting("Add", "AddV2")
def add(x: Array, y: Array) -> Array:
    if x.dtype.kind != "O":
        return np.add(x, y)
    # Without `out`, the sum of two scalars would come back as the bare object.
    return np.add(x, y, out=np.empty(np.broadcast(x, y).shape, object))


@kernel("AddN", "AccumulateNV2")
def add_n(inputs: list[Array]) -> Array:
    for other in inputs[1:]:
        if other.shape != inputs[0].shape:
            raise GraphError(f"all inputs must have one shape, not {list(inputs[0].shape)} and {list(other.shape)}")
    return functools.reduce(add, inputs)


@broadcasting("SquaredDifference")
def squared_difference(x: Array, y: Array) -> Array:
    difference = x - y
    if x.dtype.kind == "c":
        return np.asarray(np.square(difference.real) + np.square(difference.imag), x.dtype)
    return np.multiply(difference, difference)


def _is_integer_division(x: Array, y: Array) -> bool:
    """Also refuses one by zero."""
    if x.dtype.kind not in "iu":
        return False
    require(x.size == 0 or y.all(), "integer division by zero")
    return True


@broadcasting("RealDiv")
def real_divide(x: Array, y: Array) -> Array:
    require_inexact(x)
    return np.divide(x, y)


@broadcasting("Div")
def divide(x: Array, y: Array) -> Array:
    return np.floor_divide(x - np.fmod(x, y), y) if _is_integer_division(x, y) else np.divide(x, y)


@broadcasting("TruncateDiv")
def truncate_divide(x: Array, y: Array) -> Array:
    return divide(x, y) if x.dtype.kind in "iu" else np.trunc(x / y)


@broadcasting("FloorDiv")
def floor_divide(x: Array, y: Array) -> Array:
    # For floats NumPy's own differs: it floors the exact quotient, and TensorFlow the rounded one.
    return np.floor_divide(x, y) if _is_integer_division(x, y) else np.floor(x / y)


@broadcasting("Mod", "TruncateMod")
def truncate_mod(x: Array, y: Array) -> Array:
    _is_integer_division(x, y)
    return np.fmod(x, y)


@broadcasting("FloorMod")
def floor_mod(x: Array, y: Array) -> Array:
    if _is_integer_division(x, y):
        return np.mod(x, y)
    remainder = np.fmod(x, y)  # Unlike np.mod, this leaves a zero with the sign of x.
    return np.where((remainder != 0) & ((remainder < 0) != (y < 0)), remainder + y, remainder)


@broadcasting("Pow")
def power(x: Array, y: Array) -> Array:
    if x.dtype.kind in "iu":
        require(x.size == 0 or (y >= 0).all(), "integers cannot be raised to a negative power")
        return np.power(x, y)
    result = np.power(working_copy(x), working_copy(y))
    if x.dtype.kind != "c" and (y == 0.5).any():
        # NumPy may take a square root instead, which differs from a power at -0 and at -inf.
        result = np.where((y == 0.5) & ((x == 0) | np.isinf(x)), np.abs(x), result)
    return np.asarray(result, x.dtype)


@broadcasting("Atan2")
def atan2(y: Array, x: Array) -> Array:
    return np.asarray(np.arctan2(working_copy(y), working_copy(x)), x.dtype)


@broadcasting("Complex")
def make_complex(real: Array, imag: Array) -> Array:
    # real + 1j * imag would turn an infinite part into a NaN in the other.
    result = np.empty(np.broadcast(real, imag).shape, f"c{2 * real.itemsize}")
    result.real, result.imag = real, imag
    return result


def _zero_where_zero(guard: Array, result: Array) -> Array:
    return np.where(guard == 0, guard.dtype.type(0), result.astype(guard.dtype, copy=False))


@broadcasting("DivNoNan")
def divide_no_nan(x: Array, y: Array) -> Array:
    return _zero_where_zero(y, x / y)


@broadcasting("MulNoNan")
def multiply_no_nan(x: Array, y: Array) -> Array:
    return _zero_where_zero(y, x * y)


@broadcasting("Xdivy")
def x_divide_y(x: Array, y: Array) -> Array:
    return _zero_where_zero(x, x / y)


@broadcasting("Xlogy")
def x_log_y(x: Array, y: Array) -> Array:
    return _zero_where_zero(x, widened(x) * np.log(working_copy(y)))


@broadcasting("Xlog1py")
def x_log1p_y(x: Array, y: Array) -> Array:
    return _zero_where_zero(x, widened(x) * np.log1p(working_copy(y)))


@broadcasting("Igamma")
def lower_incomplete_gamma(a: Array, x: Array) -> Array:
    return _gamma.incomplete_gamma(a, x, upper=False).astype(x.dtype)


@broadcasting("Igammac")
def upper_incomplete_gamma(a: Array, x: Array) -> Array:
    return _gamma.incomplete_gamma(a, x, upper=True).astype(x.dtype)


@broadcasting("Polygamma")
def polygamma(n: Array, x: Array) -> Array:
    return _gamma.polygamma(n, x).astype(x.dtype)


@broadcasting("Zeta")
def zeta(x: Array, q: Array) -> Array:
    return _gamma.zeta(x, q).astype(x.dtype)


@kernel("Betainc")
def incomplete_beta(a: Array, b: Array, x: Array) -> Array:
    require(len({a.shape, b.shape, x.shape} - {()}) <= 1, "a, b and x must be scalars or have one shape")
    return _gamma.incomplete_beta(a, b, x).astype(x.dtype)


@kernel("ClipByValue")
def clip_by_value(x: Array, low: Array, high: Array) -> Array:
    require({low.shape, high.shape} <= {(), x.shape}, "each bound must be a scalar or have the shape of the input")
    return np.maximum(np.minimum(x, high), low)


def _gradient(*ops: str) -> Callable[[BinaryFunction], BinaryFunction]:
    """Like `kernel`, for the gradient of y = f(x) as a function of the conjugate of y, and of dy."""

    def register(function: BinaryFunction) -> BinaryFunction:
        @kernel(*ops)
        def apply(y: Array, dy: Array) -> Array:
            require(y.size == dy.size, "y and dy must have the same number of elements")
            conjugate = y.conj() if y.dtype.kind == "c" else widened(y)
            return function(conjugate, widened(dy).reshape(y.shape)).astype(y.dtype, copy=False)

        return function

    return register


@_gradient("ReciprocalGrad", "InvGrad")
def reciprocal_gradient(y: Array, dy: Array) -> Array:
    return -dy * y * y


@_gradient("SqrtGrad")
def sqrt_gradient(y: Array, dy: Array) -> Array:
    return 0.5 * dy / y


@_gradient("RsqrtGrad")
def rsqrt_gradient(y: Array, dy: Array) -> Array:
    return -0.5 * (dy * y) * (y * y)


@_gradient("SigmoidGrad")
def sigmoid_gradient(y: Array, dy: Array) -> Array:
    return dy * y * (1 - y)


@_gradient("TanhGrad")
def tanh_gradient(y: Array, dy: Array) -> Array:
    return dy * (1 - y * y)
