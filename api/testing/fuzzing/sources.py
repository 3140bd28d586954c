"""Where the examples of a search come from: the generator, or mutations of given graphs."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import attrs
import numpy as np

from graphdef.ir.collector import collector_paused
from graphdef.testing.comparing.sides import Feeds
from graphdef.testing.fuzzing.faults import Fault, FaultKind
from graphdef.testing.fuzzing.subjects import Subject, Tally
from graphdef.testing.fuzzing.trials import Trial
from graphdef.testing.generator.choices import Choices
from graphdef.testing.generator.examples import Example, generate
from graphdef.testing.mutating.mutants import Mutant, mutate
from graphdef.testing.mutating.specimens import Specimen
from graphdef.testing.mutating.sweeps import PlannedMutation

_DRAWS = 5
_EXAMPLES_PER_QUESTION = 32
# Other feeds may make a wrong answer of what is a last bit on these.
_ROUNDS_TO_MAGNIFY = 10
_SHORTEST_ROUND = 50
_MOST_FINGERPRINTS = 5000
_LONGEST_FOCUS = 200
_MOST_DESCENDANTS = 60
_MOST_NODES_GAINED = 12


class Tried(NamedTuple):
    """What came of one example. `draw` says which of its candidates that was, and a `mutant` may become a parent."""

    fault: Fault | None
    tally: Tally
    draw: int = 0
    mutant: Specimen | None = None
    fingerprint: int | None = None


@attrs.frozen
class Source:
    """All that decides the examples. It can be sent to another process.

    The `originals` come first, as they are. After them, the `ancestors` and their `descendants` are mutated, and
    `generated_share` of the examples are generated from `ops` instead. While the `sweep` lasts, it has the first draw
    of every other example.
    """

    seed: int = 0
    ops: frozenset[str] | None = None
    generated_share: float = 1
    originals: tuple[Specimen, ...] = ()
    ancestors: tuple[Specimen, ...] = ()
    descendants: tuple[Specimen, ...] = ()
    sweep: tuple[PlannedMutation, ...] = ()
    focus: tuple[str, ...] = ()
    tried: frozenset[int] = frozenset()

    def candidates(self, index: int) -> Iterator[Example]:
        """The graphs for one example. One that the subject leaves alone tests nothing, so the next takes its place."""
        if index < len(self.originals):
            yield Mutant.of(self.originals[index])
            return
        is_generated = not self.ancestors or Choices.seeded(f"{self.seed}/{index}").chance(self.generated_share)
        for draw in range(_DRAWS):
            choose = Choices.seeded(f"{self.seed}/{index}/{draw}")
            if not draw and index % 2 and index // 2 < len(self.sweep):
                yield from filter(None, [self.sweep[index // 2].mutant(choose)])
            elif is_generated:
                yield generate(choose, self.ops, focus=self.focus if index % 2 else ())
            else:
                parents = self.descendants if self.descendants and choose.chance(0.4) else self.ancestors
                yield mutate(choose.pick(parents), choose, self.tried)

    @collector_paused()
    def try_example(self, subject: Subject, index: int) -> Tried:
        unsupported = 0
        for draw, example in enumerate(self.candidates(index)):
            fault, tally = subject.try_graph(example.graph, _feeds_of(example, index, _rounds(example, draw)))
            unsupported += tally.unsupported
            tally = attrs.evolve(tally, unsupported=unsupported)
            if not tally.changed:
                continue
            asks_solver = index < len(self.originals) or not index % _EXAMPLES_PER_QUESTION
            if fault is None and asks_solver and isinstance(subject, Trial):
                fault = subject.try_solver(example.graph)
            if not isinstance(example, Mutant):
                return Tried(fault, attrs.evolve(tally, moves=Counter(example.moves)), draw)
            if fault is None:
                parent = example.bare if example.moves and tally.compared else None
                return Tried(None, tally, draw, parent, example.fingerprint)
            if fault.kind is FaultKind.ROUNDING:
                fault = subject.try_graph(example.graph, _feeds_of(example, index, _ROUNDS_TO_MAGNIFY))[0] or fault
            if subject.is_sound(fault.case):
                return Tried(_in_fewest_settings(subject, example, index, fault), tally, draw)
        return Tried(None, Tally(1, unsupported=unsupported))

    def is_evidence(self, subject: Subject, index: int, draw: int) -> bool:
        example = next(example for at, example in enumerate(self.candidates(index)) if at == draw)
        return subject.is_exercised(example.graph, _feeds_of(example, index, _rounds(example, draw)))

    def next_round(self, done: int) -> int:
        """How many examples to try before they guide the next. Mutants repeat themselves sooner than generated ones."""
        return max(done // 4, _SHORTEST_ROUND // 2) if self.ancestors else max(done, _SHORTEST_ROUND)

    def guided(self, total: Tally, novel: Sequence[Specimen], fingerprints: Iterable[int | None]) -> Source:
        """It favours the moves that made the subject act, and breeds from the mutants on which it did something new."""
        moves = total.moves
        scale = min(1, _LONGEST_FOCUS / max(moves.total(), 1))
        focus = tuple(name for name in sorted(moves) for _ in range(math.ceil(scale * moves[name])))
        most = max((len(each.graph.nodes) for each in self.ancestors), default=0) + _MOST_NODES_GAINED
        descendants = (*self.descendants, *(each for each in novel if len(each.graph.nodes) <= most))
        # The originals may be large, and need not travel once they have been tried.
        originals = self.originals if total.examples < len(self.originals) else ()
        tried = self.tried.union(filter(None, fingerprints)) if len(self.tried) < _MOST_FINGERPRINTS else self.tried
        descendants = descendants[-_MOST_DESCENDANTS:]
        return attrs.evolve(self, originals=originals, descendants=descendants, focus=focus, tried=tried)


def _in_fewest_settings(subject: Subject, mutant: Mutant, index: int, fault: Fault) -> Fault:
    """Shrinking cannot take a loop of Switches apart, so it is left out where the fault does not need it."""
    for simpler in mutant.simpler():
        found, _ = subject.try_graph(simpler.graph, _feeds_of(simpler, index, _ROUNDS_TO_MAGNIFY))
        if found and found.kind is fault.kind and subject.is_sound(found.case):
            return found
    return fault


def _rounds(example: Example, draw: int) -> int:
    """The more seldom the subject acts on a generated graph, the more feeds each such graph is worth."""
    return 1 if isinstance(example, Mutant) else 1 + draw


def _feeds_of(example: Example, index: int, rounds: int) -> Iterator[Feeds]:
    yield example.feeds
    rng = np.random.default_rng(index)
    for _ in range(rounds):
        yield from example.more_feeds(rng)
