"""What the runs so far have shown of the differences between two graphs, and what they have not."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from graphdef.ir.dtypes import Array
from graphdef.ir.errors import GraphError
from graphdef.ir.node import Node
from graphdef.ir.ops.traits import GATHERS
from graphdef.testing.comparing.evidence.changes import ChangedNode, Differences, Twin, describe
from graphdef.testing.comparing.evidence.matching import NumberedBody
from graphdef.testing.comparing.evidence.plain import plain_side
from graphdef.testing.comparing.evidence.tables import disputed_keys, table_of
from graphdef.testing.comparing.evidence.tape import NodeRun, Tape
from graphdef.testing.comparing.evidence.tracing import Trace
from graphdef.testing.comparing.interface import needed_inputs
from graphdef.testing.comparing.judge import is_incidental
from graphdef.testing.comparing.probes import DrawRecorder, DrawReplayer
from graphdef.testing.comparing.sides import Feeds, Side

_MOST_NAMED = 6


class Evidence:
    """Tells whether what differs between two graphs was exercised. It does not tell whether they agree.

    Call `observe(feeds)` with feeds on which a `Judge` found no difference, until `is_complete`. Making one costs about
    as much as optimising both graphs, and each observation as much as a first run of both, or nothing once it is
    complete. `fed` names tensors that will be fed though they are not among the graphs' inputs. A graph that needs one
    of them which the other does without, such as `is_training`, may have nodes of its own that are never exercised.
    """

    def __init__(self, before: Side, after: Side, fed: Iterable[str] = ()) -> None:
        self.sides: list[Side] = []
        self.one_sided: set[str] = set()
        self.anything_differs = False
        self._reached: set[int] = set()
        self._changes: list[dict[int, ChangedNode]] = [{}, {}]
        self._hiding: dict[int, tuple[Twin, Array]] = {}
        self._showing: set[int] = set()
        self._unread: dict[str, set[Any]] = {}
        if before.graph is after.graph:
            return
        fed = list(fed)
        self.sides = [plain_side(side, fed) for side in (before, after)]
        self._differences = Differences(self.sides[0].graph, self.sides[1].graph)
        needs = [_needed(side, fed) for side in self.sides]
        self._changes = [{} if needs[i] - needs[1 - i] else self._differences.changes[i] for i in (0, 1)]
        self.one_sided, self.anything_differs = needs[0] ^ needs[1], any(self._differences.changes)

    @property
    def is_complete(self) -> bool:
        return not self.places() and not any(self._unread.values())

    @property
    def nodes_reached(self) -> int:
        """How many nodes have run so far. It grows when a run takes a new branch."""
        return len(self._reached)

    def observe(self, feeds: Feeds) -> None:
        """Run both graphs on these feeds, and note what that exercises."""
        if self.is_complete:
            return
        old, new = self.sides
        runs, tapes, draws = (
            1 + (old.is_stateful or new.is_stateful),
            [Tape(old.graph), Tape(new.graph)],
            DrawRecorder(),
        )
        results = old.run_afresh(feeds, runs, [draws, tapes[0]])
        if is_incidental(results[0]):
            return
        others = new.run_afresh(feeds, runs, [DrawReplayer(draws, 0), tapes[1]])
        if isinstance(results[0], GraphError) == isinstance(others[0], GraphError):
            with np.errstate(all="ignore"):
                for side in 0, 1:
                    self._follow(side, tapes[side].executions, tapes[1 - side].executions)

    def _follow(self, side: int, own: list[NodeRun], other: list[NodeRun]) -> None:
        self._reached.update(id(execution.node) for execution in own)
        disputed = disputed_keys(own, other)
        for place, (key, keys) in enumerate(disputed.items()):
            unread = self._unread.setdefault(f"table {place + 1} of the {('first', 'second')[side]} graph", keys)
            for execution in own:
                if "Find" in execution.node.op and id(table_of(execution)) == key:
                    unread.difference_update(execution.inputs[1].ravel().tolist())
        changes, twins = self._differences.changes[side], self._differences.twins[side]
        trace = Trace(own, other, changes, twins, lambda each: bool(disputed) and id(table_of(each)) in disputed)
        trace.credit_changes()
        self._hiding |= trace.hiding
        self._showing |= trace.showing

    def places(self) -> list[tuple[NumberedBody, Node]]:
        """The changed nodes that were not exercised, and the nodes that hid a difference."""
        changes = [change for side in self._changes for change in side.values() if not change.is_exercised]
        return [(each.body, each.node) for each in changes] + [(twin.body, twin.node) for twin, _ in self._hidden()]

    def _hidden(self) -> list[tuple[Twin, Array]]:
        return [found for key, found in self._hiding.items() if key not in self._showing]

    def wanted_keys(self) -> list[Any]:
        """The keys of tables, and the indices into constants, whose entries differ and were never looked up."""
        masks = [
            change.unseen.get(0) for side in self._changes for change in side.values() if change.node.op in GATHERS
        ]
        masks += [mask for twin, mask in self._hidden() if twin.node.op in GATHERS]
        rows = (np.flatnonzero(mask.reshape(len(mask), -1).any(1)) for mask in masks if mask is not None and mask.ndim)
        keys = [key for unread in self._unread.values() for key in sorted(unread)]
        return list(dict.fromkeys([*keys, *(row for each in rows for row in each.tolist())]))

    def shortfall(self) -> list[str]:
        """A line for each thing that is still without evidence."""
        lines = [f"{describe(twin.body, twin.node)} hid a difference" for twin, _ in self._hidden()]
        for change in (change for side in self._changes for change in side.values() if not change.is_exercised):
            lines.append(f"{describe(change.body, change.node)} {_lack(change)}")
        for table, keys in self._unread.items():
            if keys:
                lines.append(f"{table} was never asked for {min(keys)!r:.80}" + " and other keys" * (len(keys) > 1))
        lines = list(dict.fromkeys(lines))
        return lines[:_MOST_NAMED] + [f"and {len(lines) - _MOST_NAMED:,} more"] * (len(lines) > _MOST_NAMED)


def was_exercised(before: Side, after: Side, many_feeds: Iterable[Feeds]) -> bool:
    """Whether these feeds, between them, exercise all that differs. Only as many are run as it takes.

    This is for checking a pass: give it `judge.before`, `judge.after` and the feeds on which the judge found no
    difference, for one graph that the pass changed. It costs about two optimisations and two runs, and searches for no
    inputs, so ask of one example after another only until the answer is yes. If it never is, the pass is unchecked;
    `Evidence.shortfall` says what is lacking. A change to dead or constant nodes alone counts as exercised.
    """
    evidence = Evidence(before, after)
    for feeds in many_feeds:
        evidence.observe(feeds)
        if evidence.is_complete:
            return True
    return False


def _needed(side: Side, fed: list[str]) -> set[str]:
    return set(needed_inputs(side.graph, side.fetches, ())).intersection(fed) if fed else set()


def _lack(change: ChangedNode) -> str:
    if not change.has_run:
        return "never ran"
    index, mask = next(iter(change.unseen.items()))
    if mask is not None:
        return f"never used element {np.argwhere(mask)[0].tolist()} of its input {index} to any effect"
    if index in change.plateaus:
        return f"only ever got {change.plateaus[index]:g} as its input {index}"
    return f"ran, but its input {index} never had an effect on a result"
