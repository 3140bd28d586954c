"""Reductions and scans along axes."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from graphdef.ir.dtypes import DType
from graphdef.ir.ops import traits
from graphdef.ir.ops.axes import normalize_axis
from graphdef.ir.ops.windows import channels_to_back
from graphdef.targets.onnx.builder import OnnxBuilder, Value
from graphdef.targets.onnx.converters._common import (
    END,
    Length,
    any_of,
    apply,
    arange,
    concat,
    equal,
    expand,
    finite_limits,
    flip,
    is_finite,
    is_nan,
    larger,
    length,
    move_axis,
    part,
    product,
    reduce,
    reshape,
    shape_of,
    size,
    sizes,
    squeeze,
    take,
    tensor,
    unsqueeze,
    vector,
    where,
    without_axes,
)
from graphdef.targets.onnx.converters._flow import along, repeat
from graphdef.targets.onnx.converters._formulas import exp, log1p, sqrt
from graphdef.targets.onnx.layouts import in_one_layout
from graphdef.targets.onnx.registry import converter

Axes: TypeAlias = Value | list[int]
Combine: TypeAlias = Callable[[Value, Value], Value]


def _axes(x: Value, axes: Value) -> Axes:
    if axes.value is None:
        return vector(x.build, axes)
    listed = axes.value.ravel().tolist()
    return listed if x.shape is None else sorted({normalize_axis(axis, x.rank) for axis in listed})


def _count(x: Value, axes: Axes) -> Length:
    """How many elements go into each of the result."""
    if isinstance(axes, Value):
        return reduce("ReduceProd", take(shape_of(x), axes), None)
    return product(size(x, axis) for axis in axes)


def integer_sum(x: Value, axes: Axes | None, keep: bool = False) -> Value:
    """An int64 sum that wraps. ONNX Runtime adds integers as doubles, which hold the sums of 22 bits of each."""
    rest, total = x.cast(DType.int64), x.build.const(0)
    for shift in range(0, 8 * x.dtype.numpy.itemsize - 22, 22):
        low = rest % 2**22
        total, rest = total + reduce("ReduceSum", low, axes, keep) * 2**shift, (rest - low) / 2**22
    top = max(range(0, 8 * x.dtype.numpy.itemsize, 22))
    return total + reduce("ReduceSum", rest, axes, keep) * 2**top if top else reduce("ReduceSum", rest, axes, keep)


@converter("Sum")
def sum_(build: OnnxBuilder, x: Value, axes: Value, *, keep_dims: bool) -> Value:
    if x.dtype.is_integer:
        return integer_sum(x, _axes(x, axes), keep_dims)
    return reduce("ReduceSum", x, _axes(x, axes), keep_dims)


@converter("Prod")
def prod(build: OnnxBuilder, x: Value, axes: Value, *, keep_dims: bool) -> Value:
    """ONNX Runtime multiplies integers as doubles, which neither wrap nor hold every int64."""
    chosen = _axes(x, axes)
    if not x.dtype.is_integer:
        return reduce("ReduceProd", x, chosen, keep_dims)
    if isinstance(chosen, Value):
        is_chosen = any_of(equal(unsqueeze(chosen % x.rank, 1), arange(build, x.rank)), [0]) if x.rank else chosen
        for axis in range(x.rank):
            flag = take(is_chosen, axis)
            both = concat([_integer_product(x, axis), x], axis).with_shape((None,) * x.rank)
            x = part(both, axis, where(flag, 0, 1), where(flag, 1, END))
        return x if keep_dims or not x.rank else reshape(x, build.op("Compress", shape_of(x), ~is_chosen, axis=0))
    for axis in chosen:
        x = _integer_product(x, axis)
    return x if keep_dims else squeeze(x, *chosen)


def _integer_product(x: Value, axis: int) -> Value:
    count = size(x, axis)
    if isinstance(count, int) and 0 < count <= 8:
        return product(part(x, axis, index, index + 1) for index in range(count))  # type: ignore[no-any-return]
    ones = expand(x.build.const(1, x.dtype), [*sizes(x)[:axis], 1, *sizes(x)[axis + 1 :]])
    return repeat(x.build, count, [ones], lambda index, total: [total * take(x, unsqueeze(index, 0), axis)])[0]


@converter("Mean")
def mean(build: OnnxBuilder, x: Value, axes: Value, *, keep_dims: bool) -> Value:
    chosen = _axes(x, axes)
    count = _count(x, chosen)
    if x.dtype.is_integer:
        wide = x.dtype if x.dtype is DType.uint64 else DType.int64
        return integer_sum(x, chosen, keep_dims).cast(wide) / tensor(build, larger(count, 1), wide)
    if x.dtype is DType.float32 and x.shape and x.rank > 2 and chosen == list(range(1, x.rank - 1)):
        source, perm = x.untransposed()
        if perm == channels_to_back(x.rank):
            pooled = build.op("GlobalAveragePool", source).transpose(perm)
            return pooled if keep_dims else squeeze(pooled, *range(1, x.rank - 1))
    if isinstance(count, int) and count:
        return reduce("ReduceMean", x, chosen, keep_dims)
    return reduce("ReduceSum", x, chosen, keep_dims) / tensor(build, count, x.dtype)  # An empty mean is NaN.


@converter("EuclideanNorm")
def euclidean_norm(build: OnnxBuilder, x: Value, axes: Value, *, keep_dims: bool) -> Value:
    total = sum_(build, x * x, axes, keep_dims=keep_dims).cast(x.dtype)
    return sqrt(total.cast(DType.float64) if x.dtype.is_integer else total)


@converter("Any", "All")
def any_or_all(build: OnnxBuilder, x: Value, axes: Value, *, keep_dims: bool, op: str) -> Value:
    return any_of(x, _axes(x, axes), keep_dims) if op == "Any" else ~any_of(~x, _axes(x, axes), keep_dims)


@converter("Max", "Min")
def extreme(build: OnnxBuilder, x: Value, axes: Value, *, keep_dims: bool, op: str) -> Value:
    """ONNX Runtime may pass over a NaN, and gives a wider type's limit where there are no elements."""
    chosen = _axes(x, axes)
    result, count = reduce(f"Reduce{op}", x, chosen, keep_dims), _count(x, chosen)
    if not x.dtype.is_integer:
        source, perm = (x, None) if x.shape is None else x.untransposed()
        nans = is_nan(source).cast(x.dtype)
        nans = reduce("ReduceSum", nans if perm is None else nans.transpose(perm), chosen, keep_dims)
        (nans, result), perm = in_one_layout([nans, result])
        result = where(nans > 0, np.nan, result)
        result = result if perm is None else result.transpose(perm)
    if x.dtype.is_integer and not (isinstance(count, int) and count):
        result = where(equal(tensor(build, count), 0), finite_limits(x.dtype)[op == "Min"], result)
    return result


@converter(traits.ARG_REDUCTIONS)
def arg_reduction(build: OnnxBuilder, x: Value, dimension: Value, *, T: DType, op: str) -> list[Value]:
    return along(dimension, x, lambda axis: _index_of_extreme(x, axis, T, op))


def _index_of_extreme(x: Value, axis: int, T: DType, op: str) -> Value:
    """The first of equals wins. TensorFlow starts from the worst finite value, and never moves on to a NaN."""
    source, perm = (x, None) if x.shape is None else x.untransposed()
    if T.is_floating:
        worst = finite_limits(T)[op == "ArgMin"]
        source = where(source > worst if op == "ArgMax" else source < worst, source, worst)
    result = x.build.op(op, source, axis=axis if perm is None else perm[normalize_axis(axis, x.rank)], keepdims=0)
    return result if perm is None else result.transpose(without_axes(perm, [axis]))


@converter("Cumsum")
def cumsum(build: OnnxBuilder, x: Value, axis: Value, *, exclusive: bool, reverse: bool) -> Value:
    return build.op("CumSum", x, length(axis), exclusive=int(exclusive), reverse=int(reverse))


def _log_add_exp(a: Value, b: Value) -> Value:
    top = apply("Max", a, b)
    return where(is_finite(top), top + log1p(exp(-abs(a - b))), top)


@converter("Cumprod", "CumulativeLogsumexp")
def scan(build: OnnxBuilder, x: Value, axis: Value, *, exclusive: bool, reverse: bool, op: str) -> list[Value]:
    return along(axis, x, lambda each: _scan(x, normalize_axis(each, x.rank), exclusive, reverse, op))


def _scan(x: Value, axis: int, exclusive: bool, reverse: bool, op: str) -> Value:
    build, rows = x.build, move_axis(flip(x, [axis]) if reverse else x, axis, 0)
    start = expand(build.const(1 if op == "Cumprod" else -np.inf, x.dtype), sizes(rows)[1:])

    def step(index: Value, total: Value) -> list[Value]:
        after = total * take(rows, index) if op == "Cumprod" else _log_add_exp(total, take(rows, index))
        return [after, total if exclusive else after]

    result = move_axis(reshape(repeat(build, size(rows, 0), [start], step)[1], sizes(rows)), 0, axis)
    return flip(result, [axis]) if reverse else result
