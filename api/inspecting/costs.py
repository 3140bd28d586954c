"""Counting the arithmetic of convolutions and matrix products, where nearly all of a model's work is."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Sequence

import attrs

from graphdef.ir.analysis.order import ancestors
from graphdef.ir.attributes import FunctionRef, function_refs
from graphdef.ir.bodies import function_body
from graphdef.ir.errors import GraphError
from graphdef.ir.graph import Graph
from graphdef.ir.node import Node
from graphdef.ir.ops.einsum import einsum_labels
from graphdef.ir.ops.mkl import PLAIN_OPS
from graphdef.ir.ops.traits import BATCH_MATMULS, CALLS, CASES, ENTERS, IFS, TRANSPOSED_CONVOLUTIONS
from graphdef.passes.shapes import Fact, infer_shapes

Sizes = tuple[int, ...]
_DEEPEST_CALL = 32
_CONVOLUTIONS = ("Conv", "Conv2D", "Conv3D", "QuantizedConv2D", "_FusedConv2D", "_FusedConv3D")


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
            rule = _RULES.get(PLAIN_OPS.get(node.op, node.op))
            if rule is None and not any(graph.library.callees(node)):
                continue
            given = [facts.get(ref) or Fact(None, None) for ref in node.inputs]
            if rule is None:
                total += self._caller(graph, node, given, depth)
            else:
                total += _by_rule(rule, node, facts.get(node.name) or Fact(None, None), given)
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


def _by_rule(rule: Callable[..., int], node: Node, result: Fact, given: Sequence[Fact]) -> Flops:
    try:
        return Flops(2 * rule(node, *map(_known, (result, *given[:3]))))
    except (
        AttributeError,
        GraphError,
        LookupError,
        TypeError,
        ValueError,
    ):  # A size is unknown, or the node is malformed.
        return Flops(is_complete=False)


def _repeated(once: Flops) -> Flops:
    """The work of an unknown number of trips, of which one is counted."""
    return attrs.evolve(once, is_complete=False) if once.count else once


def _known(fact: Fact) -> Sizes | None:
    return None if fact.shape is None or None in fact.shape else tuple(size or 0 for size in fact.shape)


def _convolution(node: Node, result: Sizes, x: Sizes, weights: Sizes, *rest: Sizes) -> int:
    return math.prod(result) * math.prod(weights[:-1])


def _depthwise(node: Node, result: Sizes, x: Sizes, weights: Sizes, *rest: Sizes) -> int:
    return math.prod(result) * math.prod(weights[:2])


def _transposed_convolution(node: Node, result: Sizes, sizes: Sizes, weights: Sizes, x: Sizes) -> int:
    return math.prod(x) * math.prod(weights[:-1])


def _matmul(node: Node, result: Sizes, a: Sizes, *rest: Sizes) -> int:
    is_transposed = node.attrs.get("transpose_a") or node.attrs.get("adj_x")
    return math.prod(result) * a[-2 if is_transposed else -1]


def _einsum(node: Node, result: Sizes, *operands: Sizes) -> int:
    terms, kept = einsum_labels(node.attrs["equation"].decode(errors="replace"), list(map(len, operands)))
    sizes = dict(zip(itertools.chain(*terms), itertools.chain(*operands), strict=True))
    summed = math.prod(size for label, size in sizes.items() if label not in kept)
    return math.prod(result) * summed * (len(operands) - 1)


_RULES: dict[str, Callable[..., int]] = {
    **dict.fromkeys(_CONVOLUTIONS, _convolution),
    **dict.fromkeys(("DepthwiseConv2dNative", "_FusedDepthwiseConv2dNative"), _depthwise),
    **dict.fromkeys(TRANSPOSED_CONVOLUTIONS, _transposed_convolution),
    **dict.fromkeys(("MatMul", "QuantizedMatMul", "SparseMatMul", "_FusedMatMul", *BATCH_MATMULS), _matmul),
    "Einsum": _einsum,
}
