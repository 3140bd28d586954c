"""Convolutions: windows are copied out and multiplied by BLAS, or summed in place by `einsum` if they are depthwise."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.lib.stride_tricks import as_strided

from graphdef.interp.backends.numpy.code import Code
from graphdef.interp.backends.numpy.lowerings.arrays import padded
from graphdef.interp.backends.numpy.lowerings.products import multiply
from graphdef.interp.backends.numpy.lowerings.table import lowers
from graphdef.interp.backends.numpy.terms import TracedNode
from graphdef.interp.kernels._convolution import blocks
from graphdef.interp.kernels._layout import channels_last, in_format, output_shape, without_leading_slack
from graphdef.ir.dtypes import Array
from graphdef.ir.ops.windows import Span, sliding

_PATCH_BYTES = 2 << 20


@lowers("Conv2D", "Conv3D", "DepthwiseConv2dNative")
def convolution(site: TracedNode, x: Array, filters: Array) -> Array | None:
    if site.are_constant(x) or not filters.size:
        return None
    code, attrs, data_format = site.code, site.attrs, site.text("data_format")
    explicit = attrs.get("explicit_paddings", ())
    slide = sliding(x.ndim, attrs["strides"], site.text("padding"), data_format, attrs["dilations"], explicit)
    x = channels_last(x, data_format, x.ndim)
    if x.ndim == 5:
        x = without_leading_slack(x, filters.shape[:3], slide)
    if site.op == "DepthwiseConv2dNative":
        filters = code.reshape(filters, (*filters.shape[:2], 1, -1))
    spans = slide.spans(x.shape[1:-1], filters.shape[:-2])
    out = site.new(output_shape(len(x), spans, filters.shape[-1]))
    if filters.shape[-2] == 1 < x.shape[-1]:
        multiplier = filters.shape[-1] // x.shape[-1]
        if multiplier > 1:
            x = code.copy(x[..., None], site.new((*x.shape, multiplier))).reshape(*x.shape[:-1], -1)
        _depthwise(code, _padded(code, x, spans), spans, filters[..., 0, :], out)
    else:
        _by_patches(code, _windows(_padded(code, x, spans), spans), filters, out)
    return in_format(out, data_format)


def _padded(code: Code, x: Array, spans: Sequence[Span]) -> Array:
    return code.contiguous(padded(code, x, [(0, 0), *[(span.before, span.after) for span in spans], (0, 0)]))


def _windows(x: Array, spans: Sequence[Span]) -> Array:
    """A view with the axes [batch, *position, *place in the window, channel]."""
    batch_step, *steps, _ = x.strides
    shape = (len(x), *[span.count for span in spans], *[span.window for span in spans], x.shape[-1])
    return as_strided(x, shape, (batch_step, *_steps(steps, spans), x.itemsize))


def _steps(strides: Sequence[int], spans: Sequence[Span]) -> list[int]:
    """The strides from window to window, and then those within one. One that is never taken may be too large."""
    pairs = list(zip(strides, spans, strict=True))
    moves = [stride * span.stride * (span.count > 1) for stride, span in pairs]
    return moves + [stride * span.dilation * (span.window > 1) for stride, span in pairs]


def _by_patches(code: Code, patches: Array, filters: Array, out: Array) -> None:
    groups, depth = patches.shape[-1] // filters.shape[-2], math.prod(filters.shape[:-1])
    weights = code.reshape(filters, (depth, groups, -1)).swapaxes(0, 1)
    most = out.size if patches.flags.c_contiguous else max(_PATCH_BYTES // (groups * depth * out.itemsize), 1)
    for block in blocks(out.shape[:-1], most):
        part = patches[block]
        part = np.moveaxis(part.reshape(*part.shape[:-1], groups, -1), -2, 0)
        rows = code.contiguous(part).reshape(groups, -1, depth)
        multiply(code, rows, weights, out[block].reshape(-1, groups, weights.shape[-1]).swapaxes(0, 1))


def _depthwise(code: Code, x: Array, spans: Sequence[Span], filters: Array, out: Array) -> None:
    """With the filter repeated along a row of the image, the innermost loop of `einsum` runs over that whole row."""
    *leading, last = spans
    rows = _shifted_rows(code, x, last)
    shape = (len(x), *[span.count for span in leading], *[span.window for span in leading], *rows.shape[-2:])
    patches = as_strided(rows, shape, (rows.strides[0], *_steps(rows.strides[1:-2], leading), *rows.strides[-2:]))
    *window, channels = filters.shape
    repeated = code.reshape(np.broadcast_to(filters[..., None, :], (*window, last.count, channels)), (*window, -1))
    place = "ijk"[: len(spans)]
    code.emit(np.einsum, f"...{place}x,{place}x->...x", patches, repeated, out=out.reshape(*out.shape[:-2], -1))


def _shifted_rows(code: Code, x: Array, span: Span) -> Array:
    """For each row of `x` and each place in the window, all that falls on that place, as one vector."""
    *outer, step, _ = x.strides
    move, gap = _steps([step], [span])
    rows = as_strided(x, (*x.shape[:-2], span.window, span.count, x.shape[-1]), (*outer, gap, move, x.itemsize))
    return code.reshape(rows, (*rows.shape[:-2], -1))
