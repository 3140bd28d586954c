"""Finding the ways in which a pattern matches at a node.

One attempt walks the pattern once and never goes back. Where it has a choice (which operand comes first, which
alternative), it follows a list of choices, and the next attempt changes the last choice that this one came to.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, TypeAlias

import numpy as np

from graphdef.ir.attributes import to_attr
from graphdef.ir.dtypes import Array, DType
from graphdef.ir.errors import GraphError, listed
from graphdef.ir.node import Node
from graphdef.ir.ops.traits import ADDITIONS, COMMUTATIVE
from graphdef.ir.refs import Ref, split_ref
from graphdef.ir.tensor import Tensor
from graphdef.passes.rewriting.patterns import (
    Const,
    Each,
    Either,
    Near,
    Op,
    Part,
    Pattern,
    Port,
    Var,
    name_of,
    parts,
)
from graphdef.passes.rewriting.workspace import Cell, Workspace

Bindings: TypeAlias = dict[str, Any]
# Why an attempt failed: how nearly that part matched, from 0 to 2, a sentence, and the values that go into it.
Miss: TypeAlias = tuple[Any, ...]
OPAQUE = "a pattern cannot look through {!r}"


class Matcher:
    """`found` is what the latest attempt bound, and `cells` is the node that each of its Op patterns matched.

    If `misses` is a list, each failed attempt adds how far it came and why it failed.
    """

    def __init__(self, work: Workspace) -> None:
        self._work = work
        self.found: Bindings = {}
        self.cells: dict[Op, Cell] = {}
        self.misses: list[tuple[int, Miss]] | None = None
        self._whole: Part = Var("")
        self._sole_reads: list[tuple[Op | str, Cell, str, int]] = []
        self._choices: list[list[int]] = []  # The option that is taken, and how many there are.
        self._turn = 0

    def at_root(self, whole: Part, root: Op, cell: Cell, is_swapped: bool) -> Iterable[Bindings]:
        """The matches at a node that `admits` has let through. Most patterns then have nothing left to check."""
        if root._bare_names is None or is_swapped:
            return self.matches(whole, self.ordered, root, cell, is_swapped)
        found: Bindings = dict(zip(root._bare_names, cell.node.inputs, strict=False))
        if root._name is not None:
            found[root._name] = cell.node
        return (found,)

    def matches(self, whole: Part, attempt: Callable[..., Miss | None], *arguments: Any) -> Iterator[Bindings]:
        """The bindings of each attempt that succeeds."""
        self._whole, self._choices = whole, []
        while True:
            self.found, self.cells, self._sole_reads, self._turn = {}, {}, [], 0
            miss = attempt(*arguments)
            if miss is None and self._sole_reads:
                miss = self._other_readers()
            if miss is None:
                yield self.found
            elif self.misses is not None:
                self.misses.append((len(self.found) + len(self.cells), miss))
            if not self._choices or not self._choose_otherwise():
                return

    def choose(self, options: int) -> int:
        if self._turn == len(self._choices):
            self._choices.append([0, options])
        self._turn += 1
        return self._choices[self._turn - 1][0]

    def _choose_otherwise(self) -> bool:
        choices = self._choices
        while choices and choices[-1][0] + 1 == choices[-1][1]:
            choices.pop()
        if choices:
            choices[-1][0] += 1
        return bool(choices)

    def node(self, pattern: Op, cell: Cell) -> Miss | None:
        """Match a node, with its operands in either order."""
        node = cell.node
        if (known := self.cells.get(pattern)) is not None:
            return None if known is cell else (1, "{!r} and {!r} must be one node", known.node.name, node.name)
        if not pattern._accepts(node.op):
            return (0, "{!r} has op {}, where the pattern wants {}", node.name, node.op, _WantedOps(pattern))
        self.cells[pattern] = cell
        may_swap = is_swappable(pattern, node.op) and len(set(node.inputs)) == 2
        return self.ordered(pattern, cell, may_swap and self.choose(2) == 1)

    def ordered(self, pattern: Op, cell: Cell, is_swapped: bool) -> Miss | None:
        """Match the attributes and inputs of a node whose op is right."""
        node, found = cell.node, self.found
        refs, count = node.inputs, len(pattern._inputs)
        spare = len(refs) - count
        if spare < 0 or (spare and pattern._each is None and not pattern._takes_any):
            return (1, "{!r} has {} inputs, where the pattern has {}", node.name, len(refs), count)
        if is_swapped and cell.kind.inputs and cell.kind.inputs[0] is DType.string and node.op in ADDITIONS:
            return (0, "{!r} joins strings, so the order of its operands matters", node.name)
        for index, inner in enumerate(pattern._inputs, spare):
            if (miss := self._input(inner, node, 1 - index if is_swapped else index)) is not None:
                return miss
        if pattern._each is not None and (miss := self._each(pattern._each, node, spare)) is not None:
            return miss
        for key, value in pattern._attrs.items():
            actual = cell.kind.attrs.get(key)
            if actual != value and actual != (value := self._as_declared(pattern, node.op, key)):
                return (2, "{!r} has {}={!s:.80}, where the pattern wants {!s:.80}", node.name, key, actual, value)
        if pattern._name is not None and found.setdefault(pattern._name, node) is not node:
            return (1, "{!r} stands for one node, so it cannot also be {!r}", pattern._name, node.name)
        return None

    def _as_declared(self, pattern: Op, op: str, key: str) -> Any:
        """Only the op can tell that "float32" is a dtype, or that [2, 3] is a shape."""
        signature = self._work.graph.library.signature(op)
        spec = None if signature is None else signature.attr_specs.get(key)
        try:
            return to_attr(pattern._given_attrs[key], spec.type if spec and spec.type != "bool" else "")
        except GraphError:
            return pattern._attrs[key]

    def _input(self, pattern: Pattern, reader: Node, index: int) -> Miss | None:
        ref = reader.inputs[index]
        if isinstance(pattern, Var):
            known = self.found.setdefault(pattern.name, ref)
            return None if known == ref else (1, "Var({!r}) cannot be both {!r} and {!r}", pattern.name, known, ref)
        if isinstance(pattern, (Const, Near)):
            return self._constant(pattern, ref)
        if isinstance(pattern, Either):
            return self._input(pattern._alternatives[self.choose(len(pattern._alternatives))], reader, index)
        op, wanted = (pattern.op, pattern.port) if isinstance(pattern, Port) else (pattern, 0)
        name, port = split_ref(ref) if ":" in ref else (ref, 0)
        cell = self._work.cells[name]
        if op._accepts(cell.node.op):
            if port != wanted:
                return (1, "{!r} reads output {} of {!r}, where the pattern wants {}", reader.name, port, name, wanted)
            if not cell.is_plain:
                return (2, OPAQUE, name)
            if op._single_use and cell.holds > 1:
                self._sole_reads.append((op._name or op, cell, reader.name, index))
        return self.node(op, cell)

    def _constant(self, pattern: Const | Near, ref: Ref) -> Miss | None:
        value = self._work.value(ref)
        if value is None:
            cell = self._work.cell(ref)
            is_opaque = cell.node.op == "Const" and not cell.is_plain
            return (2, OPAQUE, ref) if is_opaque else (0, "{!r} is not a constant that the pattern can read", ref)
        if isinstance(pattern, Const):
            name: str | None = pattern.name
        elif value.shape != pattern._value.shape:
            return (1, "{!r} has shape {}, where the pattern wants {}", ref, value.shape, pattern._value.shape)
        elif not _is_near(value, self._work.dtype_of(ref), pattern):
            return (1, "{!r} is {!s:.80}, where the pattern wants {!s:.80}", ref, value, pattern._value)
        else:
            name = pattern._name
        if name is None or (known := self.found.setdefault(name, value)) is value or _is_same(known, value):
            return None
        return (1, "{!r} stands for one value, and {!r} has another", name, ref)

    def _each(self, each: Each, reader: Node, count: int) -> Miss | None:
        pattern, refs = each.pattern, reader.inputs[:count]
        if isinstance(pattern, Var):
            self.found[pattern.name] = list(refs)
            return None
        if isinstance(pattern, Const):
            values = self.found[pattern.name] = [self._work.value(ref) for ref in refs]
            return next((self._constant(pattern, r) for r, v in zip(refs, values, strict=True) if v is None), None)
        shared = {name_of(part) or id(part) for part in parts(self._whole, outside=each)}
        own = [part for part in parts(pattern) if (name_of(part) or id(part)) not in shared]
        lists: dict[str, list[Any]] = {name: [] for name in map(name_of, own) if name is not None}
        for index in range(count):
            # The first input settles the shared names. To go back over the others too would take exponential time.
            if (miss := (self._first_way if index else self._input)(pattern, reader, index)) is not None:
                return miss
            for name, items in lists.items():
                items.append(self.found.pop(name, None))
            self.cells = {op: cell for op, cell in self.cells.items() if op not in own}
        self.found.update(lists)
        return None

    def _first_way(self, pattern: Pattern, reader: Node, index: int) -> Miss | None:
        outer, found, cells, reads = (self._choices, self._turn), self.found, self.cells, len(self._sole_reads)
        self._choices, first_miss = [], None
        while True:
            self.found, self.cells, self._turn = dict(found), dict(cells), 0
            del self._sole_reads[reads:]
            miss = self._input(pattern, reader, index)
            first_miss = first_miss or miss
            if miss is None or not self._choose_otherwise():
                self._choices, self._turn = outer
                return miss and first_miss

    def _other_readers(self) -> Miss | None:
        edges: dict[tuple[Op | str, Cell], set[tuple[str, int]]] = {}
        for op, cell, reader, index in self._sole_reads:
            edges.setdefault((op, cell), set()).add((reader, index))
        for (_, cell), inside in edges.items():
            if cell.holds > len(inside):
                return (2, "{!r} must be single_use, but something else reads or fetches it", cell.node.name)
        return None


class _WantedOps:
    """Worded only if somebody asks why a pattern failed."""

    def __init__(self, pattern: Op) -> None:
        self._ops = pattern._ops

    def __str__(self) -> str:
        return listed(sorted(self._ops)).replace("'", "").replace(", ", " or ") or "another"


def _is_same(first: Array, second: Array) -> bool:
    if first.dtype != second.dtype or first.shape != second.shape:
        return False
    return bool(np.array_equal(first, second)) if first.dtype == object else first.tobytes() == second.tobytes()


def _is_near(value: Array, dtype: DType | None, pattern: Near) -> bool:
    wanted = pattern._value
    if dtype is None or value.dtype == object or (dtype is DType.bool) != (wanted.dtype == bool):
        return False
    with np.errstate(all="ignore"):
        if dtype.is_floating and wanted.dtype.kind != "c":
            rounded = Tensor.of(wanted.astype(np.float64), dtype).array
            is_near = (value == rounded) & (np.signbit(value) == np.signbit(rounded))
            is_near &= (np.isinf(rounded) == np.isinf(wanted)) & ((rounded == 0) == (wanted == 0))
            is_near |= np.isnan(value) & np.isnan(wanted)
        else:
            is_near = value == wanted
        if pattern._rtol or pattern._atol:
            is_near |= np.isclose(value.astype(np.complex128), wanted, pattern._rtol, pattern._atol)
    return bool(np.all(is_near))


def is_swappable(pattern: Op, op: str) -> bool:
    return op in COMMUTATIVE and len(pattern._inputs) == 2


def admits(pattern: Op, input_ops: Sequence[str]) -> bool:
    """Whether a node that reads nodes of these ops could match."""
    spare = len(input_ops) - len(pattern._inputs)
    if pattern._takes_any or spare < 0 or (spare and pattern._each is None):
        return pattern._takes_any
    inputs = (pattern._each.pattern,) * spare + pattern._inputs if pattern._each else pattern._inputs
    return all(map(_admits_source, inputs, input_ops))


def _admits_source(pattern: Pattern, op: str) -> bool:
    if isinstance(pattern, Either):
        return any(_admits_source(each, op) for each in pattern._alternatives)
    if isinstance(pattern, Op | Port):
        return (pattern if isinstance(pattern, Op) else pattern.op)._accepts(op)
    return isinstance(pattern, Var) or op == "Const"
