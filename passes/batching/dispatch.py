"""Calling the rule of one node."""

from collections.abc import Sequence
from typing import Any

from attrs import evolve

from graphdef.ir.errors import GraphError
from graphdef.ir.graph import Graph
from graphdef.ir.node import Node
from graphdef.ir.ops.binding import form_of, keywords_for
from graphdef.ir.signature import Signature
from graphdef.ir.validation import Problem
from graphdef.passes.batching.batching_rules.functional import call_by_name
from graphdef.passes.batching.builder import BatchBuilder
from graphdef.passes.batching.operand import CannotBatchError, Operand
from graphdef.passes.batching.registry import find_rule


def apply_rule(
    build: BatchBuilder, graph: Graph, node: Node, operands: list[Operand], conflict: Problem | None
) -> list[Operand]:
    """One operand for each output. Raises CannotBatchError if the node needs a loop."""
    signature, is_call = graph.signature(node), node.op in graph.functions
    rule = call_by_name if is_call else find_rule(node.op)
    try:
        form = form_of(signature, node.attrs)
    except GraphError as objection:
        raise CannotBatchError(str(objection)) from None
    try:
        if rule is None:
            raise CannotBatchError("its op has no batching rule")
        if conflict is not None and not any(graph.library.callees(node)):
            # A rule could hide the fault, as when the batch axis stands in for one that a row lacks.
            raise CannotBatchError("it fails whenever it runs")
        arguments = operands if signature is None or is_call else _with_roles(signature, form.grouped(operands))
        result = rule(build, node, *arguments, **keywords_for(rule, node.op, form.attrs))
        results = _as_operands(build, result, None if signature is None else len(build.results))
    except CannotBatchError:
        raise
    except GraphError as error:
        raise GraphError(f"{graph.describe(node)}: {error}") from None
    except (ArithmeticError, LookupError, TypeError, ValueError) as error:
        raise GraphError(
            f"{graph.describe(node)}: its batching rule cannot make sense of it ({error!s:.200})"
        ) from error
    return results


def _with_roles(signature: Signature, arguments: Sequence[Operand | list[Operand]]) -> list[Any]:
    return [
        [evolve(x, role=arg.name) for x in given] if isinstance(given, list) else evolve(given, role=arg.name)
        for arg, given in zip(signature.inputs, arguments, strict=True)
    ]


def _as_operands(build: BatchBuilder, result: Any, count: int | None) -> list[Operand]:
    if isinstance(result, str | Operand):
        result = build.outputs(result) if isinstance(result, str) and count not in (1, None) else [result]
    if count not in (None, len(result)):
        raise GraphError(f"its batching rule gave {len(result)} results for {count} outputs")
    return [item if isinstance(item, Operand) else Operand(item, True) for item in result]
