"""What the equation of an Einsum says."""

import re
from collections.abc import Sequence

from graphdef.ir.errors import GraphError

ELLIPSIS = "..."


def einsum_terms(equation: str, count: int) -> tuple[list[str], str]:
    """The term of each of `count` inputs, and that of the output."""
    given, *wanted = equation.split("->")
    terms = given.split(",")
    if len(wanted) != 1:
        raise GraphError("the equation must have exactly one '->'")
    if not len(terms) == count <= 2:
        raise GraphError("the equation must have a term for each of one or two inputs")
    if any("." in term.replace(ELLIPSIS, "", 1) for term in terms + wanted):
        raise GraphError("the equation has a stray dot")
    return terms, wanted[0]


def einsum_labels(equation: str, ranks: Sequence[int]) -> tuple[list[list[str]], list[str]]:
    """A label for each axis of each input, and of the output. Those under an ellipsis are ".0" (the last), ".1"..."""
    given, wanted = einsum_terms(equation, len(ranks))
    terms = [re.findall(r"\.\.\.|.", term) for term in (*given, wanted)]
    hidden = [rank - len(term) + (ELLIPSIS in term) for term, rank in zip(terms, ranks, strict=False)]
    for term, rank, count in zip(terms, ranks, hidden, strict=False):
        if count < 0 or (count and ELLIPSIS not in term):
            raise GraphError(f"a term of the equation does not fit its input, of rank {rank}")
    if any(hidden) and ELLIPSIS not in wanted:
        raise GraphError("the output needs an ellipsis for the axes that broadcast")
    for term, count in zip(terms, (*hidden, max(hidden)), strict=True):
        if ELLIPSIS in term:
            at = term.index(ELLIPSIS)
            term[at : at + 1] = [f".{axis}" for axis in reversed(range(count))]
    if not set(terms[-1]) <= set().union(*terms[:-1]):
        raise GraphError("the output has a label that no input has")
    return terms[:-1], terms[-1]
