"""Letting a convolution do its own padding and dilation.

The products are the same, but a kernel may add them up in another order, so these rules do not count as exact.
"""

import numpy as np

from graphdef.ir.dtypes import Array
from graphdef.ir.node import Node
from graphdef.ir.ops.axes import axis_of
from graphdef.ir.refs import Ref
from graphdef.passes.optimizing.rewrites._common import result_dtype, with_input
from graphdef.passes.rewriting import Const, Op, Rewriter, Var, rule

_CONVOLUTIONS = {"Conv2D", "DepthwiseConv2dNative"}
_PADDED = Op("Pad", Var("x"), Const("paddings"), single_use=True)
_IN_BATCHES = Op("SpaceToBatchND", Var("x"), Const("block"), Const("paddings"))
_MOST_PADDING = 1 << 20


@rule(Op(_CONVOLUTIONS, _PADDED, Const("weights"), name="conv"), exact=False)
def pad_in_convolution(build: Rewriter, conv: Node, x: Ref, paddings: Array, weights: Array) -> Ref | None:
    return _convolve_padded(build, conv, x, weights, paddings)


@rule(
    Op(_CONVOLUTIONS, Op("ExpandDims", _PADDED, Const("axis"), name="lift"), Const("weights"), name="conv"), exact=False
)
def pad_in_1d_convolution(
    build: Rewriter, conv: Node, lift: Node, x: Ref, paddings: Array, axis: Array, weights: Array
) -> Ref | None:
    position = axis_of(axis, 4)
    if position is None or paddings.shape != (3, 2) or not build.is_single_use(lift.name):
        return None
    return _convolve_padded(build, conv, with_input(build, lift, 0, x), weights, np.insert(paddings, position, 0, 0))


def _plain_convolution(source: Op) -> Op:
    attrs = {"padding": "VALID", "strides": (1, 1, 1, 1), "dilations": (1, 1, 1, 1), "data_format": "NHWC"}
    return Op("Conv2D", source, Const("weights"), name="conv", single_use=True, **attrs)


@rule(Op("BatchToSpaceND", _plain_convolution(_IN_BATCHES), Const("block_after"), Const("crops")), exact=False)
def dilate_convolution(
    build: Rewriter, conv: Node, x: Ref, weights: Array, block: Array, block_after: Array, paddings: Array, crops: Array
) -> Ref | None:
    """Only Conv2D: TensorFlow's depthwise kernel for the CPU refuses `dilations`."""
    if not _undoes(block, block_after, paddings, crops, rank=2):
        return None
    spatial = np.pad(paddings - crops, [(1, 1), (0, 0)])
    return _convolve_padded(build, conv, x, weights, spatial, dilations=(1, *block.tolist(), 1))


_LIFTED = _plain_convolution(Op("ExpandDims", _IN_BATCHES, Const("axis"), name="lift"))


@rule(Op("BatchToSpaceND", Op("Squeeze", _LIFTED, name="drop"), Const("block_after"), Const("crops")), exact=False)
def dilate_1d_convolution(build: Rewriter, conv: Node, lift: Node, drop: Node, x: Ref, **values: Array) -> Ref | None:
    block, paddings, crops = values["block"], values["paddings"], values["crops"]
    if axis_of(values["axis"], 4) != 1 or build.attrs(drop)["squeeze_dims"] not in ((1,), (-3,)):
        return None
    if not _undoes(block, values["block_after"], paddings, crops, rank=1) or not build.is_single_use(drop.name):
        return None
    spatial, dilations = np.pad(paddings - crops, [(2, 1), (0, 0)]), (1, 1, block.item(), 1)
    result = _convolve_padded(
        build, conv, with_input(build, lift, 0, x), values["weights"], spatial, dilations=dilations
    )
    return None if result is None else with_input(build, drop, 0, result)


def _undoes(block: Array, block_after: Array, paddings: Array, crops: Array, *, rank: int) -> bool:
    if (
        block.shape != (rank,)
        or block.tolist() != block_after.tolist()
        or not paddings.shape == crops.shape == (rank, 2)
    ):
        return False
    return bool((block > 0).all() and (block < _MOST_PADDING).all() and (crops >= 0).all())


def _convolve_padded(
    build: Rewriter, conv: Node, x: Ref, weights: Array, paddings: Array, **changes: tuple[int, ...]
) -> Ref | None:
    """A kernel may skip its own padding, where zero times an infinite weight would have been NaN."""
    attrs = build.attrs(conv)
    if result_dtype(build).name not in ("float32", "float64") or weights.ndim != 4 or not np.isfinite(weights).all():
        return None
    if (
        paddings.shape != (4, 2)
        or attrs["padding"] == b"SAME"
        or not ((paddings >= 0) & (paddings < _MOST_PADDING)).all()
    ):
        return None
    if paddings[[0, 1 if attrs["data_format"] == b"NCHW" else 3]].any() or len(attrs["explicit_paddings"]) not in (
        0,
        8,
    ):
        return None
    total = paddings.reshape(-1) + (attrs["explicit_paddings"] or 0)
    padding = {"padding": "EXPLICIT", "explicit_paddings": total.tolist()} if total.any() else {}
    return build.like(conv, x, conv.inputs[1], name=conv.op, **padding, **changes)


RULES = (pad_in_convolution, pad_in_1d_convolution, dilate_convolution, dilate_1d_convolution)
