"""RE2's syntax, translated into instructions for the matcher.

Python's `re` looks alike and differs in many details: `$`, `\\s`, `[[:alpha:]]`, `\\pL`, flags in mid-pattern. So each
piece is written in a form with one meaning, and what is not RE2 is refused. Patterns match the text of `to_text`.
"""

from __future__ import annotations

import functools
import itertools
import re
import sys
import unicodedata
from typing import NamedTuple, NoReturn, TypeAlias

from graphdef.interp.kernels._matching import Code, Regex, either, one_or_more, optional
from graphdef.ir.errors import GraphError

Ranges: TypeAlias = list[tuple[int, int]]

_MAX_REPEAT = 1000
_MAX_INSTRUCTIONS = 500_000
_SURROGATES = (0xD800, 0xDFFF)  # They stand for bytes that are not UTF-8, which nothing matches.
# Each pair of characters is a range.
_PERL_CLASSES = {"d": "09", "s": "\t\n\f\r  ", "w": "09AZ__az"}
_POSIX_CLASSES = {
    "alnum": "09AZaz",
    "alpha": "AZaz",
    "ascii": "\0\x7f",
    "blank": "\t\t  ",
    "cntrl": "\0\x1f\x7f\x7f",
    "digit": "09",
    "graph": "!~",
    "lower": "az",
    "print": " ~",
    "punct": "!/:@[`{~",
    "space": "\t\r  ",
    "upper": "AZ",
    "word": "09AZ__az",
    "xdigit": "09AFaf",
}
_CONTROL_ESCAPES = {"a": "\a", "f": "\f", "n": "\n", "r": "\r", "t": "\t", "v": "\v"}
_ASSERTIONS = {r"\A": r"\A", r"\z": r"\Z", r"\b": r"(?a:\b)", r"\B": r"(?a:(?!\b))"}


@functools.lru_cache(maxsize=256)
def compile_re2(pattern: bytes) -> Regex:
    try:
        return _Translator(pattern.decode()).translate()
    except ValueError as error:
        raise GraphError(f"cannot use the pattern {pattern!r:.200}: {error}") from None


def _pairs(bounds: str) -> Ranges:
    return list(zip(map(ord, bounds[::2]), map(ord, bounds[1::2]), strict=True))


def _complement(ranges: Ranges) -> Ranges:
    gaps, start = [], 0
    for low, high in sorted([*ranges, _SURROGATES, (sys.maxunicode + 1, sys.maxunicode + 1)]):
        if low > start:
            gaps.append((start, low - 1))
        start = max(start, high + 1)
    return gaps


@functools.cache
def _categories() -> dict[str, Ranges]:
    found: dict[str, Ranges] = {"Any": _complement([])}
    start = 0
    for name, run in itertools.groupby(map(unicodedata.category, map(chr, range(sys.maxunicode + 1)))):
        stop = start + len(list(run))
        if name not in ("Cn", "Cs"):
            for key in (name, name[0]):
                found.setdefault(key, []).append((start, stop - 1))
        start = stop
    return found


@functools.cache
def _case_orbits() -> list[list[int]]:
    """The sets of characters that differ only in case."""
    orbits: dict[str, list[int]] = {}
    for code in range(0x1F000):  # No letter beyond this has case.
        char = chr(code)
        folded = next((form for form in (char.casefold(), char.lower()) if len(form) == 1), char)
        if folded != char:
            orbits.setdefault(folded, [ord(folded)]).append(code)
    return list(orbits.values())


def _in_any_case(ranges: Ranges) -> Ranges:
    member = re.compile(_spell(ranges)).match
    touched = (orbit for orbit in _case_orbits() if any(member(chr(code)) for code in orbit))
    return [*ranges, *((code, code) for orbit in touched for code in orbit)]


def _spell(ranges: Ranges) -> str:
    return f"[{''.join(f'{re.escape(chr(low))}-{re.escape(chr(high))}' for low, high in ranges)}]" if ranges else "(?!)"


class _Repeatable(NamedTuple):
    """What a repetition applies to. If it is itself `x*`, `x+` or `x?`, `repeats` has x, the sign and the flags."""

    code: Code
    copies: int = 1  # The product of the counts around its most repeated part.
    repeats: tuple[_Repeatable, str, frozenset[str]] | None = None


def _in_turn(pieces: list[_Repeatable]) -> _Repeatable:
    if len(pieces) == 1:
        return pieces[0]
    if sum(len(piece.code) for piece in pieces) > _MAX_INSTRUCTIONS:
        raise ValueError("it is too large")
    return _Repeatable(
        [step for piece in pieces for step in piece.code], max((piece.copies for piece in pieces), default=1)
    )


def _any_of(options: list[list[_Repeatable]]) -> _Repeatable:
    pieces = list(map(_in_turn, options))
    while len(pieces) > 1:  # In pairs, so that a long list of words takes no quadratic time.
        pairs = zip(pieces[::2], pieces[1::2], strict=False)
        pieces = [_Repeatable(either(a.code, b.code), max(a.copies, b.copies)) for a, b in pairs] + pieces[
            len(pieces) & ~1 :
        ]
    return pieces[0]


def _repeated(piece: _Repeatable, sign: str, flags: frozenset[str]) -> _Repeatable:
    """With the flag U it is lazy. RE2 reads a sign upon a sign as one, which decides what an empty round captures."""
    if piece.repeats and piece.repeats[2] == flags:
        piece, inner, _ = piece.repeats
        sign = sign if sign == inner else "*"
    code = piece.code if sign == "?" else one_or_more(piece.code, lazy="U" in flags)
    return _Repeatable(code if sign == "+" else optional(code, lazy="U" in flags), piece.copies, (piece, sign, flags))


def _counted(piece: _Repeatable, least: int, most: int | None, flags: frozenset[str]) -> _Repeatable:
    copies = piece.copies * (max(least, most or 0) or 1)
    if copies > _MAX_REPEAT:
        raise ValueError(f"its counts come to more than {_MAX_REPEAT}")
    if most is None:
        rest = [_repeated(piece, "+" if least else "*", flags)]
        return _in_turn([piece] * (least - 1) + rest)._replace(copies=copies)
    if most < least:
        raise ValueError("a count runs backwards")
    rest = []
    for _ in range(most - least):
        rest = [_repeated(_in_turn([piece, *rest]), "?", flags)]
    return _in_turn([piece] * least + rest)._replace(copies=copies)


class _Translator:
    def __init__(self, pattern: str) -> None:
        self.pattern = pattern
        self.position = self.groups = 0
        self.flags: frozenset[str] = frozenset()
        self.options: list[list[_Repeatable]] = [[]]  # Of the innermost open group.
        self.open_groups: list[tuple[int, list[list[_Repeatable]], frozenset[str]]] = []

    def translate(self) -> Regex:
        while self.position < len(self.pattern):
            self._step()
        if self.open_groups:
            raise ValueError("a ( is not closed")
        return Regex(_any_of(self.options).code, self.groups)

    def _take(self, expression: str) -> re.Match[str] | None:
        match = re.compile(expression, re.DOTALL).match(self.pattern, self.position)
        if match:
            self.position = match.end()
        return match

    def _refuse(self, why: str) -> NoReturn:
        raise ValueError(f"{why}, at character {self.position}")

    def _step(self) -> None:
        if self._take(r"\("):
            self._open_group()
        elif self._take(r"\)"):
            self._close_group()
        elif self._take(r"\|"):
            self.options.append([])
        elif match := self._take_repetition():
            self._repeat(match)
        elif match := self._take(r"\\Q(.*?)(?:\\E|\Z)"):
            self.options[-1] += [_Repeatable([self._literal(char)]) for char in match[1]]
        else:
            self.options[-1].append(_Repeatable([self._atom()]))

    def _open_group(self) -> None:
        flags = self.flags
        if match := self._take(r"\?([imsU]*)(?:-([imsU]+))?([:)])"):
            flags = self.flags.union(match[1]).difference(match[2] or "")
        elif not self._take(r"\?P?<\w+>") and self._take(r"\?"):
            self._refuse("RE2 has no such group")
        if not match or match[3] == ":":
            self.groups += not match
            self.open_groups.append((0 if match else self.groups, self.options, self.flags))
            self.options = [[]]
        self.flags = flags

    def _close_group(self) -> None:
        if not self.open_groups:
            self._refuse("a ) closes nothing")
        body = _any_of(self.options)
        group, self.options, self.flags = self.open_groups.pop()
        self.options[-1].append(_Repeatable([2 * group, *body.code, 2 * group + 1], body.copies) if group else body)

    def _take_repetition(self) -> re.Match[str] | None:
        return self._take(r"([*+?]|\{(0|[1-9][0-9]*)(?:,(0|[1-9][0-9]*)?)?\})(\??)")

    def _repeat(self, match: re.Match[str]) -> None:
        pieces = self.options[-1]
        if not pieces or self._take_repetition():
            self._refuse("a repetition has nothing to repeat")
        flags = self.flags ^ {"U"} if match[4] else self.flags
        if match[2] is None:
            pieces[-1] = _repeated(pieces[-1], match[1], flags)
        else:
            most = match[3] if "," in match[1] else match[2]
            pieces[-1] = _counted(pieces[-1], int(match[2]), None if most is None else int(most), flags)

    def _atom(self) -> str:
        if self._take(r"\^"):
            return "(?m:^)" if "m" in self.flags else r"\A"
        if self._take(r"\$"):
            return "(?m:$)" if "m" in self.flags else r"\Z"
        if match := self._take(r"\\[AzbB]"):
            return _ASSERTIONS[match[0]]
        if self._take(r"\."):
            return r"[^\ud800-\udfff]" if "s" in self.flags else r"[^\n\ud800-\udfff]"
        if match := self._take(r"\[(\^?)"):
            return _spell(self._bracket(negated=bool(match[1])))
        named = self._named_class()
        return self._literal(self._character()) if named is None else _spell(named)

    def _literal(self, char: str) -> str:
        return _spell(self._class(_pairs(char * 2))) if "i" in self.flags else re.escape(char)

    def _class(self, ranges: Ranges, *, negated: bool = False) -> Ranges:
        if "i" in self.flags:
            ranges = _in_any_case(ranges)
        return _complement(ranges if negated else _complement(ranges))

    def _bracket(self, *, negated: bool) -> Ranges:
        ranges: Ranges = []
        start = self.position
        while self.position == start or not self._take(r"\]"):
            ranges += self._bracket_item()
        return self._class(ranges, negated=negated)

    def _bracket_item(self) -> Ranges:
        if match := self._take(r"\[:(\^?)(.*?):\]"):
            if match[2] not in _POSIX_CLASSES:
                self._refuse("there is no such class")
            return self._class(_pairs(_POSIX_CLASSES[match[2]]), negated=bool(match[1]))
        if (named := self._named_class()) is not None:
            return named
        low = self._character()
        high = self._character() if self._take(r"-(?!\])") else low
        if high < low:
            self._refuse("a range runs backwards")
        return _pairs(low + high)

    def _named_class(self) -> Ranges | None:
        if match := self._take(r"\\([dswDSW])"):
            return self._class(_pairs(_PERL_CLASSES[match[1].lower()]), negated=match[1].isupper())
        if match := self._take(r"\\([pP])(?:\{(\^?)([^}]*)\}|(.))"):
            ranges = _categories().get(match[3] or match[4])
            if ranges is None:
                self._refuse("only general categories such as \\p{Lu} are supported, and not scripts")
            return self._class(ranges, negated=(match[1] == "P") != bool(match[2]))
        return None

    def _character(self) -> str:
        if match := self._take(r"[^\\]|\\[\0-/:-@\[-`{-\x7f]"):
            return match[0][-1]
        if match := self._take(r"\\([afnrtv])"):
            return _CONTROL_ESCAPES[match[1]]
        if match := self._take(r"\\(0[0-7]{0,2}|[1-7][0-7]{1,2})"):
            return chr(int(match[1], 8))
        if match := self._take(r"\\x(?:([0-9a-fA-F]{2})|\{0*([0-9a-fA-F]{1,6})\})"):
            return chr(int(match[1] or match[2], 16))
        self._refuse("it ends early, or has an escape that is not supported")
