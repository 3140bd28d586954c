"""What a search needs of the thing that it checks, such as a pass, and what it hears back."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from typing import Protocol

import attrs

from graphdef.ir.graph import Graph
from graphdef.testing.comparing.sides import Feeds
from graphdef.testing.fuzzing.causes import Patience
from graphdef.testing.fuzzing.coverage import Coverage
from graphdef.testing.fuzzing.faults import Fault
from graphdef.testing.fuzzing.isolation import Isolation
from graphdef.testing.mutating.specimens import Specimen
from graphdef.testing.shrinking.cases import Case


@attrs.frozen
class Tally:
    """How many examples were tried, how many of them the subject acted on, and how many of those could be compared.

    `is_exercised` says that in one of them at least, the results depended on what it did. `moves` counts the moves of
    the generator that went into those that it acted on. `unsupported` counts the graphs that a runtime declined.
    """

    examples: int = 0
    changed: int = 0
    compared: int = 0
    is_exercised: bool = False
    moves: Counter[str] = attrs.Factory(Counter)
    coverage: Coverage = attrs.Factory(Coverage)
    unsupported: int = 0

    def __add__(self, other: Tally) -> Tally:
        return Tally(
            self.examples + other.examples,
            self.changed + other.changed,
            self.compared + other.compared,
            self.is_exercised or other.is_exercised,
            self.moves + other.moves if other.moves else self.moves,
            self.coverage + other.coverage,
            self.unsupported + other.unsupported,
        )


class Subject(Protocol):
    """It can be sent to another process. Only `is_sound` and `stages` are sure not to run what is being checked."""

    @property
    def name(self) -> str: ...

    @property
    def isolation(self) -> Isolation | None: ...

    @property
    def shrink_attempts(self) -> int: ...

    def try_graph(self, graph: Graph, many_feeds: Iterable[Feeds]) -> tuple[Fault | None, Tally]:
        """The tally is of one example."""

    def is_exercised(self, graph: Graph, many_feeds: Iterable[Feeds]) -> bool:
        """Whether agreeing on these feeds is evidence. It is asked until it is once true."""

    def acts_on(self, graph: Graph) -> Collection[str]:
        """The names of the nodes, in functions too, that it does something with or fails on."""

    def seeds(self, seed: int, given: Sequence[Graph]) -> Iterable[Specimen]:
        """Examples that it knows of by itself, as a rule does by its pattern, for what the given ones leave out."""

    def is_sound(self, case: Case) -> bool:
        """Whether it must get this case right."""

    def diagnose(self, fault: Fault, patience: Patience) -> tuple[Subject, Fault]:
        """The part of it that is to blame, and the fault shrunk."""

    def stages(self) -> Sequence[Subject]:
        """Ever longer beginnings of it, to find the one that kills its process."""
