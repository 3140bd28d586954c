"""Writing the small functions that loops and branches need, and the nodes that call them."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

from graphdef.ir.attributes import FunctionRef
from graphdef.ir.dtypes import DType
from graphdef.ir.refs import Ref
from graphdef.passes.batching.builder import BatchBuilder


class Subgraph:
    """A function in the making, whose `arguments` have the types of the tensors `like`."""

    def __init__(self, outer: BatchBuilder, like: Sequence[Ref], avoiding: Iterable[str] = ()) -> None:
        self.build = BatchBuilder(outer.functions, outer.shapes, avoiding)
        self.arguments = [self.build.placeholder("argument", outer.dtype_of(ref)) for ref in like]

    def finish(self, name: str, results: Sequence[Ref], effects: Sequence[str] = ()) -> FunctionRef:
        outputs = {f"result_{index}": ref for index, ref in enumerate(results)}
        if effects:
            outputs["^effects"] = self.build.op("NoOp", control_inputs=effects)
        return self.build.functions.define(name, self.build.graph(self.arguments, outputs, []))


def add_call(build: BatchBuilder, function: FunctionRef, arguments: Sequence[Ref]) -> Ref:
    op = "StatefulPartitionedCall" if _is_stateful(build, [function]) else "PartitionedCall"
    return build.op(op, list(arguments), f=function, Tout=_result_types(build, function))


def add_if(build: BatchBuilder, predicate: Ref, arguments: Sequence[Ref], branches: Sequence[FunctionRef]) -> Ref:
    then, otherwise = branches
    op = "If" if _is_stateful(build, branches) else "StatelessIf"
    types = _result_types(build, then)
    return build.op(op, predicate, list(arguments), then_branch=then, else_branch=otherwise, Tout=types)


def add_case(build: BatchBuilder, index: Ref, arguments: Sequence[Ref], branches: Sequence[FunctionRef]) -> Ref:
    op = "Case" if _is_stateful(build, branches) else "StatelessCase"
    return build.op(op, index, list(arguments), branches=branches, Tout=_result_types(build, branches[0]))


def add_while(build: BatchBuilder, state: Sequence[Ref], condition: FunctionRef, body: FunctionRef) -> Ref:
    op = "While" if _is_stateful(build, [condition, body]) else "StatelessWhile"
    # Without output_shapes, TensorFlow takes every variable to keep its first shape.
    unknown: list[Any] = [None] * len(state)
    return build.op(op, list(state), cond=condition, body=body, output_shapes=unknown)


def _is_stateful(build: BatchBuilder, functions: Iterable[FunctionRef]) -> bool:
    return any(build.functions.signature(function).is_stateful for function in functions)


def _result_types(build: BatchBuilder, function: FunctionRef) -> list[DType]:
    return [arg.type for arg in build.functions.signature(function).outputs]
