"""What compiled code calls to move values between registers and buffers, and to check what it took for granted."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from graphdef.interp.values import DEAD
from graphdef.ir.dtypes import Array


class MissError(Exception):
    """A run differs from the one that was traced. `guess` names what the next trace must not rely on."""

    def __init__(self, guess: Hashable) -> None:
        self.guess = guess
        self.position = 0


# Guesses that stand or fall together.
VARIABLES_STAY = "variables keep their values"
BRANCHES_STAY = "each Switch goes the same way"


def load(registers: list[Any], register: int, guess: Hashable, out: Array) -> None:
    value = registers[register]
    if value.shape != out.shape or value.dtype != out.dtype:
        raise MissError(guess)
    out[...] = value


def store(registers: list[Any], register: int, value: Array) -> None:
    """A kernel gets a copy, as it may keep what it is given, or return a view of it."""
    registers[register] = value.copy()


def move(registers: list[Any], sources: Sequence[int], targets: Sequence[int]) -> None:
    for target, value in zip(targets, [registers[source] for source in sources], strict=True):
        registers[target] = value


def expect_shape(registers: list[Any], register: int, shape: tuple[int, ...], guess: Hashable) -> None:
    if registers[register].shape != shape:
        raise MissError(guess)


def expect_variable(registers: list[Any], register: int, value: Array) -> None:
    """An update of a variable puts another array in its place, so the same array has the same elements."""
    if registers[register] is not value:
        raise MissError(VARIABLES_STAY)


def expect_predicate(registers: list[Any], register: int, taken: bool) -> None:
    value = registers[register]
    if type(value) is not np.ndarray or value.ndim or bool(value) is not taken:
        raise MissError(BRANCHES_STAY)


def expect_liveness(registers: list[Any], register: int, is_dead: bool) -> None:
    if (registers[register] is DEAD) is not is_dead:
        raise MissError(BRANCHES_STAY)
