"""Convolutions and their gradients, with the channels last and any number of spatial axes.

A filter has the axes [*window, input channels of one group, output channels]. Arguments are checked by the callers.
"""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from graphdef.interp.kernels._common import zeros
from graphdef.interp.kernels._layout import Index, output_shape, taps, windows
from graphdef.ir.dtypes import Array
from graphdef.ir.ops.windows import Span

# The most that is spent on copies of windows at a time, unless a single window is larger.
SCRATCH_BYTES = 4 << 20


def correlate(x: Array, filters: Array, spans: Sequence[Span]) -> Array:
    result = zeros(output_shape(len(x), spans, filters.shape[-1]), x.dtype)
    if result.size == 0 or x.size == 0 or filters.size == 0:
        return result
    groups = x.shape[-1] // filters.shape[-2]
    if groups > 1 and filters.shape[-2] == 1:
        return _correlate_depthwise(x, filters, spans, result)
    weights = _by_group(filters, groups)
    for block, patches in _patch_blocks(x, spans, groups):
        np.matmul(patches, weights, out=_by_group(result[block], groups))
    return result


def input_gradient(shape: Sequence[int], filters: Array, gradient: Array, spans: Sequence[Span]) -> Array:
    result = zeros(shape, gradient.dtype)
    if result.size == 0 or gradient.size == 0:
        return result
    groups = shape[-1] // filters.shape[-2]
    rows = _by_group(gradient, groups)
    for place, outputs, inputs in taps(spans):
        shares = rows @ _by_group(filters[place], groups).swapaxes(1, 2)
        result[inputs] += shares.swapaxes(0, 1).reshape(*gradient.shape[:-1], -1)[outputs]
    return result


def filter_gradient(x: Array, shape: Sequence[int], gradient: Array, spans: Sequence[Span]) -> Array:
    result = zeros(shape, x.dtype)
    if result.size == 0 or x.size == 0 or gradient.size == 0:
        return result
    groups = x.shape[-1] // shape[-2]
    weights = _by_group(result, groups)
    for block, patches in _patch_blocks(x, spans, groups):
        weights += patches.swapaxes(1, 2) @ _by_group(gradient[block], groups)
    return result


def _correlate_depthwise(x: Array, filters: Array, spans: Sequence[Span], result: Array) -> Array:
    """With one channel to a group the matrices would be too thin to pay for copying the windows."""
    multiplier = filters.shape[-1] // x.shape[-1]
    patches = windows(x if multiplier == 1 else x.repeat(multiplier, axis=-1), spans)
    place = "ijk"[: len(spans)]
    np.einsum(f"...{place}c,{place}c->...c", patches, filters[..., 0, :], out=result)
    return result


def _by_group(x: Array, groups: int) -> Array:
    """A view of a C-ordered array as one matrix for each group of its channels."""
    return x.reshape(-1, groups, x.shape[-1] // groups).swapaxes(0, 1)


def _patch_blocks(x: Array, spans: Sequence[Span], groups: int) -> Iterator[tuple[Index, Array]]:
    """Parts of the output, each with its windows as [group, position, element]."""
    patches = windows(x, spans)
    positions = patches.shape[: len(spans) + 1]
    elements = patches.size // math.prod(positions)
    for block in blocks(positions, max(SCRATCH_BYTES // (elements * x.itemsize), 1)):
        part = patches[block]
        if groups > 1:
            part = np.moveaxis(part.reshape(*part.shape[:-1], groups, -1), -2, 0)
        yield block, np.ascontiguousarray(part).reshape(groups, -1, elements // groups)


def blocks(shape: tuple[int, ...], most: int) -> Iterator[Index]:
    """Indices of consecutive parts of an array, of at most that many elements each."""
    if math.prod(shape) <= most:
        yield ()
        return
    axis = next(axis for axis in range(len(shape)) if math.prod(shape[axis + 1 :]) <= most)
    step = most // math.prod(shape[axis + 1 :])
    for outer in np.ndindex(shape[:axis]):
        for start in range(0, shape[axis], step):
            yield (*outer, slice(start, start + step))
