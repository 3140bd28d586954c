"""Elementwise arithmetic on two or more tensors, and the gradients of unary functions."""

import functools
from collections.abc import Callable

import numpy as np

from graphdef.interp.kernels import _gamma
from graphdef.interp.kernels._common import require, widened
from graphdef.interp.kernels._elementwise import BinaryFunction, broadcasting, multiply, require_inexact, working_copy
from graphdef.interp.registry import kernel
from graphdef.ir.dtypes import Array
from graphdef.ir.errors import GraphError

broadcasting("Sub")(np.subtract)
broadcasting("Mul")(multiply)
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
    return np.asarray(difference * difference)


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
    if x.dtype.kind == "c":
        return np.power(x, y)
    # NumPy is very slow on a negative base, and takes a square root for 0.5, which is wrong at -0 and at -inf.
    result = np.power(np.abs(x).astype(np.float64, order="C"), y.astype(np.float64, order="C")).astype(x.dtype)
    odd, fractional = np.abs(np.fmod(y, 2)) == 1, np.floor(y) != y
    if odd.any():
        result = np.where(odd, np.copysign(result, x), result)
    if fractional.any():
        result = np.where(fractional & (x < 0) & np.isfinite(x), x.dtype.type(np.nan), result)
    return np.asarray(result)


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
    return np.where(guard == 0, result.dtype.type(0), result).astype(guard.dtype, copy=False)


@broadcasting("DivNoNan")
def divide_no_nan(x: Array, y: Array) -> Array:
    return _zero_where_zero(y, x / y)


@broadcasting("MulNoNan")
def multiply_no_nan(x: Array, y: Array) -> Array:
    return _zero_where_zero(y, multiply(x, y))


@broadcasting("Xdivy")
def x_divide_y(x: Array, y: Array) -> Array:
    return _zero_where_zero(x, x / y)


@broadcasting("Xlogy")
def x_log_y(x: Array, y: Array) -> Array:
    return _zero_where_zero(x, widened(x) * np.log(working_copy(y)))


@broadcasting("Xlog1py")
def x_log1p_y(x: Array, y: Array) -> Array:
    return _zero_where_zero(x, widened(x) * np.log1p(working_copy(y)))


def _in_dtype_of_operands(function: BinaryFunction) -> BinaryFunction:
    return lambda x, y: function(x, y).astype(x.dtype)


broadcasting("Igamma")(_in_dtype_of_operands(functools.partial(_gamma.incomplete_gamma, upper=False)))
broadcasting("Igammac")(_in_dtype_of_operands(functools.partial(_gamma.incomplete_gamma, upper=True)))
broadcasting("IgammaGradA")(_in_dtype_of_operands(_gamma.incomplete_gamma_derivative))
broadcasting("RandomGammaGrad")(_in_dtype_of_operands(_gamma.gamma_sample_derivative))
broadcasting("Polygamma")(_in_dtype_of_operands(_gamma.polygamma))
broadcasting("Zeta")(_in_dtype_of_operands(_gamma.zeta))


@kernel("Betainc")
def incomplete_beta(a: Array, b: Array, x: Array) -> Array:
    require(len({a.shape, b.shape, x.shape} - {()}) <= 1, "a, b and x must be scalars or have one shape")
    return _gamma.incomplete_beta(a, b, x).astype(x.dtype)


@kernel("ClipByValue")
def clip_by_value(x: Array, low: Array, high: Array) -> Array:
    require({low.shape, high.shape} <= {(), x.shape}, "each bound must be a scalar or have the shape of the input")
    if x.dtype.kind == "c":
        return make_complex(clip_by_value(x.real, low.real, high.real), clip_by_value(x.imag, low.imag, high.imag))
    if low.ndim == high.ndim == 0 and low <= high:
        return np.maximum(np.minimum(x, high), low)
    # A bound that is NaN clips nothing, and where the bounds cross, the lower one wins.
    capped = np.where(x > high, high, x)
    return np.where(capped < low, low, capped)


def _gradient(*ops: str) -> Callable[[BinaryFunction], BinaryFunction]:
    """Like `kernel`, for the gradient of y = f(x) as a function of y and dy."""

    def register(function: BinaryFunction) -> BinaryFunction:
        @kernel(*ops)
        def apply(y: Array, dy: Array) -> Array:
            require(y.size == dy.size, "y and dy must have the same number of elements")
            return function(widened(y), widened(dy).reshape(y.shape)).astype(y.dtype, copy=False)

        return function

    return register


@_gradient("ReciprocalGrad", "InvGrad")
def reciprocal_gradient(y: Array, dy: Array) -> Array:
    return _zero_where_zero(dy, -dy * y.conj() * y.conj())


@_gradient("SqrtGrad")
def sqrt_gradient(y: Array, dy: Array) -> Array:
    return _zero_where_zero(dy, 0.5 * dy / y.conj())


@_gradient("RsqrtGrad")
def rsqrt_gradient(y: Array, dy: Array) -> Array:
    return _zero_where_zero(dy, -0.5 * (dy * y.conj()) * (y * y).conj())


@_gradient("SigmoidGrad")
def sigmoid_gradient(y: Array, dy: Array) -> Array:
    return np.asarray(dy * y * (1 - y))


@_gradient("TanhGrad")
def tanh_gradient(y: Array, dy: Array) -> Array:
    return np.asarray(dy * (1 - y * y))
