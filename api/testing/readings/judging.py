"""Whether two graphs that agree as they are written also agree as TensorFlow runs them."""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import islice, permutations
from typing import TypeAlias

import attrs

from graphdef.interp.interpreter import PlainInterpreter
from graphdef.ir.analysis.lowering import is_lowered, lowering_may_show, may_be_lowered, needed_nodes
from graphdef.ir.analysis.order import execution_order
from graphdef.ir.errors import GraphError
from graphdef.ir.graph import Graph
from graphdef.ir.node import Node
from graphdef.ir.ops.traits import ROUTING, SWITCHES
from graphdef.testing.comparing.probes import Probe
from graphdef.testing.comparing.sides import Feeds, Side
from graphdef.testing.readings.dataflow import Place, Schedule
from graphdef.testing.readings.lowering import lowered

Differ: TypeAlias = Callable[[Side, Side, Feeds], str | None]
"""How two sides differ on some feeds, each run as it stands, if they do."""

_MOST_RACES = 16
_TRIES_OF_A_RACE = 2


@attrs.frozen(eq=False)
class _ScheduledSide(Side):
    schedule: Schedule = attrs.field(factory=Schedule, kw_only=True)

    def start(self, probes: Sequence[Probe] = ()) -> PlainInterpreter:
        return self.schedule.imposed_on(super().start(probes))


class LoweredReadings:
    """A session lowers the control flow that asks for it. A `tf.function` also inlines calls."""

    def __init__(self, before: Side, after: Side, differ: Differ) -> None:
        self._sides, self._differ = (before, after), differ

    def difference(self, feeds: Feeds) -> str | None:
        return next(filter(None, (reading.difference(feeds) for reading in self._readings)), None)

    def first_is_racy(self, feeds: Feeds) -> bool:
        return any(reading.first_is_racy(feeds) for reading in self._readings)

    @cached_property
    def _readings(self) -> list["_LoweredPair"]:
        """Only those that may differ from the graphs as they are written, which for most graphs is none."""
        if not all(side.is_reference for side in self._sides):
            return []
        graphs = [_with_fetches(side) for side in self._sides if side.graph.functions]
        split = [node for graph in graphs for node in _telling_nodes(graph)]
        try:
            return [
                _LoweredPair(*self._sides, self._differ, inline_calls)
                for inline_calls in sorted({not is_lowered(node) for node in split})
            ]
        except GraphError:  # A broken function, which a run that needs it reports.
            return []


class _LoweredPair:
    def __init__(self, before: Side, after: Side, differ: Differ, inline_calls: bool) -> None:
        self._written, self._differ, self._inline_calls = before, differ, inline_calls
        self._before, self._after = (_lowered_side(side, inline_calls) for side in (before, after))
        self._tries: Counter[Place] = Counter()

    def difference(self, feeds: Feeds) -> str | None:
        found = self._differ(self._before, self._after, feeds) or self._in_another_order(feeds)
        if not found or self.first_is_racy(feeds) or self._is_up_to_tensorflow(feeds):
            return None
        return f"where TensorFlow {'inlines calls' if self._inline_calls else 'lowers control flow'}, {found}"

    def first_is_racy(self, feeds: Feeds) -> bool:
        self._before.run_afresh(feeds, 2)
        races = list(islice(self._before.schedule.races, 4 * _MOST_RACES))
        return any(self._with_late_node(self._before, late, feeds) for late in races)

    def _in_another_order(self, feeds: Feeds) -> str | None:
        races = (late for late in self._after.schedule.races if self._tries[late] < _TRIES_OF_A_RACE)
        for late in list(islice(races, _MOST_RACES)):
            self._tries[late] += 1
            if found := self._with_late_node(self._after, late, feeds):
                return f"{late[1]!r:.200} may run later than it did, and then {found}"
        return None

    def _with_late_node(self, side: _ScheduledSide, late: Place, feeds: Feeds) -> str | None:
        return self._differ(self._before, attrs.evolve(side, schedule=Schedule(late)), feeds)

    def _is_up_to_tensorflow(self, feeds: Feeds) -> bool:
        """Whether inlining changes the first graph's own results. A pass then keeps those of the calls run whole."""
        # Both ways round, since a second graph is allowed to lose an incidental error.
        pairs = permutations((self._with_whole_calls, self._before)) if self._inline_calls else ()
        return any(self._differ(first, second, feeds) for first, second in pairs)

    @cached_property
    def _with_whole_calls(self) -> _ScheduledSide:
        return _lowered_side(self._written, inline_calls=False)


def _telling_nodes(graph: Graph) -> list[Node]:
    """The nodes that may be taken apart, but for those with no state and no Switch in or before them."""
    if not lowering_may_show(graph):
        return []
    library = graph.library
    if not any(node.op in SWITCHES for function in library.function_list for node in function.node_list):
        reached: set[str] = set()
        for node in execution_order(graph.nodes, cycles=[]):
            if node.op in ROUTING or library.is_stateful(node) or not reached.isdisjoint(node.predecessors):
                reached.add(node.name)
        graph = graph.with_io(outputs=[name for name in reached if any(library.callees(graph.nodes[name]))], init=[])
    return [node for node in needed_nodes(graph) if may_be_lowered(node, library)] if graph.outputs else []


def _with_fetches(side: Side) -> Graph:
    """Fetches need not be in the interface, and lowering drops what that does not need."""
    graph = side.graph
    return graph.with_io(outputs={**graph.outputs, **{name: graph.fetch_ref(name) for name in side.fetches}})


def _lowered_side(side: Side, inline_calls: bool) -> _ScheduledSide:
    graph = lowered(_with_fetches(side), inline_calls=inline_calls)
    return _ScheduledSide(graph, side.fetches, side.backend, side.max_iterations)
