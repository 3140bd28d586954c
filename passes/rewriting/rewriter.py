"""What a rule is given to look at the graph and to build its answer."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from graphdef.ir.attributes import Attrs
from graphdef.ir.builder import Builder
from graphdef.ir.dtypes import Array, DType
from graphdef.ir.errors import GraphError
from graphdef.ir.graph import Graph
from graphdef.ir.library import Function
from graphdef.ir.node import Node
from graphdef.ir.refs import Ref, producer
from graphdef.ir.shape import Dims
from graphdef.passes.rewriting.facts import Facts
from graphdef.passes.rewriting.scopes import Scopes
from graphdef.passes.rewriting.workspace import Workspace

if TYPE_CHECKING:
    from graphdef.passes.shapes import Fact


class Rewriter(Builder):
    """A Builder whose nodes may read the graph under rewrite. They join it only if the rule's answer needs them.

    `root` is the node that the pattern matched, and `source` is the graph as it was when the rewrite began.
    """

    root: Node
    _scopes: Scopes

    def __init__(self, work: Workspace) -> None:
        super().__init__()
        self.source: Graph = work.graph
        self._library = work.graph.library
        self._work = work
        self._facts = Facts(work)
        self._awaited: list[str] = []
        self._memo: dict[Any, Any] = {}  # For what built-in rules keep from one match to the next.

    def attrs(self, node: Node) -> Attrs:
        """A node's attributes, with defaults for those that it omits."""
        return self.source.attrs_of(node)

    def producer(self, ref: Ref) -> Node | None:
        """The node behind a tensor, if it is a pure function of its inputs and cannot be fed."""
        cell = self._work.cell(ref)
        return cell.node if cell.is_plain else None

    def is_single_use(self, ref: Ref) -> bool:
        """Whether just one edge leaves the node behind a tensor, and it is not fetched."""
        return self._work.cell(ref).holds == 1

    def value(self, ref: Ref) -> Array | None:
        """The value of a constant that cannot be fed, or None for any other tensor."""
        return self._work.value(ref)

    def fact(self, ref: Ref) -> Fact:
        """What shape inference proves about a tensor of the graph."""
        return self._facts.of(ref)

    def shape(self, ref: Ref) -> Dims | None:
        """The shape of a tensor of the graph, with None for an unknown size, or None for an unknown rank."""
        value = self._work.value(ref)
        return self._facts.of(ref).shape if value is None else value.shape

    def wait_for(self, name: str) -> None:
        """Make what replaces the matched node wait for a node, such as an added one that is run for its effect."""
        self._awaited.append(producer(name))

    def unique_name(self, wanted: str) -> str:
        return self._work.names.unique(f"{self.root.name[:200]}/{wanted}")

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

    def _take_needed(self, results: Iterable[Ref]) -> list[Node]:
        """The added nodes that the results need, each after its inputs."""
        needed, kept = {*map(producer, results), *self._awaited}, []
        for node in reversed(self._nodes.values()):
            if node.name in needed:
                kept.append(node)
                needed.update(node.predecessors)
        return kept[::-1]
