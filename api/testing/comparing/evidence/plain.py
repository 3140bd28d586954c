"""The form in which two graphs are matched up and traced. Their results are always compared as they were given."""

import contextlib
from collections.abc import Iterable

import attrs

from graphdef.ir.bodies import map_bodies
from graphdef.ir.errors import GraphError
from graphdef.ir.graph import Graph
from graphdef.ir.names import NameUniquer
from graphdef.ir.node import Node
from graphdef.ir.ops.traits import FORKS, MERGES, NEXT_ITERATIONS, ROUTING
from graphdef.ir.refs import Ref, producer
from graphdef.passes.optimizing.pipeline import optimize
from graphdef.testing.comparing.sides import Side, can_feed

# What these change is dead, constant or a matter of spelling, so that no input could put it to the test.
_PASSES = ("prune", "remove_identities", "inline_functions", "fold_branches", "fold_constants", "fold_shapes")

# Attributes of a tap: the node that it stands before, what that node does with it, and whether that counts as seen.
TAP_OF, TAP_ROLE, TAP_IS_SEEN = "_tap_of", "tap_role", "_tap_is_seen"


def plain_side(side: Side, fed: Iterable[str]) -> Side:
    """The side simplified, and with a tap on each output and on each value that goes where no probe can see."""
    graph = side.graph
    inputs = {**graph.inputs, **{name: graph.feed_ref(name) for name in fed if can_feed(graph, name)}}
    graph = graph.with_io(inputs, {name: graph.fetch_ref(name) for name in side.fetches})
    with contextlib.suppress(GraphError):  # The fault may lie in a part that never runs.
        graph = optimize(graph, passes=_PASSES, exact=True)
        graph = map_bodies(graph, _tapped)
    return attrs.evolve(side, graph=_with_tapped_outputs(_tapped(graph)), backend="reference")


def is_hidden(graph: Graph, node: Node) -> bool:
    """Whether the node routes values or gives a reference, and so runs no kernel that a probe sees."""
    signature = graph.signature(node)
    return _routes(node) or (signature is not None and any(arg.is_ref for arg in signature.outputs))


def _routes(node: Node) -> bool:
    return node.op in ROUTING and node.op != "LoopCond"


def _tapped(graph: Graph) -> Graph:
    hidden = [node for node in graph.node_list if node.inputs and is_hidden(graph, node)]
    names, changed = NameUniquer(taken=graph.nodes if hidden else ()), []
    for node in hidden:
        inputs = list(node.inputs)
        for index, ref in enumerate(inputs):
            source = graph.nodes.get(producer(ref))
            if source is None or source.op in NEXT_ITERATIONS or _is_reference(graph, source):
                continue
            is_seen = not _routes(node) or (node.op in FORKS and index == 1)
            tap = _tap(graph, names.unique(f"{node.name}/tap{index}"), ref, node.name, f"{node.op} {index}", is_seen)
            changed.append(tap if node.op in MERGES else tap.replace(control_inputs=node.control_inputs))
            inputs[index] = tap.name
        changed.append(node.replace(inputs=inputs))
    return graph.with_nodes(changed)


def _is_reference(graph: Graph, node: Node) -> bool:
    signature = graph.signature(node)
    return signature is None or any(arg.is_ref for arg in signature.outputs)


def _with_tapped_outputs(graph: Graph) -> Graph:
    names = NameUniquer(taken=graph.nodes)
    taps = {
        name: _tap(graph, names.unique(f"output/tap{index}"), graph.fetch_ref(name), producer(ref), "output", True)
        for index, (name, ref) in enumerate(graph.outputs.items())
        if graph.dtype_of(ref) is not None
    }
    return graph.with_nodes(taps.values()).with_io(outputs={**graph.outputs, **{k: v.name for k, v in taps.items()}})


def _tap(graph: Graph, name: str, ref: Ref, owner: str, role: str, is_seen: bool) -> Node:
    marks = {TAP_OF: owner.encode(errors="replace"), TAP_ROLE: role.encode(), TAP_IS_SEEN: is_seen}
    # A Snapshot reads a reference, where an Identity hands it on unseen.
    return Node(name, "Snapshot" if is_seen else "Identity", (ref,), attrs={"T": graph.dtype_of(ref), **marks})
