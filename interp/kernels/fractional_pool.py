"""Pooling with windows of uneven size. Given seeds, the windows are those that TensorFlow picks."""

from typing import Any

import numpy as np

from graphdef.interp.kernels import _philox
from graphdef.interp.kernels._common import require, require_rank, vector, zeros
from graphdef.interp.kernels._layout import require_shape
from graphdef.interp.program import Context
from graphdef.interp.registry import kernel
from graphdef.ir.dtypes import Array


@kernel("FractionalMaxPool", "FractionalAvgPool")
def pool(
    x: Array,
    *,
    pooling_ratio: tuple[float, ...],
    pseudo_random: bool,
    overlapping: bool,
    deterministic: bool,
    seed: int,
    seed2: int,
    op: str,
    context: Context,
) -> list[Array]:
    require_rank(x, 4, "the input")
    require(len(pooling_ratio) == 4 and pooling_ratio[0] == pooling_ratio[3] == 1, "only rows and columns are pooled")
    require(
        all(1 <= ratio <= size for ratio, size in zip(pooling_ratio, x.shape, strict=True)), "a ratio is out of range"
    )
    require(deterministic or not (seed or seed2), "seeds need deterministic=True")
    if not (seed or seed2):
        drawn = context.random().integers(2**63, size=2).tolist()
        seed, seed2 = context.private("seeds", lambda: drawn) if deterministic else drawn
    bounds, block = [], 0
    for size, ratio in zip(x.shape[1:3], pooling_ratio[1:3], strict=True):
        count = int(np.float32(size) / np.float32(ratio))
        bounds.append(_bounds(size, count, pseudo_random, _philox.Philox(seed % 2**64, block, seed2 % 2**64)))
        block += 1 if pseudo_random else -(-count // 4)
    index, inside = _windows(x.shape, bounds, overlapping)
    if op == "FractionalMaxPool":
        return [x[index].max(axis=3), *bounds]
    totals = np.where(inside, x[index], 0).sum(axis=3, dtype=x.dtype)
    return [(totals / inside.sum(axis=3)).astype(x.dtype), *bounds]


def _bounds(size: int, count: int, pseudo_random: bool, stream: _philox.Philox) -> Array:
    """Where each of `count` windows starts, and where the last one ends."""
    least, longer = divmod(size, count)
    if pseudo_random:
        ratio = size / count
        most = min((least + 2) / ratio - 1, (size + 1 - least) / ratio - (count - 1))
        shift = _philox.uniform(stream, 1, np.dtype(np.float64))[0] * most
        return np.array([0, *(np.ceil(ratio * (np.arange(1, count) + shift)) - 1), size], np.int64)
    lengths = [least + 1] * longer + [least] * (count - longer)
    for place, word in enumerate(_philox.full_integers(stream, count - 1, np.dtype(np.uint32)).tolist()):
        other = place + word % (count - place)
        lengths[place], lengths[other] = lengths[other], lengths[place]
    return np.cumsum([0, *lengths], dtype=np.int64)


def _windows(shape: tuple[int, ...], bounds: list[Array], overlapping: bool) -> tuple[Any, Array]:
    """An index that gives [batch, row, column, place in the window, channel], and which places are no repeats."""
    axes = []
    for size, starts in zip(shape[1:3], bounds, strict=True):
        require(starts.ndim == 1 and len(starts) > 1, "a pooling sequence must be a vector of two or more numbers")
        last = np.minimum(starts[1:] - (not overlapping), size - 1)[:, None]
        require(starts[0] >= 0 and (starts[:-1] <= last[:, 0]).all(), "a pooling sequence must rise within the input")
        places = starts[:-1, None] + np.arange((last[:, 0] - starts[:-1]).max() + 1)
        axes.append((np.minimum(places, last), places <= last))
    (rows, row_inside), (columns, column_inside) = axes
    inside = row_inside[:, None, :, None] & column_inside[:, None]
    flat = (1, len(rows), len(columns), -1, 1)
    rows, columns = (each.reshape(flat) for each in np.broadcast_arrays(rows[:, None, :, None], columns[:, None]))
    return (np.arange(shape[0]).reshape(-1, 1, 1, 1, 1), rows, columns, np.arange(shape[3])), inside.reshape(flat)


def _spread(result: Array, index: Any, shares: Array, gradient: Array) -> Array:
    require_shape(gradient, (len(result), *shares.shape[1:3], result.shape[3]), "the gradient")
    np.add.at(result, index, gradient[:, :, :, None] * shares)
    return result


@kernel("FractionalMaxPoolGrad")
def max_pool_gradient(x: Array, y: Array, gradient: Array, *bounds: Array, overlapping: bool) -> Array:
    require_rank(x, 4, "the input")
    index, inside = _windows(x.shape, list(bounds), overlapping)
    winners = x[index].argmax(axis=3, keepdims=True) == np.arange(inside.shape[3])[:, None]
    return _spread(np.zeros_like(x), index, winners, gradient)


@kernel("FractionalAvgPoolGrad")
def average_pool_gradient(shape: Array, gradient: Array, *bounds: Array, overlapping: bool) -> Array:
    result = zeros(vector(shape, "the input's shape"), np.dtype(np.float64))
    require_rank(result, 4, "the input")
    index, inside = _windows(result.shape, list(bounds), overlapping)
    return _spread(result, index, inside / inside.sum(axis=3, keepdims=True), gradient).astype(gradient.dtype)
