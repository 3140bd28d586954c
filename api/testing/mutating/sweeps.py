"""Making each simple mutation once. Chance alone often leaves one out of some hundred examples."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from graphdef.ir.errors import GraphError
from graphdef.testing.generator.choices import Choices
from graphdef.testing.generator.draft import Unsuitable
from graphdef.testing.mutating.mutants import Mutant
from graphdef.testing.mutating.offspring import edited
from graphdef.testing.mutating.specimens import Specimen
from graphdef.testing.mutating.table import Mutation, weighted_mutations
from graphdef.testing.mutating.workbench import Workbench

_MOST_NODES = 100
_NEED_EQUAL_SIZES = ("attribute", "broadcast")


class PlannedMutation(NamedTuple):
    """`script` answers the first calls of `Workbench.each`."""

    parent: Specimen
    mutation: Mutation
    script: tuple[int, ...]

    def mutant(self, choose: Choices) -> Mutant | None:
        is_setting = bool(self.mutation.stage)
        child = edited(self.parent, self.mutation.edit, choose, mends=not is_setting, script=self.script)
        # Without moves, it does not become a parent.
        return Mutant.of(child, [] if is_setting else [self.mutation.name]) if child else None


def sweep(parents: Sequence[Specimen], cubes: Sequence[Specimen], seed: int) -> list[PlannedMutation]:
    """In a random order. `cubes` are the parents with equal sizes."""
    mutations = dict.fromkeys(weighted_mutations(settings=False) + weighted_mutations(settings=True))
    pairs = [(parent, entry) for parent in parents for entry in mutations if entry.is_swept]
    pairs += [(cube, e) for cube in cubes if cube not in parents for e in mutations if e.name in _NEED_EQUAL_SIZES]
    pairs = [(parent, entry) for parent, entry in pairs if len(parent.graph.nodes) <= _MOST_NODES]
    return Choices.seeded(f"{seed}/sweep").shuffled(planned for pair in pairs for planned in _planned(*pair))


def _planned(parent: Specimen, mutation: Mutation) -> Iterator[PlannedMutation]:
    def options_after(*script: int) -> range:
        bench = Workbench(parent, Choices(lambda _: 0), (*script, 0))
        with suppress(Unsuitable, GraphError), np.errstate(all="ignore"):
            mutation.edit(bench)
        return range(sum(bench.widths[len(script) :]))

    for first in options_after():
        yield from (PlannedMutation(parent, mutation, (first, second)) for second in options_after(first) or [0])
