"""A builder that knows the shapes of what it builds, and computes with sizes whether they are known or not."""

from __future__ import annotations

import itertools
import operator
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeAlias

import numpy as np

from graphdef.ir.attributes import function_refs
from graphdef.ir.builder import Builder
from graphdef.ir.dtypes import DType
from graphdef.ir.graph import Graph
from graphdef.ir.node import Node
from graphdef.ir.refs import Ref, make_ref
from graphdef.passes.shapes.facts import UNKNOWN, Fact
from graphdef.passes.shapes.inference import Shapes

# A size: a number if it is known now, or else an int32 scalar.
Dim: TypeAlias = int | Ref
# Part of a vector: sizes, or a tensor of rank 0 or 1.
Piece: TypeAlias = Dim | Sequence[Dim]

_SLICE_TO_THE_END = 2**31 - 1
_ON_NUMBERS: dict[str, Callable[..., int]] = {
    "AddV2": operator.add,
    "Sub": operator.sub,
    "Mul": operator.mul,
    "Maximum": max,
}


class ShapedBuilder(Builder):
    """Starts empty, with the library of `source`. New nodes are named within `scope`."""

    def __init__(self, source: Graph, shapes: Shapes, avoiding: Iterable[str]) -> None:
        super().__init__(Graph((), source.library, source.versions))
        for name in avoiding:
            self._names.reserve(name)
        self.shapes = shapes
        self.scope = ""
        self.waits: list[str] = []  # Every new node but a constant runs after these.
        self.emitted: list[str] = []
        self._facts: dict[Ref, Fact] = {}

    def begin(self, scope: str, waits: Iterable[str] = ()) -> None:
        self.scope, self.waits, self.emitted = scope, list(waits), []

    def unique_name(self, wanted: str) -> str:
        return super().unique_name(f"{self.scope}/{wanted}" if self.scope else wanted)

    def add(self, node: Node) -> Ref:
        if self.waits and node.op != "Const":
            node = node.replace(control_inputs=tuple(dict.fromkeys([*node.control_inputs, *self.waits])))
        self.emitted.append(super().add(node))
        if any(function_refs(node.attrs)):
            facts = [Fact(dtype) for dtype in self._output_dtypes(node.name) or ()]
        else:
            facts = self.shapes.infer_node(node, [self.fact(ref) for ref in node.inputs])
        self._facts.update((make_ref(node.name, port), fact) for port, fact in enumerate(facts))
        return node.name

    def copy(self, node: Node) -> None:
        """Add a node under its own name, and infer nothing."""
        super().add(node)

    def like(self, node: Node, /, *inputs: Any, name: str | None = None, **attrs: Any) -> Ref:
        return super().like(node, *inputs, name=name or node.op.lstrip("_"), **attrs)

    def fact(self, ref: Ref) -> Fact:
        """What is known of a whole tensor of the new graph."""
        return self._facts.get(ref, UNKNOWN)

    def declare(self, ref: Ref, fact: Fact) -> Ref:
        self._facts[ref] = fact
        return ref

    def calc(self, op: str, *inputs: Any) -> Dim:
        """An op with a scalar integer result, worked out now if that is possible."""
        if op in _ON_NUMBERS and all(type(each) is int for each in inputs):
            return _ON_NUMBERS[op](*inputs)
        ref = self.op(op, *inputs)
        value = self.fact(ref).value
        return ref if value is None else value.item()

    def product(self, *sizes: Dim) -> Dim:
        result: Dim = 1
        for size in sizes:
            result = size if result == 1 else result if size == 1 else self.calc("Mul", result, size)
        return result

    def cast(self, ref: Ref, dtype: DType | None) -> Ref:
        return ref if self.dtype_of(ref) is dtype else self.op("Cast", ref, DstT=dtype)

    def scalar(self, size: Dim, dtype: DType | None) -> Ref:
        return self.const(size, dtype) if isinstance(size, int) else self.cast(size, dtype)

    def rank(self, ref: Ref) -> Dim:
        rank = self.fact(ref).rank
        return self.op("Rank", ref) if rank is None else rank

    def dim(self, ref: Ref, axis: int) -> Dim:
        """The size of one axis."""
        sizes = self.fact(ref).sizes
        if sizes is not None and isinstance(size := sizes[axis], int):
            return size
        return self.item(self.op("Shape", ref), axis)

    def item(self, vector: Ref, index: int) -> Ref:
        return self.op("StridedSlice", vector, [index], [index + 1], [1], shrink_axis_mask=1)

    def part(self, ref: Ref, start: Dim = 0, stop: Dim | None = None) -> Ref:
        """`ref[start:stop]`"""
        end = _SLICE_TO_THE_END if stop is None else stop
        return self._folded(self.op("StridedSlice", ref, self.vector(start), self.vector(end), [1]))

    def shape(self, ref: Ref, start: Dim = 0, stop: Dim | None = None) -> Ref:
        """The sizes of some axes, as a vector."""
        whole = self.op("Shape", ref)
        return self._folded(whole) if start == 0 and stop is None else self.part(whole, start, stop)

    def count(self, ref: Ref, start: Dim = 0, stop: Dim | None = None) -> Dim:
        """The product of the sizes of some axes."""
        return self.calc("Prod", self.shape(ref, start, stop), 0)

    def vector(self, *pieces: Piece, dtype: DType | None = None) -> Ref:
        """Numbers, scalars and vectors, end to end. The type is int32 unless one of them has another."""
        flat = [item for piece in pieces for item in ([piece] if isinstance(piece, int | str) else piece)]
        others = (self.dtype_of(item) for item in flat if isinstance(item, str))
        dtype = dtype or next((other for other in others if other is not DType.int32), DType.int32)
        parts = []
        for is_known, run in itertools.groupby(flat, key=lambda item: self._numbers(item) is not None):
            if not is_known:
                parts += [self._as_vector(str(item), dtype) for item in run]
            elif numbers := [number for item in run for number in self._numbers(item) or ()]:
                parts.append(self.const(numbers, dtype))
        if len(parts) > 1:
            return self.op("ConcatV2", parts, 0)
        return parts[0] if parts else self.const([], dtype)

    def repeated(self, number: int, count: Dim) -> Ref:
        return self._folded(self.op("Fill", self.vector(count), number))

    def range(self, start: Dim, stop: Dim) -> Ref:
        return self._folded(self.op("Range", start, stop, 1))

    def reshape(self, ref: Ref, *pieces: Piece) -> Ref:
        return self.op("Reshape", ref, self.vector(*pieces))

    def move_axis(self, ref: Ref, source: Dim, target: Dim) -> Ref:
        """Like `np.moveaxis`. Only an axis that is known now may be negative."""
        rank = self.rank(ref)
        source, target = (self.from_start(axis, rank) for axis in (source, target))
        if source == target:
            return ref
        others = self.vector(self.range(0, source), self.range(self.calc("AddV2", source, 1), rank))
        return self.op("Transpose", ref, self.vector(self.part(others, 0, target), source, self.part(others, target)))

    def from_start(self, axis: Dim, rank: Dim) -> Dim:
        return self.calc("AddV2", rank, axis) if isinstance(axis, int) and axis < 0 else axis

    def tile(self, ref: Ref, count: Dim) -> Ref:
        """So many copies of a tensor, along a new first axis."""
        dtype = self.dtype_of(ref)
        if dtype is not None and dtype.is_quantized:  # TensorFlow has no BroadcastTo for these.
            return self.op("GatherV2", self.reshape(ref, 1, self.shape(ref)), self.repeated(0, count), 0)
        return self.op("BroadcastTo", ref, self.vector(count, self.shape(ref)))

    def _numbers(self, item: Dim) -> list[int] | None:
        value = item if isinstance(item, int) else self.fact(item).value
        return None if value is None else list(np.ravel(value).tolist())

    def _as_vector(self, ref: Ref, dtype: DType | None) -> Ref:
        rank = self.fact(ref).rank
        if rank != 1:
            ref = self.op("Pack", [ref]) if rank == 0 else self.op("Reshape", ref, [-1])
        return self.cast(ref, dtype)

    def _folded(self, ref: Ref) -> Ref:
        fact = self.fact(ref)
        return ref if fact.value is None else self.const(fact.value, fact.dtype)
