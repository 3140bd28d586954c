"""Convolutions: windows are copied out and multiplied by BLAS, or summed in place by `einsum` if they are depthwise."""

import math
from collections.abc import Sequence

import numpy as np

from graphdef.interp.backends.numpy.code import Code, constant
from graphdef.interp.backends.numpy.lowerings.arrays import padded
from graphdef.interp.backends.numpy.lowerings.products import multiply
from graphdef.interp.backends.numpy.lowerings.table import lowers
from graphdef.interp.backends.numpy.terms import Site
from graphdef.interp.kernels._convolution import blocks
from graphdef.interp.kernels._layout import channels_last, in_format, output_shape, without_leading_slack
from graphdef.interp.kernels._window import Span, sliding
from graphdef.ir.dtypes import Array

_PATCH_BYTES = 8 << 20


@lowers("Conv2D", "Conv3D", "DepthwiseConv2dNative")
def convolution(site: Site, x: Array, filters: Array) -> Array | None:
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
    patches = _windows(code, x, spans)
    if filters.shape[-2] == 1 < x.shape[-1] == filters.shape[-1]:
        _depthwise(code, patches, filters[..., 0, :], out)
    elif filters.shape[-2] == 1 < x.shape[-1]:
        return None
    else:
        _by_patches(code, patches, filters, out)
    return in_format(out, data_format)


def _windows(code: Code, x: Array, spans: Sequence[Span]) -> Array:
    """A view with the axes [batch, *position, *place in the window, channel]."""
    x = code.contiguous(padded(code, x, [(0, 0), *[(span.before, span.after) for span in spans], (0, 0)]))
    batch_step, *steps, _ = x.strides
    moves = [step * span.stride * (span.count > 1) for step, span in zip(steps, spans, strict=True)]
    gaps = [step * span.dilation * (span.window > 1) for step, span in zip(steps, spans, strict=True)]
    shape = (len(x), *[span.count for span in spans], *[span.window for span in spans], x.shape[-1])
    return np.ndarray(shape, x.dtype, x, 0, (batch_step, *moves, *gaps, x.itemsize))


def _by_patches(code: Code, patches: Array, filters: Array, out: Array) -> None:
    groups, depth = patches.shape[-1] // filters.shape[-2], math.prod(filters.shape[:-1])
    weights = code.reshape(filters, (depth, groups, -1)).swapaxes(0, 1)
    most = out.size if patches.flags.c_contiguous else max(_PATCH_BYTES // (groups * depth * out.itemsize), 1)
    for block in blocks(out.shape[:-1], most):
        part = patches[block]
        part = np.moveaxis(part.reshape(*part.shape[:-1], groups, -1), -2, 0)
        rows = code.contiguous(part).reshape(groups, -1, depth)
        multiply(code, rows, weights, out[block].reshape(-1, groups, weights.shape[-1]).swapaxes(0, 1))


def _depthwise(code: Code, patches: Array, filters: Array, out: Array) -> None:
    rank = filters.ndim - 1
    place, (width, channels) = "ijk"[:rank], out.shape[-2:]
    if patches.strides[rank] == channels * out.itemsize and code.is_constant(filters):
        # With the filter repeated along a row of the image, the innermost loop runs over that whole row.
        patches = np.moveaxis(patches, rank, -2)
        patches = patches.reshape(*patches.shape[:-2], -1)
        filters, out = constant(np.tile(filters, width)), out.reshape(*out.shape[:-2], -1)
    code.emit(np.einsum, f"...{place}c,{place}c->...c", patches, filters, out=out)
