"""What elementwise ops compute, as formulas for Z3: IEEE floats, bit vectors and Booleans.

An op without an encoding is an uninterpreted function, of which Z3 knows only that equal operands give equal results.
So is a result that TensorFlow leaves open, such as the integer that NaN is cast to.
"""

import operator
from collections.abc import Callable, Hashable
from typing import Any

import numpy as np
import z3

from graphdef.ir.dtypes import DType
from graphdef.testing.proving.floats import FORMATS, Floats, Formula
from graphdef.testing.proving.terms import Expression, has_encoding

_ORDERS = {"Less": operator.lt, "LessEqual": operator.le, "Greater": operator.gt, "GreaterEqual": operator.ge}
_WRAPPING: dict[str, Callable[..., Formula]] = {
    "AddV2": operator.add,
    "Sub": operator.sub,
    "Mul": operator.mul,
    "Neg": operator.neg,
    "Square": lambda x: x * x,
    "SquaredDifference": lambda x, y: (x - y) * (x - y),
    "Invert": operator.invert,
    "BitwiseAnd": operator.and_,
    "BitwiseOr": operator.or_,
    "BitwiseXor": operator.xor,
    "Equal": operator.eq,
    "NotEqual": operator.ne,
}
_LOGICAL = {
    "LogicalNot": z3.Not,
    "LogicalAnd": z3.And,
    "LogicalOr": z3.Or,
    "Equal": operator.eq,
    "NotEqual": operator.ne,
}
_ROUNDINGS = {"Floor": z3.RTN, "Ceil": z3.RTP, "Rint": z3.RNE, "Round": z3.RNE}


class Encoder:
    """`facts` hold for the formulas made so far. `is_open` tells whether any of them has an uninterpreted part."""

    def __init__(self, context: Any, flushes: bool) -> None:
        self._context = context
        self._floats = {dtype: Floats(context, dtype, flushes) for dtype in FORMATS}
        self._applications: dict[Hashable, list[tuple[list[Formula], Formula]]] = {}
        self._count = 0
        self.facts: list[Formula] = []
        self.is_open = False

    def variable(self, dtype: DType) -> tuple[Formula, Formula]:
        """Any value, and the bits that it is made of. A type without an encoding has as many values as 32 bits do."""
        self._count += 1
        width = 1 if dtype is DType.bool else 8 * dtype.numpy.itemsize if has_encoding(dtype) else 32
        bits = z3.BitVec(f"v{self._count}", width, self._context)
        return (
            bits == 1 if dtype is DType.bool else self._floats[dtype].from_bits(bits) if dtype in FORMATS else bits
        ), bits

    def constant(self, bits: Any, dtype: DType) -> Formula:
        if not has_encoding(dtype):
            return self._uninterpreted((dtype, bits), [], dtype)
        value = np.frombuffer(bits, dtype.numpy)[0]
        if dtype in FORMATS:
            with np.errstate(invalid="ignore"):
                return self._floats[dtype].constant(float(value))
        return z3.BoolVal(bool(value), self._context) if dtype is DType.bool else self._integer(int(value), dtype)

    def apply(self, term: Expression, given: DType, args: list[Formula]) -> Formula:
        """`given` is the dtype of the last operand."""
        attrs: dict[str, Any] = dict(term.detail)  # type: ignore[call-overload]
        if term.op == "SelectV2":
            result = z3.If(*args)
        elif term.op == "Cast":
            result = self._cast(args[0], given, term.dtype, attrs["Truncate"])
        elif term.op == "Bitcast":
            result = self._bitcast(args[0], given, term.dtype)
        elif given in FORMATS:
            result = self._on_floats(term.op, self._floats[given], attrs, *args)
        elif given.is_integer:
            result = self._on_integers(term.op, given, *args)
        else:
            result = _LOGICAL[term.op](*args) if term.op in _LOGICAL else None
        return self._uninterpreted((term[:3], given, len(args)), args, term.dtype) if result is None else result

    def _uninterpreted(self, function: Hashable, args: list[Formula], dtype: DType) -> Formula:
        self.is_open = True
        earlier = self._applications.setdefault(function, [])
        for others, known in earlier:
            if all(map(z3.eq, args, others)):
                return known
        result = self.variable(dtype)[0]
        self.facts += [z3.Implies(z3.And(*map(same, args, others)), same(result, known)) for others, known in earlier]
        earlier.append((args, result))
        return result

    def _integer(self, value: int, dtype: DType) -> Formula:
        return z3.BitVecVal(value, 8 * dtype.numpy.itemsize, self._context)

    def _on_integers(self, op: str, dtype: DType, x: Formula, y: Formula = None) -> Formula:
        if op in _WRAPPING:
            return _WRAPPING[op](x) if y is None else _WRAPPING[op](x, y)
        is_signed, zero = dtype.numpy.kind == "i", self._integer(0, dtype)
        less = operator.lt if is_signed else z3.ULT
        match op:
            case "Less" | "GreaterEqual":
                return less(x, y) == (op == "Less")
            case "Greater" | "LessEqual":
                return less(y, x) == (op == "Greater")
            case "Maximum" | "Minimum":
                return z3.If(less(x, y) == (op == "Minimum"), x, y)
            case "Abs":
                return z3.If(less(x, zero), -x, x)
            case "Sign":
                return z3.If(less(x, zero), zero - 1, z3.If(x == zero, zero, zero + 1))
            case "Round":
                return x
            case "LeftShift" | "RightShift":
                most = self._integer(x.size() - 1, dtype)
                count = z3.If(less(y, zero), zero, z3.If(less(most, y), most, y))
                return x << count if op == "LeftShift" else x >> count if is_signed else z3.LShR(x, count)
            case "Div" | "TruncateDiv" | "FloorDiv" | "Mod" | "TruncateMod" | "FloorMod":
                self.facts.append(y != zero)  # Otherwise the run fails, which is compared apart from the values.
                if not is_signed:
                    return z3.UDiv(x, y) if op.endswith("Div") else z3.URem(x, y)
                quotient, remainder = x / y, z3.SRem(x, y)
                if op.startswith("Floor"):
                    is_above = z3.And(remainder != zero, (remainder < zero) != (y < zero))
                    quotient = z3.If(is_above, quotient - 1, quotient)
                    remainder = z3.If(is_above, remainder + y, remainder)
                return quotient if op.endswith("Div") else remainder
        return None

    def _on_floats(self, op: str, floats: Floats, attrs: dict[str, Any], x: Formula, *rest: Formula) -> Formula:
        context = self._context
        y: Formula = rest[0] if rest else None
        if op in _ORDERS:
            return _ORDERS[op](x, y)
        if op in _ROUNDINGS:
            return z3.fpRoundToIntegral(_ROUNDINGS[op](context), x, context)
        match op:
            case "AddV2":
                return floats.add(x, y)
            case "Sub":
                return floats.subtract(x, y)
            case "Mul" | "Square":
                return floats.multiply(x, x if y is None else y)
            case "RealDiv" | "Div":
                return floats.divide(x, y)
            case "Neg":
                return floats.negative(x)
            case "Abs":
                return z3.fpAbs(x, context)
            case "Equal" | "NotEqual":
                return z3.fpEQ(x, y, context) == (op == "Equal")
            case "IsNan":
                return z3.fpIsNaN(x, context)
            case "IsInf":
                return z3.fpIsInf(x, context)
            case "IsFinite":
                return z3.Not(z3.Or(z3.fpIsNaN(x, context), z3.fpIsInf(x, context)))
            case "Maximum" | "Minimum":
                return self._extreme(op, floats, x, y)
            case "Sign":
                zero = self._some_zero(op, floats, x)
                sign = z3.If(z3.fpIsNegative(x, context), floats.constant(-1), floats.constant(1))
                return z3.If(z3.fpIsNaN(x, context), x, z3.If(z3.fpIsZero(x, context), zero, sign))
        # Of several steps on 16-bit floats, a kernel may round each or only the last.
        return self._in_steps(op, floats, attrs, x, y) if floats.dtype.numpy.itemsize > 2 else None

    def _in_steps(self, op: str, floats: Floats, attrs: dict[str, Any], x: Formula, y: Formula) -> Formula:
        context, zero = self._context, floats.constant(0)
        match op:
            case "SquaredDifference":
                return floats.multiply(floats.subtract(x, y), floats.subtract(x, y))
            case "Reciprocal" | "Inv" if floats.dtype is DType.float64:  # In float32, TensorFlow may only estimate it.
                return floats.divide(floats.constant(1), x)
            case "FloorDiv" | "TruncateDiv":
                mode = z3.RTN(context) if op == "FloorDiv" else z3.RTZ(context)
                return z3.fpRoundToIntegral(mode, floats.divide(x, y), context)
            case "LeakyRelu":
                return z3.If(x > zero, x, floats.multiply(x, floats.constant(attrs["alpha"])))
            case "DivNoNan" | "MulNoNan":
                result = floats.divide(x, y) if op == "DivNoNan" else floats.multiply(x, y)
                return z3.If(z3.fpIsZero(y, context), zero, result)
        return None

    def _extreme(self, op: str, floats: Floats, x: Formula, y: Formula) -> Formula:
        takes_first = z3.Or(z3.fpIsNaN(x, self._context), x > y if op == "Maximum" else x < y)
        is_tie = z3.And(z3.fpEQ(x, y, self._context), z3.Not(same(x, y)))
        return z3.If(is_tie, self._some_zero(op, floats, x), z3.If(takes_first, x, y))

    def _some_zero(self, op: str, floats: Floats, x: Formula) -> Formula:
        """A zero of either sign, which depends on the sign of `x` alone."""
        is_negative = self._uninterpreted((op, floats.dtype), [z3.fpIsNegative(x, self._context)], DType.bool)
        if op == "Sign":
            is_negative = z3.And(is_negative, z3.fpIsNegative(x, self._context))
        return z3.If(is_negative, floats.constant(-0.0), floats.constant(0))

    def _cast(self, x: Formula, source: DType, target: DType, truncates: bool) -> Formula:
        context = self._context
        if source is target:
            return x
        if target is DType.bool:
            return z3.Not(z3.fpIsZero(x, context)) if source in FORMATS else x != self._integer(0, source)
        if source is DType.bool:
            return z3.If(x, *(self.constant(np.asarray(n, target.numpy).tobytes(), target) for n in (1, 0)))
        if target in FORMATS:
            if truncates and source in FORMATS and FORMATS[source][1] > FORMATS[target][1]:
                return None
            # TensorFlow goes to a 16-bit float by way of float32, and so may round twice.
            middle = self._floats[target if target is DType.float64 else DType.float32]
            if source is not middle.dtype:
                x = middle.from_float(x) if source in FORMATS else middle.from_integer(x, source.numpy.kind == "i")
            return x if middle.dtype is target else self._floats[target].from_float(x)
        width = 8 * target.numpy.itemsize
        if source not in FORMATS:
            extend = z3.SignExt if source.numpy.kind == "i" else z3.ZeroExt
            return z3.Extract(width - 1, 0, x) if width <= x.size() else extend(width - x.size(), x)
        wide, bounds = self._floats[DType.float64], np.iinfo(target.numpy)
        whole = z3.fpRoundToIntegral(z3.RTZ(context), x, context)
        exact = whole if source is DType.float64 else wide.from_float(whole)
        fits = z3.And(exact >= wide.constant(float(bounds.min)), exact < wide.constant(float(bounds.max + 1)))
        convert = z3.fpToSBV if bounds.min else z3.fpToUBV
        result = convert(z3.RTZ(context), whole, z3.BitVecSort(width, context), context)
        return z3.If(fits, result, self._uninterpreted(("Cast", source, target), [x], target))

    def _bitcast(self, x: Formula, source: DType, target: DType) -> Formula:
        if source in FORMATS:
            # To Z3 all NaNs are one, so the bits of this one are those of any.
            self.is_open = True
            nan, bits = self.variable(source)
            self.facts.append(z3.fpIsNaN(nan, self._context))
            x = z3.If(z3.fpIsNaN(x, self._context), bits, z3.fpToIEEEBV(x, self._context))
        return self._floats[target].from_bits(x) if target in FORMATS else x


def same(x: Formula, y: Formula) -> Formula:
    """The same bits, except that one NaN is as good as another."""
    return z3.BoolRef(z3.Z3_mk_eq(x.ctx_ref(), x.as_ast(), y.as_ast()), x.ctx)
