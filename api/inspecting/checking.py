"""Everything that is wrong with a graph."""

from __future__ import annotations

from typing import TYPE_CHECKING

from graphdef.ir.graph import Graph
from graphdef.ir.validation import Problem, validate
from graphdef.passes.shapes import infer_shapes

if TYPE_CHECKING:
    from graphdef.targets.target import Target


def check(graph: Graph, *, allow_unknown_ops: bool = False, target: str | Target | None = None) -> list[Problem]:
    """The structural problems of `validate`, then each node whose shapes make it fail whenever it runs.

    With a `target`, such as "opencv" or "tf1.15", a graph that is sound gets the nodes which that program cannot load
    as they stand, or would get wrong. `targets.lower` mends those that it can.
    """
    if target is not None:
        from graphdef.targets.fitting import problems_for
        from graphdef.targets.registry import find_target

        target = find_target(target)
        return check(graph, allow_unknown_ops=True) or problems_for(graph, target)
    problems = validate(graph, allow_unknown_ops=allow_unknown_ops)
    blamed = {(problem.function, problem.node) for problem in problems}
    return problems + [found for found in infer_shapes(graph).conflicts if (found.function, found.node) not in blamed]
