"""Nodes."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

from attrs import evolve, field, frozen

from graphdef.ir.attributes import Attrs, to_attr, to_attrs
from graphdef.ir.frozen import EMPTY, FrozenDict, Message
from graphdef.ir.origin import NodeOrigin
from graphdef.ir.refs import Ref, producer, to_ref
from graphdef.ir.unpickling import fills_missing_fields


def _to_names(names: Iterable[str]) -> tuple[str, ...]:
    if type(names) is tuple:
        return names
    return (names,) if isinstance(names, str) else tuple(names)


@fills_missing_fields
@frozen(repr=False, weakref_slot=False)
class Node:
    """One operation. `inputs` names tensors, and `control_inputs` names nodes that must run first.

    `spelling` is the file's own list of inputs where that differs from ours ("x:0", or control inputs first);
    it lapses when the inputs change. `line` is where a text file has the node, or 0, and `origin` ties the node to
    its comments there. `==` ignores both.
    """

    name: str
    op: str
    inputs: tuple[Ref, ...] = field(default=(), converter=_to_names)
    control_inputs: tuple[str, ...] = field(default=(), converter=_to_names)
    device: str = ""
    attrs: Attrs = field(default=EMPTY, converter=to_attrs)
    extras: Message | None = None
    spelling: tuple[str, ...] | None = None
    line: int = field(default=0, eq=False)
    origin: NodeOrigin | None = field(default=None, eq=False)

    def __attrs_post_init__(self) -> None:
        if self.spelling is not None and _split(self.spelling) != (self.inputs, self.control_inputs):
            object.__setattr__(self, "spelling", None)
        for name in self.inputs:
            if ":0" in name and to_ref(name) != name:
                object.__setattr__(self, "spelling", self.input_list)
                object.__setattr__(self, "inputs", tuple(map(to_ref, self.inputs)))
                break

    @classmethod
    def from_input_list(cls, name: str, op: str, input_list: Sequence[str], **fields: Any) -> Node:
        """A node from inputs as files spell them, with "^" before a control input."""
        inputs, controls = _split(input_list)
        spelling = tuple(input_list)
        usual = spelling == _join(inputs, controls)
        return cls(name, op, inputs, controls, spelling=None if usual else spelling, **fields)

    @property
    def input_list(self) -> tuple[str, ...]:
        """The inputs as a file spells them."""
        return self.spelling or _join(self.inputs, self.control_inputs)

    @property
    def predecessors(self) -> list[str]:
        """The nodes behind its data and control inputs, with repeats."""
        for ref in self.inputs:
            if ":" in ref:
                return [*map(producer, self.inputs), *self.control_inputs]
        return [*self.inputs, *self.control_inputs]

    def replace(self, **fields: Any) -> Node:
        """A copy with other values for some fields."""
        return evolve(self, **fields)

    def with_attrs(self, **values: Any) -> Node:
        """A copy with these attributes set; None removes one."""
        merged = {**self.attrs, **{name: to_attr(value) for name, value in values.items()}}
        kept = {name: value for name, value in merged.items() if value is not None or name not in values}
        return evolve(self, attrs=FrozenDict(kept))

    def __repr__(self) -> str:
        inputs = self.input_list
        shown = ", ".join(map(repr, inputs[:6])) + (", ..." if len(inputs) > 6 else "")
        return f"<Node {self.name!r} = {repr(self.op)[1:-1]}({shown})>"


class _OpenNode:
    """Laid out as a Node is, but open to assignment."""

    __slots__ = vars(Node)["__slots__"]


def plain_node(
    name: str,
    op: str,
    inputs: tuple[Ref, ...],
    device: str,
    attrs: Attrs,
    extras: Message | None,
    line: int = 0,
    origin: NodeOrigin | None = None,
) -> Node:
    """A node without control inputs, in which no input ends in ":0". Nothing is checked or converted.

    It is for the readers: the constructor of a frozen class would take as long as all the rest of reading a node.
    """
    node: Any = _OpenNode()
    node.name, node.op, node.inputs, node.control_inputs, node.device = name, op, inputs, (), device
    node.attrs, node.extras, node.spelling, node.line, node.origin = attrs, extras, None, line, origin
    node.__class__ = Node
    return node  # type: ignore[no-any-return]


def _split(input_list: Sequence[str]) -> tuple[tuple[Ref, ...], tuple[str, ...]]:
    inputs = tuple([to_ref(name) for name in input_list if name[:1] != "^"])
    if len(inputs) == len(input_list):
        return inputs, ()
    return inputs, tuple([name[1:] for name in input_list if name[:1] == "^"])


def _join(inputs: tuple[Ref, ...], controls: tuple[str, ...]) -> tuple[str, ...]:
    return (*inputs, *["^" + name for name in controls]) if controls else inputs
