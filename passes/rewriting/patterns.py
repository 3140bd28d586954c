"""Patterns: the shapes of subgraph that rules look for."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Sequence
from types import EllipsisType
from typing import Any, TypeAlias

from attrs import frozen

from graphdef.ir.attributes import to_attr
from graphdef.ir.dtypes import DType
from graphdef.ir.errors import GraphError
from graphdef.ir.refs import Ref
from graphdef.passes.rewriting.workspace import Cell, Workspace

# Maximum and Minimum are missing, since the order of their operands decides between 0.0 and -0.0.
COMMUTATIVE_OPS = frozenset(
    {"Add", "AddV2", "Mul", "SquaredDifference", "Equal", "NotEqual", "LogicalAnd", "LogicalOr"}
    | {"BitwiseAnd", "BitwiseOr", "BitwiseXor"}
)

Bindings: TypeAlias = dict[str, Any]


@frozen
class Var:
    """Any tensor. The rule gets its name. Where one `name` appears twice, it is the same tensor."""

    name: str

    def _matches(self, work: Workspace, ref: Ref, found: Bindings) -> bool:
        return bool(found.setdefault(self.name, ref) == ref)


@frozen
class Const:
    """A constant that cannot be fed. The rule gets its value, as a read-only array."""

    name: str

    def _matches(self, work: Workspace, ref: Ref, found: Bindings) -> bool:
        value = work.value(ref)
        return value is not None and found.setdefault(self.name, value) is value


@frozen
class Each:
    """As an Op's first input: all inputs but those that later patterns match. The rule gets a list."""

    pattern: Var | Const

    def _matches(self, work: Workspace, refs: Sequence[Ref], found: Bindings) -> bool:
        values = list(refs) if isinstance(self.pattern, Var) else [work.value(ref) for ref in refs]
        found[self.pattern.name] = values
        return all(value is not None for value in values)


class Op:
    """The first output of a node whose inputs match. `op` is its op, a set of ops, or a test of an op's name.

    `...` in place of the inputs matches any. With `name`, the rule gets the Node. With `single_use`, nothing else may
    read or fetch the node. Other keywords are values that its attributes must have. A commutative op matches with its
    operands either way round.
    """

    def __init__(
        self,
        op: str | Iterable[str] | Callable[[str], bool],
        /,
        *inputs: Pattern | Each | EllipsisType,
        name: str | None = None,
        single_use: bool = False,
        **attrs: Any,
    ) -> None:
        self._takes_any = inputs == (...,)
        for index, pattern in enumerate(() if self._takes_any else inputs):
            if not isinstance(pattern, Op | Var | Const | Each) or (index and isinstance(pattern, Each)):
                raise GraphError(f"input {index} of a pattern must be an Op, a Var or a Const, not {pattern!r:.80}")
        self._accepts = op if callable(op) else frozenset([op] if isinstance(op, str) else op).__contains__
        self._each = inputs[0] if inputs and isinstance(inputs[0], Each) else None
        self._inputs = tuple(pattern for pattern in inputs if isinstance(pattern, Op | Var | Const))
        self._name, self._single_use, self._is_swapped = name, single_use, False
        self._attrs = {key: to_attr(value) for key, value in attrs.items()}

    def _matches(self, work: Workspace, ref: Ref, found: Bindings) -> bool:
        cell = work.cells.get(ref)
        if cell is None or not cell.is_plain or not self._accepts(cell.node.op):
            return False
        return not (self._single_use and cell.holds > 1) and matches_node(self, work, cell, found)

    def _with(self, accepts: Callable[[str], bool], inputs: Iterable[Pattern], *, is_swapped: bool = False) -> Op:
        copy = object.__new__(Op)
        vars(copy).update(vars(self), _accepts=accepts, _inputs=tuple(inputs), _is_swapped=is_swapped)
        return copy


Pattern: TypeAlias = Op | Var | Const


def matches_node(pattern: Op, work: Workspace, cell: Cell, found: Bindings) -> bool:
    """Whether the attributes and inputs of a node match, its op being right. Adds what is bound to `found`."""
    node = cell.node
    spare = len(node.inputs) - len(pattern._inputs)
    if spare < 0 or (spare and pattern._each is None and not pattern._takes_any):
        return False
    for inner, ref in zip(pattern._inputs, node.inputs[spare:], strict=True):
        if not inner._matches(work, ref, found):
            return False
    if pattern._each is not None and not pattern._each._matches(work, node.inputs[:spare], found):
        return False
    if pattern._is_swapped and cell.kind.inputs and cell.kind.inputs[0] is DType.string and node.op in ("Add", "AddV2"):
        return False
    if pattern._attrs and any(cell.kind.attrs.get(key) != value for key, value in pattern._attrs.items()):
        return False
    return pattern._name is None or found.setdefault(pattern._name, node) is node


def has_root(pattern: Op, op: str) -> bool:
    return pattern._accepts(op)


def admits(pattern: Op, op: str, input_ops: Sequence[str]) -> bool:
    """Whether a node of this op, reading nodes of those ops, could match."""
    spare = len(input_ops) - len(pattern._inputs)
    if not has_root(pattern, op) or spare < 0 or (spare and pattern._each is None and not pattern._takes_any):
        return False
    if pattern._takes_any:
        return True
    inputs = (pattern._each.pattern,) * spare + pattern._inputs if pattern._each else pattern._inputs
    return all(
        isinstance(inner, Var) or (has_root(inner, source) if isinstance(inner, Op) else source == "Const")
        for inner, source in zip(inputs, input_ops, strict=True)
    )


def orderings(pattern: Op) -> list[Op]:
    """The pattern with the operands of its commutative ops in every order, the given one first."""
    choices: list[Sequence[Pattern]] = [orderings(p) if isinstance(p, Op) else [p] for p in pattern._inputs]
    swappable = frozenset(filter(pattern._accepts, COMMUTATIVE_OPS if len(choices) == 2 else ()))
    found = [pattern._with(pattern._accepts, inputs) for inputs in itertools.product(*choices)]
    return found + [
        pattern._with(swappable.__contains__, each._inputs[::-1], is_swapped=True) for each in found if swappable
    ]
