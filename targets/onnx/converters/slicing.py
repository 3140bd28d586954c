"""Ops that cut a tensor into parts."""

from typing import Any

from graphdef.ir.dtypes import DType
from graphdef.ir.ops.axes import normalize_axis
from graphdef.ir.ops.strided_slices import MASKS, resolve_strided_slice
from graphdef.targets.onnx.builder import OnnxBuilder, Value
from graphdef.targets.onnx.converters._common import (
    END,
    Length,
    arange,
    count_of,
    cut,
    equal,
    expand,
    flatten,
    lengths,
    reduce,
    reshape,
    shape_of,
    size,
    smaller,
    squeeze,
    take,
    tensor,
    unsqueeze,
    vector,
    where,
    zeros,
)
from graphdef.targets.onnx.converters._flow import along
from graphdef.targets.onnx.converters._scatter import scatter_rows
from graphdef.targets.onnx.registry import converter


@converter("Slice")
def slice_(build: OnnxBuilder, x: Value, begin: Value, extent: Value) -> Value:
    if begin.value is None or extent.value is None:
        starts, counts = vector(build, begin), vector(build, extent)
        return build.op("Slice", x, starts, where(counts < 0, END, starts + counts)) if x.shape != () else x
    runs = [
        (axis, *run) for axis, run in enumerate(zip(lengths(begin), lengths(extent), strict=True)) if run != (0, -1)
    ]
    stops = [END if count < 0 else start + count for _, start, count in runs]
    return cut(x, [run[0] for run in runs], [run[1] for run in runs], stops)


def _bounds(x: Value, axis: int, start: Length | None, stop: Length | None, step: Length) -> tuple[Length, Length]:
    """ONNX's bounds for Python's. They differ where a backward slice starts before the first element."""
    if isinstance(step, int) and step > 0:
        return 0 if start is None else start, END if stop is None else stop
    if isinstance(step, int) and start is None and stop is None:
        return -1, -END
    count = size(x, axis)
    if not any(isinstance(each, Value) for each in (start, stop, step, count)):
        run = range(count)[start:stop:step]
        return (run.start, -END if run.stop < 0 else run.stop) if run else (0, 0)
    backward = tensor(x.build, step) < 0
    start = where(backward, -1, 0) if start is None else tensor(x.build, start)
    stop = where(backward, -END, END) if stop is None else tensor(x.build, smaller(stop, count))
    return start, where(backward & (start < -count), count, stop)


@converter("StridedSlice")
def strided_slice(build: OnnxBuilder, x: Value, begin: Value, end: Value, strides: Value, **attrs: Any) -> Value:
    known = [each.shape[0] for each in (begin, end, strides) if each.shape and each.shape[0] is not None]
    starts, stops, steps = (lengths(each, known[0] if known else None) for each in (begin, end, strides))
    # With each position's number in place of its bounds, the index tells which axis a position is for.
    numbers, masks = range(1, len(starts) + 1), {name: attrs[name] for name in MASKS}
    # Without an ellipsis, the axes past those that the index names make no difference.
    named = sum(not masks["new_axis_mask"] >> place & 1 for place in range(len(starts)))
    rank = named if x.shape is None and not masks["ellipsis_mask"] else x.rank
    items = resolve_strided_slice((None,) * rank, numbers, numbers, numbers, **masks).items or ()
    runs, dropped = [], []
    for axis, item in enumerate(item for item in items if item is not None):
        if isinstance(item, int):
            index = starts[item - 1]
            dropped.append(axis)
            stop = where(equal(index, -1), END, index + 1) if isinstance(index, Value) else index + 1 or END
            runs.append((axis, index, stop, 1))
        elif item.step is not None:
            at = item.step - 1
            bounds = _bounds(x, axis, item.start and starts[at], item.stop and stops[at], steps[at])
            runs += [] if (*bounds, steps[at]) == (0, END, 1) else [(axis, *bounds, steps[at])]
    if len(runs) == len(dropped) == 1 and (x.shape is None or x.untransposed()[0] is x):
        x = take(x, runs[0][1], dropped[0])
    elif runs:
        axes, starts, stops, steps = map(list, zip(*runs, strict=True))
        x = squeeze(cut(x, axes, starts, stops, steps).with_shape(x.shape and (None,) * rank), *dropped)
    kept = [item for item in items if not isinstance(item, int)]
    return unsqueeze(x, *[axis for axis, item in enumerate(kept) if item is None])


@converter("StridedSliceGrad", "TensorStridedSliceUpdate")
def strided_slice_update(
    build: OnnxBuilder, target: Value, begin: Value, end: Value, strides: Value, value: Value, *, op: str, **attrs: Any
) -> Value:
    """Slicing a tensor of positions tells where the values go."""
    if op == "StridedSliceGrad":
        target = zeros(build, lengths(target), value.dtype)
    positions = reshape(arange(build, count_of(target)), shape_of(target)).with_shape(target.shape)
    window = strided_slice(build, positions, begin, end, strides, **attrs)
    written = scatter_rows(flatten(target), flatten(window), flatten(expand(value, shape_of(window))))
    return reshape(written, shape_of(target))


def _split(x: Value, axis: int, counts: Value, number: int) -> list[Value]:
    if number == 1 or x.shape is None:
        return [x] if number == 1 else x.build.ops("Split", x, counts, axis=axis, outputs=number)
    source, perm = x.untransposed()
    parts = x.build.ops("Split", source, counts, axis=perm[normalize_axis(axis, x.rank)], outputs=number)
    return [each.with_shape((None,) * x.rank).transpose(perm) for each in parts]


@converter("Split")
def split(build: OnnxBuilder, split_dim: Value, x: Value, *, num_split: int) -> list[Value]:
    return along(
        split_dim, x, lambda axis: _split(x, axis, vector(build, [size(x, axis) // num_split] * num_split), num_split)
    )


@converter("SplitV")
def split_v(build: OnnxBuilder, x: Value, size_splits: Value, split_dim: Value, *, num_split: int) -> list[Value]:
    def counts(total: Length) -> Value:
        if size_splits.value is not None:
            listed = lengths(size_splits)
            return vector(build, [total - sum(listed) - 1 if n < 0 else n for n in listed])
        given = size_splits.cast(DType.int64)
        return where(given < 0, total - reduce("ReduceSum", given, None) - 1, given)

    return along(split_dim, x, lambda axis: _split(x, axis, counts(size(x, axis)), num_split))


@converter("Unpack")
def unpack(build: OnnxBuilder, x: Value, *, num: int, axis: int) -> list[Value]:
    parts = _split(x, axis, build.const([1] * num), num) if num else []
    return [squeeze(each, axis) for each in parts]
