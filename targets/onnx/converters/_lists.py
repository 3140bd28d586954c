"""Tensor lists and TensorArrays as ONNX sequences."""

import typing
from collections.abc import Callable, Iterator
from typing import Any

import attrs
import numpy as np

from graphdef.ir.dtypes import DType
from graphdef.ir.errors import GraphError
from graphdef.ir.shape import Dims
from graphdef.targets.onnx.builder import OnnxBuilder, Value
from graphdef.targets.onnx.converters._common import (
    Length,
    apply,
    concat,
    count_of,
    equal,
    flatten,
    larger,
    length,
    pad,
    part,
    reduce,
    reshape,
    shape_of,
    size,
    take,
    tensor,
    vector,
    zeros,
)
from graphdef.targets.onnx.converters._flow import Carried, choose, repeat
from graphdef.targets.onnx.element_types import computing_type
from graphdef.targets.onnx.operations import Slot, made_by, number_in
from graphdef.targets.onnx.refusals import require

# An element that was never set is an empty tensor of this shape. TensorFlow gives it a shape only when it is read.
_UNSET = (0, 2**31 - 1)


@attrs.frozen(eq=False)
class OnnxList(Carried):
    """A list, held as a sequence, or as one tensor of `rows` for as long as nothing has changed it.

    `element_shape` is as TensorFlow's ops take it: -1, or a vector with -1 for an unknown size.
    """

    build: OnnxBuilder
    dtype: DType
    element_shape: Value | None
    rows: Value | None = None
    sequence: Value | None = None
    may_be_unset: bool = False
    grows: bool = False
    reserved: Length | None = None  # Its length, if nothing has been written to it.
    last_write: tuple["OnnxList", Value, Value] | None = None  # The list before, the index and the element.

    @classmethod
    def blank(cls, dtype: DType, element_shape: Value, count: Length, grows: bool = False) -> "OnnxList":
        build, known = element_shape.build, element_shape.value
        dtype = computing_type("SplitToSequence", dtype)
        shape = known.tolist() if known is not None and known.ndim and (known >= 0).all() else None
        rows = zeros(build, [count, *(_UNSET if shape is None else shape)], dtype)
        if shape is not None:
            return cls(build, dtype, element_shape, rows, grows=grows, reserved=count)
        is_empty = isinstance(count, int) and not count
        return cls(build, dtype, element_shape, None, _split(rows), not is_empty, grows, count)

    @property
    def value(self) -> Value:
        return self.build.stand_in(Slot(DType.variant, ()), self)

    def holding(self, sequence: Value | None = None, *, rows: Value | None = None, **changes: Any) -> "OnnxList":
        changes = {"reserved": None, "last_write": None, "may_be_unset": self.may_be_unset and rows is None, **changes}
        return attrs.evolve(self, sequence=sequence, rows=None if rows is None else rows.cast(self.dtype), **changes)

    def items(self) -> Value:
        return _split(self.rows) if self.rows is not None else typing.cast(Value, self.sequence)

    def length(self) -> Length:
        if self.reserved is not None:
            return self.reserved
        return self.build.op("SequenceLength", self.items()) if self.rows is None else size(self.rows, 0)

    def stored(self, index: Value) -> Value:
        """An element as it is held, even if it is unset."""
        if self.rows is not None:
            return take(self.rows, index)
        return self.build.add("SequenceAt", [self.items(), index], {}, [Slot(self.dtype)])[0]

    def get(self, index: Value, wanted_shape: Value | None) -> Value:
        item = self.stored(index)
        if not self.may_be_unset:
            return item
        return choose(
            _is_unset(item), lambda: [zeros(self.build, self._shape(wanted_shape), self.dtype)], lambda: [item]
        )[0]

    def _shape(self, wanted: Value | None) -> Value:
        """The shape of an element that is set, or else what the list and its reader declare."""
        build = self.build
        declared = [
            each.cast(DType.int64) for each in (self.element_shape, wanted) if each is not None and each.shape != ()
        ]
        start = flatten(apply("Max", *declared, 0)) if declared else build.const([0])

        def step(index: Value, shape: Value) -> list[Value]:
            item = self.stored(index)
            return [_is_unset(item), *choose(_is_unset(item), lambda: [shape], lambda: [shape_of(item)])]

        return repeat(
            build, self.length(), [start], step, slots=[Slot(DType.int64, (None,))], condition=build.const(True)
        )[0]

    def set(self, index: Value, item: Value, *, grows: bool = False) -> "OnnxList":
        old = self.resized(larger(self.length(), length(index) + 1)) if grows or self.grows else self
        rest = self.build.op("SequenceErase", old.items(), index)
        sequence = self.build.op("SequenceInsert", rest, item.cast(self.dtype), index)
        return old.holding(sequence, last_write=(self, index, item))

    def pushed(self, item: Value) -> "OnnxList":
        return self.holding(self.build.op("SequenceInsert", self.items(), item.cast(self.dtype)))

    def resized(self, count: Length) -> "OnnxList":
        build, unset = self.build, self.build.const(np.empty(_UNSET), self.dtype)
        (longer,) = repeat(
            build, count - self.length(), [self.items()], lambda _, items: [build.op("SequenceInsert", items, unset)]
        )
        (exact,) = repeat(build, self.length() - count, [longer], lambda _, items: [build.op("SequenceErase", items)])
        return self.holding(exact, may_be_unset=True)

    def made_of(self, count: Length, make: Callable[[Value], Value], **changes: Any) -> "OnnxList":
        """A list like this one, with `make(index)` for each element."""
        build, empty = self.build, self.build.op("SequenceEmpty", dtype=self.dtype)
        (made,) = repeat(build, count, [empty], lambda index, items: [build.op("SequenceInsert", items, make(index))])
        return self.holding(made, **changes)

    def scattered(self, indices: Value, rows: Value, *, grows: bool) -> "OnnxList":
        count = size(rows, 0)
        if self.reserved is not None and _counts_up(indices) and rows.shape and rows.dtype is not DType.string:
            return self.holding(rows=pad(rows, [(0, larger(self.reserved - count, 0)), *[(0, 0)] * (rows.rank - 1)]))
        needed = larger(reduce("ReduceMax", indices, None), -1).cast(DType.int64) + 1
        start = attrs.evolve(self.resized(larger(needed, self.length())) if grows else self, grows=False)

        def step(index: Value, items: Value) -> list[Value]:
            return [start.holding(items).set(take(indices, index), take(rows, index)).items()]

        return start.holding(repeat(self.build, count, [start.items()], step)[0], grows=self.grows)

    def pieces(self, x: Value, counts: Value) -> "OnnxList":
        """A list like this one, of `x` cut along its first axis."""
        counts = counts.cast(DType.int64)
        ends, x = self.build.op("CumSum", counts, 0), x.cast(self.dtype)
        return self.made_of(
            size(counts, 0), lambda index: part(x, 0, take(ends - counts, index), take(ends, index)), may_be_unset=False
        )

    def gathered(self, indices: Value, wanted_shape: Value | None) -> Value:
        if self.rows is not None:
            return take(self.rows, flatten(indices))
        return self.made_of(count_of(indices), lambda index: self.stored(take(flatten(indices), index))).stacked(
            wanted_shape
        )

    def stacked(self, wanted_shape: Value | None) -> Value:
        if self.rows is not None:
            return self.rows
        build, count = self.build, tensor(self.build, self.length())

        def completed() -> list[Value]:
            shape = self._shape(wanted_shape)
            rows = repeat(build, count, [], lambda index: [self.get(index, shape)])[0]
            return [reshape(rows, concat([vector(build, [count]), shape], 0))]

        is_whole = count > 0
        if self.may_be_unset:
            is_whole = repeat(
                build, count, [is_whole], lambda index, _: [~_is_unset(self.stored(index))] * 2, condition=is_whole
            )[0]
        return choose(is_whole, lambda: [_concatenated(self.items(), new_axis=1)], completed)[0]

    def concatenated(self, wanted_shape: Value | None) -> list[Value]:
        """The elements joined along their first axis, and how long each is."""
        build, count = self.build, tensor(self.build, self.length())
        whole = self.made_of(count, lambda index: self.get(index, wanted_shape), may_be_unset=False)
        counts = repeat(build, count, [], lambda index: [size(whole.stored(index), 0)])[0]

        def nothing() -> list[Value]:
            return [zeros(build, concat([build.const([0]), part(self._shape(wanted_shape), 0, 1)], 0), self.dtype)]

        return [*choose(count > 0, lambda: [_concatenated(whole.items())], nothing), reshape(counts, [-1])]

    def zeros_like(self) -> Value:
        return self.made_of(
            self.length(), lambda index: zeros(self.build, shape_of(self.stored(index)), self.dtype)
        ).value

    def plus(self, other: Any) -> Value:
        require(isinstance(other, OnnxList), "it adds something else to a list")

        def total(index: Value) -> Value:
            a, b = self.stored(index), other.stored(index)
            return choose(_is_unset(a), lambda: [b], lambda: choose(_is_unset(b), lambda: [a], lambda: [a + b]))[0]

        return self.made_of(self.length(), total, may_be_unset=self.may_be_unset and other.may_be_unset).value

    def joined(self, other: "OnnxList") -> "OnnxList":
        require(self.dtype is other.dtype and self.grows == other.grows, "its lists are of different kinds")
        shapes = [None if each.element_shape is None else each.element_shape.port for each in (self, other)]
        element_shape = self.element_shape if shapes[0] == shapes[1] else None
        return self.holding(element_shape=element_shape, may_be_unset=self.may_be_unset or other.may_be_unset)

    def says_as_much_as(self, other: "OnnxList") -> bool:
        return self.may_be_unset == other.may_be_unset and self.element_shape is other.element_shape

    def parts(self, form: "OnnxList") -> list[Value]:
        return [self.items()]

    def rebuilt(self, parts: Iterator[Value]) -> Value:
        return self.holding(next(parts)).value


def list_in(x: Value) -> OnnxList:
    if not isinstance(x.content, OnnxList):
        raise GraphError("it reads a list whose making ONNX cannot follow")
    return x.content


def _split(rows: Value) -> Value:
    return rows.build.op("SplitToSequence", rows, keepdims=0)


def _concatenated(items: Value, new_axis: int = 0) -> Value:
    return items.build.add("ConcatFromSequence", [items], {"axis": 0, "new_axis": new_axis}, [Slot(items.dtype)])[0]


def _is_unset(item: Value) -> Value:
    return equal(reduce("ReduceSum", item.build.op("Shape", item), None), sum(_UNSET))


def _counts_up(indices: Value) -> bool:
    """Whether they are sure to be 0, 1, 2 and so on."""
    if indices.value is not None:
        return np.array_equal(indices.value, np.arange(indices.value.size))
    return list(map(number_in, made_by(indices.port, "Range")[::2])) == [0, 1]


def declared_shape(build: OnnxBuilder, dims: Dims | None) -> Value:
    """An attribute as an `element_shape`."""
    return build.const(-1 if dims is None else [-1 if each is None else each for each in dims], DType.int64)
