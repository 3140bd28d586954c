"""Counting how often each rule applies, wherever in a pass the rewriting is done."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_counts: ContextVar[Counter[str] | None] = ContextVar("firings", default=None)


@contextmanager
def counted_firings() -> Iterator[Counter[str]]:
    counts = Counter[str]()
    token = _counts.set(counts)
    try:
        yield counts
    finally:
        _counts.reset(token)


def note_firing(rule_name: str) -> None:
    if (counts := _counts.get()) is not None:
        counts[rule_name] += 1
