"""Where values lie in memory, and moving them to where a primitive wants them."""

from __future__ import annotations

import math
import weakref
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from attrs import define, evolve, frozen

from graphdef.interp.backends.onednn.operations import Sizes
from graphdef.interp.backends.onednn.primitives import (
    BoundPrimitive,
    Layout,
    Primitive,
    PrimitiveArg,
    aligned_bytes,
    new_stream,
)
from graphdef.ir.dtypes import Array


@define(eq=False)
class Storage:
    """Bytes in a workspace, or else the `data` of a constant."""

    nbytes: int
    data: Array | None = None


@frozen(eq=False)
class Place:
    """A tensor in a buffer: with `strides` in elements, or in the `blocked` layout of its axes in that `order`."""

    buffer: Storage
    shape: Sizes
    strides: Sizes = ()
    blocked: Layout | None = None
    order: Sizes = ()

    @property
    def is_dense(self) -> bool:
        """Whether it lies in C order."""
        if self.blocked is not None:
            return False
        axes = zip(self.shape, self.strides, dense_strides(self.shape), strict=True)
        return all(size == 1 or stride == wanted for size, stride, wanted in axes)

    def layout(self, order: Sequence[int] | None = None) -> Layout:
        """How oneDNN sees it, with its axes in that order. A blocked tensor has only its own order."""
        if self.blocked is not None:
            assert order == self.order
            return self.blocked
        # oneDNN knows a layout by all its strides, even those of axes of size 1.
        strides = dense_strides(self.shape) if order is None and self.is_dense else self.strides
        order = order or range(len(self.shape))
        return Layout.strided([self.shape[axis] for axis in order], [strides[axis] for axis in order])

    def like(self) -> Place:
        """Room for another tensor that lies as this one does."""
        return evolve(self, buffer=Storage(self.buffer.nbytes))

    def transposed(self, order: Sizes) -> Place:
        shape, strides = (tuple(sizes[axis] for axis in order) for sizes in (self.shape, self.strides))
        return Place(self.buffer, shape, strides)


def dense_strides(shape: Sizes) -> Sizes:
    return tuple(math.prod(shape[axis + 1 :]) for axis in range(len(shape)))


def dense_place(shape: Sizes, buffer: Storage | None = None) -> Place:
    return Place(buffer or Storage(4 * math.prod(shape)), shape, dense_strides(shape))


def constant_place(array: Array) -> Place:
    """A view of the array if it is a transpose of one in C order, and otherwise of a copy."""
    order = sorted(range(array.ndim), key=lambda axis: -array.strides[axis])
    data = np.require(array.transpose(order), requirements=["C", "A"])
    return dense_place(data.shape, Storage(data.nbytes, data)).transposed(tuple(np.argsort(order).tolist()))


class PlacedPrimitive(NamedTuple):
    primitive: Primitive
    buffers: Mapping[int, Storage]


@define(eq=False)
class _Packed(Storage):
    """A constant in another layout. It keeps its `source` alive, whose address is its key."""

    source: Array | None = None
    layouts: tuple[Layout, ...] = ()


class PackedWeights:
    """Reordered constants, shared by the programs for all shapes. Each is freed with the last one that uses it."""

    def __init__(self) -> None:
        self._found: dict[tuple[Any, ...], weakref.WeakSet[_Packed]] = {}

    def get(self, data: Array, before: Layout, after: Layout) -> Storage:
        known = self._found.setdefault((data.ctypes.data, data.shape), weakref.WeakSet())
        for packed in known:
            if before.matches(packed.layouts[0]) and after.matches(packed.layouts[1]):
                return packed
        target = aligned_bytes(after.nbytes)
        reorder = Primitive("reorder", before, after)
        scratch = aligned_bytes(reorder.layout(PrimitiveArg.SCRATCHPAD).nbytes)
        BoundPrimitive(
            reorder, new_stream(), {PrimitiveArg.SRC: data, PrimitiveArg.DST: target, PrimitiveArg.SCRATCHPAD: scratch}
        ).run()
        packed = _Packed(after.nbytes, target, data, (before, after))
        known.add(packed)
        return packed


class Assembler:
    """Collects instructions."""

    def __init__(self, weights: PackedWeights) -> None:
        self.instructions: list[PlacedPrimitive] = []
        self._weights = weights
        self._scratchpad = Storage(0)

    def emit(self, primitive: Primitive, buffers: Mapping[int, Storage]) -> None:
        scratch = primitive.layout(PrimitiveArg.SCRATCHPAD).nbytes
        if scratch:
            self._scratchpad.nbytes = max(self._scratchpad.nbytes, scratch)
            buffers = {**buffers, PrimitiveArg.SCRATCHPAD: self._scratchpad}
        self.instructions.append(PlacedPrimitive(primitive, buffers))

    def converted(self, place: Place, order: Sizes | None, layout: Layout, *, copy: bool = False) -> Storage:
        """The tensor in that layout of its axes in that order. It is reordered only if it must be; a constant, once."""
        if place.blocked is not None and order != place.order:
            place = self.dense(place)
        source, before = place.buffer, place.layout(order)
        if not copy and before.matches(layout):
            return source
        if not copy and source.data is not None:
            return self._weights.get(source.data, before, layout)
        target = Storage(layout.nbytes)
        self.emit(Primitive("reorder", before, layout), {PrimitiveArg.SRC: source, PrimitiveArg.DST: target})
        return target

    def dense(self, place: Place) -> Place:
        if place.is_dense:
            return place
        order = place.order or None
        return dense_place(place.shape, self.converted(place, order, dense_place(place.shape).layout(order)))

    def strided(self, place: Place) -> Place:
        return place if place.blocked is None else self.dense(place)

    def reshaped(self, place: Place, shape: Sizes) -> Place:
        return place if place.shape == shape else dense_place(shape, self.dense(place).buffer)
