"""Polynomials over opaque terms. However a formula is bracketed or ordered, it comes out as the same polynomial."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Iterable
from typing import NamedTuple, TypeAlias

from graphdef.interp.backends.onednn.operations import decline_unless

_MOST_TERMS = 16


class Atom(NamedTuple):
    """A function of some argument, which is not looked into."""

    function: str
    argument: Hashable = None


Powers: TypeAlias = frozenset[tuple[Atom, int]]


class Formula:
    """A sum of products of atoms. Two are equal if their coefficients agree as far as float32 can tell."""

    def __init__(self, terms: Iterable[tuple[Powers, float]]) -> None:
        sums: dict[Powers, float] = {}
        for powers, coefficient in terms:
            sums[powers] = sums.get(powers, 0.0) + coefficient
        self.terms = {powers: coefficient for powers, coefficient in sums.items() if coefficient}
        decline_unless(len(self.terms) <= _MOST_TERMS, "it is too long to be a known formula")
        self._key = frozenset((powers, f"{coefficient:.5e}") for powers, coefficient in self.terms.items())

    @classmethod
    def of(cls, value: Formula | Atom | float) -> Formula:
        if isinstance(value, Formula):
            return value
        return cls([(frozenset({(value, 1)}), 1.0) if isinstance(value, Atom) else (frozenset(), value)])

    @property
    def constant_term(self) -> float:
        return self.terms.get(frozenset(), 0.0)

    @property
    def is_number(self) -> bool:
        return not any(self.terms)

    def atoms(self, function: str) -> list[Atom]:
        return list({atom: None for powers in self.terms for atom, _ in powers if atom.function == function})

    def into(self, function: str) -> Formula:
        return Formula.of(Atom(function, self))

    def __add__(self, other: Formula | float) -> Formula:
        return Formula([*self.terms.items(), *Formula.of(other).terms.items()])

    def __sub__(self, other: Formula | float) -> Formula:
        return self + other * -1.0

    def __mul__(self, other: Formula | float) -> Formula:
        return Formula(
            (frozenset((Counter(dict(first)) + Counter(dict(second))).items()), left * right)
            for first, left in self.terms.items()
            for second, right in Formula.of(other).terms.items()
        )

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Formula) and self._key == other._key

    def __hash__(self) -> int:
        return hash(self._key)
