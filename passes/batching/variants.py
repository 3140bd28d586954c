"""Tensor lists and optionals in a batch: one container for all rows, whose every element has the batch axis."""

from __future__ import annotations

from graphdef.ir.dtypes import DType
from graphdef.ir.node import Node
from graphdef.ir.refs import Ref, producer
from graphdef.passes.batching.operand import Operand
from graphdef.passes.batching.shaping import ShapedBuilder

_EMPTY_LISTS = ("EmptyTensorList", "TensorListReserve")


def maker_of(build: ShapedBuilder, ref: Ref) -> Node:
    node = build.nodes[producer(ref)]
    while node.op == "Identity":
        node = build.nodes[producer(node.inputs[0])]
    return node


def is_empty_list(build: ShapedBuilder, x: Operand) -> bool:
    return x.dtype is DType.variant and not x.batched and maker_of(build, x.ref).op in _EMPTY_LISTS
