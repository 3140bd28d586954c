"""Giving each row a quantisation range of its own, through ops that take one for each channel."""

from graphdef.ir.refs import Ref
from graphdef.passes.batching.batching_rules._common import into_channels, out_of_channels, row_dim
from graphdef.passes.batching.builder import BatchBuilder
from graphdef.passes.batching.operand import Operand


def with_range_axis(build: BatchBuilder, x: Operand, axis: int | None) -> Ref:
    """The rows as channels on `axis`. Where a row has one range for everything, a matrix with a column for each row."""
    if axis is not None:
        return into_channels(build, x, axis)
    return build.move_axis(build.reshape_rows(build.batched(x), build.count(x.ref, int(x.batched))), 0, 1)


def without_range_axis(build: BatchBuilder, ref: Ref, x: Operand, axis: int | None) -> Ref:
    if axis is not None:
        return out_of_channels(build, ref, axis, row_dim(build, x, axis))
    return build.reshape_rows(build.op("Transpose", ref, [1, 0]), build.row_shape(x))


def flat_range(build: BatchBuilder, limit: Operand) -> Ref:
    return build.op("Reshape", build.batched(limit), [-1])
