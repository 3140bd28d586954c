"""Ops that find, rank and tell apart values."""

import numpy as np

from graphdef.ir.dtypes import DType
from graphdef.targets.onnx.builder import OnnxBuilder, Value
from graphdef.targets.onnx.converters._common import (
    Length,
    any_of,
    arange,
    concat,
    equal,
    flatten,
    is_finite,
    is_nan,
    length,
    move_axis,
    pad,
    part,
    product,
    reduce,
    reshape,
    shape_of,
    size,
    sizes,
    take,
    unsqueeze,
    vector,
    where,
    zeros,
)
from graphdef.targets.onnx.converters._flow import repeat
from graphdef.targets.onnx.registry import converter


@converter("Where")
def where_(build: OnnxBuilder, x: Value) -> Value:
    is_set = x if x.dtype is DType.bool else ~equal(x, 0)
    # With one more axis, a scalar is no special case.
    return part(build.op("NonZero", unsqueeze(is_set, 0)), 0, 1).transpose([1, 0])


def _numbered(x: Value) -> list[Value]:
    """Where each distinct element of a vector first appears, which of those each element is, and how often."""
    if x.dtype.is_floating:  # Every NaN is distinct, and ONNX Runtime cannot sort them.
        numbers = _numbered_by_onnx(where(is_nan(x), 0, x))[1]
        x = where(is_nan(x), -1 - arange(x.build, size(x, 0)), numbers)
    return _numbered_by_onnx(x if x.dtype is DType.string else x.cast(DType.int64))


def _numbered_by_onnx(x: Value) -> list[Value]:
    return x.build.ops("Unique", x, sorted=0, outputs=4)[1:]


@converter("Unique", "UniqueV2", "UniqueWithCounts", "UniqueWithCountsV2")
def unique(build: OnnxBuilder, x: Value, axis: Value | None = None, *, op: str) -> list[Value]:
    along = next(iter([] if axis is None else axis.constant("the axis").tolist()), 0)
    firsts, groups, counts = _numbered(flatten(x))
    if x.shape is None or x.rank > 1:
        codes = move_axis(reshape(groups, sizes(x)), along, 0)
        codes = pad(reshape(codes, [size(codes, 0), product(sizes(codes)[1:])]), [(0, 0), (0, 1)])
        firsts, groups, counts = build.ops("Unique", codes, axis=0, sorted=0, outputs=4)[1:]
    return [take(x, firsts, along), groups, counts][: 2 + ("Counts" in op)]


@converter("ListDiff")
def list_diff(build: OnnxBuilder, x: Value, y: Value) -> list[Value]:
    firsts, groups, _ = _numbered(concat([y, x], 0))
    kept = flatten(build.op("NonZero", take(firsts, part(groups, 0, size(y, 0))) >= size(y, 0)))
    return [take(x, kept), kept]


def largest(x: Value, count: Length, *, smallest: bool = False) -> list[Value]:
    """Along the last axis. Of equal values, the earlier comes first."""
    return x.build.ops("TopK", x, vector(x.build, [count]), largest=int(not smallest), outputs=2)


converter("TopKV2")(lambda build, x, k: largest(x, length(k)))


@converter("TopK")
def top_k(build: OnnxBuilder, x: Value, *, k: int) -> list[Value]:
    return largest(x, k)


@converter("InTopKV2")
def in_top_k_v2(build: OnnxBuilder, predictions: Value, targets: Value, k: Value) -> Value:
    is_target = equal(unsqueeze(targets.cast(DType.int64), 1), arange(build, size(predictions, 1)))
    scores = reduce("ReduceSum", where(is_target, predictions, 0), [1], keep=True)
    better = reduce("ReduceSum", (predictions > scores).cast(DType.int64), [1])
    return any_of(is_target, [1]) & ~any_of(~is_finite(predictions), [1]) & (better < k.cast(DType.int64))


@converter("InTopK")
def in_top_k(build: OnnxBuilder, predictions: Value, targets: Value, *, k: int) -> Value:
    return in_top_k_v2(build, predictions, targets, build.const(k))


@converter("NthElement")
def nth_element(build: OnnxBuilder, x: Value, n: Value, *, reverse: bool) -> Value:
    return take(largest(x, length(n) + 1, smallest=not reverse)[0], -1, -1)


@converter("LowerBound", "UpperBound")
def bound(build: OnnxBuilder, rows: Value, values: Value, *, op: str) -> Value:
    """A binary search in every row at once, which ends where C++'s does even among NaNs."""
    count = size(rows, 1)
    rows = concat([rows, zeros(build, [size(rows, 0), 1], rows.dtype)], 1)

    def step(_: Value, low: Value, left: Value) -> list[Value]:
        half = left // 2
        probes = build.op("GatherElements", rows, low + half, axis=1)
        goes_right = (left > 0) & (~(values < probes) if op == "UpperBound" else probes < values)
        left = where(goes_right, left - half - 1, half)
        return [any_of(left > 0), where(goes_right, low + half + 1, low), left]

    start = zeros(build, shape_of(values), DType.int64)
    return repeat(build, None, [start, start + count], step, condition=build.const(True))[0]


@converter("Bucketize")
def bucketize(build: OnnxBuilder, x: Value, *, boundaries: tuple[float, ...]) -> Value:
    values = unsqueeze(x.cast(DType.float32) if x.dtype.is_integer else x, -1)
    return reduce("ReduceSum", (~(values < np.array(boundaries, np.float32))).cast(DType.int32), [-1])
