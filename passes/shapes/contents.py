"""What handles and variants hold: variables, TensorArrays, tensor lists, optionals and datasets."""

from __future__ import annotations

from collections.abc import Hashable, Iterable

from attrs import frozen

from graphdef.ir.shape import Dims
from graphdef.passes.shapes.facts import Content, Fact
from graphdef.passes.shapes.sizes import join, static

# A chain of nodes can nest variants without end.
_MAX_NESTING = 4


@frozen
class VariableContent(Content):
    """A handle of, or a reference to, one of the variables `keys`, whose value always has the shape `dims`."""

    keys: frozenset[Hashable]
    dims: Dims | None

    def join(self, other: VariableContent) -> VariableContent:
        return VariableContent(self.keys | other.keys, static(join(self.dims, other.dims)))


@frozen
class Restored(Content):
    """A tensor from a checkpoint, which is taken to fit the variable that it is assigned to."""


@frozen
class ArrayContent(Content):
    """A handle. `declared` is the element shape that the array enforces; what is written to it is in the Store."""

    key: Hashable
    declared: Dims | None
    length: int | None


@frozen
class TableContent(Content):
    """A handle of a lookup table, in which a key of that rank has a value of that shape.

    A dense table exports its buckets instead of its entries.
    """

    key_rank: int | None
    value_dims: Dims | None
    exports_as_stored: bool


@frozen
class Written:
    """The shape that all the tensors in a container have, if it has any."""

    dims: Dims | None = None
    is_empty: bool = False

    def join(self, other: Written) -> Written:
        if self.is_empty or other.is_empty:
            return other if self.is_empty else self
        return Written(static(join(self.dims, other.dims)))


NOTHING_WRITTEN = Written(is_empty=True)


@frozen
class ElementShape:
    """The `element_shape` of a list op. A size of -1 and `is_open` leave the size or the rank to the elements.

    None is something else: a number, or a rank, that is given when the graph runs.
    """

    dims: Dims | None = None
    is_open: bool = False

    def join(self, other: ElementShape) -> ElementShape:
        return ElementShape(static(join(self.dims, other.dims)), self.is_open and other.is_open)


@frozen
class ListContent(Content):
    """`is_full` says that no element is unset."""

    declared: ElementShape = ElementShape()
    written: Written = Written()
    length: int | None = None
    is_full: bool = False

    def join(self, other: ListContent) -> ListContent:
        length = self.length if self.length == other.length else None
        is_full = self.is_full and other.is_full
        return ListContent(self.declared.join(other.declared), self.written.join(other.written), length, is_full)


@frozen
class Components(Content):
    """The tensors of an optional, or of each element of a dataset. `facts` is None for an optional with no value."""

    facts: tuple[Fact, ...] | None
    depth: int = 0

    @classmethod
    def of(cls, facts: Iterable[Fact]) -> Components:
        kept = [Fact(fact.dtype, fact.shape, content=_unless_deep(fact.content)) for fact in facts]
        return cls(tuple(kept), 1 + max((_depth(fact.content) for fact in kept), default=0))

    def join(self, other: Components) -> Components | None:
        if self.facts is None or other.facts is None:
            return other if self.facts is None else self
        if len(self.facts) != len(other.facts):
            return None
        return Components.of(map(Fact.join, self.facts, other.facts))


def _depth(content: Content | None) -> int:
    return content.depth if isinstance(content, Components) else 0


def _unless_deep(content: Content | None) -> Content | None:
    return content if _depth(content) < _MAX_NESTING else None
