"""Handing a node's attributes and inputs to a kernel or a rule, which names what it wants in its parameters."""

import functools
import inspect
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np

from graphdef.ir.attributes import Attrs, map_attr_leaves
from graphdef.ir.dtypes import DType
from graphdef.ir.errors import GraphError
from graphdef.ir.frozen import FrozenDict
from graphdef.ir.ops.table import OpFunction
from graphdef.ir.signature import Signature

Input = TypeVar("Input")


class Form(NamedTuple):
    """What an op is, given its attributes. The types are None for an op without a signature."""

    attrs: Attrs
    input_dtypes: tuple[DType, ...] | None = None
    output_dtypes: tuple[DType, ...] | None = None
    groups: list[int | slice] | None = None  # Set only where some input is a list.

    def grouped(self, inputs: Sequence[Input]) -> Sequence[Input | list[Input]]:
        """One argument for each input that the op declares."""
        if self.groups is None:
            return inputs
        flat = list(inputs)
        return [flat[group] for group in self.groups]


def form_of(signature: Signature | None, given: Attrs) -> Form:
    """Check attributes against a signature, and fill in its defaults."""
    if signature is None:
        return Form(given)
    attrs = signature.with_defaults(given)
    if signature.objections(attrs):
        attrs = _modernized(signature.name, attrs)
        for objection in signature.objections(attrs):
            raise GraphError(objection)
    groups = signature.input_groups(attrs) if any(arg.is_list for arg in signature.inputs) else None
    return Form(attrs, signature.input_dtypes(attrs), signature.output_dtypes(attrs), groups)


def _modernized(op: str, attrs: Attrs) -> Attrs:
    """Mend what old files do: give a reference type for a plain one, or lack an attribute that has no default."""
    attrs = map_attr_leaves(attrs, lambda value: value.base if type(value) is DType else value)
    if op == "_FusedConv2D" and "TArgs" not in attrs and "T" in attrs and attrs.get("num_args") in range(16):
        return FrozenDict(attrs, TArgs=(attrs["T"],) * attrs["num_args"])
    return attrs


class _Keyword(NamedTuple):
    name: str
    required: bool
    wants_bytes: bool


class Wants(NamedTuple):
    """`extras` are those of "op", "node" and "context" that a function asks for."""

    keywords: tuple[_Keyword, ...]
    every_attr: bool
    extras: frozenset[str]


@functools.cache
def wants_of(function: OpFunction) -> Wants:
    try:
        parameters = list(inspect.signature(function).parameters.values())
    except ValueError:  # Written in C, so it has no use for attributes.
        parameters = []
    named = [each for each in parameters if each.kind is each.KEYWORD_ONLY]
    extras = frozenset(each.name for each in named) & {"op", "node", "context"}
    keywords = tuple(
        _Keyword(each.name, each.default is each.empty, "bytes" in str(each.annotation))
        for each in named
        if each.name not in extras
    )
    takes_any = any(each.kind is each.VAR_KEYWORD for each in parameters) and not isinstance(function, np.ufunc)
    return Wants(keywords, takes_any, extras)


def _decoded(value: Any) -> Any:
    if type(value) is tuple:
        return tuple(map(_decoded, value))
    return value.decode("utf-8", "surrogateescape") if type(value) is bytes else value


def keywords_for(function: OpFunction, op: str, attrs: Mapping[str, Any]) -> dict[str, Any]:
    """The attributes that a function asks for, and the op's name if it asks for that. Strings come as `str`."""
    wants = wants_of(function)
    keywords = {name: _decoded(value) for name, value in attrs.items() if name[:1] != "_"} if wants.every_attr else {}
    for name, required, wants_bytes in wants.keywords:
        if name in attrs:
            keywords[name] = attrs[name] if wants_bytes else _decoded(attrs[name])
        elif required:
            raise GraphError(f"attribute {name!r} is missing")
    return {**keywords, "op": op} if "op" in wants.extras else keywords


def as_op(function: OpFunction, op: str) -> OpFunction:
    """A kernel or a shape rule that acts as it does for `op`, whatever the op of its node."""
    signature = inspect.signature(function)
    fixed = {"op": op} if "op" in signature.parameters else {}

    def aliased(*inputs: Any, **attrs: Any) -> Any:
        return function(*inputs, **attrs, **fixed)

    others = [parameter for name, parameter in signature.parameters.items() if name != "op"]
    aliased.__signature__ = signature.replace(parameters=others)  # type: ignore[attr-defined]
    return aliased
