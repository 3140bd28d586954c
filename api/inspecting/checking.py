"""Everything that is wrong with a graph."""

from graphdef.ir.graph import Graph
from graphdef.ir.validation import Problem, validate
from graphdef.passes.shapes import infer_shapes


def check(graph: Graph, *, allow_unknown_ops: bool = False) -> list[Problem]:
    """The structural problems of `validate`, then each node whose shapes make it fail whenever it runs."""
    problems = validate(graph, allow_unknown_ops=allow_unknown_ops)
    blamed = {(problem.function, problem.node) for problem in problems}
    return problems + [found for found in infer_shapes(graph).conflicts if (found.function, found.node) not in blamed]
