"""The tokens of the text format, and errors that point at them."""

import re
from typing import NoReturn

from graphdef.ir.errors import ParseError
from graphdef.parser.escapes import EscapeError, closing_quote, unescape

SPACE = rb"\s*+(?:#[^\n]*+\s*+)*"
NAME = rb"[A-Za-z_]\w*+"
# Wider than any literal, so that "10abc" is one bad word and not two good ones.
WORD = rb"[\w.+-]++"
QUOTES = (b'"', b"'")
CLOSERS = {b"{": b"}", b"<": b">"}

_SPACE = re.compile(SPACE)
_WORD = re.compile(WORD)
_EXCERPT_WIDTH = 100


class Scanner:
    """A position in UTF-8 text."""

    def __init__(self, data: bytes, source: str) -> None:
        self.data = data
        self.source = source
        self.position = 0
        self._counted_to = 0
        self._line = 1

    def line_at(self, position: int) -> int:
        """Takes linear time in all, as long as the positions increase."""
        if position < self._counted_to:
            self._counted_to, self._line = 0, 1
        self._line += self.data.count(b"\n", self._counted_to, position)
        self._counted_to = position
        return self._line

    def peek(self) -> bytes:
        """Move to the next token and give its first character, or nothing at the end."""
        self.position = _SPACE.match(self.data, self.position).end()  # type: ignore[union-attr]
        return self.data[self.position : self.position + 1]

    def take(self, symbol: bytes) -> bool:
        found = self.peek() == symbol
        self.position += found
        return found

    def word(self) -> bytes:
        """The next number or label, or nothing. Space may follow a minus sign."""
        sign = b"-" if self.take(b"-") else b""
        self.peek()
        match = _WORD.match(self.data, self.position)
        if match is None:
            return sign
        self.position = match.end()
        return sign + match[0]

    def strings(self) -> bytes:
        """The value of the quoted strings that follow one another here."""
        parts = []
        while self.peek() in QUOTES:
            opening = self.position
            closing = closing_quote(self.data, opening)
            if closing < 0:
                self.fail("this string has no closing quote on its line.")
            try:
                parts.append(unescape(self.data[opening + 1 : closing]))
            except EscapeError as error:
                self.fail(f"{error}.", opening + 1 + error.offset)
            self.position = closing + 1
        return b"".join(parts)

    def skip_value(self) -> None:
        """Pass over the value of a field whose type is not known."""
        closers: list[bytes] = []
        while True:
            token = self.peek()
            if token in QUOTES:
                self.strings()
            elif token in CLOSERS or token == b"[":
                closers.append(CLOSERS.get(token, b"]"))
                self.position += 1
            elif closers and self.take(closers[-1]):
                closers.pop()
            elif closers and token in (b":", b",", b";", b"/"):
                self.position += 1
            elif not self.word():
                self.unexpected(repr(closers[-1].decode()) if closers else "a value")
            if not closers:
                return

    def unexpected(self, wanted: str, hint: str = "") -> NoReturn:
        token = self.peek()
        if not token:
            self.fail(f"expected {wanted}, but the text ends here.{hint}", len(self.data.rstrip()))
        ahead = self.data[self.position : self.position + 60]
        word = _WORD.match(ahead)
        found = repr(word[0].decode() if word else ahead.decode("utf-8", "replace")[0])
        if ahead.startswith((b"//", b"/*")):
            hint = " Comments start with '#'."
        self.fail(f"expected {wanted}, not {'a string' if token in QUOTES else found}.{hint}")

    def fail(self, problem: str, position: int | None = None) -> NoReturn:
        position = self.position if position is None else position
        data, line = self.data, self.line_at(position)
        before = data[data.rfind(b"\n", 0, position) + 1 : position].decode("utf-8", "replace")
        after = data[position : position + 4 * _EXCERPT_WIDTH].partition(b"\n")[0].decode("utf-8", "replace")
        column = len(before) + 1
        raise ParseError(f"{self.source}:{line}:{column}: {problem}\n{_excerpt(before, after)}", line, column) from None


def _excerpt(before: str, after: str) -> str:
    """The line, cut short and safe for a terminal, with a caret under the start of `after`."""
    half = _EXCERPT_WIDTH // 2
    before, after = _printable(before[-half - 1 :]), _printable(after.rstrip())
    left = before if len(before) <= half else "..." + before[-half:]
    right = after if len(after) <= half else after[:half] + "..."
    return f"    {left}{right}\n    {' ' * len(left)}^"


def _printable(text: str) -> str:
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text.replace("\t", " "))
