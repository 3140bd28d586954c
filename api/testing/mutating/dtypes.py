"""Mutations of element types."""

import functools
import importlib.util
from collections.abc import Iterator
from typing import TypeAlias

from graphdef.ir.dtypes import DType
from graphdef.ir.node import Node
from graphdef.ir.refs import Ref, make_ref
from graphdef.testing.feeds.values import Flavour, draw_array
from graphdef.testing.mutating.numbers import converted
from graphdef.testing.mutating.specimens import HANDLES
from graphdef.testing.mutating.strictness import takes_type
from graphdef.testing.mutating.table import mutation
from graphdef.testing.mutating.workbench import Workbench

Slot: TypeAlias = tuple[str, str]
"""A node's name, and one of its attributes that is a type."""

# Repeats are weights.
_TYPES = """
    float32 float32 float64 float64 float16 float16 float16 bfloat16 bfloat16 bfloat16 int32 int32 int32 int64 int64
    int8 int8 uint8 uint8 int16 uint16 uint32 uint64 complex64 complex64 complex128 bool bool string
    qint8 quint8 qint16 quint16 qint32
"""


@functools.cache
def _types() -> list[DType]:
    return [DType[name] for name in _TYPES.split() if name != "bfloat16" or importlib.util.find_spec("ml_dtypes")]


def _bound_tensors(bench: Workbench, node: Node) -> Iterator[tuple[str, Ref]]:
    """Each input and output whose type an attribute gives, with that attribute."""
    signature = bench.source.signature(node)
    if signature is not None:
        values = signature.with_defaults(node.attrs)
        inputs, outputs = (
            [arg.type_attr for arg in args for _ in range(arg.count(values))]
            for args in (signature.inputs, signature.outputs)
        )
        yield from ((attr, ref) for attr, ref in zip(inputs, node.inputs, strict=False) if attr)
        yield from ((attr, make_ref(node.name, port)) for port, attr in enumerate(outputs) if attr)


def _tied_slots(bench: Workbench) -> list[list[Slot]]:
    """The attributes that must have one type, since tensors join them."""
    tensors: dict[Slot, list[Ref]] = {}
    slots: dict[Ref, list[Slot]] = {}
    for node in bench.nodes.values():
        for attr, ref in _bound_tensors(bench, node):
            tensors.setdefault((node.name, attr), []).append(ref)
            slots.setdefault(ref, []).append((node.name, attr))
    groups = []
    while tensors:
        group = [next(iter(tensors))]
        for slot in group:
            group += [other for ref in tensors.pop(slot, ()) for other in slots.pop(ref, ()) if other in tensors]
        groups.append(list(dict.fromkeys(group)))
    return groups


@mutation(12, swept=True)
def dtype(bench: Workbench) -> None:
    """Tensors that must have one type get another, or all of that type do. A node that cannot follow gets casts."""
    choose, graph = bench.choose, bench.source

    def type_in(slot: Slot) -> DType:
        found: DType = graph.attrs_of(bench.nodes[slot[0]])[slot[1]]
        return found

    groups = [group for group in _tied_slots(bench) if type_in(group[0]) not in HANDLES]
    # Axes are many, and their type seldom matters.
    slots = bench.each(group for group in groups for _ in range(1 if bench.is_structural(group[0][0]) else 5))
    old = type_in(slots[0])
    if not bench.script and choose.chance(0.4):
        kind = bench.is_structural(slots[0][0])
        slots = [s for g in groups if type_in(g[0]) is old and bench.is_structural(g[0][0]) == kind for s in g]

    def takers(new: DType) -> list[Slot]:
        return [(name, attr) for name, attr in slots if takes_type(graph, bench.nodes[name].op, attr, new)]

    wanted = [new for new in dict.fromkeys(_types()) if new is not old and len(takers(new)) == len(slots)]
    new = bench.each(new for new in _types() if new in wanted or (new is not old and not wanted))
    for name, attr in takers(new):
        if not bench.is_leaf(name):
            bench.add(bench.nodes[name].with_attrs(**{attr: new}))
        elif (name in bench.feeds and name not in bench.steady) or DType.string in (old, new):
            bench.set_leaf(name, draw_array(bench.rng, new, bench.known(name).shape, Flavour.PLAIN), new)
        else:
            value = converted(bench.known(name), new)
            if new.is_complex and value.size > 1:
                value = value + 1j * bench.redrawn(value.real).astype(value.dtype)
            bench.set_leaf(name, value, new)
