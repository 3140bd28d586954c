"""What an op or a function takes and gives."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property
from typing import Any

from attrs import field, frozen

from graphdef.ir.attributes import Attrs, has_kind
from graphdef.ir.dtypes import DType
from graphdef.ir.errors import GraphError
from graphdef.ir.frozen import FrozenDict, Message, exact_key

# One number in a file must not make us build a list of any length.
_MAX_LIST_LENGTH = 1 << 20


@frozen
class Arg:
    """An input or output. Its type is fixed, or comes from an attribute; it may stand for a list of tensors."""

    name: str
    type: DType = DType.invalid
    type_attr: str = ""
    number_attr: str = ""
    type_list_attr: str = ""
    is_ref: bool = False
    extras: Message | None = field(default=None, repr=False)

    @property
    def is_list(self) -> bool:
        return bool(self.number_attr or self.type_list_attr)

    def count(self, values: Mapping[str, Any]) -> int:
        """How many tensors it stands for, given the attributes with their defaults."""
        if self.type_list_attr:
            types = values.get(self.type_list_attr)
            # It is asked for each tensor of a long list, so the items are left for `dtypes` to check.
            return len(types if type(types) is tuple else _read(values, self.type_list_attr, "list(type)"))
        count: int = _read(values, self.number_attr, "int") if self.number_attr else 1
        if not 0 <= count <= _MAX_LIST_LENGTH:
            raise GraphError(f"attribute {self.number_attr!r} is {count}, which cannot be a number of tensors")
        return count

    def dtypes(self, values: Mapping[str, Any]) -> tuple[DType, ...]:
        """The type of each of its tensors, without `_REF` marks."""
        dtype = values.get(self.type_attr) if self.type_attr else self.type
        if type(dtype) is DType and not (self.number_attr or self.type_list_attr):
            return (dtype.base,)  # The usual case, which every pass and plan asks for again and again.
        if self.type_list_attr:
            return tuple([dtype.base for dtype in _read(values, self.type_list_attr, "list(type)")])
        dtype = _read(values, self.type_attr, "type") if self.type_attr else self.type
        return (dtype.base,) * self.count(values)


def _read(values: Mapping[str, Any], name: str, kind: str) -> Any:
    if name not in values:
        raise GraphError(f"attribute {name!r} is missing")
    if values[name] is None and kind.startswith("list("):
        return ()
    if not has_kind(values[name], kind):
        raise GraphError(f"attribute {name!r} must be of type {kind}, not {values[name]!r:.80}")
    return values[name]


@frozen
class AttrSpec:
    """A declared attribute. `type` is TensorFlow's word for it, such as "int" or "list(type)"; None means unset."""

    name: str
    type: str
    default: Any = field(default=None, eq=exact_key)
    allowed: Any = field(default=None, eq=exact_key)
    minimum: int | None = None
    extras: Message | None = field(default=None, repr=False)

    def objection(self, value: Any) -> str | None:
        """What is wrong with `value`, if anything."""
        if not has_kind(value, self.type):
            return f"attribute {self.name!r} must be of type {self.type}, not {value!r:.80}"
        if self.allowed and type(self.allowed) is tuple:
            for item in value if type(value) is tuple else (value,):
                if item not in self.allowed:
                    choices = ", ".join(map(_shown, self.allowed))
                    return f"attribute {self.name!r} is {_shown(item)}, but must be one of {choices}"
        if self.minimum is not None and type(value) is int and value < self.minimum:
            return f"attribute {self.name!r} is {value}, but must be at least {self.minimum}"
        if self.minimum is not None and type(value) is tuple and len(value) < self.minimum:
            return f"attribute {self.name!r} has {len(value)} items, but needs at least {self.minimum}"
        return None


def _shown(item: Any) -> str:
    return repr(item[:80])[1:] if type(item) is bytes else str(item)


@frozen(cache_hash=True)
class Signature:
    """An OpDef. Methods that take `values` want a node's attributes after `with_defaults`."""

    name: str
    inputs: tuple[Arg, ...] = ()
    outputs: tuple[Arg, ...] = ()
    attrs: tuple[AttrSpec, ...] = ()
    control_outputs: tuple[str, ...] = ()
    is_stateful: bool = False
    is_commutative: bool = False
    extras: Message | None = field(default=None, repr=False)

    @cached_property
    def attr_specs(self) -> Mapping[str, AttrSpec]:
        return FrozenDict({spec.name: spec for spec in self.attrs})

    @cached_property
    def defaults(self) -> Attrs:
        return FrozenDict({spec.name: spec.default for spec in self.attrs if spec.default is not None})

    @cached_property
    def takes_refs(self) -> bool:
        return any(arg.is_ref for arg in self.inputs)

    def with_defaults(self, values: Attrs) -> Attrs:
        if None in values.values():  # Old files write an empty list as no value at all.
            lists = {spec.name for spec in self.attrs if spec.type.startswith("list(")}
            values = FrozenDict({k: () if v is None and k in lists else v for k, v in values.items()})
        return values if self.defaults.keys() <= values.keys() else FrozenDict({**self.defaults, **values})

    def without_defaults(self, values: Attrs) -> Attrs:
        defaults = self.defaults
        kept = {k: v for k, v in values.items() if k not in defaults or exact_key(v) != exact_key(defaults[k])}
        return values if len(kept) == len(values) else FrozenDict(kept)

    def input_dtypes(self, values: Attrs) -> tuple[DType, ...]:
        return tuple([dtype for arg in self.inputs for dtype in arg.dtypes(values)])

    def output_dtypes(self, values: Attrs) -> tuple[DType, ...]:
        return tuple([dtype for arg in self.outputs for dtype in arg.dtypes(values)])

    def ref_inputs(self, values: Attrs) -> list[bool]:
        """For each of a node's inputs, whether it must be a reference to a variable or to other state."""
        return [arg.is_ref for arg in self.inputs for _ in range(arg.count(values))]

    def ref_outputs(self, values: Attrs) -> list[bool]:
        return [arg.is_ref for arg in self.outputs for _ in range(arg.count(values))]

    def input_groups(self, values: Attrs) -> list[int | slice]:
        """For each declared input, its place among a node's inputs: an index, or a slice for a list."""
        groups: list[int | slice] = []
        start = 0
        for arg in self.inputs:
            stop = start + arg.count(values)
            groups.append(slice(start, stop) if arg.is_list else start)
            start = stop
        return groups

    def objections(self, values: Attrs) -> list[str]:
        """Every attribute that is missing or has a value that the op does not take."""
        found = (
            spec.objection(values[spec.name]) if spec.name in values else f"attribute {spec.name!r} is missing"
            for spec in self.attrs
        )
        return [objection for objection in found if objection]
