"""Random seeds that a graph advances but never uses, as a Keras layer with dropout does in inference."""

from collections.abc import Iterable, Sequence
from typing import Literal, TypeAlias

from graphdef.ir.analysis.order import execution_order
from graphdef.ir.attributes import FunctionRef
from graphdef.ir.bodies import body_results, function_body
from graphdef.ir.errors import GraphError
from graphdef.ir.graph import Graph
from graphdef.ir.node import Node
from graphdef.ir.ops.signatures import RESULT_OP
from graphdef.ir.ops.traits import ENTERS, SWITCHES, WHILES
from graphdef.ir.refs import Ref, make_ref, to_ref
from graphdef.ir.state.resources import CALLERS, DEEPEST_CALL, Resource, resource_of

SEED_WRITES = frozenset({"AssignVariableOp", "AssignAddVariableOp"})

# Whether a tensor is the variable's handle, or may depend on its value.
Mark: TypeAlias = Literal["handle", "value"] | None
Marks: TypeAlias = tuple[Mark, ...]


def unused_seeds(graph: Graph, among: Iterable[Resource]) -> set[Resource]:
    """The seed variables whose value reaches nothing but their own next value."""
    seeds = (resource for resource in among if isinstance(resource[1], bytes) and b"seed" in resource[1])
    return {seed for seed in seeds if not _is_used(graph, seed)}


def _is_used(graph: Graph, seed: Resource) -> bool:
    marks: dict[Ref, Mark] = {node.name: "handle" for node in graph.node_list if resource_of(node) == seed}
    try:
        _SeedFlow(graph).spread(graph, marks)
    except (_Used, GraphError):
        return True
    return any(marks.get(to_ref(ref)) for ref in graph.outputs.values())


class _Used(Exception):
    """The value has an effect, or goes where it cannot be followed."""


class _SeedFlow:
    def __init__(self, graph: Graph) -> None:
        self.graph, self.depth = graph, 0
        self.known: dict[tuple[FunctionRef, Marks], Marks] = {}

    def spread(self, scope: Graph, marks: dict[Ref, Mark]) -> None:
        for node in execution_order(scope.nodes):
            given = tuple(map(marks.get, node.inputs))
            if any(given):
                marks |= {make_ref(node.name, port): mark for port, mark in enumerate(self._of(scope, node, given))}

    def _of(self, scope: Graph, node: Node, given: Marks) -> Marks:
        if node.op in ("Identity", "IdentityN", RESULT_OP):
            return given
        if node.op == "ReadVariableOp":
            return ("value",)
        if node.op in SEED_WRITES and given[0] == "handle":
            return ()
        if node.op in WHILES:
            return self._loop(node, given)
        if node.op in CALLERS:
            keys, skipped = CALLERS[node.op]
            if any(given[:skipped]):
                raise _Used
            values = [node.attrs.get(key) for key in keys]
            callees = [callee for value in values for callee in (value if type(value) is tuple else (value,))]
            return _joined([self._call(callee, given[skipped:]) for callee in callees])
        if "handle" in given or node.op in SWITCHES | ENTERS or scope.library.is_stateful(node):
            raise _Used
        return tuple("value" for _ in scope.output_dtypes(node) or ())

    def _loop(self, node: Node, given: Marks) -> Marks:
        while (after := _joined([given, self._call(node.attrs.get("body"), given)])) != given:
            given = after
        if any(self._call(node.attrs.get("cond"), given)):
            raise _Used
        return given

    def _call(self, callee: object, given: Marks) -> Marks:
        if type(callee) is not FunctionRef or self.depth > DEEPEST_CALL:
            raise _Used
        if (callee, given) not in self.known:
            body = function_body(self.graph, callee.name, callee.attrs)
            marks = dict(zip(body.inputs.values(), given, strict=False))
            self.depth += 1
            self.spread(body, marks)
            self.depth -= 1
            self.known[callee, given] = tuple(map(marks.get, body_results(body)))
        return self.known[callee, given]


def _joined(alternatives: Sequence[Marks]) -> Marks:
    return tuple(next(filter(None, marks), None) for marks in zip(*alternatives, strict=False))
