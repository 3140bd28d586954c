"""Matching a regular expression as RE2 does, in time that is linear in the text.

An expression is a list of instructions. The matcher backtracks, but takes no choice twice at one place in the text.
Python's `re` matches only the stretches between choices, on which it cannot be slow.
"""

import itertools
import re
from typing import NamedTuple, TypeAlias

from graphdef.interp.budgets import spend


class Choice(NamedTuple):
    """How far to jump first, and how far if that fails. Without `second`, it is a plain jump."""

    first: int
    second: int | None = None


# A string is a pattern for `re` that has no choice in it. A number is an end of a group, which is noted.
Code: TypeAlias = list[str | int | Choice]
Marks: TypeAlias = tuple[int, ...]

_CHOICES_PER_CHARGE = 1024
_WORK_PER_CHOICE = 600


def either(first: Code, second: Code) -> Code:
    return [Choice(1, len(first) + 2), *first, Choice(len(second) + 1), *second]


def optional(code: Code, *, lazy: bool) -> Code:
    return [_choice(1, len(code) + 1, lazy), *code]


def one_or_more(code: Code, *, lazy: bool) -> Code:
    return [*code, _choice(-len(code), 1, lazy)]


def _choice(more: int, enough: int, lazy: bool) -> Choice:
    return Choice(enough, more) if lazy else Choice(more, enough)


class Regex:
    """A match is the two ends of each group in turn, the whole first, with -1 for a group that took no part."""

    def __init__(self, code: Code, groups: int) -> None:
        self.groups = groups
        self._code = [re.compile(each).match if isinstance(each, str) else each for each in [*code, 1]]
        self._opening = re.compile("|".join(_openings(code))).search

    def fullmatch(self, text: str) -> bool:
        return self._match(text, 0, {}, to_the_end=True) is not None

    def search(self, text: str, start: int) -> Marks | None:
        taken: dict[int, int] = {}  # What has failed from one start fails from the next.
        while start <= len(text) and (opening := self._opening(text, start)):
            if marks := self._match(text, opening.start(), taken, to_the_end=False):
                return marks
            start = opening.start() + 1
        return None

    def _match(self, text: str, start: int, taken: dict[int, int], *, to_the_end: bool) -> Marks | None:
        code, choices = self._code, itertools.count(1)
        untried = [(0, start, (start, *[-1] * (2 * self.groups + 1)))]
        while untried:
            at, position, marks = untried.pop()
            while at < len(code):
                step = code[at]
                if isinstance(step, int):
                    at, marks = at + 1, (*marks[:step], position, *marks[step + 1 :])
                elif not isinstance(step, Choice):
                    if not (match := step(text, position)):
                        break
                    at, position = at + 1, match.end()
                elif step.second is None:
                    at += step.first
                elif (earlier := taken.get(position, 0)) >> at & 1:
                    break
                else:
                    if not next(choices) % _CHOICES_PER_CHARGE:
                        spend(_CHOICES_PER_CHARGE * _WORK_PER_CHOICE)
                    taken[position] = earlier | 1 << at
                    untried.append((at + step.second, position, marks))
                    at += step.first
            else:
                if position == len(text) or not to_the_end:
                    return marks
        return None


def _openings(code: Code) -> set[str]:
    """One of these patterns matches wherever a match starts."""
    found, seen, pending = set(), set(), [0]
    while pending:
        at = pending.pop()
        step = code[at] if at < len(code) else ""
        if isinstance(step, str):
            found.add(step)
        elif at not in seen:
            seen.add(at)
            pending += [at + 1] if isinstance(step, int) else [at + jump for jump in step if jump is not None]
    return found
