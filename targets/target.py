"""A target: the table of what another program loads from a GraphDef, and the rules that get a graph there."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import TypeAlias

import attrs

from graphdef.ir.attributes import Attrs
from graphdef.ir.dtypes import Array
from graphdef.ir.frozen import FrozenDict
from graphdef.ir.graph import Graph
from graphdef.ir.node import Node
from graphdef.ir.refs import Ref, producer
from graphdef.ir.shape import Dims
from graphdef.ir.validation import Problem
from graphdef.passes.registry import Pass
from graphdef.passes.rewriting import Rule
from graphdef.passes.shapes import Fact


@attrs.frozen
class Site:
    """A node in its graph or function body, as a target's condition sees it."""

    node: Node
    graph: Graph
    _facts: Mapping[str, Fact]

    @property
    def attrs(self) -> Attrs:
        """The node's attributes, with defaults for those that it omits."""
        return self.graph.attrs_of(self.node)

    def shape(self, ref: Ref) -> Dims | None:
        """The shape of a tensor, with None for an unknown size, or None for an unknown rank."""
        fact = self._facts.get(ref)
        return None if fact is None else fact.shape

    def value(self, ref: Ref) -> Array | None:
        """The value of a tensor that a `Const` node gives, or None for any other."""
        source = self.graph.nodes.get(producer(ref))
        return source.attrs["value"].array if source is not None and source.op == "Const" else None


# Says why the target cannot take a node, or gives None if it can.
Condition: TypeAlias = Callable[[Site], str | None]


def _to_table(ops: Mapping[str, Condition | None] | Iterable[str]) -> FrozenDict[str, Condition | None]:
    return FrozenDict(ops if isinstance(ops, Mapping) else dict.fromkeys([ops] if isinstance(ops, str) else ops))


def _to_rules(rules: Iterable[Rule]) -> tuple[Rule, ...]:
    return tuple(rules)


def _unchanged(graph: Graph) -> Graph:
    return graph


def _no_problems(graph: Graph) -> Iterator[Problem]:
    return iter(())


@attrs.frozen(eq=False, repr=False)
class Target:
    """What a program loads. `ops` lists its ops, or maps each to None or to a condition on its nodes.

    Lowering runs the pass `prepare`, then `rules` on the nodes, and last the pass `finish`, which writes constants and
    attributes as the program wants them. `inspect` gives the problems that are not those of one op.
    """

    name: str
    ops: FrozenDict[str, Condition | None] = attrs.field(converter=_to_table)
    rules: tuple[Rule, ...] = attrs.field(default=(), converter=_to_rules)
    prepare: Pass = _unchanged
    finish: Pass = _unchanged
    inspect: Callable[[Graph], Iterable[Problem]] = _no_problems

    def extended(
        self, name: str, ops: Mapping[str, Condition | None] | Iterable[str] = (), rules: Iterable[Rule] = ()
    ) -> Target:
        """A target with further ops, and with further rules that are tried first."""
        return attrs.evolve(self, name=name, ops={**self.ops, **_to_table(ops)}, rules=(*rules, *self.rules))

    def __repr__(self) -> str:
        return f"<Target {self.name!r}: {len(self.ops):,} ops>"
