"""Bessel functions J, Y and K, and the named integrals, for whole arrays and in float64.

Each is its power series near zero, and a quadrature, a continued fraction or an asymptotic series further out.
"""

import math

import numpy as np

from graphdef.interp.kernels._special import polynomial
from graphdef.ir.dtypes import Array

_SERIES_ENDS = 2.0
_SERIES_TERMS = 16
_QUADRATURE_STEP, _QUADRATURE_POINTS = 0.22, 31


def _bessel_series(order: int, x: Array, sign: int) -> tuple[Array, Array]:
    """J (`sign` is -1) or I (+1), and what Y or K have beside their pole."""
    weights = [1 / (math.factorial(k) * math.factorial(k + order)) for k in range(_SERIES_TERMS)]
    digamma = np.cumsum([-np.euler_gamma, *(1 / k for k in range(1, _SERIES_TERMS + 1))])
    tilted = [weight * (digamma[k] + digamma[k + order]) / 2 for k, weight in enumerate(weights)]
    argument, factor = sign * x * x / 4, (x / 2) ** order
    regular = factor * polynomial(argument, weights)
    logarithmic = np.where(regular == 0, 0, np.log(x / 2) * regular)
    return regular, logarithmic - factor * polynomial(argument, tilted)


def _hankel_factor(order: int, inverse: Array) -> Array:
    """K(z) over its limit sqrt(pi / 2z) exp(-z), from 1 / z. The trapezoidal rule converges geometrically on it."""
    total = np.zeros_like(inverse)
    for point in range(_QUADRATURE_POINTS):
        square = (point * _QUADRATURE_STEP) ** 2
        root = np.sqrt(1 + square / 2 * inverse)
        total += (2 if point else 1) * math.exp(-square) * (square * root if order else 1 / root)
    return total * (_QUADRATURE_STEP / math.gamma(order + 0.5))


def _hankel(order: int, x: Array) -> Array:
    """J + iY"""
    phase = np.exp(1j * x) * np.exp(-1j * math.pi * (order / 2 + 0.25))
    result: Array = np.sqrt(2 / math.pi / x) * phase * _hankel_factor(order, 1j * (1 / x))
    return result


def _clamped_to_pole(x: Array) -> Array:
    """TensorFlow gives Y and K their value at zero for every negative number too."""
    return np.where(x <= 0, 0, x.astype(np.float64))


def bessel_j(order: int, x: Array) -> Array:
    size = np.abs(x.astype(np.float64))
    result = np.where(size < _SERIES_ENDS, _bessel_series(order, size, -1)[0], _hankel(order, size).real)
    return np.where(x < 0, -result, result) if order else result


def bessel_y(order: int, x: Array) -> Array:
    if order and x.dtype != np.float64:  # TensorFlow's formula for few bits takes 0 times infinity at zero.
        x = np.where(x == 0, np.nan, x)
    x = _clamped_to_pole(x)
    near = 2 / math.pi * (_bessel_series(order, x, -1)[1] - (1 / x if order else 0))
    return np.where(x < _SERIES_ENDS, near, _hankel(order, x).imag)


def scaled_bessel_k(order: int, x: Array) -> Array:
    """exp(x) * K(x)"""
    x = _clamped_to_pole(x)
    rest = _bessel_series(order, x, 1)[1]
    near = (rest + 1 / x if order else -rest) * np.exp(x)
    return np.where(x < _SERIES_ENDS, near, np.sqrt(math.pi / 2 / x) * _hankel_factor(order, 1 / x))


def bessel_k(order: int, x: Array) -> Array:
    return np.asarray(scaled_bessel_k(order, x) * np.exp(-x.astype(np.float64)))


def dawson(x: Array) -> Array:
    x = x.astype(np.float64)
    square = x * x
    near = x * np.exp(-square) * polynomial(square, [1 / (math.factorial(k) * (2 * k + 1)) for k in range(130)])
    far = polynomial(0.5 / square, [float(math.prod(range(1, 2 * k, 2))) for k in range(30)]) * (0.5 / x)
    return np.where(square < 42, near, far)


def exponential_integral(x: Array) -> Array:
    """Ei, which TensorFlow defines for positive numbers only."""
    x = x.astype(np.float64)
    near = np.euler_gamma + np.log(x) + polynomial(x, [0, *(1 / (k * math.factorial(k)) for k in range(1, 130))])
    far = np.exp(x) / x * polynomial(1 / x, [float(math.factorial(k)) for k in range(36)])
    return np.where(x < 40, near, far)


def fresnel(x: Array) -> Array:
    """C + iS"""
    x = x.astype(np.float64)
    size = np.asarray(np.minimum(np.abs(x), 2.0**60))
    angle = 0.5j * math.pi * size * size
    near = size * polynomial(angle, [1 / (math.factorial(k) * (2 * k + 1)) for k in range(45)])
    fraction = z = math.sqrt(math.pi) / 2 * (1 - 1j) * size
    for n in range(80, 0, -1):
        fraction = z + n / 2 / fraction
    far = (0.5 + 0.5j) * (1 - np.exp(angle) / (math.sqrt(math.pi) * fraction))
    return np.asarray(np.sign(x) * np.where(size < _SERIES_ENDS, near, far))


def spence(x: Array) -> Array:
    """The dilogarithm of 1 - x. Two reflections bring its argument down to a half."""
    x = x.astype(np.float64)
    y = np.where(x > 1, 1 / x, x)
    series = polynomial(np.minimum(y, 1 - y), [0, *(1 / k**2 for k in range(1, 50))])
    reflected = math.pi**2 / 6 - np.where(y == 0, 0, np.log(y) * np.log1p(-y)) - series
    value = np.where(y < 0.5, reflected, series)
    return np.asarray(np.select([x <= 1, x < np.inf], [value, -(np.log(x) ** 2) / 2 - value], np.nan))
