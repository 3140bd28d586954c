"""The ways in which a run may fail. A proof must show that the second graph adds none, and keeps every check."""

from collections.abc import Hashable, Iterator
from typing import Literal, NamedTuple, TypeAlias

from graphdef.ir.dtypes import DType
from graphdef.testing.proving.equality import Equality
from graphdef.testing.proving.terms import Symbolic, Terms

Guards: TypeAlias = frozenset[tuple[int, bool]]
"""The terms of the predicates that must have these values for a node to run."""
Mask: TypeAlias = int
"""A set of hazards, with two bits for each: it is met if calls run whole, and it is met if they are inlined."""


class Hazard(NamedTuple):
    """A check or a division fails just where `fails` has a true element. Of the others we know only what they are."""

    kind: Literal["shapes", "op", "check", "division"]
    subject: Hashable
    guards: Guards
    where: str
    fails: Symbolic | None = None


class Hazards:
    def __init__(self, terms: Terms, equality: Equality) -> None:
        self._terms, self._equality = terms, equality
        self._all: list[Hazard] = []
        self._indices: dict[Hashable, int] = {}

    def mask(self, hazard: Hazard) -> Mask:
        index = self._indices.setdefault(hazard[:3], len(self._all))
        if index == len(self._all):
            self._all.append(hazard)
        return 3 << 2 * index

    def unless_inlined(self, mask: Mask) -> Mask:
        return mask & ((1 << 2 * len(self._all)) - 1) // 3

    def doubt(self, before: Mask, after: Mask) -> str:
        """Why a result that meets the hazards `after` may not fail as one that meets `before` does, or ""."""
        for reading in 0, 1:
            for hazard in self._members(after & ~before, reading):
                if not self._is_covered(hazard, before, reading):
                    what = "computes" if hazard.kind == "op" else "may fail at"
                    return f"only the second graph {what} {hazard.where}"
            for hazard in self._members(before & ~after, reading):
                if hazard.fails is not None and not self._is_covered(hazard, after, reading):
                    return f"only the first graph may fail at {hazard.where}"
        return ""

    def _members(self, mask: Mask, reading: int) -> Iterator[Hazard]:
        self._terms.budget.spend(mask.bit_length() >> 4)
        digits = f"{mask:b}"[::-1][reading::2]
        return (self._all[index] for index, digit in enumerate(digits) if digit == "1")

    def _is_covered(self, hazard: Hazard, mask: Mask, reading: int) -> bool:
        others = [other for other in self._members(mask, reading) if other.kind == hazard.kind]
        if hazard.fails is None:
            return any(other.subject == hazard.subject and other.guards <= hazard.guards for other in others)
        never = Symbolic(self._terms.scalar(False, DType.bool), DType.bool, hazard.fails.extent)
        rivals = [never, *(other.fails for other in others if other.fails is not None)]
        return any(not self._equality.doubt(hazard.fails, rival) for rival in rivals)
