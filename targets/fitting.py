"""Saying what a target cannot load, and rewriting a graph until it can."""

import itertools
from collections.abc import Iterator, Mapping

from graphdef.ir.bodies import function_body
from graphdef.ir.errors import GraphError, counted
from graphdef.ir.graph import Graph, require_graph
from graphdef.ir.ops.signatures import EFFECTS_OP, RESULT_OP
from graphdef.ir.ops.traits import CALLS
from graphdef.ir.validation import Problem, problem_at, validate
from graphdef.passes.rewriting import rewrite
from graphdef.passes.shapes import Fact, infer_shapes
from graphdef.targets.registry import find_target
from graphdef.targets.target import Site, Target

_MOST_LISTED = 20


def lower(graph: Graph, target: str | Target, *, strict: bool = True) -> Graph:
    """The graph as the target loads it, with the same interface and results up to rounding.

    It is an error if nodes are left that the target cannot load. With `strict=False` they stay as they are.
    """
    require_graph(graph)
    target = find_target(target)
    if broken := validate(graph, allow_unknown_ops=True):
        raise GraphError(f"a broken graph cannot be lowered: {broken[0]}")
    lowered = target.finish(rewrite(target.prepare(graph), target.rules))
    if strict and (left := problems_for(lowered, target)):
        more = [f"and {len(left) - _MOST_LISTED:,} more"] * (len(left) > _MOST_LISTED)
        head = f"lowering for {target.name} leaves {counted(len(left), 'problem')}:"
        raise GraphError("\n  ".join([head, *map(str, left[:_MOST_LISTED]), *more]))
    return lowered


def problems_for(graph: Graph, target: str | Target) -> list[Problem]:
    """Why the target cannot load a valid graph as it stands, or would give other results.

    There is at most one for each node. The ops that the target lacks come first, since other problems follow from them.
    """
    target = find_target(target)
    has_functions = not CALLS.isdisjoint(target.ops)
    lacking, others = [], []
    for function, body, facts in itertools.islice(_parts(graph), None if has_functions else 1):
        for node in body.node_list:
            is_anchor = function is not None and (node.name in body.inputs or node.op in (RESULT_OP, EFFECTS_OP))
            if is_anchor or (has_functions and node.op in graph.functions):
                continue
            if node.op not in target.ops:
                lacking.append(problem_at(body, node, f"{target.name} lacks this op", function))
            elif (condition := target.ops[node.op]) and (reason := condition(Site(node, body, facts))):
                others.append(problem_at(body, node, reason, function))
    found: dict[object, Problem] = {}
    for problem in *lacking, *others, *target.inspect(graph):
        found.setdefault(problem if problem.node is None else (problem.function, problem.node), problem)
    return list(found.values())


def _parts(graph: Graph) -> Iterator[tuple[str | None, Graph, Mapping[str, Fact]]]:
    facts = infer_shapes(graph)
    yield None, graph, facts
    for name, function in graph.functions.items():
        try:
            yield name, function_body(graph, name), facts.in_function(name)
        except GraphError:  # It is polymorphic, or has an op whose outputs we do not know.
            yield name, Graph(function.node_list, graph.library, source=graph.source).with_io(()), {}
