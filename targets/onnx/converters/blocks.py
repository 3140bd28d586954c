"""Ops that move blocks between the spatial axes and the batch or the channels."""

from graphdef.ir.ops.windows import channels_to_back
from graphdef.targets.onnx.builder import OnnxBuilder, Value
from graphdef.targets.onnx.converters._common import (
    cut,
    lengths,
    pad,
    product,
    reshape,
    sizes,
)
from graphdef.targets.onnx.converters.array import padding_pairs
from graphdef.targets.onnx.layouts import channels_first, in_format
from graphdef.targets.onnx.registry import converter


def _in_its_layout(x: Value, count: int) -> tuple[Value, int, list[int]]:
    """The tensor to work on, the first of its `count` spatial axes, and the transpose that is then owed."""
    source, perm = x.untransposed()
    return (source, 2, perm) if perm == channels_to_back(count + 2) else (x, 1, list(range(x.rank)))


@converter("SpaceToBatchND")
def space_to_batch_nd(build: OnnxBuilder, x: Value, block_shape: Value, paddings: Value) -> Value:
    blocks = lengths(block_shape)
    count = len(blocks)
    x = pad(x, [(0, 0), *padding_pairs(paddings, count), *[(0, 0)] * (x.rank - count - 1)])
    x, first, owed = _in_its_layout(x, count)
    outer, spatial, rest = sizes(x)[:first], sizes(x)[first:][:count], sizes(x)[first + count :]
    counts = [each // block for each, block in zip(spatial, blocks, strict=True)]
    x = reshape(x, [*outer, *[each for pair in zip(counts, blocks, strict=True) for each in pair], *rest])
    moved = range(first + 1, first + 2 * count, 2)
    x = x.transpose([*moved, *[axis for axis in range(x.rank) if axis not in moved]])
    return reshape(x, [product([outer[0], *blocks]), *outer[1:], *counts, *rest]).transpose(owed)


@converter("BatchToSpaceND")
def batch_to_space_nd(build: OnnxBuilder, x: Value, block_shape: Value, crops: Value) -> Value:
    blocks = lengths(block_shape)
    count = len(blocks)
    x, first, owed = _in_its_layout(x, count)
    batch, *others = sizes(x)
    x = reshape(x, [*blocks, batch // product(blocks), *others])
    woven = [axis for index in range(count) for axis in (count + first + index, index)]
    x = x.transpose([*range(count, count + first), *woven, *range(2 * count + first, x.rank)])
    spatial = list(map(product, zip(others[first - 1 :], blocks, strict=False)))
    x = reshape(x, [batch // product(blocks), *others[: first - 1], *spatial, *others[first - 1 + count :]])
    pairs = padding_pairs(crops, count)
    stops = [each - after for each, (_, after) in zip(spatial, pairs, strict=True)]
    return cut(x, range(first, first + count), [before for before, _ in pairs], stops).transpose(owed)


@converter("SpaceToBatch", "BatchToSpace")
def in_square_blocks(build: OnnxBuilder, x: Value, margins: Value, *, block_size: int, op: str) -> Value:
    convert = space_to_batch_nd if op == "SpaceToBatch" else batch_to_space_nd
    return convert(build, x.with_shape((None,) * 4), build.const([block_size] * 2), margins)


@converter("SpaceToDepth", "DepthToSpace")
def between_space_and_depth(build: OnnxBuilder, x: Value, *, block_size: int, data_format: str, op: str) -> Value:
    x, block = channels_first(x, data_format, 4), block_size
    if x.dtype.is_floating:
        return in_format(build.op(op, x, blocksize=block), data_format)
    batch, depth, height, width = sizes(x)
    if op == "SpaceToDepth":
        x = reshape(x, [batch, depth, height // block, block, width // block, block]).transpose([0, 3, 5, 1, 2, 4])
        return in_format(reshape(x, [batch, depth * block**2, height // block, width // block]), data_format)
    x = reshape(x, [batch, block, block, depth // block**2, height, width]).transpose([0, 3, 4, 1, 5, 2])
    return in_format(reshape(x, [batch, depth // block**2, height * block, width * block]), data_format)
