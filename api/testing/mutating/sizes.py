"""Mutations of the sizes and ranks of inputs and weights."""

import math

import numpy as np

from graphdef.ir.shape import Shape
from graphdef.testing.generator.draft import require
from graphdef.testing.mutating.table import mutation
from graphdef.testing.mutating.workbench import Workbench

_SMALL = (0, 0, 1, 1, 1, 2, 3, 4, 5, 6, 7, 9)
_THRESHOLDS = (8, 16, 16, 32, 32, 64, 64, 100, 128, 128, 256, 256, 512, 1024, 2048, 4096)


def _data_leaves(bench: Workbench) -> list[str]:
    return [name for name in bench.leaves() if name in bench.feeds or not bench.is_structural(name)]


def resize_everywhere(bench: Workbench, old: int, new: int, *, settings: bool) -> None:
    """Every axis of one size gets another; with `settings`, so does each mention of it in a constant shape."""
    data = _data_leaves(bench)
    for name in bench.leaves():
        value = bench.known(name)
        if name in data and old in value.shape:
            bench.reshape_leaf(name, [new if size == old else size for size in value.shape])
        elif name not in data and settings and old in value and old >= value.size:
            bench.set_leaf(name, np.where(value == old, new, value).astype(value.dtype))
        else:
            continue
        bench.pinned.add(name)


@mutation(20, swept=True)
def size(bench: Workbench) -> None:
    """An axis becomes empty, 1, odd, as long as another, or about as long as a threshold that a pass might have."""
    choose, shapes = bench.choose, {name: bench.known(name).shape for name in _data_leaves(bench)}
    name, axis = bench.each((name, axis) for name, shape in shapes.items() for axis in range(len(shape)))
    shape = shapes[name]
    old = shape[axis]
    near = (old + 1, old + 1, old - 1, 2 * old, 3 * old, old // 2, 2 * old + 1)
    others = [size for other in shapes.values() for size in other if size != old] or near
    large = [choose.pick(_THRESHOLDS) + step for step in (0, 1, 1, 1, -1, 5)]
    kinds = (_SMALL, _SMALL, near, near, others, large, large)
    new = bench.each((0, 1, old + 1, 2 * old) if bench.script else choose.pick(kinds))
    require(0 <= new != old)
    if not bench.script and choose.chance(0.3) and new < 20:
        return resize_everywhere(bench, old, new, settings=choose.chance())
    require(new * math.prod(shape) <= max(old, 1) * bench.most_elements)
    for other in shapes if choose.chance(0.4) else [name]:
        if shapes[other] == shape:
            bench.reshape_leaf(other, (*shape[:axis], new, *shape[axis + 1 :]))
            bench.pinned.add(other)


@mutation(2)
def equal_sizes(bench: Workbench) -> None:
    """Where all axes are as long, a mix-up of two fails no shape test."""
    equalize_sizes(bench, bench.choose.pick((2, 3, 4)))


def equalize_sizes(bench: Workbench, length: int) -> None:
    for name in _data_leaves(bench):
        shape = bench.known(name).shape
        if shape:
            bench.reshape_leaf(name, [1 if size == 1 and name not in bench.feeds else length for size in shape])


@mutation(6)
def rank(bench: Workbench) -> None:
    """The inputs of one rank gain an axis or lose one."""
    choose = bench.choose
    name = bench.pick(bench.leaves("Placeholder") or _data_leaves(bench))
    count, length = bench.known(name).ndim, choose.pick((1, 2, 3))
    axis, grows = choose.pick((0, 0, choose.between(0, count))), not count or choose.chance(0.65)
    for other in bench.leaves("Placeholder") if name in bench.feeds and choose.chance(0.75) else [name]:
        shape = bench.known(other).shape
        if len(shape) == count:
            at = axis if grows else min(axis, count - 1)
            bench.reshape_leaf(other, (*shape[:at], length, *shape[at:]) if grows else shape[:at] + shape[at + 1 :])
            bench.pinned.add(other)


@mutation(3)
def known_sizes(bench: Workbench) -> None:
    """A pass may go another way once it knows the sizes that the example leaves open."""
    names = bench.leaves("Placeholder")
    require(any(bench.source.placeholder_dims(bench.nodes[name]) != bench.known(name).shape for name in names))
    for name in names:
        bench.add(bench.nodes[name].with_attrs(shape=Shape(bench.known(name).shape)))
