"""Asking Z3 whether two formulas can differ."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import z3

from graphdef.ir.dtypes import DType
from graphdef.testing.proving.budget import Budget, NoProofError
from graphdef.testing.proving.encodings import Encoder, same
from graphdef.testing.proving.floats import FORMATS
from graphdef.testing.proving.terms import CONSTANT, LEAF, Expression

_MOST_MILLISECONDS = 2**31 - 1
_MOST_REWRITES = 10_000


class Answer(NamedTuple):
    """`doubt` is empty for a proof. `bits` has a value for each leaf, by index, on which the two may differ."""

    doubt: str = ""
    bits: dict[int, int] | None = None


class Queries:
    def __init__(self, budget: Budget) -> None:
        self._budget = budget
        self._context = z3.Context()  # Of its own, or the answers would depend on what was asked before.

    def ask(self, program: Sequence[Expression], first: int, second: int, effort: int) -> Answer:
        """Whether two terms are equal, with subnormal numbers kept and with them flushed.

        The arguments of each term in `program` are the indices of earlier ones.
        """
        answer = self._ask(program, first, second, effort, flushes=False)
        if answer.doubt or all(term.dtype is DType.float16 or term.dtype not in FORMATS for term in program):
            return answer
        answer = self._ask(program, first, second, effort, flushes=True)
        if answer.bits is None:
            return answer
        return Answer("it may differ in TensorFlow, which flushes subnormal numbers to zero", {})

    def _ask(self, program: Sequence[Expression], first: int, second: int, effort: int, flushes: bool) -> Answer:
        encoder, formulas, variables = Encoder(self._context, flushes), list[Any](), {}
        for index, term in enumerate(program):
            self._budget.spend(100 + len(encoder.facts))
            if term.op == LEAF:
                formula, variables[index] = encoder.variable(term.dtype)
            elif term.op == CONSTANT:
                formula = encoder.constant(term.detail, term.dtype)
            else:
                formula = encoder.apply(term, program[term.args[-1]].dtype, [formulas[arg] for arg in term.args])
            formulas.append(formula)
        if z3.eq(formulas[first], formulas[second]):
            return Answer()
        self._budget.queries -= 1
        if self._budget.queries < 0:
            raise NoProofError("too many elements need a proof of their own")
        products = (term for term in program if term.dtype in FORMATS and ("Mul" in term.op or "Div" in term.op))
        self._budget.multiplied_bits -= sum(8 * term.dtype.numpy.itemsize for term in products)
        if self._budget.multiplied_bits < 0:
            raise NoProofError("too many products of floats are involved")
        # Multiplying out shows at once that two polynomials in integers are one, which comparing circuits never would.
        as_sums = z3.With(z3.Tactic("simplify", self._context), som=True, max_steps=_MOST_REWRITES)
        by_algebra = z3.Then(as_sums, z3.Tactic("fail-if-undecided", self._context), ctx=self._context)
        solver = z3.OrElse(by_algebra, z3.Tactic("qffp", self._context), ctx=self._context).solver()
        solver.set(rlimit=effort)
        if math.isfinite(seconds := self._budget.seconds_left()):
            solver.set(timeout=min(math.ceil(1000 * seconds), _MOST_MILLISECONDS))
        solver.add(*encoder.facts, z3.Not(same(formulas[first], formulas[second])))
        result = solver.check()
        if result == z3.unsat:
            return Answer()
        if result != z3.sat:
            self._budget.seconds_left()
            return Answer("the solver gave up")
        model = solver.model()
        bits = {index: model.eval(variable, model_completion=True).as_long() for index, variable in variables.items()}
        if encoder.is_open:
            return Answer("it depends on a function that has no encoding, or on what TensorFlow leaves open", bits)
        return Answer("it depends on the results of an op that has no encoding", bits)
