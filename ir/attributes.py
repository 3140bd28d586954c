"""Attribute values.

A value is an int, float, bool, bytes, DType, Shape, Tensor, FunctionRef or AttrPlaceholder, a tuple of
those, or None where a file gives an attribute no value.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from typing import Any, TypeAlias

import numpy as np
from attrs import evolve, field, frozen

from graphdef.ir.dtypes import DType
from graphdef.ir.errors import GraphError
from graphdef.ir.frozen import EMPTY, FrozenDict, Message, exact_key
from graphdef.ir.shape import Shape
from graphdef.ir.tensor import Tensor

Attrs: TypeAlias = FrozenDict[str, Any]


def to_attrs(values: Mapping[str, Any]) -> Attrs:
    """Attributes from plain Python values. A FrozenDict is trusted to hold attribute values already."""
    if type(values) is FrozenDict:
        return values
    return FrozenDict({name: to_attr(value) for name, value in values.items()}) if values else EMPTY


@frozen
class FunctionRef:
    """The name of a function, with values for its own attributes."""

    name: str
    attrs: Attrs = field(default=EMPTY, converter=to_attrs)
    extras: Message | None = field(default=None, repr=False)


@frozen
class AttrPlaceholder:
    """Inside a function body: the value that the caller gives for the function's attribute `name`."""

    name: str


@frozen
class ExtendedAttr:
    """A value whose message, or whose list, has binary fields that we do not know. It can be saved but not run."""

    value: Any = field(eq=exact_key)
    unknown: bytes = b""
    list_unknown: bytes = b""


_KINDS: dict[type, str] = {
    bytes: "string",
    int: "int",
    float: "float",
    bool: "bool",
    DType: "type",
    Shape: "shape",
    Tensor: "tensor",
    FunctionRef: "func",
}


def has_kind(value: Any, kind: str) -> bool:
    """Whether `value` suits an attribute that is declared as `kind`, such as "int" or "list(type)"."""
    if kind.startswith("list("):
        return type(value) is tuple and all(_KINDS.get(type(item)) == kind[5:-1] for item in value)
    return _KINDS.get(type(value)) == kind


def to_attr(value: Any, kind: str = "") -> Any:
    """The attribute value for a Python value. `kind` is its declared type, where that is known."""
    if isinstance(value, AttrPlaceholder | ExtendedAttr):
        return value
    try:
        if kind.startswith("list("):
            return tuple([to_attr(item, kind[5:-1]) for item in value])
        kind = kind or _guess_kind(value)
        return _CONVERTERS[kind](value) if kind in _CONVERTERS else value
    except (TypeError, ValueError):
        raise GraphError(f"{value!r:.80} is not an attribute value{f' of type {kind}' if kind else ''}") from None


def _guess_kind(value: Any) -> str:
    for kind, types in _PYTHON_TYPES:
        if isinstance(value, types):
            return kind
    raise TypeError


def _to_float32(value: Any) -> float:
    # Files hold 32 bits, so rounding here keeps a graph equal to its saved form.
    with np.errstate(over="ignore"):
        return float(np.float32(value))


def _to_int(value: Any) -> int:
    if int(value) != value or not -(2**63) <= int(value) < 2**63:
        raise ValueError
    return int(value)


_PYTHON_TYPES: tuple[tuple[str, Any], ...] = (
    ("type", (DType, np.dtype, type)),
    ("bool", (bool, np.bool_)),
    ("int", (int, np.integer)),
    ("float", (float, np.floating)),
    ("string", (bytes, str)),
    ("list", (tuple, list)),
    ("tensor", (Tensor, np.ndarray)),
    ("as it is", (Shape, FunctionRef, type(None))),
)
_CONVERTERS: dict[str, Callable[[Any], Any]] = {
    "string": lambda value: value.encode("utf-8", "surrogateescape") if isinstance(value, str) else b"" + value,
    "int": _to_int,
    "float": _to_float32,
    "bool": bool,
    "type": DType.of,
    "shape": lambda value: value if isinstance(value, Shape) else Shape(value),
    "tensor": lambda value: value if isinstance(value, Tensor) else Tensor.of(value),
    "func": lambda value: value if isinstance(value, FunctionRef) else FunctionRef("" + value),
    "list": lambda value: tuple(map(to_attr, value)),
}


def function_refs(values: Attrs) -> Iterator[FunctionRef]:
    """Every function that the attributes name, at any depth."""
    for value in values.values():
        if type(value) is ExtendedAttr:
            value = value.value
        for item in value if type(value) is tuple else (value,):
            if type(item) is FunctionRef:
                yield item
                yield from function_refs(item.attrs)


def map_attr_leaves(values: Attrs, change: Callable[[Any], Any]) -> Attrs:
    """Apply `change` to every single value, in lists and inside function references too."""

    def visit(value: Any) -> Any:
        if type(value) is tuple:
            return tuple(map(visit, value))
        if type(value) is ExtendedAttr:
            return evolve(value, value=visit(value.value))
        if type(value) is FunctionRef and value.attrs:
            value = evolve(value, attrs=map_attr_leaves(value.attrs, change))
        return change(value)

    changed = FrozenDict({name: visit(value) for name, value in values.items()})
    return values if changed == values else changed
