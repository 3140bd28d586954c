"""Handing the pieces of a plan to a backend, each as a graph that stands alone."""

from __future__ import annotations

import copy
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any, TypeAlias

import attrs
import numpy as np

from graphdef.interp.binding import SUBGRAPH_OP, checked_outputs
from graphdef.interp.partition import KindOf, Piece, partitioned, with_steps
from graphdef.interp.steps import Executable, Loop, Plan, Step, all_steps, current_run
from graphdef.interp.tiers import Shapes, shapes_of
from graphdef.interp.values import read_only
from graphdef.ir.attributes import function_refs
from graphdef.ir.builder import Builder
from graphdef.ir.dtypes import Array, DType
from graphdef.ir.graph import Graph
from graphdef.ir.names import NameUniquer
from graphdef.ir.ops.signatures import EFFECTS_OP, RESULT_OP
from graphdef.ir.ops.traits import PLACEHOLDERS, WHILES
from graphdef.ir.refs import make_ref
from graphdef.ir.shape import dims_compatible

CompileSubgraph: TypeAlias = Callable[[Graph], Callable[[dict[str, Array]], Mapping[str, Any]]]
_Run: TypeAlias = Callable[[Sequence[Array]], Sequence[Array]]
_OpenShapes: TypeAlias = Sequence[tuple[int | None, ...]]

_MOST_VERSIONS = 8


@attrs.frozen
class Delegation:
    """The backend `name` compiles the steps that it `takes`. `rest` makes a plan of any others ready to run."""

    name: str
    takes: Callable[[Step], bool]
    compile: CompileSubgraph
    rest: Callable[[Plan], Executable]

    def executable(self, plan: Plan, kind_of: KindOf | None = None) -> Executable:
        cut = partitioned(plan, kind_of or self._is_offered, self._steps_for)
        return self.rest(with_steps(cut, list(map(self._claimed, cut.block.steps))))

    def _is_offered(self, step: Step) -> bool:
        node, context = step.node, step.context(step.node)
        if node.op in PLACEHOLDERS or node.op in (RESULT_OP, EFFECTS_OP) or not step.outputs:
            return False
        may_loop = node.op in context.graph.functions or any(function_refs(node.attrs))
        return not (may_loop and context.limits_iterations) and self.takes(step)

    def _steps_for(self, piece: Piece) -> list[Step]:
        return [piece.as_step(SUBGRAPH_OP, self.name, _CompiledPiece(piece, self).run)]

    def _claimed(self, step: Step | Loop) -> Step | Loop:
        """A fallback that compiled a While together with its body would leave nothing of that to this backend."""
        if not isinstance(step, Step) or step.node.op not in WHILES:
            return step
        body = step.context(step.node).function(step.node.attrs["body"]).plan()
        if any(inner.node.op in WHILES or self._is_offered(inner) for inner in all_steps(body.block)):
            step = copy.copy(step)
            step.backend = self.name
        return step


class _CompiledPiece:
    """A piece, with what the backend has made of it for the shapes that have come."""

    def __init__(self, piece: Piece, delegation: Delegation) -> None:
        self._piece, self._delegation = piece, delegation
        self._versions: list[tuple[_OpenShapes, _Run]] = []
        self._by_shapes: dict[Shapes, _Run] = {}
        graph = piece.scope.graph
        self._dtypes: dict[int, DType | None] = {}
        for step in piece.steps:
            self._dtypes |= zip(step.inputs, map(graph.dtype_of, step.node.inputs), strict=True)
            self._dtypes |= zip(step.outputs, graph.output_dtypes(step.node) or (), strict=True)

    def run(self, arrays: Sequence[Array]) -> Sequence[Array]:
        shapes = shapes_of(arrays)
        run = self._by_shapes.get(shapes)
        if run is None:
            run = self._version(shapes)
            self._by_shapes = {shapes: run}
        return run(arrays)

    def _version(self, shapes: Shapes) -> _Run:
        """A size that has changed once is left open from then on, if the backend can do without it."""
        widest: _OpenShapes = shapes
        for known, run in self._versions:
            if all(map(dims_compatible, shapes, known)):
                return run
            if list(map(len, known)) == list(map(len, shapes)):
                widest = list(map(_in_common, widest, known))
        if len(self._versions) >= _MOST_VERSIONS:
            return self._by_fallback
        found = (widest, self._compiled(widest))
        if found[1] is None and widest is not shapes and (exact := self._compiled(shapes)):
            found = (shapes, exact)
        self._versions.append((found[0], found[1] or self._in_parts()))
        return self._versions[-1][1]

    def _compiled(self, shapes: _OpenShapes) -> _Run | None:
        if self._has_open_handle:
            return None
        graph = self._graph(shapes)
        compiled = self._delegation.compile(graph)
        if compiled is NotImplemented:
            return None
        inputs, outputs = list(graph.inputs), list(graph.outputs)

        def run(arrays: Sequence[Array]) -> Sequence[Array]:
            results = compiled(dict(zip(inputs, map(read_only, arrays), strict=True)))
            if results is NotImplemented:
                return self._by_fallback(arrays)
            return checked_outputs([results[name] for name in outputs], self._output_dtypes)

        return run

    def _graph(self, shapes: _OpenShapes) -> Graph:
        piece, build = self._piece, Builder()
        names = NameUniquer()
        for step in piece.steps:
            names.reserve(step.node.name)
        refs = {slot: make_ref(s.node.name, port) for s in piece.steps for port, slot in enumerate(s.outputs)}
        for slot, dims in zip(piece.inputs, shapes, strict=True):
            refs[slot] = build.placeholder(names.unique("input"), self._dtypes[slot], dims)
        for slot, value in piece.constants.items():
            refs[slot] = build.const(value, self._dtypes[slot], name=names.unique("constant"))
        nodes = [s.node.replace(inputs=[refs[slot] for slot in s.inputs], control_inputs=()) for s in piece.steps]
        whole = piece.scope.graph
        return Graph((*build.graph().node_list, *nodes), whole.library, whole.versions, source=whole.source).with_io(
            {f"input_{index}": refs[slot] for index, slot in enumerate(piece.inputs)},
            {f"output_{index}": refs[slot] for index, slot in enumerate(piece.outputs)},
            init=(),
        )

    def _in_parts(self) -> _Run:
        """Without the handles that would cross its border, or else in two halves, until what is declined is alone."""
        steps = self._piece.steps
        if self._has_open_handle:
            kinds = {s.node.name: int(not any(map(self._is_handle, (*s.inputs, *s.outputs)))) for s in steps}
        elif len(steps) > 1:
            kinds = {step.node.name: 1 + 2 * index // len(steps) for index, step in enumerate(steps)}
        else:
            kinds = {steps[0].node.name: 0}
        parts = self._delegation.executable(self._piece.plan, lambda step: kinds[step.node.name])
        return lambda arrays: parts.execute(arrays, current_run.get().observer)

    def _by_fallback(self, arrays: Sequence[Array]) -> Sequence[Array]:
        return self._fallback.execute(arrays, current_run.get().observer)

    @cached_property
    def _fallback(self) -> Executable:
        return self._delegation.rest(self._piece.plan)

    @cached_property
    def _output_dtypes(self) -> list[np.dtype[Any]]:
        return [dtype.numpy for slot in self._piece.outputs if (dtype := self._dtypes[slot])]

    @cached_property
    def _has_open_handle(self) -> bool:
        return any(map(self._is_handle, (*self._piece.inputs, *self._piece.outputs, *self._piece.constants)))

    def _is_handle(self, slot: int) -> bool:
        """Lists, datasets and resources are objects of this interpreter, which no other can read."""
        return self._dtypes[slot] in (None, DType.resource, DType.variant)


def _in_common(first: Sequence[int | None], second: Sequence[int | None]) -> tuple[int | None, ...]:
    return tuple(size if size == other else None for size, other in zip(first, second, strict=True))
