"""Mutations of constants: their values, and their shapes."""

import numpy as np

from graphdef.ir.dtypes import Array
from graphdef.ir.refs import Ref
from graphdef.testing.feeds.values import Flavour, constants_of, draw_array
from graphdef.testing.generator.draft import Sizes, require
from graphdef.testing.mutating.numbers import is_permutation, other_numbers, other_settings
from graphdef.testing.mutating.table import mutation
from graphdef.testing.mutating.workbench import Workbench


def other_value(bench: Workbench, ref: Ref) -> Array:
    """Numbers of the same shape, or axes and sizes for the tensor that they are about."""
    value = bench.known(ref)
    if not bench.is_structural(ref):
        return other_numbers(bench.choose, value, constants_of(bench.source).tolist())
    return other_settings(bench.choose, value, _neighbour(bench, ref))


def _neighbour(bench: Workbench, ref: Ref) -> Sizes:
    """The shape of the largest other operand of one of its readers, or else of the reader's result."""
    node, _ = bench.pick(bench.edges(ref))
    others = [value for other in node.inputs if other != ref and (value := bench.value(other)) is not None]
    if not any(value.ndim for value in others):
        return getattr(bench.value(node.name), "shape", ())
    return max(others, key=lambda value: (value.dtype.kind != "i", value.ndim)).shape


def _change(bench: Workbench, name: str, new: Array) -> None:
    """The constant changes for one reader, for all, or together with those that equal it or undo it."""
    old, edges, way = bench.known(name), bench.edges(name), bench.choose.below(10)
    if way < 3 and len(edges) > 1:
        node, position = bench.pick(edges)
        copy = bench.new_const(new, bench.type_of(name), like=name)
        bench.set_input(node.name, position, copy)
        bench.pinned.add(copy)
        return
    for other in bench.leaves("Const") if way > 4 else [name]:
        value = bench.known(other)
        if other == name or (value.dtype == old.dtype and np.array_equal(value.ravel(), old.ravel())):
            bench.set_leaf(other, new.reshape(value.shape) if new.shape == old.shape else new)
        elif is_permutation(old) and is_permutation(new) and np.array_equal(value, np.argsort(old)):
            bench.set_leaf(other, np.argsort(new).astype(value.dtype))
        else:
            continue
        bench.pinned.add(other)


@mutation(14)
def constant_value(bench: Workbench) -> None:
    name = bench.pick(name for name in bench.leaves("Const") if not bench.is_structural(name))
    _change(bench, name, other_value(bench, name))


@mutation(18)
def axes_or_sizes(bench: Workbench) -> None:
    name = bench.pick(filter(bench.is_structural, bench.leaves("Const")))
    new = other_value(bench, name)
    require(not np.array_equal(new, bench.known(name)))
    _change(bench, name, new)


@mutation(2)
def inverse_permutations(bench: Workbench) -> None:
    """Two transposes undo each other without being alike, or are alike without undoing each other."""
    names = [name for name in bench.leaves("Const") if is_permutation(bench.known(name))]
    first = bench.pick(names)
    order = np.array(bench.choose.shuffled(bench.known(first).tolist()))
    second = bench.pick(name for name in names if name != first and bench.known(name).size == order.size)
    for name, value in (first, order), (second, np.argsort(order) if bench.choose.chance(0.7) else order):
        bench.set_leaf(name, value.astype(bench.known(name).dtype))
        bench.pinned.add(name)


@mutation(10, swept=True)
def broadcast(bench: Workbench) -> None:
    """A leaf lies along other axes of its fellow operand, or has more axes than that one, or none."""
    choose = bench.choose
    name = bench.each(
        name
        for name in bench.leaves()
        if not bench.is_structural(name) and any(len(node.inputs) > 1 for node, _ in bench.edges(name))
    )
    old, full = bench.known(name), _neighbour(bench, name)
    options = (
        *((), (1,), full, full[-1:], full[-1:], (*old.shape, 1), (1, *old.shape), (1,) * (len(full) + 1)),
        *((size, *(1,) * (len(full) - axis - 1)) for axis, size in enumerate(full)),
        tuple(size if choose.chance() else 1 for size in full),
        tuple(size if choose.chance() else 1 for size in old.shape),
        tuple(3 if size == 1 else 1 for size in full),
        (2, *(1,) * len(full)),
    )
    shape = bench.each(option for option in options if option != old.shape)
    new = bench.redrawn(old, shape)
    if new.size > 1 and old.size == 1 and choose.chance(0.6):
        new = draw_array(bench.rng, bench.type_of(name), shape, choose.pick((Flavour.PLAIN, Flavour.POSITIVE)))
        if choose.chance():
            new.flat[0] = old.flat[0]
    bench.set_leaf(name, new)
    bench.pinned.add(name)
