"""Choosing further inputs for as long as a difference between two graphs has not been exercised."""

from collections.abc import Iterator
from itertools import islice

import attrs
import numpy as np

from graphdef.ir.dtypes import DType
from graphdef.ir.tensor import to_array
from graphdef.testing.comparing.evidence.clues import Clues
from graphdef.testing.comparing.evidence.ledger import Evidence
from graphdef.testing.comparing.sides import Feeds, can_feed
from graphdef.testing.feeds.hunting import Hunt
from graphdef.testing.feeds.inputs import Guess
from graphdef.testing.feeds.search import Attempt


def hunted_feeds(evidence: Evidence, start: Attempt, pinned: Feeds, most: int, seed: int) -> Iterator[Feeds]:
    """The caller lets `evidence` observe each before it asks for the next. One that gets further starts a new hunt."""
    hunt = Hunt(start.guesses, start.feeds, np.random.default_rng([abs(seed), 2]))
    while most > 0 and not evidence.is_complete:
        clues, reached = Clues(evidence.sides, evidence.places(), pinned), evidence.nodes_reached
        for feeds in islice(hunt.attempts(evidence.wanted_keys(), clues.constants(), clues.margins), most):
            most -= 1
            yield {**feeds, **pinned}
            if evidence.is_complete or evidence.nodes_reached > reached:
                hunt.go_on_from(feeds)
                break
        else:
            return


def unpinned(evidence: Evidence, start: Attempt, pinned: Feeds) -> tuple[Attempt, Feeds]:
    """The start of a search that may also change the pinned inputs which both graphs have, and the other pins."""
    graph, guesses, feeds, left = evidence.sides[0].graph, dict(start.guesses), dict(start.feeds), dict(pinned)
    for name, value in pinned.items():
        if name not in evidence.one_sided and all(can_feed(side.graph, name) for side in evidence.sides):
            dtype = graph.dtype_of(graph.feed_ref(name))
            if dtype is not None and dtype not in (DType.resource, DType.variant):
                feeds[name] = to_array(left.pop(name), dtype)
                guesses[name] = Guess(dtype, np.shape(value), np.shape(value))
    return attrs.evolve(start, guesses=guesses, feeds=feeds), left
