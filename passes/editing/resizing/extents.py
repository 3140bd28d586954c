"""Sizes that are told by the axes of tensors, and the tensors as they were and as they become."""

from collections.abc import Iterator, Mapping
from functools import reduce
from typing import NamedTuple, TypeAlias

from graphdef.ir.builder import Builder
from graphdef.ir.dtypes import DType
from graphdef.ir.graph import Graph
from graphdef.ir.ops.traits import ROUTING
from graphdef.ir.refs import Ref, producer
from graphdef.passes.shapes.facts import UNKNOWN, Fact
from graphdef.passes.shapes.sizes import Size, Sizes, product

# How many tensors before a node are searched for a size. It keeps the time linear.
_FARTHEST = 2000


class Extent(NamedTuple):
    """The product of some axes of a tensor, times `times`, plus `plus`, divided by `over` and rounded down."""

    tensor: Ref
    axes: tuple[int, ...]
    times: int = 1
    plus: int = 0
    over: int = 1

    def emit(self, build: Builder, dtype: DType, name: str) -> Ref:
        shape = build.op("Shape", self.tensor, out_type=dtype, name=name)
        sizes = [element(build, shape, axis, name) for axis in self.axes]
        size = reduce(lambda a, b: build.op("Mul", a, b, name=name), sizes)
        for op, number, neutral in ("Mul", self.times, 1), ("Add", self.plus, 0), ("FloorDiv", self.over, 1):
            if number != neutral:
                size = build.op(op, size, build.const(number, dtype, name=name), name=name)
        return size


# What the elements of a node's inputs become, by input and element. Those that it leaves out stay.
Reading: TypeAlias = dict[tuple[int, int], Extent]


def element(build: Builder, vector: Ref, index: int, name: str) -> Ref:
    bounds = [build.const([number], DType.int32, name=name) for number in (index, index + 1, 1)]
    return build.op("StridedSlice", vector, *bounds, shrink_axis_mask=1, name=name)


class Resizing:
    """The facts of a graph's tensors at the old sizes, and of those that differ at the new ones."""

    def __init__(self, graph: Graph, old: Mapping[str, Fact], new: dict[Ref, Fact]) -> None:
        self.graph, self.old, self.new = graph, old, new

    def before(self, ref: Ref) -> Fact:
        return self.old.get(ref, UNKNOWN)

    def after(self, ref: Ref) -> Fact:
        return self.new[ref] if ref in self.new else self.before(ref)

    def sizes(self, ref: Ref) -> Sizes:
        """The old ones."""
        return self.before(ref).sizes or ()

    def written(self, ref: Ref) -> list[int | None]:
        """The elements of a vector, with None for each that is no constant or that follows from the shapes already."""
        fact, node = self.before(ref), self.graph.nodes[producer(ref)]
        items = fact.items or () if len(fact.sizes or ()) == 1 else ()
        sources = node.inputs if node.op == "Pack" else [ref] * len(items)
        pairs = zip(items, sources, strict=False)
        return [item if isinstance(item, int) and source not in self.new else None for item, source in pairs]

    def has_changed(self, ref: Ref, axis: int) -> bool:
        """A size that was unknown cannot have been written into the graph, so it does not count."""
        old = self.sizes(ref)[axis]
        return isinstance(old, int) and self.value(Extent(ref, (axis,))) != old

    def value(self, extent: Extent) -> Size:
        sizes = self.after(extent.tensor).sizes
        if sizes is None or len(sizes) != len(self.sizes(extent.tensor)):
            return None
        size = product(sizes[axis] for axis in extent.axes)
        if isinstance(size, int):
            return (size * extent.times + extent.plus) // extent.over
        return size if extent == Extent(extent.tensor, extent.axes) else None

    def earlier(self, ref: Ref) -> Iterator[Ref]:
        """The changed tensors that this one is computed from, nearest first, in its own branch and loop."""
        found, seen = [ref], {ref}
        for current in found:
            node = self.graph.nodes[producer(current)]
            for source in () if node.op in ROUTING or len(found) > _FARTHEST else node.inputs:
                if source in self.new and source not in seen:
                    seen.add(source)
                    found.append(source)
                    yield source
