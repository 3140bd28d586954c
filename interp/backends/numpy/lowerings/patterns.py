"""Lowerings of several nodes at once. Each looks back from the last node, and what it bypasses is dropped later."""

import numpy as np

from graphdef.interp.backends.numpy.code import constant
from graphdef.interp.backends.numpy.lowerings import activations
from graphdef.interp.backends.numpy.lowerings.elementwise import apply
from graphdef.interp.backends.numpy.lowerings.products import multiply
from graphdef.interp.backends.numpy.lowerings.table import lowers
from graphdef.interp.backends.numpy.machine import LONG_ROW
from graphdef.interp.backends.numpy.terms import Term, TracedNode
from graphdef.interp.backends.tails import is_tail_hidden
from graphdef.ir.dtypes import Array
from graphdef.ir.ops.formulas import FORMULAS, Formula, NoFormulaError, X, activation_of
from graphdef.ir.ops.traits import ADDITIONS, SPLITS

_MOST_STEPS = 10
_MOST_WEIGHTS_TO_COPY = 1 << 15


def maker(term: Term, *ops: str) -> TracedNode | None:
    """The node behind a term, if it has one of these ops and nothing else reads the term."""
    return term.site if term.site is not None and term.site.op in ops and term.readers == 1 else None


def _scalar(term: Term) -> float | None:
    return float(term.sample) if term.is_constant and not term.sample.ndim else None


def _is_factor(site: TracedNode) -> bool:
    """Of sums, only 1 + erf counts. Others may cancel, and then a polynomial does not tell what rounding does."""
    if site.op in ADDITIONS:
        return any(_scalar(term) == 1 and maker(other, "Erf") for term, other in (site.inputs, site.inputs[::-1]))
    return site.op in ("Mul", "Neg", "RealDiv", "Erf", "Erfc", "Sigmoid")


@lowers("Mul", pattern=True)
def gated_activation(site: TracedNode, *_: Array) -> Array | None:
    """GELU and swish."""
    sites, sources = [site], set[Term]()
    for term in (term for each in sites for term in each.inputs if _scalar(term) is None):
        if term.site is not None and term.readers == 1 and len(sites) < _MOST_STEPS and _is_factor(term.site):
            sites.append(term.site)
        else:
            sources.add(term)
    x = sources.pop() if len(sources) == 1 else None
    if x is None or x.array is None or not any(each.op.startswith(("Erf", "Sigmoid")) for each in sites):
        return None
    is_precise = any(each.op == "Erfc" for each in sites)
    if is_precise and not is_tail_hidden(site.code.origin.scope.graph, site.step.node, site.shape):
        return None

    def formula(step: TracedNode) -> Formula:
        operands = (
            X if t is x else formula(t.site) if t.site and t.site in sites else float(t.sample) for t in step.inputs
        )
        return FORMULAS[step.op](*map(Formula.of, operands))

    try:
        name = activation_of(formula(site), rtol=2 * float(np.finfo(site.dtype).eps))
    except NoFormulaError:
        return None
    if name == "_MklSwish":
        return apply(site, np.divide, x.array, activations.one_plus_exp_of_negated(site, x.array))
    return activations.gelu(site, x.array) if name == "GeluExact" and site.dtype == np.float32 else None


@lowers("BiasAdd", pattern=True)
def small_dense_layer(site: TracedNode, _: Array, bias: Array) -> Array | None:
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
def gates(site: TracedNode, x: Array) -> Array | None:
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
