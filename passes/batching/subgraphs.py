"""Writing the small functions that loops and branches need, and the nodes that call them."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

from graphdef.ir.attributes import FunctionRef
from graphdef.ir.bodies import make_function
from graphdef.ir.node import Node
from graphdef.ir.reachability import without_dead_nodes
from graphdef.ir.refs import Ref
from graphdef.passes.batching.builder import BatchBuilder
from graphdef.passes.batching.shaping import ShapedBuilder


class Subgraph:
    """A function in the making, whose `arguments` have the types of the tensors `like`."""

    def __init__(self, outer: BatchBuilder, like: Sequence[Ref], avoiding: Iterable[Node] = ()) -> None:
        self._outer = outer
        self.build = ShapedBuilder(outer.blank_graph().replace(node_list=avoiding), outer.shapes)
        self.arguments = [self.build.placeholder("argument", outer.dtype_of(ref)) for ref in like]

    def finish(self, name: str, results: Sequence[Ref], effects: Sequence[str] = ()) -> FunctionRef:
        """Add the function to the outer builder's library."""
        outputs = {f"result_{index}": ref for index, ref in enumerate(results)}
        if effects:
            outputs["^effects"] = self.build.op("NoOp", control_inputs=effects)
        body = without_dead_nodes(self.build.graph(self.arguments, outputs, []))
        function = make_function(self._outer.functions.fresh_name(name), body)
        self._outer.add_functions([function])
        return FunctionRef(function.name)


def add_call(build: ShapedBuilder, function: FunctionRef, arguments: Sequence[Ref]) -> Ref:
    op = "StatefulPartitionedCall" if _is_stateful(build, [function]) else "PartitionedCall"
    return build.op(op, list(arguments), f=function)


def add_if(build: ShapedBuilder, predicate: Ref, arguments: Sequence[Ref], branches: Sequence[FunctionRef]) -> Ref:
    """The branch for true comes first."""
    op = "If" if _is_stateful(build, branches) else "StatelessIf"
    return build.op(op, predicate, list(arguments), then_branch=branches[0], else_branch=branches[1])


def add_case(build: ShapedBuilder, index: Ref, arguments: Sequence[Ref], branches: Sequence[FunctionRef]) -> Ref:
    op = "Case" if _is_stateful(build, branches) else "StatelessCase"
    return build.op(op, index, list(arguments), branches=branches)


def add_while(build: ShapedBuilder, state: Sequence[Ref], condition: FunctionRef, body: FunctionRef) -> Ref:
    op = "While" if _is_stateful(build, [condition, body]) else "StatelessWhile"
    # Without output_shapes, TensorFlow takes every variable to keep its first shape.
    unknown: list[Any] = [None] * len(state)
    return build.op(op, list(state), cond=condition, body=body, output_shapes=unknown)


def _is_stateful(build: ShapedBuilder, functions: Iterable[FunctionRef]) -> bool:
    library = build.blank_graph().functions
    return any(library[function.name].signature.is_stateful for function in functions)
