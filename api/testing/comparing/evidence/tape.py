"""A record of what each kernel took and gave in a run."""

from typing import Any

import attrs

from graphdef.ir.graph import Graph
from graphdef.ir.node import Node
from graphdef.ir.ops.effects import Effect
from graphdef.ir.ops.signatures import RESULT_OP
from graphdef.ir.ops.traits import CALLS, CASES, FUNCTIONAL_CONTROL_FLOW, IFS, WHILES
from graphdef.testing.comparing.evidence.plain import TAP_IS_SEEN
from graphdef.testing.comparing.probes import Compute, Probe


@attrs.define(eq=False)
class NodeRun:
    """One run of a node. The first `seen` of its inputs decide something, or are compared or kept, as they stand.

    For a node that `enters` a function, the outputs are its inputs as the function gets them.
    """

    node: Node
    inputs: list[Any]
    outputs: list[Any]
    compute: Compute
    seen: int
    enters: bool


class Tape(Probe):
    """Each result is made an object of its own, so that its `id` leads from a reader to the node that gave it."""

    def __init__(self, graph: Graph) -> None:
        self.executions: list[NodeRun] = []
        self._graph = graph
        self._running: list[Node] = []

    def kernel(self, node: Node, inputs: list[Any], compute: Compute) -> list[Any]:
        enters = self._is_caller(node)
        execution = NodeRun(node, inputs, _distinct(inputs) if enters else [], compute, 0, enters)
        execution.seen = self._seen(node, inputs)
        self.executions.append(execution)
        self._running.append(node)
        try:
            if enters:
                return compute(execution.outputs)
            execution.outputs = _distinct(compute(inputs))
            return execution.outputs
        finally:
            self._running.pop()

    def _is_caller(self, node: Node) -> bool:
        return node.op in CALLS or node.op in FUNCTIONAL_CONTROL_FLOW or node.op in self._graph.functions

    def _seen(self, node: Node, inputs: list[Any]) -> int:
        if node.op == RESULT_OP:  # Only what a call, a branch or a loop's body gives can be followed further.
            if not self._running or not self._is_caller(caller := self._running[-1]):
                return 1
            return int(caller.op in WHILES and inputs[0].dtype == bool and not inputs[0].ndim)
        if self._is_caller(node):
            return int(node.op in IFS or node.op in CASES)
        has_effect = self._graph.library.effects(node) not in (Effect.NONE, Effect.READS)
        return len(inputs) if has_effect or node.attrs.get(TAP_IS_SEEN) else 0


def _distinct(values: list[Any]) -> list[Any]:
    return [value.view() for value in values]
