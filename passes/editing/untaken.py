"""Removing TensorFlow 1's branches that are never taken, with their updates of variables.

The optimiser leaves alone whatever may share a variable's buffer, so it cannot do this.
"""

from collections.abc import Iterable, Mapping

from graphdef.ir.analysis.order import execution_order
from graphdef.ir.dtypes import DType
from graphdef.ir.graph import Graph
from graphdef.ir.node import Node
from graphdef.ir.ops.effects import UNOBSERVABLE
from graphdef.ir.ops.traits import MERGES, NEXT_ITERATIONS, REF_VARIABLES, SWITCHES
from graphdef.ir.refs import Ref, make_ref, producer, to_ref
from graphdef.ir.tensor import Tensor
from graphdef.passes.editing.cutting import without_orphans


def without_untaken_branches(graph: Graph) -> Graph:
    """Take from each Merge the inputs that are always dead. A RefSwitch that is left to be only read is a Switch."""
    if not any(node.op in REF_VARIABLES or node.op == "RefSwitch" for node in graph.node_list):
        return graph
    deadness = _Deadness(graph)
    live = [node for node in graph.node_list if node.name not in deadness.nodes]
    after_effects = _after_effects(graph, live)
    merges = (_with_live_inputs(graph, node, deadness, after_effects) for node in live if node.op in MERGES)
    after = graph.with_nodes(merges)
    return _with_plain_switches(graph if after is graph else without_orphans(graph, after))


class _Deadness:
    """The nodes that never run, and the outputs of Switches that are never taken."""

    def __init__(self, graph: Graph) -> None:
        self.nodes: set[str] = set()
        self.ports: set[Ref] = set()
        fed, truths = set(map(producer, graph.inputs.values())), dict[Ref, bool]()
        for node in (node for node in execution_order(graph.nodes, []) if node.name not in fed):
            value = node.attrs.get("value")
            if self._is_dead(graph.nodes, node):
                self.nodes.add(node.name)
            elif node.op == "Const" and isinstance(value, Tensor) and value.dtype is DType.bool and not value.shape:
                truths[node.name] = bool(value.array)
            elif (node.op == "Identity" or node.op in SWITCHES) and node.inputs and node.inputs[0] in truths:
                truths[node.name] = truths[make_ref(node.name, 1)] = truths[node.inputs[0]]
            if node.op in SWITCHES and len(node.inputs) == 2 and node.inputs[1] in truths:
                self.ports.add(make_ref(node.name, int(not truths[node.inputs[1]])))

    def __contains__(self, ref: Ref) -> bool:
        return ref in self.ports or producer(ref) in self.nodes

    def _is_dead(self, nodes: Mapping[str, Node], node: Node) -> bool:
        if node.op in MERGES:
            back = {ref for ref in node.inputs if ref in nodes and nodes[ref].op in NEXT_ITERATIONS}
            return len(back) < len(node.inputs) and all(ref in self or ref in back for ref in node.inputs)
        waits_in_vain = not self.nodes.isdisjoint(node.control_inputs)
        return node.op != "ControlTrigger" and (waits_in_vain or any(ref in self for ref in node.inputs))


def _after_effects(graph: Graph, live: Iterable[Node]) -> set[str]:
    """Those of these nodes that have an effect, and all that waits for them."""
    pending = [node for node in live if graph.library.effects(node) not in UNOBSERVABLE]
    found: set[str] = set()
    for node in pending:
        if node.name not in found:
            found.add(node.name)
            pending += graph.consumers[node.name]
    return found


def _with_live_inputs(graph: Graph, merge: Node, dead: _Deadness, after_effects: set[str]) -> Node:
    live = [ref for ref in merge.inputs if ref not in dead]
    read = {*map(to_ref, graph.outputs.values()), *(ref for node in graph.consumers[merge.name] for ref in node.inputs)}
    index_would_change = make_ref(merge.name, 1) in read and tuple(live) != merge.inputs[: len(live)]
    if len(live) == len(merge.inputs) or index_would_change:
        return merge
    # What was made outside the branch runs whether or not that is taken.
    feeders = _feeders(graph, [*(ref for ref in merge.inputs if ref in dead), *merge.control_inputs], dead)
    waits = [name for name in feeders if name in after_effects or name in merge.control_inputs]
    if len(live) == 1 and not waits and merge.op == "Merge" and make_ref(merge.name, 1) not in read:
        return merge.replace(op="Identity", inputs=live, control_inputs=(), extras=None).with_attrs(N=None)
    return merge.replace(inputs=live, control_inputs=waits).with_attrs(N=len(live))


def _feeders(graph: Graph, refs: Iterable[Ref], dead: _Deadness) -> list[str]:
    """The live nodes that these tensors come from, through dead ones."""
    pending, found = list(dict.fromkeys(map(producer, refs))), []
    seen = set(pending)
    for name in pending:
        if name in dead.nodes:
            fresh = [source for source in dict.fromkeys(graph.nodes[name].predecessors) if source not in seen]
            seen.update(fresh)
            pending += fresh
        else:
            found.append(name)
    return found


def _with_plain_switches(graph: Graph) -> Graph:
    changed: dict[str, Node] = {}
    for node in reversed(execution_order(graph.nodes, [])):
        if node.op == "RefSwitch":
            readers = (graph.signature(changed.get(reader.name, reader)) for reader in graph.consumers[node.name])
            if all(signature is not None and not signature.takes_refs for signature in readers):
                changed[node.name] = node.replace(op="Switch")
    return graph.with_nodes(changed.values())
