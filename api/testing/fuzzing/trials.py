"""Trying a pass on one graph, and shrinking a graph on which it is wrong."""

import functools
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import chain

import attrs
import numpy as np

from graphdef.ir.analysis.order import ancestors
from graphdef.ir.builder import Builder
from graphdef.ir.errors import GraphError, listed
from graphdef.ir.graph import Graph
from graphdef.ir.ops.traits import PLACEHOLDERS
from graphdef.ir.refs import producer, to_ref
from graphdef.ir.validation import validate
from graphdef.passes.registry import Pass
from graphdef.passes.rewriting.firings import counted_firings
from graphdef.passes.rewriting.rules import Rule
from graphdef.testing.comparing.comparison import explain
from graphdef.testing.comparing.evidence.ledger import was_exercised
from graphdef.testing.comparing.interface import interface_difference, with_interface_of
from graphdef.testing.comparing.judge import Finding, Judge, Rounding, is_incidental
from graphdef.testing.comparing.sides import Feeds, Side, output_label
from graphdef.testing.fuzzing.causes import Patience
from graphdef.testing.fuzzing.contracts import Contract
from graphdef.testing.fuzzing.coverage import Coverage, changed_nodes
from graphdef.testing.fuzzing.diagnosis import smallest
from graphdef.testing.fuzzing.faults import Fault, FaultKind, describe_crash
from graphdef.testing.fuzzing.isolation import Isolation, ProcessLost
from graphdef.testing.fuzzing.rule_passes import RulePass
from graphdef.testing.fuzzing.subjects import Tally
from graphdef.testing.mutating.seeds import seeds_for
from graphdef.testing.mutating.specimens import Specimen
from graphdef.testing.mutating.strictness import has_broken_loop, is_refused_by_tensorflow
from graphdef.testing.proving.consulting import conditions_differ, consult
from graphdef.testing.shrinking.cases import Case

# Generated loops turn a few times, so one that goes on has been broken.
MAX_ITERATIONS = 100


@attrs.frozen
class Trial:
    """Passes to run one after another, as the `Subject` of a search."""

    passes: tuple[Pass, ...]
    contract: Contract
    shrink_attempts: int = 0
    max_iterations: int = MAX_ITERATIONS
    isolation: Isolation | None = None

    @property
    def name(self) -> str:
        return ", ".join(map(name_of, self.passes))

    @property
    def rules(self) -> list[Rule]:
        return [rule for function in self.passes if isinstance(function, RulePass) for rule in function.rules]

    def try_graph(self, graph: Graph, many_feeds: Iterable[Feeds]) -> tuple[Fault | None, Tally]:
        many_feeds, firings = iter(many_feeds), Counter[str]()
        first = Case(graph, next(many_feeds))
        after = self._apply(first, firings)
        if isinstance(after, Fault):
            return after, Tally(1, 1)
        if after is graph:
            return None, Tally(1)
        contract = self._contract_for(firings)
        judge, compared, found = self._judge(graph, after, contract), False, None
        for feeds in chain([first.feeds], many_feeds):
            verdict = contract.verdict(judge, feeds, in_any_order=not compared)
            compared |= verdict.finding >= Finding.SAME
            if verdict.differs:
                fault = Fault(_kind(contract, judge, feeds), verdict.message, Case(graph, feeds), after)
                found = fault if fault.kind is FaultKind.RESULT else found or fault
                if fault.kind is FaultKind.RESULT:
                    break
        coverage = Coverage.of(graph, changed_nodes(graph, after), firings) if compared else Coverage()
        return found, Tally(1, 1, compared, coverage=coverage)

    def try_case(self, case: Case) -> Fault | None:
        return self.try_graph(case.graph, [case.feeds])[0]

    def is_exercised(self, graph: Graph, many_feeds: Iterable[Feeds]) -> bool:
        firings = Counter[str]()
        after = self._apply(Case(graph, {}), firings)
        if isinstance(after, Fault) or after is graph:
            return False
        contract = self._contract_for(firings)
        judge = self._judge(graph, after, contract)
        agreed = (feeds for feeds in many_feeds if contract.verdict(judge, feeds).finding is Finding.SAME)
        if was_exercised(judge.before, judge.after, agreed):
            return True
        # A proof says nothing of a change that no output depends on.
        needed = ancestors(graph.nodes, map(graph.fetch_ref, graph.outputs))
        is_needed = any(node.name in needed for node in changed_nodes(graph, after))
        return is_needed and consult(judge, lambda _: False).is_proved

    def try_solver(self, graph: Graph) -> Fault | None:
        """A fault on values that are too rare to be drawn."""
        firings = Counter[str]()
        after = self._apply(Case(graph, {}), firings)
        if isinstance(after, Fault) or not conditions_differ(graph, after):
            return None
        contract = self._contract_for(firings)
        judge = self._judge(graph, after, contract)
        feeds = consult(judge, lambda feeds: contract.verdict(judge, feeds).differs).feeds
        return self.try_case(case) if feeds is not None and self.is_sound(case := Case(graph, feeds)) else None

    def acts_on(self, graph: Graph) -> Collection[str]:
        after = self._apply(Case(graph, {}), Counter())
        after = (after.after if isinstance(after, Fault) else after) or Graph()
        return () if after is graph else {node.name for node in changed_nodes(graph, after)} or graph.nodes

    def seeds(self, seed: int, given: Sequence[Graph]) -> Iterator[Specimen]:
        for rule in self.rules:
            fires = attrs.evolve(self, passes=(RulePass((rule,)),)).acts_on
            yield from () if any(map(fires, given)) else seeds_for(rule, seed, fires)

    def stages(self) -> list["Trial"]:
        return [attrs.evolve(self, passes=self.passes[:count]) for count in range(1, len(self.passes))]

    def diagnose(self, fault: Fault, patience: Patience) -> tuple["Trial", Fault]:
        guilty, own = self._first_guilty(fault)
        own = guilty._shrink(own, patience)
        for rule in guilty.rules if len(guilty.passes) == 1 < len(guilty.rules) else ():
            alone = attrs.evolve(self, passes=(RulePass((rule,)),))
            if found := alone.try_case(own.case):
                return alone, alone._shrink(found, patience)
        return guilty, own

    def _first_guilty(self, fault: Fault) -> tuple["Trial", Fault]:
        """The first pass that is wrong on what the earlier ones gave it, or else all of them."""
        case = fault.case
        for function in self.passes if len(self.passes) > 1 else ():
            alone = attrs.evolve(self, passes=(function,))
            if own := alone.try_case(case):
                return alone, own
            after = alone._apply(case, Counter())
            case = Case(after, case.feeds) if isinstance(after, Graph) else case
        return self, fault

    def _shrink(self, fault: Fault, patience: Patience) -> Fault:
        small = smallest(self, fault, self.try_case, patience)
        return self._explained(self._amplified(small) if small.kind is FaultKind.ROUNDING else small)

    def is_sound(self, case: Case) -> bool:
        """Whether a shrunk graph is still one that a pass must get right."""
        if validate(case.graph) or has_broken_loop(case.graph) or not _shapes_make_sense(case):
            return False
        judge = self._judge(case.graph, case.graph, self.contract)
        result = judge.before.run_afresh(case.feeds, 1)[0]
        return not is_incidental(result) and not judge.first_is_racy(case.feeds)

    def _apply(self, case: Case, firings: Counter[str]) -> Graph | Fault:
        graph = after = case.graph
        for function in self.passes:
            try:
                outcome = self.isolation.call(_call, function, after) if self.isolation else _call(function, after)
            except ProcessLost as lost:
                return lost.fault(case)
            if isinstance(outcome[0], FaultKind):
                return Fault(outcome[0], str(outcome[1]), case)
            result, fired = outcome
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
                firings.update(fired or [name_of(function)])
        problem = None if after is graph else interface_difference(graph, after, None) or _moved_ends(graph, after)
        return Fault(FaultKind.INTERFACE, problem, case, after) if problem else after

    def _contract_for(self, firings: Collection[str]) -> Contract:
        """A rule that says it is not exact may change rounding, unless the check is."""
        is_inexact = any(not rule.exact and rule.name in firings for rule in self.rules)
        return self.contract.with_rounding() if is_inexact and not self.contract.exact else self.contract

    def _judge(self, before: Graph, after: Graph, contract: Contract) -> Judge:
        old, new = (Side(graph, list(before.outputs), "reference", self.max_iterations) for graph in (before, after))
        return Judge(old, new, contract.rounding, is_hasty=True)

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
        judge = self._judge(fault.case.graph, fault.after, self.contract)
        verdict = judge.judge(fault.case.feeds)
        node, lines = explain(judge, verdict, fault.case.feeds)
        is_news = node is not None and verdict.label != output_label(node)
        return attrs.evolve(fault, message=" ".join([f"{fault.message}.", *lines])) if is_news else fault


def name_of(function: object) -> str:
    while isinstance(function, functools.partial):
        function = function.func
    return getattr(function, "__name__", None) or str(function)


def _shapes_make_sense(case: Case) -> bool:
    """Shrinking must not drift into what TensorFlow refuses, such as an inner feed of a shape its node cannot give."""
    graph = case.graph
    inner = [name for name, ref in graph.inputs.items() if graph.nodes[producer(ref)].op not in PLACEHOLDERS]
    if inner:
        outer_feeds = {name: value for name, value in case.feeds.items() if name not in inner}
        unfed = Case(graph.with_io(outputs=[graph.feed_ref(name) for name in inner]), outer_feeds)
        values = {name: unfed.value(graph.feed_ref(name)) for name in inner}
        if any(value is None or value.shape != np.shape(case.feeds[name]) for name, value in values.items()):
            return False
    return not any(is_refused_by_tensorflow(node, case.value(node.name)) for node in graph.node_list if node.inputs)


def _kind(contract: Contract, judge: Judge, feeds: Feeds) -> FaultKind:
    if contract.rounding is not Rounding.IN_PRODUCTS:
        return FaultKind.RESULT
    tolerant = Judge(judge.before, judge.after, Rounding.ANYWHERE)
    return FaultKind.RESULT if contract.verdict(tolerant, feeds, in_any_order=True).differs else FaultKind.ROUNDING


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


def _call(function: Pass, graph: Graph) -> tuple[Graph, Counter[str]] | tuple[FaultKind, str]:
    try:
        with counted_firings() as fired:
            result = function(graph)
    except (Exception, SystemExit) as error:
        return FaultKind.CRASH, describe_crash(error)
    if not isinstance(result, Graph):
        return FaultKind.INVALID, f"it gave a {type(result).__name__}, not a Graph"
    return result, fired
