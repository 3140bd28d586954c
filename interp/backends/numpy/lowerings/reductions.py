"""Reductions, softmax and the moments of a normalisation. Sums go through BLAS, as NumPy pays dearly for each row."""

import functools
import math
from collections.abc import Sequence

import numpy as np

from graphdef.interp.backends.numpy.code import constant
from graphdef.interp.backends.numpy.lowerings.elementwise import apply
from graphdef.interp.backends.numpy.lowerings.patterns import maker
from graphdef.interp.backends.numpy.lowerings.products import multiply
from graphdef.interp.backends.numpy.lowerings.table import lowers
from graphdef.interp.backends.numpy.terms import TracedNode
from graphdef.ir.dtypes import Array

# NumPy adds a longer row in pairs, which rounds less than BLAS does.
_LONGEST_ROW_FOR_BLAS = 1 << 12


def _reduce(site: TracedNode, function: np.ufunc, x: Array, axes: Sequence[int]) -> Array:
    """The result keeps the reduced axes."""
    out = site.new([1 if axis in axes else size for axis, size in enumerate(x.shape)])
    # Given a value to start from, NumPy spends less than half as long on each row.
    initial = {"maximum": -np.inf, "minimum": np.inf, "add": 0}[function.__name__]
    reduce = functools.partial(function.reduce, axis=tuple(axes), keepdims=True, initial=initial)
    return site.code.emit(reduce, site.code.contiguous(x), out=out)


def _sum(site: TracedNode, x: Array, axes: Sequence[int]) -> Array:
    first, last = axes[0], axes[-1]
    count, inner = math.prod(x.shape[first : last + 1]), math.prod(x.shape[last + 1 :])
    if last - first >= len(axes) or count == 1 or (inner == 1 and count > _LONGEST_ROW_FOR_BLAS):
        return _reduce(site, np.add, x, axes)
    code, ones = site.code, constant(np.ones((count, 1), x.dtype))
    out = site.new([1 if axis in axes else size for axis, size in enumerate(x.shape)])
    if inner == 1:
        multiply(code, code.reshape(x, (-1, count)), ones, out.reshape(-1, 1))
    else:
        multiply(code, ones.reshape(1, 1, -1), code.reshape(x, (-1, count, inner)), out.reshape(-1, 1, inner))
    return out


def _sum_of_squares(site: TracedNode, axes: Sequence[int]) -> Array | None:
    """The heart of a layer norm. None unless the input is a square, and its last axis is summed."""
    square = maker(site.inputs[0], "Square", "SquaredDifference")
    if square is None or axes != [len(square.shape) - 1] or square.shape[-1] > _LONGEST_ROW_FOR_BLAS:
        return None
    x = square.arrays[0] if square.op == "Square" else apply(site, np.subtract, *square.arrays)
    x = site.code.contiguous(x)
    return site.code.emit(np.vecdot, x, x, out=site.new(x.shape[:-1]))


@lowers("Sum", "Mean", "Max", "Min")
def reduction(site: TracedNode, x: Array, reduced: Array) -> Array | None:
    if not site.are_constant(reduced):
        return None
    axes = sorted(axis % x.ndim for axis in reduced.ravel().tolist())
    count = math.prod(x.shape[axis] for axis in axes)
    if count == 1:
        return site.code.reshape(x, site.shape)
    if site.op in ("Max", "Min"):
        return _reduce(site, np.maximum if site.op == "Max" else np.minimum, x, axes).reshape(site.shape)
    total = _sum_of_squares(site, axes)
    total = (_sum(site, x, axes) if total is None else total).reshape(site.shape)
    return total if site.op == "Sum" else apply(site, np.divide, total, count)


@lowers("Softmax", "LogSoftmax")
def softmax(site: TracedNode, logits: Array) -> Array:
    axes = [logits.ndim - 1]
    shifted = apply(site, np.subtract, logits, _reduce(site, np.maximum, logits, axes))
    powers = apply(site, np.exp, shifted)
    total = _sum(site, powers, axes)
    if site.op == "Softmax":
        return apply(site, np.divide, powers, total)
    return apply(site, np.subtract, shifted, apply(site, np.log, total))
