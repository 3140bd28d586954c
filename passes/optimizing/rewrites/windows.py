"""Letting a convolution do its own padding and dilation.

The products are the same, but a kernel may add them up in another order, so these rules do not count as exact.
"""

from typing import Any

import numpy as np

from graphdef.ir.dtypes import Array
from graphdef.ir.errors import GraphError
from graphdef.ir.node import Node
from graphdef.ir.ops.axes import axis_of
from graphdef.ir.ops.releases import GROUPED_CONVOLUTIONS_SINCE
from graphdef.ir.ops.windows import sliding, split_axes
from graphdef.ir.refs import Ref
from graphdef.passes.optimizing.rewrites._common import result_dtype, with_input
from graphdef.passes.optimizing.rewrites._differences import constant_difference, known_zeros
from graphdef.passes.rewriting import Const, Op, Rewriter, Var, rule

_CONVOLUTIONS = {"Conv2D", "DepthwiseConv2dNative"}
_PADDED = Op("Pad", Var("x"), Const("paddings"), single_use=True)
_IN_BATCHES = Op("SpaceToBatchND", Var("x"), Const("block"), Var("paddings"))
_MOST_PADDING = 1 << 20


@rule(Op(_CONVOLUTIONS, _PADDED, Const("weights"), name="conv"), exact=False)
def pad_in_convolution(build: Rewriter, conv: Node, x: Ref, paddings: Array, weights: Array) -> Ref | None:
    padding = _padding(build, conv, x, weights, paddings)
    return None if padding is None else build.like(conv, x, conv.inputs[1], name=conv.op, **padding)


@rule(
    Op(_CONVOLUTIONS, Op("ExpandDims", _PADDED, Const("axis"), name="lift"), Const("weights"), name="conv"), exact=False
)
def pad_in_1d_convolution(
    build: Rewriter, conv: Node, lift: Node, x: Ref, paddings: Array, axis: Array, weights: Array
) -> Ref | None:
    position = axis_of(axis, 4)
    if position is None or paddings.shape != (3, 2) or not build.is_single_use(lift.name):
        return None
    x = with_input(build, lift, 0, x)
    padding = _padding(build, conv, x, weights, np.insert(paddings, position, 0, 0))
    return None if padding is None else build.like(conv, x, conv.inputs[1], name=conv.op, **padding)


def _plain_convolution(source: Op) -> Op:
    attrs = {"padding": "VALID", "strides": (1, 1, 1, 1), "dilations": (1, 1, 1, 1)}
    return Op(_CONVOLUTIONS, source, Const("weights"), name="conv", single_use=True, **attrs)


@rule(Op("BatchToSpaceND", _plain_convolution(_IN_BATCHES), Const("block_after"), Var("crops")), exact=False)
def dilate_convolution(build: Rewriter, conv: Node, x: Ref, weights: Array, **batching: Any) -> Ref | None:
    spread = _spread(build, conv, rank=4, **batching)
    return None if spread is None else _dilated(build, conv, x, weights, *spread)


_LIFTED = _plain_convolution(Op("ExpandDims", _IN_BATCHES, Const("axis"), name="lift"))


@rule(Op("BatchToSpaceND", Op("Squeeze", _LIFTED, name="drop"), Const("block_after"), Var("crops")), exact=False)
def dilate_1d_convolution(
    build: Rewriter, conv: Node, lift: Node, drop: Node, x: Ref, axis: Array, weights: Array, **batching: Any
) -> Ref | None:
    position = axis_of(axis, 4)
    if position not in split_axes(range(4), _format(build, conv))[1] or not build.is_single_use(drop.name):
        return None
    spread = _spread(build, conv, rank=3, **batching)
    if spread is None or build.attrs(drop)["squeeze_dims"] not in ((position,), (position - 4,)):
        return None
    dilations, paddings = np.insert(spread[0], position, 1), np.insert(spread[1], position, 0, 0)
    result = _dilated(build, conv, with_input(build, lift, 0, x), weights, dilations, paddings)
    return None if result is None else with_input(build, drop, 0, result)


@rule(Op("Conv2D", Var("x"), Const("weights"), name="conv"), exact=False)
def depthwise_instead_of_groups(build: Rewriter, conv: Node, x: Ref, weights: Array) -> Ref | None:
    """For a graph that is run or translated. TensorFlow's own depthwise kernel for the CPU does not dilate."""
    attrs, channels = build.attrs(conv), _channel_count(build, conv, x)
    if weights.ndim != 4 or weights.shape[2] != 1 or not channels or channels == 1 or weights.shape[3] % channels:
        return None
    if len(set(split_axes(attrs["strides"] or (1,), _format(build, conv))[1])) != 1 or not attrs["T"].is_floating:
        return None
    kept = {key: attrs[key] for key in ("strides", "padding", "explicit_paddings", "data_format", "dilations")}
    return build.op("DepthwiseConv2dNative", x, weights.reshape(*weights.shape[:2], channels, -1), **kept)


def _format(build: Rewriter, conv: Node) -> str:
    return "NCHW" if build.attrs(conv)["data_format"] == b"NCHW" else "NHWC"


def _channel_count(build: Rewriter, conv: Node, x: Ref) -> int | None:
    dims = build.shape(x)
    return split_axes(dims, _format(build, conv))[2] if dims is not None and len(dims) == 4 else None


def _spread(
    build: Rewriter, conv: Node, rank: int, block: Array, block_after: Array, paddings: Ref, crops: Ref
) -> tuple[Array, Array] | None:
    """For each axis, the dilation and the padding that going to batches and back amounts to.

    Where a size is unknown, so is what makes it a multiple of the block. That much is cropped again.
    """
    if block.ndim != 1 or len(block) >= rank or block.tolist() != block_after.tolist():
        return None
    kept, uncropped = constant_difference(build, paddings, crops), known_zeros(build, crops)
    if kept is None or uncropped is None or kept.shape != (len(block), 2):
        return None
    around = (1, rank - 1 - len(block))
    dilations, uncropped = np.pad(block, around, constant_values=1), np.pad(uncropped.all(1), around, constant_values=1)
    channels = split_axes(range(rank), _format(build, conv))[2]
    if dilations[channels] != 1 or not uncropped[channels] or not ((block > 0) & (block < _MOST_PADDING)).all():
        return None
    return dilations, np.pad(kept, [around, (0, 0)])


def _dilated(build: Rewriter, conv: Node, x: Ref, weights: Array, dilations: Array, paddings: Array) -> Ref | None:
    if weights.ndim != 4 or not _can_pad(build, conv, weights, paddings):
        return None
    filters = conv.inputs[1]
    values: dict[str, Any] = {"dilations": tuple(dilations.tolist()), "data_format": _format(build, conv)}
    if conv.op != "Conv2D":
        # TensorFlow's depthwise kernel for the CPU refuses `dilations`. A Conv2D in groups takes them.
        if build._release.version < GROUPED_CONVOLUTIONS_SINCE:
            return None
        filters = build.const(weights.reshape(*weights.shape[:2], 1, -1), name="weights")
    padding = _padding(build, conv.replace(op="Conv2D").with_attrs(**values), x, weights, paddings)
    if padding is None:
        x = build.op("Pad", x, build.const(paddings, "int32"))
    values |= {"strides": (1, 1, 1, 1), "padding": "VALID", **(padding or {})}
    return build.op("Conv2D", x, filters, device=conv.device, **values)


def _can_pad(build: Rewriter, conv: Node, weights: Array, paddings: Array) -> bool:
    """A kernel may skip its own padding, where zero times an infinite weight would have been NaN."""
    if result_dtype(build).name not in ("float32", "float64") or weights.ndim != 4 or not np.isfinite(weights).all():
        return False
    if paddings.shape != (4, 2) or not ((paddings >= 0) & (paddings < _MOST_PADDING)).all():
        return False
    batch, _, channels = split_axes(list(paddings), _format(build, conv))
    return not (batch.any() or channels.any())


def _padding(build: Rewriter, conv: Node, x: Ref, weights: Array, paddings: Array) -> dict[str, Any] | None:
    """The attributes that make a convolution of `x` pad by this much more, if its TensorFlow has any."""
    attrs = build.attrs(conv)
    if attrs["padding"] == b"SAME" or len(attrs["explicit_paddings"]) not in (0, 8):
        return None
    if not _can_pad(build, conv, weights, paddings):
        return None
    total = paddings.reshape(-1) + (attrs["explicit_paddings"] or 0)
    if not total.any():
        return {}
    if attrs["padding"] == b"VALID" and _is_same(build, conv, x, weights, paddings):
        return {"padding": "SAME"}
    explicit = {"padding": "EXPLICIT", "explicit_paddings": total.tolist()}
    return explicit if build._release.runs(Node("", conv.op, attrs=explicit)) else None


def _is_same(build: Rewriter, conv: Node, x: Ref, weights: Array, paddings: Array) -> bool:
    """Whether the padding is what SAME gives, as it is for every size where the stride is 1."""
    attrs, layout, dims = build.attrs(conv), _format(build, conv), build.shape(x) or (None,) * 4
    try:
        slide = sliding(4, attrs["strides"], "SAME", layout, attrs["dilations"])
    except GraphError:
        return False
    pairs = zip(split_axes(dims, layout)[1], slide.strides, strict=False)
    sizes = tuple(1 if size is None and stride == 1 else size or 0 for size, stride in pairs)
    if len(dims) != 4 or not all(sizes):
        return False
    wanted = [[span.before, span.after] for span in slide.spans(sizes, weights.shape[:2])]
    return wanted == list(split_axes(paddings.tolist(), layout)[1])


RULES = (pad_in_convolution, pad_in_1d_convolution, dilate_convolution, dilate_1d_convolution)
