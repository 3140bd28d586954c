"""Elementwise functions of one tensor."""

import numpy as np
from cases._numbers import COMPLEX, FLOATS, INTEGERS, NUMBERS, SIGNED, WIDE_FLOATS, array, edges, sample
from recording import op

ANALYTIC = "Acos Acosh Asin Asinh Atan Atanh Cos Cosh Exp Expm1 Inv Log Log1p Reciprocal Rsqrt Sigmoid Sin Sinh Sqrt"
DTYPES = {
    f"{ANALYTIC} Tan Tanh": FLOATS + COMPLEX,
    "Ceil Floor Erf Erfc IsFinite IsInf IsNan": FLOATS,
    "Digamma Lgamma BesselI0 BesselI0e BesselI1 BesselI1e": ["float16", *WIDE_FLOATS],
    "Erfinv Ndtri Rint": WIDE_FLOATS,
    "Round": [*FLOATS, "int32", "int64"],
    "Abs": FLOATS + SIGNED,
    "Neg Sign": FLOATS + SIGNED + COMPLEX,
    "Square": NUMBERS,
    "Invert PopulationCount": INTEGERS,
    "Conj": COMPLEX,
}


def inputs(dtype):
    if dtype in COMPLEX:  # Away from the poles and branch cuts, where libraries differ.
        return array([0.5 + 0.5j, 1.5 - 2j, -0.25 + 3j, -3 - 0.125j, 1e-3 + 1e-4j], dtype)
    return np.concatenate([edges(dtype), sample([8], dtype)])


def cases():
    for names, dtypes in DTYPES.items():
        for name in names.split():
            yield from (op(name, inputs(dtype)) for dtype in dtypes)
            yield op(name, inputs(dtypes[-1])[3])
            yield op(name, sample([0, 2], dtypes[-1]))
    for real, dtype in zip(WIDE_FLOATS, COMPLEX, strict=True):
        for name in ("Real", "Imag", "Angle", "ComplexAbs"):
            yield op(name, edges(dtype), Tout=real)
            yield op(name, edges(dtype)[4], Tout=real)
    yield from wide_ranges()
    yield op("LogicalNot", np.array([True, False]))
    for names in (["Abs", "Sqrt", "Neg", "Tanh"], ["Relu6", "Square"], ["Exp", "MatMul"], []):
        yield op("_UnaryOpsComposition", sample([5]), op_names=names)


def wide_ranges():
    sizes = np.geomspace(1e-6, 600, 40)
    for dtype in WIDE_FLOATS:
        for name in ("Erf", "Erfc", "Lgamma", "Digamma", "BesselI0e", "BesselI1e", "Sigmoid", "Tanh"):
            yield op(name, array([sizes, -sizes], dtype))
        tails = np.geomspace(1e-7, 0.5, 20)
        yield op("Ndtri", array([tails**4, tails, 1 - tails], dtype))
        yield op("Erfinv", array([tails, 0.999 - tails, tails - 0.999], dtype))
