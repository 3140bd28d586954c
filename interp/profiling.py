"""Where the time of a run goes."""

from __future__ import annotations

import time
from collections import defaultdict
from collections.abc import Callable
from typing import Any

import attrs

from graphdef.interp.steps import Scope, current_run
from graphdef.ir.node import Node

_MOST_SHOWN_ROWS = 25


@attrs.frozen
class OpTime:
    """The time that one backend spends on the nodes of one op, in each run."""

    op: str
    backend: str
    nodes: int
    seconds: float


@attrs.frozen
class Profile:
    """Print it for a table. `rows` come slowest first, and a call or a loop does not count the nodes within it."""

    rows: tuple[OpTime, ...]
    runs: int

    @property
    def seconds(self) -> float:
        return sum(row.seconds for row in self.rows)

    @property
    def by_op(self) -> dict[str, float]:
        return self._totals(lambda row: row.op)

    @property
    def by_backend(self) -> dict[str, float]:
        return self._totals(lambda row: row.backend)

    def _totals(self, key: Callable[[OpTime], str]) -> dict[str, float]:
        totals: defaultdict[str, float] = defaultdict(float)
        for row in self.rows:
            totals[key(row)] += row.seconds
        return dict(sorted(totals.items(), key=lambda item: -item[1]))

    def __str__(self) -> str:
        shown, rest = self.rows[:_MOST_SHOWN_ROWS], self.rows[_MOST_SHOWN_ROWS:]
        table = [(repr(row.op)[1:-1][:40], row.backend, row.nodes, row.seconds) for row in shown]
        if rest:
            table.append(("(other ops)", "", sum(row.nodes for row in rest), sum(row.seconds for row in rest)))
        for backend, seconds in self.by_backend.items():
            table.append(("(all)", backend, sum(row.nodes for row in self.rows if row.backend == backend), seconds))
        width, total = max((len(op) for op, *_ in table), default=2), self.seconds or 1
        lines = [f"{'op':{width}}  {'backend':10} {'nodes':>6} {'ms':>10} {'share':>6}"]
        lines += [
            f"{op:{width}}  {backend:10} {nodes:6,} {seconds * 1e3:10.3f} {seconds / total:6.1%}"
            for op, backend, nodes, seconds in table
        ]
        return "\n".join([*lines, f"{self.seconds * 1e3:.3f} ms a run, over {self.runs:,} runs"])


class Stopwatch:
    """An observer that gives each node the time since the one before it finished."""

    def __init__(self) -> None:
        self._seconds: defaultdict[tuple[str, str], float] = defaultdict(float)
        self._nodes: defaultdict[tuple[str, str], set[tuple[str | None, str]]] = defaultdict(set)
        self.restart()

    def restart(self) -> None:
        self._since = time.perf_counter()

    def __call__(self, scope: Scope, node: Node, outputs: list[Any]) -> None:
        elapsed, run = time.perf_counter() - self._since, current_run.get()
        key, run.backend = (node.op, run.backend or "reference"), None
        if node.op != "Const":
            self._seconds[key] += elapsed
            self._nodes[key].add((scope.function, node.name))
        self.restart()

    def profile(self, runs: int) -> Profile:
        rows = [OpTime(*key, len(self._nodes[key]), seconds / runs) for key, seconds in self._seconds.items()]
        return Profile(tuple(sorted(rows, key=lambda row: -row.seconds)), runs)
