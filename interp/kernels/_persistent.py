"""A list that is a value: a change gives a new list, in logarithmic time, and the two share what they can."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from typing import Any

_BITS = 5
_WIDTH = 1 << _BITS
_MASK = _WIDTH - 1
_BLANK = (None,) * _WIDTH


class PersistentList:
    """A tree of lists of 32, indexed by the digits of a position. None stands for an unset item or subtree."""

    __slots__ = ("_root", "_shift", "size")

    def __init__(self, size: int = 0, root: Any = None, shift: int = 0) -> None:
        while size > _WIDTH << shift:
            root, shift = root and [root, *_BLANK[1:]], shift + _BITS
        self.size, self._root, self._shift = size, root, shift

    @classmethod
    def of(cls, items: Sequence[Any]) -> PersistentList:
        level, shift = list(items), 0
        while True:
            level += _BLANK[: -len(level) % _WIDTH]
            level = [level[start : start + _WIDTH] for start in range(0, len(level), _WIDTH)]
            if len(level) <= 1:
                return cls(len(items), level[0] if level else None, shift)
            shift += _BITS

    def get(self, index: int) -> Any:
        node = self._root
        for shift in range(self._shift, -1, -_BITS):
            if node is None:
                return None
            node = node[index >> shift & _MASK]
        return node

    def set(self, index: int, item: Any) -> PersistentList:
        """The list with another item at `index`. It grows if that is past the end."""
        changed = PersistentList(max(self.size, index + 1), self._root, self._shift)
        node = changed._root = list(changed._root or _BLANK)
        for shift in range(changed._shift, 0, -_BITS):
            digit = index >> shift & _MASK
            child = node[digit] = list(node[digit] or _BLANK)
            node = child
        node[index & _MASK] = item
        return changed

    def resized(self, size: int) -> PersistentList:
        if size >= self.size:
            return PersistentList(size, self._root, self._shift)
        if size == self.size - 1:
            return PersistentList(size, self.set(size, None)._root, self._shift)
        return PersistentList.of(list(itertools.islice(self, size)))

    def __iter__(self) -> Iterator[Any]:
        level: Iterator[Any] = iter(self._root or _BLANK)
        for _ in range(0, self._shift, _BITS):
            level = itertools.chain.from_iterable(node or _BLANK for node in level)
        return itertools.islice(level, self.size)
