"""Biases, softmax and losses. Activations are elementwise."""

from graphdef.passes.shapes.facts import Fact
from graphdef.passes.shapes.registry import shape_rule
from graphdef.passes.shapes.shape_rules._common import (
    Result,
    at_least,
    length_of,
    ranked,
    replaced,
    shape_like,
    with_rank,
)
from graphdef.passes.shapes.sizes import broadcast, merge_size


@shape_rule("BiasAdd", "BiasAddV1")
def bias_add(x: Fact, bias: Fact, *, data_format: str = "NHWC") -> Result:
    sizes, length = at_least(x, 2), length_of(bias, "the bias")
    if sizes is None:
        return shape_like(x)
    axis = 1 if data_format == "NCHW" else len(sizes) - 1
    channels = merge_size(sizes[axis], length, "the input's channels and the length of the bias")
    return shape_like(x) if channels == sizes[axis] else replaced(sizes, axis, channels)


@shape_rule("BiasAddGrad")
def bias_add_gradient(gradient: Fact, *, data_format: str) -> Result:
    sizes = at_least(gradient, 2)
    return (None if sizes is None else sizes[1 if data_format == "NCHW" else -1],)


@shape_rule("Softmax", "LogSoftmax")
def softmax(logits: Fact) -> Result:
    at_least(logits, 1, "the logits")
    return shape_like(logits)


@shape_rule("SoftmaxCrossEntropyWithLogits")
def softmax_cross_entropy(logits: Fact, labels: Fact) -> list[Result]:
    sizes = broadcast(ranked(logits, 2), ranked(labels, 2))
    batch, classes = with_rank(Fact(None, sizes).named(), 2, "the logits, broadcast against the labels,")
    return [(batch,), (batch, classes)]


@shape_rule("SparseSoftmaxCrossEntropyWithLogits")
def sparse_softmax_cross_entropy(logits: Fact, labels: Fact) -> list[Result]:
    rows, classes = with_rank(logits, 2, "the logits")
    batch = merge_size(rows, length_of(labels, "the labels"), "the batch sizes of the logits and the labels")
    return [(batch,), (batch, classes)]


@shape_rule("L2Loss")
def l2_loss(x: Fact) -> Result:
    return ()
