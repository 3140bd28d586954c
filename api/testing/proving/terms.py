"""Symbolic tensors.

A tensor is one *term*, a formula for any one of its elements, whose *leaves* are other tensors: each stands for its
element at the same place, after broadcasting. That holds at any shape. An op that moves data needs a term for each
element instead, so the tensor is *expanded* to an array of terms, and the moved array becomes a leaf.

Terms are numbers, and equal formulas get equal numbers. A negative one is one element of a leaf.
"""

import bisect
import hashlib
import math
from collections.abc import Hashable, Iterable
from typing import NamedTuple

import numpy as np
from attrs import frozen

from graphdef.ir.dtypes import Array, DType
from graphdef.testing.proving.budget import Budget
from graphdef.testing.proving.extents import Broadcast

CONSTANT, LEAF = "constant", "leaf"
_ENCODED = {DType[f"{kind}{bits}"] for kind in ("int", "uint") for bits in (8, 16, 32, 64)}
_ENCODED |= {DType.bool, DType.float16, DType.bfloat16, DType.float32, DType.float64}


class Expression(NamedTuple):
    """`detail` is the bytes of a constant, the key of a leaf, or the attributes of an op."""

    op: str
    dtype: DType
    detail: Hashable
    args: tuple[int, ...] = ()


@frozen(eq=False)
class Symbolic:
    """`array` is the value of a constant. `measures` is the shape that the result of a Shape op spells out."""

    term: int
    dtype: DType
    extent: Broadcast
    array: Array | None = None
    measures: Broadcast | None = None


@frozen(eq=False)
class Leaf:
    """An input if it has a `feed`, a constant if it has an `array`, moved data if it has `elements`, or else opaque."""

    dtype: DType
    extent: Broadcast
    feed: str | None = None
    array: Array | None = None
    elements: Array | None = None


class Terms:
    def __init__(self, budget: Budget) -> None:
        self.budget = budget
        self.leaves: dict[int, Leaf] = {}
        self._terms = [Expression("", DType.invalid, "")]  # Kernels pad with 0, so no formula has that number.
        self._numbers: dict[Expression, int] = {}
        self._is_sized = [True]  # Whether all of a term's leaves have known shapes.
        self._expanded: dict[int, Array] = {}
        self._by_elements: dict[Hashable, int] = {}
        self._starts: list[int] = [1]  # Where the elements of each expanded leaf begin, and where the next ones will.
        self._owners: list[int] = []

    def __getitem__(self, number: int) -> Expression:
        return self._terms[number] if number > 0 else Expression(LEAF, self.place(number)[0].dtype, number)

    def number(self, term: Expression) -> int:
        number = self._numbers.setdefault(term, len(self._terms))
        if number == len(self._terms):
            self._terms.append(term)
            self._is_sized.append(all(arg < 0 or self._is_sized[arg] for arg in term.args))
        return number

    def place(self, number: int) -> tuple[Leaf, int | None]:
        """The leaf that a term stands for, and the flat index if it stands for one element."""
        if number > 0:
            return self.leaves[number], None
        slot = bisect.bisect(self._starts, -number) - 1
        return self.leaves[self._owners[slot]], -number - self._starts[slot]

    def leaf(self, key: Hashable, leaf: Leaf) -> Symbolic:
        number = self.number(Expression(LEAF, leaf.dtype, key))
        leaf = self.leaves.setdefault(number, leaf)
        self._is_sized[number] = leaf.extent.shape is not None
        return Symbolic(number, leaf.dtype, leaf.extent, leaf.array)

    def scalar(self, value: object, dtype: DType) -> int:
        bits = value if dtype.numpy.kind == "O" else np.asarray(value, dtype.numpy).tobytes()
        return self.number(Expression(CONSTANT, dtype, bits))

    def constant(self, array: Array, dtype: DType) -> Symbolic:
        self.budget.spend(array.nbytes >> 10)
        extent, flat = Broadcast(array.shape), array.reshape(-1)
        bits = flat if array.dtype == object else np.ascontiguousarray(flat).view(np.uint8).reshape(-1, array.itemsize)
        if array.size and (bits[-1:] == bits[:1]).all() and (bits == bits[:1]).all():
            return Symbolic(self.scalar(flat[0], dtype), dtype, extent, array)
        digest = tuple(flat) if array.dtype == object else hashlib.sha256(bits.data if bits.size else b"").digest()
        return self.leaf((CONSTANT, array.shape, digest), Leaf(dtype, extent, array=array))

    def moved(self, elements: Array, dtype: DType) -> Symbolic:
        """The tensor of these terms, in which 0 stands for a zero."""
        self.budget.spend(elements.size >> 4)
        if not elements.all():
            elements = np.where(elements == 0, self.scalar(0, dtype), elements)
        key, extent = _key(elements, dtype), Broadcast(elements.shape)
        if key in self._by_elements:
            return Symbolic(self._by_elements[key], dtype, extent)
        return self.leaf(key, Leaf(dtype, extent, elements=elements))

    def can_expand(self, tensor: Symbolic) -> bool:
        return tensor.extent.shape is not None and self._is_sized[tensor.term]

    def expand(self, tensor: Symbolic) -> Array:
        """The term of each element."""
        shape = tensor.extent.shape or ()
        self.budget.spend(math.prod(shape) >> 4)
        for number in sorted(self.reachable([tensor.term], stop=self._expanded)):
            if number not in self._expanded:
                self._expanded[number] = self._expand_one(number)
        elements = np.broadcast_to(self._expanded[tensor.term], shape)
        self._by_elements.setdefault(_key(elements, tensor.dtype), tensor.term)
        return elements

    def _expand_one(self, number: int) -> Array:
        term = self._terms[number]
        if term.op == CONSTANT:
            return np.array(number, np.int64)
        if term.op != LEAF:
            args = np.broadcast_arrays(*[self._expanded[arg] for arg in term.args])
            self.budget.spend(4 * args[0].size)
            rows = zip(*[arg.ravel().tolist() for arg in args], strict=True)
            numbers = [self.number(Expression(term.op, term.dtype, term.detail, row)) for row in rows]
            return np.array(numbers, np.int64).reshape(args[0].shape)
        leaf = self.leaves[number]
        shape = leaf.extent.shape or ()
        if leaf.elements is not None:
            return leaf.elements
        if leaf.array is not None:
            self.budget.spend(4 * leaf.array.size)
            return np.array([self.scalar(item, leaf.dtype) for item in leaf.array.flat], np.int64).reshape(shape)
        start, size = self._starts[-1], math.prod(shape)
        self.budget.spend(size >> 4)
        self._owners.append(number)
        self._starts.append(start + size)
        return -np.arange(start, start + size, dtype=np.int64).reshape(shape)

    def reachable(self, roots: Iterable[int], stop: dict[int, Array] | None = None) -> set[int]:
        found = set(roots)
        pending = list(found)
        for number in pending:
            if number > 0 and (stop is None or number not in stop):
                fresh = set(self._terms[number].args) - found
                found |= fresh
                pending += fresh
        self.budget.spend(len(found))
        return found


def _key(elements: Array, dtype: DType) -> Hashable:
    return dtype, elements.shape, hashlib.sha256(elements.tobytes()).digest()


def has_encoding(dtype: DType) -> bool:
    """Whether the solver knows the values of this type. Those of other types can only be moved."""
    return dtype in _ENCODED
