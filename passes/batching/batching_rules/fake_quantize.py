"""Simulated quantisation. Where each row has a range of its own, the rows become channels."""

from collections.abc import Sequence

from graphdef.ir.node import Node
from graphdef.ir.refs import Ref
from graphdef.passes.batching.batching_rules._common import on_leading_axes
from graphdef.passes.batching.batching_rules._ranges import flat_range, with_range_axis, without_range_axis
from graphdef.passes.batching.builder import BatchBuilder
from graphdef.passes.batching.operand import CannotBatchError, Operand
from graphdef.passes.batching.registry import batching_rule


@batching_rule("FakeQuantWithMinMaxVars", "FakeQuantWithMinMaxVarsPerChannel")
def fake_quantize(build: BatchBuilder, node: Node, x: Operand, low: Operand, high: Operand) -> Ref:
    if not (low.batched or high.batched):
        return on_leading_axes(build, node, [x], [low, high], axes=int("PerChannel" in node.op))
    return _per_channel(build, node.replace(op="FakeQuantWithMinMaxVarsPerChannel"), node, [x], [low, high])[0]


@batching_rule("FakeQuantWithMinMaxVarsGradient", "FakeQuantWithMinMaxVarsPerChannelGradient")
def fake_quantize_gradient(build: BatchBuilder, node: Node, *operands: Operand) -> list[Ref]:
    general = node.replace(op="FakeQuantWithMinMaxVarsPerChannelGradient")
    return _per_channel(build, general, node, operands[:2], operands[2:])


def _per_channel(
    build: BatchBuilder, general: Node, node: Node, data: Sequence[Operand], limits: Sequence[Operand]
) -> list[Ref]:
    has_channels = node.op == general.op
    inputs = [with_range_axis(build, x, -1 if has_channels else None) for x in data]
    y, *totals = build.outputs(build.like(general, *inputs, *(flat_range(build, limit) for limit in limits)))
    restored = without_range_axis(build, y, data[0], -1 if has_channels else None)
    return [restored, *(build.reshape_rows(total, build.row_shape(limits[0])) for total in totals)]


@batching_rule("QuantizeAndDequantizeV2", "QuantizeAndDequantizeV3", "QuantizeAndDequantizeV4")
def quantize_and_dequantize(
    build: BatchBuilder,
    node: Node,
    x: Operand,
    low: Operand,
    high: Operand,
    *bits: Operand,
    axis: int,
    range_given: bool,
) -> Ref:
    shared = [each.shared() for each in bits]
    if range_given and not (low.batched or high.batched):
        return build.like(node, x.ref, low.ref, high.ref, *shared, axis=axis if axis < 0 else axis + 1)
    own_axis = None if axis < 0 else axis
    data = with_range_axis(build, x, own_axis)
    place = 1 if own_axis is None else own_axis
    if range_given:
        # Only V3 takes a given range for each channel, and it has one way of rounding.
        if node.attrs.get("round_mode", b"HALF_TO_EVEN") != b"HALF_TO_EVEN":
            raise CannotBatchError("its range differs between rows, and it rounds halves up")
        shared = shared or [build.const(node.attrs.get("num_bits", 8))]
        node = node.replace(op="QuantizeAndDequantizeV3").with_attrs(range_given=True)
        limits = [flat_range(build, limit) for limit in (low, high)]
    else:
        limits = [build.op("Fill", build.vector(build.dim(data, place)), build.const(0, x.dtype))] * 2
    return without_range_axis(build, build.like(node, data, *limits, *shared, axis=place), x, own_axis)
