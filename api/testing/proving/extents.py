"""Shapes that stand for every size that the inputs may have."""

from collections.abc import Hashable, Iterator
from itertools import zip_longest
from typing import TypeAlias

from attrs import frozen

from graphdef.ir.shape import Dims
from graphdef.testing.proving.budget import NoProofError

Length: TypeAlias = int | frozenset[Hashable]
"""A known size, or what some unknown sizes broadcast to."""


@frozen(cache_hash=True)
class Broadcast:
    """What `lengths` and the shapes of unknown rank in `loose` broadcast to. Equal extents are equal shapes."""

    lengths: tuple[Length, ...] = ()
    loose: frozenset[Hashable] = frozenset()

    @classmethod
    def of(cls, dims: Dims | None, owner: Hashable) -> "Broadcast":
        """What is unknown is named after `owner`."""
        if dims is None:
            return cls((), frozenset([owner]))
        return cls(tuple(frozenset([(owner, i)]) if size is None or size < 0 else size for i, size in enumerate(dims)))

    @property
    def dims(self) -> Dims | None:
        return None if self.loose else tuple(length if isinstance(length, int) else None for length in self.lengths)

    @property
    def shape(self) -> tuple[int, ...] | None:
        """The sizes, if all are known."""
        known = tuple(length for length in self.lengths if isinstance(length, int))
        return known if len(known) == len(self.lengths) and not self.loose else None

    def broadcast(self, other: "Broadcast") -> "Broadcast":
        if self == other:
            return self
        pairs = zip_longest(reversed(self.lengths), reversed(other.lengths), fillvalue=1)
        return Broadcast(tuple(_broadcast(a, b) for a, b in pairs)[::-1], self.loose | other.loose)

    def demands(self, other: "Broadcast") -> Iterator[frozenset[Hashable]]:
        """The pairs of sizes and shapes that must suit each other for the two to broadcast."""
        if self == other:
            return
        for a, b in zip(reversed(self.lengths), reversed(other.lengths), strict=False):
            yield from (frozenset([m, n]) for m in _members(a) for n in _members(b) if m != n)
        for first, second in (self, other), (other, self):
            for shape in first.loose - second.loose:
                yield from (frozenset([shape, each]) for each in second.loose)
                for axis, length in enumerate(reversed(second.lengths)):
                    yield from (frozenset([shape, ("axis", axis, member)]) for member in _members(length))


SCALAR = Broadcast()


def _members(length: Length) -> frozenset[Hashable]:
    return frozenset([length]) - {1} if isinstance(length, int) else length


def _broadcast(a: Length, b: Length) -> Length:
    if a == 1 or b == 1 or a == b:
        return b if a == 1 else a
    if isinstance(a, int):
        if isinstance(b, int):
            raise NoProofError(f"the sizes {a} and {b} do not broadcast")
        return a
    return b if isinstance(b, int) else a | b
