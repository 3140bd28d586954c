"""Ops that move blocks between the spatial axes and the batch or the channels."""

import math

import numpy as np

from graphdef.interp.kernels._common import require, require_rank, vector
from graphdef.interp.kernels.array import pad, padding_pairs
from graphdef.interp.registry import kernel
from graphdef.ir.dtypes import Array
from graphdef.ir.errors import GraphError


def _block_sizes(block_shape: Array, x: Array) -> list[int]:
    blocks = vector(block_shape, "block_shape")
    require(len(blocks) < x.ndim, "the input must have a batch axis, and an axis for each block size")
    require(all(block > 0 for block in blocks), "block sizes must be positive")
    return blocks


def _divided(size: int, parts: int, what: str) -> int:
    if size % parts:
        raise GraphError(f"{what} is {size}, which is not a multiple of {parts}")
    return size // parts


@kernel("SpaceToBatchND")
def space_to_batch_nd(x: Array, block_shape: Array, paddings: Array) -> Array:
    blocks = _block_sizes(block_shape, x)
    rank = len(blocks)
    batch, rest = x.shape[0], x.shape[rank + 1 :]
    x = pad(x, np.array([[0, 0], *padding_pairs(paddings, rank), *[[0, 0]] * len(rest)]))
    counts = [_divided(size, block, "a padded size") for size, block in zip(x.shape[1:], blocks, strict=False)]
    # Each spatial axis splits into [count, block], and the block axes move in front of the batch.
    split = [size for pair in zip(counts, blocks, strict=True) for size in pair]
    x = np.moveaxis(x.reshape(batch, *split, *rest), range(2, 2 * rank + 1, 2), range(rank))
    return x.reshape(batch * math.prod(blocks), *counts, *rest)


@kernel("BatchToSpaceND")
def batch_to_space_nd(x: Array, block_shape: Array, crops: Array) -> Array:
    blocks = _block_sizes(block_shape, x)
    rank = len(blocks)
    pairs = padding_pairs(crops, rank, "crops")
    batch = _divided(x.shape[0], math.prod(blocks), "the batch size")
    sizes = [count * block for count, block in zip(x.shape[1:], blocks, strict=False)]
    require(all(sum(pair) <= size for pair, size in zip(pairs, sizes, strict=True)), "the crops exceed the result")
    woven = np.moveaxis(x.reshape(*blocks, batch, *x.shape[1:]), range(rank), range(2, 2 * rank + 1, 2))
    kept = [slice(before, size - after) for size, (before, after) in zip(sizes, pairs, strict=True)]
    return woven.reshape(batch, *sizes, *x.shape[rank + 1 :])[(slice(None), *kept)]


@kernel("SpaceToBatch")
def space_to_batch(x: Array, paddings: Array, *, block_size: int) -> Array:
    require_rank(x, 4, "the input")
    return space_to_batch_nd(x, np.array([block_size, block_size]), paddings)


@kernel("BatchToSpace")
def batch_to_space(x: Array, crops: Array, *, block_size: int) -> Array:
    require_rank(x, 4, "the input")
    return batch_to_space_nd(x, np.array([block_size, block_size]), crops)


def _to_nhwc(x: Array, data_format: str) -> Array:
    if data_format == "NCHW_VECT_C":
        require(x.ndim == 5 and x.shape[4] == 4, "the input must have rank 5, and a last axis of size 4")
        batch, groups, height, width, _ = x.shape
        return x.transpose(0, 2, 3, 1, 4).reshape(batch, height, width, groups * 4)
    require_rank(x, 4, "the input")
    return x.transpose(0, 2, 3, 1) if data_format == "NCHW" else x


def _from_nhwc(x: Array, data_format: str) -> Array:
    if data_format == "NCHW_VECT_C":
        return x.reshape(*x.shape[:3], _divided(x.shape[3], 4, "the result's depth"), 4).transpose(0, 3, 1, 2, 4)
    return x.transpose(0, 3, 1, 2) if data_format == "NCHW" else x


@kernel("SpaceToDepth")
def space_to_depth(x: Array, *, block_size: int, data_format: str) -> Array:
    x = _to_nhwc(x, data_format)
    batch, height, width, depth = x.shape
    rows, columns = _divided(height, block_size, "the height"), _divided(width, block_size, "the width")
    x = x.reshape(batch, rows, block_size, columns, block_size, depth).swapaxes(2, 3)
    return _from_nhwc(x.reshape(batch, rows, columns, block_size**2 * depth), data_format)


@kernel("DepthToSpace")
def depth_to_space(x: Array, *, block_size: int, data_format: str) -> Array:
    x = _to_nhwc(x, data_format)
    batch, rows, columns, _ = x.shape
    depth = _divided(x.shape[3], block_size**2, "the depth")
    x = x.reshape(batch, rows, columns, block_size, block_size, depth).swapaxes(2, 3)
    return _from_nhwc(x.reshape(batch, rows * block_size, columns * block_size, depth), data_format)
