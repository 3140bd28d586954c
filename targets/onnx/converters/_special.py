"""The error function and the gamma function, and their kin. All but `erfc` work in double precision."""

import functools
import math

import numpy as np

from graphdef.ir.dtypes import DType
from graphdef.targets.onnx.builder import Value
from graphdef.targets.onnx.converters._common import any_of, apply, equal, expand, is_nan, shape_of, where
from graphdef.targets.onnx.converters._flow import repeat
from graphdef.targets.onnx.converters._formulas import exp, log, polynomial, sqrt, with_sign_of

# Beyond this, erfc is below the smallest normal double.
_ERFC_END = 26.5
_BERNOULLI = (1 / 6, -1 / 30, 1 / 42, -1 / 30, 5 / 66, -691 / 2730, 7 / 6)
# Stirling's series is used from here on.
_SHIFT = 10
_MOST_TERMS = 100_000


@functools.cache
def _erfc_polynomial(degree: int) -> list[float]:
    """P, where erfc(x) = t * exp(P(2t - 1) - x * x) for t = 2 / (2 + x)."""
    lowest = 4 / (2 + _ERFC_END) - 1
    u = lowest + (1 - lowest) * (1 + np.cos(np.linspace(0, np.pi, 400))) / 2
    x = 4 / (u + 1) - 2
    wanted = np.log(np.array(list(map(math.erfc, x))) * np.exp(x * x) * 2 / (u + 1))
    fit = np.polynomial.Chebyshev.fit(u, wanted, degree)
    return list(map(float, fit.convert(kind=np.polynomial.Polynomial).coef))


def _log_erfc(x: Value) -> Value:
    """For x that is not negative."""
    t = 2 / (2 + x)
    return log(t) + polynomial(2 * t - 1, _erfc_polynomial(22 if x.dtype is DType.float64 else 10)) - x * x


def erfc(x: Value) -> Value:
    tail = exp(_log_erfc(abs(x)))
    return where(x < 0, 2 - tail, tail)


def erf(x: Value) -> Value:
    terms = [2 / math.sqrt(math.pi) * (-1) ** n / (math.factorial(n) * (2 * n + 1)) for n in range(18)]
    return where(abs(x) >= 1, 1 - erfc(x), x * polynomial(x * x, terms))


def erfinv(y: Value, tail: Value) -> Value:
    """`tail` is 1 - |y|, which a caller may know more exactly. Newton's method, on erf or on the log of erfc."""
    size, wanted = abs(y), log(tail)

    def improve(_: Value, x: Value) -> list[Value]:
        slope = math.sqrt(math.pi) / 2
        logarithm = _log_erfc(x)
        far = (logarithm - wanted) * slope * exp(logarithm + x * x)
        return [x + where(size < 0.5, (size - erf(x)) * slope * exp(x * x), far)]

    (x,) = repeat(y.build, 7, [where(size < 0.5, size, sqrt(-wanted))], improve)
    return with_sign_of(y, where(equal(tail, 0), np.inf, x))


def _reflected(x: Value) -> tuple[Value, Value]:
    """1 - x where x is below a half, and pi times the distance of x from the nearest integer."""
    return where(x < 0.5, 1 - x, x), np.pi * (x - apply("Round", x))


def lgamma(x: Value) -> Value:
    positive, angle = _reflected(x)
    is_small = positive < _SHIFT
    z = where(is_small, positive + _SHIFT, positive)
    factors = functools.reduce(lambda total, step: total * (positive + step), range(1, _SHIFT), positive)
    series = polynomial(1 / (z * z), [b / (2 * n * (2 * n - 1)) for n, b in enumerate(_BERNOULLI, 1)]) / z
    y = (z - 0.5) * (log(z) - 1) + (math.log(2 * math.pi) - 1) / 2 + series - where(is_small, log(factors), 0)
    y = where(x < 0.5, math.log(math.pi) - log(abs(apply("Sin", angle))) - y, y)
    return where(equal(abs(x), np.inf), np.inf, where(equal(x, 1) | equal(x, 2), 0, y))


def digamma(x: Value) -> Value:
    positive, angle = _reflected(x)
    z = positive + _SHIFT
    y = log(z) - 0.5 / z - polynomial(1 / (z * z), [0, *(b / (2 * n) for n, b in enumerate(_BERNOULLI, 1))])
    for step in range(_SHIFT):
        y = y - 1 / (positive + step)
    mirrored = where(
        equal(angle, 0), where(equal(x, 0), -np.inf, x * np.nan), y - np.pi * apply("Cos", angle) / apply("Sin", angle)
    )
    return where(is_nan(x), x, where(x < 0.5, mirrored, y))


def incomplete_gamma(a: Value, x: Value, *, upper: bool) -> Value:
    """The regularised one: by a series where x is below a + 1, and by Lentz's continued fraction beyond."""
    is_near = x < a + 1
    one = expand(a.build.const(1, a.dtype), shape_of(is_near))

    def step(index: Value, term: Value, total: Value, c: Value, d: Value, fraction: Value) -> list[Value]:
        n = index.cast(a.dtype) + 1
        term, b = term * x / (a + n), x + 1 - a + 2 * n
        c, d = b + n * (a - n) / c, 1 / (b + n * (a - n) * d)
        goes_on = any_of(where(is_near, term / total, abs(c * d - 1)) > 1e-15)
        return [goes_on, term, total + term, c, d, fraction * c * d]

    start = [one / a, one / a, one * np.inf, one / (x + 1 - a), one / (x + 1 - a)]
    _, total, _, _, fraction = repeat(a.build, _MOST_TERMS, start, step, condition=a.build.const(True))
    share = where(equal(x, np.inf), 0, exp(a * log(x) - x - lgamma(a)) * where(is_near, total, fraction))
    return where((a <= 0) | (x < 0) | is_nan(x - a), np.nan, where(~is_near if upper else is_near, share, 1 - share))
