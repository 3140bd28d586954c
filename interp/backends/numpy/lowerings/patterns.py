"""Lowerings of several nodes at once. Each looks back from the last node, and what it bypasses is dropped later."""

import math

import numpy as np

from graphdef.interp.backends.numpy.code import constant
from graphdef.interp.backends.numpy.lowerings import activations
from graphdef.interp.backends.numpy.lowerings.elementwise import apply
from graphdef.interp.backends.numpy.lowerings.products import multiply
from graphdef.interp.backends.numpy.lowerings.table import lowers
from graphdef.interp.backends.numpy.machine import LONG_ROW
from graphdef.interp.backends.numpy.terms import Site, Term
from graphdef.ir.dtypes import Array
from graphdef.ir.ops.traits import SPLITS

_MOST_FACTORS = 4
_MOST_WEIGHTS_TO_COPY = 1 << 15


def maker(term: Term, *ops: str) -> Site | None:
    """The node behind a term, if it has one of these ops and nothing else reads the term."""
    return term.site if term.site is not None and term.site.op in ops and term.readers == 1 else None


def _scalar(term: Term) -> float | None:
    return float(term.sample) if term.is_constant and not term.sample.ndim else None


def _factors(term: Term) -> tuple[float, list[Term]]:
    """A term as a number times other terms."""
    scale, found, pending = 1.0, [], [term]
    for _ in range(2 * _MOST_FACTORS):
        if not pending:
            break
        factor = pending.pop()
        site, number = maker(factor, "Mul", "Neg", "RealDiv"), _scalar(factor)
        if number is not None:
            scale *= number
        elif site is not None and site.op == "Mul":
            pending += site.inputs
        elif site is not None and (divisor := -1 if site.op == "Neg" else _scalar(site.inputs[1])):
            scale /= divisor
            pending.append(site.inputs[0])
        else:
            found.append(factor)
    return scale, found + pending


def _doubled_normal_distribution_of(term: Term) -> Term | None:
    """The x for which a term is erfc(-x / sqrt(2)) or 1 + erf(x / sqrt(2))."""
    site, slope = maker(term, "Erfc"), -math.sqrt(0.5)
    if total := maker(term, "Add", "AddV2"):
        others = [each for each in total.inputs if _scalar(each) != 1]
        site, slope = maker(others[0], "Erf") if len(others) == 1 else None, math.sqrt(0.5)
    if site is None:
        return None
    scale, factors = _factors(site.inputs[0])
    return factors[0] if len(factors) == 1 and math.isclose(scale, slope, rel_tol=2e-7) else None


@lowers("Mul", pattern=True)
def gelu(site: Site, *_: Array) -> Array | None:
    (first_scale, first), (second_scale, second) = map(_factors, site.inputs)
    if site.dtype != np.float32 or first_scale * second_scale != 0.5 or len(first + second) != 2:
        return None
    for x, other in (first + second, (first + second)[::-1]):
        if x.array is not None and _doubled_normal_distribution_of(other) is x:
            return activations.gelu(site, x.array)
    return None


@lowers("Mul", pattern=True)
def swish(site: Site, *_: Array) -> Array | None:
    for x, other in (site.inputs, site.inputs[::-1]):
        gate = maker(other, "Sigmoid")
        if gate is not None and gate.inputs[0] is x and x.array is not None:
            return apply(site, np.divide, x.array, activations.one_plus_exp_of_negated(site, x.array))
    return None


@lowers("BiasAdd", pattern=True)
def small_dense_layer(site: Site, _: Array, bias: Array) -> Array | None:
    """On one short row, calls cost more than arithmetic. With a 1 after the row, the bias is a row of weights."""
    product = maker(site.inputs[0], "MatMul")
    if product is None or product.attrs["transpose_a"] or product.attrs["transpose_b"] or site.shape[0] > 1:
        return None
    x, weights = product.arrays
    if not site.are_constant(weights, bias) or weights.size > _MOST_WEIGHTS_TO_COPY or not weights.size:
        return None
    longer = site.code.new_ones((1, x.size + 1), x.dtype)
    site.code.copy(x, longer[:, :-1])
    return multiply(site.code, longer, constant(np.vstack([weights, bias])), site.new())


@lowers("Sigmoid", pattern=True)
def gates(site: Site, x: Array) -> Array | None:
    """The gates of a recurrent cell are short parts of one tensor, so calls cost more than elements."""
    split = site.inputs[0].site
    if split is None or split.op not in SPLITS:
        return None
    whole = split.arrays[1 if split.op == "Split" else 0]
    if whole.size > LONG_ROW or not whole.flags.c_contiguous:
        return None
    if "Sigmoid" not in split.shared:
        split.shared["Sigmoid"] = activations.sigmoid(site, whole)
    return np.ndarray(x.shape, x.dtype, split.shared["Sigmoid"], x.ctypes.data - whole.ctypes.data, x.strides)
