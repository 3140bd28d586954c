"""Trying edits until none helps."""

import math
from collections.abc import Callable, Iterable, Iterator

from graphdef.ir.errors import GraphError
from graphdef.testing.shrinking.cases import Case, Fails
from graphdef.testing.shrinking.functions import function_edits, hoisted, wrapped
from graphdef.testing.shrinking.nodes import SWEEPS, BulkEdit, single_edits
from graphdef.testing.shrinking.tensors import feed_cost, plainer_values, smaller_tensors

_MOST_NODES_FOR_SINGLE_EDITS = 150


class Shrinker:
    """`best` is the smallest case so far. `fails` is asked at most `attempts` times."""

    def __init__(self, case: Case, fails: Fails, attempts: int) -> None:
        self.best, self._fails, self._attempts = case, fails, attempts
        self._refused: set[int] = set()

    def shrink_graph(self) -> Case:
        self._accept(_made(self.best.with_graph, self.best.graph))
        while self._attempts > 0:
            start = self.best
            self._sweep_ever_finer()
            if self.best is start and start.cost[0] <= _MOST_NODES_FOR_SINGLE_EDITS:
                for edits in hoisted, function_edits, single_edits:
                    self._repeat(edits, self._accept)
            if self.best is start and not self._shrink_a_body():
                break
        return self.best

    def shrink_feeds(self) -> Case:
        for edits in smaller_tensors, plainer_values:
            self._repeat(edits, self._accept_feeds)
        return self.best

    def _sweep_ever_finer(self) -> None:
        """Each kind of edit is tried on all its places at once, then on halves, quarters and so on."""
        parts = 1
        while self._attempts > 0:
            start = self.best
            widths = [self._sweep(sweep, parts) for sweep in SWEEPS]
            if self.best is start:
                if max(widths) <= 1:
                    return
                parts *= 2

    def _sweep(self, sweep: BulkEdit, parts: int) -> int:
        """Gives how many places it edited at a time."""
        places = sweep.places(self.best)
        start, width = 0, math.ceil(len(places) / parts)
        while start < len(places) and self._attempts > 0:
            if self._accept(_made(sweep.edit, self.best, places[start : start + width])):
                places = sweep.places(self.best)
            else:
                start += width
        return width

    def _repeat(self, edits: Callable[[Case], Iterable[Case]], accept: Callable[[Case], bool]) -> None:
        while self._attempts > 0 and any(map(accept, _sound(edits, self.best))):
            continue

    def _shrink_a_body(self) -> bool:
        """What fails only inside a function is shrunk there, with all the edits that a main graph gets."""

        def fails_when_called(body: Case) -> bool:
            return self._ask(_made(wrapped, body))

        for body in filter(fails_when_called, _sound(hoisted, self.best)):
            smaller = wrapped(Shrinker(body, fails_when_called, self._attempts).shrink_graph())
            if smaller.cost < self.best.cost:
                self.best = smaller
                return True
        return False

    def _accept(self, case: Case | None) -> bool:
        if case is None or case.cost >= self.best.cost or not case.graph.outputs or hash(case.graph) in self._refused:
            return False
        if self._ask(case):
            self.best = case
        else:
            self._refused.add(hash(case.graph))
        return self.best is case

    def _accept_feeds(self, case: Case) -> bool:
        is_better = feed_cost(case) < feed_cost(self.best) and self._ask(case)
        if is_better:
            self.best = case
        return is_better

    def _ask(self, case: Case | None) -> bool:
        if case is None or self._attempts <= 0:
            return False
        self._attempts -= 1
        return self._fails(case)


def shrunk(case: Case, fails: Fails, attempts: int) -> Case:
    """Smaller feeds may let more nodes go, so each has two turns."""
    shrinker = Shrinker(case, fails, attempts)
    for _ in range(2):
        shrinker.shrink_graph()
        shrinker.shrink_feeds()
    return shrinker.best


def _made(edit: Callable[..., Case], *arguments: object) -> Case | None:
    try:
        return edit(*arguments)
    except GraphError:
        return None


def _sound(edits: Callable[[Case], Iterable[Case]], case: Case) -> Iterator[Case]:
    """The edits, up to one that a broken graph does not allow."""
    try:
        yield from edits(case)
    except GraphError:
        return
