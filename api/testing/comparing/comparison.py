"""Whether two graphs do the same."""

import math
import time
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import AbstractContextManager
from functools import cached_property
from itertools import chain, islice, takewhile
from typing import Any, Literal, TypeAlias

import attrs
import numpy as np

from graphdef.interp.backend import Backend, get_backend
from graphdef.ir.dtypes import Array
from graphdef.ir.errors import GraphError
from graphdef.ir.graph import Graph, require_graph
from graphdef.ir.limits import current_limits, limits
from graphdef.testing.comparing.allowance import OutOfWorkError
from graphdef.testing.comparing.closeness import describe_type
from graphdef.testing.comparing.divergence import first_divergence
from graphdef.testing.comparing.evidence.ledger import Evidence
from graphdef.testing.comparing.evidence.searching import hunted_feeds, unpinned
from graphdef.testing.comparing.interface import interface_difference, needed_inputs, with_interface_of
from graphdef.testing.comparing.judge import Finding, Judge, Rounding, Verdict
from graphdef.testing.comparing.name_pairs import with_names_of
from graphdef.testing.comparing.sides import Feeds, Side, can_feed, output_label
from graphdef.testing.feeds.inputs import variations
from graphdef.testing.feeds.search import Attempt, find_inputs
from graphdef.testing.feeds.values import all_nodes, constants_of
from graphdef.testing.proving.consulting import conditions_differ, consult

Backends: TypeAlias = str | Backend | tuple[str | Backend, str | Backend]

MAX_ITERATIONS = 20_000
_FEWEST_ITERATIONS = 30
_FEWEST_STEPS, _STEPS_OVER_THE_FIRST_RUN = 10_000, 20
_WORK_FOR_ALL_SAMPLES = 20_000
_SECONDS_FOR_ALL_SAMPLES = 30
_FEWEST_SAMPLES, _MOST_SAMPLES = 9, 120
_HUNTED_PER_SAMPLE = 3
_MOST_SHOWN_ELEMENTS = 12
_BYTES_FOR_MADE_UP_INPUTS = 256 << 20


@attrs.frozen(eq=False)
class Comparison:
    """What `compare` found. Print it for the whole story.

    "unchecked" means that there is no evidence either way. For a difference, `feeds` shows it, and `node` names the
    first node that diverges where that is known. `runs` counts the inputs on which the graphs agreed.
    """

    status: Literal["same", "different", "unchecked"]
    message: str
    runs: int = 0
    feeds: Mapping[str, Any] | None = attrs.field(default=None, repr=False)
    node: str | None = None

    @property
    def ok(self) -> bool:
        return self.status == "same"

    def __bool__(self) -> bool:
        return self.ok

    def __str__(self) -> str:
        return self.message


def compare(
    before: Graph,
    after: Graph,
    *,
    feeds: Mapping[str, Any] | None = None,
    fetches: str | Iterable[str] | None = None,
    exact: bool = False,
    backend: Backends = "reference",
    samples: int | None = None,
    seed: int = 0,
    pairs: Mapping[str, str] | None = None,
) -> Comparison:
    """Run both graphs on made-up inputs, and compare their interfaces, results, errors and variables.

    `feeds` pins some inputs or all, even ones that only one graph has. `exact` compares bits, and adds inputs of
    extreme sizes. `backend` may be a pair, one for each graph. `samples` is how many inputs to try; by default,
    fewer for a larger model, and no more once half a minute has passed. Further ones are searched for while
    something that differs between the graphs has had no effect; if none is found, the result is "unchecked".
    `pairs` maps the names of inputs and outputs of `before` to those that `after` has for them; `feeds`, `fetches`
    and the verdict use the former.
    """
    for graph in before, after:
        require_graph(graph)
    if pairs:
        after = with_names_of(after, before, pairs)
    return compare_until(math.inf, before, after, dict(feeds or {}), fetches, exact, backend, samples, seed)


def compare_until(
    end: float,
    before: Graph,
    after: Graph,
    pinned: Feeds,
    fetches: str | Iterable[str] | None,
    exact: bool,
    backend: Backends,
    samples: int | None,
    seed: int,
) -> Comparison:
    """After the time `end`, no further input is tried. The solver is asked only if there is no such limit."""
    for name in pinned:
        if not can_feed(after, name):
            before.feed_ref(name)  # Raises an error that suggests a name.
    names = None if fetches is None else [fetches] if isinstance(fetches, str) else list(fetches)
    for name in names or ():
        before.fetch_ref(name)
    after = with_interface_of(after, before)
    if problem := interface_difference(before, after, names, pinned):
        return Comparison("different", f"The interfaces differ: {problem.removesuffix('.')}.")
    names = list(before.outputs) if names is None else names
    if not names:
        return _unchecked("the first graph has no outputs")
    backends = map(get_backend, backend if isinstance(backend, tuple) else (backend, backend))
    old, new = (Side(graph, names, each, MAX_ITERATIONS) for graph, each in zip((before, after), backends, strict=True))
    inputs = needed_inputs(before, names, pinned)
    with room_for_made_up_inputs(before) if inputs else limits():
        try:
            start = find_inputs(attrs.evolve(old, backend="reference"), inputs, pinned, seed)
        except GraphError as error:
            return _unchecked(str(error))
        if isinstance(start.error, OutOfWorkError):
            return _unchecked(f"the first graph did not finish.\n{start.error}".removesuffix("."))
        if inputs and not start.error:
            # A made-up number may become a trip count. No loop gets more turns than the first run had nodes.
            turns = min(max(start.progress, _FEWEST_ITERATIONS), MAX_ITERATIONS)
            steps = max(_STEPS_OVER_THE_FIRST_RUN * max(start.steps, len(all_nodes(before))), _FEWEST_STEPS)
            old = attrs.evolve(old, max_iterations=turns, most_steps=steps)
        judge = Judge(old, new, Rounding.NOWHERE if exact else Rounding.ANYWHERE)
        found = _Sampler(judge, start, pinned, samples, seed, end).compare()
        return _with_advice(judge, pinned, found) if end == math.inf else found


def _with_advice(judge: Judge, pinned: Feeds, found: Comparison) -> Comparison:
    """Ask the solver where runs gave too little evidence, or may have missed a rare value."""
    old, new = judge.before, judge.after
    is_in_doubt = found.runs and (found.status == "unchecked" or (found.ok and conditions_differ(old.graph, new.graph)))
    if not (is_in_doubt and old.is_reference and new.is_reference and pinned.keys() <= old.graph.inputs.keys()):
        return found
    advice = consult(judge, lambda feeds: judge.judge({**feeds, **pinned}).differs)
    if advice.is_proved:
        return Comparison("same", f"The graphs {_agree(found.runs)}, and are proved to agree on all.", found.runs)
    if advice.feeds is not None and (verdict := judge.judge(feeds := {**advice.feeds, **pinned})).differs:
        return _different(judge, verdict, feeds, found.runs)
    return found


def _agree(runs: int) -> str:
    return f"agree on {runs} input{'s' * (runs > 1)}"


def room_for_made_up_inputs(graph: Graph) -> AbstractContextManager[object]:
    """A made-up number may become a size, which must not use up the machine."""
    largest = 0
    for node in all_nodes(graph):
        shape = getattr(node.attrs.get("value"), "declared_shape", None)
        if shape is not None and shape.dims and None not in shape.dims:
            largest = max(largest, 16 * math.prod(shape.dims))
    room, outer = max(largest, _BYTES_FOR_MADE_UP_INPUTS), current_limits()
    # A run that is traced keeps all its results.
    return limits(tensor_bytes=min(outer.tensor_bytes, room), live_bytes=min(outer.live_bytes, 16 * room))


class _Sampler:
    """Judges one input after another, until it has the verdict."""

    def __init__(self, judge: Judge, start: Attempt, pinned: Feeds, samples: int | None, seed: int, end: float) -> None:
        self.judge, self.start, self.pinned, self.seed, self.end = judge, start, pinned, seed, end
        self.counts: Counter[Finding] = Counter()
        self.deadline = time.monotonic() + _SECONDS_FOR_ALL_SAMPLES if samples is None else end
        self.usual = min(max(_WORK_FOR_ALL_SAMPLES // start.work, _FEWEST_SAMPLES), _MOST_SAMPLES)
        self.samples = self.usual if samples is None else samples

    @cached_property
    def evidence(self) -> Evidence:
        return Evidence(self.judge.before, self.judge.after, self.pinned)

    def compare(self) -> Comparison:
        start, pinned = self.start, self.pinned
        found = self._first_difference(chain([[start.feeds]], self._varied(start)), pinned)
        if not (found or start.error or self.judge.unfinished):
            found = self._first_difference(self._hunted(start, pinned), pinned)
        if found:
            return _different(self.judge, *found, self.counts[Finding.SAME])
        if error := self.judge.unfinished:
            return _unchecked(f"the second graph did not finish where the first did.\n{error}".removesuffix("."))
        runs = self.counts[Finding.SAME]
        if not runs and not any(guess.is_resizable for guess in start.guesses.values()):
            runs = self.counts[Finding.ONLY_EMPTY]  # The results are empty by design.
        if not runs:
            return _nothing_ran(self.counts, start)
        if pinned and not self.evidence.is_complete:
            # Where the graphs agree beyond the pins, that is evidence. Where they do not, it may be of no concern.
            start, pinned = unpinned(self.evidence, start, pinned)
            lacking = takewhile(lambda _: not self.evidence.is_complete, self._varied(start))
            self._first_difference(chain(lacking, self._hunted(start, pinned)), pinned)
        return self._verdict(runs)

    def _verdict(self, runs: int) -> Comparison:
        agree = _agree(runs)
        if not self.evidence.is_complete:
            lines = [f"The graphs {agree}, but that is no evidence for all that differs between them:"]
            lines += [f"  {line}" for line in self.evidence.shortfall()]
            return Comparison("unchecked", "\n".join([*lines, "Give feeds on which this has an effect."]), runs)
        if self.evidence.anything_differs:
            for label in sorted(self.judge.opaque):
                return _unchecked(f"{label} holds something that cannot be looked into")
            for label, count in self.judge.cut_short.items():
                return _unchecked(f"{label} goes on past the {count:,} elements on which they agree")
        return Comparison("same", f"The graphs {agree}.", runs)

    def _varied(self, start: Attempt) -> Iterator[Iterable[Feeds]]:
        """For each sample after the first, feeds to try until the first graph takes one."""
        if start.guesses and not start.error:
            echoes = np.concatenate([constants_of(side.graph) for side in (self.judge.before, self.judge.after)])
            extreme = self.judge.rounding is Rounding.NOWHERE
            rng = np.random.default_rng([abs(self.seed), 1])
            planned = islice(variations(start.guesses, start.feeds, rng, echoes, extreme), max(self.samples - 1, 0))
            yield from takewhile(lambda _: time.monotonic() < self.deadline, planned)

    def _hunted(self, start: Attempt, pinned: Feeds) -> Iterator[Iterable[Feeds]]:
        deadline = min(time.monotonic() + _SECONDS_FOR_ALL_SAMPLES, self.end)
        hunted = hunted_feeds(self.evidence, start, pinned, _HUNTED_PER_SAMPLE * self.usual, self.seed)
        yield from ([feeds] for feeds in takewhile(lambda _: time.monotonic() < deadline, hunted))

    def _first_difference(self, plan: Iterable[Iterable[Feeds]], pinned: Feeds) -> tuple[Verdict, Feeds] | None:
        for attempts in plan:
            for made_up in attempts:
                feeds = {**made_up, **pinned}
                verdict = self.judge.judge(feeds)
                if verdict.finding is Finding.SAME and not self.counts[Finding.SAME]:
                    verdict = self.judge.judge_schedules(feeds) or verdict
                if verdict.differs:
                    return verdict, feeds
                if self.judge.unfinished:
                    return None
                self.counts[verdict.finding] += 1
                if verdict.finding is not Finding.ONLY_NAN and not verdict.is_incidental:
                    self.evidence.observe(feeds)
                if verdict.finding is not Finding.REFUSED:
                    break
        return None


def _nothing_ran(counts: Counter[Finding], start: Attempt) -> Comparison:
    if counts[Finding.ONLY_NAN]:
        return _unchecked("the outputs were all NaN, or came from an overflow, on every input that was tried")
    if counts[Finding.ONLY_EMPTY]:
        return _unchecked("the outputs were empty on every input on which the first graph ran")
    tried = "on any input that was tried; give it feeds that it takes" if start.guesses else "as it is"
    return _unchecked(f"the first graph does not run {tried}.\n{start.error}".removesuffix("."))


def _unchecked(reason: str) -> Comparison:
    return Comparison("unchecked", f"The graphs could not be compared: {reason}.")


def _different(judge: Judge, verdict: Verdict, feeds: Feeds, runs: int) -> Comparison:
    node, trace = explain(judge, verdict, feeds)
    lines = [f"The graphs differ: {verdict.message.removesuffix('.')}.", *trace, *describe_feeds(feeds)]
    return Comparison("different", "\n".join(lines), runs, dict(feeds), node)


def explain(judge: Judge, verdict: Verdict, feeds: Feeds) -> tuple[str | None, list[str]]:
    """The first node that diverges, and a line about it, if it can be told."""
    fetch = next((name for name in judge.before.fetches if output_label(name) == verdict.label), None)
    found = None if fetch is None else first_divergence(judge.before, judge.after, feeds, fetch)
    return (found[0], [found[1]]) if found else (None, [])


def describe_feeds(feeds: Feeds, most: int = 8) -> list[str]:
    lines = [
        f"  feed {name!r:.200} = {describe_array(np.asarray(value))}" for name, value in islice(feeds.items(), most)
    ]
    return lines + [f"  and {len(feeds) - most} more feeds"] * (len(feeds) > most)


def describe_array(array: Array) -> str:
    """Its type, and its values if they are few."""
    if array.size > _MOST_SHOWN_ELEMENTS:
        return describe_type(array)
    shown = np.array2string(array, separator=", ", formatter={"float_kind": str, "int": str, "bool": str})
    return f"{describe_type(array)} {' '.join(shown.split()):.300}"
