"""Calling the rule of one node."""

from collections.abc import Sequence
from typing import Any

from attrs import evolve

from graphdef.ir.errors import GraphError
from graphdef.ir.graph import Graph
from graphdef.ir.node import Node
from graphdef.ir.signature import Signature
from graphdef.ir.validation import Problem
from graphdef.passes.batching.batching_rules.functional import call_by_name
from graphdef.passes.batching.builder import BatchBuilder
from graphdef.passes.batching.operand import CannotBatchError, Operand
from graphdef.passes.batching.registry import attributes_wanted, find_rule


def apply_rule(
    build: BatchBuilder, graph: Graph, node: Node, operands: list[Operand], conflict: Problem | None
) -> list[Operand]:
    """One operand for each output. Raises CannotBatchError if the node needs a loop."""
    signature, is_call = graph.signature(node), node.op in graph.functions
    rule = call_by_name if is_call else find_rule(node.op)
    values = graph.attrs_of(node)
    try:
        arguments = operands if signature is None else _arguments(signature, node, operands)
        if rule is None:
            raise CannotBatchError("its op has no batching rule")
        if conflict is not None and not any(graph.library.callees(node)):
            # A rule could hide the fault, as when the batch axis stands in for one that a row lacks.
            raise CannotBatchError("it fails whenever it runs")
        keywords = {name: _decoded(values[name]) for name in attributes_wanted(rule) if name in values}
        result = rule(build, node, *(operands if is_call else arguments), **keywords)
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


def _arguments(signature: Signature, node: Node, operands: Sequence[Operand]) -> list[Any]:
    values = signature.with_defaults(node.attrs)
    for objection in signature.objections(values):
        raise CannotBatchError(objection)
    arguments: list[Any] = []
    for arg, group in zip(signature.inputs, signature.input_groups(values), strict=True):
        if isinstance(group, slice):
            arguments.append([evolve(x, role=arg.name) for x in operands[group]])
        else:
            arguments.append(evolve(operands[group], role=arg.name))
    return arguments


def _decoded(value: Any) -> Any:
    return value.decode("utf-8", "replace") if type(value) is bytes else value


def _as_operands(build: BatchBuilder, result: Any, count: int | None) -> list[Operand]:
    if isinstance(result, str | Operand):
        result = build.outputs(result) if isinstance(result, str) and count not in (1, None) else [result]
    if count not in (None, len(result)):
        raise GraphError(f"its batching rule gave {len(result)} results for {count} outputs")
    return [item if isinstance(item, Operand) else Operand(item, True) for item in result]
