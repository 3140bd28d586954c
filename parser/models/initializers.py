"""Copying what a model runs when it loads (its restore op and its init op) apart from what it runs on each call."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence

import attrs

from graphdef.ir.analysis.order import ancestors, execution_order
from graphdef.ir.attributes import FunctionRef
from graphdef.ir.bodies import body_effects, body_results, function_body
from graphdef.ir.errors import GraphError
from graphdef.ir.frozen import FrozenDict
from graphdef.ir.graph import INIT_NODE, Graph
from graphdef.ir.names import NameUniquer
from graphdef.ir.node import Node
from graphdef.ir.ops.signatures import EFFECTS_OP, RESULT_OP
from graphdef.ir.ops.traits import CALLS, ENTERS, REQUIRED_INPUTS, RESTORES, SWITCHES
from graphdef.ir.refs import producer
from graphdef.ir.rewiring import renamed_node
from graphdef.ir.state.resources import Resource, resource_behind, resource_of

RESTORED_NODE = "graphdef/restored"
_SCOPE = "graphdef/"
_TABLE_FILLERS = ("InitializeTable", "LookupTableImport")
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
        self.copy_names: dict[str, str] = {}
        self._calls = 0
        self._places = {name: place for place, name in enumerate(graph.nodes)}

    def add(self, roots: Iterable[str]) -> list[InitStep]:
        """Copy these nodes and what they need, and give the steps that they come down to."""
        graph, roots = self._graph, list(map(producer, roots))
        for root in roots:
            if root not in graph.nodes:
                raise GraphError(f"the model's initialiser {root!r} is not in its graph")
        originals = [graph.nodes[name] for name in sorted(ancestors(graph.nodes, roots), key=self._places.__getitem__)]
        names = {node.name: self._fresh(node.name) for node in originals if not resource_of(node)}
        self.copy_names |= names
        pending = [renamed_node(node, names) for node in originals]
        while pending:
            node = pending.pop()
            inlined = self._inline(node)
            if inlined:
                pending += inlined
            else:
                self.nodes[node.name] = node if resource_of(node) else node.with_attrs(_class=None)
        return self._steps([names.get(root, root) for root in roots])

    def _fresh(self, name: str) -> str:
        return self._names.unique(_SCOPE + name.removeprefix(_SCOPE))

    def _inline(self, call: Node) -> list[Node]:
        callee = call.attrs.get("f") if call.op in CALLS else FunctionRef(call.op, call.attrs)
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
        names = {name: self._fresh(name) for name in body.nodes}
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
        steps, seen, pending, conditional = [], set(), list(roots), self._behind_control_flow(roots)
        for name in pending:
            if name not in seen and name in self.nodes:
                seen.add(name)
                node = self.nodes[name]
                # What lies in a branch or a loop cannot be waited for, so the node that they lead to stands for it.
                is_whole = name in conditional and node.op != "NoOp"
                pending += () if is_whole else node.predecessors
                parts = map(self.nodes.__getitem__, ancestors(self.nodes, [name])) if is_whole else [node]
                if effects := list(filter(self._has_effect, parts)):
                    targets = (resource_behind(self.nodes, ref) for part in effects for ref in self._written(part))
                    steps.append(InitStep(name, frozenset(filter(None, targets))))
        return steps

    def _behind_control_flow(self, roots: Sequence[str]) -> set[str]:
        nodes, found = {name: self.nodes[name] for name in ancestors(self.nodes, roots)}, set[str]()
        starts = SWITCHES | ENTERS
        for node in execution_order(nodes, []) if any(node.op in starts for node in nodes.values()) else ():
            if node.op in starts or not found.isdisjoint(node.predecessors):
                found.add(node.name)
        return found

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


def table_initializers(graph: Graph) -> list[str]:
    """The nodes that fill a table without a feed or a checkpoint."""
    fillers = (node.name for node in graph.node_list if node.op.startswith(_TABLE_FILLERS) and node.inputs)
    later = REQUIRED_INPUTS | RESTORES
    return [name for name in fillers if not any(graph.nodes[n].op in later for n in ancestors(graph.nodes, [name]))]


def with_init_node(graph: Graph, stages: Sequence[Sequence[InitStep]], names: NameUniquer) -> Graph:
    """The graph with one node as its `init`, which runs these stages one after another."""
    stages, changed, earlier, touched = [stage for stage in stages if stage], [], list[str](), set[Resource]()
    for count, stage in enumerate(stages, 1):
        steps = [step.name for step in stage]
        for node in map(graph.nodes.__getitem__, ancestors(graph.nodes, steps) if earlier else ()):
            if any(resource_of(graph.nodes[ref]) in touched for ref in node.inputs if ref in graph.nodes):
                changed.append(node.replace(control_inputs=[*node.control_inputs, *earlier]))
        touched |= resources_in(graph.nodes, steps)
        name = names.unique(INIT_NODE if count == len(stages) else RESTORED_NODE)
        changed.append(Node(name, "NoOp", (), [*earlier, *steps]))
        earlier = [name]
    return graph.with_nodes(changed).with_io(init=earlier)
