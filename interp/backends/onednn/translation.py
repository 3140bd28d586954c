"""TensorFlow's ops as oneDNN's operations.

A translation takes a Site and the node's inputs: a Value for a float32 tensor, and the array itself for sizes and axes.
It gives the first output, or raises Declined or GraphError.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from graphdef.interp.backends.onednn.expressions import Expressions, constant, spatial_sizes
from graphdef.interp.backends.onednn.operations import (
    RELU,
    RELU6,
    Activation,
    Algorithm,
    Declined,
    NativeTensor,
    decline_unless,
    is_tame,
)
from graphdef.ir.dtypes import Array
from graphdef.ir.ops.axes import normalize_axis
from graphdef.ir.ops.einsum import ELLIPSIS, einsum_terms
from graphdef.ir.ops.windows import Span, is_channels_first, sliding, spatial_entries, split_axes


class TranslationSite(NamedTuple):
    build: Expressions
    op: str
    attrs: Mapping[str, Any]

    def channel_axis(self, x: NativeTensor) -> int:
        return 1 if is_channels_first(self.attrs.get("data_format", "NHWC")) else len(x.shape) - 1

    def spans(self, sizes: Sequence[int], window: Sequence[int]) -> tuple[Span, ...]:
        attrs = self.attrs
        geometry = attrs["strides"], attrs["padding"], attrs["data_format"], attrs.get("dilations")
        slide = sliding(len(sizes) + 2, *geometry, attrs.get("explicit_paddings", ()))
        return slide.spans(tuple(sizes), tuple(window))

    def check_rank(self, *images: NativeTensor) -> None:
        decline_unless(all(len(x.shape) == (5 if "3D" in self.op else 4) for x in images), "the rank is wrong")


Translation: TypeAlias = Callable[..., NativeTensor]
TRANSLATIONS: dict[str, Translation] = {}

ACTIVATIONS = {
    "Relu": RELU,
    "Relu6": RELU6,
    "Elu": Activation(Algorithm.ELU, 1.0),
    "Tanh": Activation(Algorithm.TANH),
    "Sigmoid": Activation(Algorithm.LOGISTIC),
    "Neg": Activation(Algorithm.LINEAR, -1.0, -0.0),
    "GeluExact": Activation(Algorithm.GELU_ERF),
    "GeluApproximate": Activation(Algorithm.GELU_TANH),
    "_MklSwish": Activation(Algorithm.SWISH, 1.0),
    "_FusedHardSwish": Activation(Algorithm.HARD_SWISH, 1 / 6, 0.5),
}
_BINARY = {"Add": Algorithm.ADD, "AddV2": Algorithm.ADD, "Sub": Algorithm.SUBTRACT, "Mul": Algorithm.MULTIPLY}


def _translates(*ops: str) -> Callable[[Translation], Translation]:
    def register(function: Translation) -> Translation:
        TRANSLATIONS.update(dict.fromkeys(ops, function))
        return function

    return register


def translate(
    build: Expressions, op: str, attrs: Mapping[str, Any], inputs: Sequence[NativeTensor | Array]
) -> NativeTensor:
    decoded = {name: value.decode(errors="replace") if type(value) is bytes else value for name, value in attrs.items()}
    return TRANSLATIONS[op](TranslationSite(build, op, decoded), *inputs)


@_translates("Conv2D", "Conv3D", "DepthwiseConv2dNative", "_FusedConv2D", "_FusedConv3D", "_FusedDepthwiseConv2dNative")
def _convolution(site: TranslationSite, x: NativeTensor, filters: NativeTensor, *args: NativeTensor) -> NativeTensor:
    site.check_rank(x, filters)
    decline_unless(
        site.attrs.get("filter_format", "HWIO") == "HWIO" and not site.attrs.get("padding_list"), "rare form"
    )
    axis = site.channel_axis(x)
    *window, channels, multiplier = filters.shape
    if "Depthwise" in site.op:
        decline_unless(channels == x.shape[axis], "the channels differ")
        filters = site.build.reshape(filters, (*window, 1, channels * multiplier))
    y = site.build.convolution(x, filters, site.spans(spatial_sizes(x, axis), window), axis)
    return _fused_steps(site, y, args)


@_translates("Conv2DBackpropInput")
def _transposed_convolution(
    site: TranslationSite, sizes: Array, filters: NativeTensor, x: NativeTensor
) -> NativeTensor:
    site.check_rank(x, filters)
    decline_unless(sizes.shape == (4,), "the shape is not given in full")
    batch, spatial, channels = split_axes(sizes.tolist(), site.attrs["data_format"])
    decline_unless((batch, channels) == (x.shape[0], filters.shape[2]), "it is grouped")
    return site.build.transposed_convolution(x, filters, site.spans(spatial, filters.shape[:2]), site.channel_axis(x))


@_translates("MatMul", "_FusedMatMul")
def _matmul(site: TranslationSite, a: NativeTensor, b: NativeTensor, *args: NativeTensor) -> NativeTensor:
    decline_unless(len(a.shape) == len(b.shape) == 2, "the rank is wrong")
    product = site.build.matmul(_flipped(site, a, "transpose_a"), _flipped(site, b, "transpose_b"))
    return _fused_steps(site, product, args)


@_translates("BatchMatMul", "BatchMatMulV2", "BatchMatMulV3")
def _batch_matmul(site: TranslationSite, x: NativeTensor, y: NativeTensor) -> NativeTensor:
    decline_unless(isinstance(x, NativeTensor) and isinstance(y, NativeTensor), "it casts its operands")
    decline_unless(site.op != "BatchMatMul" or x.shape[:-2] == y.shape[:-2], "the batches differ")
    return site.build.matmul(_flipped(site, x, "adj_x"), _flipped(site, y, "adj_y"))


def _flipped(site: TranslationSite, x: NativeTensor, flag: str) -> NativeTensor:
    rank = len(x.shape)
    return site.build.transpose(x, (*range(rank - 2), rank - 1, rank - 2)) if site.attrs[flag] else x


def _fused_steps(site: TranslationSite, y: NativeTensor, args: Sequence[NativeTensor]) -> NativeTensor:
    """What a `_Fused` op does after its product."""
    steps = [name.decode(errors="replace") for name in site.attrs.get("fused_ops", ())]
    decline_unless(bool(steps) == site.op.startswith("_Fused"), "fused_ops is empty")
    decline_unless(sum(name in ("BiasAdd", *_BINARY) for name in steps) == len(args), "the args do not fit")
    operands = iter(args)
    for name in steps:
        if name == "BiasAdd":
            y = _bias_add(site, y, next(operands))
        elif name in ("Add", "Mul"):
            y = site.build.binary(_BINARY[name], y, next(operands))
        else:
            y = site.build.activate(y, _activation(name, site.attrs["leakyrelu_alpha"]))
    return y


def _activation(name: str, slope: float) -> Activation:
    decline_unless(name == "LeakyRelu" or name in ACTIVATIONS, "oneDNN lacks the activation")
    decline_unless(name != "LeakyRelu" or slope > 0, "oneDNN would give zeros another sign")
    return ACTIVATIONS.get(name) or Activation(Algorithm.RELU, slope)


@_translates("Einsum")
def _einsum(site: TranslationSite, *operands: NativeTensor) -> NativeTensor:
    """The equations that are a batched product of matrices, once the axes are in order."""
    decline_unless(len(operands) == 2 and ELLIPSIS not in site.attrs["equation"], "form")
    (left, right), wanted = einsum_terms(site.attrs["equation"], 2)
    terms = left, right, wanted
    decline_unless(all(len(set(term)) == len(term) for term in terms), "it takes a diagonal")
    decline_unless(all("".join(terms).count(label) > 1 for label in "".join(terms)), "it sums one operand")
    decline_unless([len(x.shape) for x in operands] == [len(left), len(right)], "the rank is wrong")
    pairs = set(zip(left + right, operands[0].shape + operands[1].shape, strict=True))
    sizes = dict(pairs)
    decline_unless(len(sizes) == len(pairs), "the sizes differ")
    batch = [label for label in wanted if label in left and label in right]
    rows, columns = ([label for label in wanted if label not in other] for other in (right, left))
    inner = [label for label in left if label not in wanted]

    def matrices(x: NativeTensor, term: str, *groups: list[str]) -> NativeTensor:
        x = site.build.transpose(x, [term.index(label) for group in (batch, *groups) for label in group])
        return site.build.reshape(x, [*x.shape[: len(batch)], *(math.prod(map(sizes.__getitem__, g)) for g in groups)])

    product = site.build.matmul(matrices(operands[0], left, rows, inner), matrices(operands[1], right, inner, columns))
    made = batch + rows + columns
    product = site.build.reshape(product, [sizes[label] for label in made])
    return site.build.transpose(product, [made.index(label) for label in wanted])


@_translates("MaxPool", "MaxPool3D", "AvgPool", "AvgPool3D")
def _pool(site: TranslationSite, x: NativeTensor) -> NativeTensor:
    site.check_rank(x)
    axis = site.channel_axis(x)
    window = spatial_entries(site.attrs["ksize"], site.attrs["data_format"], len(x.shape), "ksize")
    algorithm = Algorithm.MAX_POOL if site.op.startswith("Max") else Algorithm.AVERAGE_POOL
    return site.build.pool(x, algorithm, site.spans(spatial_sizes(x, axis), window), axis)


@_translates("Mean")
def _global_average(site: TranslationSite, x: NativeTensor, axes: Array) -> NativeTensor:
    decline_unless(len(x.shape) == 4 and axes.shape == (2,), "it is not over an image")
    reduced = sorted(normalize_axis(axis, 4) for axis in axes.tolist())
    decline_unless(reduced in ([1, 2], [2, 3]), "it is not over an image")
    channel_axis = 3 if reduced == [1, 2] else 1
    spans = [Span(size, size, 1, 1, 0, 0, 1) for size in spatial_sizes(x, channel_axis)]
    y = site.build.pool(x, Algorithm.AVERAGE_POOL, spans, channel_axis)
    return y if site.attrs["keep_dims"] else site.build.reshape(y, (x.shape[0], x.shape[channel_axis]))


@_translates("Softmax")  # oneDNN's LogSoftmax can give a logarithm above zero.
def _softmax(site: TranslationSite, x: NativeTensor) -> NativeTensor:
    return site.build.softmax(x)


@_translates("FusedBatchNorm", "FusedBatchNormV2", "FusedBatchNormV3")
def _batch_norm(site: TranslationSite, x: NativeTensor, *statistics: NativeTensor) -> NativeTensor:
    decline_unless(not site.attrs["is_training"] and len(x.shape) == len(site.attrs["data_format"]), "rare form")
    return site.build.batch_norm(x, statistics, site.channel_axis(x), site.attrs["epsilon"])


@_translates("_MklLayerNorm")
def _layer_norm(site: TranslationSite, x: NativeTensor, scale: NativeTensor, offset: NativeTensor) -> NativeTensor:
    return site.build.layer_norm(x, scale, offset, site.attrs["epsilon"])


@_translates("Relu", "Relu6", "LeakyRelu", "Elu", "Tanh", "Sigmoid", "Neg", "_MklSwish")
def _unary(site: TranslationSite, x: NativeTensor) -> NativeTensor:
    return site.build.activate(x, _activation(site.op, site.attrs.get("alpha", 0.0)))


@_translates(*_BINARY)
def _binary(site: TranslationSite, x: NativeTensor, y: NativeTensor) -> NativeTensor:
    return site.build.binary(_BINARY[site.op], x, y)


@_translates("RealDiv")
def _divide_by_number(site: TranslationSite, x: NativeTensor, y: NativeTensor) -> NativeTensor:
    if y.size > 1 or y.constant is None or not y.constant.item():
        raise Declined("it may divide by zero")
    reciprocal = np.asarray(np.reciprocal(y.constant))
    decline_unless(is_tame(reciprocal), "it may overflow")
    # Only a power of two has a reciprocal that gives the same results: 41 * (1 / 41) is less than 1.
    if abs(math.frexp(y.constant.item())[0]) == 0.5:
        return site.build.binary(Algorithm.MULTIPLY, x, constant(reciprocal))
    return site.build.binary(Algorithm.DIVIDE, x, y)


@_translates("BiasAdd")
def _bias_add(site: TranslationSite, x: NativeTensor, bias: NativeTensor) -> NativeTensor:
    axis = site.channel_axis(x)
    decline_unless(len(x.shape) >= 2 and bias.shape == (x.shape[axis],), "the sizes differ")
    return site.build.binary(Algorithm.ADD, x, site.build.reshape(bias, bias.shape + (1,) * len(x.shape[axis + 1 :])))


@_translates("ConcatV2")
def _concat(site: TranslationSite, *inputs: Any) -> NativeTensor:
    *parts, axis = inputs
    return site.build.concat(parts, normalize_axis(axis.item(), len(parts[0].shape)))


@_translates("Pad")
def _pad(site: TranslationSite, x: NativeTensor, pads: Array) -> NativeTensor:
    return site.build.pad(x, [(before, after) for before, after in pads.tolist()])


@_translates("StridedSlice")
def _subsample(site: TranslationSite, x: NativeTensor, begin: Array, end: Array, steps: Array) -> NativeTensor:
    """Every few pixels of an image, which is a pooling with a window of one."""
    masks = [site.attrs[f"{name}_mask"] for name in ("begin", "end", "ellipsis", "new_axis", "shrink_axis")]
    decline_unless(masks == [15, 15, 0, 0, 0] and isinstance(x, NativeTensor) and len(x.shape) == 4, "rare form")
    decline_unless(steps.shape == (4,) and steps[0] == steps[3] == steps.min() == 1, "it skips more than pixels")
    spans = sliding(4, tuple(steps.tolist()), "VALID", "NHWC").spans(x.shape[1:3], (1, 1))
    return site.build.pool(x, Algorithm.MAX_POOL, spans, 3)


@_translates("Transpose")
def _transpose(site: TranslationSite, x: NativeTensor, order: Array) -> NativeTensor:
    return site.build.transpose(x, order.tolist())


@_translates("Reshape")
def _reshape(site: TranslationSite, x: NativeTensor, shape: Array) -> NativeTensor:
    sizes = shape.ravel().tolist()
    return site.build.reshape(x, [x.size // -math.prod(sizes) if size == -1 else size for size in sizes])


@_translates("ExpandDims")
def _expand_dims(site: TranslationSite, x: NativeTensor, axis: Array) -> NativeTensor:
    at = normalize_axis(axis.item(), len(x.shape) + 1)
    return site.build.reshape(x, (*x.shape[:at], 1, *x.shape[at:]))


@_translates("Squeeze")
def _squeeze(site: TranslationSite, x: NativeTensor) -> NativeTensor:
    gone = {normalize_axis(axis, len(x.shape)) for axis in site.attrs["squeeze_dims"]} or range(len(x.shape))
    return site.build.reshape(x, [size for axis, size in enumerate(x.shape) if size > 1 or axis not in gone])


@_translates("Identity", "StopGradient")
def _identity(site: TranslationSite, x: NativeTensor) -> NativeTensor:
    return x
