"""Shape inference on demand, so that a rewrite pays only for the tensors that its rules ask about."""

from __future__ import annotations

import functools
from functools import cached_property
from typing import TYPE_CHECKING

from graphdef.ir.dtypes import DType
from graphdef.ir.node import Node
from graphdef.ir.ops.traits import NEXT_ITERATIONS
from graphdef.ir.refs import Ref, make_ref, producer, split_ref, to_ref
from graphdef.passes.rewriting.workspace import Cell, Workspace

if TYPE_CHECKING:
    from graphdef.passes.shapes import Fact, Shapes


class Facts:
    """A name keeps its value through every rewrite, so a fact that is found once is never taken back."""

    def __init__(self, work: Workspace) -> None:
        self._work = work
        self._known: dict[str, list[Fact]] = {}

    def of(self, ref: Ref) -> Fact:
        name, port = split_ref(ref)
        if name not in self._known:
            self._infer_up_to(name)
        facts = self._known[name]
        return facts[port] if port < len(facts) else self._unknown(None)

    def of_new(self, node: Node, inputs: list[Fact]) -> list[Fact]:
        """The facts of a node that is not in the graph yet."""
        return [fact.named() for fact in self._nodewise.infer_node(node, inputs)]

    def _infer_up_to(self, name: str) -> None:
        known, pending = self._known, [name]
        while pending:
            cell = self._work.cells[pending[-1]]
            if pending[-1] in known:
                pending.pop()
            elif not self._follows_from_inputs(cell):
                known[pending.pop()] = self._given(cell)
            elif waiting := [source for source in map(producer, cell.node.inputs) if source not in known]:
                pending += waiting
            else:
                known[pending.pop()] = self._inferred(cell)

    def _follows_from_inputs(self, cell: Cell) -> bool:
        node = cell.node
        if node.op == "Merge" and any(self._work.cell(ref).node.op in NEXT_ITERATIONS for ref in node.inputs):
            return False
        return cell.is_plain

    def _inferred(self, cell: Cell) -> list[Fact]:
        inputs = list(map(self.of, cell.node.inputs))
        if cell.node.op != "Merge":
            return self.of_new(cell.node, inputs)
        return [functools.reduce(type(inputs[0]).join, inputs).named(), self._unknown(DType.int32, ())]

    def _given(self, cell: Cell) -> list[Fact]:
        """The facts of a placeholder, or of a node that only inference on the whole graph can tell about."""
        node, graph, dtypes = cell.node, self._work.graph, cell.kind.outputs or ()
        if cell.kind.is_placeholder and not self._has_loop:
            return [self._unknown(dtype, graph.placeholder_dims(node)) for dtype in dtypes]
        if node.name not in graph.nodes or (cell.is_fed and not cell.kind.is_placeholder):
            return [self._unknown(dtype) for dtype in dtypes]
        facts = [self._whole.get(make_ref(node.name, port)) for port in range(len(dtypes))]
        return [(fact or self._unknown(dtype)).like(dtype).named() for fact, dtype in zip(facts, dtypes, strict=True)]

    def _unknown(self, dtype: DType | None, dims: tuple[int | None, ...] | None = None) -> Fact:
        from graphdef.passes.shapes import Fact

        return Fact(dtype, None if dims is None or any((size or 0) < 0 for size in dims) else dims).named()

    @cached_property
    def _has_loop(self) -> bool:
        return any(node.op in NEXT_ITERATIONS for node in self._work.graph.node_list)

    @cached_property
    def _nodewise(self) -> Shapes:
        from graphdef.passes.shapes import infer_shapes

        graph = self._work.graph
        return infer_shapes(type(graph)(library=graph.library, versions=graph.versions))

    @cached_property
    def _whole(self) -> Shapes:
        from graphdef.passes.shapes import Fact, infer_shapes

        # Unlike a placeholder, an inner node promises nothing about the shape of what it is fed.
        graph = self._work.graph
        fed = {name: to_ref(ref) for name, ref in graph.inputs.items()}
        inner = [name for name, ref in fed.items() if not self._work.cell(ref).kind.is_placeholder]
        return infer_shapes(graph, inputs={name: Fact(self._work.dtype_of(fed[name])) for name in inner})
