"""Quoted strings of the text format. Weights are such strings, so long ones are handled in bulk."""

import codecs
import re
from functools import cache

import numpy as np

from graphdef.ir.dtypes import Array

_BACKSLASH = ord("\\")
_LETTERS = {b"a": 7, b"b": 8, b"t": 9, b"n": 10, b"v": 11, b"f": 12, b"r": 13, b'"': 34, b"'": 39, b"?": 63, b"\\": 92}
# NumPy pays for itself from this length on, and works on a block at a time to stay in the processor's cache.
_LONG = 2048
_BLOCK = 1 << 17

_ESCAPE = re.compile(
    rb"\\(?:(?P<octal>[0-7]{1,3})|[xX](?P<hex>[0-9a-fA-F]{1,2})"
    rb"|(?P<pair>u[dD][89abAB][0-9a-fA-F]{2}\\u[dD][c-fC-F][0-9a-fA-F]{2})"
    rb"|(?P<unicode>u[0-9a-fA-F]{4}|U[0-9a-fA-F]{8})|(?P<letter>.?))",
    re.DOTALL,
)
# The escapes that protobuf prints, all of which mean the same to Python.
_USUAL_FOLLOWERS = b"0123nrt\"'\\"
_UNUSUAL_ESCAPE = re.compile(rb"""\\[^0-3nrt"'\\]""")
# A quote after just one backslash is plainly escaped, and never reaches Python code.
_LIKELY_CLOSERS = {quote: re.compile(rb"%c(?<![^\\]\\.)" % quote) for quote in b"\"'"}


class EscapeError(Exception):
    def __init__(self, problem: str, offset: int) -> None:
        super().__init__(problem)
        self.offset = offset


def closing_quote(data: bytes, opening: int) -> int:
    """Where the string that opens at `opening` closes, or -1 if it does not on that line."""
    for match in _LIKELY_CLOSERS[data[opening]].finditer(data, opening + 1):
        closing = before = match.start()
        while data[before - 1] == _BACKSLASH:
            before -= 1
        if (closing - before) % 2 == 0:
            return closing if data.find(b"\n", opening, closing) < 0 else -1
    return -1


def unescape(body: bytes) -> bytes:
    """The value of what stands between the quotes."""
    if b"\\" not in body:
        return body
    if _has_only_usual_escapes(body):
        return codecs.escape_decode(body)[0]
    return _ESCAPE.sub(_escaped_value, body)


def _has_only_usual_escapes(body: bytes) -> bool:
    if len(body) < _LONG:
        return not _UNUSUAL_ESCAPE.search(body.replace(b"\\\\", b""))
    text = np.frombuffer(body, np.uint8)
    blocks = range(0, len(text), _BLOCK)
    places = np.concatenate([_backslashes_before_no_octal(text[i : i + _BLOCK + 1]) + i for i in blocks])
    # In a run of backslashes, every second one is itself escaped.
    run_starts = np.maximum.accumulate(np.where(np.diff(places, prepend=-2) > 1, places, 0))
    followers = text[places[(places - run_starts) & 1 == 0] + 1]
    return not followers.tobytes().translate(None, _USUAL_FOLLOWERS)


def _backslashes_before_no_octal(text: Array) -> Array:
    return np.flatnonzero((text[:-1] == _BACKSLASH) & (text[1:] - np.uint8(ord("0")) > 3))


def _escaped_value(match: re.Match[bytes]) -> bytes:
    kind = match.lastgroup or ""
    text = match[kind]
    try:
        if kind == "letter":
            return bytes([_LETTERS[text]])
        if kind == "unicode":
            return chr(int(text[1:], 16)).encode()
        if kind == "pair":
            return bytes.fromhex((text[1:5] + text[7:]).decode()).decode("utf-16-be").encode()
        return bytes([int(text, 8 if kind == "octal" else 16)])
    except (KeyError, ValueError, OverflowError):
        shown = match[0].decode("ascii", "replace")
        raise EscapeError(f"{shown if shown.isprintable() else 'this'} is not a valid escape", match.start()) from None


_PRINTED = {code: chr(code) if 32 <= code < 127 else f"\\{code:03o}" for code in range(256)}
_PRINTED.update({_LETTERS[letter.encode()]: f"\\{letter}" for letter in "nrt\"'\\"})
_PRINTED_IN_TEXT = {code: _PRINTED[code] for code in range(128)}
_NEEDS_ESCAPE = re.compile(r"""[\x00-\x1f"'\\\x7f\ud800-\udfff]""")


def escape_text(text: str, errors: str = "strict") -> str:
    """A string field as protobuf prints it, which leaves characters beyond ASCII as they are."""
    if not _NEEDS_ESCAPE.search(text):
        return text
    encoded = text.encode("utf-8", errors)
    is_utf8 = encoded.decode("utf-8", "replace") == text
    return text.translate(_PRINTED_IN_TEXT) if is_utf8 else "".join(escape_bytes(encoded))


def escape_bytes(data: bytes) -> list[str]:
    """A bytes field as protobuf prints it, in pieces."""
    if len(data) < _LONG:
        return [data.decode("latin-1").translate(_PRINTED)]
    values = np.frombuffer(data, np.uint8)
    padded = (_padded_spellings().take(values[i : i + _BLOCK]) for i in range(0, len(values), _BLOCK))
    return [block.tobytes().translate(None, b"\0").decode("ascii") for block in padded]


@cache
def _padded_spellings() -> Array:
    """Each byte's spelling, padded with zeros to four characters."""
    return np.array([_PRINTED[code] for code in range(256)], "S4").view(np.uint32)
