"""Whether two graphs do the same on one set of feeds."""

import enum
from collections.abc import Sequence
from functools import cached_property
from itertools import product
from typing import Any

import attrs
import numpy as np

from graphdef.interp.errors import CheckFailedError
from graphdef.interp.interpreter import PlainInterpreter
from graphdef.ir.analysis.order import ancestors
from graphdef.ir.errors import GraphError
from graphdef.testing.comparing.allowance import OutOfWorkError, checking_run
from graphdef.testing.comparing.closeness import BITS, Tolerance, difference, is_inexact
from graphdef.testing.comparing.contents import Contents
from graphdef.testing.comparing.noise import Jiggler, Settler, is_product
from graphdef.testing.comparing.probes import DrawRecorder, DrawReplayer, Probe
from graphdef.testing.comparing.schedules import other_schedules
from graphdef.testing.comparing.sides import RESOURCE, Feeds, Result, Side, output_label, variable_label
from graphdef.testing.comparing.slack import ANY_AMOUNT, Slack, widened
from graphdef.testing.readings.judging import LoweredReadings

_WAYS_TO_PAIR_DRAWS = 60
_JIGGLES = 6
_BACKEND_TOLERANCE = 5


class Rounding(enum.Enum):
    """Where the second graph may round in another way."""

    NOWHERE = enum.auto()
    IN_PRODUCTS = enum.auto()
    ANYWHERE = enum.auto()


class Finding(enum.IntEnum):
    """What one set of feeds showed, from the least to the most."""

    REFUSED = enum.auto()
    ONLY_NAN = enum.auto()
    ONLY_EMPTY = enum.auto()
    SAME = enum.auto()
    DIFFERENT = enum.auto()


@attrs.frozen
class Verdict:
    """`label` names the output or the variable that differs. A refusal `is_incidental` unless a check fired."""

    finding: Finding
    message: str = ""
    label: str = ""
    is_incidental: bool = False

    @property
    def differs(self) -> bool:
        return self.finding is Finding.DIFFERENT


class Judge:
    """A judge that `is_hasty` takes nodes apart only for the first feeds that run, and the first that fail."""

    def __init__(
        self, before: Side, after: Side, rounding: Rounding, *, is_hasty: bool = False, signed_zeros: bool = True
    ) -> None:
        self._signed_zeros = signed_zeros
        self._is_hasty, self._lowered_for = is_hasty, set[bool]()
        self.before, self.after, self.rounding = before, after, rounding
        self.cut_short: dict[str, int] = {}
        """The datasets that went on past what was compared, and how many elements that was."""
        self.opaque: set[str] = set()
        """The values that could not be looked into."""
        self.unfinished: OutOfWorkError | None = None
        """How the second graph ran out of work on feeds on which the first did not."""
        self._same_backend = before.backend == after.backend
        self._running: tuple[PlainInterpreter, PlainInterpreter] | None = None

    def judge(self, feeds: Feeds) -> Verdict:
        """The graphs must agree as they are written, and also where TensorFlow takes their nodes apart."""
        verdict = self.judge_as_written(feeds)
        has_failed = verdict.finding is Finding.REFUSED
        if verdict.differs or (self._is_hasty and has_failed in self._lowered_for):
            return verdict
        if found := self._lowered.difference(feeds):
            return Verdict(Finding.DIFFERENT, found)
        self._lowered_for.add(has_failed)
        return verdict

    @cached_property
    def _lowered(self) -> LoweredReadings:
        def differ(before: Side, after: Side, feeds: Feeds) -> str | None:
            verdict = Judge(before, after, self.rounding).judge_as_written(feeds)
            return verdict.message if verdict.differs else None

        return LoweredReadings(self.before, self.after, differ)

    def judge_as_written(self, feeds: Feeds) -> Verdict:
        """Interpreters are kept while all is well. A difference is looked into with fresh ones."""
        if self._running is None and self._is_stateful:
            # What a first run does to the state may show only in the next.
            first = self._judge_one_run(feeds)
            if self._running is None or not (second := self._judge_one_run(feeds)).differs:
                return first
            return second
        return self._judge_one_run(feeds)

    def _judge_one_run(self, feeds: Feeds) -> Verdict:
        has_run = self._running is not None
        old_one, new_one = self._running = self._running or (self.before.start(), self.after.start())
        old = self.before.run(old_one, feeds)
        new = old if is_incidental(old) else self.after.run(new_one, feeds)
        verdict = self._compare(old, new)
        if self._is_stateful and (verdict.finding is not Finding.SAME or (has_run and _holds_nan(old))):
            self._running = None
        if not verdict.differs:
            return verdict
        if self.before.is_reference and self.after.is_reference:
            return self._investigate(feeds)
        # A tuned backend may take another path on a later run, so its result is not computed again if it need not be.
        runs = (
            [side.run_afresh(feeds, 3) for side in (self.before, self.after)] if self._is_stateful else [[old], [new]]
        )
        return self._compare_backends(feeds, *runs)

    def judge_schedules(self, feeds: Feeds) -> Verdict | None:
        """A difference that shows only when the second graph runs in another order that its edges allow."""
        if not self.after.is_stateful or not self._same_backend:
            return None
        for graph in other_schedules(self.after.graph):
            verdict = Judge(self.before, attrs.evolve(self.after, graph=graph), self.rounding).judge_as_written(feeds)
            if verdict.differs and not self.first_is_racy(feeds):
                return attrs.evolve(verdict, message=f"in another order that its edges allow, {verdict.message}")
        return None

    def first_is_racy(self, feeds: Feeds) -> bool:
        """Whether the first graph's own results depend on the order in which it is run."""
        graphs = other_schedules(self.before.graph) if self.before.is_stateful else []
        judges = (Judge(self.before, attrs.evolve(self.before, graph=graph), self.rounding) for graph in graphs)
        return any(judge.judge_as_written(feeds).differs for judge in judges) or self._lowered.first_is_racy(feeds)

    @property
    def _is_stateful(self) -> bool:
        return self.before.is_stateful or self.after.is_stateful

    def _investigate(self, feeds: Feeds) -> Verdict:
        """The difference stands unless the pairing of random ops, or rounding, explains it."""
        guesses = _WAYS_TO_PAIR_DRAWS if self._draws_may_be_mixed_up else 1
        may_round = self.rounding is Rounding.ANYWHERE or (self.rounding is Rounding.IN_PRODUCTS and self._has_products)
        verdicts = []
        for guess, settles in product(range(guesses), (False, True) if may_round else (False,)):
            verdicts.append(self._rerun(feeds, guess, Settler() if settles else None))
            if not verdicts[-1].differs:
                return verdicts[-1]
        return verdicts[0]

    def _rerun(self, feeds: Feeds, guess: int, settler: Settler | None) -> Verdict:
        runs, recorder = 1 + self._is_stateful, DrawRecorder()
        shared: list[Probe] = [settler] if settler else []
        replays = self.before.is_random
        old = self.before.run_afresh(feeds, runs, [recorder, *shared] if replays else shared)
        if settler:
            settler.change_sides()
        new = self.after.run_afresh(feeds, runs, [DrawReplayer(recorder, guess), *shared] if replays else shared)
        slacks = [_slacks(settler if self.rounding is Rounding.ANYWHERE else None, result) for result in old]
        verdict = self._compare_runs(old, new, slacks)
        if verdict.differs and settler and settler.overflowed and self._is_licensed(verdict.label):
            return Verdict(Finding.ONLY_NAN)
        return verdict

    def _compare_backends(self, feeds: Feeds, old: list[Result], new: list[Result]) -> Verdict:
        """Another backend takes no probes, so allow it what other roundings do to the reference's own results."""
        reference = attrs.evolve(self.before, backend="reference")
        slacks: list[dict[str, Slack]] = [{} for _ in old]
        for seed in range(0 if self.rounding is Rounding.NOWHERE else _JIGGLES):
            jiggled = reference.run_afresh(feeds, len(old), [Jiggler(seed)])
            for slack, plain, moved in zip(slacks, old, jiggled, strict=False):
                if isinstance(plain, GraphError) != isinstance(moved, GraphError):
                    return Verdict(Finding.ONLY_NAN)
                if isinstance(plain, dict) and isinstance(moved, dict):
                    slack |= {k: widened(slack.get(k, 0), v, moved.get(k)) for k, v in plain.items()}
        verdict = self._compare_runs(old, new, slacks)
        is_blind = all(slack is ANY_AMOUNT for slack in slacks[0].values()) and bool(slacks[0])
        return Verdict(Finding.ONLY_NAN) if is_blind and not verdict.differs else verdict

    def _compare_runs(self, old: list[Result], new: list[Result], slacks: Sequence[dict[str, Slack]]) -> Verdict:
        verdicts = [self._compare(*run) for run in zip(old, new, slacks, strict=False)]
        if verdicts[-1].differs and not verdicts[0].differs:
            return attrs.evolve(verdicts[-1], message=f"on a second run, {verdicts[-1].message}")
        return verdicts[0]

    def _compare(self, old: Result, new: Result, slacks: dict[str, Slack] | None = None) -> Verdict:
        if isinstance(new, OutOfWorkError) and not is_incidental(old):
            self.unfinished = new
            return Verdict(Finding.REFUSED, str(new), is_incidental=True)
        if isinstance(old, GraphError):
            if is_incidental(old) or isinstance(new, GraphError):
                return Verdict(Finding.REFUSED, str(old), is_incidental=is_incidental(old))
            return Verdict(Finding.DIFFERENT, f"a check no longer fires: {old}")
        if isinstance(new, GraphError):
            return Verdict(Finding.DIFFERENT, f"the second graph fails where the first runs: {new}")
        for label, value in old.items():
            if how := self._difference(label, value, new, slacks.get(label, 0) if slacks else 0):
                return Verdict(Finding.DIFFERENT, f"{label} {how}", label)
        self.cut_short |= old.cut_short
        self.opaque.update(old.opaque)
        return Verdict(self._evidence(old))

    def _difference(self, label: str, value: Any, new: dict[str, Any], slack: Slack) -> str | None:
        if label not in new:
            if label.startswith(RESOURCE):
                return None  # It may have another name. Whatever fills it is then without evidence.
            return difference(self._initial_variables.get(label), value, BITS) and "is written by the first graph alone"
        if slack is ANY_AMOUNT or _identical(value, new[label]):
            return None
        return difference(value, new[label], self._tolerance(label, slack))

    def _evidence(self, result: Contents) -> Finding:
        found = Finding.ONLY_EMPTY
        for name in self.before.fetches:
            value = result[output_label(name)]
            if output_label(name) in result.empty:
                continue
            if value is None or (value.size and not (is_inexact(value) and np.isnan(value).all())):
                return Finding.SAME
            if value.size:
                found = Finding.ONLY_NAN
        return found

    def _tolerance(self, label: str, slack: Slack) -> Tolerance:
        if self.rounding is Rounding.NOWHERE:
            return BITS
        if not self._same_backend:
            return Tolerance(_BACKEND_TOLERANCE, slack, signed_zeros=False)
        if self._is_licensed(label) or not self._signed_zeros:
            return Tolerance(1, slack, signed_zeros=False)
        return Tolerance(1, slack) if self.rounding is Rounding.ANYWHERE else BITS

    def _is_licensed(self, label: str) -> bool:
        """Whether a convolution or a matmul may have gone into this output, variable or failure."""
        if not self._has_products:
            return False
        names = [name for name in self.before.fetches if output_label(name) == label]
        return not names or all(_may_need_a_product(side, names[0]) for side in (self.before, self.after))

    @cached_property
    def _has_products(self) -> bool:
        return any(map(is_product, self.before.ops))

    @cached_property
    def _draws_may_be_mixed_up(self) -> bool:
        """Whether random ops may have other names, or be called in another order."""
        if not self.before.is_random:
            return False
        old, new = self.before.graph, self.after.graph
        lost = any(old.library.is_stateful(node) and node.name not in new.nodes for node in old.node_list)
        return lost or bool(old.functions)

    @cached_property
    @checking_run()
    def _initial_variables(self) -> dict[str, Any]:
        """A variable that no run writes may be frozen into a constant."""
        return {variable_label(name): value for name, value in self.before.start().variables().items()}


def _may_need_a_product(side: Side, fetch: str) -> bool:
    graph = side.graph
    nodes = map(graph.nodes.__getitem__, ancestors(graph.nodes, [graph.fetch_ref(fetch)]))
    in_functions = any(is_product(node.op) for function in graph.functions.values() for node in function.node_list)
    return any(
        is_product(node.op) or "Variable" in node.op or (in_functions and any(graph.library.callees(node)))
        for node in nodes
    )


def is_incidental(result: Result) -> bool:
    """A pass may remove such an error, but not that of an Assert or a CheckNumerics."""
    return isinstance(result, GraphError) and not isinstance(result, CheckFailedError)


def _identical(old: Any, new: Any) -> bool:
    if old is None or new is None:
        return old is new
    return bool(old.dtype == new.dtype != object and old.shape == new.shape and old.tobytes() == new.tobytes())


def _holds_nan(result: Result) -> bool:
    """A variable that has met a NaN keeps it, and would hide whatever later runs do to it."""
    if isinstance(result, GraphError):
        return False
    variables = (value for label, value in result.items() if label.startswith("variable"))
    return any(is_inexact(value) and not np.isfinite(value).all() for value in variables)


def _slacks(settler: Settler | None, old: Result) -> dict[str, Slack]:
    if settler is None or isinstance(old, GraphError):
        return {}
    return {label: settler.cancellation(value) for label, value in old.items()}
