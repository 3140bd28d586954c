"""The runs that one Interpreter is put through, and what they give."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import attrs
import numpy as np

from graphdef.ir.dtypes import Array
from graphdef.ir.errors import GraphError
from graphdef.ir.ops.traits import AFFINE, BIAS_ADDITIONS, PLACEHOLDERS, SUMS
from graphdef.ir.refs import producer
from graphdef.testing.comparing.judge import is_incidental
from graphdef.testing.comparing.noise import is_product
from graphdef.testing.comparing.probes import Probe
from graphdef.testing.comparing.sides import Feeds, Result, Side
from graphdef.testing.generator.examples import Example

# A backend may run a graph as written, then trace it, and only then take its fastest path.
_RUNS_TO_WARM_UP = 3
_PLAIN_RUNS = 6
_SUMS = SUMS - AFFINE - BIAS_ADDITIONS | {"AvgPool"}  # Of many terms.


class Request(NamedTuple):
    feeds: Feeds
    fetches: tuple[str, ...]


def draw_history(example: Example, side: Side, rng: np.random.Generator) -> list[Request]:
    """Plain values that differ in each run, with other fetches and sizes in between, and then hard values.

    Those come last because a variable that has met a NaN keeps it, which hides whatever follows.
    """
    everything, first = tuple(side.fetches), example.feeds
    more = list(example.more_feeds(rng))
    resized = [feeds for feeds in more if any(value.shape != first[name].shape for name, value in feeds.items())]
    runs = [
        Request(first, everything),
        *(Request(example.redrawn(rng, first), everything) for _ in range(_PLAIN_RUNS - 1)),
    ]
    # A pass may drop a random op that some fetches do not need, and its stream then stays behind.
    if len(everything) > 1 and not side.is_random and (side.is_stateful or rng.random() < 0.2):
        some = tuple(rng.permutation(everything)[: rng.integers(1, len(everything))].tolist())
        for place in range(1, _RUNS_TO_WARM_UP + 2):
            runs.insert(2 * place, Request(example.redrawn(rng, first), some))
    for feeds in (*resized, *_with_longer_inner_tensors(side, first)):
        runs += [Request(feeds, everything), *(Request(example.redrawn(rng, feeds), everything) for _ in range(2))]
    runs += [Request(feeds, everything) for feeds in more if all(feeds is not other for other in resized)]
    if any(is_product(op) or op in _SUMS for op in side.ops):
        return [Request({name: _moderate(value) for name, value in run.feeds.items()}, run.fetches) for run in runs]
    return runs


def _with_longer_inner_tensors(side: Side, feeds: Feeds) -> Iterator[Feeds]:
    """Only a placeholder holds its feed to a shape. Any other tensor takes one that the graph would not compute."""
    for name, value in feeds.items():
        if side.graph.nodes[producer(name)].op not in PLACEHOLDERS:
            yield {**feeds, name: np.concatenate([value, value]) if value.ndim else np.stack([value, value])}


def _moderate(value: Array) -> Array:
    """A backend may add in another order, and near the ends of the range that decides what overflows."""
    if value.dtype.char not in "fd":
        return value
    sizes, bound = np.abs(value), np.finfo(value.dtype).max ** 0.125
    is_extreme = np.isfinite(value) & (value != 0) & ((sizes > bound) | (sizes < 1 / bound))
    return np.where(is_extreme, np.sign(value), value)


def replay(side: Side, history: Sequence[Request], probes: Sequence[Probe] = ()) -> Iterator[Result]:
    """What each run gives on one fresh interpreter."""
    interpreter = side.start(probes)
    sides = {fetches: attrs.evolve(side, fetches=fetches) for fetches in {run.fetches for run in history}}
    return (sides[run.fetches].run(interpreter, run.feeds) for run in history)


class Expected(NamedTuple):
    """The runs that can be compared, what the reference gives for them, and those that it refuses."""

    history: list[Request]
    results: list[Result]
    refused: list[Request]


def expect(reference: Side, history: Sequence[Request]) -> Expected:
    """A run that fails leaves any state half changed, so with state it is left out, or else comes last."""
    kept = list(history)
    refused: list[Request] = []
    last: list[Request] = []
    while True:
        results: list[Result] = []
        for result in replay(reference, kept):
            if isinstance(result, GraphError) and reference.is_stateful:
                run = kept.pop(len(results))
                (refused if is_incidental(result) else last).append(run)
                break
            results.append(result)
        else:
            break
    if last:
        kept.append(last[0])
        results = list(replay(reference, kept))
    refused += [run for run, result in zip(kept, results, strict=True) if is_incidental(result)]
    return Expected(kept, results, refused)
