"""What a user gives a search to start from, and the specimens that are made of it."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from typing import TypeAlias

import attrs

from graphdef.ir.errors import GraphError
from graphdef.ir.graph import Graph, require_graph
from graphdef.ir.validation import validate
from graphdef.testing.comparing.sides import Feeds
from graphdef.testing.feeds.values import all_nodes
from graphdef.testing.fuzzing.sources import Source
from graphdef.testing.fuzzing.subjects import Subject
from graphdef.testing.generator.examples import checked_ops
from graphdef.testing.mutating.regions import is_small, miniature, regions, with_equal_sizes
from graphdef.testing.mutating.specimens import Specimen
from graphdef.testing.mutating.sweeps import sweep

Graphs: TypeAlias = Graph | Iterable[Graph | tuple[Graph, Feeds]]

_GENERATED_BESIDE_PATTERNS = 0.25


@attrs.frozen
class Origins:
    seed: int = 0
    ops: frozenset[str] | None = None
    graphs: tuple[tuple[Graph, Feeds], ...] = ()

    @classmethod
    def of(cls, seed: int, ops: Iterable[str] | None, graphs: Graphs | None) -> Origins:
        if graphs is None:
            return cls(seed, checked_ops(ops))
        if ops is not None:
            raise GraphError("`ops` narrows the generated graphs, and none is generated when examples are given")
        given = [graphs] if isinstance(graphs, Graph | str) else graphs
        pairs = tuple(each if isinstance(each, tuple) else (each, {}) for each in given)
        if not pairs:
            raise GraphError("the list of example graphs is empty")
        for number, (graph, _) in enumerate(pairs, 1):
            require_graph(graph)
            for problem in validate(graph):
                raise GraphError(f"example graph {number} is not valid: {problem}")
        return cls(seed, None, pairs)

    def source_for(self, subject: Subject | None) -> Source:
        """A large graph is cut down to the regions on which the subject acts. Without one, any regions will do."""
        acts_on = subject.acts_on if subject else _every_node
        parts: list[Specimen] = []
        wholes: list[Specimen] = []
        for number, (graph, feeds) in enumerate(self.graphs, 1):
            try:
                whole = Specimen.of(graph, feeds)
            except GraphError as error:
                whole, problem = None, error
            is_large = not (whole and is_small(whole.graph))
            # A mutant of a large graph is slow, so one that the subject leaves alone is cut up all the same.
            found = regions(graph, whole, acts_on if acts_on(graph) else _every_node) if is_large else []
            if not (found or whole):
                raise GraphError(f"example graph {number} does not run, and may need feeds: {problem}")
            parts += found or filter(None, [whole])
            wholes += [whole] if found and whole else []
        small = [miniature(part, acts_on) for part in parts]
        # Faults are found and shrunk soonest in small graphs.
        originals = tuple(dict.fromkeys([*small, *parts, *wholes]))
        seeds = tuple(subject.seeds(self.seed, [each.graph for each in small])) if subject and not self.ops else ()
        share = 0 if self.graphs else _GENERATED_BESIDE_PATTERNS
        parents = [*small, *seeds]
        cubes = [with_equal_sizes(parent, acts_on) for parent in parents]
        planned = tuple(sweep(parents, cubes, self.seed))
        return Source(self.seed, self.ops, share, (*seeds, *originals), (*parents, *parents, *cubes), sweep=planned)


def _every_node(graph: Graph) -> Collection[str]:
    return {node.name for node in all_nodes(graph)}
