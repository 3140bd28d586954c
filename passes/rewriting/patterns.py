"""Patterns: the shapes of subgraph that rules look for. `matching` finds them in a graph."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from types import EllipsisType
from typing import Any, TypeAlias

import numpy as np
from attrs import field, frozen

from graphdef.ir.attributes import to_attr
from graphdef.ir.dtypes import Array
from graphdef.ir.errors import GraphError

Numbers: TypeAlias = "float | list[Any] | tuple[Any, ...] | np.generic | Array"


@frozen
class Var:
    """Any tensor. The rule gets its name. Where one `name` appears twice, it is the same tensor."""

    name: str


@frozen
class Const:
    """A constant that cannot be fed. The rule gets its value, as a read-only array.

    Where one `name` appears twice, the two constants have the same dtype, shape and bits.
    """

    name: str


class Near:
    """A constant of the shape of `value`, whose elements are within `atol + rtol * abs(value)` of it.

    `value` rounded to the constant's own float type always matches. With `name`, the rule gets the constant.
    A bare number or list among the inputs of an `Op` is a `Near` with no tolerance, which also tells 0.0 from -0.0.
    """

    def __init__(self, value: Numbers, *, rtol: float = 1e-4, atol: float = 0.0, name: str | None = None) -> None:
        try:
            self._value = np.array(value)
            is_sound = self._value.dtype.kind in "biufc" and rtol >= 0 and atol >= 0
        except (TypeError, ValueError):
            is_sound = False
        if not is_sound:
            raise GraphError(f"a constant in a pattern takes numbers and tolerances of 0 or more, not {value!r:.80}")
        self._rtol, self._atol, self._name = rtol, atol, name


def _repeated(given: Any) -> Pattern:
    return _pattern(given, "what Each repeats")


@frozen
class Each:
    """As an Op's first input: all inputs but those that later patterns match, each of which matches `pattern`.

    The rule gets a list for each name in `pattern`. A name that is also used outside it stands for one thing.
    """

    pattern: Pattern = field(converter=_repeated)


class Op:
    """The first output of a node whose inputs match. `op` is its op, a set of ops, or a test of an op's name.

    `...` in place of the inputs matches any. With `name`, the rule gets the Node. With `single_use`, nothing else may
    read or fetch the node. Other keywords are values that its attributes must have. A commutative op matches with its
    operands either way round. Where one Op object appears twice, it is the same node.
    """

    def __init__(
        self,
        op: str | Iterable[str] | Callable[[str], bool],
        /,
        *inputs: Pattern | Numbers | Each | EllipsisType,
        name: str | None = None,
        single_use: bool = False,
        **attrs: Any,
    ) -> None:
        self._ops = frozenset(() if callable(op) else [op] if isinstance(op, str) else op)
        self._accepts = op if callable(op) else self._ops.__contains__
        self._takes_any = len(inputs) == 1 and inputs[0] is ...
        self._each = inputs[0] if inputs and isinstance(inputs[0], Each) else None
        listed = list(enumerate(inputs))[self._takes_any or self._each is not None :]
        self._inputs = tuple(_pattern(given, f"input {index} of a pattern") for index, given in listed)
        self._name, self._single_use = name, single_use
        self._attrs = {key: to_attr(value) for key, value in attrs.items()}
        self._given_attrs = attrs
        # The names of the inputs, if any node of the right op and number of inputs matches.
        names = {each.name: None for each in self._inputs if isinstance(each, Var)}
        self._bare_names = None if attrs or self._each or len(names) < len(self._inputs) else tuple(names)

    def output(self, port: int) -> Port:
        """The pattern for another output of this node, counted from 0."""
        if not isinstance(port, int) or port < 0:
            raise GraphError(f"an output is counted from 0, so it cannot be {port!r:.80}")
        return Port(self, port)


@frozen
class Port:
    """One output of the node that `op` matches. Make one with `Op.output`."""

    op: Op
    port: int


class Either:
    """Any one of these patterns, tried in order. The rule gets None for the names that the match leaves out."""

    def __init__(self, *alternatives: Pattern | Numbers) -> None:
        if not alternatives:
            raise GraphError("Either needs at least one pattern")
        self._alternatives = tuple(_pattern(given, "an alternative") for given in alternatives)


class Maybe(Either):
    """A node that may be missing, in which case its first input stands in its place."""

    def __init__(self, op: Op) -> None:
        if not isinstance(op, Op) or op._each is not None or not op._inputs:
            raise GraphError("Maybe takes an Op with a pattern for its first input, as in Maybe(Op('Cast', Var('x')))")
        super().__init__(op, op._inputs[0])


class Together:
    """Several nodes that one rule replaces at once. The rule returns a list, with what replaces each of them.

    Each root shares a `Var` or an `Op` with an earlier one. They match different nodes, on one device, in one branch or
    loop and after the same effects.
    """

    def __init__(self, *roots: Op) -> None:
        if len(roots) < 2 or not all(isinstance(root, Op) for root in roots):
            raise GraphError("Together takes two or more Op patterns")
        self._roots = roots


Pattern: TypeAlias = Op | Var | Const | Near | Port | Either
Part: TypeAlias = Pattern | Each | Together


def _pattern(given: Any, where: str) -> Pattern:
    if isinstance(given, Pattern):
        return given
    if isinstance(given, int | float | complex | list | tuple | np.generic | np.ndarray):
        return Near(given, rtol=0)  # type: ignore[arg-type]
    raise GraphError(f"{where} must be an Op, a Var or a Const, or another pattern of a tensor, not {given!r:.80}")


def children(part: Part) -> tuple[Part, ...]:
    if isinstance(part, Op):
        return part._inputs if part._each is None else (part._each, *part._inputs)
    if isinstance(part, Either):
        return part._alternatives
    if isinstance(part, Together):
        return part._roots
    return (part.op,) if isinstance(part, Port) else (part.pattern,) if isinstance(part, Each) else ()


def parts(whole: Part, *, outside: Part | None = None) -> Iterator[Part]:
    """Every part of a pattern once, except for those that are only inside `outside`."""
    pending, seen = [whole], {id(outside)}
    while pending:
        part = pending.pop()
        if id(part) not in seen:
            seen.add(id(part))
            yield part
            pending += reversed(children(part))


def name_of(part: Part) -> str | None:
    """The keyword under which the rule gets what this part matched."""
    return part.name if isinstance(part, Var | Const) else part._name if isinstance(part, Op | Near) else None


def alternatives(part: Part) -> list[Part]:
    """What an Either stands for, however they are nested. Any other pattern stands for itself."""
    return [leaf for each in part._alternatives for leaf in alternatives(each)] if isinstance(part, Either) else [part]


def links(earlier: Iterable[Op], root: Op) -> list[Op | Var]:
    """The parts of a root that stand for a node or a tensor which the earlier roots have too."""
    known = {name_of(part) or id(part) for each in earlier for part in parts(each)}
    return [part for part in parts(root) if isinstance(part, Op | Var) and (name_of(part) or id(part)) in known]
