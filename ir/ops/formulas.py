"""Recognising an activation that a graph spells out in plain ops, for every backend that fuses one.

However a formula is bracketed or ordered, it comes out as the same polynomial over opaque terms.
"""

from __future__ import annotations

import functools
import math
from collections import Counter
from collections.abc import Callable, Hashable, Iterable
from typing import NamedTuple, TypeAlias

_MOST_TERMS = 16


class NoFormulaError(Exception):
    """The steps cannot be part of a known formula."""


def _require(condition: object, reason: str) -> None:
    if not condition:
        raise NoFormulaError(reason)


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
        _require(len(self.terms) <= _MOST_TERMS, "it is too long to be a known formula")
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

    def coefficients(self) -> list[float]:
        """Those inside its atoms too, in rising order."""
        inner = [atom.argument for powers in self.terms for atom, _ in powers if isinstance(atom.argument, Formula)]
        return sorted([*self.terms.values(), *(number for each in inner for number in each.coefficients())])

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


def _power(base: Formula, exponent: Formula) -> Formula:
    _require(exponent.is_number and exponent.constant_term in (2, 3), "it is no small power")
    return base * base if exponent.constant_term == 2 else base * base * base


def _quotient(x: Formula, y: Formula) -> Formula:
    for root in y.atoms("sqrt"):
        if y == Formula.of(root):
            return x * Formula.of(Atom("rsqrt", root.argument))
    _require(y.is_number and y.constant_term, "it may divide by zero")
    return x * (1 / y.constant_term)


def _maximum(x: Formula, y: Formula) -> Formula:
    _require(not y.terms, "it is no ReLU")
    return x.into("relu")


# What each op makes of the formulas of its operands.
FORMULAS: dict[str, Callable[..., Formula]] = {
    "Add": Formula.__add__,
    "AddV2": Formula.__add__,
    "Sub": Formula.__sub__,
    "Mul": Formula.__mul__,
    "RealDiv": _quotient,
    "Pow": _power,
    "Maximum": _maximum,
    "Neg": lambda x: x * -1,
    "Square": lambda x: x * x,
    "SquaredDifference": lambda x, y: (x - y) * (x - y),
    "Erfc": lambda x: (x * -1).into("erf") + 1,
    "Identity": lambda x: x,
    "StopGradient": lambda x: x,
}
FORMULAS |= {
    op: functools.partial(Formula.into, function=op.lower())
    for op in ["Erf", "Relu", "Relu6", "Rsqrt", "Sigmoid", "Sqrt", "Tanh"]
}


X = Formula.of(Atom("x"))


@functools.cache
def _activations() -> dict[Formula, tuple[str, list[float]]]:
    spelt = {
        X * 0.5 * ((X * math.sqrt(0.5)).into("erf") + 1): "GeluExact",
        X * 0.5 * (((X + X * X * X * 0.044715) * math.sqrt(2 / math.pi)).into("tanh") + 1): "GeluApproximate",
        X * X.into("sigmoid"): "_MklSwish",
        X * (X + 3).into("relu6") * (1 / 6): "_FusedHardSwish",
    }
    return {formula: (name, formula.coefficients()) for formula, name in spelt.items()}


def activation_of(formula: Formula, rtol: float = 1e-5) -> str | None:
    """The name in `fused_ops` of the function of `X` that a formula is, if no coefficient is off by over `rtol`."""
    name, exact = _activations().get(formula, (None, []))
    pairs = zip(formula.coefficients(), exact, strict=False)
    return name if name and all(math.isclose(*pair, rel_tol=rtol) for pair in pairs) else None
