"""Ops that move elements. Most are views, which cost nothing when the code runs."""

import itertools
from collections.abc import Sequence

import numpy as np

from graphdef.interp.backends.numpy.code import Code, constant
from graphdef.interp.backends.numpy.lowerings.table import VIEW_OPS, lowers
from graphdef.interp.backends.numpy.terms import TracedNode
from graphdef.ir.dtypes import Array
from graphdef.ir.ops.traits import RESHAPES

_ANY = "biuf"


@lowers(*RESHAPES, kinds=_ANY)
def reshape(site: TracedNode, x: Array, *geometry: Array) -> Array | None:
    return site.code.reshape(x, site.shape) if site.are_constant(*geometry) else None


@lowers(*VIEW_OPS - RESHAPES, kinds=_ANY)
def view(site: TracedNode, *inputs: Array) -> Sequence[Array] | None:
    """The reference's kernels for these give views, so they can work on the buffer itself."""
    data = 1 if site.op == "Split" else 0
    if not site.are_constant(*inputs[:data], *inputs[data + 1 :]):
        return None
    result = site.step.call(*inputs)
    parts = result if isinstance(result, list) else [result]
    return parts if all(type(part) is np.ndarray and not site.are_constant(part) for part in parts) else None


@lowers("ConcatV2", kinds=_ANY)
def concatenate(site: TracedNode, *inputs: Array) -> Array | None:
    *parts, axis = inputs
    if not site.are_constant(axis):
        return None
    out, along = site.new(), axis.item() % len(site.shape)
    bounds = itertools.pairwise(itertools.accumulate((part.shape[along] for part in parts), initial=0))
    for part, (start, stop) in zip(parts, bounds, strict=True):
        if part.size:
            site.code.copy(part, out[(slice(None),) * along + (slice(start, stop),)])
    return out


@lowers("Pack", kinds=_ANY)
def pack(site: TracedNode, *parts: Array) -> Array:
    out = site.new()
    for index, part in enumerate(parts):
        site.code.copy(part, np.moveaxis(out, site.attrs["axis"], 0)[index, ...])
    return out


@lowers("BroadcastTo", kinds=_ANY)
def broadcast(site: TracedNode, x: Array, shape: Array) -> Array | None:
    return site.code.copy(x, site.new()) if site.are_constant(shape) else None


@lowers("Pad", "PadV2", kinds=_ANY)
def pad(site: TracedNode, x: Array, paddings: Array, value: Array | None = None) -> Array | None:
    return padded(site.code, x, paddings.tolist(), value) if site.are_constant(paddings) else None


def padded(code: Code, x: Array, pairs: Sequence[Sequence[int]], value: Array | None = None) -> Array:
    if not any(map(any, pairs)):
        return x
    inside = [slice(before, before + size) for size, (before, _) in zip(x.shape, pairs, strict=True)]
    out = code.new([part.stop + after for part, (_, after) in zip(inside, pairs, strict=True)], x.dtype)
    code.copy(x, out[*inside])
    for axis, part in enumerate(inside):
        for border in (out[*inside[:axis], : part.start], out[*inside[:axis], part.stop :]):
            if border.size:
                code.copy(constant(0, x.dtype) if value is None else value, border)
    return out
