"""The tests that any backend should pass: on generated graphs, it must agree with the reference, run after run."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import attrs
import numpy as np

from graphdef.interp.backend import Backend, get_backend
from graphdef.ir.dtypes import Array
from graphdef.ir.errors import GraphError
from graphdef.ir.graph import Graph
from graphdef.ir.validation import validate
from graphdef.testing.comparing.comparison import describe_feeds
from graphdef.testing.comparing.judge import Finding, Judge, Rounding, is_incidental
from graphdef.testing.comparing.noise import is_product
from graphdef.testing.comparing.sides import Feeds, Side
from graphdef.testing.feeds.values import all_nodes
from graphdef.testing.fuzzing.reports import listing
from graphdef.testing.fuzzing.trials import shrunk
from graphdef.testing.generator.choices import Choices
from graphdef.testing.generator.examples import Example, checked_ops, generate
from graphdef.testing.generator.networks import generate_network
from graphdef.testing.shrinking.cases import Case

_MAX_ITERATIONS = 100
# A backend may run a graph as written, then trace it, and only then take its fastest path.
_RUNS_OF_EACH_SHAPE = 3
_EVERY_NTH_IS_A_NETWORK = 4
_SHRINK_ATTEMPTS = 300
_SUMS = frozenset({"Sum", "Mean", "AvgPool", "AddN", "Einsum"})


@attrs.frozen(eq=False)
class BackendReport:
    """Print it for the whole story. `runs` counts those that gave an answer to compare.

    For a fault, `graph` shows it when one Interpreter is given each of `feeds` in turn.
    """

    backend: str
    examples: int
    runs: int
    message: str = ""
    graph: Graph | None = attrs.field(default=None, repr=False)
    feeds: Sequence[Mapping[str, Any]] = attrs.field(default=(), repr=False)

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
        return "\n".join(lines)


def check_backend(
    backend: str | Backend, *, examples: int = 500, seed: int = 0, ops: Iterable[str] | None = None
) -> BackendReport:
    """Compare a backend with the reference, and shrink the first graph on which it is wrong.

    The graphs are those of `check_pass`, and small neural networks whose tensors are large enough for tuned kernels.
    Each is run several times, with hard values and other shapes too. `ops` narrows what the graphs hold.
    """
    tested, allowed, runs = get_backend(backend), checked_ops(ops), 0
    if examples < 1:
        raise GraphError(f"a check needs at least one example, not {examples}")
    for index in range(examples):
        choose = Choices.seeded(f"{seed}/{index}")
        network = generate_network(choose, allowed) if index % _EVERY_NTH_IS_A_NETWORK == 1 else None
        example = network or generate(choose, allowed)
        history = list(_history(example, np.random.default_rng([abs(seed), index])))
        outcome = _try(tested, example.graph, history)
        runs += outcome.compared
        if outcome.message:
            graph, outcome = _smallest(tested, example.graph, outcome)
            return BackendReport(tested.name, index + 1, runs, outcome.message, graph, outcome.history)
    return BackendReport(tested.name, examples, runs)


@attrs.frozen
class _Outcome:
    """`history` ends with the feeds on which the backend went wrong, if there is a `message`."""

    compared: int
    history: Sequence[Feeds]
    message: str = ""


def _history(example: Example, rng: np.random.Generator) -> Iterator[Feeds]:
    seen = set()
    adds_up = any(is_product(node.op) or node.op in _SUMS for node in all_nodes(example.graph))
    for drawn in (example.feeds, *example.more_feeds(rng), example.feeds):
        feeds = {name: _moderate(value) for name, value in drawn.items()} if adds_up else drawn
        shapes = tuple((name, value.shape) for name, value in feeds.items())
        yield from [feeds] * (1 if shapes in seen else _RUNS_OF_EACH_SHAPE)
        seen.add(shapes)


def _moderate(value: Array) -> Array:
    """A backend may add in another order, and near the ends of the range that decides what overflows."""
    if value.dtype.char not in "fd":
        return value
    sizes, bound = np.abs(value), np.finfo(value.dtype).max ** 0.125
    is_extreme = np.isfinite(value) & (value != 0) & ((sizes > bound) | (sizes < 1 / bound))
    return np.where(is_extreme, np.sign(value), value)


def _try(backend: Backend, graph: Graph, history: Sequence[Feeds]) -> _Outcome:
    reference, tested = (Side(graph, list(graph.outputs), each, _MAX_ITERATIONS) for each in ("reference", backend))
    judge, compared = Judge(reference, tested, Rounding.ANYWHERE), 0
    for count, feeds in enumerate(history, 1):
        verdict = judge.judge(feeds)
        compared += verdict.finding is Finding.SAME
        if verdict.differs and not judge.first_is_racy(feeds):
            return _Outcome(compared, history[:count], verdict.message)
        if verdict.finding is Finding.REFUSED and _runs_what_is_refused(reference, tested, feeds):
            return _Outcome(compared, [feeds], f"it gives an answer where the reference fails: {verdict.message}")
    return _Outcome(compared, history)


def _runs_what_is_refused(reference: Side, tested: Side, feeds: Feeds) -> bool:
    """A pass may remove an incidental error, so this holds only for a run that no pass precedes."""
    backend = get_backend(tested.backend)
    if backend.passes and not backend.lazy:
        return False
    old, new = (side.run_afresh(feeds, 1)[0] for side in (reference, tested))
    return is_incidental(old) and not isinstance(new, GraphError)


def _smallest(backend: Backend, graph: Graph, outcome: _Outcome) -> tuple[Graph, _Outcome]:
    """A fault that needs a history of different feeds is left as it was found."""

    def attempt(case: Case) -> _Outcome:
        return _try(backend, case.graph, [case.feeds] * _RUNS_OF_EACH_SHAPE)

    def fails(case: Case) -> bool:
        return not validate(case.graph) and bool(attempt(case).message)

    case = Case(graph, outcome.history[-1])
    small = shrunk(case, fails, _SHRINK_ATTEMPTS) if fails(case) else None
    again = None if small is None else attempt(small)
    return (small.graph, again) if small and again and again.message else (graph, outcome)
