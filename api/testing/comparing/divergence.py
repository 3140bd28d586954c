"""Tracing a difference back to where it starts."""

from collections.abc import Mapping
from typing import Any

from graphdef.ir.refs import producer
from graphdef.testing.comparing.closeness import BITS, Tolerance, difference
from graphdef.testing.comparing.sides import Feeds, Side

# A gross difference is traced with a loose tolerance, which rounding on the way does not exceed.
_TOLERANCES = (Tolerance(50, signed_zeros=False), Tolerance(1, signed_zeros=False), Tolerance(1), BITS)


def first_divergence(before: Side, after: Side, feeds: Feeds, fetch: str) -> tuple[str, str] | None:
    """The first node, of those that both graphs have, whose difference reaches this output; and what to say of it."""
    old, new = before.watch(feeds), after.watch(feeds)
    graph, end = before.graph, producer(before.graph.fetch_ref(fetch))
    tolerance = next((each for each in _TOLERANCES if _change(old, new, end, each)), None)
    if tolerance is None:
        return None
    # A pass may give a name to another value, which is harmless if the two agree again further on.
    changes: dict[str, str | None] = {}
    pending = [end]
    while pending:
        name = pending.pop()
        if name in old and name not in changes:
            changes[name] = _change(old, new, name, tolerance)
            if changes[name] or name not in new:
                pending += map(producer, graph.nodes[name].inputs)
    name = next(name for name in old if changes.get(name))
    node = graph.nodes[name]
    readers = [reader for reader in graph.consumers[name] if changes.get(reader.name) and node.op == "Const"]
    read_by = f", which {readers[0].name!r:.200} reads" if readers else ""
    return name, f"The first node that diverges is {name!r:.200} ({node.op:.200}){read_by}: it {changes[name]}."


def _change(old: Mapping[str, list[Any]], new: Mapping[str, list[Any]], name: str, tolerance: Tolerance) -> str | None:
    pairs = zip(old.get(name, ()), new.get(name, ()), strict=False)
    return next(filter(None, (difference(first, second, tolerance) for first, second in pairs)), None)
