"""Elementwise functions of one tensor."""

import math
from collections.abc import Callable

import numpy as np

from graphdef.ir.dtypes import DType
from graphdef.ir.graph import Graph
from graphdef.ir.node import Node
from graphdef.ir.ops.traits import UNARY_ELEMENTWISE
from graphdef.ir.refs import producer
from graphdef.targets.onnx.builder import OnnxBuilder, Value
from graphdef.targets.onnx.conversion import ExportContext
from graphdef.targets.onnx.converters import _special
from graphdef.targets.onnx.converters._common import apply, equal, is_finite, is_nan, where
from graphdef.targets.onnx.converters._complex import complex_of, split, times
from graphdef.targets.onnx.converters._formulas import atan, atan2, exp, expm1, log, log1p, sqrt, with_sign_of
from graphdef.targets.onnx.refusals import require
from graphdef.targets.onnx.registry import CONVERTERS, as_other_op, converter


@converter("Abs", "Ceil", "Cos", "Floor", "Log", "Neg", "Sign", "Sin", "Sqrt", "Tanh")
def namesake(build: OnnxBuilder, x: Value, *, op: str) -> Value:
    return build.op(op, x)


def _single_or(op: str, formula: Callable[[Value], Value]) -> None:
    """ONNX's operator in single precision, and the formula in double."""
    converter(op)(lambda build, x: formula(x) if x.dtype is DType.float64 else build.op(op, x))


def _in_double(op: str, formula: Callable[[Value], Value]) -> None:
    converter(op)(lambda build, x: formula(x.cast(DType.float64)))


def _far_or(x: Value, near: Value) -> Value:
    """An inverse hyperbolic function, whose formula would overflow far from 0."""
    return where(x > 1e9, log(x) + math.log(2), near)


def _asinh(x: Value) -> Value:
    return with_sign_of(x, _far_or(abs(x), log1p(abs(x) + x * x / (1 + sqrt(1 + x * x)))))


def _sinh(x: Value) -> Value:
    half = exp(abs(x) / 2)
    return where(abs(x) > 20, with_sign_of(x, half / 2 * half), (expm1(x) - expm1(-x)) / 2)


_single_or("Acos", lambda x: atan2(sqrt((1 - x) * (1 + x)), x))
_single_or("Acosh", lambda x: _far_or(x, log1p(x - 1 + sqrt(x - 1) * sqrt(x + 1))))
_single_or("Asin", lambda x: atan(x / sqrt((1 - x) * (1 + x))))
_single_or("Asinh", _asinh)
_single_or("Atan", atan)
_single_or("Atanh", lambda x: (log1p(x) - log1p(-x)) / 2)
_single_or("Cosh", lambda x: abs(_sinh(x)) + exp(-abs(x)))
_single_or("Erf", lambda x: where(equal(x * x, np.inf), np.nan, _special.erf(x)))  # TensorFlow's kernel overflows.
_single_or("Sinh", _sinh)
_single_or("Tan", lambda x: apply("Sin", x) / apply("Cos", x))
_in_double("Digamma", _special.digamma)
_in_double("Erfinv", lambda y: _special.erfinv(y, 1 - abs(y)))
_in_double("Lgamma", _special.lgamma)
_in_double("Ndtri", lambda p: math.sqrt(2) * _special.erfinv(2 * p - 1, 2 * apply("Min", p, 1 - p)))
converter("Expm1")(lambda build, x: expm1(x))
converter("Log1p")(lambda build, x: log1p(x))
converter("IsFinite")(lambda build, x: is_finite(x))
converter("IsInf")(lambda build, x: build.op("IsInf", x))
converter("IsNan")(lambda build, x: is_nan(x))
converter("LogicalNot")(lambda build, x: ~x)
converter("Square")(lambda build, x: times(x, x) if x.dtype.is_complex else x * x)
converter("Rsqrt")(lambda build, x: build.op("Reciprocal", sqrt(x)))
converter("Inv", "Reciprocal")(lambda build, x: build.op("Reciprocal", x))


@converter("Sigmoid")
def sigmoid(build: OnnxBuilder, x: Value, *, context: ExportContext | None = None) -> Value:
    """ONNX Runtime's Sigmoid is 0 from about -18 down. That does for a gate, but not for a small probability."""
    if x.dtype is DType.float32 and (context is None or _is_gate(context.graph, context.node)):
        return build.op("Sigmoid", x)
    return build.op("Reciprocal", 1 + exp(-x))


def _is_gate(graph: Graph, node: Node) -> bool:
    """Whether it scales something that the model computes."""
    products = [reader for reader in graph.consumers[node.name] if reader.op == "Mul"]
    return any(all(graph.nodes[producer(ref)].op != "Const" for ref in each.inputs) for each in products)


converter("Real")(lambda build, x: split(x)[0])
converter("Imag")(lambda build, x: split(x)[1])
converter("Angle")(lambda build, x: atan2(*split(x)[::-1]))
converter("Conj")(lambda build, x: complex_of(split(x)[0], -split(x)[1]))


@converter("ComplexAbs")
def magnitude(build: OnnxBuilder, x: Value) -> Value:
    """The squares are scaled, so that they neither overflow nor vanish."""
    a, b = map(abs, split(x))
    high, low = apply("Max", a, b), apply("Min", a, b)
    ratio = where(equal(high, low), 1, low / high)
    return where(equal(a, np.inf) | equal(b, np.inf), np.inf, high * sqrt(1 + ratio * ratio))


@converter("Exp")
def exponential(build: OnnxBuilder, x: Value) -> Value:
    if not x.dtype.is_complex:
        return exp(x)
    real, angle = split(x)
    return complex_of(exp(real) * apply("Cos", angle), where(equal(angle, 0), angle, exp(real) * apply("Sin", angle)))


@converter("Erfc")
def erfc(build: OnnxBuilder, x: Value) -> Value:
    y = _special.erfc(x)
    y.port.operation.stands_for = "Erfc", x.port
    return y


@converter("Invert")
def invert(build: OnnxBuilder, x: Value) -> Value:
    return build.const(~np.zeros((), x.dtype.numpy)) - x


@converter("Rint", "Round")
def round_half_to_even(build: OnnxBuilder, x: Value) -> Value:
    return x if x.dtype.is_integer else build.op("Round", x)


@converter("_UnaryOpsComposition")
def compose(build: OnnxBuilder, x: Value, *, op_names: tuple[str, ...]) -> Value:
    for op in op_names:
        require(op in UNARY_ELEMENTWISE and op in CONVERTERS, f"{op!r:.80} has no converter")
        x = as_other_op(op, x).cast(x.dtype)
    return x
