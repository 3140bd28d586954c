"""Assertions, and branches made of Switch and Merge whose predicate the rows share."""

from graphdef.ir.node import Node
from graphdef.ir.refs import Ref
from graphdef.passes.batching.builder import BatchBuilder
from graphdef.passes.batching.operand import Operand
from graphdef.passes.batching.registry import batching_rule


@batching_rule("Assert")
def assert_(build: BatchBuilder, node: Node, condition: Operand, data: list[Operand]) -> Ref:
    holds = build.op("All", build.reshape_rows(build.batched(condition)), 0)
    return build.like(node, holds, [x.ref for x in data])


@batching_rule("Switch", "_SwitchN")
def switch(build: BatchBuilder, node: Node, data: Operand, choice: Operand) -> Ref:
    return build.like(node, data.ref, choice.shared())


@batching_rule("Merge")
def merge(build: BatchBuilder, node: Node, alternatives: list[Operand]) -> list[Operand]:
    value, index = build.outputs(build.like(node, list(map(build.batched, alternatives))))
    return [Operand(value, batched=True), Operand(index, batched=False)]
