"""Ops that read or write a tensor at indices that another tensor holds."""

import collections
import itertools

from graphdef.ir.ops import traits
from graphdef.ir.ops.axes import normalize_axis
from graphdef.passes.shapes.facts import MAX_VALUE_SIZE, Fact
from graphdef.passes.shapes.registry import shape_rule
from graphdef.passes.shapes.shape_rules._common import (
    Result,
    after,
    at_least,
    concatenated,
    integers,
    leading,
    length_of,
    lone_int,
    lone_size,
    paired,
    replaced,
    require,
    shape_like,
)
from graphdef.passes.shapes.sizes import Size, merge, static, unknown_sizes


def gathered(params: Fact, indices: Fact, axis: int | None, batch_dims: int = 0) -> Result:
    if at_least(params, 1, "params") is None or params.sizes is None or indices.sizes is None:
        return None
    require(abs(batch_dims) <= len(indices.sizes), "batch_dims exceeds the rank of indices")
    batch_dims += len(indices.sizes) if batch_dims < 0 else 0
    if axis is None and len(params.sizes) > 1:
        return unknown_sizes(len(params.sizes) - 1 + len(indices.sizes) - batch_dims)
    axis = normalize_axis(axis or 0, len(params.sizes))
    require(batch_dims <= axis, "batch_dims must not exceed axis")
    places, items = integers(indices), params.partial
    if items and places is not None and len(indices.sizes) <= 1 and all(0 <= place < len(items) for place in places):
        return Fact.of_items([items[place] for place in places], params.dtype, scalar=not indices.sizes)
    batch = merge(params.sizes[:batch_dims], indices.sizes[:batch_dims], "the batch axes of params and indices")
    return concatenated(batch, replaced(params.sizes, axis, *indices.sizes[batch_dims:])[batch_dims:])


@shape_rule("Gather")
def gather(params: Fact, indices: Fact) -> Result:
    return gathered(params, indices, 0)


@shape_rule("GatherV2")
def gather_v2(params: Fact, indices: Fact, axis: Fact, *, batch_dims: int) -> Result:
    return gathered(params, indices, lone_int(axis), batch_dims)


@shape_rule("GatherNd")
def gather_nd(params: Fact, indices: Fact) -> Result:
    sizes = static(at_least(indices, 1, "indices"))
    return concatenated(leading(indices, 1), after(params, sizes[-1] if sizes else None))


@shape_rule("ScatterNd")
def scatter_nd(indices: Fact, updates: Fact, shape: Fact) -> Result:
    return shape.items


@shape_rule(traits.TENSOR_SCATTERS, "ScatterNdNonAliasingAdd", "InplaceUpdate", "InplaceAdd", "InplaceSub")
def updated(x: Fact, indices: Fact, updates: Fact) -> Result:
    return shape_like(x)


@shape_rule("OneHot")
def one_hot(indices: Fact, depth: Fact, on_value: Fact, off_value: Fact, *, axis: int) -> Result:
    if indices.sizes is None:
        return None
    axis = normalize_axis(axis, len(indices.sizes) + 1)
    return (*indices.sizes[:axis], lone_size(depth), *indices.sizes[axis:])


@shape_rule("DynamicPartition")
def dynamic_partition(data: Fact, partitions: Fact, *, num_partitions: int) -> list[Result]:
    row, owners = after(data, partitions.rank), integers(partitions)
    counts = None if owners is None else collections.Counter(owners)
    return [concatenated((None if counts is None else counts[part],), row) for part in range(num_partitions)]


@shape_rule("DynamicStitch", "ParallelDynamicStitch")
def dynamic_stitch(indices: list[Fact], data: list[Fact]) -> Result:
    row = None
    for places, values in zip(indices, data, strict=True):
        row = merge(row, after(values, places.rank), "the shapes of the rows of data")
    groups = [group for group in map(integers, indices) if group is not None]
    if len(groups) < len(indices):
        return concatenated((None,), row)
    length = max(itertools.chain([-1], *groups)) + 1
    if row != () or length > MAX_VALUE_SIZE:
        return concatenated((length,), row)
    stitched: dict[int, Size] = {}
    for group, values in zip(groups, data, strict=True):
        stitched.update(paired(group, values.items or [None] * len(group)))
    return Fact.of_items(map(stitched.get, range(length)), data[0].dtype)


@shape_rule("UnravelIndex")
def unravel_index(indices: Fact, dims: Fact) -> Result:
    return concatenated((length_of(dims, "dims"),), indices.sizes)
