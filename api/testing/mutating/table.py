"""The tables of mutations and of settings."""

import functools
import importlib
from collections.abc import Callable
from typing import NamedTuple, TypeAlias

from graphdef.testing.mutating.workbench import Workbench

Edit: TypeAlias = Callable[[Workbench], None]

_FAMILIES = ("attributes", "constants", "dtypes", "sizes", "wiring", "siblings", "bodies", "surroundings", "wrapping")


class Mutation(NamedTuple):
    """A `stage` of 0 is mended and inherited. The later ones are settings, and are applied in that order."""

    name: str
    edit: Edit
    weight: int
    stage: int
    is_swept: bool


_mutations: dict[str, Mutation] = {}


def mutation(weight: int, stage: int = 0, *, swept: bool = False) -> Callable[[Edit], Edit]:
    """Register an edit, with how often to make it. It raises Unsuitable if the graph has no place for it.

    One that is `swept` is also made once for every answer to its first two calls of `Workbench.each`.
    """

    def register(edit: Edit) -> Edit:
        _mutations[edit.__name__] = Mutation(edit.__name__, edit, weight, stage, swept)
        return edit

    return register


@functools.cache
def weighted_mutations(*, settings: bool) -> tuple[Mutation, ...]:
    """Each as many times as its weight, in an order that does not depend on what was imported first."""
    for family in _FAMILIES:
        importlib.import_module(f"graphdef.testing.mutating.{family}")
    chosen = [_mutations[name] for name in sorted(_mutations) if bool(_mutations[name].stage) == settings]
    return tuple(entry for entry in chosen for _ in range(entry.weight))
