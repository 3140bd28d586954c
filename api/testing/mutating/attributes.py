"""Mutations of attributes, led by what the op's signature says of each."""

from typing import Any

import numpy as np

from graphdef.ir.node import Node
from graphdef.ir.ops.traits import ENTERS
from graphdef.ir.signature import AttrSpec
from graphdef.testing.generator.choices import Choices
from graphdef.testing.generator.draft import Unsuitable, require
from graphdef.testing.mutating.numbers import other_float, other_settings
from graphdef.testing.mutating.table import mutation
from graphdef.testing.mutating.workbench import Workbench

_KINDS = ("bool", "int", "float", "string", "list(int)", "list(float)")
# These say how to run an op, or name something, and have no bearing on its values.
_INERT = frozenset(
    """
    config config_proto container executor_type grad_a grad_b grad_x grad_y message parallel_iterations shared_name
    summarize use_cudnn_on_gpu use_locking validate_indices explicit_paddings
    """.split()  # noqa: SIM905
)
_WINDOWS = ("strides", "ksize", "ksizes", "dilations", "rates")
_LAYOUTS = {b"NHWC": b"NCHW", b"NCHW": b"NHWC", b"NDHWC": b"NCDHW", b"NCDHW": b"NDHWC"}


def _settable(bench: Workbench, node: Node) -> list[AttrSpec]:
    signature = bench.source.signature(node)
    if signature is None or node.op in ENTERS:
        return []
    fixed = {arg.number_attr for arg in signature.inputs} | _INERT
    specs = (spec for spec in signature.attrs if spec.type in _KINDS and spec.name not in fixed)
    return [spec for spec in specs if spec.type != "string" or spec.allowed or spec.name == "equation"]


@mutation(18, swept=True)
def attribute(bench: Workbench) -> None:
    change_attribute(bench, bench.inner_nodes())


def change_attribute(bench: Workbench, nodes: list[Node]) -> None:
    """One node gets another value, or all that had the same one do."""
    node, spec = bench.each((node, spec) for node in nodes for spec in _settable(bench, node))
    old = bench.source.attrs_of(node).get(spec.name)
    if spec.name == "data_format":
        return _other_layout(bench, node)
    changes = other_attribute(bench, node, spec)
    require(changes[spec.name] != old)
    if changes[spec.name] == spec.default and bench.choose.chance():
        changes[spec.name] = None  # Real files leave defaults out.
    for other in nodes if bench.choose.chance(0.4) else [node]:
        if bench.source.attrs_of(other).get(spec.name) == old and (other.op == node.op or len(changes) == 1):
            bench.add(other.with_attrs(**changes))


def other_attribute(bench: Workbench, node: Node, spec: AttrSpec) -> dict[str, Any]:
    """A value for the attribute, and for any that must change with it."""
    choose, values = bench.choose, bench.source.attrs_of(node)
    old, shape = values.get(spec.name), getattr(bench.value(node.inputs[0]), "shape", ())
    new: Any
    if spec.allowed:
        new = bench.each(option for option in spec.allowed if option != old)
        if "explicit_paddings" in values and spec.name == "padding":
            pairs = [choose.below(3) if axis in _spatial(values, 4) else 0 for axis in range(4) for _ in "ab"]
            return {spec.name: new, "explicit_paddings": tuple(pairs) if new == b"EXPLICIT" else None}
    elif spec.type == "bool":
        new = not old
    elif spec.type == "float":
        new = float(np.float32(other_float(choose, old or 0.0)))
    elif spec.type == "int":
        new = _other_count(bench, spec, old or 0, len(shape))
    elif spec.name in _WINDOWS:
        sizes, axes = list(old or (1,) * len(shape)), _spatial(values, len(old or shape))
        size = bench.each((1, 2, 2, 3))
        for axis in axes if choose.chance() else [bench.pick(axes)]:
            sizes[axis] = size
        new = tuple(sizes)
    elif spec.type == "list(int)":
        new = tuple(other_settings(choose, np.array(old or (), np.int64), shape).ravel().tolist())
    elif spec.type == "list(float)":
        new = tuple(sorted(float(np.float32(other_float(choose, item))) for item in old or (0.0,)))
    elif spec.name == "equation" and old:
        new = _other_equation(choose, old.decode()).encode()
    else:
        raise Unsuitable
    return {spec.name: new}


def _spatial(values: Any, rank: int) -> range:
    return range(2, rank) if values.get("data_format", b"").startswith(b"NC") else range(1, rank - 1)


def _other_count(bench: Workbench, spec: AttrSpec, old: int, rank: int) -> int:
    if spec.name.endswith("_mask"):
        options = [old ^ (1 << axis) for axis in range(max(rank, 1))]
    elif "axis" in spec.name or "dim" in spec.name:
        options = [*range(-rank - 1, rank + 1), *range(-rank, rank), *range(-rank, rank)]
    else:
        options = [max(new, spec.minimum or -1) for new in (old + 1, old - 1, 2 * old, old // 2, 1, 2, 3, 4)]
    return bench.each(options)


def _other_equation(choose: Choices, equation: str) -> str:
    """One term of an Einsum has its letters in another order, or the result loses one or gains one."""
    terms = equation.replace("->", ",").split(",")
    index = choose.below(len(terms))
    dots, letters = "..." * ("..." in terms[index]), terms[index].replace("...", "")
    terms[index] = dots + "".join(choose.shuffled(letters))
    if index == len(terms) - 1 and choose.chance(0.4):
        summed = sorted(set(equation) - set(letters) - set(".,->"))
        terms[index] = dots + (letters + choose.pick(summed) if summed and choose.chance() else letters[:-1])
    return f"{','.join(terms[:-1])}->{terms[-1]}"


def _other_layout(bench: Workbench, node: Node) -> None:
    """Channels first for channels last, or back: in this node alone, or in all, and perhaps in the images too."""
    old = bench.source.attrs_of(node)["data_format"]
    require(old in _LAYOUTS)
    to_first, way = _LAYOUTS[old].startswith(b"NC"), bench.each(range(4))

    def moved(items: tuple[Any, ...], width: int = 1) -> tuple[Any, ...]:
        cut = len(items) - width if to_first else 2 * width
        return (*items[:width], *items[cut:], *items[width:cut])

    for other in bench.inner_nodes() if way else [node]:
        values = bench.source.attrs_of(other)
        if values.get("data_format") in _LAYOUTS and values["data_format"].startswith(b"NC") != to_first:
            changes = {name: moved(values[name]) for name in _WINDOWS if name in other.attrs}
            changes |= {name: moved(values[name], 2) for name in ("explicit_paddings",) if values.get(name)}
            bench.add(other.with_attrs(data_format=_LAYOUTS[values["data_format"]], **changes))
    rank = getattr(bench.value(node.inputs[0]), "ndim", 0)
    for name in bench.leaves("Placeholder") if way > 1 else ():
        if bench.known(name).ndim == rank > 2:
            bench.reshape_leaf(name, moved(bench.known(name).shape))
            bench.pinned.add(name)


@mutation(3)
def groups(bench: Workbench) -> None:
    """A convolution becomes a grouped one, as its filter gets fewer input channels than its image has."""
    node = bench.pick(node for node in bench.inner_nodes() if node.op in ("Conv2D", "Conv3D"))
    require(bench.is_leaf(node.inputs[1]))
    *window, inputs, outputs = bench.known(node.inputs[1]).shape
    count = bench.pick(count for count in range(2, inputs + 1) if not inputs % count)
    outputs = bench.choose.pick((count, 2 * count, count * -(-outputs // count)))
    bench.reshape_leaf(node.inputs[1], (*window, inputs // count, outputs))
    bench.pinned.add(node.inputs[1])
