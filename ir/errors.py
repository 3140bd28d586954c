"""The errors that bad input can cause, and helpers that word them."""

from collections.abc import Iterable, Sequence


class GraphError(Exception):
    """The base of every error that a bad graph, file or feed can cause."""


class ParseError(GraphError):
    """A file that cannot be read. `line` and `column` count from 1, and are 0 where the input is not text."""

    def __init__(self, message: str, line: int = 0, column: int = 0) -> None:
        super().__init__(message)
        self.line = line
        self.column = column


def did_you_mean(name: str, candidates: Iterable[str]) -> str:
    """A sentence that names the closest candidate, with a leading space, or nothing."""
    import difflib
    import heapq

    name = name[:200]
    # difflib is slow, so it only sees the names that share the most letters and pairs of letters.
    pieces = {*name, *(name[i : i + 2] for i in range(len(name) - 1))}
    near = (other for other in candidates if abs(len(other) - len(name)) <= 8)
    shortlist = heapq.nlargest(200, near, key=lambda other: sum(map(other.__contains__, pieces)))
    matches = difflib.get_close_matches(name, shortlist, n=1)
    return f" Did you mean {matches[0]!r}?" if matches else ""


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def listed(names: Sequence[str], most: int = 8) -> str:
    """Quoted names, cut short so that a message has one length for any graph."""
    shown = ", ".join(map(repr, names[:most]))
    return shown if len(names) <= most else f"{shown} and {len(names) - most} more"
