"""Tensor lists and optionals in a batch: one container for all rows, whose every element has the batch axis."""

from __future__ import annotations

from typing import TYPE_CHECKING

from graphdef.ir.dtypes import DType
from graphdef.ir.node import Node
from graphdef.ir.refs import Ref, producer
from graphdef.passes.batching.operand import CannotBatchError, Operand

if TYPE_CHECKING:
    from graphdef.passes.batching.builder import BatchBuilder

_EMPTY_LISTS = ("EmptyTensorList", "TensorListReserve")


def maker_of(build: BatchBuilder, ref: Ref) -> Node:
    node = build.nodes[producer(ref)]
    while node.op == "Identity":
        node = build.nodes[producer(node.inputs[0])]
    return node


def is_empty_list(build: BatchBuilder, x: Operand) -> bool:
    return x.dtype is DType.variant and not x.batched and maker_of(build, x.ref).op in _EMPTY_LISTS


def batched_variant(build: BatchBuilder, x: Operand) -> Ref:
    """A shared container as a batched one. Its contents are out of sight, so it is made again the way it was made."""
    maker = maker_of(build, x.ref)
    inputs = [Operand(ref, False, build.fact(ref)) for ref in maker.inputs]
    if maker.op == "OptionalNone":
        return x.ref
    build.waits.append(producer(x.ref))
    if maker.op in _EMPTY_LISTS:
        return build.like(maker, element_shape(build, inputs[0]), inputs[1].ref)
    if maker.op == "OptionalFromValue":
        return build.like(maker, list(map(build.batched, inputs)))
    if maker.op == "TensorListFromTensor":
        return build.like(maker, build.move_axis(build.batched(inputs[0]), 0, 1), element_shape(build, inputs[1]))
    raise CannotBatchError("a tensor list or other container that the rows share would have to be split among them")


def element_shape(build: BatchBuilder, shape: Operand) -> Ref:
    """The `element_shape` input of an op on a batched list. A scalar means an unknown rank."""
    if shape.fact.rank is None:
        raise CannotBatchError("the rank of its element shape is unknown")
    return shape.shared() if shape.rank == 0 else build.vector(build.size, shape.shared())
