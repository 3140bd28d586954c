"""Floats for Z3, as IEEE 754 has them or as TensorFlow does, which flushes subnormal numbers to zero."""

import math
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
import z3

from graphdef.ir.dtypes import DType

Formula: TypeAlias = Any

# The bits of the exponent, and those of the significand with its hidden one.
FORMATS = {DType.float16: (5, 11), DType.bfloat16: (8, 8), DType.float32: (8, 24), DType.float64: (11, 53)}


class Floats:
    """The floats of one dtype. With `flushes`, no value is ever subnormal.

    Sums, products and quotients are put in a normal form, in which Z3 need not compare two multipliers bit by bit.
    """

    def __init__(self, context: Any, dtype: DType, flushes: bool) -> None:
        self.dtype, self._context = dtype, context
        self.sort = z3.FPSort(*FORMATS[dtype], context)
        self._nearest = z3.RNE(context)
        # TensorFlow computes on float16 in float32, where none of its values is subnormal.
        self._flushes = flushes and dtype is not DType.float16
        self._least_normal = 2.0 ** (2 - 2 ** (FORMATS[dtype][0] - 1))
        self._known: dict[int, tuple[float, Formula]] = {}

    def constant(self, value: float) -> Formula:
        if self._flushes and abs(value) < self._least_normal:
            value = math.copysign(0.0, value)
        with np.errstate(all="ignore"):
            array = np.asarray(value, self.dtype.numpy)
        bits = z3.BitVecVal(int.from_bytes(array.tobytes(), "little"), 8 * array.itemsize, self._context)
        formula = z3.simplify(z3.fpBVToFP(bits, self.sort, self._context))
        self._known[formula.get_id()] = float(array), formula
        return formula

    def from_bits(self, bits: Formula) -> Formula:
        return self._flushed(z3.fpBVToFP(bits, self.sort, self._context))

    def from_float(self, x: Formula) -> Formula:
        exponent, precision = x.sort().ebits(), self.sort.sbits()
        if self._flushes and exponent > self.sort.ebits():
            return self._narrowed(self._converted(x, z3.FPSort(exponent, precision, self._context)))
        return self._converted(x, self.sort)

    def from_integer(self, x: Formula, is_signed: bool) -> Formula:
        return (z3.fpSignedToFP if is_signed else z3.fpUnsignedToFP)(self._nearest, x, self.sort, self._context)

    def negative(self, x: Formula) -> Formula:
        if (value := self._value(x)) is not None:
            return self.constant(-value)
        return x.arg(0) if z3.is_app_of(x, z3.Z3_OP_FPA_NEG) else z3.fpNeg(x, self._context)

    def add(self, x: Formula, y: Formula) -> Formula:
        x, y = sorted([x, y], key=lambda each: each.get_id())
        return self._flushed(z3.fpAdd(self._nearest, x, y, self._context))  # A subnormal sum is exact.

    def subtract(self, x: Formula, y: Formula) -> Formula:
        return self.add(x, self.negative(y))

    def multiply(self, x: Formula, y: Formula) -> Formula:
        (x, x_is_negated), (y, y_is_negated) = self._without_sign(x), self._without_sign(y)
        x, y = sorted([x, y], key=lambda each: (self._value(each) is not None, each.get_id()))
        factor = self._value(y)
        product = x if factor == 1 else self.add(x, x) if factor == 2 else self._rounded(z3.fpMul, x, y)
        return product if x_is_negated == y_is_negated else self.negative(product)

    def divide(self, x: Formula, y: Formula) -> Formula:
        divisor, least = self._value(y), self._least_normal
        if divisor is not None and abs(math.frexp(divisor)[0]) == 0.5 and least <= abs(divisor) <= 1 / least:
            return self.multiply(x, self.constant(1 / divisor))
        (x, x_is_negated), (y, y_is_negated) = self._without_sign(x), self._without_sign(y)
        quotient = self._rounded(z3.fpDiv, x, y)
        return quotient if x_is_negated == y_is_negated else self.negative(quotient)

    def _value(self, x: Formula) -> float | None:
        return self._known.get(x.get_id(), (None,))[0]

    def _without_sign(self, x: Formula) -> tuple[Formula, bool]:
        is_negated = z3.is_app_of(x, z3.Z3_OP_FPA_NEG) or math.copysign(1, self._value(x) or 1) < 0
        return (self.negative(x) if is_negated else x), is_negated

    def _rounded(self, operation: Callable[..., Formula], x: Formula, y: Formula) -> Formula:
        if not self._flushes:
            return operation(self._nearest, x, y, self._context)
        # The processor rounds as if the exponent had no bound, and then flushes. It computes bfloat16 in float32.
        wide = z3.FPSort(self.sort.ebits() + 2, max(self.sort.sbits(), 24), self._context)
        return self._narrowed(operation(self._nearest, *(self._converted(v, wide) for v in (x, y)), self._context))

    def _narrowed(self, x: Formula) -> Formula:
        least = self._converted(self.constant(self._least_normal), x.sort())
        is_tiny = z3.fpLT(z3.fpAbs(x, self._context), least, self._context)
        return z3.If(is_tiny, self._zero_like(x), self._converted(x, self.sort))

    def _converted(self, x: Formula, sort: Any) -> Formula:
        return z3.fpFPToFP(self._nearest, x, sort, self._context)

    def _flushed(self, x: Formula) -> Formula:
        return z3.If(z3.fpIsSubnormal(x, self._context), self._zero_like(x), x) if self._flushes else x

    def _zero_like(self, x: Formula) -> Formula:
        return z3.If(z3.fpIsNegative(x, self._context), self.constant(-0.0), self.constant(0.0))
