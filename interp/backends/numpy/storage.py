"""Where compiled code keeps each value, and moving it between a register and a buffer."""

from collections.abc import Container, Hashable
from typing import Any

from graphdef.interp.backends.numpy import guards
from graphdef.interp.backends.numpy.code import REGISTERS, Code
from graphdef.interp.backends.numpy.terms import Term
from graphdef.ir.dtypes import Array

BULKY_BYTES = 1 << 18


class TermStorage:
    """`failed` has the guesses not to make, and `savings` counts the steps that compiling has made faster."""

    def __init__(self, failed: Container[Hashable]) -> None:
        self.code, self.failed = Code(), failed
        self.carried: set[int] = set()
        self.bulky: set[int] = set()
        self.savings = 0

    def in_register(self, sample: Any, guess: Hashable, *, varies: bool = False) -> Term:
        register = self._new_register(sample)
        return Term(sample, None, register, level=self.code.level, guess=guess, varies=varies or guess in self.failed)

    def array_of(self, term: Term) -> Array:
        if term.array is None:
            term.array = self.code.new(term.sample.shape, term.sample.dtype)
            with self.code.at_level(term.level):
                self.load(term, term.array, term.guess)
                term.loading = self.code.levels[term.level][-1]
        return term.array

    def rely_on_shape(self, term: Term) -> None:
        """Have every run check the term's shape, even if the code turns out to need none of its elements."""
        if term.loading is not None:
            term.loading.guards_shape = True
        elif term.array is None:
            self.guard(guards.expect_shape, term, term.sample.shape, term.guess)

    def guard(self, check: Any, term: Term, *expected: Any) -> None:
        register = self.register_of(term)
        self.code.add(check, REGISTERS, register, *expected, registers=[register])

    def load(self, term: Term, out: Array, guess: Hashable) -> None:
        if term.register is None or term.is_constant or (term.array is not None and term.array is not out):
            assert term.array is not None
            self.code.copy(term.array, out)
        else:
            view = self.code.operand(out)
            self.code.add(guards.load, REGISTERS, term.register, guess, out=view, registers=[term.register])

    def register_of(self, term: Term) -> int:
        if term.register is None and term.is_constant:
            term.register = self.code.new_register(term.sample)
        elif term.register is None:
            term.register = self._new_register(term.sample)
            with self.code.at_level(term.level):
                self.code.add(guards.store, REGISTERS, term.register, term.array, registers=[term.register])
        return term.register

    def _new_register(self, sample: Any) -> int:
        register = self.code.new_register()
        if getattr(sample, "nbytes", 0) >= BULKY_BYTES:
            self.bulky.add(register)
        return register
