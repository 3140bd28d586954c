"""The functions that vectorising adds to a library."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence

from attrs import evolve

from graphdef.ir.analysis.reachability import without_dead_nodes
from graphdef.ir.attributes import FunctionRef, function_refs
from graphdef.ir.bodies import STRAY_EFFECTS, function_body, make_function
from graphdef.ir.graph import Graph
from graphdef.ir.library import Function
from graphdef.ir.names import NameUniquer
from graphdef.ir.node import Node
from graphdef.ir.ops.signatures import EFFECTS_OP, RESULT_OP, op_names
from graphdef.ir.ops.traits import DEFINED
from graphdef.ir.signature import Signature
from graphdef.passes.batching.calling import Batched, CallForm
from graphdef.passes.batching.effects import Effects
from graphdef.passes.batching.operand import CannotBatchError, Operand

_PLAIN_OPS = {RESULT_OP: "Identity", EFFECTS_OP: "NoOp"}


class Definitions(ABC):
    """What a rule can do with functions: read those of the graph, define new ones, and ask for batched ones."""

    def __init__(self, graph: Graph, avoiding: Iterable[str] = ()) -> None:
        self.graph = graph
        self.effects = Effects(graph.library)
        self._names = NameUniquer(taken=[*graph.functions, *op_names(), *avoiding])
        self._defined: dict[str, Function] = {}

    @abstractmethod
    def batched(self, function: FunctionRef, arguments: Sequence[Operand], form: CallForm) -> Batched:
        """A version of a function of the graph for these arguments, of which some are batched."""

    def define(self, name: str, body: Graph) -> FunctionRef:
        """Make a function of a graph. New functions join a library at the end, if they turn out to be needed."""
        function = make_function(self._names.unique(name), without_dead_nodes(body))
        is_stateful = any(map(self._is_stateful, function.node_list))
        self._defined[function.name] = function.replace(signature=evolve(function.signature, is_stateful=is_stateful))
        return FunctionRef(function.name)

    def signature(self, function: FunctionRef) -> Signature:
        return self._defined[function.name].signature

    def needed(self, roots: Iterable[FunctionRef]) -> list[Function]:
        """The new functions among these, and the new ones that they call."""
        found: dict[str, Function] = {}
        pending = list(roots)
        while pending:
            name = pending.pop().name
            if name in self._defined and name not in found:
                found[name] = self._defined[name]
                pending += [ref for node in found[name].node_list for ref in function_refs(node.attrs)]
        return list(found.values())

    def _is_stateful(self, node: Node) -> bool:
        callees = [ref for ref in function_refs(node.attrs) if ref.name in self._defined]
        if callees:
            return any(self.signature(ref).is_stateful for ref in callees)
        return self.graph.library.is_stateful(node)

    def body(self, function: FunctionRef, *, runs_strays: bool = True) -> Graph:
        """The part of a function that runs, as a graph of ordinary ops."""
        if function.name not in self.graph.functions and function.name not in DEFINED:
            raise CannotBatchError(f"{function.name!r:.200} is not a function of the library")
        body = function_body(self.graph, function.name, function.attrs)
        body = body.with_nodes(node.replace(op=_PLAIN_OPS[node.op]) for node in body.node_list if node.op in _PLAIN_OPS)
        outputs = {key: ref for key, ref in body.outputs.items() if runs_strays or key != STRAY_EFFECTS}
        return without_dead_nodes(body.with_io(outputs=outputs))
