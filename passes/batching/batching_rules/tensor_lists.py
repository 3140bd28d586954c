"""Tensor lists. A batched list is one list whose elements have the batch axis, so the rows share every index."""

from collections.abc import Sequence

from graphdef.ir.dtypes import DType
from graphdef.ir.node import Node
from graphdef.ir.refs import Ref
from graphdef.passes.batching.builder import BatchBuilder
from graphdef.passes.batching.operand import CannotBatchError, Operand
from graphdef.passes.batching.registry import batching_rule
from graphdef.passes.batching.variants import is_empty_list


@batching_rule("TensorListFromTensor", "TensorListScatter", "TensorListScatterV2")
def from_tensor(build: BatchBuilder, node: Node, x: Operand, *others: Operand) -> Ref:
    return build.like(node, _by_element(build, x), *_settings(build, others))


@batching_rule("TensorListStack", "TensorListGather")
def to_tensor(build: BatchBuilder, node: Node, handle: Operand, *others: Operand) -> Ref:
    return build.move_axis(build.like(node, handle.ref, *_settings(build, others)), 1, 0)


@batching_rule("TensorListGetItem", "TensorListPopBack", "TensorListResize")
def keep_batch(build: BatchBuilder, node: Node, handle: Operand, *others: Operand) -> Ref:
    return build.like(node, handle.ref, *_settings(build, others))


@batching_rule("TensorListSetItem", "TensorListPushBack")
def write(build: BatchBuilder, node: Node, handle: Operand, *others: Operand) -> Ref:
    *index, item = others
    settings = _settings(build, index)
    return build.like(
        node, _list_of_batches(build, handle, item, build.row_shape(item)), *settings, build.batched(item)
    )


@batching_rule("TensorListScatterIntoExistingList")
def scatter_into(build: BatchBuilder, node: Node, handle: Operand, x: Operand, indices: Operand) -> Ref:
    target = _list_of_batches(build, handle, x, build.shape(x.ref, 1 + x.batched))
    return build.like(node, target, _by_element(build, x), indices.shared())


@batching_rule("TensorListLength")
def length(build: BatchBuilder, node: Node, handle: Operand) -> Operand:
    return Operand(build.like(node, handle.ref), batched=False)


@batching_rule("TensorListElementShape")
def declared_shape(build: BatchBuilder, node: Node, handle: Operand) -> Operand:
    rank = build.results[0].rank
    if rank is None:
        raise CannotBatchError("the rank of the list's elements is unknown")
    shape = build.like(node, handle.ref)
    return Operand(build.op("Slice", shape, [1], [-1]) if rank else shape, batched=False)


def _settings(build: BatchBuilder, operands: Sequence[Operand]) -> list[Ref]:
    return [build.element_shape(x) if x.role == "element_shape" else x.shared() for x in operands]


def _by_element(build: BatchBuilder, x: Operand) -> Ref:
    return build.move_axis(build.batched(x), 0, 1)


def _list_of_batches(build: BatchBuilder, handle: Operand, item: Operand, item_shape: Ref) -> Ref:
    """The list, made batched if it is not. Elements that it has already are taken to be shaped like the new one."""
    if item.dtype is DType.variant:
        raise CannotBatchError("its elements are containers themselves")
    if handle.batched or is_empty_list(build, handle):
        return build.batched(handle)
    elements = build.op("TensorListStack", handle.ref, item_shape, element_dtype=item.dtype)
    tiled = build.move_axis(build.tile(elements, build.size), 0, 1)
    return build.op("TensorListFromTensor", tiled, build.vector(build.size, item_shape))
