"""Writing for people. Names come from files, so nothing reaches the terminal unescaped."""

import re
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_SECONDS_BETWEEN_UPDATES = 0.1
_SECONDS_BETWEEN_TICKS = 1.0
_WIDTH = 78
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
    """Gives a function that shows progress in one line of standard error, if that is a terminal.

    Work that is named in `first` has the seconds counted after its name, so that it never seems to hang.
    """
    if not sys.stderr.isatty():
        yield lambda text: None
        return
    import threading

    shown_at, started, done = 0.0, time.monotonic(), threading.Event()
    latest = first

    def draw(suffix: str = "") -> None:
        line = printable(latest).replace("\n", " ")[: _WIDTH - len(suffix)] + suffix
        print(_CLEAR_LINE + line, end="", file=sys.stderr, flush=True)

    def show(text: str) -> None:
        nonlocal shown_at, latest
        latest = text
        if time.monotonic() - shown_at >= _SECONDS_BETWEEN_UPDATES:
            shown_at = time.monotonic()
            draw()

    def count_seconds() -> None:
        while first and not done.wait(_SECONDS_BETWEEN_TICKS):
            draw(f" ({time.monotonic() - started:.0f} s)")

    show(first)
    clock = threading.Thread(target=count_seconds, daemon=True)
    clock.start()
    try:
        yield show
    finally:
        done.set()
        clock.join()
        print(_CLEAR_LINE, end="", file=sys.stderr, flush=True)
