"""A text as it was typed: which bytes belong to which field. The reader has accepted it, so nothing is checked."""

from __future__ import annotations

import re
from collections.abc import Iterator

import attrs

from graphdef.parser.escapes import closing_quote
from graphdef.parser.text_scanner import NAME, QUOTES, SPACE, WORD

_SPACE = re.compile(SPACE)
_LABEL = re.compile(rb"(%b)%b(?::%b)?" % (NAME, SPACE, SPACE))
_WORD = re.compile(rb"(?:-%b)?%b" % (SPACE, WORD))
_SEPARATOR = re.compile(rb"(?:%b[,;])?" % SPACE)
_REST_OF_LINE = re.compile(rb"[^\S\n]*+(?:(?:#[^\n]*+)?\n)?")
_UP_TO_BRACKET = re.compile(rb"""(?:[^{}<>\[\]"'#]++|"[^"\\\n]{0,200}+"|#[^\n]*+)*+""")
_QUOTE_OR_HASH = re.compile(rb"""["'#]""")
_UP_TO_LAST_BLANK_LINE = re.compile(rb"(?s).*\n[^\S\n]*\n")


@attrs.define(eq=False)
class Entry:
    """A field, or an item of a list in square brackets, which has no name. Its parts follow one another:

    the `lead` of space and comments, a `label` such as "input: ", the value, a `separator`, and the `trail`, which
    is the rest of the line unless another token is on it. `notes` come before all: comments that a blank line sets
    apart, and which are therefore about the place and not about the field.
    """

    data: bytes
    name: str
    notes: bytes
    lead: bytes
    label: bytes
    start: int
    stop: int
    separator: bytes
    trail: bytes
    starts_line: bool

    @property
    def value(self) -> bytes:
        return self.data[self.start : self.stop]

    @property
    def is_list(self) -> bool:
        return self.data[self.start] == ord("[")

    @property
    def indent(self) -> bytes:
        return self.lead.rpartition(b"\n")[2]

    def block(self) -> Brackets:
        """What is between the brackets of a message or a list."""
        first = _end(_REST_OF_LINE, self.data, self.start + 1)
        return _read_block(self.data, self.start, first, self.stop, named=not self.is_list)

    def inner_comments(self) -> list[bytes]:
        return list(comments_in(self.data, self.start, self.stop))

    def comments(self) -> list[bytes]:
        """All but its notes."""
        before, after = self.lead + self.label, self.separator + self.trail
        return [*comments_in(before), *self.inner_comments(), *comments_in(after)]


@attrs.define
class Brackets:
    """`opening` is the bracket and the rest of its line; `closing` is all that follows the last entry."""

    opening: bytes
    entries: list[Entry]
    closing: bytes


def top_block(data: bytes) -> Brackets:
    """The fields of a text that ends with a newline."""
    return _read_block(data, 0, 0, len(data), named=True)


def comments_in(data: bytes, start: int = 0, stop: int | None = None) -> Iterator[bytes]:
    """Each comment from its "#" on. `start` is outside any string."""
    stop = len(data) if stop is None else stop
    while (mark := data.find(b"#", start, stop)) >= 0:
        start = max(start, data.rfind(b"\n", start, mark))  # No string spans lines.
        while start <= mark:
            found = _QUOTE_OR_HASH.search(data, start)
            assert found is not None
            if found[0] == b"#":
                line_end = data.find(b"\n", mark, stop)
                start = stop if line_end < 0 else line_end
                yield data[mark:start]
            else:
                start = closing_quote(data, found.start()) + 1


def _end(pattern: re.Pattern[bytes], data: bytes, position: int) -> int:
    match = pattern.match(data, position)
    assert match is not None
    return match.end()


def _read_block(data: bytes, opening: int, first: int, stop: int, *, named: bool) -> Brackets:
    entries, position = [], first
    while (token := _end(_SPACE, data, position)) < stop - 1:
        label = _LABEL.match(data, token) if named else None
        start = label.end() if label else token
        end = _value_end(data, start)
        separated = _end(_SEPARATOR, data, end)
        following = _end(_REST_OF_LINE, data, separated)
        gap = data[position:token]
        apart = _UP_TO_LAST_BLANK_LINE.match(gap)
        notes = apart[0] if apart and b"#" in apart[0] else b""
        name, starts_line = label[1].decode() if label else "", data[position - 1] == ord("\n")
        parts = (notes, gap[len(notes) :], data[token:start], start, end, data[end:separated])
        entries.append(Entry(data, name, *parts, data[separated:following], starts_line))
        position = following
    return Brackets(data[opening:first], entries, data[position:stop])


def _value_end(data: bytes, position: int) -> int:
    if data[position] in b"{<[":
        return _closing_bracket(data, position) + 1
    if data[position : position + 1] not in QUOTES:
        return _end(_WORD, data, position)
    while data[position : position + 1] in QUOTES:
        end = closing_quote(data, position) + 1
        position = _end(_SPACE, data, end)
    return end


def _closing_bracket(data: bytes, position: int) -> int:
    depth = 0
    while True:
        if data[position] in b"\"'":
            position = closing_quote(data, position)
        else:
            depth += 1 if data[position] in b"{<[" else -1
            if not depth:
                return position
        position = _end(_UP_TO_BRACKET, data, position + 1)
