"""Short questions to the solver, for the checks that run graphs and do without it if it is not installed."""

import importlib.util
import time
from collections.abc import Callable, Hashable
from typing import NamedTuple

import numpy as np

from graphdef.ir.dtypes import Array, DType
from graphdef.ir.graph import Graph
from graphdef.ir.ops.traits import COMPARISONS
from graphdef.testing.comparing.judge import Judge, Rounding
from graphdef.testing.comparing.sides import Feeds
from graphdef.testing.feeds.values import all_nodes
from graphdef.testing.proving.budget import Budget

# The other limits end a question sooner, and in the same way on every machine.
_MOST_SECONDS = 5
_LEAST_ORDINARY, _MOST_ORDINARY = 1e-3, 1e6


class Advice(NamedTuple):
    is_proved: bool = False
    feeds: Feeds | None = None


def consult(judge: Judge, differs: Callable[[Feeds], bool]) -> Advice:
    """A proof that the judge's graphs agree, or feeds on which the one who asks finds that they differ, or neither."""
    if importlib.util.find_spec("z3") is None:
        return Advice()
    from graphdef.testing.proving.equivalence import decide  # Most checks never ask.

    deadline = time.monotonic() + _MOST_SECONDS
    budget = Budget(deadline, steps=150_000, queries=8, effort=300_000, multiplied_bits=100, runs=4)
    doubt, feeds = decide(judge.before.graph, judge.after.graph, judge.before.fetches, budget)
    if feeds is None or not differs(feeds):
        return Advice(not doubt)
    # Between two right ways to round, the solver can always find an overflow. That shows on nearby values too.
    is_suspect = judge.rounding is not Rounding.NOWHERE and not all(map(_is_ordinary, feeds.values()))
    nearby = ({name: _scaled(value, factor) for name, value in feeds.items()} for factor in (0.98, 1.02))
    return Advice() if is_suspect and any(map(differs, nearby)) else Advice(feeds=feeds)


def conditions_differ(before: Graph, after: Graph) -> bool:
    """Whether one graph tests a value as the other does not. The values that pass may be too rare to draw."""
    return _conditions(before) != _conditions(after)


def _conditions(graph: Graph) -> set[Hashable]:
    tests = (node for node in all_nodes(graph) if node.op in COMPARISONS or node.attrs.get("DstT") is DType.bool)
    return {(node.op, *(_constant(graph, ref) for ref in node.inputs)) for node in tests}


def _constant(graph: Graph, ref: str) -> Hashable:
    node = graph.nodes.get(ref)
    return node.attrs.get("value") if node is not None and node.op == "Const" else None


def _scaled(value: Array, factor: float) -> Array:
    with np.errstate(all="ignore"):
        return np.asarray(value * factor, value.dtype) if DType.of(value.dtype).is_floating else value


def _is_ordinary(value: Array) -> bool:
    if not DType.of(value.dtype).is_floating:
        return True
    with np.errstate(invalid="ignore"):
        sizes = np.abs(value.astype(np.float64))
    return bool(((sizes == 0) | ((sizes >= _LEAST_ORDINARY) & (sizes <= _MOST_ORDINARY))).all())
