"""Whether two symbolic tensors are equal in every element."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, TypeAlias

import numpy as np

from graphdef.ir.dtypes import Array, DType
from graphdef.testing.proving.terms import CONSTANT, LEAF, Expression, Symbolic, Terms, has_encoding

if TYPE_CHECKING:
    from graphdef.testing.proving.queries import Answer, Queries

Hint: TypeAlias = list[tuple[str, int | None, Array]]
"""Values that may show a difference: each has its input, and its flat index or None to fill the whole input."""

# Z3's resource limit for an equality that would only make the rest of the proof easier.
_SMALL_EFFORT = 2_000_000


class Equality:
    """`hints` gathers what the solver offered against the equalities that it did not prove."""

    def __init__(self, terms: Terms) -> None:
        self._terms = terms
        self._answers: dict[tuple[tuple[Expression, ...], int, int], Answer] = {}
        self.hints: list[Hint] = []

    @cached_property
    def _queries(self) -> "Queries":
        from graphdef.testing.proving.queries import Queries  # It loads Z3, which many proofs never need.

        return Queries(self._terms.budget)

    def doubt(self, first: Symbolic, second: Symbolic, *, in_passing: bool = False) -> str:
        """Why the two may differ, or "" if they are proved equal."""
        terms = self._terms
        if first.dtype is not second.dtype or first.extent != second.extent:
            return "its shape may differ"
        if first.term == second.term or 0 in first.extent.lengths:
            return ""
        effort = min(terms.budget.effort or _SMALL_EFFORT, _SMALL_EFFORT) if in_passing else terms.budget.effort
        found = [terms.reachable([tensor.term]) for tensor in (first, second)]
        leaves = {number: terms.leaves[number] for number in sorted(found[0] | found[1]) if number in terms.leaves}
        is_moved = any(leaf.elements is not None for leaf in leaves.values())
        constants = [number for number, leaf in leaves.items() if leaf.array is not None]
        if not (is_moved or constants) or all(number in found[0] and number in found[1] for number in leaves):
            doubt = self._doubt_of_terms(first.term, second.term, {}, effort)
            if not doubt or not (is_moved or constants):
                return doubt
        if is_moved and terms.can_expand(first) and terms.can_expand(second):
            old, new = terms.expand(first), terms.expand(second)
            terms.budget.spend(int(np.count_nonzero(old != new)))
            pairs = dict.fromkeys(zip(old[old != new].tolist(), new[old != new].tolist(), strict=True))
            doubts = (self._doubt_of_terms(a, b, {}, effort) for a, b in pairs)
        else:
            doubts = (self._doubt_of_terms(first.term, second.term, row, effort) for row in self._rows(constants))
        return next(filter(None, doubts), "")

    def _rows(self, constants: list[int]) -> Iterator[dict[int, int]]:
        """The values that these constants have together at some place. No other shape changes which ones meet."""
        leaves = [self._terms.leaves[number] for number in constants]
        pairs = zip(constants, leaves, strict=True)
        columns = [self._terms.expand(Symbolic(number, leaf.dtype, leaf.extent)) for number, leaf in pairs]
        columns = list(np.broadcast_arrays(*columns))
        self._terms.budget.spend(sum(column.size for column in columns))
        rows = dict.fromkeys(zip(*[column.ravel().tolist() for column in columns], strict=True)) if columns else [()]
        return (dict(zip(constants, row, strict=True)) for row in rows)

    def _doubt_of_terms(self, first: int, second: int, values: Mapping[int, int], effort: int) -> str:
        """First with what the two have in common taken as given, which keeps the question small."""
        terms = self._terms
        common = terms.reachable([first]) & terms.reachable([second])
        cuts = {number for number in common if terms[number].args}
        for cut in (cuts, set()) if cuts else (cuts,):
            program, indices = self._program([first, second], values, cut)
            key = program, indices[first], indices[second]
            answer = self._answers.get(key) or self._queries.ask(*key, effort)
            if not answer.doubt or answer.bits is not None:
                self._answers[key] = answer
            if not answer.doubt:
                return ""
        if answer.bits:
            numbers = {index: number for number, index in indices.items()}
            self.hints.append(list(self._hint({numbers[index]: bits for index, bits in answer.bits.items()})))
        return answer.doubt

    def _program(
        self, roots: list[int], values: Mapping[int, int], cut: set[int]
    ) -> tuple[tuple[Expression, ...], dict[int, int]]:
        """The terms, numbered afresh, so that elements which are computed alike share one question."""
        program: list[Expression] = []
        indices: dict[int, int] = {}
        pending = roots[::-1]
        while pending:
            number = pending[-1]
            term = self._terms[values.get(number, number)]
            if term.op == LEAF or number in cut:
                term = Expression(LEAF, term.dtype, None)
            if waiting := [arg for arg in reversed(term.args) if arg not in indices]:
                pending += waiting
            elif pending.pop() not in indices:
                indices[number] = len(program)
                program.append(
                    term if term.op == CONSTANT else term._replace(args=tuple(map(indices.__getitem__, term.args)))
                )
        self._terms.budget.spend(4 * len(program))
        return tuple(program), indices

    def _hint(self, model: dict[int, int]) -> Iterator[tuple[str, int | None, Array]]:
        for number, bits in model.items():
            leaf, index = self._terms.place(number)
            if leaf.feed is not None and has_encoding(leaf.dtype):
                dtype = leaf.dtype.numpy
                value = np.array(bits, bool if leaf.dtype is DType.bool else f"u{dtype.itemsize}")
                yield leaf.feed, index, value.view(dtype)
