"""Elementary functions that ONNX lacks, or that ONNX Runtime has in single precision only."""

from collections.abc import Sequence

import numpy as np

from graphdef.ir.dtypes import DType
from graphdef.targets.onnx.builder import Value
from graphdef.targets.onnx.converters._common import apply, equal, where


def exp(x: Value) -> Value:
    return apply("Exp", x)


def log(x: Value) -> Value:
    return apply("Log", x)


def sqrt(x: Value) -> Value:
    return apply("Sqrt", x)


def log1p(x: Value) -> Value:
    """Near 0, the quotient makes up for the rounding of 1 + x."""
    u = 1 + x
    return where(abs(x) < 0.5, where(equal(u, 1), x, log(u) * (x / (u - 1))), log(u))


def expm1(x: Value) -> Value:
    t = apply("Tanh", x / 2)
    return where(abs(x) < 0.5, 2 * t / (1 - t), exp(x) - 1)


def truncate(x: Value) -> Value:
    return where(x > 0, apply("Floor", x), apply("Ceil", x))


def is_negative(x: Value) -> Value:
    """True for -0 too."""
    return (x < 0) | (1 / x < 0)


def with_sign_of(x: Value, magnitude: Value) -> Value:
    return magnitude * where(is_negative(x), x.build.const(-1, x.dtype), 1)


def atan(x: Value) -> Value:
    """One step of Newton's method triples the digits of a first guess."""
    guess = apply("Atan", x.cast(DType.float32))
    if x.dtype is DType.float32:
        return guess
    guess, x = guess.cast(x.dtype), where(abs(x) > 1e30, apply("Sign", x) * 1e30, x)
    sine, cosine = apply("Sin", guess), apply("Cos", guess)
    return guess + (x * cosine - sine) / (cosine + x * sine)


def atan2(y: Value, x: Value) -> Value:
    a, b = abs(y), abs(x)
    slope = where(equal(a, b), (a > 0).cast(x.dtype), a / b)  # 0 / 0 and inf / inf have angles too.
    return with_sign_of(y, where(is_negative(x), np.pi - atan(slope), atan(slope)))


def polynomial(x: Value, coefficients: Sequence[float]) -> Value:
    """The constant term comes first."""
    total = x * coefficients[-1] + coefficients[-2]
    for coefficient in reversed(coefficients[:-2]):
        total = total * x + coefficient
    return total


def round_half_away(x: Value) -> Value:
    """C's `round`."""
    whole = truncate(x)
    return where(equal(abs(x - whole), 0.5), whole + apply("Sign", x), apply("Round", x))
