"""Biases, softmax and losses."""

from graphdef.ir.node import Node
from graphdef.ir.refs import Ref
from graphdef.passes.batching.batching_rules._common import (
    into_channels,
    on_folded_batch,
    on_leading_axes,
    out_of_channels,
    row_dim,
    with_row_rank,
)
from graphdef.passes.batching.builder import BatchBuilder
from graphdef.passes.batching.operand import Operand
from graphdef.passes.batching.registry import batching_rule


@batching_rule("Softmax", "LogSoftmax")
def softmax(build: BatchBuilder, node: Node, x: Operand) -> Ref:
    return on_leading_axes(build, node, [x], axes=1)


@batching_rule("BiasAdd", "BiasAddV1")
def bias_add(
    build: BatchBuilder, node: Node, x: Operand, bias: Operand, *, data_format: str = "NHWC"
) -> Ref | list[Ref]:
    channels_last = data_format == "NHWC"
    if not bias.batched:
        return (
            on_leading_axes(build, node, [x], [bias], axes=1)
            if channels_last
            else on_folded_batch(build, node, [x], [bias])
        )
    axis = -1 if channels_last else 1
    result = build.like(node, into_channels(build, x, axis), build.fold(bias))
    return out_of_channels(build, result, axis, row_dim(build, x, axis))


@batching_rule("BiasAddGrad")
def bias_gradient(build: BatchBuilder, node: Node, gradient: Operand, *, data_format: str) -> Ref:
    build.require_axes(gradient, 2)
    rank = build.rank(gradient.ref)
    axes = (
        build.range(1, build.calc("Sub", rank, 1)) if data_format == "NHWC" else build.vector(1, build.range(3, rank))
    )
    return build.op("Sum", gradient.ref, axes)


@batching_rule("L2Loss")
def l2_loss(build: BatchBuilder, node: Node, x: Operand) -> Ref:
    halved_squares = build.op("Mul", build.op("Square", x.ref), 0.5)
    return build.op("Sum", halved_squares, build.range(1, build.rank(x.ref)))


@batching_rule("SoftmaxCrossEntropyWithLogits")
def cross_entropy(build: BatchBuilder, node: Node, features: Operand, labels: Operand) -> list[Ref]:
    if not features.fact.same_shape(labels.fact):
        shape = build.op("BroadcastArgs", build.row_shape(features), build.row_shape(labels))
        whole = build.vector(build.size, shape)
        spread = (build.op("BroadcastTo", with_row_rank(build, x, 2), whole) for x in (features, labels))
        features, labels = (Operand(ref, batched=True) for ref in spread)
    return on_folded_batch(build, node, [features, labels])


@batching_rule("SparseSoftmaxCrossEntropyWithLogits")
def sparse_cross_entropy(build: BatchBuilder, node: Node, features: Operand, labels: Operand) -> list[Ref]:
    return on_folded_batch(build, node, [features, labels])
