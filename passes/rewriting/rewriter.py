"""What a rule is given to look at the graph and to build its answer."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from graphdef.ir.attributes import Attrs
from graphdef.ir.builder import Builder
from graphdef.ir.dtypes import Array, DType
from graphdef.ir.errors import GraphError, did_you_mean
from graphdef.ir.graph import Graph
from graphdef.ir.library import Function
from graphdef.ir.node import Node
from graphdef.ir.refs import Ref, producer, split_ref
from graphdef.ir.shape import Dims
from graphdef.passes.rewriting.facts import Facts
from graphdef.passes.rewriting.scopes import Scopes
from graphdef.passes.rewriting.tokens import Guard
from graphdef.passes.rewriting.workspace import Workspace

if TYPE_CHECKING:
    from graphdef.passes.shapes import Fact


class Rewriter(Builder):
    """A Builder whose nodes may read the graph under rewrite. They join it only if the rule's answer needs them.

    `root` is the node that the pattern matched, and `source` is the graph as it was when the rewrite began.
    `memo` is a dictionary in which rules may keep things from one match to the next, in one graph or function body.
    """

    root: Node
    memo: dict[Any, Any]
    _scopes: Scopes

    def __init__(self, work: Workspace) -> None:
        super().__init__()
        self.source: Graph = work.graph
        self._release = work.release
        self._library = work.graph.library
        self._work = work
        self._facts = Facts(work)
        self._awaited: list[str] = []
        self._added_facts: dict[str, list[Fact]] = {}
        self.memo = {}

    def attrs(self, node: Node) -> Attrs:
        """A node's attributes, with defaults for those that it omits."""
        return self.source.attrs_of(node)

    def has(self, ref: Ref) -> bool:
        """Whether the node behind a tensor is still in the graph, or has been added for this match."""
        return producer(ref) in self._work.cells or producer(ref) in self._nodes

    def producer(self, ref: Ref) -> Node | None:
        """The node behind a tensor, if it is a pure function of its inputs and cannot be fed."""
        try:
            cell = self._work.cell(ref)
        except KeyError:
            node = self._added(ref)
            return None if self._work.kinds.of(node).is_stateful else node
        return cell.node if cell.is_plain else None

    def output_count(self, ref: Ref) -> int:
        """How many outputs the node behind a tensor has. It is 0 for an unknown op."""
        return len(self._output_dtypes(producer(ref)) or ())

    def is_single_use(self, ref: Ref) -> bool:
        """Whether just one edge leaves the node behind a tensor, and it is not fetched."""
        try:
            return self._work.cell(ref).holds == 1
        except KeyError:
            name = self._added(ref).name
            return [producer(r) for n in self._nodes.values() for r in n.inputs + n.control_inputs].count(name) == 1

    def value(self, ref: Ref) -> Array | None:
        """The value of a constant that cannot be fed, or None for any other tensor."""
        node = self._nodes.get(ref)
        return node.attrs["value"].array if node is not None and node.op == "Const" else self._work.value(ref)

    def fact(self, ref: Ref) -> Fact:
        """What shape inference proves about a tensor, which may be one that the rule has just made."""
        name, port = split_ref(ref)
        if name in self._work.cells:
            return self._facts.of(ref)
        self.dtype_of(ref)  # It says so if there is no such tensor.
        for node in () if name in self._added_facts else self._nodes.values():
            if node.name not in self._added_facts:
                self._added_facts[node.name] = []
                self._added_facts[node.name] = self._facts.of_new(node, list(map(self.fact, node.inputs)))
            if node.name == name:
                break
        facts = self._added_facts[name]
        return facts[port] if port < len(facts) else self._facts._unknown(None)

    def shape(self, ref: Ref) -> Dims | None:
        """The shape of a tensor, with None for an unknown size, or None for an unknown rank."""
        value = self._work.value(ref)
        return self.fact(ref).shape if value is None else value.shape

    def choice(self, merge: Node) -> tuple[Ref, bool] | None:
        """For a Merge of the two sides of one branch: the predicate, and its value when the first input is live."""
        guard = self._scopes.choice(merge)
        return None if guard is None else (guard.subject, bool(guard.port))

    def is_in_branch(self, ref: Ref, predicate: Ref) -> bool:
        """Whether a tensor of the graph is computed on only one side of the Switch nodes on a predicate."""
        tokens = self._scopes.of_tensor(ref)
        return any(Guard(predicate, port, ref) in tokens for port in (0, 1))

    def wait_for(self, name: str) -> None:
        """Make what replaces the matched node wait for a node, such as an added one that is run for its effect."""
        self._awaited.append(producer(name))

    def unique_name(self, wanted: str, *, under_root: bool = True) -> str:
        """A name that no node has. It starts with that of the matched node, unless `under_root` is false."""
        return self._work.names.unique(f"{self.root.name[:200]}/{wanted}" if under_root else wanted)

    def add(self, node: Node) -> Ref:
        """Add a node as it is. Take its name from `unique_name`."""
        if node.name in self._work.cells:
            raise GraphError(f"a rule cannot add a second node named {node.name!r}")
        self._work.names.reserve(node.name)
        self._nodes[node.name] = node
        return node.name

    def add_functions(self, functions: Iterable[Function]) -> None:
        raise GraphError("a rule cannot add functions. Add them to the graph before rewriting it")

    def _output_dtypes(self, name: str) -> tuple[DType, ...] | None:
        cell = self._work.cells.get(name)
        return super()._output_dtypes(name) if cell is None else cell.kind.outputs

    def _begin(self, root: Node) -> None:
        self.root = root
        self._nodes.clear()
        self._awaited.clear()
        self._added_facts.clear()

    def _added(self, ref: Ref) -> Node:
        if producer(ref) not in self._nodes:
            raise GraphError(f"no node is named {producer(ref)!r}.{did_you_mean(ref, self._work.cells)}")
        return self._nodes[producer(ref)]

    def _take_needed(self, results: Iterable[Ref]) -> list[Node]:
        """The added nodes that the results need, each after its inputs."""
        needed, kept = {*map(producer, results), *self._awaited}, []
        for node in reversed(self._nodes.values()):
            if node.name in needed:
                kept.append(node)
                needed.update(node.predecessors)
        return kept[::-1]
