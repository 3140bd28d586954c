"""What a pass says that it may change, and judging it by that."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

import attrs
import numpy as np

from graphdef.interp.interpreter import PlainInterpreter
from graphdef.ir.errors import GraphError, did_you_mean
from graphdef.ir.node import Node
from graphdef.testing.comparing.closeness import as_reals, is_inexact
from graphdef.testing.comparing.judge import Finding, Judge, Rounding, Verdict
from graphdef.testing.comparing.probes import Compute, Probe
from graphdef.testing.comparing.sides import Feeds, Result, Side
from graphdef.testing.fuzzing.accuracy import Ranges, beyond_rounding

LIBERTIES = ("signed_zeros", "non_finite", "rounding", "reassociation")


@attrs.frozen
class Contract:
    """`exact` takes away the licence to fold constants into a convolution or a matmul."""

    may_change: frozenset[str] = frozenset()
    exact: bool = False

    @classmethod
    def of(cls, may_change: str | Iterable[str] = (), *, exact: bool = False, tolerant: bool = False) -> Contract:
        given = frozenset([may_change] if isinstance(may_change, str) else may_change)
        for name in sorted(given.difference(LIBERTIES)):
            hint = did_you_mean(name, LIBERTIES) or f" The choices are {', '.join(LIBERTIES)}."
            raise GraphError(f"{name!r} is not something that a pass may be allowed to change.{hint}")
        contract = cls(given | {"rounding"} if tolerant or "reassociation" in given else given, exact)
        if exact and "rounding" in contract.may_change:
            raise GraphError("a check cannot be both exact and tolerant of other rounding")
        return contract

    @property
    def rounding(self) -> Rounding:
        if "rounding" in self.may_change:
            return Rounding.ANYWHERE
        return Rounding.NOWHERE if self.exact else Rounding.IN_PRODUCTS

    def with_rounding(self) -> Contract:
        return Contract(self.may_change | {"rounding"})

    def verdict(self, judge: Judge, feeds: Feeds, *, in_any_order: bool = False) -> Verdict:
        """A difference that is allowed is no fault. If it could have hidden one, it is no evidence either."""
        verdict = judge.judge(feeds)
        if verdict.finding is Finding.SAME and in_any_order:
            return judge.judge_schedules(feeds) or verdict
        if not verdict.differs or not self.may_change:
            return verdict
        pairs = [(judge.before, judge.after)]
        if "signed_zeros" in self.may_change:
            pairs.append((_WithoutSigns.like(judge.before), _WithoutSigns.like(judge.after)))
            if not (verdict := Judge(*pairs[-1], judge.rounding).judge(feeds)).differs:
                return verdict
        if "non_finite" in self.may_change and Ranges.of(judge.before, feeds).has_non_finite:
            return Verdict(Finding.ONLY_NAN)
        regroups = "reassociation" in self.may_change
        for before, after in pairs if "rounding" in self.may_change else ():
            if (left := beyond_rounding(before, after, feeds, verdict, regroups=regroups)) is None:
                return Verdict(Finding.ONLY_NAN)
            verdict = left
        return verdict


class _WithoutSigns(Side):
    """A graph in which every zero is positive, so that not even a division by one tells its sign."""

    @classmethod
    def like(cls, side: Side) -> Side:
        return cls(side.graph, side.fetches, side.backend, side.max_iterations)

    def start(self, probes: Sequence[Probe] = ()) -> PlainInterpreter:
        return super().start([*probes, _ZeroLeveller()])

    def run(self, interpreter: PlainInterpreter, feeds: Feeds) -> Result:
        result = super().run(interpreter, feeds)
        if not isinstance(result, GraphError):
            result.update({label: _levelled(value) for label, value in result.items()})
        return result


class _ZeroLeveller(Probe):
    def kernel(self, node: Node, inputs: list[Any], compute: Compute) -> list[Any]:
        return compute(list(map(_levelled, inputs)))


def _levelled(value: Any) -> Any:
    if not is_inexact(value) or as_reals(value).all():
        return value
    with np.errstate(all="ignore"):
        return np.asarray(value + np.zeros((), value.dtype))
