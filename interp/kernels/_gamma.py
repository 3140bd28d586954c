"""The gamma function's family, for whole arrays. Every result is float64."""

import math
from collections.abc import Callable

import numpy as np

from graphdef.interp.kernels._special import polynomial
from graphdef.ir.dtypes import Array
from graphdef.ir.errors import GraphError

# The Bernoulli numbers B2, B4 and so on, which all the asymptotic series below are made of.
_BERNOULLI = {2: 1 / 6, 4: -1 / 30, 6: 1 / 42, 8: -1 / 30, 10: 5 / 66, 12: -691 / 2730, 14: 7 / 6, 16: -3617 / 510}
_SHIFT = 10  # From here on those series are as exact as float64.
_MOST_TERMS = 20_000
_CONVERGED = 4e-16
_TINY = 1e-300
_STEP = 1e-30  # The imaginary part of f(a + i * step) is step * f'(a), with no cancellation.


def _doubles(*operands: Array) -> list[Array]:
    return [np.array(x, np.float64, order="C") for x in np.broadcast_arrays(*operands)]


def _is_pole(x: Array) -> Array:
    return np.asarray((x <= 0) & (x == np.floor(x)))


def lgamma(x: Array) -> Array:
    """log |gamma(x)|, by Stirling's series, with the reflection formula below zero."""
    x = x.astype(np.float64)
    size = np.abs(x)
    small = size < _SHIFT
    z = np.where(small, size + _SHIFT, size)
    series = polynomial(1 / (z * z), [b / (n * (n - 1)) for n, b in _BERNOULLI.items()]) / z
    stirling = (z - 0.5) * (np.log(z) - 1) + (math.log(2 * math.pi) - 1) / 2 + series
    rising = math.prod(size + step for step in range(_SHIFT))
    positive = np.where((size == 1) | (size == 2), 0, stirling - np.where(small, np.log(rising), 0))
    reflected = np.log(np.pi / np.abs(np.sin(np.pi * (x - np.rint(x))))) - np.log(size) - positive
    return np.select([_is_pole(x), x < 0], [np.inf, reflected], positive)


def digamma(x: Array) -> Array:
    x = x.astype(np.float64)
    positive = np.where(x < 0, 1 - x, x)
    z = positive + _SHIFT
    series = polynomial(1 / (z * z), [0, *(b / n for n, b in _BERNOULLI.items())])
    result = np.log(z) - 0.5 / z - series - sum(1 / (positive + step) for step in range(_SHIFT))
    reflected = result - np.pi / np.tan(np.pi * (x - np.rint(x)))
    return np.select([x == 0, _is_pole(x), x < 0], [-np.inf, np.nan, reflected], result)


def _zeta_sum(s: Array, q: Array) -> Array:
    """Euler and Maclaurin's formula, for q that is positive."""
    z = q + 2 * _SHIFT
    total: Array = sum((q + step) ** -s for step in range(2 * _SHIFT)) + z ** (1 - s) / (s - 1) + z**-s / 2
    term = s * z ** (-s - 1)
    for n, bernoulli in _BERNOULLI.items():
        total = total + term * (bernoulli / math.factorial(n))
        term = term * (s + n - 1) * (s + n) / (z * z)
    return total


def zeta(s: Array, q: Array) -> Array:
    """Hurwitz's zeta function: the sum of (q + k) ** -s over k from 0."""
    s, q = _doubles(s, q)
    fraction = q - np.floor(q)
    # The terms below zero are a difference of two sums over positive numbers, up to their sign.
    below_zero = (-1.0) ** s * (_zeta_sum(s, 1 - fraction) - _zeta_sum(s, 1 - q))
    return np.select(
        [s == 1, s < 1, _is_pole(q), q < 0],
        [np.inf, np.nan, np.where(s % 2 == 0, np.inf, np.nan), below_zero + _zeta_sum(s, fraction)],
        _zeta_sum(s, q),
    )


def polygamma(n: Array, x: Array) -> Array:
    n, x = _doubles(n, x)
    derivative = (-1.0) ** (n + 1) * np.exp(lgamma(n + 1)) * zeta(n + 1, x)
    return np.select([(n < 0) | (n != np.floor(n)), n == 0], [np.nan, np.where(x == 0, np.nan, digamma(x))], derivative)


def _continued_fraction(first: Array, terms: Callable[[int], tuple[Array, Array | float]]) -> Array:
    """first + a1 / (b1 + a2 / (b2 + ...)) by Lentz's method, where `terms(n)` is an and bn.

    Each element stops when it has converged, so that it does not depend on its neighbours.
    """
    value, upper, lower = first, first, np.zeros_like(first)
    active = np.ones(first.shape, bool)
    for n in range(1, _MOST_TERMS):
        numerator, denominator = terms(n)
        lower = 1 / (denominator + numerator * lower + _TINY)
        upper = denominator + numerator / upper + _TINY
        value = np.where(active, value * upper * lower, value)
        change = upper * lower - 1
        active &= (np.abs(change.real) > _CONVERGED) | (np.abs(change.imag) > 100 * _CONVERGED * _STEP)
        if not active.any():
            return value
    raise GraphError(f"the arguments are too large: the result has not converged after {_MOST_TERMS:,} terms")


def _lower_gamma_fraction(a: Array, x: Array) -> Array:
    def terms(n: int) -> tuple[Array, Array]:
        return (-(a + n // 2) * x if n % 2 else n // 2 * x), a + n

    return _continued_fraction(a, terms)


def _upper_gamma_fraction(a: Array, x: Array) -> Array:
    return _continued_fraction(x + 1 - a, lambda n: (n * (a - n), x + 2 * n + 1 - a))


def _gamma_fraction(a: Array, x: Array) -> tuple[Array, Array]:
    """Where x lies in the upper tail, and the F for which x ** a * exp(-x) / gamma(a) / F is the mass of its tail."""
    valid = (a.real > 0) & (x >= 0)
    in_tail = x > a.real + 1
    fraction = np.full_like(a, np.nan)
    for chosen, evaluate in ((valid & in_tail, _upper_gamma_fraction), (valid & ~in_tail, _lower_gamma_fraction)):
        fraction[chosen] = evaluate(a[chosen], x[chosen])
    return in_tail, fraction


def incomplete_gamma(a: Array, x: Array, *, upper: bool) -> Array:
    """The regularised incomplete gamma function: Q(a, x) if `upper`, and otherwise P(a, x), which is 1 - Q(a, x)."""
    a, x = _doubles(a, x)
    in_tail, fraction = _gamma_fraction(a, x)
    part = np.where(np.isinf(x) != np.isinf(a), 0, np.exp(a * np.log(x) - x - lgamma(a)) / fraction)
    result = np.where((a > 0) & (x >= 0), np.where(in_tail == upper, part, 1 - part), np.nan)
    return result if upper else np.where(x == 0, 0, result)


def gamma_sample_derivative(a: Array, x: Array) -> Array:
    """How a sample x of the gamma distribution moves with its parameter a, if its quantile P(a, x) stays."""
    a, x = _doubles(a, x)
    in_tail, fraction = _gamma_fraction(a + 1j * _STEP, x)
    slope = np.log(x) - digamma(a) - fraction.imag / _STEP / fraction.real
    return np.where(x == 0, 0, np.where(in_tail, x, -x) * slope / fraction.real)


def incomplete_gamma_derivative(a: Array, x: Array) -> Array:
    """Of P(a, x), with respect to a."""
    a, x = _doubles(a, x)
    density = np.exp((a - 1) * np.log(x) - x - lgamma(a))
    return np.where(x == 0, 0, -density * gamma_sample_derivative(a, x))


def incomplete_beta(a: Array, b: Array, x: Array) -> Array:
    """The regularised incomplete beta function."""
    a, b, x = _doubles(a, b, x)
    invalid = (a < 0) | (b < 0) | (x < 0) | (x > 1) | ((a == 0) & (b == 0))
    inside = _incomplete_beta_inside(a, b, np.where(invalid, np.nan, x))
    return np.select([invalid, a == 0, b == 0, (x == 0) | (x == 1)], [np.nan, 1, 0, x], inside)


def _incomplete_beta_inside(a: Array, b: Array, x: Array) -> Array:
    mirrored = x > (a + 1) / (a + b + 2)  # The fraction converges quickly only below this point.
    a, b, x = np.where(mirrored, b, a), np.where(mirrored, a, b), np.where(mirrored, 1 - x, x)

    def terms(n: int) -> tuple[Array, float]:
        m = n // 2
        first, second = (-(a + m), a + b + m) if n % 2 else (m, b - m)
        return first / (a + (n - 1)) * second / (a + n) * x, 1.0  # In this order, a tiny `a` is not lost.

    scale = np.exp(a * np.log(x) + b * np.log1p(-x) + lgamma(a + b) - lgamma(a) - lgamma(b))
    part = scale / (a * _continued_fraction(np.ones_like(x), terms))
    return np.asarray(np.where(mirrored, 1 - part, part))
