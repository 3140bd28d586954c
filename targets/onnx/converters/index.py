"""Ops that read or write a tensor at indices that another tensor holds."""

from collections.abc import Callable

from graphdef.ir.dtypes import Array, DType
from graphdef.ir.ops import traits
from graphdef.ir.ops.axes import normalize_axis
from graphdef.targets.onnx.builder import OnnxBuilder, Value
from graphdef.targets.onnx.converters._common import (
    END,
    any_of,
    arange,
    concat,
    count_of,
    equal,
    finite_limits,
    flatten,
    larger,
    length,
    lengths,
    move_axis,
    product,
    reduce,
    reshape,
    size,
    sizes,
    stack,
    take,
    unsqueeze,
    vector,
    where,
    zeros,
)
from graphdef.targets.onnx.converters._flow import along, choose_by
from graphdef.targets.onnx.converters._scatter import scatter_rows, scatter_valid_rows
from graphdef.targets.onnx.registry import converter


def _unwrapped(indices: Value) -> Value:
    """A negative index is an error to TensorFlow. ONNX would count it from the end, so it is moved out of range."""
    if indices.value is not None and (indices.value >= 0).all():
        return indices
    indices = indices if indices.dtype is DType.int32 else indices.cast(DType.int64)
    return where(indices < 0, finite_limits(indices.dtype)[1], indices)


converter("Gather")(lambda build, params, indices: take(params, _unwrapped(indices)))


@converter("GatherV2")
def gather_v2(build: OnnxBuilder, params: Value, indices: Value, axis: Value, *, batch_dims: int) -> Value:
    return along(axis, params, lambda each: _gathered(params, _unwrapped(indices), each, batch_dims))[0]


def _gathered(params: Value, indices: Value, axis: int, batch_dims: int) -> Value:
    batch_dims += indices.rank if batch_dims < 0 else 0
    if not batch_dims and params.shape is not None and indices.shape is not None and indices.rank == 1:
        source, perm = params.untransposed()
        return take(source, indices, perm[normalize_axis(axis, params.rank)]).transpose(perm)
    if not batch_dims:
        return take(params, indices, axis)
    axis = normalize_axis(axis, params.rank)
    batch, picked = sizes(indices)[:batch_dims], sizes(indices)[batch_dims:]
    outer, count, inner = sizes(params)[batch_dims:axis], size(params, axis), sizes(params)[axis + 1 :]
    rows = reshape(move_axis(params, axis, batch_dims), [product([*batch, count]), *outer, *inner])
    starts = reshape(arange(params.build, product(batch)) * count, [*batch, *[1] * len(picked)])
    found = take(rows, where(indices.cast(DType.int64) < count, indices.cast(DType.int64) + starts, END))
    ends = batch_dims, indices.rank, indices.rank + len(outer), found.rank
    return found.transpose([*range(ends[0]), *range(*ends[1:3]), *range(*ends[:2]), *range(*ends[2:])])


def _fit(indices: Array, counts: list[int]) -> bool:
    return bool(((indices >= 0) & (indices < counts)).all())


def _as_rows(x: Value, indices: Value, depth: int, policy: str) -> tuple[Value, Value]:
    """`x` with the indexed axes made one, and the row of each index. A bad one gets -1 if it is to be ignored."""
    outer, indices = sizes(x)[:depth], indices.cast(DType.int64)
    rows = zeros(x.build, sizes(indices)[:-1], DType.int64)
    for axis, count in enumerate(outer):
        rows = rows * count + take(indices, axis, -1) if axis else take(indices, 0, -1)
    if indices.value is None or not all(isinstance(count, int) for count in outer) or not _fit(indices.value, outer):
        is_bad = any_of((indices < 0) | (indices >= vector(x.build, outer)), [-1])
        rows = where(is_bad, -1 if policy == "IGNORE" else END, rows)
    return reshape(x, [product(outer), *sizes(x)[depth:]]), rows


def _by_rows(x: Value, indices: Value, policy: str, use: Callable[[Value, Value], Value]) -> Value:
    def branch(depth: int) -> list[Value]:
        return [use(*_as_rows(x, indices, depth, policy))]

    depth = size(indices, -1)
    return (branch(depth) if isinstance(depth, int) else choose_by(depth, range(x.rank + 1), branch))[0]


@converter("GatherNd")
def gather_nd(build: OnnxBuilder, params: Value, indices: Value, *, bad_indices_policy: str) -> Value:
    def gathered(table: Value, rows: Value) -> Value:
        if bad_indices_policy == "IGNORE":
            table = concat([table, zeros(build, [1, *sizes(table)[1:]], table.dtype)], 0)
        return take(table, rows)

    return _by_rows(params, indices, bad_indices_policy, gathered)


def scatter_nd_into(target: Value, indices: Value, updates: Value, reduction: str, policy: str = "") -> Value:
    def scattered(table: Value, rows: Value) -> Value:
        changes = reshape(updates, [count_of(rows), *sizes(table)[1:]])
        scatter = scatter_valid_rows if policy == "IGNORE" else scatter_rows
        return reshape(scatter(table, flatten(rows), changes, reduction), sizes(target))

    return _by_rows(target, unsqueeze(indices, 1) if indices.rank == 1 else indices, policy, scattered)


@converter("ScatterNd")
def scatter_nd(build: OnnxBuilder, indices: Value, updates: Value, shape: Value, *, bad_indices_policy: str) -> Value:
    return scatter_nd_into(zeros(build, lengths(shape), updates.dtype), indices, updates, "add", bad_indices_policy)


@converter(traits.TENSOR_SCATTERS)
def tensor_scatter(
    build: OnnxBuilder, x: Value, indices: Value, updates: Value, *, op: str, bad_indices_policy: str
) -> Value:
    how = op.removeprefix("TensorScatter").lower()
    reduction = {"update": "none", "sub": "add"}.get(how, how)
    return scatter_nd_into(x, indices, 0 - updates if how == "sub" else updates, reduction, bad_indices_policy)


@converter("OneHot")
def one_hot(build: OnnxBuilder, indices: Value, depth: Value, on_value: Value, off_value: Value, *, axis: int) -> Value:
    """ONNX's own OneHot counts a negative index from the end."""
    axis = axis if axis == -1 else axis - indices.rank - 1
    classes = unsqueeze(arange(build, length(depth)), *range(1, -axis))
    return where(equal(unsqueeze(indices.cast(DType.int64), axis), classes), on_value, off_value)


def rows_by(data: Value, ids: Value) -> Value:
    """`data` with one row for each element of `ids`."""
    return data if ids.rank == 1 else reshape(data, [count_of(ids), *sizes(data)[ids.rank :]])


@converter("DynamicPartition")
def dynamic_partition(build: OnnxBuilder, data: Value, partitions: Value, *, num_partitions: int) -> list[Value]:
    rows, owners = rows_by(data, partitions), flatten(partitions)
    return [take(rows, flatten(build.op("NonZero", equal(owners, each)))) for each in range(num_partitions)]


@converter("DynamicStitch", "ParallelDynamicStitch")
def dynamic_stitch(build: OnnxBuilder, indices: list[Value], data: list[Value]) -> Value:
    places, rows = concat(list(map(flatten, indices)), 0), concat(list(map(rows_by, data, indices)), 0)
    count = larger(reduce("ReduceMax", places, None), -1).cast(DType.int64) + 1
    return scatter_rows(zeros(build, [count, *sizes(rows)[1:]], rows.dtype), places, rows)


@converter("UnravelIndex")
def unravel_index(build: OnnxBuilder, indices: Value, dims: Value) -> Value:
    counts, flat = lengths(dims), indices.cast(DType.int64)
    return stack([flat // product(counts[axis + 1 :]) % count for axis, count in enumerate(counts)], 0)
