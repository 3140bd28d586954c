"""The table of moves."""

import functools
import importlib
from collections.abc import Callable, Iterable
from typing import TypeAlias, TypeVar

import attrs

from graphdef.testing.generator.draft import Draft, Drawn

MoveFunction: TypeAlias = Callable[[Draft], Drawn | Iterable[Drawn]]
AnyMove = TypeVar("AnyMove", bound=MoveFunction)

_FAMILIES = (
    *("elementwise", "reductions", "layout", "slicing", "layers", "pairs"),
    *("redundancies", "functions", "branches", "state", "lowering", "sizes", "blocks", "by_trait"),
)


@attrs.frozen
class Move:
    name: str
    function: MoveFunction
    weight: int
    named_ops: frozenset[str]
    find_ops: Callable[[], Iterable[str]] = tuple

    @property
    def ops(self) -> frozenset[str]:
        return self.named_ops.union(self.find_ops())


_moves: dict[str, Move] = {}


def spelled(ops: Iterable[str]) -> str:
    """The ops of a trait, in the form that `move` and `pick_op` take."""
    return " ".join(sorted(ops))


def move(weight: int, *ops: str, find_ops: Callable[[], Iterable[str]] = tuple) -> Callable[[AnyMove], AnyMove]:
    """Register a move, with how often to make it and the ops that it is about, separated by spaces.

    `find_ops` gives further ops, which may change as users register their own.
    """

    def register(function: AnyMove) -> AnyMove:
        name = f"{function.__module__}.{function.__name__}"
        _moves[name] = Move(name, function, weight, frozenset(" ".join(ops).split()), find_ops)
        return function

    return register


@functools.cache
def all_moves() -> tuple[Move, ...]:
    for family in _FAMILIES:
        importlib.import_module(f"graphdef.testing.generator.{family}")
    # The order must not depend on what was imported first, or a seed would not always give the same graph.
    return tuple(_moves[name] for name in sorted(_moves, key=lambda name: _FAMILIES.index(name.split(".")[-2])))


def move_named(name: str) -> Move:
    all_moves()
    return _moves[name]


@functools.lru_cache(maxsize=16)
def weighted_moves(ops: frozenset[str] | None) -> tuple[Move, ...]:
    """Each move that can use one of these ops, as many times as its weight."""
    useful = [entry for entry in all_moves() if ops is None or not entry.ops or entry.ops & ops]
    return tuple(entry for entry in useful for _ in range(entry.weight))
