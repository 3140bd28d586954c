"""Pooling, one axis at a time."""

import math
from collections.abc import Sequence

import numpy as np
from attrs import evolve

from graphdef.interp.backends.numpy.code import constant
from graphdef.interp.backends.numpy.lowerings.elementwise import apply
from graphdef.interp.backends.numpy.lowerings.table import lowers
from graphdef.interp.backends.numpy.terms import TracedNode
from graphdef.interp.kernels._layout import channels_last, in_format
from graphdef.interp.kernels.pool import pool_spans, window_counts
from graphdef.ir.dtypes import Array
from graphdef.ir.ops.windows import Span, split_axes

_MOST_TAPS = 64
_SHORT_ROW = 128
_MOST_WASTED_WINDOWS = 3


@lowers("MaxPool", "AvgPool")
def pool(site: TracedNode, x: Array) -> Array | None:
    attrs, data_format = site.attrs, site.text("data_format")
    if split_axes(attrs["ksize"], data_format)[2] > 1 or max(attrs["ksize"]) > _MOST_TAPS:
        return None
    x, explicit = channels_last(x, data_format, 4), attrs.get("explicit_paddings", ())
    spans = pool_spans(x.shape, attrs["ksize"], attrs["strides"], site.text("padding"), data_format, explicit)
    if site.op == "AvgPool":
        sums = _reduce_windows(site, np.add, x, spans, 0)
        return in_format(apply(site, np.divide, sums, constant(window_counts(spans), x.dtype)), data_format)
    # TensorFlow passes over NaN, and never goes below the lowest finite value.
    return in_format(_reduce_windows(site, np.fmax, x, spans, float(np.finfo(x.dtype).min)), data_format)


def _reduce_windows(site: TracedNode, combine: np.ufunc, x: Array, spans: Sequence[Span], initial: float) -> Array:
    for axis, span in enumerate(spans, start=1):
        if span.stride == 1 or math.prod(x.shape[axis + 1 :]) >= _SHORT_ROW or span.stride > _MOST_WASTED_WINDOWS:
            x = _reduce_axis(site, combine, x, axis, span, initial)
            continue
        # Windows at every position make long rows, which is faster even though most are thrown away.
        dense = evolve(span, stride=1, count=(span.count - 1) * span.stride + 1)
        everywhere = _reduce_axis(site, combine, x, axis, dense, initial)
        x = site.code.contiguous(everywhere[(slice(None),) * axis + (slice(None, None, span.stride),)])
    return x


def _reduce_axis(site: TracedNode, combine: np.ufunc, x: Array, axis: int, span: Span, initial: float) -> Array:
    out, whole = site.new((*x.shape[:axis], span.count, *x.shape[axis + 1 :])), (slice(None),) * axis
    site.code.copy(site.number(initial), out)
    for _, outputs, inputs in span.taps():
        site.code.emit(combine, out[*whole, outputs], x[*whole, inputs], out=out[*whole, outputs])
    return out
