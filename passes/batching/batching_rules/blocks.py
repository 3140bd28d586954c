"""Moving blocks of pixels between axes."""

from collections.abc import Sequence

from graphdef.ir.dtypes import DType
from graphdef.ir.node import Node
from graphdef.ir.refs import Ref
from graphdef.passes.batching.batching_rules._common import on_folded_batch, row_dim
from graphdef.passes.batching.builder import BatchBuilder
from graphdef.passes.batching.operand import Operand
from graphdef.passes.batching.registry import batching_rule
from graphdef.passes.batching.shaping import Dim


@batching_rule("SpaceToDepth", "DepthToSpace")
def space_and_depth(build: BatchBuilder, node: Node, x: Operand) -> list[Ref]:
    return on_folded_batch(build, node, [x])


@batching_rule("SpaceToBatch", "SpaceToBatchND")
def space_to_batch(build: BatchBuilder, node: Node, x: Operand, *settings: Operand) -> Ref:
    """The op's own batch axis comes out as [blocks, N], so the rows end up between the two."""
    shared = [setting.shared() for setting in settings]
    result = build.like(node, build.fold(x), *shared)
    blocks, count, rest = _block_count(build, node, shared), row_dim(build, x, 0), build.shape(result, 1)
    by_block = build.reshape(result, blocks, build.size, build.product(count, build.count(result, 1)))
    return build.reshape_rows(build.move_axis(by_block, 1, 0), build.product(blocks, count), rest)


@batching_rule("BatchToSpace", "BatchToSpaceND")
def batch_to_space(build: BatchBuilder, node: Node, x: Operand, *settings: Operand) -> Ref:
    shared = [setting.shared() for setting in settings]
    blocks, total = _block_count(build, node, shared), row_dim(build, x, 0)
    count = build.calc("FloorDiv", total, blocks)
    by_block = build.move_axis(build.reshape_rows(x.ref, blocks, build.product(count, build.count(x.ref, 2))), 0, 1)
    result = build.like(node, build.reshape(by_block, build.product(build.size, total), build.shape(x.ref, 2)), *shared)
    return build.reshape_rows(result, count, build.shape(result, 1))


def _block_count(build: BatchBuilder, node: Node, settings: Sequence[Ref]) -> Dim:
    if node.op.endswith("ND"):
        return build.calc("Prod", build.cast(settings[0], DType.int32), 0)
    return int(node.attrs["block_size"]) ** 2
