"""Running graphs with the best backend, after the passes that it asks for."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from graphdef.interp.backend import Backend
from graphdef.interp.interpreter import PlainInterpreter
from graphdef.interp.settings import MAX_CALL_DEPTH
from graphdef.ir.graph import Graph
from graphdef.ir.refs import Ref


class Interpreter(PlainInterpreter):
    """Runs a graph, and keeps its plans, variables and tables between runs.

    `max_iterations` bounds each loop, and `max_call_depth` the nesting of calls, branches and loop bodies.
    `seed` makes random ops repeatable that have no seeds of their own.
    """

    def __init__(
        self,
        graph: Graph,
        *,
        backend: str | Backend = "auto",
        max_iterations: int | None = None,
        max_call_depth: int = MAX_CALL_DEPTH,
        seed: int | None = None,
    ) -> None:
        super().__init__(
            graph, backend=backend, max_iterations=max_iterations, max_call_depth=max_call_depth, seed=seed
        )

    def _prepare(self, feeds: Sequence[Ref], fetches: Sequence[Ref]) -> Graph:
        if not self.backend.passes:
            return self.graph
        from graphdef.passes.optimizing.preparing import prepare_to_run

        return prepare_to_run(self.graph, feeds, fetches, self.backend.passes)


def run(
    graph: Graph,
    feeds: Mapping[str, Any] | None = None,
    fetches: str | Iterable[str] | None = None,
    *,
    backend: str | Backend = "auto",
) -> dict[str, Any]:
    """Run a graph once: the values of `fetches`, by default its outputs. To run it often, keep an `Interpreter`."""
    return Interpreter(graph, backend=backend).run(feeds, fetches)
