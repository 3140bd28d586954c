"""The mutable graph that the engine works on.

Two things hold throughout. It is always a whole graph, from which a node goes when its last reader does. And a name
never changes its value, so what is known about a tensor stays true.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from functools import cached_property

from graphdef.ir.analysis.order import execution_order
from graphdef.ir.analysis.reachability import colocated_among
from graphdef.ir.dtypes import Array, DType
from graphdef.ir.errors import GraphError
from graphdef.ir.graph import Graph
from graphdef.ir.names import NameUniquer
from graphdef.ir.node import Node
from graphdef.ir.ops.releases import Release
from graphdef.ir.ops.traits import IN_PLACE_OPS, MAY_ALIAS
from graphdef.ir.refs import Ref, producer, split_ref
from graphdef.ir.tensor import Tensor
from graphdef.ir.validation import validate
from graphdef.passes.rewriting.kinds import Kinds, NodeKind
from graphdef.passes.rewriting.tokens import NOTHING, Scope

# A constant that repeats one value is not spelt out beyond this many elements.
_MOST_REPEATED_ELEMENTS = 1 << 22


class BrokenGraphError(GraphError):
    """A graph whose edges cannot be followed."""


class Cell:
    """A node, and what the engine knows about it."""

    __slots__ = (
        "behind",
        "blame",
        "dead_port",
        "depth",
        "follows_effect",
        "holds",
        "is_alias",
        "is_awaited",
        "is_conditional",
        "is_dead",
        "is_fed",
        "is_overwritten",
        "is_plain",
        "is_volatile",
        "kind",
        "later_port_holds",
        "node",
        "original",
        "port_scopes",
        "scope",
    )

    def __init__(self, node: Node, kind: NodeKind) -> None:
        self.node, self.kind = node, kind
        self.holds = 0  # Edges that leave it, and mentions in the interface.
        self.later_port_holds = 0  # Those that read an output other than the first.
        self.is_awaited = False  # A control edge leaves it, or once did.
        self.blame = ""  # The pass that made it needless.
        self.is_fed = False
        self.is_plain = False  # A pure function of its inputs, which rules may look through and replace.
        self.is_alias = False  # Readers may read its inputs instead.
        self.original: Cell | None = None  # An earlier node with the same outputs, which readers may turn to.
        self.is_overwritten = False  # A later op writes into its buffer.
        self.is_volatile = False  # It is overwritten, or may share its buffer with one that is or with a variable.
        self.is_dead = False  # It is in a branch that is never taken.
        self.dead_port: int | None = None
        # The rest is explained in `scopes`.
        self.scope = self.behind = NOTHING
        self.port_scopes: tuple[Scope, ...] | None = None
        self.is_conditional = False
        self.follows_effect = False  # It may have an effect, or come after one. Known only where lowering may show.
        self.depth = 0


class Workspace:
    """`removed` counts, for each pass, the nodes that it removed less those that it added.

    `is_inlined` says that the graph is a function's body which TensorFlow may put in the place of its caller.
    """

    def __init__(
        self,
        graph: Graph,
        removed: Counter[str],
        *,
        lowering_may_show: bool = False,
        is_inlined: bool = False,
        release: Release | None = None,
    ) -> None:
        self.graph, self.removed, self.lowering_may_show = graph, removed, lowering_may_show
        # Each of these then brings its own effects and branches along, and only to the nodes that need it.
        self.loaded_arguments = frozenset(graph.inputs.values() if lowering_may_show and is_inlined else ())
        self.kinds = Kinds(graph.library, lowering_may_show)
        self.release = release or Release(graph)
        self.kept_whole: set[str] = set()  # Nodes with several outputs for which no IdentityN may stand in.
        self.edits = 0
        try:
            self.order = [Cell(node, self.kinds.of(node)) for node in execution_order(graph.nodes)]
            self.cells = {cell.node.name: cell for cell in self.order}
            if len(self.cells) != len(graph.node_list):
                raise KeyError
            for cell in self.order:
                self._hold(cell.node.inputs, cell.node.control_inputs)
            self._hold((*graph.inputs.values(), *graph.outputs.values()), graph.init)
        except (GraphError, KeyError):
            problem = next(iter(validate(graph, allow_unknown_ops=True)), "its edges lead nowhere")
            raise BrokenGraphError(f"a broken graph cannot be rewritten: {problem}") from None
        for name in graph.inputs.values():
            self.cell(name).is_fed = True
        self._mark_overwritten(self.order)
        # A file declares no outputs: they are the nodes that nothing reads, so these must gain no reader.
        mentions = Counter(map(producer, graph.outputs.values()))
        self.last_nodes = {name for name, count in mentions.items() if self.cells[name].holds == count}

    @cached_property
    def names(self) -> NameUniquer:
        return NameUniquer(taken=self.graph.nodes)

    def cell(self, ref: Ref) -> Cell:
        return self.cells[producer(ref) if ":" in ref else ref]

    def has(self, cell: Cell) -> bool:
        return self.cells.get(cell.node.name) is cell

    def dtype_of(self, ref: Ref) -> DType | None:
        name, port = split_ref(ref)
        dtypes = self.cells[name].kind.outputs
        return dtypes[port] if dtypes is not None and port < len(dtypes) else None

    def tensor(self, ref: Ref) -> Tensor | None:
        """The value of a constant that cannot be fed, as it is stored."""
        cell = self.cells.get(ref)
        if cell is None or cell.node.op != "Const" or not cell.is_plain:
            return None
        tensor: Tensor = cell.node.attrs["value"]
        return tensor

    def value(self, ref: Ref) -> Array | None:
        """The value of a constant that cannot be fed, unless it is malformed or vast."""
        tensor = self.tensor(ref)
        try:
            if tensor is None or (not tensor.content and tensor.size > _MOST_REPEATED_ELEMENTS + stored_bytes(tensor)):
                return None
            return tensor.array
        except GraphError:
            return None

    def add(self, nodes: Iterable[Node], blame: str) -> list[Cell]:
        """Add nodes that nothing reads yet, each after its inputs."""
        added = []
        for node in nodes:
            self._hold(node.inputs, node.control_inputs)
            cell = self.cells[node.name] = Cell(node, self.kinds.of(node))
            added.append(cell)
        self.removed[blame] -= len(added)
        self._mark_overwritten(added)
        return added

    def _mark_overwritten(self, readers: list[Cell]) -> None:
        pending = [ref for cell in readers if cell.node.op in IN_PLACE_OPS for ref in cell.node.inputs[:1]]
        while pending:
            cell = self.cell(pending.pop())
            if not cell.is_overwritten and cell.node.op in MAY_ALIAS:
                pending += cell.node.inputs
            cell.is_overwritten = True

    def replace(self, cell: Cell, node: Node, blame: str) -> None:
        """Put a node of the same name in a cell, and remove whatever only the old one needed."""
        old, cell.node = cell.node, node
        if node.attrs is not old.attrs or node.op != old.op:
            cell.kind = self.kinds.of(node)
        self.edits += 1
        self._hold(node.inputs, node.control_inputs)
        self._release(old, blame)

    def _hold(self, refs: Iterable[Ref], names: Iterable[str]) -> None:
        cells = self.cells
        for ref in refs:
            if ":" in ref:
                name, port = split_ref(ref)
                cells[name].holds += 1
                cells[name].later_port_holds += port > 0
            else:
                cells[ref].holds += 1
        for name in names:
            cells[name].holds += 1
            cells[name].is_awaited = True

    def _release(self, node: Node, blame: str) -> None:
        cells, pending = self.cells, [(node, blame)]
        while pending:
            node, blame = pending.pop()
            for ref in node.inputs + node.control_inputs:
                cell = cells[producer(ref) if ":" in ref else ref]
                cell.holds -= 1
                if ref != cell.node.name:
                    cell.later_port_holds -= 1
                if not cell.holds:
                    del cells[cell.node.name]
                    self.removed[cell.blame or blame] += 1
                    pending.append((cell.node, cell.blame or blame))
                    if cell.node.op == "Const":  # Or a chain of folds would keep every value on the way.
                        cell.node = Node(cell.node.name, "Const")

    def freeze(self) -> Graph:
        """The graph as it now is: the very one that it started as, if nothing has changed."""
        if not self.edits:
            return self.graph
        cells = self.cells
        nodes = [cell.node for cell in self.order if cells.get(cell.node.name) is cell]
        nodes = [colocated_among(node, cells) if "_class" in node.attrs else node for node in nodes]
        return self.graph.replace(node_list=nodes)


def stored_bytes(tensor: Tensor) -> int:
    """About how much a constant takes in a file."""
    return len(tensor.content) + sum(map(len, tensor.packed.values())) + sum(len(s) + 1 for s in tensor.strings)


def rewired(node: Node, inputs: tuple[Ref, ...], controls: tuple[str, ...]) -> Node:
    """The node on other edges. It is `Node.replace` at a third of the cost."""
    return Node(
        node.name, node.op, inputs, controls, node.device, node.attrs, node.extras, None, node.line, node.origin
    )
