"""Whole graphs, with an interface and feeds."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

import attrs
import numpy as np

from graphdef.ir.analysis.reachability import without_dead_nodes, without_unused_functions
from graphdef.ir.builder import Builder
from graphdef.ir.dtypes import Array, DType
from graphdef.ir.errors import GraphError, did_you_mean
from graphdef.ir.graph import Graph
from graphdef.ir.refs import producer
from graphdef.testing.feeds.values import Flavour, constants_of, draw_array
from graphdef.testing.generator.choices import Choices
from graphdef.testing.generator.draft import Draft, Drawn, Shared, Sizes, Wish
from graphdef.testing.generator.moves import all_moves, move_named, weighted_moves

_ATTEMPTS_PER_MOVE = 60
_LOOSE_SIZES = tuple(map(frozenset, ((), (), (3,), (2,), (2, 3), (2, 3))))
_ALWAYS_ALLOWED = frozenset({"Const", "Placeholder"})


@attrs.frozen
class Input:
    """What may be fed to one input. `is_optional` marks a PlaceholderWithDefault."""

    wish: Wish
    first: Array
    unknown_axes: tuple[int, ...] = ()
    is_optional: bool = False


@attrs.frozen
class Example:
    """A graph, and how to feed it. The graph runs on `feeds`; it may refuse some of `more_feeds`."""

    graph: Graph
    inputs: dict[str, Input]
    can_resize: bool
    moves: frozenset[str]

    @property
    def feeds(self) -> dict[str, Array]:
        return {name: entry.first for name, entry in self.inputs.items()}

    def more_feeds(self, rng: np.random.Generator) -> Iterator[dict[str, Array]]:
        """Hard values, and then other sizes for the unknown dimensions."""
        if not self.inputs:
            return
        yield self._feeds(rng, Flavour.SPECIAL)
        yield self._feeds(rng, Flavour.TIES)
        yield self._feeds(rng, Flavour.EXTREME)
        last = (Flavour.ECHO, Flavour.WIDE, Flavour.POSITIVE)[rng.integers(3)]
        yield self._feeds(rng, last, echoes=constants_of(self.graph) if last is Flavour.ECHO else None)
        if self.can_resize and any(entry.unknown_axes for entry in self.inputs.values()):
            yield self._feeds(rng, Flavour.PLAIN, self._shapes_with_ones(rng))
            yield self._feeds(rng, Flavour.PLAIN, self._shapes_resized(rng))
            yield self._feeds(rng, Flavour.PLAIN, self._shapes_emptied(rng))

    def redrawn(self, rng: np.random.Generator, feeds: Mapping[str, Array]) -> dict[str, Array]:
        """Other plain values of the same shapes."""
        return self._feeds(rng, Flavour.PLAIN, {name: value.shape for name, value in feeds.items()})

    def _shapes_with_ones(self, rng: np.random.Generator) -> dict[str, Sizes]:
        """Unknown sizes become 1, all of them or each by itself, which broadcasting allows."""
        share = 1 if rng.random() < 0.5 else 0.5
        return {
            name: tuple(
                1 if axis in entry.unknown_axes and rng.random() < share else size
                for axis, size in enumerate(entry.wish.shape)
            )
            for name, entry in self.inputs.items()
        }

    def _shapes_resized(self, rng: np.random.Generator) -> dict[str, Sizes]:
        """Unknown sizes that were equal change together, as the graph may need them to stay so."""
        new = rng.choice((0, 2, 3, 4, 5, 6), 8).tolist()
        return self._shapes_by(lambda size: new[size % 8])

    def _shapes_emptied(self, rng: np.random.Generator) -> dict[str, Sizes]:
        """One of the unknown sizes becomes 0 wherever it stands, as in an empty batch."""
        unknown = sorted({entry.wish.shape[axis] for entry in self.inputs.values() for axis in entry.unknown_axes})
        emptied = unknown[rng.integers(len(unknown))]
        return self._shapes_by(lambda size: 0 if size == emptied else size)

    def _shapes_by(self, change: Callable[[int], int]) -> dict[str, Sizes]:
        return {
            name: tuple(
                change(size) if axis in entry.unknown_axes else size for axis, size in enumerate(entry.wish.shape)
            )
            for name, entry in self.inputs.items()
        }

    def _feeds(
        self,
        rng: np.random.Generator,
        flavour: Flavour,
        shapes: dict[str, Sizes] | None = None,
        echoes: Array | None = None,
    ) -> dict[str, Array]:
        return {
            name: _drawn(rng, attrs.evolve(entry.wish, shape=shapes[name]) if shapes else entry.wish, flavour, echoes)
            for name, entry in self.inputs.items()
            if not (entry.is_optional and flavour is Flavour.TIES)
        }


def _drawn(rng: np.random.Generator, wish: Wish, flavour: Flavour, echoes: Array | None = None) -> Array:
    if wish.bound is None:
        return draw_array(rng, wish.dtype, wish.shape, flavour, echoes)
    return np.asarray(rng.integers(wish.bound, size=wish.shape), wish.dtype.numpy)


def generated_ops() -> frozenset[str]:
    """Every op that a generated graph may hold."""
    return _ALWAYS_ALLOWED.union({"PlaceholderWithDefault"}, *(entry.ops for entry in all_moves()))


def checked_ops(ops: Iterable[str] | None) -> frozenset[str] | None:
    """A user's choice of ops, as `generate` takes it."""
    if ops is None:
        return None
    chosen = frozenset([ops] if isinstance(ops, str) else ops)
    for op in sorted(chosen - generated_ops()):
        raise GraphError(f"graphs with the op {op!r} cannot be generated.{did_you_mean(op, generated_ops())}")
    return chosen | _ALWAYS_ALLOWED


def generate(
    choose: Choices, ops: frozenset[str] | None = None, most_moves: int = 5, focus: Sequence[str] = ()
) -> Example:
    """A new graph. About half of its moves are taken from `focus`, if that names any."""
    with np.errstate(all="ignore"):
        return _Author(choose, ops, focus).write(choose.between(min(2, most_moves), most_moves))


class _Author:
    """Makes the main graph: its inputs while it grows, and then its outputs."""

    def __init__(self, choose: Choices, ops: frozenset[str] | None, focus: Sequence[str]) -> None:
        rng = np.random.default_rng(choose.below(2**32))
        self.choose, self.build, self.options, self.focus = choose, Builder(), weighted_moves(ops), focus
        self.shared = Shared(choose, rng, ops, choose.pick(_LOOSE_SIZES), self._make_a_move)
        self.draft = Draft(self.shared, self.build, self._new_input)
        self.inputs: dict[str, Input] = {}
        self.moves: set[str] = set()

    def _make_a_move(self, draft: Draft) -> list[Drawn]:
        choose = self.choose
        for _ in range(_ATTEMPTS_PER_MOVE if draft.is_main else 4):
            move = (
                move_named(choose.pick(self.focus)) if self.focus and choose.chance(0.6) else choose.pick(self.options)
            )
            if results := draft.attempt(move.function):
                self.moves.add(move.name)
                return results
        return []

    def write(self, moves: int) -> Example:
        results = self.draft.grow(moves) or [self._new_input(Wish(DType.float32, ()))]
        outputs = self._outputs(results)
        graph = without_unused_functions(without_dead_nodes(self.build.graph([], outputs, self.draft.init)))
        inputs = {name: entry for name, entry in self.inputs.items() if name in graph.nodes}
        inner = self._inner_input(graph) if self.choose.chance(0.15) else {}
        if self.choose.chance(0.15):
            graph = graph.replace(node_list=self.choose.shuffled(graph.node_list))
        # An inner input has one shape, which must agree with what would have computed it.
        return Example(graph.with_io([*inputs, *inner]), inputs | inner, not inner, frozenset(self.moves))

    def _new_input(self, wish: Wish) -> Drawn:
        choose, rng = self.choose, self.shared.rng
        first = _drawn(rng, wish, Flavour.PLAIN)
        unknown = tuple(axis for axis, size in enumerate(wish.shape) if size in self.shared.loose)
        if choose.chance(0.12):
            unknown = tuple(range(len(wish.shape)))
        dims = [None if axis in unknown else size for axis, size in enumerate(wish.shape)]
        is_optional = self.draft.allows("PlaceholderWithDefault") and choose.chance(0.05)
        if is_optional:
            default = self.build.const(_drawn(rng, wish, Flavour.PLAIN), wish.dtype)
            name = self.build.op("PlaceholderWithDefault", default, shape=dims, name="x")
        else:
            name = self.build.placeholder("x", wish.dtype, None if choose.chance(0.05) else dims)
        self.inputs[name] = Input(wish, first, unknown, is_optional)
        value = Drawn(name, first, wish.dtype)
        if wish.bound is None:
            self.draft.values.append(value)
        return value

    def _outputs(self, results: list[Drawn]) -> list[str]:
        """Each result that nothing reads, and some that something does. Passes spare an output, so most are copies."""
        choose, draft = self.choose, self.draft
        needed = without_dead_nodes(self.build.graph([], [*(value.ref for value in results), *draft.effects]))
        read = {ref for node in needed.node_list for ref in node.inputs}
        wanted = [value.ref for value in results if value.ref not in read or choose.chance(0.5)]
        can_copy = draft.allows("Identity")
        outputs = [
            self.build.op("Identity", ref, name="out") if can_copy and choose.chance(0.85) else ref
            for ref in dict.fromkeys(wanted or [results[-1].ref])
        ]
        if choose.chance(0.3):
            inner = [value.ref for step in draft.steps if step.inputs for value in step.outputs if value.ref in read]
            outputs += choose.subset(inner, 0.4)
        return [*outputs, *draft.effects]

    def _inner_input(self, graph: Graph) -> dict[str, Input]:
        """A computed tensor or a constant that is fed all the same."""
        read = {ref for node in graph.node_list for ref in node.inputs}
        candidates = [
            value
            for step in self.draft.steps
            for value in step.outputs
            if value.ref in read and producer(value.ref) not in graph.interface_nodes and value.dtype.is_floating
        ]
        if not candidates:
            return {}
        value = self.choose.pick(candidates)
        return {value.ref: Input(Wish(value.dtype, value.shape), value.array)}
