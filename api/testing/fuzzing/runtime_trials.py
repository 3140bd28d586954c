"""Trying someone's runtime on one graph, and shrinking a graph on which it is wrong."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Any, TypeAlias

import attrs
import numpy as np

from graphdef.ir.analysis.order import ancestors
from graphdef.ir.dtypes import Array, DType
from graphdef.ir.errors import GraphError
from graphdef.ir.graph import Graph
from graphdef.ir.refs import producer
from graphdef.testing.comparing.sides import Feeds, Side, output_label
from graphdef.testing.feeds.values import all_nodes
from graphdef.testing.fuzzing.causes import Patience, is_busy
from graphdef.testing.fuzzing.contracts import Contract
from graphdef.testing.fuzzing.coverage import Coverage
from graphdef.testing.fuzzing.diagnosis import smallest
from graphdef.testing.fuzzing.expectations import Expectation
from graphdef.testing.fuzzing.faults import Fault, FaultKind, describe_crash
from graphdef.testing.fuzzing.isolation import Isolation, ProcessLost
from graphdef.testing.fuzzing.subjects import Tally
from graphdef.testing.fuzzing.trials import MAX_ITERATIONS, Trial, name_of
from graphdef.testing.mutating.specimens import Specimen
from graphdef.testing.shrinking.cases import Case, read_tensors
from graphdef.testing.shrinking.nodes import replaced_by_leaves

Runtime: TypeAlias = Callable[[Graph, dict[str, Array]], Mapping[str, Any]]


@attrs.frozen
class RuntimeTrial:
    """A runtime as the `Subject` of a search. It acts on the graphs that it supports."""

    run: Runtime
    contract: Contract
    shrink_attempts: int = 0
    max_iterations: int = MAX_ITERATIONS
    isolation: Isolation | None = None

    @property
    def name(self) -> str:
        return name_of(self.run)

    def try_graph(self, graph: Graph, many_feeds: Iterable[Feeds]) -> tuple[Fault | None, Tally]:
        side, ran, compared = self._side(graph), False, False
        for feeds in many_feeds:
            if (expected := Expectation.of(side, feeds, self.contract)) is None:
                continue
            answer = self._answer(case := Case(graph, feeds), list(expected.values))
            if answer is None and not ran:
                return None, Tally(1, unsupported=1)
            ran = True
            if isinstance(answer, dict) and expected.is_met_by(answer):
                compared = True
            elif (fault := _fault(case, expected, answer)) and self.is_sound(case):
                return fault, Tally(1, 1)
        if not compared:
            return None, Tally(1, ran)
        nodes, fed = all_nodes(graph), set(map(graph.feed_ref, graph.inputs))
        needed = ancestors(graph.nodes, {graph.fetch_ref(name) for name in graph.outputs} - fed, fed)
        # Handing back a feed or a constant shows nothing of a runtime.
        computes = any(is_busy(graph.nodes[name]) for name in needed - set(map(producer, fed)))
        coverage = Coverage.of(graph, nodes, Counter({node.op for node in nodes}.difference(graph.functions)))
        return None, Tally(1, 1, 1, is_exercised=computes, coverage=coverage)

    def try_case(self, case: Case) -> Fault | None:
        return self.try_graph(case.graph, [case.feeds])[0]

    def is_exercised(self, graph: Graph, many_feeds: Iterable[Feeds]) -> bool:
        return self.try_graph(graph, many_feeds)[1].is_exercised

    def acts_on(self, graph: Graph) -> Collection[str]:
        return {node.name for node in all_nodes(graph)}

    def seeds(self, seed: int, given: Sequence[Graph]) -> Iterable[Specimen]:
        return ()

    def is_sound(self, case: Case) -> bool:
        return Trial((), self.contract, max_iterations=self.max_iterations).is_sound(case)

    def stages(self) -> Sequence["RuntimeTrial"]:
        return ()

    def diagnose(self, fault: Fault, patience: Patience) -> tuple["RuntimeTrial", Fault]:
        alone = self._first_wrong_node(fault.case) if fault.kind is FaultKind.ANSWER and self.shrink_attempts else None
        return self, smallest(self, alone or fault, self.try_case, patience)

    def _first_wrong_node(self, case: Case) -> Fault | None:
        """Most faults lie in one node. Fetching every tensor finds it in two calls, where shrinking takes dozens."""
        graph = case.graph
        inner = {node.name: place for place, node in enumerate(case.order) if node.inputs}
        refs = sorted(read_tensors(graph, inner), key=lambda ref: inner[producer(ref)])
        opened = Case(graph.with_io(outputs=[ref for ref in refs if case.value(ref) is not None]), case.feeds)
        expected = Expectation.of(self._side(opened.graph), case.feeds, self.contract)
        answer = self._answer(opened, list(expected.values)) if expected and expected.values else None
        if not expected or not isinstance(answer, dict) or not (complaint := expected.complaint(answer)):
            return None
        node = graph.nodes[producer(complaint[0])]
        only = case.with_graph(graph.with_nodes([node.replace(control_inputs=())]).with_io(outputs=complaint[:1]))
        alone = replaced_by_leaves(only, [name for name in map(producer, node.inputs) if name in inner], constant=False)
        found = self.try_case(alone) if self.is_sound(alone) else None
        return found if found and found.kind is FaultKind.ANSWER else None

    def _side(self, graph: Graph) -> Side:
        return Side(graph, list(graph.outputs), "reference", self.max_iterations)

    def _answer(self, case: Case, names: list[str]) -> dict[str, Array] | Fault | None:
        arguments = self.run, case.graph, case.feeds, names
        try:
            answer = self.isolation.call(_ask, *arguments) if self.isolation else _ask(*arguments)
        except ProcessLost as lost:
            return lost.fault(case)
        return Fault(FaultKind.CRASH, answer, case) if isinstance(answer, str) else answer


def _fault(case: Case, expected: Expectation, answer: dict[str, Array] | Fault | None) -> Fault | None:
    if not isinstance(answer, dict):
        return answer
    complaint = expected.complaint(answer)
    return Fault(FaultKind.ANSWER, f"{output_label(complaint[0])} {complaint[1]}", case) if complaint else None


def _ask(run: Runtime, graph: Graph, feeds: Feeds, names: list[str]) -> dict[str, Array] | str | None:
    """The outputs, or how it crashed, or None for what it does not support."""
    try:
        answers = run(graph, {name: np.array(value) for name, value in feeds.items()})
        if not isinstance(answers, Mapping):
            raise GraphError(f"it gave a {type(answers).__name__}, not a dict of outputs by name")
        return {name: _as_tensor(answers[name]) for name in names if answers.get(name) is not None}
    except NotImplementedError:
        return None
    except (Exception, SystemExit) as error:
        return describe_crash(error)


def _as_tensor(value: Any) -> Array:
    array = np.array(value, object if isinstance(value, bytes | str) else None)
    if DType.of(array.dtype) is not DType.string:
        return array
    items = [item.encode() if isinstance(item, str) else item for item in array.ravel().tolist()]
    return np.array(items, object).reshape(array.shape)
