"""What every reader and writer runs under."""

import struct
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from graphdef.ir.collector import collector_paused
from graphdef.ir.errors import GraphError, ParseError
from graphdef.ir.limits import current_limits, past_limit

# Comparing two nested messages takes seven frames for each level, which is more than reading or writing them.
_FRAMES_PER_LEVEL = 8


def deepest_nesting() -> int:
    return min(current_limits().nesting, sys.getrecursionlimit() // _FRAMES_PER_LEVEL)


def too_deep() -> str:
    """The message for nesting beyond `deepest_nesting`."""
    if deepest_nesting() == current_limits().nesting:
        return past_limit("messages are nested too deeply", "nesting")
    return (
        f"messages are nested more than {deepest_nesting():,} deep, which is too much for Python's stack. "
        "Raise that with sys.setrecursionlimit."
    )


@contextmanager
def reading(source: str) -> Iterator[None]:
    try:
        with collector_paused():
            yield
    except RecursionError:
        raise ParseError(f"{source}: messages are nested too deeply for Python's stack") from None


@contextmanager
def writing() -> Iterator[None]:
    try:
        with collector_paused():
            yield
    except RecursionError:
        raise GraphError("cannot write the graph: it is nested too deeply for Python's stack") from None
    except (UnicodeError, OverflowError, struct.error) as error:
        raise GraphError(f"cannot write the graph: {error}") from None
