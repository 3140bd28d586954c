"""How far apart two graphs' results are, for changes that are meant to cost some accuracy."""

from collections.abc import Mapping
from typing import Any

import attrs
import numpy as np

from graphdef.ir.dtypes import Array
from graphdef.ir.errors import GraphError
from graphdef.ir.graph import Graph
from graphdef.testing.comparing.comparison import MAX_ITERATIONS, room_for_made_up_inputs
from graphdef.testing.comparing.interface import needed_inputs
from graphdef.testing.comparing.sides import Side, output_label
from graphdef.testing.feeds.inputs import draw_feeds
from graphdef.testing.feeds.search import find_inputs


@attrs.frozen
class Deviation:
    """Over all runs of one output: its largest error, its largest magnitude, and the share of elements that differ."""

    largest_error: float
    largest_value: float
    share_changed: float

    def __str__(self) -> str:
        sizes = f"errors of up to {self.largest_error:.3g} in values of up to {self.largest_value:.3g}"
        return f"{sizes}; {self.share_changed:.1%} of the elements changed"


def measure_error(
    before: Graph, after: Graph, *, feeds: Mapping[str, Any] | None = None, samples: int = 8, seed: int = 0
) -> dict[str, Deviation]:
    """The deviation of each numeric output. Inputs that `feeds` lacks are made up, so real ones tell more."""
    names, pinned = list(before.outputs), dict(feeds or {})
    sides = [Side(graph, names, "reference", MAX_ITERATIONS) for graph in (before, after)]
    with room_for_made_up_inputs(before):
        start = find_inputs(sides[0], needed_inputs(before, names, pinned), pinned, seed)
        rng = np.random.default_rng(abs(seed))
        made_up = [draw_feeds(start.guesses, rng) for _ in range(samples - 1 if start.guesses else 0)]
        runs = [[side.run_afresh({**f, **pinned}, 1)[0] for side in sides] for f in (start.feeds, *made_up)]
    pairs = [(old, new) for old, new in runs if isinstance(old, dict) and isinstance(new, dict)]
    if not pairs:
        raise next(result for result in runs[0] if isinstance(result, GraphError))
    deviations = {}
    for name in names:
        values = [(old[output_label(name)], new[output_label(name)]) for old, new in pairs]
        if all(old is not None and old.dtype != object for old, _ in values):
            deviations[name] = _deviation(name, values)
    return deviations


def _deviation(name: str, values: list[tuple[Array, Array]]) -> Deviation:
    if any(old.shape != new.shape for old, new in values):
        raise GraphError(f"the output {name!r} changed its shape")
    old, new = (np.concatenate([pair[side].ravel() for pair in values]).astype(complex) for side in (0, 1))
    changed = (old != new) & ~(np.isnan(old) & np.isnan(new))
    with np.errstate(invalid="ignore"):
        error = np.abs(old[changed] - new[changed]).max(initial=0)
    return Deviation(
        float(error), float(np.abs(old[np.isfinite(old)]).max(initial=0)), changed.sum() / max(old.size, 1)
    )
