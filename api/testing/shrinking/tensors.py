"""Edits that make feeds and constants smaller and plainer."""

from collections.abc import Callable, Iterator

import numpy as np

from graphdef.ir.dtypes import Array
from graphdef.ir.ops.traits import PLACEHOLDERS
from graphdef.ir.refs import producer
from graphdef.ir.shape import Shape, dims_compatible
from graphdef.ir.tensor import Tensor
from graphdef.testing.shrinking.cases import Case

_MOST_ELEMENTS_TRIED_ALONE = 24
_MOST_AXES = 5


def smaller_tensors(case: Case) -> Iterator[Case]:
    """Axes get shorter or go: in all the feeds and constants alike, since they must fit each other, or in one."""
    feeds = {name: np.asarray(value) for name, value in case.feeds.items()}
    sizes = sorted({size for value in feeds.values() for size in value.shape if size > 1}, reverse=True)
    for size in sizes:
        for part in _parts(size):
            for axis in (None, *range(-_MOST_AXES, 0)):
                yield _changed(case, _slicer(size, part, axis))
    for axis in (0, -1):
        yield _changed(case, _squeezer(axis))
    for name, value in feeds.items():
        for axis, size in enumerate(value.shape):
            for part in _parts(size):
                yield _with_feeds(case, {name: _slicer(size, part, axis - value.ndim)(value)})
            if size == 1:
                yield _with_feeds(case, {name: value.squeeze(axis)})


def plainer_values(case: Case) -> Iterator[Case]:
    """Values become 0, 1 or round: all of a feed at once, or one at a time."""
    for name, given in case.feeds.items():
        value = np.asarray(given)
        if value.dtype.kind not in "biuf":
            continue
        with np.errstate(all="ignore"):
            options = [np.zeros_like(value), np.ones_like(value)]
            options += [np.asarray(np.round(value, digits)) for digits in (0, 1)] if value.dtype.kind == "f" else []
        for option in options:
            yield _with_feeds(case, {name: option})
        for index in np.ndindex(value.shape) if 1 < value.size <= _MOST_ELEMENTS_TRIED_ALONE else ():
            for option in options[:3]:
                changed = value.copy()
                changed[index] = option[index]
                yield _with_feeds(case, {name: changed})


def feed_cost(case: Case) -> tuple[int, int, int]:
    """Elements, axes, and how far the values are from plain."""
    values = [np.asarray(value) for value in case.feeds.values()]
    return sum(v.size for v in values), sum(v.ndim for v in values), sum(map(_oddness, values))


def _oddness(value: Array) -> int:
    if value.dtype.kind not in "biuf":
        return 0
    with np.errstate(all="ignore"):
        reals = value.astype(np.float64)
        is_zero = (reals == 0) & ~np.signbit(reals)
        steps = [~is_zero, ~is_zero & (reals != 1), reals != np.round(reals)]
        steps += [value != np.round(value, 1)] if value.dtype.kind == "f" else []
    return int(sum(step.sum() for step in steps))


def _parts(size: int) -> list[slice]:
    halves = [slice(size // 2), slice(size // 2, None)] if size > 3 else []
    singles = [slice(index, index + 1) for index in range(size if 1 < size <= 6 else 0)]
    return [*singles, *halves, *([slice(size - 1), slice(1, None)] if 2 < size <= 6 else [])]


def _slicer(size: int, part: slice, axis: int | None) -> Callable[[Array], Array]:
    """Takes that part of each axis of that size, or of the one axis, counted from the end."""

    def cut(value: Array) -> Array:
        fits = [length == size and axis in (None, index - value.ndim) for index, length in enumerate(value.shape)]
        return value[tuple(part if fit else slice(None) for fit in fits)] if any(fits) else value

    return cut


def _squeezer(axis: int) -> Callable[[Array], Array]:
    return lambda value: value.squeeze(axis) if value.ndim and value.shape[axis] == 1 else value


def _changed(case: Case, change: Callable[[Array], Array]) -> Case:
    """The change is made to the feeds and to the constants that hold floats, since the rest may be axes or sizes."""
    constants = []
    for node in case.graph.node_list:
        tensor = node.attrs.get("value")
        if node.op == "Const" and isinstance(tensor, Tensor) and tensor.dtype.is_floating:
            array = change(tensor.array)
            constants += [node.with_attrs(value=Tensor.of(array))] if array.shape != tensor.shape else []
    feeds = {name: change(np.asarray(value)) for name, value in case.feeds.items()}
    return _with_feeds(Case(case.graph.with_nodes(constants), case.feeds), feeds)


def _with_feeds(case: Case, feeds: dict[str, Array]) -> Case:
    """A placeholder's declared sizes follow its feed, and unknown ones stay unknown."""
    graph, nodes = case.graph, []
    for name, value in feeds.items():
        node = graph.nodes[producer(graph.feed_ref(name))]
        dims = graph.placeholder_dims(node) if node.op in PLACEHOLDERS else None
        if node.op != "Placeholder" and value.shape != np.shape(case.feeds[name]):
            return case  # Its shape must agree with what would have computed it.
        if dims is not None and not dims_compatible(dims, value.shape):
            old = dims if len(dims) == value.ndim else value.shape
            sizes = [None if was is None else size for was, size in zip(old, value.shape, strict=True)]
            nodes.append(node.with_attrs(shape=Shape(sizes)))
    return Case(graph.with_nodes(nodes), {**case.feeds, **feeds})
