"""Applying a node's rule to the facts of its inputs."""

from __future__ import annotations

import functools
import math
import warnings
from collections.abc import Sequence
from typing import Any, Protocol

from graphdef.ir.attributes import Attrs, function_refs
from graphdef.ir.dtypes import DType
from graphdef.ir.errors import GraphError
from graphdef.ir.library import Library
from graphdef.ir.node import Node
from graphdef.ir.ops.binding import keywords_for, wants_of
from graphdef.ir.ops.table import OpFunction
from graphdef.ir.ops.traits import MERGES, SIZED_WITHIN_INPUT
from graphdef.ir.signature import Signature
from graphdef.passes.shapes.facts import MAX_VALUE_SIZE, Fact
from graphdef.passes.shapes.registry import SHAPE_RULES
from graphdef.passes.shapes.sizes import MAX_RANK, ShapeConflictError, show

# The rules of these decide for themselves what is known of their values.
_NEVER_EVALUATED = frozenset({"PlaceholderWithDefault", "LoopCond", *MERGES})
# Matching a regular expression takes time out of all proportion to the sizes of its inputs.
_TOO_SLOW = frozenset({"RegexFullMatch", "StaticRegexFullMatch"})
# One number in a file must not make us keep any number of facts.
_MAX_OUTPUTS = 1 << 14
_NO_VALUES = (DType.resource, DType.variant, DType.string)


class UninferableError(GraphError):
    """A node of which nothing can be told, though it may well run."""


class RuleFailureWarning(RuntimeWarning):
    """A built-in rule raised something other than a GraphError."""


class FunctionCaller(Protocol):
    def call(self, name: str, attrs: Attrs, arguments: Sequence[Fact]) -> list[Fact]: ...


class Binding:
    """A rule made ready for one op with one set of attributes. Nodes that share those share this."""

    def __init__(self, library: Library, op: str, attrs: Attrs) -> None:
        self.op = op
        self.dtypes: tuple[DType, ...] | None = None
        self.objection = ""
        self.calls_functions = op in library.functions or any(True for _ in function_refs(attrs))
        self.needs_context = self.calls_functions
        signature = library.signature(op)
        if signature is None:
            self.objection = "its op is unknown"
            return
        try:
            values = signature.with_defaults(attrs)
            if sum(arg.count(values) for arg in signature.outputs) > _MAX_OUTPUTS:
                raise GraphError(f"it has more than {_MAX_OUTPUTS:,} outputs")
            self.dtypes = signature.output_dtypes(values)
            self._bind(signature, values, _call_by_name if op in library.functions else SHAPE_RULES.get(op))
        except GraphError as error:
            self.objection = str(error)

    def _bind(self, signature: Signature, values: Attrs, rule: OpFunction | None) -> None:
        if rule is None:
            raise GraphError("its op has no shape rule")
        wants = wants_of(rule)
        for name in signature.attr_specs.keys() & values.keys() & {keyword.name for keyword in wants.keywords}:
            if objection := signature.attr_specs[name].objection(values[name]):
                raise GraphError(objection)
        declared = {name: values[name] for name in signature.attr_specs if name in values}
        keywords, wanted = keywords_for(rule, self.op, declared), wants.extras
        self._rule = functools.partial(rule, **keywords) if keywords else rule
        self._wants_node, self._wants_context = "node" in wanted, "context" in wanted
        self.needs_context |= self._wants_context
        self._input_count = sum(arg.count(values) for arg in signature.inputs)
        has_lists = rule is not _call_by_name and any(arg.is_list for arg in signature.inputs)
        self._groups = signature.input_groups(values) if has_lists else None
        self._gives_refs = any(arg.is_ref for arg in signature.outputs)
        is_pure = not (signature.is_stateful or signature.takes_refs or self.calls_functions)
        has_values = bool(self.dtypes) and not any(dtype in _NO_VALUES for dtype in self.dtypes or ())
        self._may_evaluate = (
            is_pure and has_values and self._input_count > 0 and self.op not in _NEVER_EVALUATED | _TOO_SLOW
        )

    def unknown_outputs(self) -> list[Fact]:
        return [Fact(dtype).named() for dtype in ((None,) if self.dtypes is None else self.dtypes)]

    def apply(self, node: Node, inputs: Sequence[Fact], context: FunctionCaller | None) -> list[Fact]:
        """The facts of the node's outputs. Raises UninferableError, or another GraphError for a conflict."""
        dtypes = self.dtypes
        if self.objection or dtypes is None:
            raise UninferableError(self.objection)
        if len(inputs) != self._input_count:
            raise UninferableError(f"it takes {self._input_count} inputs, but has {len(inputs)}")
        arguments = inputs if self._groups is None else [inputs[group] for group in self._groups]
        try:
            if self._wants_node or self._wants_context:
                result = self._rule(*arguments, **self._extras(node, context))
            else:
                result = self._rule(*arguments)
            if type(result) is not list:
                outputs = [self._to_fact(result, dtypes[0])] if dtypes else []
            elif len(result) != len(dtypes) and (self.calls_functions or SHAPE_RULES.is_built_in(self.op)):
                raise UninferableError(f"it declares {len(dtypes)} outputs, but its attributes imply {len(result)}")
            else:
                outputs = [self._to_fact(item, dtype) for item, dtype in zip(result, dtypes, strict=True)]
        except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
            if isinstance(error, GraphError):
                raise
            what = f"the shape rule of {self.op} failed at node {node.name!r:.200}"
            if not SHAPE_RULES.is_built_in(self.op) and not self.calls_functions:
                error.add_note(what)
                raise
            # Our own bug should not stop a user's job, but nor should it go unseen. Our tests make this an error.
            warnings.warn(f"{what}, which is a bug in graphdef: {error!r:.200}", RuleFailureWarning, stacklevel=2)
            raise UninferableError(f"its shape rule failed ({error!s:.200})") from None
        if self._may_evaluate:
            for fact in inputs:
                if fact.value is None:
                    return outputs
            return self._evaluated(node, inputs, outputs)
        return outputs

    def _extras(self, node: Node, context: FunctionCaller | None) -> dict[str, Any]:
        extras: dict[str, Any] = {"node": node} if self._wants_node else {}
        return {**extras, "context": context} if self._wants_context else extras

    def _to_fact(self, result: Any, dtype: DType) -> Fact:
        if type(result) is Fact:
            fact = result if result.dtype is dtype else result.like(dtype)
        elif result is None or len(result) > MAX_RANK:
            fact = Fact(dtype)
        else:
            for size in result:
                if type(size) is int and not 0 <= size < 2**63:
                    raise ShapeConflictError(f"its result would have the shape {show(result)}")
            fact = Fact(dtype, result)
        # A reference is read anew by each consumer, so its unknown sizes are not even equal to themselves.
        return fact if self._gives_refs else fact.named()

    def _evaluated(self, node: Node, inputs: Sequence[Fact], outputs: list[Fact]) -> list[Fact]:
        if all(fact.value is not None for fact in outputs):
            return outputs
        if self.op not in SIZED_WITHIN_INPUT and not all(map(_is_small, outputs)):
            return outputs
        try:
            from graphdef.interp.binding import evaluate  # Importing every kernel is slow, and often not needed.

            values = evaluate(node, [fact.value for fact in inputs if fact.value is not None])
            return [Fact.of(value, fact.dtype) for value, fact in zip(values, outputs, strict=True)]
        except (GraphError, ImportError):
            return outputs


def _is_small(fact: Fact) -> bool:
    shape = fact.shape
    return shape is not None and None not in shape and math.prod(size or 1 for size in shape) <= MAX_VALUE_SIZE


def _call_by_name(*arguments: Fact, node: Node, context: FunctionCaller) -> list[Fact]:
    """The rule of a node whose op is a function of the library."""
    return context.call(node.op, node.attrs, arguments)


class Bindings:
    """The bindings for the nodes of graphs with one library."""

    def __init__(self, library: Library) -> None:
        self._library = library
        self._by_identity: dict[tuple[str, int], Binding] = {}
        self._by_value: dict[tuple[str, Attrs], Binding] = {}
        self._kept: list[Attrs] = []  # An id is only unique while its object lives.

    def of(self, node: Node) -> Binding:
        op, attrs = node.op, node.attrs
        binding = self._by_identity.get((op, id(attrs)))
        if binding is None:
            # Const's rule reads the node itself, which spares hashing its tensor.
            key = (op, type(attrs)(dtype=attrs.get("dtype")) if op == "Const" else attrs)
            binding = self._by_value.get(key)
            if binding is None:
                binding = self._by_value[key] = Binding(self._library, *key)
            self._by_identity[op, id(attrs)] = binding
            self._kept.append(attrs)
        return binding
