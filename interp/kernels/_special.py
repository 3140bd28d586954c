"""The error function and its inverses, and Bessel functions, for whole arrays.

The polynomials are fitted on first use, to values from the standard library.
"""

import functools
import math
from collections.abc import Callable, Sequence

import numpy as np

from graphdef.ir.dtypes import Array

_SLOPE = 2 / math.sqrt(math.pi)  # Of erf at zero.
_ERF_SERIES = [_SLOPE * (-1) ** n / (math.factorial(n) * (2 * n + 1)) for n in range(19)]
_ERF32_SATURATES = 4.0
_ERFC_VANISHES = 28.0
_PIVOT = 3.0  # (x - 3) / (x + 3) takes the positive numbers to (-1, 1), where erfcx is nearly a polynomial.
_BLOCK = 1 << 14


def polynomial(x: Array, coefficients: Sequence[float]) -> Array:
    """Horner's rule, in the dtype of `x`. The constant term comes first."""
    total = x * coefficients[-1]
    for coefficient in coefficients[-2:0:-1]:
        total += coefficient
        total *= x
    total += coefficients[0]
    return total


def _in_blocks(function: Callable[[Array], Array], x: Array) -> Array:
    """Apply a function of many steps to pieces that stay in the cache."""
    flat = x.reshape(-1)
    result = np.empty_like(flat)
    for start in range(0, flat.size, _BLOCK):
        result[start : start + _BLOCK] = function(flat[start : start + _BLOCK])
    return result.reshape(x.shape)


def _erfcx_at(x: float) -> float:
    if x < 2:
        return math.exp(x * x) * math.erfc(x)
    fraction = x
    for n in range(80, 0, -1):
        fraction = x + n / 2 / fraction
    return _SLOPE / 2 / fraction


@functools.cache
def _erfcx_coefficients(degree: int) -> list[float]:
    nodes = np.polynomial.chebyshev.chebpts1(degree + 1)
    points = (_PIVOT * (1 + nodes) / (1 - nodes)).tolist()
    values = [_erfcx_at(x) * (x + _PIVOT) for x in points]
    return list(np.linalg.solve(np.vander(nodes, increasing=True), values).tolist())


def _erfcx(x: Array) -> Array:
    """exp(x * x) * erfc(x), for finite x that is not negative."""
    coefficients = _erfcx_coefficients(10 if x.itemsize == 4 else 24)
    shifted = x + _PIVOT
    return polynomial((x - _PIVOT) / shifted, coefficients) / shifted


def _gaussian(x: Array) -> Array:
    """exp(-x * x). The square of `head` is exact, so exp has no rounding error to magnify."""
    head = np.rint(x * 64) / 64
    result: Array = np.exp(-head * head) * np.exp((head - x) * (head + x))
    return result


def _erfc(x: Array) -> Array:
    size = np.minimum(np.abs(x), _ERFC_VANISHES)
    tail = _erfcx(size) * _gaussian(size)
    # 2 - tail below zero. Arithmetic is much quicker than np.where when the signs are mixed.
    result: Array = np.signbit(x) * x.dtype.type(2) + np.copysign(tail, x)
    result[x == 0] = 1
    return result


def _erf64(x: Array) -> Array:
    return np.where(np.abs(x) < 1, x * polynomial(x * x, _ERF_SERIES), np.copysign(1 - _erfc(np.abs(x)), x))


@functools.cache
def _erf32_coefficients() -> list[float]:
    """Of the P for which erf(x) is tanh(x * P(x * x)), weighted by the relative error that each point causes."""
    points = np.linspace(0.01, _ERF32_SATURATES, 400)
    values = _erf64(points)
    weights = points * (1 - values * values) / values
    fitted = np.polynomial.polynomial.polyfit(points * points, np.arctanh(values) / points, 6, w=weights)
    return list(fitted.tolist())


def _erf32(x: Array) -> Array:
    square = np.minimum(x * x, _ERF32_SATURATES**2)
    result: Array = np.tanh(x * polynomial(square, _erf32_coefficients()))
    return result


def erf(x: Array) -> Array:
    return _in_blocks(_erf32 if x.itemsize == 4 else _erf64, x)


def erfc(x: Array) -> Array:
    return _in_blocks(_erfc, x)


def _inverse_erf(y: Array, tail: Array) -> Array:
    """Newton's method. `tail` is 1 - |y|, given apart since it keeps its precision where y does not."""
    central = y / _SLOPE
    for _ in range(5):
        central = central - (central * polynomial(central * central, _ERF_SERIES) - y) * np.exp(central**2) / _SLOPE
    target = np.log(tail)
    outer = np.sqrt(-target)
    for _ in range(6):
        scaled = _erfcx(outer)
        outer = outer + (np.log(scaled) - outer * outer - target) * scaled / _SLOPE
    return np.where(tail > 0.5, central, np.copysign(np.where(tail == 0, np.inf, outer), y))


def erfinv(y: Array) -> Array:
    y = y.astype(np.float64)
    return _inverse_erf(y, 1 - np.abs(y))


def normal_cdf(x: Array) -> Array:
    return erfc(np.asarray(-x / math.sqrt(2))) / 2


def ndtri(p: Array) -> Array:
    """The quantile function of the standard normal distribution."""
    p = p.astype(np.float64)
    return math.sqrt(2) * _inverse_erf(2 * p - 1, 2 * np.minimum(p, 1 - p))


def scaled_bessel_i(order: int, x: Array) -> Array:
    """exp(-|x|) * I(x), of order 0 or 1: the power series up to 20, and the asymptotic one beyond."""
    size = np.abs(x.astype(np.float64))
    series = [1 / (math.factorial(k) * math.factorial(k + order)) for k in range(40)]
    near = polynomial(size * size / 4, series) * (size / 2) ** order * np.exp(-size)
    asymptotic = [1.0]
    for k in range(1, 30):
        asymptotic.append(asymptotic[-1] * ((2 * k - 1) ** 2 - 4 * order) / (8 * k))
    far = polynomial(1 / size, asymptotic) / np.sqrt(2 * np.pi * size)
    result = np.where(size <= 20, near, far)
    return np.copysign(result, x) if order else result
