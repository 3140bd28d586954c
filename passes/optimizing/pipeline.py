"""`optimize`: running passes until none changes anything."""

import functools
import itertools
from collections import Counter
from collections.abc import Callable, Iterable
from typing import TypeAlias

from graphdef.interp.budgets import shared_allowance
from graphdef.ir.errors import GraphError
from graphdef.ir.graph import Graph, require_graph
from graphdef.ir.state.initializers import table_initializers
from graphdef.passes.optimizing import optimizations
from graphdef.passes.optimizing.function_merging import merge_functions
from graphdef.passes.optimizing.pruning import prune
from graphdef.passes.registry import Pass, find_pass, register
from graphdef.passes.rewriting.driver import apply_plan, count_nodes
from graphdef.passes.rewriting.plans import RewritePlan

DEFAULT_PASSES: tuple[Pass, ...] = (
    prune,
    optimizations.remove_identities,
    optimizations.inline_functions,
    optimizations.fold_branches,
    optimizations.flatten_small_branches,
    optimizations.fold_constants,
    optimizations.fold_shapes,
    optimizations.simplify_arithmetic,
    optimizations.simplify_layout,
    optimizations.fold_into_weights,
    optimizations.fold_into_convolutions,
    optimizations.merge_duplicates,
    merge_functions,
)
# For a graph that we run or translate. Given today's version by `with_producer`, it gets every rule.
RUNNING_PASSES = (prune, optimizations.adapt_for_running, *DEFAULT_PASSES[1:])
# Each round leaves a correct graph, so passes that never agree are simply stopped.
_MOST_ROUNDS = 10

_Stage: TypeAlias = RewritePlan | Pass


@register
def optimize(
    graph: Graph, *, passes: Iterable[str | Pass] | None = None, skip: Iterable[str | Pass] = (), exact: bool = False
) -> Graph:
    """A smaller graph with the same interface and results.

    `passes` are functions from graph to graph, or their registered names. They run until none changes anything,
    in place of the usual ones, for which "default" stands. `skip` names passes to leave out, and `exact` leaves out
    the rules that change rounding.
    """
    return optimize_and_count(graph, passes=passes, skip=skip, exact=exact)[0]


@shared_allowance()
def optimize_and_count(
    graph: Graph, *, passes: Iterable[str | Pass] | None = None, skip: Iterable[str | Pass] = (), exact: bool = False
) -> tuple[Graph, dict[str, int]]:
    """Also gives, for each pass, how many nodes it removed less how many it added, in functions too."""
    require_graph(graph)
    chosen = DEFAULT_PASSES if passes is None else _resolved(passes)
    skipped = _resolved(skip)
    chosen = tuple(each for each in chosen if each not in skipped)
    original, starters = graph, table_initializers(graph)
    graph = started = graph.with_io(init=(*graph.init, *starters)) if starters else graph
    stages = _stages(chosen, exact)
    removed = Counter(dict.fromkeys(map(_name_of, chosen), 0))
    settled = 0  # How many stages in a row have nothing left to do.
    for stage in itertools.islice(itertools.cycle(stages), _MOST_ROUNDS * len(stages)):
        if settled == len(stages):
            break
        after = _run(stage, graph, removed)
        if after is graph or (not isinstance(stage, RewritePlan) and after == graph):
            settled += 1
            continue
        # A plan runs to its own fixed point, except that a changed body may give its callers more to do.
        settled = int(isinstance(stage, RewritePlan) and not after.functions)
        graph = after
    if starters:
        graph = original if graph is started else graph.with_io(init=graph.init[: len(original.init)])
    return graph, dict(removed)


def _resolved(passes: Iterable[str | Pass]) -> tuple[Pass, ...]:
    listed = [passes] if isinstance(passes, str) or callable(passes) else list(passes)
    for item in listed:
        if not isinstance(item, str) and not callable(item):
            raise GraphError(f"{item!r:.80} is not a pass, nor the name of one")
    found: list[Pass] = []
    for item in listed:
        # As a plain pass, `optimize` would not hear of `exact`.
        is_default = item in ("default", "optimize", optimize)
        found += DEFAULT_PASSES if is_default else [find_pass(item) if isinstance(item, str) else item]
    return tuple(found)


def _name_of(pass_: Callable[..., object]) -> str:
    return getattr(pass_, "__name__", type(pass_).__name__)


def _stages(passes: tuple[Pass, ...], exact: bool) -> list[_Stage]:
    """The passes, with each run of built-in ones joined into one plan."""
    stages: list[_Stage] = []
    for has_plan, group in itertools.groupby(passes, _has_plan):
        run = list(group)
        stages += [_joined(tuple(map(_name_of, run)), exact)] if has_plan else run
    return stages


def _has_plan(pass_: Pass) -> bool:
    name = _name_of(pass_)
    return pass_ is prune or (name in optimizations.PLANS and pass_ is getattr(optimizations, name, None))


@functools.lru_cache(maxsize=64)
def _joined(names: tuple[str, ...], exact: bool) -> RewritePlan:
    return RewritePlan.joined([optimizations.PLANS[name] for name in names], exact=exact)


def _run(stage: _Stage, graph: Graph, removed: Counter[str]) -> Graph:
    if isinstance(stage, RewritePlan):
        return apply_plan(graph, stage, removed)
    after = stage(graph)
    if not isinstance(after, Graph):
        raise GraphError(f"pass {_name_of(stage)} gave {after!r:.80}, not a Graph")
    removed[_name_of(stage)] += count_nodes(graph) - count_nodes(after)
    return after
