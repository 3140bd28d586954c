"""Elementwise arithmetic, arranged so that NumPy runs its fastest loops."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from graphdef.interp.backends.numpy.code import Code, constant
from graphdef.interp.backends.numpy.lowerings.table import lowers
from graphdef.interp.backends.numpy.machine import LONG_ROW
from graphdef.interp.backends.numpy.terms import TracedNode
from graphdef.ir.dtypes import Array

_WIDE_ROW = 2 * LONG_ROW
_MOST_REPEATED_ELEMENTS = 1 << 15

_ON_NUMBERS: dict[str, np.ufunc] = {
    "Abs": np.abs,
    "Add": np.add,
    "AddV2": np.add,
    "Maximum": np.maximum,
    "Minimum": np.minimum,
    "Mul": np.multiply,
    "Neg": np.negative,
    "Sign": np.sign,
    "Square": np.square,
    "Sub": np.subtract,
}
_ON_FLOATS: dict[str, np.ufunc] = {
    "Ceil": np.ceil,
    "Cos": np.cos,
    "Div": np.divide,
    "Exp": np.exp,
    "Expm1": np.expm1,
    "Floor": np.floor,
    "Inv": np.reciprocal,
    "Log": np.log,
    "Log1p": np.log1p,
    "RealDiv": np.divide,
    "Reciprocal": np.reciprocal,
    "Rint": np.rint,
    "Round": np.rint,
    "Sin": np.sin,
    "Sqrt": np.sqrt,
    "Tanh": np.tanh,
}
_PREDICATES: dict[str, np.ufunc] = {
    "Equal": np.equal,
    "Greater": np.greater,
    "GreaterEqual": np.greater_equal,
    "IsFinite": np.isfinite,
    "IsInf": np.isinf,
    "IsNan": np.isnan,
    "Less": np.less,
    "LessEqual": np.less_equal,
    "LogicalAnd": np.logical_and,
    "LogicalNot": np.logical_not,
    "LogicalOr": np.logical_or,
    "NotEqual": np.not_equal,
}
_UFUNCS = _ON_NUMBERS | _ON_FLOATS | _PREDICATES


def apply(site: TracedNode, function: Callable[..., Any], *operands: Array | float, dtype: Any = None) -> Array:
    """A new buffer that holds an elementwise function of the operands. It may come to share memory with one."""
    code = site.code
    arrays = [x if isinstance(x, np.ndarray) else site.number(x) for x in operands]
    out = code.new(np.broadcast_shapes(*[x.shape for x in arrays]), site.dtype if dtype is None else dtype)
    # These two have no vector loop for a scalar operand.
    *arrays, target = _arranged(code, arrays, out, spread_scalars=function in (np.maximum, np.minimum))
    code.emit(function, *arrays, out=target)
    return out


def _arranged(code: Code, operands: Sequence[Array], out: Array, *, spread_scalars: bool) -> list[Array]:
    """The operands and the result as vectors or as long rows, if they allow it. NumPy pays for each row."""
    arrays = [x.reshape(()) if x.size == 1 else x for x in (*operands, out)]
    if not all(x.flags.c_contiguous for x in arrays):
        return [*arrays[:-1], out]
    smaller = [x for x in arrays if x.size < out.size and (x.ndim or spread_scalars)]
    if not smaller:
        return [x.reshape(-1) if x.ndim else x for x in arrays]
    width = _row_width(smaller[0], out) if len(smaller) == 1 and code.is_constant(smaller[0]) else None
    if width is None:
        return arrays
    row = constant(np.tile(smaller[0].reshape(-1), width // smaller[0].size))
    shape = (width,) if width == out.size else (-1, width)
    return [row if x is smaller[0] else x.reshape(shape) if x.ndim else x for x in arrays]


def _row_width(repeated: Array, out: Array) -> int | None:
    """The length of a long row that holds `repeated` some times, and of which `out` holds a whole number."""
    sizes = repeated.shape[next((axis for axis, size in enumerate(repeated.shape) if size > 1), 0) :]
    if sizes != out.shape[out.ndim - len(sizes) :]:
        return None
    shortest = -(-min(_WIDE_ROW, out.size) // repeated.size) * repeated.size
    return next((n for n in range(shortest, _MOST_REPEATED_ELEMENTS + 1, repeated.size) if out.size % n == 0), None)


@lowers(*_ON_NUMBERS, kinds="fiu")
@lowers(*_ON_FLOATS)
@lowers(*_PREDICATES, kinds="b")
def ufunc(site: TracedNode, *operands: Array) -> Array | None:
    return apply(site, _UFUNCS[site.op], *operands) if site.attrs.get("incompatible_shape_error", True) else None


@lowers("AddN", kinds="fiu")
def add_n(site: TracedNode, *operands: Array) -> Array:
    return functools.reduce(lambda total, x: apply(site, np.add, total, x), operands)


@lowers("BiasAdd", "BiasAddV1", kinds="fiu")
def bias_add(site: TracedNode, x: Array, bias: Array) -> Array:
    return apply(site, np.add, x, per_channel(site, bias, x.ndim))


def per_channel(site: TracedNode, vector: Array, rank: int) -> Array:
    """A vector, shaped to broadcast along the channels of the node's data format."""
    return vector[:, *[None] * (rank - 2)] if site.text("data_format").startswith("NC") else vector


@lowers("FusedBatchNorm", "FusedBatchNormV2", "FusedBatchNormV3")
def batch_norm(site: TracedNode, x: Array, *statistics: Array) -> list[Array] | None:
    if site.attrs["is_training"] or not site.are_constant(*statistics):
        return None
    scale, offset, mean, variance = statistics
    factor = constant(scale / np.sqrt(variance + site.attrs["epsilon"]))
    for function, vector in ((np.subtract, mean), (np.multiply, factor), (np.add, offset)):
        x = apply(site, function, x, per_channel(site, vector, x.ndim))
    reserved = [site.number(0)] if site.op.endswith("V3") else []
    return [x, mean, variance, mean, variance, *reserved]


@lowers("SquaredDifference", kinds="fiu")
def squared_difference(site: TracedNode, x: Array, y: Array) -> Array:
    return apply(site, np.square, apply(site, np.subtract, x, y))


@lowers("Rsqrt")
def rsqrt(site: TracedNode, x: Array) -> Array:
    return apply(site, np.divide, 1, apply(site, np.sqrt, x))


@lowers("Pow")
def small_power(site: TracedNode, x: Array, exponent: Array) -> Array | None:
    if not site.are_constant(exponent) or exponent.ndim or exponent not in (2, 3):
        return None
    square = apply(site, np.square, x)
    return square if exponent == 2 else apply(site, np.multiply, square, x)


@lowers("Cast", kinds="fiu")
def cast(site: TracedNode, x: Array) -> Array | None:
    """TensorFlow has rules of its own for floats that do not fit an integer, and for truncation."""
    if site.attrs["Truncate"] or (x.dtype.kind == "f" and site.dtype.kind != "f"):
        return None
    return x if x.dtype == site.dtype else site.code.copy(x, site.new())


@lowers("Select", "SelectV2", kinds="fiub")
def select(site: TracedNode, condition: Array, then: Array, otherwise: Array) -> Array:
    if site.op == "Select":  # A vector goes with the first axis.
        condition = condition[..., *[None] * (then.ndim - condition.ndim)]
    if math.prod(site.shape) < LONG_ROW:
        return site.code.emit(_where, condition, then, otherwise, out=site.new())
    # `where` branches for each element, and mostly guesses wrong. Arithmetic on the bits does not.
    bits = np.dtype(f"u{site.dtype.itemsize}")
    difference = apply(site, np.bitwise_xor, then.view(bits), otherwise.view(bits), dtype=bits)
    change = apply(site, np.multiply, difference, condition, dtype=bits)
    return apply(site, np.bitwise_xor, change, otherwise.view(bits), dtype=bits).view(site.dtype)


def _where(condition: Array, then: Array, otherwise: Array, *, out: Array) -> None:
    out[...] = np.where(condition, then, otherwise)
