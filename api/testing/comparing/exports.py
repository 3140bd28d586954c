"""Whether a model that was exported to ONNX, or lowered for a target, does what its graph does on ordinary inputs."""

import time
from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any

import attrs
import numpy as np

from graphdef.ir.errors import GraphError, counted
from graphdef.ir.extras import MissingExtraError
from graphdef.ir.graph import Graph
from graphdef.targets.onnx.serializing import OnnxModel
from graphdef.targets.onnx.sessions import OnnxSession, as_text
from graphdef.testing.comparing.closeness import is_inexact
from graphdef.testing.comparing.comparison import MAX_ITERATIONS, Comparison, describe_feeds, room_for_made_up_inputs
from graphdef.testing.comparing.contents import Contents
from graphdef.testing.comparing.interface import needed_inputs
from graphdef.testing.comparing.judge import Finding, Judge, Rounding
from graphdef.testing.comparing.sides import Feeds, Result, Side, output_label
from graphdef.testing.feeds.inputs import variations
from graphdef.testing.feeds.search import Attempt, find_inputs
from graphdef.testing.feeds.values import constants_of

_SAMPLES, _SECONDS = 12, 20


@attrs.frozen(eq=False)
class _ExportedSide(Side):
    session: OnnxSession = attrs.field(kw_only=True)

    def start(self, probes: Any = ()) -> Any:
        return None

    def run(self, interpreter: Any, feeds: Feeds) -> Result:
        try:
            return Contents({output_label(name): y for name, y in self.session.run(feeds).items()})
        except GraphError as error:
            return error


def compare_export(graph: Graph, model: OnnxModel, pinned: Feeds) -> Comparison:
    """Run both on the pinned feeds, with finite numbers made up for the other inputs."""
    try:
        session = OnnxSession(model)
    except MissingExtraError as error:
        return Comparison("unchecked", f"{error}.")
    except GraphError as error:
        return Comparison("different", f"{error}")
    names = list(graph.outputs)
    reference = Side(graph, names, "reference", MAX_ITERATIONS)
    if any(operation.op.startswith("Random") for operation in model.operations()):
        return Comparison("unchecked", "The model loads in ONNX Runtime, but draws other random numbers there.")
    public = {graph.feed_ref(name): name for name in graph.inputs}
    if strangers := [name for name in pinned if graph.feed_ref(name) not in public]:
        raise GraphError(f"the feed {strangers[0]!r} is not an input of the model")
    pinned = {public[graph.feed_ref(name)]: value for name, value in pinned.items()}
    judge = Judge(reference, _ExportedSide(graph, names, "onnx", MAX_ITERATIONS, session=session), Rounding.ANYWHERE)
    return _on_ordinary_inputs(judge, reference, pinned, "ONNX Runtime", _is_ordinary)


def compare_lowered(graph: Graph, lowered: Graph, pinned: Feeds) -> Comparison:
    """The same for a lowered graph, which may take fewer inputs or sizes, and give a zero another sign."""
    first, second = (Side(each, list(graph.outputs), "reference", MAX_ITERATIONS) for each in (graph, lowered))
    judge = Judge(first, second, Rounding.ANYWHERE, signed_zeros=False)
    return _on_ordinary_inputs(judge, second, pinned, "The lowered graph", _is_finite)


def _on_ordinary_inputs(judge: Judge, side: Side, pinned: Feeds, what: str, suits: Callable[[Any], bool]) -> Comparison:
    """`side` is the one for which inputs are made up."""
    graph = side.graph
    with room_for_made_up_inputs(graph):
        try:
            start = find_inputs(side, needed_inputs(graph, side.fetches, pinned), pinned, 0)
        except GraphError as error:
            return Comparison("unchecked", f"No input could be made up: {error}")
        if start.error:
            return Comparison("unchecked", f"The graph ran on no input that was tried. Give it feeds.\n{start.error}")
        runs = 0
        for feeds in _samples(graph, start, pinned, suits):
            verdict = judge.judge_as_written(feeds)
            if verdict.differs:
                lines = [f"{what} differs from the reference: {verdict.message}.", *describe_feeds(feeds)]
                return Comparison("different", "\n".join(lines), runs, feeds)
            runs += verdict.finding is Finding.SAME
    if not runs:
        return Comparison("unchecked", "No input that was tried gave an output that could be compared.")
    return Comparison("same", f"{what} and the reference agree on {counted(runs, 'input')}.", runs)


def _samples(graph: Graph, start: Attempt, pinned: Feeds, suits: Callable[[Any], bool]) -> Iterator[Feeds]:
    deadline = time.monotonic() + _SECONDS
    varied = variations(start.guesses, start.feeds, np.random.default_rng(0), constants_of(graph), False)
    for attempts in [[start.feeds], *islice(varied, _SAMPLES - 1 if start.guesses else 0)]:
        made_up = next((feeds for feeds in attempts if all(map(suits, feeds.values()))), None)
        if made_up is not None:
            yield {**made_up, **pinned}
        if time.monotonic() > deadline:
            return


def _is_finite(value: Any) -> bool:
    array = np.asarray(value)
    return not is_inexact(array) or bool(np.isfinite(array).all())


def _is_ordinary(value: Any) -> bool:
    """ONNX does not say what a convolution or a pooling makes of NaN, and has no strings but text."""
    array = np.asarray(value)
    if array.dtype != object:
        return _is_finite(array)
    try:
        return as_text(array) is not None
    except GraphError:
        return False
