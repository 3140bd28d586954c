"""Hypothesis strategies for graphs that are valid and run, and for their feeds."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

import numpy as np

from graphdef.ir.dtypes import Array
from graphdef.ir.errors import GraphError
from graphdef.ir.extras import import_extra
from graphdef.ir.graph import Graph
from graphdef.testing.comparing.sides import Side
from graphdef.testing.generator.choices import Choices
from graphdef.testing.generator.examples import checked_ops, generate, generated_ops

if TYPE_CHECKING:
    from hypothesis import strategies as st
else:
    st = import_extra("hypothesis.strategies", extra="testing", purpose="graphdef.testing.strategies")

__all__ = ["OPS", "graphs", "graphs_with_feeds"]

OPS = generated_ops()
"""Every op that a generated graph may hold."""

_MAX_ITERATIONS = 100


def graphs(*, ops: Iterable[str] | None = None, size: int = 5) -> st.SearchStrategy[Graph]:
    """Graphs with a declared interface, of at most `size` motifs, each of a few nodes.

    With `ops`, they hold no other op than those, Const and Placeholder.
    """
    return graphs_with_feeds(ops=ops, size=size).map(lambda pair: pair[0])


def graphs_with_feeds(
    *, ops: Iterable[str] | None = None, size: int = 5
) -> st.SearchStrategy[tuple[Graph, dict[str, Array]]]:
    """Such graphs, each with feeds on which it runs: plain or hard values, and any size for an unknown dimension."""
    allowed = checked_ops(ops)
    if size < 1:
        raise GraphError(f"the size must be at least 1, not {size}")

    @st.composite
    def pairs(draw: st.DrawFn) -> tuple[Graph, dict[str, Array]] | None:
        choose = Choices(lambda count: draw(st.integers(0, count - 1)))
        example = generate(choose, allowed, size)
        options = [example.feeds, *example.more_feeds(np.random.default_rng(choose.below(2**32)))]
        side = Side(example.graph, list(example.graph.outputs), "reference", _MAX_ITERATIONS)
        for feeds in choose.pick(options), example.feeds:
            if not isinstance(side.run_afresh(feeds, 1)[0], GraphError):
                return example.graph, feeds
        return None

    return pairs().filter(lambda pair: pair is not None)  # type: ignore[return-value]
