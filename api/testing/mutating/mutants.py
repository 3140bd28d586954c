"""A specimen after a few mutations and in a setting, with the feeds to try it on."""

from __future__ import annotations

import zlib
from collections.abc import Container, Iterable, Iterator, Sequence
from itertools import combinations

import attrs
import numpy as np

from graphdef.ir.dtypes import Array, DType
from graphdef.ir.ops.traits import ENTERS, WHILES
from graphdef.ir.refs import producer
from graphdef.ir.tensor import Tensor
from graphdef.testing.feeds.values import Flavour, all_nodes, draw_array
from graphdef.testing.generator.choices import Choices
from graphdef.testing.generator.draft import Wish
from graphdef.testing.generator.examples import Example, Input
from graphdef.testing.mutating.offspring import edited, mutated
from graphdef.testing.mutating.specimens import Specimen
from graphdef.testing.mutating.table import Mutation, weighted_mutations

_MUTATIONS = (1, 1, 1, 1, 1, 2, 2, 2, 3)
_FURTHER_MUTATIONS = 3
_FEW_VALUES = 8
_SETTINGS = (0, 0, 0, 0, 0, 0, 1, 1, 1, 2)


@attrs.frozen
class Mutant(Example):
    """`bare` is what the `settings` were applied to, each with its seed. `moves` names them and the mutations."""

    bare: Specimen
    steady: frozenset[str]
    settings: tuple[tuple[Mutation, str], ...]

    @classmethod
    def of(cls, bare: Specimen, moves: Sequence[str] = (), settings: Sequence[tuple[Mutation, str]] = ()) -> Mutant:
        specimen, applied = bare, []
        for entry, seed in settings:
            if placed := edited(specimen, entry.edit, Choices.seeded(seed), mends=False):
                specimen = placed
                applied.append((entry, seed))
        graph, inputs = specimen.graph, {}
        for ref, value in specimen.feeds.items():
            node = graph.nodes[producer(ref)]
            dims = graph.placeholder_dims(node) if node.op == "Placeholder" and ref not in specimen.steady else ()
            unknown = tuple(
                axis for axis, size in enumerate([None] * value.ndim if dims is None else dims) if size is None
            )
            inputs[ref] = Input(Wish(graph.dtype_of(ref) or DType.of(value.dtype), value.shape), value, unknown)
        # An inner input, like the state of a loop, has one shape that the other inputs must go on fitting.
        can_resize = all(graph.nodes[producer(ref)].op == "Placeholder" for ref in inputs)
        can_resize &= not any(node.op in WHILES or node.op in ENTERS for node in graph.node_list)
        names = frozenset([*moves, *(entry.name for entry, _ in applied)])
        return cls(graph, inputs, can_resize, names, bare, specimen.steady, tuple(applied))

    @property
    def fingerprint(self) -> int:
        return fingerprint(self.bare, (entry for entry, _ in self.settings))

    def more_feeds(self, rng: np.random.Generator) -> Iterator[dict[str, Array]]:
        """Indices and sizes keep their values, in another order. Floats are also tried far from zero."""
        steady = {name: entry.first for name, entry in self.inputs.items() if name in self.steady}
        for feeds in super().more_feeds(rng) if len(steady) < len(self.inputs) else ():
            yield feeds | steady
        floats = {name: entry.wish for name, entry in self.inputs.items() if entry.wish.dtype.is_floating}
        scale, offset = ((1, 300), (1, -300), (40, 0), (40, 0), (0.003, 0), (1, 0))[rng.integers(6)]
        feeds = self.feeds | {name: _shuffled(rng, value) for name, value in steady.items() if rng.random() < 0.5}
        for name, wish in floats.items():
            plain = draw_array(rng, DType.float64, wish.shape, Flavour.PLAIN)
            feeds[name] = np.asarray(plain * scale + offset).astype(wish.dtype.numpy)
        if floats or steady:
            yield feeds

    def simpler(self) -> Iterator[Example]:
        """The same in fewer settings."""
        for count in range(len(self.settings)):
            for settings in combinations(self.settings, count):
                yield Mutant.of(self.bare, (), settings)


def fingerprint(specimen: Specimen, settings: Iterable[Mutation]) -> int:
    """Mutants that differ only in the values of their weights share it. Unlike `hash`, it is one in all processes."""

    def outline(value: object) -> object:
        if isinstance(value, Tensor):
            return value.array.tolist() if value.size <= _FEW_VALUES else value.array.shape
        return value

    graph = specimen.graph
    nodes = [(n.op, n.inputs, [(name, outline(v)) for name, v in sorted(n.attrs.items())]) for n in all_nodes(graph)]
    return zlib.crc32(repr((nodes, list(graph.outputs), sorted(entry.name for entry in settings))).encode())


def _shuffled(rng: np.random.Generator, value: Array) -> Array:
    """Some indices are repeated, and some are left out."""
    return value[rng.integers(len(value), size=len(value))] if value.ndim and len(value) else value


def mutate(parent: Specimen, choose: Choices, tried: Container[int] = ()) -> Mutant:
    """A new graph that is valid, and much like its parent. One whose fingerprint was `tried` is mutated further."""
    settings = {
        entry.stage: entry
        for entry in (choose.pick(weighted_mutations(settings=True)) for _ in range(choose.pick(_SETTINGS)))
    }
    specimen, moves, count = parent, [], choose.pick(_MUTATIONS) - (bool(settings) and choose.chance(0.6))
    for step in range(count + _FURTHER_MUTATIONS):
        if step >= count and fingerprint(specimen, settings.values()) not in tried:
            break
        if found := mutated(specimen, weighted_mutations(settings=False), choose):
            specimen = found[0]
            moves.append(found[1])
    return Mutant.of(specimen, moves, [(settings[stage], str(choose.below(2**32))) for stage in sorted(settings)])
