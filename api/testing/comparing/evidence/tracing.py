"""Following the effects of changed nodes through one run of both graphs.

Going forwards, a result is in question if a changed node or a result in question went into it, until it is found to
equal the result of its twin: that is as good as being compared. Going backwards from what was compared, each input
gets the mask of its elements that had an effect.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TypeAlias

import numpy as np

from graphdef.ir.dtypes import Array
from graphdef.ir.ops.traits import ELEMENTWISE, SELECTS, SHAPE_READERS
from graphdef.testing.comparing.closeness import Tolerance, difference, is_inexact, mismatches
from graphdef.testing.comparing.contents import holds_objects
from graphdef.testing.comparing.evidence.changes import ChangedNode, Twin
from graphdef.testing.comparing.evidence.influence import FAR, influence, informative, part_ways
from graphdef.testing.comparing.evidence.tape import NodeRun

Pair: TypeAlias = tuple[NodeRun, NodeRun]

_CLOSE = Tolerance(5, signed_zeros=False)


class Trace:
    """One graph's part in a run. `is_suspect` picks out executions that are in question for another reason."""

    def __init__(
        self,
        own: Sequence[NodeRun],
        other: Sequence[NodeRun],
        changes: Mapping[int, ChangedNode],
        twins: Mapping[int, Twin],
        is_suspect: Callable[[NodeRun], bool],
    ) -> None:
        self.hiding: dict[int, tuple[Twin, Array]] = {}
        """The nodes that gave one result though their inputs or their ops differ, with the elements that did."""
        self.showing: set[int] = set()
        """The nodes that handed a difference on."""
        self._changes = changes
        self._live: dict[int, Array] = {}
        self._in_question: list[NodeRun] = []
        counterparts = dict(_pairs(own, other, twins))
        open_results: set[int] = set()
        for execution in own:
            is_open = [id(x) in open_results for x in execution.inputs]
            if any(is_open) or id(execution.node) in changes or is_suspect(execution):
                self._in_question.append(execution)
                counterpart = counterparts.get(execution)
                agreed = self._compare(execution, counterpart) if counterpart else []
                if counterpart and agreed and not execution.enters:
                    self._look_for_hiding(twins[id(execution.node)], execution, counterpart, all(agreed))
                open_results.update(id(y) for i, y in enumerate(execution.outputs) if not (agreed and agreed[i]))

    def _compare(self, execution: NodeRun, counterpart: NodeRun) -> list[bool]:
        if len(execution.outputs) != len(counterpart.outputs) or execution.enters != counterpart.enters:
            return []
        agreed = []
        for ours, theirs in zip(execution.outputs, counterpart.outputs, strict=True):
            agreed.append(not holds_objects(ours) and not difference(ours, theirs, _CLOSE))
            if agreed[-1]:
                self._mark(ours, informative(ours))
        return agreed

    def _look_for_hiding(self, twin: Twin, execution: NodeRun, counterpart: NodeRun, agreed: bool) -> None:
        op, y = execution.node.op, execution.outputs[0]
        if not twin.is_alike and not twin.is_swapped:
            return
        if not agreed:
            pairs = zip(execution.outputs, counterpart.outputs, strict=True)
            if any(difference(ours, theirs, FAR) for ours, theirs in pairs):
                self.showing.add(id(twin.node))
        elif twin.is_swapped:
            if part_ways(execution, counterpart, twin.body):
                self.hiding[id(twin.node)] = twin, np.ones((), bool)
        elif y.size and not _rightly_agrees(op, y):
            differing = [
                wrong
                for index, (ours, theirs) in enumerate(zip(execution.inputs, counterpart.inputs, strict=True))
                if (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape) and ours is not theirs
                # Axes and sizes can be spelt in several ways.
                if (index == 0 and op != "Fill") or op in ELEMENTWISE or op in SELECTS or ours.dtype.kind != "i"
                if (wrong := mismatches(ours, theirs, FAR)).any()
            ]
            if len(differing) == 1:  # Two may make up for each other.
                self.hiding[id(twin.node)] = twin, differing[0]

    def _mark(self, value: Array, mask: Array | None) -> None:
        if mask is not None and (mask.any() or not mask.size):
            self._live[id(value)] = np.asarray(mask | self._live[id(value)]) if id(value) in self._live else mask

    def credit_changes(self) -> None:
        """Strike from each change what this run has shown of it."""
        results = {id(y) for execution in self._in_question for y in execution.outputs}
        for execution in reversed(self._in_question):
            live = [self._live.pop(id(y), None) for y in execution.outputs]
            change = self._changes.get(id(execution.node))
            if change is not None:
                change.has_run = True
            for index, x in enumerate(execution.inputs):
                is_wanted = change is not None and index in change.unseen
                if is_wanted or id(x) in results:
                    mask = informative(x) if index < execution.seen else influence(execution, live, index)
                    if id(x) in results:
                        self._mark(x, mask)
                    if change and is_wanted and mask is not None and _has_something_to_show(execution, mask):
                        _credit(change, index, x, mask)


def _rightly_agrees(op: str, result: Array) -> bool:
    """Whether inputs that differ may give one result, with nothing hidden that other feeds would bring out."""
    if op == "Softmax":
        return bool((result > 1e-4).all())
    return op in SHAPE_READERS or op in ("Abs", "Cos", "Cosh", "Mean", "Square", "Sum")


def _has_something_to_show(execution: NodeRun, mask: Array) -> bool:
    """An empty input counts only beside others, as a part of a concatenation does."""
    return bool(mask.any()) or (not mask.size and (not execution.outputs or any(y.size for y in execution.outputs)))


def _credit(change: ChangedNode, index: int, x: Array, mask: Array) -> None:
    wanted = change.unseen[index]
    if wanted is not None and wanted.shape == mask.shape and (left := wanted & ~mask).any():
        change.unseen[index] = left
        return
    if index in change.varying and is_inexact(x) and x.size:
        values = x[mask]
        level = values[0]
        if level in (0, 1, -1) and (values == level).all() and change.plateaus.setdefault(index, level) == level:
            return
    del change.unseen[index]


def _pairs(own: Sequence[NodeRun], other: Sequence[NodeRun], twins: Mapping[int, Twin]) -> Iterator[Pair]:
    """Each execution with the one of the node's twin that came as many turns in, if both ran equally often."""
    ours: dict[int, list[NodeRun]] = defaultdict(list)
    theirs: dict[int, list[NodeRun]] = defaultdict(list)
    for by_node, executions in (ours, own), (theirs, other):
        for execution in executions:
            by_node[id(execution.node)].append(execution)
    for key, executions in ours.items():
        if key in twins and len(executions) == len(counterparts := theirs[id(twins[key].other)]):
            yield from zip(executions, counterparts, strict=True)
