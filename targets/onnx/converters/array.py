"""Ops that join, pad, repeat and reorder tensors."""

import numpy as np

from graphdef.ir.dtypes import DType
from graphdef.ir.ops.axes import normalize_axis
from graphdef.targets.onnx.builder import OnnxBuilder, Value
from graphdef.targets.onnx.converters._common import (
    END,
    Length,
    any_of,
    arange,
    concat,
    cut,
    equal,
    expand,
    flip,
    larger,
    length,
    lengths,
    pad,
    part,
    reduce,
    shape_of,
    size,
    sizes,
    stack,
    take,
    unsqueeze,
    vector,
    where,
    zero,
)
from graphdef.targets.onnx.converters._flow import along
from graphdef.targets.onnx.converters._scatter import scatter_along
from graphdef.targets.onnx.layouts import in_one_layout, inverse
from graphdef.targets.onnx.refusals import require
from graphdef.targets.onnx.registry import converter


@converter("ConcatV2")
def concat_v2(build: OnnxBuilder, values: list[Value], axis: Value) -> Value:
    parts, perm = in_one_layout(values)
    (y,) = along(axis, values[0], lambda each: concat(parts, each if perm is None else perm[each]))
    return y if perm is None else y.transpose(perm)


@converter("Concat")
def concat_v1(build: OnnxBuilder, axis: Value, values: list[Value]) -> Value:
    return concat_v2(build, values, axis)


@converter("ConcatOffset")
def concat_offset(build: OnnxBuilder, concat_dim: Value, shapes: list[Value]) -> list[Value]:
    rank = size(shapes[0], 0)
    on_axis = equal(arange(build, rank), length(concat_dim) % rank).cast(shapes[0].dtype)
    offsets = [on_axis * 0]
    for shape in shapes[:-1]:
        offsets.append(offsets[-1] + shape * on_axis)
    return offsets


@converter("Pack")
def pack(build: OnnxBuilder, values: list[Value], *, axis: int) -> Value:
    return stack(values, axis)


def padding_pairs(paddings: Value, rank: int | None = None) -> list[tuple[Length, Length]]:
    flat = lengths(paddings, None if rank is None else 2 * rank)
    return list(zip(flat[::2], flat[1::2], strict=True))


def _pairs_for(x: Value, paddings: Value) -> list[tuple[Length, Length]]:
    return padding_pairs(paddings, None if x.shape is None else x.rank)


@converter("Pad", "PadV2")
def pad_(build: OnnxBuilder, x: Value, paddings: Value, value: Value | None = None) -> Value:
    pairs = _pairs_for(x, paddings)
    if x.dtype is not DType.string:
        return pad(x, pairs, value)
    for axis, pair in enumerate(pairs):  # ONNX Runtime pads no strings.
        blank = zero(build, x.dtype) if value is None else value
        before, after = (expand(blank, [*sizes(x)[:axis], count, *sizes(x)[axis + 1 :]]) for count in pair)
        x = concat([before, x, after], axis)
    return x


def _mirrored(build: OnnxBuilder, count: Length, before: Length, after: Length, mode: str) -> Value:
    """Where each element of a padded axis comes from."""
    places, edge = arange(build, before + count + after) - before, int(mode != "REFLECT")
    return where(places < 0, -places - edge, where(places >= count, 2 * count - 2 + edge - places, places))


@converter("MirrorPad")
def mirror_pad(build: OnnxBuilder, x: Value, paddings: Value, *, mode: str) -> Value:
    pairs = _pairs_for(x, paddings)
    if mode == "REFLECT" and x.dtype is not DType.string:
        return pad(x, pairs, mode="reflect")
    source, perm = x.with_shape((None,) * len(pairs)).untransposed()
    for axis, pair in zip(perm, pairs, strict=True):
        if pair != (0, 0):
            source = take(source, _mirrored(build, size(source, axis), *pair, mode), axis)
    return source.transpose(perm)


@converter("MirrorPadGrad")
def mirror_pad_gradient(build: OnnxBuilder, gradient: Value, paddings: Value, *, mode: str) -> Value:
    for axis, (before, after) in enumerate(_pairs_for(gradient, paddings)):
        count = size(gradient, axis) - before - after
        gradient = scatter_along(gradient, axis, _mirrored(build, count, before, after, mode), count)
    return gradient


@converter("Tile")
def tile(build: OnnxBuilder, x: Value, multiples: Value) -> Value:
    if x.shape is None:
        return build.op("Tile", x, vector(build, multiples))
    source, perm = x.untransposed()
    counts = vector(build, multiples) if source is x else take(vector(build, multiples), inverse(perm))
    return build.op("Tile", source, counts).with_shape((None,) * x.rank).transpose(perm) if x.rank else x


@converter("Reverse")
def reverse(build: OnnxBuilder, x: Value, dims: Value) -> Value:
    if dims.value is not None:
        return flip(x, np.flatnonzero(dims.value).tolist())
    starts, stops, steps = (
        where(dims, backward, build.const(forward)) for backward, forward in [(-1, 0), (-END, END), (-1, 1)]
    )
    return cut(x, range(x.rank), starts, stops, steps).with_shape(x.shape)


def _named(axes: Value, x: Value) -> Value:
    """A row for each of the `axes`, which is true at that axis of `x`."""
    return equal(unsqueeze(vector(x.build, axes) % max(x.rank, 1), 1), arange(x.build, x.rank))


@converter("ReverseV2")
def reverse_v2(build: OnnxBuilder, x: Value, axis: Value) -> Value:
    return reverse(build, x, any_of(_named(axis, x), [0])) if axis.value is None else flip(x, lengths(axis))


@converter("ReverseSequence")
def reverse_sequence(build: OnnxBuilder, x: Value, seq_lengths: Value, *, seq_dim: int, batch_dim: int) -> Value:
    require(seq_dim != batch_dim, "seq_dim and batch_dim are one axis")

    def spread(values: Value, axis: int) -> Value:
        return unsqueeze(values, *[other for other in range(x.rank) if other != normalize_axis(axis, x.rank)])

    places, ends = spread(arange(build, size(x, seq_dim)), seq_dim), spread(vector(build, seq_lengths), batch_dim)
    sources = where(places < ends, ends - 1 - places, places)
    return build.op("GatherElements", x, expand(sources, shape_of(x)), axis=seq_dim)


@converter("Roll")
def roll(build: OnnxBuilder, x: Value, shift: Value, axis: Value) -> Value:
    if axis.value is None:
        shift = reduce("ReduceSum", where(_named(axis, x), unsqueeze(vector(build, shift), 1), 0), [0])
    axes = list(range(x.rank)) if axis.value is None else lengths(axis)
    for each, distance in zip(axes, lengths(shift, len(axes)), strict=True):
        start = -distance % larger(size(x, each), 1)
        x = concat([part(x, each, start), part(x, each, 0, start)], each).with_shape(x.shape)
    return x
