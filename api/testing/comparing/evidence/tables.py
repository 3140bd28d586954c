"""The keys on which the lookup tables of two graphs disagree."""

from collections.abc import Hashable, Sequence
from typing import Any

from graphdef.interp.kernels.tables import StaticTable
from graphdef.testing.comparing.evidence.tape import NodeRun

_MISSING = object()


def table_of(execution: NodeRun) -> StaticTable | None:
    """The read-only table that the node fills or reads. One that can change is compared as variables are."""
    handle = execution.inputs[0] if execution.inputs and "Table" in execution.node.op else None
    item = handle.item() if handle is not None and handle.dtype == object and handle.size == 1 else None
    return item if isinstance(item, StaticTable) else None


def disputed_keys(own: Sequence[NodeRun], other: Sequence[NodeRun]) -> dict[int, set[Any]]:
    """By the `id` of each table that the other graph lacks: the keys at which the likest one departs from it."""
    ours, theirs = ({id(table): table.entries for table in map(table_of, run) if table} for run in (own, other))
    return {
        key: min((_departures(entries, others) for others in [{}, *theirs.values()]), key=len)
        for key, entries in ours.items()
        if entries not in theirs.values()
    }


def _departures(first: dict[Hashable, Any], second: dict[Hashable, Any]) -> set[Any]:
    return {key for key in first.keys() | second.keys() if first.get(key, _MISSING) != second.get(key, _MISSING)}
