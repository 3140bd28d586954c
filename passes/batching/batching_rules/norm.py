"""Normalisation. Where each row has statistics or weights of its own, the rows become channels."""

from collections.abc import Sequence

from graphdef.ir.node import Node
from graphdef.ir.ops import traits
from graphdef.ir.refs import Ref
from graphdef.passes.batching.batching_rules._common import into_channels, on_folded_batch, out_of_channels, row_dim
from graphdef.passes.batching.builder import BatchBuilder
from graphdef.passes.batching.operand import Operand
from graphdef.passes.batching.registry import batching_rule


@batching_rule("LRN", "LRNGrad")
def local_response_norm(build: BatchBuilder, node: Node, *images: Operand) -> list[Ref]:
    return on_folded_batch(build, node, images)


@batching_rule("BatchNormWithGlobalNormalization")
def global_batch_norm(build: BatchBuilder, node: Node, x: Operand, *vectors: Operand) -> list[Ref]:
    return on_folded_batch(build, node, [x], vectors)


@batching_rule(traits.FUSED_BATCH_NORMS)
def batch_norm(
    build: BatchBuilder, node: Node, x: Operand, *vectors: Operand, data_format: str, is_training: bool
) -> list[Ref | Operand]:
    if not is_training and not any(vector.batched for vector in vectors):
        y, *statistics = build.outputs(build.like(node, build.fold(x), *(vector.ref for vector in vectors)))
        return [build.unfold(y, x), *_shared(statistics)]
    axis = _channel_axis(data_format)
    results = build.outputs(build.like(node, into_channels(build, x, axis), *map(build.fold, vectors)))
    return [*_by_row(build, x, axis, results[:5]), *_shared(results[5:])]


@batching_rule("FusedBatchNormGrad", "FusedBatchNormGradV2", "FusedBatchNormGradV3")
def batch_norm_gradient(
    build: BatchBuilder, node: Node, gradient: Operand, x: Operand, *others: Operand, data_format: str
) -> list[Ref | Operand]:
    axis = _channel_axis(data_format)
    images = [into_channels(build, each, axis) for each in (gradient, x)]
    # The CPU kernel does not look at the third reserved space.
    results = build.outputs(build.like(node, *images, *map(build.fold, others[:3]), *(each.ref for each in others[3:])))
    # TensorFlow gives an empty gradient of rank 5 a shape of rank 4.
    for_images = results[0] if x.rank == 4 else build.reshape(results[0], build.shape(images[1]))
    return [*_by_row(build, x, axis, [for_images, *results[1:3]]), *_shared(results[3:])]


def _channel_axis(data_format: str) -> int:
    return 1 if data_format.startswith("NC") else -1


def _by_row(build: BatchBuilder, x: Operand, axis: int, results: Sequence[Ref]) -> list[Ref]:
    channels = row_dim(build, x, axis)
    vectors = [build.reshape_rows(ref, channels) for ref in results[1:]]
    return [out_of_channels(build, results[0], axis, channels), *vectors]


def _shared(refs: Sequence[Ref]) -> list[Operand]:
    return [Operand(ref, batched=False) for ref in refs]
