"""What the examples of a check have reached."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import attrs

from graphdef.ir.dtypes import DType
from graphdef.ir.graph import Graph
from graphdef.ir.node import Node

_PLAIN = (bool, int, float, bytes)
_MOST_SHOWN_VALUES, _MOST_SHOWN_LINES = 8, 12


@attrs.frozen
class Coverage:
    """`firings` is by rule or pass. `dtypes` counts examples. `attributes` holds an op, a name and a value."""

    firings: Counter[str] = attrs.Factory(Counter)
    dtypes: Counter[str] = attrs.Factory(Counter)
    ops: frozenset[str] = frozenset()
    attributes: frozenset[tuple[str, str, Any]] = frozenset()

    @classmethod
    def of(cls, graph: Graph, nodes: Iterable[Node], firings: Mapping[str, int]) -> Coverage:
        """For one example, in which these nodes of the graph or of its functions were put to the test."""
        dtypes, ops, attributes = set(), set(), set()
        for node in nodes:
            if node.op in ("Const", "Placeholder") or node.op in graph.functions:
                continue
            ops.add(node.op)
            for name, value in graph.attrs_of(node).items():
                # Most other types are those of axes and indices.
                if type(value) is DType and name in ("T", "dtype", "SrcT", "DstT", "Tparams"):
                    dtypes.add(value.name)
                elif name[:1] != "_" and _is_plain(value):
                    attributes.add((node.op, name, value))
        return cls(Counter(firings), Counter(dtypes), frozenset(ops), frozenset(attributes))

    def __add__(self, other: Coverage) -> Coverage:
        if not (other.firings or other.ops):
            return self
        return Coverage(
            self.firings + other.firings,
            self.dtypes + other.dtypes,
            self.ops | other.ops,
            self.attributes if other.attributes <= self.attributes else self.attributes | other.attributes,
        )

    def adds_to(self, known: Coverage) -> bool:
        names = self.firings.keys() <= known.firings.keys() and self.dtypes.keys() <= known.dtypes.keys()
        return not (names and self.ops <= known.ops and self.attributes <= known.attributes)

    def values_by_attribute(self) -> dict[str, list[Any]]:
        found: dict[str, list[Any]] = {}
        for op, name, value in sorted(self.attributes):
            found.setdefault(f"{op}.{name}", []).append(
                value.decode(errors="replace") if type(value) is bytes else value
            )
        return found

    def lines(self) -> Iterator[str]:
        """The attributes that had several values come first."""
        if self.dtypes:
            yield f"  dtypes: {', '.join(f'{name} {count:,}' for name, count in sorted(self.dtypes.items()))}"
        rows = sorted(self.values_by_attribute().items(), key=lambda row: len(row[1]) == 1)
        for name, values in rows[:_MOST_SHOWN_LINES]:
            shown = [f"{value:.6g}" if type(value) is float else f"{value!r:.40}" for value in values]
            more = f" and {len(shown) - _MOST_SHOWN_VALUES:,} more" * (len(shown) > _MOST_SHOWN_VALUES)
            yield f"  {name}: {'only ' * (len(shown) == 1)}{', '.join(shown[:_MOST_SHOWN_VALUES])}{more}"
        if len(rows) > _MOST_SHOWN_LINES:
            yield f"  and {len(rows) - _MOST_SHOWN_LINES:,} more attributes"


def _is_plain(value: Any) -> bool:
    return all(type(item) in _PLAIN for item in value) if type(value) is tuple else type(value) in _PLAIN


def changed_nodes(before: Graph, after: Graph) -> Iterator[Node]:
    """The nodes of the first graph, and of its functions, that the second lacks or has in another form."""
    yield from (node for node in before.node_list if after.nodes.get(node.name) != node)
    for name, function in before.functions.items() if before.library is not after.library else ():
        other = after.functions.get(name)
        yield from (node for node in function.node_list if other is None or other.nodes.get(node.name) != node)
