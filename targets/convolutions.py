"""Rules that spell out a convolution's padding, dilation or groups, for targets whose own convolution lacks them."""

import numpy as np

from graphdef.ir.node import Node
from graphdef.ir.ops.windows import join_axes
from graphdef.ir.refs import Ref
from graphdef.passes.rewriting import Op, Rewriter, Var, rule

_UNPADDED = {"padding": "VALID", "explicit_paddings": ()}


@rule(Op({"DepthwiseConv2dNative", "MaxPool"}, ..., name="node", padding="EXPLICIT"))
def pad_before_window(build: Rewriter, node: Node) -> Ref:
    x, paddings = node.inputs[0], np.reshape(build.attrs(node)["explicit_paddings"], (-1, 2)).astype(np.int32)
    if node.op == "MaxPool":
        dtype = build.attrs(node)["T"]
        x = build.op("PadV2", x, paddings, (np.finfo if dtype.is_floating else np.iinfo)(dtype.numpy).min)
    else:
        x = build.op("Pad", x, paddings)
    return build.like(node, x, *node.inputs[1:], name=node.op, **_UNPADDED)


@rule(Op("Conv2D", Var("x"), Var("filters"), name="conv"))
def convolve_each_group(build: Rewriter, conv: Node, x: Ref, filters: Ref) -> Ref | None:
    dims, window, axis = build.shape(x), build.shape(filters), 1 if build.attrs(conv)["data_format"] == b"NCHW" else 3
    channels, each = dims[axis] if dims else None, window[2] if window else None
    if not channels or not each or channels == each or channels % each:
        return None
    parts, weights = (build.op("Split", *pair, num_split=channels // each) for pair in ((axis, x), (3, filters)))
    pairs = zip(build.outputs(parts), build.outputs(weights), strict=True)
    return build.op("ConcatV2", [build.like(conv, *pair, name="group") for pair in pairs], axis)


@rule(Op("DepthwiseConv2dNative", Var("x"), Var("filters"), name="conv", strides=(1, 1, 1, 1)))
def dilate_in_batches(build: Rewriter, conv: Node, x: Ref, filters: Ref) -> Ref | None:
    attrs, window = build.attrs(conv), build.shape(filters)
    layout = attrs["data_format"].decode()
    if set(attrs["dilations"]) == {1} or attrs["padding"] == b"EXPLICIT" or window is None or None in window[:2]:
        return None
    block = np.array(attrs["dilations"][1:], np.int32)
    reach = (np.array(join_axes(1, window[:2], 1, layout)[1:]) - 1) * block * (attrs["padding"] == b"SAME")
    before, after = (reach // 2).astype(np.int32), (reach - reach // 2).astype(np.int32)
    sizes = build.op("Slice", build.op("Shape", x), [1], [3])
    extra = build.op("FloorMod", build.op("Sub", -before - after, sizes), block)
    paddings = build.op("Pack", [before, build.op("Add", extra, after)], axis=1)
    batched = build.op("SpaceToBatchND", x, block, paddings)
    result = build.like(conv, batched, filters, name=conv.op, dilations=(1, 1, 1, 1), **_UNPADDED)
    return build.op("BatchToSpaceND", result, block, build.op("Pack", [before * 0, extra], axis=1))
