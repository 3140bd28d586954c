"""Matrix products, convolutions and what follows them in a network."""

from typing import Any, TypeVar

import numpy as np

from graphdef.ir.dtypes import DType
from graphdef.ir.ops.traits import FUSED_ACTIVATIONS, FUSED_BATCH_NORMS
from graphdef.testing.feeds.values import Flavour
from graphdef.testing.generator.constants import constant
from graphdef.testing.generator.draft import FLOATS, Draft, Drawn, Sizes, require
from graphdef.testing.generator.elementwise import either_way, unary
from graphdef.testing.generator.layout import padded
from graphdef.testing.generator.moves import move, spelled

T = TypeVar("T")

_LAYER_TYPES = (*FLOATS[:6], *FLOATS)
_CONVOLUTIONS = "Conv2D Conv2D DepthwiseConv2dNative"
_BATCH_NORMS = f"FusedBatchNormV3 FusedBatchNormV3 {spelled(FUSED_BATCH_NORMS)}"
_ACTIVATIONS = f"Relu LeakyRelu LeakyRelu {spelled(FUSED_ACTIVATIONS)}"
_TAILS = (
    *("", "bias", "activation", "scale", "scale", "scale scale", "scale bias activation", "bias scale"),
    *("bias activation", "norm", "norm activation") * 3,
    "bias norm activation",
)
_EQUATIONS = ("ij,jk->ik", "ij,kj->ik", "ji,jk->ik", "ij,jk->ki", "bij,bjk->bik", "bij,jk->bik", "ij,ij->i")


def _weights(draft: Draft, dtype: DType, shape: Sizes, flavour: Flavour = Flavour.PLAIN) -> Drawn:
    """Mostly a constant with values that all differ, so that a mix-up of channels shows."""
    if draft.choose.chance(0.05):
        return draft.shaped(dtype, shape)
    if flavour is Flavour.PLAIN and draft.choose.chance(0.08):
        return constant(draft, dtype, shape)
    return draft.const(draft.array(dtype, shape, flavour), dtype)


def _laid_out(layout: str, batch: T, spatial: tuple[T, T], channels: T) -> tuple[T, ...]:
    return (batch, *spatial, channels) if layout == "NHWC" else (batch, channels, *spatial)


def _layout(draft: Draft) -> str:
    return "NCHW" if draft.choose.chance(0.15) else "NHWC"


def _image(draft: Draft, layout: str, dtype: DType | None = None) -> Drawn:
    choose = draft.choose
    images = [value for value in draft.values[-3:] if value.rank == 4 and value.dtype.is_floating]
    if images and not images[-1].is_constant and dtype in (None, images[-1].dtype) and choose.chance(0.4):
        return images[-1]
    shape = _laid_out(layout, choose.pick((1, 2, 3)), (choose.between(4, 6), choose.between(4, 6)), draft.fixed_size())
    return draft.fresh(dtype or choose.pick(_LAYER_TYPES), shape)


def _channels(x: Drawn, layout: str) -> int:
    return x.shape[-1 if layout == "NHWC" else 1]


def _scaled(draft: Draft, x: Drawn, layout: str) -> Drawn:
    """An op with a constant: by channel, scalar, or along an axis that no weight can take up."""
    choose, channels = draft.choose, _channels(x, layout)
    by_channel = (channels,) if layout == "NHWC" else (channels, 1, 1)
    others = tuple(size if choose.chance() else 1 for size in x.shape)
    shape = choose.pick((by_channel, by_channel, by_channel, (), (), others, (1,) * x.rank + by_channel[:1]))
    op = draft.pick_op("Mul Mul Mul Mul AddV2 AddV2 Add Sub RealDiv")
    return either_way(draft, op, x, _weights(draft, x.dtype, shape))


def _biased(draft: Draft, x: Drawn, layout: str) -> Drawn:
    return draft.op("BiasAdd", x, _weights(draft, x.dtype, (_channels(x, layout),)), data_format=layout)


def _normalized(draft: Draft, x: Drawn, layout: str) -> list[Drawn]:
    choose, op, shape = draft.choose, draft.pick_op(_BATCH_NORMS), (_channels(x, layout),)
    statistics = [_weights(draft, DType.float32, shape) for _ in range(3)]
    variance = _weights(draft, DType.float32, shape, Flavour.POSITIVE)
    settings = {"epsilon": choose.pick((1e-3, 0.1, 1.0))} if choose.chance(0.8) else {}
    is_training = choose.chance(0.3)
    outputs = draft.multi(op, x, *statistics, variance, is_training=is_training, data_format=layout, **settings)
    del draft.steps[-1].outputs[3:]  # The rest are scratch space, whose contents TensorFlow leaves open.
    return outputs[: 3 if choose.chance(0.1) else 1]


def _finished(draft: Draft, x: Drawn, layout: str = "NHWC") -> list[Drawn]:
    """What follows a product in a layer. Now and then something else reads the product too."""
    choose, start = draft.choose, x
    extras: list[Drawn] = []
    for part in choose.pick(_TAILS).split():
        if part == "bias":
            x = _biased(draft, x, layout)
        elif part == "norm" and x.rank == 4 and x.dtype is not DType.float64:
            x, *extras = _normalized(draft, x, layout)
        elif part == "activation":
            x = unary(draft, x, draft.pick_op(_ACTIVATIONS))
        else:
            x = _scaled(draft, x, layout)
    if x is not start and choose.chance(0.2):
        extras.append(unary(draft, start))
    return [*extras, x]


def _matrix(draft: Draft, dtype: DType, shape: Sizes, is_weight: bool) -> Drawn:
    """An operand of a product, perhaps behind a Transpose that a rule could fold into it."""
    choose = draft.choose
    if is_weight and len(shape) == 2 and choose.chance(0.06):
        return draft.const(np.eye(*shape), dtype)
    make = _weights if is_weight else Draft.shaped
    if not choose.chance(0.15):
        return make(draft, dtype, shape)
    rank = len(shape)
    order = choose.shuffled(range(rank)) if choose.chance(0.25) else [*range(rank - 2), rank - 1, rank - 2]
    return draft.op("Transpose", make(draft, dtype, tuple(shape[axis] for axis in np.argsort(order))), order)


@move(36, "MatMul BatchMatMul BatchMatMulV2 BiasAdd")
def dense(draft: Draft) -> list[Drawn]:
    choose, op = (
        draft.choose,
        draft.pick_op("MatMul MatMul MatMul MatMul MatMul BatchMatMulV2 BatchMatMulV2 BatchMatMul"),
    )
    dtype, inner = choose.pick((*_LAYER_TYPES, DType.int32)), draft.fixed_size()
    rows, columns = (inner, inner) if choose.chance(0.4) else (draft.size(), draft.fixed_size())
    flip_a, flip_b = choose.chance(0.3), choose.chance(0.3)
    batch = () if op == "MatMul" else (draft.size(),)
    a = _matrix(draft, dtype, batch + ((inner, rows) if flip_a else (rows, inner)), is_weight=False)
    batch = () if op == "BatchMatMulV2" and choose.chance() else batch
    b = _matrix(draft, dtype, batch + ((columns, inner) if flip_b else (inner, columns)), choose.chance(0.8))
    if choose.chance(0.1):
        a = either_way(
            draft, draft.pick_op("Mul Mul AddV2"), a, _weights(draft, dtype, choose.pick(((), a.shape[-1:])))
        )
    require(not a.is_constant)
    flags = {"transpose_a": flip_a, "transpose_b": flip_b} if op == "MatMul" else {"adj_x": flip_a, "adj_y": flip_b}
    product = draft.op(op, a, b, **flags)
    if choose.chance(0.08):
        return [draft.op("Transpose", product, [*range(product.rank - 2), product.rank - 1, product.rank - 2])]
    return _finished(draft, product) if dtype.is_floating else [product]


@move(2, "Einsum")
def einsum(draft: Draft) -> Drawn:
    equation, dtype = draft.choose.pick(_EQUATIONS), draft.choose.pick(FLOATS)
    sizes = dict(zip("bijk", draft.sizes(4), strict=True))
    terms = equation.split("->")[0].split(",")
    return draft.op("Einsum", [draft.fresh(dtype, tuple(map(sizes.__getitem__, t))) for t in terms], equation=equation)


def _pair(draft: Draft, options: tuple[int, ...]) -> tuple[int, int]:
    first = draft.choose.pick(options)
    return first, draft.choose.pick(options) if draft.choose.chance(0.3) else first


def _convolved(draft: Draft, x: Drawn, layout: str, padding: str, plain: bool = False) -> Drawn:
    choose, op = draft.choose, draft.pick_op(_CONVOLUTIONS)
    require(not x.is_constant)
    channels = _channels(x, layout)
    outputs = choose.pick((channels, draft.fixed_size())) if op == "Conv2D" else choose.pick((1, 2))
    filters = _weights(draft, x.dtype, (*_pair(draft, (2, 3, 1, 2)), channels, outputs))
    strides = (1, 1) if plain else _pair(draft, (1, 1, 2)) if op == "Conv2D" else (choose.pick((1, 1, 2)),) * 2
    settings: dict[str, Any] = {"strides": _laid_out(layout, 1, strides, 1), "padding": padding}
    if strides == (1, 1) and not plain and choose.chance(0.3):
        settings["dilations"] = _laid_out(layout, 1, _pair(draft, (2, 2, 1)), 1)
    if padding == "EXPLICIT":
        widths = _laid_out(layout, (0, 0), (_pair(draft, (1, 0, 2)), _pair(draft, (1, 0))), (0, 0))
        settings["explicit_paddings"] = tuple(width for pair in widths for width in pair)
    result = draft.op(op, x, filters, data_format=layout, **settings)
    require(result.array.size)
    return result


def _spatially_padded(draft: Draft, x: Drawn, layout: str) -> Drawn:
    choose = draft.choose
    rows, columns = ([choose.pick((1, 1, 0, 2)) for _ in range(2)] for _ in range(2))
    batch, channels = ([0, int(choose.chance(0.07))] for _ in range(2))
    return padded(
        draft, x, list(_laid_out(layout, batch, (rows, columns), channels)), "Pad Pad Pad Pad PadV2 MirrorPad"
    )


@move(48, _CONVOLUTIONS, "BiasAdd")
def convolution(draft: Draft) -> list[Drawn]:
    choose, layout = draft.choose, _layout(draft)
    x, padding = _image(draft, layout), choose.pick(("VALID", "SAME", "VALID", "SAME", "EXPLICIT"))
    if choose.chance(0.35):
        x, padding = _spatially_padded(draft, x, layout), "VALID" if choose.chance(0.6) else padding
    elif choose.chance(0.12):
        x = _scaled(draft, x, layout)
    return _finished(draft, _convolved(draft, x, layout, padding), layout)


@move(5, "SpaceToBatchND BatchToSpaceND")
def dilated_by_hand(draft: Draft) -> Drawn:
    """How old graphs spell a dilated convolution, with crops that may not undo the padding."""
    choose, x, block = draft.choose, _image(draft, "NHWC"), _pair(draft, (2, 2, 1))
    before = choose.pick((0, 1, 2))
    extra = [-(size + 2 * before) % step for size, step in zip(x.shape[1:3], block, strict=True)]
    x = draft.op("SpaceToBatchND", x, block, [[before, before + more] for more in extra])
    x = _convolved(draft, x, "NHWC", choose.pick(("VALID", "VALID", "SAME")), plain=choose.chance(0.85))
    return draft.op("BatchToSpaceND", x, block, [[int(choose.chance(0.2)), more] for more in extra])


@move(2, "Conv2DBackpropInput")
def transposed_convolution(draft: Draft) -> list[Drawn]:
    x, stride, channels = _image(draft, "NHWC"), draft.choose.pick((1, 2)), draft.fixed_size()
    sizes = [x.shape[0], x.shape[1] * stride, x.shape[2] * stride, channels]
    filters = _weights(draft, x.dtype, (2, 2, channels, x.shape[3]))
    wide = draft.op("Conv2DBackpropInput", sizes, filters, x, strides=(1, stride, stride, 1), padding="SAME")
    return _finished(draft, wide)


@move(6, _BATCH_NORMS)
def batch_norm(draft: Draft) -> list[Drawn]:
    layout = _layout(draft)
    return _normalized(draft, _image(draft, layout, DType.float32), layout)


@move(4, "BiasAdd")
def bias(draft: Draft) -> Drawn:
    x = draft.operand(FLOATS, 2)
    return _biased(draft, x, "NCHW" if x.rank > 2 and draft.choose.chance() else "NHWC")


@move(10, "MaxPool AvgPool")
def pool(draft: Draft) -> Drawn:
    choose, x = draft.choose, _image(draft, "NHWC")
    op, padding = draft.pick_op("MaxPool AvgPool"), choose.pick(("VALID", "SAME"))
    if choose.chance(0.6 if padding == "VALID" else 0.2):
        x = _spatially_padded(draft, x, "NHWC")
    elif choose.chance(0.35):
        x = unary(draft, x)
    window, strides = ((1, *_pair(draft, options), 1) for options in ((2, 3, 3, 1), (1, 2)))
    x = draft.op(op, x, ksize=window, strides=strides, padding=padding)
    require(x.array.size)
    return unary(draft, x) if choose.chance(0.2) else x


@move(3, "ResizeBilinear ResizeNearestNeighbor")
def resize(draft: Draft) -> Drawn:
    choose, x = draft.choose, _image(draft, "NHWC")
    size = x.shape[1:3] if choose.chance(0.3) else (choose.between(2, 7), choose.between(2, 7))
    settings = dict.fromkeys(choose.pick(((), ("align_corners",), ("half_pixel_centers",))), True)
    return draft.op(draft.pick_op("ResizeBilinear ResizeNearestNeighbor"), x, size, **settings)
