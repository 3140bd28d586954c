"""Gathering and scattering. A row's number is added as a coordinate of its own, so each index keeps its bounds."""

from graphdef.ir.dtypes import DType
from graphdef.ir.node import Node
from graphdef.ir.ops import traits
from graphdef.ir.refs import Ref
from graphdef.passes.batching.batching_rules._common import row_numbers, shifted_axes, shifted_axis, with_row_rank
from graphdef.passes.batching.builder import BatchBuilder
from graphdef.passes.batching.operand import CannotBatchError, Operand
from graphdef.passes.batching.registry import batching_rule
from graphdef.passes.shapes.facts import Fact

_MAX_COORDINATES = 7


@batching_rule("Gather")
def gather(build: BatchBuilder, node: Node, params: Operand, indices: Operand) -> Ref:
    return gather_along(build, node, params, indices, Operand(build.const(0), False, Fact.of(0)), batch_dims=0)


@batching_rule("GatherV2")
def gather_along(
    build: BatchBuilder, node: Node, params: Operand, indices: Operand, axis: Operand, *, batch_dims: int
) -> Ref:
    if not batch_dims and not indices.batched:
        return build.op("GatherV2", build.batched(params), indices.ref, shifted_axes(build, params, axis))
    if not batch_dims and not params.batched and axis.value is not None:
        place = build.from_start(int(axis.value), build.row_rank(params))
        return build.move_axis(build.op("GatherV2", params.ref, indices.ref, int(axis.value)), place, 0)
    shifted, leading = shifted_axes(build, params, axis), shifted_axis(build, indices, batch_dims)
    return build.op("GatherV2", build.batched(params), build.batched(indices), shifted, batch_dims=leading)


@batching_rule("GatherNd")
def gather_nd(build: BatchBuilder, node: Node, params: Operand, indices: Operand) -> Ref:
    build.require_axes(indices, 1)
    if not params.batched:
        return build.like(node, params.ref, indices.ref)
    return build.like(node, params.ref, _with_row_numbers(build, indices))


@batching_rule("ScatterNd")
def scatter_nd(build: BatchBuilder, node: Node, indices: Operand, updates: Operand, shape: Operand) -> Ref:
    whole = build.vector(build.size, shape.shared(), dtype=_wide_enough(indices))
    build.require_axes(indices, 2)
    return build.like(node, _with_row_numbers(build, indices), build.batched(updates), whole)


@batching_rule(traits.TENSOR_SCATTERS, "ScatterNdNonAliasingAdd")
def tensor_scatter(build: BatchBuilder, node: Node, x: Operand, indices: Operand, updates: Operand) -> Ref:
    build.require_axes(indices, 2)
    return build.like(node, build.batched(x), _with_row_numbers(build, indices), build.batched(updates))


def _wide_enough(indices: Operand) -> DType:
    return DType.int64 if indices.dtype is DType.int64 else DType.int32


def _with_row_numbers(build: BatchBuilder, indices: Operand) -> Ref:
    if indices.shape and (indices.shape[-1] or 0) >= _MAX_COORDINATES:
        raise CannotBatchError(f"with a batch axis, an index would have more than {_MAX_COORDINATES} coordinates")
    coordinates = build.cast(build.batched(indices), _wide_enough(indices))
    shape = build.vector(build.shape(coordinates, 0, -1), 1)
    return build.op("ConcatV2", [build.op("BroadcastTo", row_numbers(build, coordinates), shape), coordinates], -1)


@batching_rule("OneHot")
def one_hot(
    build: BatchBuilder, node: Node, indices: Operand, depth: Operand, on: Operand, off: Operand, *, axis: int
) -> Ref:
    place = axis if axis < 0 or not indices.batched else axis + 1
    if not (on.batched or off.batched):
        return build.like(node, indices.ref, depth.shared(), on.ref, off.ref, axis=place)
    mask = build.op("OneHot", indices.ref, depth.shared(), True, False, axis=place)
    rank = build.calc("AddV2", build.row_rank(indices), 1)
    return build.op("SelectV2", mask, with_row_rank(build, on, rank), with_row_rank(build, off, rank))


@batching_rule("DynamicPartition")
def dynamic_partition(build: BatchBuilder, node: Node, data: Operand, partitions: Operand) -> list[Ref]:
    parts = build.outputs(build.like(node, build.move_axis(data.ref, 0, -1), partitions.shared()))
    return [build.move_axis(part, -1, 0) for part in parts]


@batching_rule("DynamicStitch", "ParallelDynamicStitch")
def dynamic_stitch(build: BatchBuilder, node: Node, indices: list[Operand], data: list[Operand]) -> Ref:
    places = [x.shared() for x in indices]
    return build.move_axis(build.like(node, places, [build.move_axis(build.batched(x), 0, -1) for x in data]), -1, 0)


@batching_rule("UnravelIndex")
def unravel_index(build: BatchBuilder, node: Node, indices: Operand, dims: Operand) -> Ref:
    # The op refuses an empty vector, so it gets one more index than there are.
    flat = build.op("ConcatV2", [build.const([0], indices.dtype), build.op("Reshape", indices.ref, [-1])], 0)
    coordinates = build.op("Slice", build.like(node, flat, dims.shared()), [0, 1], [-1, -1])
    return build.move_axis(build.reshape(coordinates, build.dim(dims.ref, 0), build.shape(indices.ref)), 1, 0)
