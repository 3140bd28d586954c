"""What is known of one tensor."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable
from typing import Any

import numpy as np
from attrs import field, frozen

from graphdef.ir.dtypes import Array, DType
from graphdef.ir.shape import Dims
from graphdef.ir.tensor import to_array
from graphdef.passes.shapes.sizes import Size, Sizes, Symbol, fresh_symbol, join, proven_equal, show, static

# Values are followed for the sake of shapes, so only small ones are kept.
MAX_VALUE_SIZE = 256
INDEX_TYPES = (DType.int32, DType.int64)


class Content:
    """What is known of the thing behind a handle or inside a variant. It holds no symbols."""

    __slots__ = ()

    def join(self, other: Any) -> Content | None:
        """What holds for both this and another of its class."""
        return self if self == other else None


def _to_sizes(sizes: Iterable[Size] | None) -> Sizes | None:
    return None if sizes is None else tuple(sizes)


@frozen(eq=False, repr=False, weakref_slot=False)
class Fact:
    """What holds for a tensor whenever it is computed. Make one with `Fact(dtype, shape)` or `Fact.of(array)`.

    `sizes` is `shape` with a Symbol for each unknown size, and `whole` stands for a shape of unknown rank.
    `partial` holds the elements of an integer scalar or vector of which only some are known; read it as `items`.
    """

    dtype: DType | None = None
    sizes: Sizes | None = field(default=None, converter=_to_sizes)
    value: Array | None = None
    partial: Sizes | None = None
    content: Content | None = None
    whole: Symbol | None = None

    @classmethod
    def of(cls, value: Any, dtype: DType | None = None) -> Fact:
        """The fact of a constant. A large one keeps only its dtype and shape."""
        array = to_array(value, dtype)
        dtype = dtype or DType.of(array.dtype)
        if array.size > MAX_VALUE_SIZE:
            return cls(dtype, array.shape)
        array = array.copy()
        array.flags.writeable = False
        return cls(dtype, array.shape, array)

    @classmethod
    def of_items(cls, items: Iterable[Size], dtype: DType | None, *, scalar: bool = False) -> Fact:
        """An integer vector, or a scalar, with these elements."""
        items = tuple(items)
        shape = () if scalar else (len(items),)
        if dtype is None or dtype not in INDEX_TYPES or len(items) > MAX_VALUE_SIZE:
            return cls(dtype, shape)
        bound = 2**31 if dtype is DType.int32 else 2**63
        items = tuple([_unless_overflowing(item, bound) for item in items])
        if all(isinstance(item, int) for item in items):
            array = np.array(items, dtype.numpy).reshape(shape)
            array.flags.writeable = False
            return cls(dtype, shape, array)
        return cls(dtype, shape, None, None if items.count(None) == len(items) else items)

    @property
    def shape(self) -> Dims | None:
        """A tuple with None for each unknown size, or None if the rank is unknown."""
        return static(self.sizes)

    @property
    def rank(self) -> int | None:
        return None if self.sizes is None else len(self.sizes)

    @property
    def items(self) -> Sizes | None:
        """The elements of a small integer scalar or vector: each an int, the Symbol of a size, or None."""
        if self.partial is not None:
            return self.partial
        if self.sizes is None or len(self.sizes) > 1:
            return None
        if self.value is not None and self.value.dtype.kind in "iu":
            return tuple(self.value.reshape(-1).tolist())
        length = self.sizes[0] if self.sizes else 1
        return (None,) * length if isinstance(length, int) and length <= MAX_VALUE_SIZE else None

    def same_shape(self, other: Fact) -> bool:
        """Whether the two tensors are proven to have one shape, unknown sizes included."""
        if self.sizes is None:
            return self.whole is not None and self.whole == other.whole
        return self.sizes == other.sizes and None not in self.sizes

    def covers(self, other: Fact) -> bool:
        """Whether broadcasting against the other tensor is proven to leave this one's shape as it is."""
        if self.sizes is None or other.sizes is None:
            return other.sizes == () or self.same_shape(other)
        pairs = zip(reversed(self.sizes), reversed(other.sizes), strict=False)
        return len(other.sizes) <= len(self.sizes) and all(b == 1 or proven_equal(a, b) for a, b in pairs)

    def like(self, dtype: DType | None) -> Fact:
        """A tensor of this very shape, of which nothing else is known."""
        if dtype is self.dtype and self.value is None and self.partial is None and self.content is None:
            return self
        return Fact(dtype, self.sizes, whole=self.whole)

    def named(self) -> Fact:
        """The same, with a new symbol for whatever is unknown in its shape and has none."""
        sizes = self.sizes
        if sizes is None:
            return self if self.whole else Fact(self.dtype, None, None, None, self.content, fresh_symbol())
        if None not in sizes:
            return self
        sizes = tuple([fresh_symbol() if size is None else size for size in sizes])
        return Fact(self.dtype, sizes, None, self.partial, self.content)

    def renamed(self, rename: Callable[[int], int]) -> Fact:
        """The same, with other serial numbers in its symbols."""

        def symbol(old: Symbol) -> Symbol:
            return Symbol(old.coefficient, tuple(sorted(map(rename, old.factors))))

        def each(sizes: Sizes | None) -> Sizes | None:
            return sizes and tuple([symbol(size) if isinstance(size, Symbol) else size for size in sizes])

        whole = self.whole and symbol(self.whole)
        return Fact(self.dtype, each(self.sizes), self.value, each(self.partial), self.content, whole)

    def join(self, other: Fact) -> Fact:
        """What holds for a tensor that is one of the two."""
        if self == other:
            return self
        dtype = self.dtype if self.dtype is other.dtype else None
        sizes = join(self.sizes, other.sizes)
        if dtype in INDEX_TYPES and sizes is not None and (items := join(self.items, other.items)) is not None:
            return Fact.of_items(items, dtype, scalar=not sizes)
        mine, theirs = self.content, other.content
        content = mine.join(theirs) if mine is not None and type(mine) is type(theirs) else None
        return Fact(dtype, sizes, None, None, content, self.whole if self.whole == other.whole else None)

    def _key(self) -> Hashable:
        value = self.value
        bits = None if value is None else tuple(value.flat) if value.dtype == object else value.tobytes()
        return self.dtype, self.sizes, bits, self.partial, self.content, self.whole

    def __eq__(self, other: object) -> bool:
        return self is other or (isinstance(other, Fact) and self._key() == other._key())

    def __hash__(self) -> int:
        return hash(self._key())

    def __str__(self) -> str:
        return f"{self.dtype or '?'}{show(self.sizes)}"

    def __repr__(self) -> str:
        known = self.partial if self.value is None else self.value.tolist()
        return f"<Fact {self}{'' if known is None else f' = {known!r:.80}'}>"


def _unless_overflowing(item: Size, bound: int) -> Size:
    number = item.coefficient if isinstance(item, Symbol) else item
    return item if number is not None and -bound <= number < bound else None


UNKNOWN = Fact()
