"""Searching along the last axis."""

from graphdef.ir.node import Node
from graphdef.ir.refs import Ref
from graphdef.passes.batching.batching_rules._common import on_folded_batch, on_leading_axes
from graphdef.passes.batching.builder import BatchBuilder
from graphdef.passes.batching.operand import Operand
from graphdef.passes.batching.registry import batching_rule


@batching_rule("TopK", "TopKV2", "NthElement")
def best_elements(build: BatchBuilder, node: Node, x: Operand, *count: Operand) -> Ref:
    return on_leading_axes(build, node, [x], count, axes=1)


@batching_rule("InTopK", "InTopKV2", "LowerBound", "UpperBound")
def in_each_line(build: BatchBuilder, node: Node, lines: Operand, sought: Operand, *count: Operand) -> list[Ref]:
    return on_folded_batch(build, node, [lines, sought], count)
