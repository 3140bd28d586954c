"""Copying what a model runs when it loads (its restore op and its init op) apart from what it runs on each call."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence

import attrs

from graphdef.ir.analysis.order import ancestors
from graphdef.ir.attributes import FunctionRef
from graphdef.ir.bodies import body_effects, body_results, function_body
from graphdef.ir.errors import GraphError
from graphdef.ir.frozen import FrozenDict
from graphdef.ir.graph import INIT_NODE, Graph
from graphdef.ir.names import NameUniquer
from graphdef.ir.node import Node
from graphdef.ir.ops.signatures import EFFECTS_OP, RESULT_OP
from graphdef.ir.refs import producer
from graphdef.ir.rewiring import renamed_node
from graphdef.parser.models.resources import Resource, resource_behind, resource_of

RESTORED_NODE = "graphdef/restored"
_MOST_CALLS = 100_000
_PLAIN_OPS = {RESULT_OP: "Identity", EFFECTS_OP: "NoOp"}


@attrs.frozen
class InitStep:
    """A node that is run for its effect on `targets`."""

    name: str
    targets: frozenset[Resource]


class Initializers:
    """`nodes` holds private copies of the initialisers with their calls inlined, and the handles that they use."""

    def __init__(self, graph: Graph, taken: Iterable[str]) -> None:
        self._graph = graph
        self._names = NameUniquer(taken=[*graph.nodes, *taken, INIT_NODE, RESTORED_NODE])
        self.nodes: dict[str, Node] = {}
        self._calls = 0

    def add(self, roots: Iterable[str]) -> list[InitStep]:
        """Copy these nodes and what they need, and give the steps that they come down to."""
        graph, roots = self._graph, list(map(producer, roots))
        for root in roots:
            if root not in graph.nodes:
                raise GraphError(f"the model's initialiser {root!r} is not in its graph")
        needed = ancestors(graph.nodes, roots)
        originals = [node for node in graph.node_list if node.name in needed]
        names = {node.name: self._names.unique(f"graphdef/{node.name}") for node in originals if not resource_of(node)}
        pending = [renamed_node(node, names) for node in originals]
        while pending:
            node = pending.pop()
            inlined = self._inline(node)
            if inlined:
                pending += inlined
            else:
                self.nodes[node.name] = node if resource_of(node) else node.with_attrs(_class=None)
        return self._steps([names.get(root, root) for root in roots])

    def _inline(self, call: Node) -> list[Node]:
        is_indirect = call.op in ("PartitionedCall", "StatefulPartitionedCall")
        callee = call.attrs.get("f") if is_indirect else FunctionRef(call.op, call.attrs)
        if type(callee) is not FunctionRef or callee.name not in self._graph.functions:
            return []
        self._calls += 1
        if self._calls > _MOST_CALLS:
            raise GraphError(f"the model's initialisers make more than {_MOST_CALLS:,} calls")
        body = function_body(self._graph, callee.name, callee.attrs)
        if len(body.inputs) != len(call.inputs):
            raise GraphError(
                f"{self._graph.describe(call)} does not give {callee.name!r} its {len(body.inputs)} inputs"
            )
        names = {name: self._names.unique(f"graphdef/{name}") for name in body.nodes}
        given = dict(zip(body.inputs.values(), call.inputs, strict=True))
        nodes = []
        for original in body.node_list:
            node = renamed_node(original, names).replace(op=_PLAIN_OPS.get(original.op, original.op))
            if original.name in given:
                node = Node(node.name, "Identity", [given[original.name]], attrs={"T": node.attrs["dtype"]})
            if original.name in given or not original.predecessors:
                node = node.replace(control_inputs=call.control_inputs)
            nodes.append(node)
        results, effects = [names[ref] for ref in body_results(body)], [names[name] for name in body_effects(body)]
        if not results:
            return [*nodes, Node(call.name, "NoOp", (), [*effects, *call.control_inputs])]
        dtypes = tuple(map(body.dtype_of, body_results(body)))
        return [*nodes, Node(call.name, "IdentityN", results, effects, attrs=FrozenDict(T=dtypes))]

    def _steps(self, roots: Sequence[str]) -> list[InitStep]:
        steps, seen, pending = [], set(), list(roots)
        for name in pending:
            if name not in seen and name in self.nodes:
                seen.add(name)
                node = self.nodes[name]
                pending += node.predecessors
                if self._has_effect(node):
                    targets = (resource_behind(self.nodes, ref) for ref in self._written(node))
                    steps.append(InitStep(name, frozenset(filter(None, targets))))
        return steps

    def _has_effect(self, node: Node) -> bool:
        return bool(node.inputs) and node.op != "ReadVariableOp" and self._graph.library.is_stateful(node)

    def _written(self, node: Node) -> Sequence[str]:
        """An op's own state mostly comes first among its inputs; a branch or a loop may write to any."""
        if node.op == "MakeIterator":
            return node.inputs[1:]
        return node.inputs if any(self._graph.library.callees(node)) else node.inputs[:1]

    def needed_steps(self, steps: Sequence[InitStep], used: set[Resource]) -> list[InitStep]:
        """The steps that affect the state in `used`, which grows by the state that those steps read."""
        kept: set[InitStep] = set()
        while fresh := [step for step in steps if step not in kept and step.targets & used]:
            kept.update(fresh)
            used |= resources_in(self.nodes, [step.name for step in fresh])
        return [step for step in steps if step in kept]


def resources_in(nodes: Mapping[str, Node], roots: Iterable[str]) -> set[Resource]:
    return set(filter(None, (resource_of(nodes[name]) for name in ancestors(nodes, roots))))
