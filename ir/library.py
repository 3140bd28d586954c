"""Functions and the library that holds them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from typing import Any

from attrs import evolve, field, frozen

from graphdef.ir.attributes import Attrs, function_refs, to_attrs
from graphdef.ir.frozen import EMPTY, FrozenDict, Message, freeze
from graphdef.ir.node import Node
from graphdef.ir.ops.signatures import op_signature
from graphdef.ir.signature import Signature

# String attributes, on nodes and on functions, whose value is a function's name.
FUNCTION_NAME_ATTRS = ("forward_function_name", "backward_function_name")
# TensorFlow marks these as stateful, but they are so only if a function that they call is.
_STATEFUL_BY_CALLEE = frozenset({"StatefulPartitionedCall", "If", "Case", "While"})


@frozen(repr=False, cache_hash=True)
class Function:
    """A FunctionDef as a file holds it, with inputs spelt "node:arg:index". `function_body` gives it as a graph."""

    signature: Signature
    node_list: tuple[Node, ...] = ()
    ret: FrozenDict[str, str] = field(default=EMPTY, converter=freeze)
    control_ret: FrozenDict[str, str] = field(default=EMPTY, converter=freeze)
    attrs: Attrs = field(default=EMPTY, converter=to_attrs)
    arg_attrs: FrozenDict[int, Attrs] = field(default=EMPTY, converter=freeze)
    extras: Message | None = None

    @property
    def name(self) -> str:
        return self.signature.name

    @cached_property
    def nodes(self) -> Mapping[str, Node]:
        return FrozenDict({node.name: node for node in self.node_list})

    @property
    def is_polymorphic(self) -> bool:
        """Whether its body depends on attributes that each caller gives."""
        return bool(self.signature.attrs)

    def replace(self, **fields: Any) -> Function:
        return evolve(self, **fields)

    def __repr__(self) -> str:
        counts = f"{len(self.signature.inputs)} inputs, {len(self.signature.outputs)} outputs"
        return f"<Function {self.name!r}: {counts}, {len(self.node_list)} nodes>"


@frozen
class Gradient:
    """A row of a gradient table: `gradient` is the function that differentiates `target`."""

    target: str
    gradient: str
    extras: Message | None = field(default=None, repr=False)


@frozen(repr=False, cache_hash=True)
class Library:
    """`gradients` has functions as its targets, and `registered_gradients` has op types.

    `declared_empty` tells a file's `library {}` from a file with no library.
    """

    function_list: tuple[Function, ...] = ()
    gradients: tuple[Gradient, ...] = ()
    registered_gradients: tuple[Gradient, ...] = ()
    extras: Message | None = None
    declared_empty: bool = False

    def __attrs_post_init__(self) -> None:
        if self.function_list or self.gradients or self.registered_gradients or self.extras:
            object.__setattr__(self, "declared_empty", False)

    @cached_property
    def functions(self) -> Mapping[str, Function]:
        return FrozenDict({function.name: function for function in self.function_list})

    @cached_property
    def _memo(self) -> dict[Any, Any]:
        """What is derived from the library, such as function bodies."""
        return {}

    def with_functions(self, functions: Iterable[Function]) -> Library:
        """A library in which each of these takes the place of its namesake, or is added."""
        given = {function.name: function for function in functions}
        if all(self.functions.get(name) is function for name, function in given.items()):
            return self
        kept = [given.pop(function.name, function) for function in self.function_list]
        return evolve(self, function_list=(*kept, *given.values()))

    def signature(self, op: str) -> Signature | None:
        """The signature of a function of this library or of one of TensorFlow's ops."""
        function = self.functions.get(op)
        return op_signature(op) if function is None else function.signature

    def callees(self, node: Node) -> Iterator[str]:
        """The functions of this library that a node calls or holds as an attribute."""
        functions = self.functions
        if functions:
            if node.op in functions:
                yield node.op
            yield from (ref.name for ref in function_refs(node.attrs) if ref.name in functions)

    def is_stateful(self, node: Node) -> bool:
        """Whether a node may read or write state, draw random numbers or assert. Unknown ops may."""
        if self._is_stateful_itself(node):
            return True
        return bool(self.function_list) and not self._stateful_functions.isdisjoint(self.callees(node))

    def _is_stateful_itself(self, node: Node) -> bool:
        if node.op in self.functions:
            return False
        if node.op in _STATEFUL_BY_CALLEE or node.op == "PartitionedCall":
            return any(ref.name not in self.functions for ref in function_refs(node.attrs))
        signature = op_signature(node.op)
        return signature is None or signature.is_stateful or signature.takes_refs

    @cached_property
    def _stateful_functions(self) -> frozenset[str]:
        callers: dict[str, list[str]] = {name: [] for name in self.functions}
        pending = []
        for name, function in self.functions.items():
            if any(map(self._is_stateful_itself, function.node_list)):
                pending.append(name)
            for node in function.node_list:
                for callee in self.callees(node):
                    callers[callee].append(name)
        stateful = set(pending)
        while pending:
            fresh = set(callers[pending.pop()]) - stateful
            stateful |= fresh
            pending += fresh
        return frozenset(stateful)

    def __repr__(self) -> str:
        return f"<Library: {len(self.function_list)} functions>"
