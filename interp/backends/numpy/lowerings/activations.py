"""Activations, and the error function."""

import math
from collections.abc import Sequence

import numpy as np

from graphdef.interp.backends.numpy.lowerings.elementwise import apply, select
from graphdef.interp.backends.numpy.lowerings.table import lowers
from graphdef.interp.backends.numpy.machine import LONG_ROW
from graphdef.interp.backends.numpy.terms import Term, TracedNode
from graphdef.ir.dtypes import Array

# erf(x) is tanh(x * P(x * x)) to a relative error of 1e-7, by a minimax fit. P keeps growing, so x needs no bound.
_ERF_AS_TANH = (
    1.12837927,
    0.102769055,
    -1.91826971e-4,
    -6.19789518e-4,
    8.76398429e-5,
    -5.66902326e-6,
    1.41893419e-7,
)


@lowers("Relu", "Relu6", kinds="fi")
def relu(site: TracedNode, x: Array) -> Array:
    if site.dtype.kind == "f" and x.size >= 8 * LONG_ROW and _has_no_negative_zero(site.inputs[0]):
        return apply(site, np.ndarray.clip, x, 0, 6 if site.op == "Relu6" else np.inf)
    positive = apply(site, np.maximum, x, 0)
    return apply(site, np.minimum, positive, 6) if site.op == "Relu6" else positive


def _has_no_negative_zero(term: Term, depth: int = 2) -> bool:
    """Clipping is the fastest way to rectify, but it keeps a -0. A sum is -0 only if both of its operands are."""
    if term.is_constant:
        return not np.signbit(term.sample[term.sample == 0]).any()
    if term.site is None or not depth:
        return False
    if term.site.op in ("BiasAdd", "Add", "AddV2"):
        return any(_has_no_negative_zero(operand, depth - 1) for operand in term.site.inputs)
    return False


@lowers("LeakyRelu")
def leaky_relu(site: TracedNode, x: Array) -> Array | None:
    alpha = site.attrs["alpha"]
    return apply(site, np.maximum, x, apply(site, np.multiply, x, alpha)) if 0 < site.number(alpha) <= 1 else None


@lowers("Elu")
def elu(site: TracedNode, x: Array) -> Array:
    return select(site, apply(site, np.less, x, 0, dtype=bool), apply(site, np.expm1, x), x)


@lowers("Sigmoid")
def sigmoid(site: TracedNode, x: Array) -> Array:
    return apply(site, np.reciprocal, one_plus_exp_of_negated(site, x))


def one_plus_exp_of_negated(site: TracedNode, x: Array) -> Array:
    return apply(site, np.add, apply(site, np.exp, apply(site, np.negative, x)), 1)


@lowers("Softplus")
def softplus(site: TracedNode, x: Array) -> Array:
    tail = x
    for function in (np.abs, np.negative, np.exp, np.log1p):
        tail = apply(site, function, tail)
    return apply(site, np.add, apply(site, np.maximum, x, 0), tail)


@lowers("Erf")
def erf(site: TracedNode, x: Array) -> Array | None:
    return apply(site, np.tanh, _odd_polynomial(site, x, _ERF_AS_TANH)) if site.dtype == np.float32 else None


@lowers("Erfc")
def erfc(site: TracedNode, x: Array) -> Array:
    """As an instruction rather than a kernel, it is dropped if it turns out to be part of a GELU."""
    kernel = site.step.call
    return site.code.emit(lambda x, out: np.copyto(out, kernel(x)), x, out=site.new())


def gelu(site: TracedNode, x: Array) -> Array:
    """x * (1 + erf(x / sqrt(2))) / 2, which is x / (1 + 2 ** Q(x)) for an odd polynomial Q.

    As with the first form in float32, the error is about one rounding of x, even where the result is far smaller.
    """
    coefficients = [-2 / math.log(2) * each / math.sqrt(2) ** (2 * n + 1) for n, each in enumerate(_ERF_AS_TANH)]
    odds = apply(site, np.exp2, _odd_polynomial(site, x, coefficients))
    return apply(site, np.divide, x, apply(site, np.add, odds, 1))


def _odd_polynomial(site: TracedNode, x: Array, coefficients: Sequence[float]) -> Array:
    square = apply(site, np.square, x)
    total = apply(site, np.multiply, square, coefficients[-1])
    for coefficient in coefficients[-2:0:-1]:
        total = apply(site, np.multiply, apply(site, np.add, total, coefficient), square)
    return apply(site, np.multiply, apply(site, np.add, total, coefficients[0]), x)
