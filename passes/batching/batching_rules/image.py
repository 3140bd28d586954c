"""Colour and contrast."""

from graphdef.ir.node import Node
from graphdef.ir.refs import Ref
from graphdef.passes.batching.batching_rules._common import on_leading_axes, with_row_rank
from graphdef.passes.batching.builder import BatchBuilder
from graphdef.passes.batching.operand import Operand
from graphdef.passes.batching.registry import batching_rule


@batching_rule("RGBToHSV", "HSVToRGB")
def convert_colors(build: BatchBuilder, node: Node, x: Operand) -> Ref:
    return on_leading_axes(build, node, [x], axes=1)


@batching_rule("AdjustHue", "AdjustSaturation")
def adjust_colors(build: BatchBuilder, node: Node, x: Operand, amount: Operand) -> Ref:
    return on_leading_axes(build, node, [x], [amount], axes=3)


@batching_rule("AdjustContrastv2")
def adjust_contrast(build: BatchBuilder, node: Node, x: Operand, factor: Operand) -> Ref:
    if not factor.batched:
        return on_leading_axes(build, node, [x], [factor], axes=3)
    build.require_axes(x, 3)
    mean = build.op("Mean", x.ref, [-3, -2], keep_dims=True)
    scale = build.cast(with_row_rank(build, factor, build.row_rank(x)), x.dtype)
    return build.op("AddV2", build.op("Mul", build.op("Sub", x.ref, mean), scale), mean)
