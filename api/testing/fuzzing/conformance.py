"""The tests that any backend should pass: on generated graphs, it must agree with the reference, run after run."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import attrs
import numpy as np

from graphdef.interp.backend import Backend, get_backend
from graphdef.ir.errors import GraphError
from graphdef.ir.graph import Graph
from graphdef.ir.validation import validate
from graphdef.testing.comparing.closeness import Tolerance, difference
from graphdef.testing.comparing.comparison import describe_feeds
from graphdef.testing.comparing.judge import is_incidental
from graphdef.testing.comparing.schedules import other_schedules
from graphdef.testing.comparing.sides import Result, Side
from graphdef.testing.comparing.slack import ANY_AMOUNT, Slack
from graphdef.testing.fuzzing.histories import Expected, Request, draw_history, expect, replay
from graphdef.testing.fuzzing.leeway import Leeway
from graphdef.testing.fuzzing.reports import listing
from graphdef.testing.generator.choices import Choices
from graphdef.testing.generator.examples import Example, checked_ops, generate
from graphdef.testing.generator.moves import weighted_moves
from graphdef.testing.generator.networks import generate_network
from graphdef.testing.shrinking.cases import Case
from graphdef.testing.shrinking.shrinker import shrunk

_MAX_ITERATIONS = 100
_SHRINK_ATTEMPTS = 300
_TOLERANCE = 5
# Of this many examples in a row, one is a network and one is mostly about sizes that change.
_CYCLE, _NETWORK, _SIZES = 4, 1, 3


@attrs.frozen(eq=False)
class BackendReport:
    """Print it for the whole story. `runs` counts those that gave an answer to compare.

    For a fault, `graph` shows it when one Interpreter is given each of `feeds` in turn, with those `fetches`.
    """

    backend: str
    examples: int
    runs: int
    message: str = ""
    graph: Graph | None = attrs.field(default=None, repr=False)
    feeds: Sequence[Mapping[str, Any]] = attrs.field(default=(), repr=False)
    fetches: Sequence[Sequence[str]] = attrs.field(default=(), repr=False)

    @property
    def ok(self) -> bool:
        return self.graph is None

    def __bool__(self) -> bool:
        return self.ok

    def __str__(self) -> str:
        if self.graph is None:
            return f"{self.backend}: no fault in {self.runs:,} runs of {self.examples:,} graphs."
        lines = [f"{self.backend} differs from the reference on run {len(self.feeds)}: {self.message}"]
        lines += [f"Found in example {self.examples:,}:", *listing(self.graph), *describe_feeds(self.feeds[-1])]
        if len(set(map(tuple, self.fetches))) > 1:
            lines.append(f"The runs fetch {'; '.join(map(', '.join, self.fetches))}.")
        return "\n".join(lines)


def check_backend(
    backend: str | Backend, *, examples: int = 500, seed: int = 0, ops: Iterable[str] | None = None
) -> BackendReport:
    """Compare a backend with the reference, and shrink the first graph on which it is wrong.

    The graphs are those of `check_pass`, and small neural networks whose tensors are large enough for tuned kernels.
    Each runs at least six times on one Interpreter, with values, sizes and fetches that vary. `ops` narrows what the
    graphs hold.
    """
    tested, allowed, runs = get_backend(backend), checked_ops(ops), 0
    if examples < 1:
        raise GraphError(f"a check needs at least one example, not {examples}")
    for index in range(examples):
        example = _example(Choices.seeded(f"{seed}/{index}"), index % _CYCLE, allowed)
        history = draw_history(example, _side(example.graph), np.random.default_rng([abs(seed), index]))
        outcome = _try(tested, example.graph, history)
        runs += outcome.compared
        if outcome.message:
            graph, outcome = _smallest(tested, example.graph, outcome)
            feeds, fetches = zip(*outcome.history, strict=True)
            return BackendReport(tested.name, index + 1, runs, outcome.message, graph, list(feeds), list(fetches))
    return BackendReport(tested.name, examples, runs)


def _example(choose: Choices, kind: int, ops: frozenset[str] | None) -> Example:
    if kind == _SIZES:
        return generate(choose, ops, 3, [move.name for move in weighted_moves(ops) if ".sizes." in move.name])
    return (generate_network(choose, ops) if kind == _NETWORK else None) or generate(choose, ops)


def _side(graph: Graph, backend: str | Backend = "reference") -> Side:
    return Side(graph, list(graph.outputs), backend, _MAX_ITERATIONS)


@attrs.frozen
class _RunsTried:
    """`history` ends with the run in which the backend went wrong, if there is a `message`."""

    compared: int
    history: Sequence[Request]
    message: str = ""


def _try(backend: Backend, graph: Graph, history: Sequence[Request]) -> _RunsTried:
    reference, tested = _side(graph), _side(graph, backend)
    expected, compared = expect(reference, history), 0
    leeway = Leeway(reference, expected.history, expected.results)
    for index, (old, new) in enumerate(zip(expected.results, replay(tested, expected.history), strict=True)):
        while (slack := leeway.slacks[index]) is not None and (message := _fault(old, new, slack)):
            if not leeway.widen():
                is_excused = reference.is_stateful and _is_racy(reference, expected)
                return _RunsTried(compared, expected.history[: index + 1], "" if is_excused else message)
        if slack is None:
            return _RunsTried(compared, history)
        compared += isinstance(old, dict)
    for run in expected.refused:
        if error := _lost_error(reference, tested, run):
            return _RunsTried(compared, [run], f"it gives an answer where the reference fails: {error}")
    return _RunsTried(compared, history)


def _fault(old: Result, new: Result, slacks: Mapping[str, Slack]) -> str:
    """What is wrong with the result of one run, if anything."""
    if isinstance(old, GraphError):
        return "" if is_incidental(old) or isinstance(new, GraphError) else f"a check does not fire: {old}"
    if isinstance(new, GraphError):
        return f"it fails where the reference runs: {new}"
    for label, value in old.items():
        slack = slacks.get(label, 0)
        if slack is not ANY_AMOUNT and (how := difference(value, new.get(label), Tolerance(_TOLERANCE, slack, False))):
            return f"{label} {how}"
    return ""


def _is_racy(reference: Side, expected: Expected) -> bool:
    """Whether the reference's own results depend on the order in which it runs the nodes."""
    return any(
        _fault(old, new, {})
        for graph in other_schedules(reference.graph)
        for old, new in zip(expected.results, replay(_side(graph), expected.history), strict=True)
    )


def _lost_error(reference: Side, tested: Side, run: Request) -> Result | None:
    """A pass may remove an incidental error, so this holds only for a run that no pass precedes."""
    backend = get_backend(tested.backend)
    if backend.passes and not backend.lazy:
        return None
    old, new = (next(replay(side, [run])) for side in (reference, tested))
    return old if is_incidental(old) and not isinstance(new, GraphError) else None


def _smallest(backend: Backend, graph: Graph, outcome: _RunsTried) -> tuple[Graph, _RunsTried]:
    """A feed that shrinking has added or changed is the same in all runs. The others vary as they did."""
    last = outcome.history[-1].feeds

    def adapted(run: Request, case: Case) -> Request:
        feeds = {name: run.feeds.get(name, x) if x is last.get(name) else x for name, x in case.feeds.items()}
        return Request(
            feeds, tuple(name for name in case.graph.outputs if name in run.fetches or name not in graph.outputs)
        )

    def attempt(case: Case) -> _RunsTried:
        return _try(backend, case.graph, [adapted(run, case) for run in outcome.history])

    def fails(case: Case) -> bool:
        return not validate(case.graph) and bool(attempt(case).message)

    case = Case(graph, last)
    small = shrunk(case, fails, _SHRINK_ATTEMPTS) if fails(case) else None
    again = None if small is None else attempt(small)
    return (small.graph, again) if small and again and again.message else (graph, outcome)
