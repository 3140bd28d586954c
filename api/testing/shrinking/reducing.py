"""Shrinking any graph."""

from collections.abc import Callable

from graphdef.ir.errors import GraphError
from graphdef.ir.graph import Graph
from graphdef.ir.validation import validate
from graphdef.testing.comparing.comparison import MAX_ITERATIONS, room_for_made_up_inputs
from graphdef.testing.comparing.interface import needed_inputs
from graphdef.testing.comparing.sides import Feeds, Side
from graphdef.testing.feeds.search import find_inputs
from graphdef.testing.shrinking.cases import Case
from graphdef.testing.shrinking.shrinker import Shrinker


def reduce(graph: Graph, still_fails: Callable[[Graph], object], *, attempts: int = 5000) -> Graph:
    """The smallest graph that could be found, by cutting this one down, for which `still_fails` is true.

    It is asked at most `attempts` times more than once, and only about graphs that are no more broken than this one.
    """
    graph = graph.replace()
    if not still_fails(graph):
        raise GraphError("the graph does not fail as it is, so there is nothing to reduce")
    problems = len(validate(graph, allow_unknown_ops=True))

    def fails(case: Case) -> bool:
        return len(validate(case.graph, allow_unknown_ops=True)) <= problems and bool(still_fails(case.graph))

    return Shrinker(Case(graph, _working_feeds(graph)), fails, attempts).shrink_graph().graph


def _working_feeds(graph: Graph) -> Feeds:
    """Where the graph runs, a cut tensor's placeholder can get the right shape."""
    side = Side(graph, list(graph.outputs), "reference", MAX_ITERATIONS)
    try:
        with room_for_made_up_inputs(graph):
            return find_inputs(side, needed_inputs(graph, side.fetches, ()), {}, seed=0).feeds
    except GraphError:
        return {}
