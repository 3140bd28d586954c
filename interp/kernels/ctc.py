"""Decoding the output of a network trained with connectionist temporal classification (CTC)."""

from __future__ import annotations

import heapq
import itertools
import math
from collections.abc import Sequence

import attrs
import numpy as np

from graphdef.interp.kernels._common import require, require_rank
from graphdef.interp.kernels._layout import require_shape
from graphdef.interp.kernels.nn import log_softmax
from graphdef.interp.registry import kernel
from graphdef.ir.dtypes import Array


@kernel("CTCGreedyDecoder")
def greedy_decode(logits: Array, lengths: Array, *, merge_repeated: bool, blank_index: int) -> list[Array]:
    live = live_steps(logits, lengths)
    classes = logits.shape[2]
    require(-classes <= blank_index < classes, f"blank_index must be in [{-classes}, {classes})")
    best = logits.argmax(axis=2).T
    kept = live & (best != blank_index % classes)
    if merge_repeated:
        kept[:, 1:] &= best[:, 1:] != best[:, :-1]
    costs = np.ascontiguousarray(np.where(live, -logits.max(axis=2).T, 0)).sum(axis=1, keepdims=True)
    return [*_sparse(best[kept], kept.sum(axis=1)), costs]


@kernel("CTCBeamSearchDecoder")
def beam_search_decode(
    logits: Array, lengths: Array, *, beam_width: int, top_paths: int, merge_repeated: bool
) -> list[Array]:
    live = live_steps(logits, lengths)
    require(top_paths <= beam_width, "top_paths must not exceed beam_width")
    beams = [_search(log_softmax(logits[steps, item]), beam_width)[:top_paths] for item, steps in enumerate(live)]
    require(all(len(beam) == top_paths for beam in beams), f"there are fewer than {top_paths} paths")
    decoded = []
    for prefixes in zip(*beams, strict=True):
        paths = [prefix.labels(merge_repeated) for prefix in prefixes]
        decoded.append(_sparse(list(itertools.chain(*paths)), np.array(list(map(len, paths)))))
    scores = np.array([[prefix.total for prefix in beam] for beam in beams], logits.dtype)
    return [*itertools.chain(*zip(*decoded, strict=True)), scores]


def live_steps(logits: Array, lengths: Array) -> Array:
    """Which steps count, as [batch, time]."""
    require_rank(logits, 3, "the inputs")
    require(logits.size, "the inputs must not be empty")
    require_shape(lengths, logits.shape[1:2], "sequence_length")
    require(lengths.max() <= len(logits), f"sequence_length must not exceed the {len(logits)} steps")
    return np.arange(len(logits)) < lengths[:, None]


def _sparse(labels: Array | Sequence[int], counts: Array) -> tuple[Array, Array, Array]:
    """The indices, values and shape of a sparse matrix whose rows hold that many labels."""
    indices = np.argwhere(np.arange(counts.max()) < counts[:, None])
    return indices.astype(np.int64), np.array(labels, np.int64), np.array([len(counts), counts.max()], np.int64)


@attrs.define(eq=False)
class _Prefix:
    """A sequence of labels, with the log probabilities of the paths to it that end in a blank and in its last label."""

    parent: _Prefix | None = None
    label: int = -1
    in_blank: float = -math.inf
    in_label: float = -math.inf
    total: float = -math.inf
    children: dict[int, _Prefix] = attrs.field(factory=dict)

    def labels(self, merge_repeated: bool) -> list[int]:
        found, prefix = [], self
        while prefix.parent is not None:
            found.append(prefix.label)
            prefix = prefix.parent
        found.reverse()
        return [label for label, _ in itertools.groupby(found)] if merge_repeated else found

    def score(self, in_blank: float, in_label: float) -> None:
        self.in_blank, self.in_label, self.total = in_blank, in_label, float(np.logaddexp(in_blank, in_label))


def _search(log_probabilities: Array, width: int) -> list[_Prefix]:
    """The likeliest prefixes after the last step, best first. The blank is the last class."""
    beam = [_Prefix(in_blank=0, total=0)]
    for row in log_probabilities.astype(np.float64):
        # For each prefix: the log probability of reaching it so that it can take its last label again, or another.
        reach = {prefix: (prefix.in_blank, prefix.total) for prefix in beam}
        for prefix in beam:
            in_label = prefix.in_label
            if prefix.parent in reach:
                in_label = np.logaddexp(in_label, reach[prefix.parent][prefix.label != prefix.parent.label])
            prefix.score(prefix.total + row[-1], in_label + row[prefix.label])
        beam = _grow(reach, row[:-1], width)
    return beam


def _grow(reach: dict[_Prefix, tuple[float, float]], row: Array, width: int) -> list[_Prefix]:
    """Offer the beam each prefix with one more label. A narrow beam's result depends on the order of the offers."""
    serials = itertools.count()
    heap = sorted((prefix.total, next(serials), prefix) for prefix in reach)
    members, refused = set(reach), set()

    def least() -> float:
        return heap[0][0] if len(heap) == width else -math.inf

    for parent, (to_repeat, to_change) in reach.items():
        if parent in refused or not to_change > least():
            continue
        offers = row + np.where(np.arange(len(row)) == parent.label, to_repeat, to_change)
        known = [label for label, child in parent.children.items() if child in reach]
        for label in sorted({*np.flatnonzero(offers > least()).tolist(), *known}):
            child = parent.children.get(label) or _Prefix(parent, label)
            if child in members:
                continue
            if not offers[label] > least():
                refused.add(child)
                continue
            child.score(-math.inf, offers[label])
            parent.children[label] = child
            if len(heap) == width:
                members.remove(heapq.heappop(heap)[2])
            members.add(child)
            heapq.heappush(heap, (child.total, next(serials), child))
    return [prefix for _, _, prefix in sorted(heap, reverse=True)]
