"""RE2's syntax, translated for Python's `re`.

The two look alike and differ in many details: `$`, `\\s`, `[[:alpha:]]`, `\\pL`, flags in mid-pattern. So each piece is
written anew in a form with one meaning, and what is not RE2 is refused. Patterns match the text that `to_text` gives.
"""

import functools
import itertools
import re
import sys
import unicodedata
from typing import NoReturn, TypeAlias

from graphdef.ir.errors import GraphError

Ranges: TypeAlias = list[tuple[int, int]]

_MAX_REPEAT = 1000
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
def compile_re2(pattern: bytes) -> re.Pattern[str]:
    try:
        return re.compile(_Translator(pattern.decode()).translate())
    except (ValueError, re.error, RecursionError) as error:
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


class _Translator:
    def __init__(self, pattern: str) -> None:
        self.pattern = pattern
        self.position = 0
        self.flags: frozenset[str] = frozenset()
        self.pieces: list[str] = []  # Of the innermost open group. A repetition applies to the last of them.
        self.open_groups: list[tuple[str, list[str], frozenset[str]]] = []

    def translate(self) -> str:
        while self.position < len(self.pattern):
            self._step()
        if self.open_groups:
            raise ValueError("a ( is not closed")
        return "".join(self.pieces)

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
            self.pieces.append("|")
        elif match := self._take_repetition():
            self._repeat(match)
        elif match := self._take(r"\\Q(.*?)(?:\\E|\Z)"):
            self.pieces += map(self._literal, match[1])
        else:
            self.pieces.append(self._atom())

    def _open_group(self) -> None:
        opening, flags = "(", self.flags
        if match := self._take(r"\?([imsU]*)(?:-([imsU]+))?([:)])"):
            opening, flags = "(?:", self.flags.union(match[1]).difference(match[2] or "")
        elif not self._take(r"\?P?<\w+>") and self._take(r"\?"):
            self._refuse("RE2 has no such group")
        if not match or match[3] == ":":
            self.open_groups.append((opening, self.pieces, self.flags))
            self.pieces = []
        self.flags = flags

    def _close_group(self) -> None:
        if not self.open_groups:
            self._refuse("a ) closes nothing")
        body = "".join(self.pieces)
        opening, self.pieces, self.flags = self.open_groups.pop()
        self.pieces.append(f"{opening}{body})")

    def _take_repetition(self) -> re.Match[str] | None:
        return self._take(r"([*+?]|\{(0|[1-9][0-9]*)(?:,(0|[1-9][0-9]*)?)?\})(\??)")

    def _repeat(self, match: re.Match[str]) -> None:
        if not self.pieces or self.pieces[-1] == "|" or self._take_repetition():
            self._refuse("a repetition has nothing to repeat")
        if max(int(match[2] or 0), int(match[3] or 0)) > _MAX_REPEAT:
            self._refuse(f"a count exceeds {_MAX_REPEAT}")
        is_lazy = bool(match[4]) != ("U" in self.flags)
        self.pieces[-1] = f"(?:{self.pieces[-1]}){match[1]}{'?' if is_lazy else ''}"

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
