"""Making the rest of a graph fit an edit.

No op has a rule of its own here. Where a node fails, the leaves that it depends on are given sizes that its other
operands have, until its kernel takes them.
"""

import math
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain, islice, permutations, product
from typing import TypeAlias

import numpy as np

from graphdef.ir.analysis.order import ancestors
from graphdef.ir.dtypes import Array, DType
from graphdef.ir.limits import limits
from graphdef.ir.node import Node
from graphdef.ir.refs import Ref, producer
from graphdef.testing.generator.draft import Sizes, Unsuitable, require
from graphdef.testing.mutating.computing import Computation
from graphdef.testing.mutating.numbers import converted, is_permutation
from graphdef.testing.mutating.specimens import is_structural
from graphdef.testing.mutating.strictness import takes_its_types
from graphdef.testing.mutating.workbench import Workbench

Repair: TypeAlias = Mapping[str, Sizes | Array]
"""For some leaves, a new shape or a new value."""

_REPAIRS_FOR_A_NODE = 20


def mend(bench: Workbench) -> None:
    """Afterwards every node fits and the bench has its results. Raises Unsuitable if that cannot be done."""
    bench.prune()
    _mend_types(bench)
    bench.prune()
    with limits(tensor_bytes=16 * bench.most_elements):
        computation = Computation(bench)
        place = computation.first_misfit()
        while place is not None:
            place = _repair(bench, computation, place)


def _mend_types(bench: Workbench) -> None:
    """An operand of another type than its reader's is cast."""
    old = bench.source.nodes
    edited = {name for name, node in bench.nodes.items() if old.get(name) is not node}
    for node in bench.inner_nodes():
        signature = bench.source.signature(node)
        if signature is None or (node.name not in edited and edited.isdisjoint(node.predecessors)):
            continue
        was = old.get(node.name)
        require(takes_its_types(bench.source, node) or (was and (was.op, was.attrs) == (node.op, node.attrs)))
        wanted = signature.input_dtypes(signature.with_defaults(node.attrs))
        require(len(wanted) == len(node.inputs))
        for position, (ref, dtype) in enumerate(zip(node.inputs, wanted, strict=True)):
            if bench.dtype_of(ref) not in (dtype, None):
                bench.set_input(node.name, position, _cast(bench, ref, dtype))
    for ref in bench.fetches:
        require(ref in bench.nodes or bench.dtype_of(ref))


def _cast(bench: Workbench, ref: Ref, dtype: DType) -> Ref:
    if bench.nodes[producer(ref)].op == "Const" and ref not in bench.feeds:
        return bench.new_const(converted(bench.known(ref), dtype), dtype, like=ref)
    cast = bench.op("Cast", ref, DstT=dtype)
    require(takes_its_types(bench.source, bench.nodes[cast]) and {dtype, bench.type_of(ref)}.isdisjoint(_UNCASTABLE))
    return cast


_UNCASTABLE = (DType.resource, DType.variant)


def _repair(bench: Workbench, computation: Computation, place: int) -> int | None:
    """Gives the place of the next misfit, which is a later one."""
    start = bench.snapshot()
    for repair in islice(_repairs(bench, computation.node_at(place)), _REPAIRS_FOR_A_NODE):
        try:
            for name, change in repair.items():
                bench.reshape_leaf(name, change) if isinstance(change, tuple) else bench.set_leaf(name, change)
        except Unsuitable:
            pass
        else:
            reached = computation.first_misfit()
            if reached is None or reached > place:
                return reached
        bench.restore(start)
    raise Unsuitable


def _repairs(bench: Workbench, node: Node) -> Iterator[Repair]:
    """The likeliest first."""
    operands = {ref: bench.known(ref) for ref in node.inputs}
    settings = [ref for at, ref in enumerate(node.inputs) if is_structural(bench.source, node.op, node.attrs, at)]
    data = {ref: value.shape for ref, value in operands.items() if ref not in settings}
    free = [ref for ref in operands if bench.is_leaf(ref) and ref not in bench.pinned]
    shuffled = bench.choose.shuffled
    news = list(dict.fromkeys(_news(bench, node)))
    groups = [
        _following(bench, [ref for ref in free if ref in data], data, news),
        *(_settings(ref, operands[ref], data, news) for ref in free if ref in settings),
        shuffled(_borrowed_sizes([ref for ref in free if ref in data], data)),
        _upstream(bench, data, news),
    ]
    seen: set[object] = set()
    for repair in chain(_in_turns(groups), _enlarged(bench, node)):
        key = tuple((name, new if isinstance(new, tuple) else str(new.tolist())) for name, new in repair.items())
        if repair and key not in seen:
            seen.add(key)
            yield repair


def _in_turns(groups: list[Iterable[Repair]]) -> Iterator[Repair]:
    pending = list(map(iter, groups))
    while pending:
        batches = [list(islice(group, 3)) for group in pending]
        pending = [group for group, batch in zip(pending, batches, strict=True) if batch]
        yield from chain.from_iterable(batches)


def _news(bench: Workbench, node: Node) -> Iterator[tuple[int, int]]:
    """Each size of an operand that the mutation has changed, as it was and as it is."""
    for ref in node.inputs:
        was, now = bench.specimen.value(ref), bench.known(ref)
        if was is not None and was.ndim == now.ndim:
            yield from ((old, new) for old, new in zip(was.shape, now.shape, strict=True) if old != new)


def _substitutions(shapes: Mapping[str, Sizes], old: int, new: int) -> Iterator[Repair]:
    """One size takes the place of another along one axis, counted from the end, or along all."""
    rank = max(map(len, shapes.values()), default=0)
    for axis in (*range(-1, -rank - 1, -1), None):
        changed = {
            name: tuple(new if n == old and axis in (None, at - len(shape)) else n for at, n in enumerate(shape))
            for name, shape in shapes.items()
        }
        yield {name: shape for name, shape in changed.items() if shape != shapes[name]}


def _following(
    bench: Workbench, free: list[Ref], data: Mapping[Ref, Sizes], news: list[tuple[int, int]]
) -> Iterator[Repair]:
    """The leaves follow the operand that has changed."""
    for old, new in news:
        yield from filter(None, _substitutions({ref: data[ref] for ref in free}, old, new))
    for ref, shape in data.items():
        if shape != getattr(bench.specimen.value(ref), "shape", None):
            yield {other: shape for other in free if data[other] != shape}


def _borrowed_sizes(free: list[Ref], data: Mapping[Ref, Sizes]) -> Iterator[Repair]:
    """Leaves of one shape change together, as the statistics of a batch norm must."""
    for shape in dict.fromkeys(data[ref] for ref in free):
        others = [other for other in dict.fromkeys(data.values()) if other != shape] or [shape]
        sizes = dict.fromkeys(size for other in others for size in other)
        options = [(*shape[:at], size, *shape[at + 1 :]) for at in range(len(shape)) for size in sizes]
        options += [*others, shape[::-1], (*shape[:-2], *shape[:-3:-1])]
        options += [(*other[: len(other) - len(shape)], *shape) for other in others if len(other) > len(shape)]
        for option in options:
            yield {ref: option for ref in free if data[ref] == shape != option}


def _upstream(bench: Workbench, data: Mapping[Ref, Sizes], news: list[tuple[int, int]]) -> Iterator[Repair]:
    """An operand that is computed gets another size through the leaves that it comes from."""
    for ref in (ref for ref in data if not bench.is_leaf(ref)):
        leaves = [name for name in sorted(ancestors(bench.nodes, [ref])) if bench.is_leaf(name)]
        shapes = {n: bench.known(n).shape for n in leaves if n not in bench.pinned and not bench.is_structural(n)}
        others = [other for name, other in data.items() if name != ref]
        clashes = [pair for other in others for pair in zip(data[ref][::-1], other[::-1], strict=False)]
        anything = product(data[ref], chain.from_iterable(others))
        for old, new in dict.fromkeys([*news, *clashes, *anything]):
            yield from filter(None, _substitutions(shapes, old, new) if old != new and old in data[ref] else ())
        for other in others:
            if len(other) > len(data[ref]):
                yield {name: (*other[: len(other) - len(data[ref])], *shape) for name, shape in shapes.items() if shape}


def _settings(ref: Ref, value: Array, data: Mapping[Ref, Sizes], news: list[tuple[int, int]]) -> Iterator[Repair]:
    """Other axes, sizes or indices, for the shape that the first operand now has."""
    shape = next(iter(data.values()), ())
    rank, options = len(shape), list[object]()
    items = value.tolist()
    if value.ndim and len(items) == rank - 1:
        options += [[0, *(item + 1 for item in items)]] if is_permutation(value) else []
        options += [[filler, *items] for filler in ([np.zeros(value.shape[1:])] if value.ndim > 1 else (1, 0, -1))]
    if value.ndim and len(items) == rank + 1:
        options += [np.argsort(np.argsort(items[1:])) if is_permutation(value) else items[1:]]
    options += [np.where(value == old, new, value) for old, new in news if old in value]
    if value.ndim == 1:
        options += _with_product(items, math.prod(shape))
        options += [np.clip(value, -1, shape), np.clip(value, 0, np.array(shape) // 2)] if len(items) == rank else []
    options += [value % max(size, 1) for size in dict.fromkeys((rank, *shape))]
    for option in options:
        mended = np.asarray(option).astype(value.dtype)
        if not np.array_equal(mended, value):
            yield {ref: mended}


def _with_product(sizes: list[int], total: int) -> Iterator[list[int]]:
    """The sizes with one changed, or two, so that they hold this many elements."""
    places = range(len(sizes))
    for fitted, dropped in (*zip(places, places, strict=True), *permutations(places, 2)):
        rest = [1 if at in (fitted, dropped) else size for at, size in enumerate(sizes)]
        if min(rest) > 0 and not total % math.prod(rest):
            yield [total // math.prod(rest) if at == fitted else size for at, size in enumerate(rest)]


def _enlarged(bench: Workbench, node: Node) -> Iterator[Repair]:
    """A window, a block or a number of pieces may need more room."""
    leaves = sorted(ancestors(bench.nodes, node.inputs))
    for name in (name for name in leaves if name in bench.feeds and bench.is_leaf(name) and name not in bench.pinned):
        shape = bench.known(name).shape
        for factor in (2, 3):
            yield {name: tuple(size * factor if 0 < at < len(shape) - 1 else size for at, size in enumerate(shape))}
            yield {name: tuple(size * factor for size in shape)}
