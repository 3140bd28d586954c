"""Fresh names."""

import re
from collections.abc import Iterable
from typing import Literal

from graphdef.ir.errors import GraphError

# For each alphabet: what a name may not hold, what it may start with, and what mends a bad start.
_ALPHABETS = {
    "tensorflow": (re.compile(r"[^A-Za-z0-9_.\-/]"), re.compile(r"[A-Za-z0-9.]"), "n"),
    "xla": (re.compile(r"[^A-Za-z0-9_.\-]"), re.compile(r"[A-Za-z_]"), "_"),
}
_DIGITS = "0123456789"
_LONGEST_COUNT = 18


class BadSeparatorError(GraphError, ValueError):
    """A separator that would make names invalid."""


class NameUniquer:
    """Gives out valid names, and never the same one twice.

    A name that is taken gets `separator` and a number above any seen so far for its stem. `taken` seeds the
    uniquer, as in `NameUniquer(taken=graph.nodes)`.
    """

    def __init__(
        self, separator: str = "_", *, alphabet: Literal["tensorflow", "xla"] = "tensorflow", taken: Iterable[str] = ()
    ) -> None:
        if alphabet not in _ALPHABETS:
            raise GraphError(f"the alphabet must be 'tensorflow' or 'xla', not {alphabet!r}")
        self._forbidden, self._start, self._mend = _ALPHABETS[alphabet]
        if self._forbidden.search(separator):
            raise BadSeparatorError(f"the separator {separator!r} has characters that {alphabet} names may not hold")
        self._separator = separator
        self._taken = set(taken)
        self._counts: dict[str, int] = {}

    def reserve(self, name: str) -> None:
        """Never give out this name."""
        self._taken.add(name)

    def unique(self, wanted: str = "") -> str:
        """`wanted` made valid, with a numeric suffix if it is taken."""
        name = self._sanitize(wanted)
        stem, number = self._split(name)
        count = max(self._counts.get(stem, 0), number)
        # A stem's count only rises, so each taken name is stepped over at most once.
        while name in self._taken:
            count += 1
            name = f"{stem}{self._separator}{count}"
        if count:
            self._counts[stem] = count
        self._taken.add(name)
        return name

    def _sanitize(self, wanted: str) -> str:
        name = self._forbidden.sub("_", wanted) or "name"
        if self._start.match(name):
            return name
        # XLA replaces a bad first character like any other; TensorFlow cannot, as `_` is itself a bad start.
        return self._mend + (name[1:] if self._mend == "_" else name)

    def _split(self, name: str) -> tuple[str, int]:
        head = name.rstrip(_DIGITS)
        digits = name[len(head) :]
        stem = head.removesuffix(self._separator)
        if stem and 0 < len(digits) <= _LONGEST_COUNT and head.endswith(self._separator):
            return stem, int(digits)
        return name, 0
