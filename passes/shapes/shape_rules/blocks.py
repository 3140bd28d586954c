"""Ops that move blocks between the spatial axes and the batch or the channels."""

from graphdef.ir.ops.windows import join_axes, split_axes
from graphdef.passes.shapes.facts import Fact
from graphdef.passes.shapes.registry import shape_rule
from graphdef.passes.shapes.shape_rules._common import Result, at_least, pairs_of, with_rank
from graphdef.passes.shapes.sizes import Sizes, add, divide_evenly, multiply, product, subtract, total, unknown_sizes


def _space_to_batch(sizes: Sizes, blocks: Sizes, paddings: Fact) -> Sizes:
    pairs = pairs_of(paddings, len(blocks), "paddings")
    padded = map(add, sizes[1:], map(total, pairs))
    counts = [divide_evenly(size, block, "a padded size") for size, block in zip(padded, blocks, strict=True)]
    return (multiply(sizes[0], product(blocks)), *counts, *sizes[len(blocks) + 1 :])


def _batch_to_space(sizes: Sizes, blocks: Sizes, crops: Fact) -> Sizes:
    pairs = pairs_of(crops, len(blocks), "crops")
    spatial = map(subtract, map(multiply, sizes[1:], blocks), map(total, pairs))
    return (divide_evenly(sizes[0], product(blocks), "the batch size"), *spatial, *sizes[len(blocks) + 1 :])


@shape_rule("SpaceToBatchND", "BatchToSpaceND")
def move_blocks(x: Fact, block_shape: Fact, margins: Fact, *, op: str) -> Result:
    blocks = block_shape.items
    sizes = None if blocks is None else at_least(x, len(blocks) + 1)
    if sizes is None or blocks is None:
        return unknown_sizes(x.rank)
    return (_space_to_batch if op == "SpaceToBatchND" else _batch_to_space)(sizes, blocks, margins)


@shape_rule("SpaceToBatch", "BatchToSpace")
def move_squares(x: Fact, margins: Fact, *, block_size: int, op: str) -> Result:
    move = _space_to_batch if op == "SpaceToBatch" else _batch_to_space
    return move(with_rank(x, 4), (block_size, block_size), margins)


@shape_rule("SpaceToDepth", "DepthToSpace")
def move_depth(x: Fact, *, block_size: int, data_format: str, op: str) -> Result:
    is_packed = data_format == "NCHW_VECT_C"
    layout = "NCHW" if is_packed else data_format
    batch, spatial, depth = split_axes(with_rank(x, 5 if is_packed else 4)[:4], layout)
    if op == "SpaceToDepth":
        spatial = tuple([divide_evenly(size, block_size, "a spatial size") for size in spatial])
        depth = multiply(depth, block_size**2)
    else:
        spatial = tuple([multiply(size, block_size) for size in spatial])
        depth = divide_evenly(depth, block_size**2, "the depth")
    return (*join_axes(batch, spatial, depth, layout), *[4] * is_packed)
