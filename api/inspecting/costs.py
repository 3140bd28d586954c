"""Counting the arithmetic of a graph."""

from __future__ import annotations

from collections.abc import Sequence

import attrs

from graphdef.ir.analysis.order import ancestors
from graphdef.ir.attributes import FunctionRef, function_refs
from graphdef.ir.bodies import function_body
from graphdef.ir.errors import GraphError
from graphdef.ir.graph import Graph
from graphdef.ir.node import Node
from graphdef.ir.ops.costs import Sizes, has_multiply_adds, multiply_adds
from graphdef.ir.ops.traits import CALLS, CASES, ENTERS, IFS
from graphdef.passes.shapes import Fact, infer_shapes

_DEEPEST_CALL = 32


@attrs.frozen
class Flops:
    """`is_complete` is false where a size is unknown, or a loop was counted as one trip."""

    count: int = 0
    is_complete: bool = True

    def __add__(self, other: Flops) -> Flops:
        return Flops(self.count + other.count, self.is_complete and other.is_complete)


def count_flops(graph: Graph) -> Flops:
    """Two for each multiply-add that the outputs need, with an unknown batch size taken as 1."""
    facts = infer_shapes(graph)
    inputs = {}
    for name, ref in graph.inputs.items():
        if (shape := facts[ref].shape) and shape[0] is None:
            inputs[name] = Fact(facts[ref].dtype, (1, *shape[1:]))
    return _Counter().graph(graph, inputs, 0)


class _Counter:
    def __init__(self) -> None:
        self._calls: dict[object, Flops] = {}

    def graph(self, graph: Graph, inputs: dict[str, Fact], depth: int) -> Flops:
        facts, total = infer_shapes(graph, inputs=inputs), Flops()
        nodes = [graph.nodes[name] for name in ancestors(graph.nodes, graph.outputs.values())]
        for node in nodes:
            is_product = has_multiply_adds(node.op)
            if not is_product and not any(graph.library.callees(node)):
                continue
            given = [facts.get(ref) or Fact(None, None) for ref in node.inputs]
            if is_product:
                result = _known(facts.get(node.name) or Fact(None, None))
                count = None if result is None else multiply_adds(node, list(map(_known, given)), result)
                total += Flops(2 * (count or 0), is_complete=count is not None)
            else:
                total += self._caller(graph, node, given, depth)
        return _repeated(total) if any(node.op in ENTERS for node in nodes) else total

    def _caller(self, graph: Graph, node: Node, given: Sequence[Fact], depth: int) -> Flops:
        callees = [FunctionRef(node.op, node.attrs)] if node.op in graph.functions else function_refs(node.attrs)
        arguments = given[1:] if node.op in IFS | CASES else given
        costs = [self._call(graph, callee, arguments, depth) for callee in callees]
        if node.op in IFS | CASES:
            return Flops(max(cost.count for cost in costs), all(cost.is_complete for cost in costs))
        total = sum(costs, Flops())
        runs_once = node.op in CALLS or node.op in graph.functions
        return total if runs_once else _repeated(total)

    def _call(self, graph: Graph, callee: FunctionRef, arguments: Sequence[Fact], depth: int) -> Flops:
        key = (callee, *((fact.dtype, fact.shape) for fact in arguments))
        if key not in self._calls and depth < _DEEPEST_CALL:
            self._calls[key] = Flops(is_complete=False)  # What a recursive call sees.
            try:
                body = function_body(graph, callee.name, callee.attrs)
            except GraphError:
                return self._calls[key]
            facts = (Fact(fact.dtype, fact.shape) for fact in arguments)
            inputs = dict(zip(body.inputs, facts, strict=True)) if len(body.inputs) == len(arguments) else {}
            self._calls[key] = self.graph(body, inputs, depth + 1)
        return self._calls.get(key, Flops(is_complete=False))


def _repeated(once: Flops) -> Flops:
    """The work of an unknown number of trips, of which one is counted."""
    return attrs.evolve(once, is_complete=False) if once.count else once


def _known(fact: Fact) -> Sizes | None:
    return None if fact.shape is None or None in fact.shape else tuple(size or 0 for size in fact.shape)
