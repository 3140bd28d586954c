"""Functions and the library that holds them."""

from __future__ import annotations

import operator
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property, reduce
from typing import Any

from attrs import evolve, field, frozen

from graphdef.ir.attributes import Attrs, function_refs, to_attrs
from graphdef.ir.frozen import EMPTY, FrozenDict, Message, freeze
from graphdef.ir.node import Node
from graphdef.ir.ops.effects import Effect, effect_of
from graphdef.ir.ops.signatures import op_signature
from graphdef.ir.ops.traits import CALLS, FUNCTIONAL_CONTROL_FLOW
from graphdef.ir.signature import Signature

# String attributes, on nodes and on functions, whose value is a function's name.
FUNCTION_NAME_ATTRS = ("forward_function_name", "backward_function_name")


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
        return self.effects(node) is not Effect.NONE

    def effects(self, node: Node) -> Effect:
        """All that a node may do besides giving its results, in the functions that it leads to as well."""
        found = self._own_effect(node)
        for callee in self.callees(node) if self.function_list else ():
            found |= self._function_effects[callee]
        return found

    def _own_effect(self, node: Node) -> Effect:
        if node.op in self.functions:
            return Effect.NONE
        is_call = node.op in CALLS or node.op in FUNCTIONAL_CONTROL_FLOW
        if is_call and any(ref.name not in self.functions for ref in function_refs(node.attrs)):
            return Effect.OTHER
        return effect_of(node.op)

    @cached_property
    def _function_effects(self) -> Mapping[str, Effect]:
        callers: dict[str, set[str]] = {name: set() for name in self.functions}
        effects = {}
        for name, function in self.functions.items():
            effects[name] = reduce(operator.or_, set(map(self._own_effect, function.node_list)), Effect.NONE)
            for node in function.node_list:
                for callee in self.callees(node):
                    callers[callee].add(name)
        pending = list(effects)
        while pending:
            callee = pending.pop()
            for caller in callers[callee]:
                if effects[callee] not in effects[caller]:
                    effects[caller] |= effects[callee]
                    pending.append(caller)
        return effects

    def __repr__(self) -> str:
        return f"<Library: {len(self.function_list)} functions>"
