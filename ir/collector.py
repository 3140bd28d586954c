"""Keeping Python's cycle collector out of work that makes many nodes."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def collector_paused() -> Iterator[None]:
    """The IR has no cycles, so the collector would only walk a growing graph again and again."""
    was_enabled = gc.isenabled()
    if was_enabled:  # Otherwise another thread may have paused it, and be about to resume.
        gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
