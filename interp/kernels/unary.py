"""Elementwise functions of one tensor."""

import functools

import numpy as np

from graphdef.interp.kernels import _gamma, _integrals, _special
from graphdef.interp.kernels._common import require
from graphdef.interp.kernels._elementwise import UnaryFunction, multiply, require_inexact, working_copy
from graphdef.interp.registry import KERNELS, kernel
from graphdef.ir.dtypes import Array


def sigmoid(x: Array) -> Array:
    return np.asarray(1 / (1 + np.exp(-x)))


def _erf(x: Array) -> Array:
    if x.itemsize == 4:
        return _special.erf(x)
    return np.where(np.isinf(x * x), np.nan, _special.erf(x))  # TensorFlow's float64 kernel overflows there.


def _bessel_i(order: int, x: Array) -> Array:
    return _special.scaled_bessel_i(order, x) * np.exp(np.abs(x))


# These need no more precision than their own dtype has.
_EXACT: dict[str, UnaryFunction] = {
    "Abs": np.abs,
    "Ceil": np.ceil,
    "Floor": np.floor,
    "Invert": np.invert,
    "IsFinite": np.isfinite,
    "IsInf": np.isinf,
    "IsNan": np.isnan,
    "LogicalNot": np.logical_not,
    "Neg": np.negative,
    "PopulationCount": lambda x: np.bitwise_count(x.view(f"u{x.itemsize}")),
    "Sign": np.sign,
    "Square": lambda x: multiply(x, x),
    "Real": np.real,
    "Imag": np.imag,
}

_APPROXIMATE: dict[str, UnaryFunction] = {
    "Acos": np.arccos,
    "Acosh": np.arccosh,
    "Asin": np.arcsin,
    "Asinh": np.arcsinh,
    "Atan": np.arctan,
    "Atanh": np.arctanh,
    "BesselI0": functools.partial(_bessel_i, 0),
    "BesselI0e": functools.partial(_special.scaled_bessel_i, 0),
    "BesselI1": functools.partial(_bessel_i, 1),
    "BesselI1e": functools.partial(_special.scaled_bessel_i, 1),
    "BesselJ0": functools.partial(_integrals.bessel_j, 0),
    "BesselJ1": functools.partial(_integrals.bessel_j, 1),
    "BesselK0": functools.partial(_integrals.bessel_k, 0),
    "BesselK1": functools.partial(_integrals.bessel_k, 1),
    "BesselK0e": functools.partial(_integrals.scaled_bessel_k, 0),
    "BesselK1e": functools.partial(_integrals.scaled_bessel_k, 1),
    "BesselY0": functools.partial(_integrals.bessel_y, 0),
    "BesselY1": functools.partial(_integrals.bessel_y, 1),
    "Cos": np.cos,
    "Cosh": np.cosh,
    "Dawsn": _integrals.dawson,
    "Digamma": _gamma.digamma,
    "Erf": _erf,
    "Erfc": _special.erfc,
    "Erfinv": _special.erfinv,
    "Exp": np.exp,
    "Expint": _integrals.exponential_integral,
    "Expm1": np.expm1,
    "FresnelCos": lambda x: _integrals.fresnel(x).real,
    "FresnelSin": lambda x: _integrals.fresnel(x).imag,
    "Inv": lambda x: 1 / x,
    "Lgamma": _gamma.lgamma,
    "Log": np.log,
    "Log1p": np.log1p,
    "Ndtri": _special.ndtri,
    "Reciprocal": lambda x: 1 / x,
    "Rsqrt": lambda x: 1 / np.sqrt(x),
    "Sigmoid": sigmoid,
    "Sin": np.sin,
    "Sinh": np.sinh,
    "Spence": _integrals.spence,
    "Sqrt": np.sqrt,
    "Tan": np.tan,
    "Tanh": np.tanh,
}


def _register_exact(op: str, function: UnaryFunction) -> None:
    @kernel(op)
    def apply(x: Array) -> Array:
        return function(x)


def _register_approximate(op: str, function: UnaryFunction) -> None:
    @kernel(op)
    def apply(x: Array) -> Array:
        require_inexact(x)
        return function(working_copy(x)).astype(x.dtype, copy=False)


for _op, _function in _EXACT.items():
    _register_exact(_op, _function)
for _op, _function in _APPROXIMATE.items():
    _register_approximate(_op, _function)


@kernel("Rint", "Round")
def round_half_to_even(x: Array) -> Array:
    return x if x.dtype.kind in "iu" else np.rint(x)


@kernel("Conj")
def conjugate(x: Array) -> Array:
    require(x.dtype.kind == "c", "only complex tensors have a conjugate here, not variants")
    return np.conj(x)


@kernel("ComplexAbs")
def complex_abs(x: Array) -> Array:
    return np.asarray(np.hypot(x.real, x.imag))


@kernel("Angle")
def angle(x: Array) -> Array:
    return np.asarray(np.arctan2(working_copy(x.imag), working_copy(x.real)))


@kernel("_UnaryOpsComposition")
def compose(x: Array, *, op_names: tuple[bytes, ...]) -> Array:
    require(op_names, "op_names is empty")
    for op in (name.decode(errors="replace") for name in op_names):
        composable = op in _EXACT or op in _APPROXIMATE or op in ("Rint", "Round", "Elu", "Relu", "Relu6", "Selu")
        require(composable, f"{op[:80]!r} is not an elementwise op of one tensor")
        x = np.asarray(KERNELS[op](x))
    return x
