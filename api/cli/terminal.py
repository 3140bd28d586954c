"""Writing for people. Names come from files, so nothing reaches the terminal unescaped."""

import re
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_SECONDS_BETWEEN_UPDATES = 0.1
_CLEAR_LINE = "\r\x1b[K"


def printable(text: str) -> str:
    """The text with control and other invisible characters spelt as escapes. Line ends stay."""
    return re.sub(r"[^\n -~]", lambda match: match[0] if match[0].isprintable() else ascii(match[0])[1:-1], text)


def say(text: str) -> None:
    print(printable(text))


def warn(text: str) -> None:
    start = _CLEAR_LINE if sys.stderr.isatty() else ""  # A status line may be showing.
    print(start + printable(text), file=sys.stderr)


@contextmanager
def status_line(first: str = "") -> Iterator[Callable[[str], None]]:
    """Gives a function that shows progress in one line of standard error, if that is a terminal."""
    if not sys.stderr.isatty():
        yield lambda text: None
        return
    shown_at = 0.0

    def show(text: str) -> None:
        nonlocal shown_at
        if time.monotonic() - shown_at >= _SECONDS_BETWEEN_UPDATES:
            shown_at = time.monotonic()
            print(_CLEAR_LINE + printable(text).replace("\n", " ")[:78], end="", file=sys.stderr, flush=True)

    show(first)
    try:
        yield show
    finally:
        print(_CLEAR_LINE, end="", file=sys.stderr, flush=True)
