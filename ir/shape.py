"""Shapes as attributes hold them."""

from collections.abc import Iterable
from typing import TypeAlias

import attrs

from graphdef.ir.frozen import Message

Dims: TypeAlias = tuple[int | None, ...]


def _to_dims(sizes: Iterable[int | None] | None) -> Dims | None:
    return None if sizes is None else tuple([None if size is None or size == -1 else int(size) for size in sizes])


def format_dims(dims: Dims | None) -> str:
    return "[*]" if dims is None else f"[{', '.join('?' if size is None else str(size) for size in dims)}]"


def dims_compatible(first: Dims | None, second: Dims | None) -> bool:
    """Whether one tensor could have both shapes."""
    if first is None or second is None:
        return True
    if len(first) != len(second):
        return False
    return all(a is None or b is None or a == b for a, b in zip(first, second, strict=True))


@attrs.frozen(repr=False)
class Shape:
    """`dims` is None for an unknown rank, and holds None for an unknown size.

    `extras` is the whole original message where `dims` cannot tell all of it, as with named dimensions.
    """

    dims: Dims | None = attrs.field(default=None, converter=_to_dims)
    extras: Message | None = None

    def __repr__(self) -> str:
        return f"Shape({self.dims})"

    def __str__(self) -> str:
        return format_dims(self.dims)
