"""Greyscale dilation and its gradients."""

import numpy as np

from graphdef.interp.kernels._common import checked_shape, require, require_rank
from graphdef.interp.kernels._elementwise import working_copy
from graphdef.interp.kernels._extremes import finite_range
from graphdef.interp.kernels._layout import output_shape, require_shape, taps
from graphdef.interp.registry import kernel
from graphdef.ir.dtypes import Array
from graphdef.ir.ops.windows import Span, sliding


@kernel("Dilation2D")
def dilation(x: Array, filters: Array, *, strides: tuple[int, ...], rates: tuple[int, ...], padding: str) -> Array:
    return _dilate(x, filters, strides, rates, padding)[0]


@kernel("Dilation2DBackpropInput", "Dilation2DBackpropFilter")
def dilation_gradient(
    x: Array,
    filters: Array,
    gradient: Array,
    *,
    op: str,
    strides: tuple[int, ...],
    rates: tuple[int, ...],
    padding: str,
) -> Array:
    values, winners, spans = _dilate(x, filters, strides, rates, padding)
    require_shape(gradient, values.shape, "out_backprop")
    for_input = op == "Dilation2DBackpropInput"
    result = np.zeros(x.shape if for_input else filters.shape, x.dtype)
    for number, (place, outputs, inputs) in enumerate(taps(spans)):
        won = np.where(winners[outputs] == number, gradient[outputs], x.dtype.type(0))
        if for_input:
            result[inputs] += won
        else:
            result[place] = working_copy(won).sum(axis=(0, 1, 2))
    return result


def _dilate(
    x: Array, filters: Array, strides: tuple[int, ...], rates: tuple[int, ...], padding: str
) -> tuple[Array, Array, tuple[Span, ...]]:
    """The greatest sum of input and filter in each window, which of the taps first gives it, and the windows."""
    require_rank(x, 4, "the input")
    require_rank(filters, 3, "the filter")
    require(x.shape[3] == filters.shape[2], f"the input has {x.shape[3]} channels, but the filter {filters.shape[2]}")
    spans = sliding(4, strides, padding, dilations=rates).spans(x.shape[1:3], filters.shape[:2])
    best = np.full(checked_shape(output_shape(len(x), spans, x.shape[3]), x.dtype), finite_range(x.dtype)[0], x.dtype)
    winners = np.full(best.shape, -1)
    for number, (place, outputs, inputs) in enumerate(taps(spans)):
        sums = x[inputs] + filters[place]
        better = sums > best[outputs]
        np.copyto(best[outputs], sums, where=better)
        np.copyto(winners[outputs], number, where=better)
    return best, winners, spans
