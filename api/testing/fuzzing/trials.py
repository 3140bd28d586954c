"""Trying a pass on one graph, and shrinking a graph on which it is wrong."""

import enum
import traceback
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import PurePath

import attrs
import numpy as np

from graphdef.ir.builder import Builder
from graphdef.ir.errors import GraphError, listed
from graphdef.ir.graph import Graph
from graphdef.ir.ops.traits import PLACEHOLDERS
from graphdef.ir.refs import producer, to_ref
from graphdef.ir.validation import validate
from graphdef.passes.registry import Pass
from graphdef.testing.comparing.comparison import explain
from graphdef.testing.comparing.interface import interface_difference, with_interface_of
from graphdef.testing.comparing.judge import Finding, Judge, Rounding, Verdict, is_incidental
from graphdef.testing.comparing.sides import Feeds, Side, output_label
from graphdef.testing.generator.choices import Choices
from graphdef.testing.generator.examples import Example, generate
from graphdef.testing.shrinking.cases import Case, Fails
from graphdef.testing.shrinking.shrinker import Shrinker

# Generated loops turn a few times, so one that goes on has been broken.
_MAX_ITERATIONS = 100
_DRAWS = 5


class FaultKind(enum.Enum):
    CRASH = "crashes"
    INVALID = "returns an invalid graph"
    INTERFACE = "changes the interface"
    RESULT = "changes a result"
    ROUNDING = "changes how a result is rounded"


@attrs.frozen
class Fault:
    kind: FaultKind
    message: str
    case: Case
    after: Graph | None = None


@attrs.frozen
class Tally:
    """How many examples were tried, how many of them the pass changed, and how many of those could be run.

    `moves` counts the moves of the generator that went into the changed ones.
    """

    examples: int = 0
    changed: int = 0
    compared: int = 0
    moves: Counter[str] = attrs.Factory(Counter)

    def __add__(self, other: "Tally") -> "Tally":
        counts = self.examples + other.examples, self.changed + other.changed, self.compared + other.compared
        return Tally(*counts, self.moves + other.moves if other.moves else self.moves)


@attrs.frozen
class Trial:
    """Passes to run one after another, and all that decides the examples. It can be sent to another process."""

    passes: tuple[Pass, ...]
    rounding: Rounding
    seed: int = 0
    ops: frozenset[str] | None = None
    shrink_attempts: int = 0
    focus: tuple[str, ...] = ()

    def candidates(self, index: int) -> Iterator[Example]:
        """The graphs for one example. One that the pass leaves alone tests nothing, so the next takes its place."""
        for draw in range(_DRAWS):
            choose = Choices.seeded(f"{self.seed}/{index}/{draw}")
            yield generate(choose, self.ops, focus=self.focus if index % 2 else ())

    def try_example(self, index: int) -> tuple[Fault | None, Tally]:
        for draw, example in enumerate(self.candidates(index)):
            # The more seldom a pass does anything, the more feeds each such graph is worth.
            fault, tally = self.try_graph(example.graph, _feeds_of(example, index, rounds=1 + draw))
            if tally.changed:
                return fault, attrs.evolve(tally, moves=Counter(example.moves))
        return None, Tally(1)

    def try_graph(self, graph: Graph, many_feeds: Iterable[Feeds]) -> tuple[Fault | None, Tally]:
        many_feeds = iter(many_feeds)
        first = Case(graph, next(many_feeds))
        after = self._apply(first)
        if isinstance(after, Fault):
            return after, Tally(1, 1)
        if after is graph:
            return None, Tally(1)
        judge, compared, subtle = self._judge(graph, after), False, None
        for feeds in chain([first.feeds], many_feeds):
            verdict = judge.judge(feeds)
            if verdict.finding is Finding.SAME and not compared:
                verdict, compared = judge.judge_schedules(feeds) or verdict, True
            if verdict.differs:
                fault = Fault(self._kind(judge, feeds), verdict.message, Case(graph, feeds), after)
                if fault.kind is FaultKind.RESULT:
                    return fault, Tally(1, 1, 1)
                subtle = subtle or fault
        return subtle, Tally(1, 1, compared)

    def try_case(self, case: Case) -> Fault | None:
        return self.try_graph(case.graph, [case.feeds])[0]

    def first_guilty(self, fault: Fault) -> tuple["Trial", Fault]:
        """The first pass that is wrong on what the earlier ones gave it, or else all of them."""
        case = fault.case
        for function in self.passes if len(self.passes) > 1 else ():
            alone = attrs.evolve(self, passes=(function,))
            if own := alone.try_case(case):
                return alone, own
            case = Case(with_interface_of(function(case.graph), case.graph), case.feeds)
        return self, fault

    def shrink(self, fault: Fault) -> Fault:
        def fails(case: Case) -> bool:
            found = self.try_case(case) if self.is_sound(case) else None
            return found is not None and found.kind in (
                fault.kind,
                FaultKind.RESULT if fault.kind is FaultKind.ROUNDING else None,
            )

        small = self.try_case(shrunk(fault.case, fails, self.shrink_attempts))
        if small is None:  # The pass does not always do the same.
            return fault
        return self._explained(self._amplified(small) if small.kind is FaultKind.ROUNDING else small)

    def is_sound(self, case: Case) -> bool:
        """Whether a shrunk graph is still one that a pass must get right."""
        if validate(case.graph) or not _shapes_make_sense(case):
            return False
        judge = self._judge(case.graph, case.graph)
        result = judge.before.run_afresh(case.feeds, 1)[0]
        return not is_incidental(result) and not judge.first_is_racy(case.feeds)

    def _apply(self, case: Case) -> Graph | Fault:
        graph = after = case.graph
        for function in self.passes:
            try:
                result = function(after)
            except (Exception, SystemExit) as error:
                return Fault(FaultKind.CRASH, _describe_crash(error), case)
            if not isinstance(result, Graph):
                return Fault(FaultKind.INVALID, f"it gave a {type(result).__name__}, not a Graph", case)
            if result is after:
                continue
            try:
                result = with_interface_of(result, after)
            except GraphError as error:
                return Fault(FaultKind.INVALID, str(error), case, result)
            if result != after:
                if problems := validate(result):
                    return Fault(FaultKind.INVALID, str(problems[0]), case, result)
                after = result
        problem = None if after is graph else interface_difference(graph, after, None) or _moved_ends(graph, after)
        return Fault(FaultKind.INTERFACE, problem, case, after) if problem else after

    def _judge(self, before: Graph, after: Graph) -> Judge:
        old, new = (Side(graph, list(before.outputs), "reference", _MAX_ITERATIONS) for graph in (before, after))
        return Judge(old, new, self.rounding)

    def _kind(self, judge: Judge, feeds: Feeds) -> FaultKind:
        if self.rounding is not Rounding.IN_PRODUCTS:
            return FaultKind.RESULT
        tolerant = Judge(judge.before, judge.after, Rounding.ANYWHERE)
        return FaultKind.RESULT if _any_difference(tolerant, feeds) else FaultKind.ROUNDING

    def _amplified(self, fault: Fault) -> Fault:
        """Two more nodes turn a last bit into a wrong answer, which no tolerance hides."""
        case = fault.case
        for ref in case.graph.outputs.values():
            value, build = case.value(to_ref(ref)), Builder(case.graph)
            if value is not None and value.dtype.kind in "fc":
                graph = build.graph(outputs=[*case.graph.outputs, build.op("Equal", ref, value, name="is_unchanged")])
                found = self.try_case(Case(graph, case.feeds))
                if found is not None and found.kind is FaultKind.RESULT:
                    return attrs.evolve(fault, case=found.case, after=found.after)
        return fault

    def _explained(self, fault: Fault) -> Fault:
        if fault.kind not in (FaultKind.RESULT, FaultKind.ROUNDING) or fault.after is None:
            return fault
        judge = self._judge(fault.case.graph, fault.after)
        verdict = judge.judge(fault.case.feeds)
        node, lines = explain(judge, verdict, fault.case.feeds)
        is_news = node is not None and verdict.label != output_label(node)
        return attrs.evolve(fault, message=" ".join([f"{fault.message}.", *lines])) if is_news else fault


def _feeds_of(example: Example, index: int, rounds: int) -> Iterator[Feeds]:
    yield example.feeds
    rng = np.random.default_rng(index)
    for _ in range(rounds):
        yield from example.more_feeds(rng)


def shrunk(case: Case, fails: Fails, attempts: int) -> Case:
    """Smaller feeds may let more nodes go, so each has two turns."""
    shrinker = Shrinker(case, fails, attempts)
    for _ in range(2):
        shrinker.shrink_graph()
        shrinker.shrink_feeds()
    return shrinker.best


def _shapes_make_sense(case: Case) -> bool:
    """The interpreter takes two things that TensorFlow refuses, and shrinking must not drift into them.

    One is a window that is larger than its image. The other is an inner feed of a shape that its node cannot give.
    """
    graph = case.graph
    inner = [name for name, ref in graph.inputs.items() if graph.nodes[producer(ref)].op not in PLACEHOLDERS]
    if inner:
        outer_feeds = {name: value for name, value in case.feeds.items() if name not in inner}
        unfed = Case(graph.with_io(outputs=[graph.feed_ref(name) for name in inner]), outer_feeds)
        values = {name: unfed.value(graph.feed_ref(name)) for name in inner}
        if any(value is None or value.shape != np.shape(case.feeds[name]) for name, value in values.items()):
            return False
    results = (case.value(node.name) for node in graph.node_list if "padding" in node.attrs)
    return all(result is None or 0 not in result.shape[1:] for result in results)


def _any_difference(judge: Judge, feeds: Feeds) -> Verdict | None:
    verdict = judge.judge(feeds)
    return verdict if verdict.differs else judge.judge_schedules(feeds)


def _moved_ends(before: Graph, after: Graph) -> str | None:
    """A pass must keep the very tensors of the interface, since a saved graph has no other names."""
    try:
        moved = [name for name in before.inputs if after.feed_ref(name) != before.feed_ref(name)]
        moved += [name for name in before.outputs if after.fetch_ref(name) != before.fetch_ref(name)]
    except GraphError as error:
        return str(error)
    if moved:
        return f"{listed(moved)} now stands for another tensor"
    return None if before.init == after.init else f"its init was [{listed(before.init)}] and is [{listed(after.init)}]"


def _describe_crash(error: BaseException) -> str:
    frame = traceback.extract_tb(error.__traceback__)[-1]
    place = (
        "" if isinstance(error, GraphError) else f" (in {frame.name}, {PurePath(frame.filename).name}:{frame.lineno})"
    )
    return f"{type(error).__name__}: {error!s:.2000}{place}"
