"""Edits that take nodes, edges and parts of the interface away.

A `Sweep` lists places and edits any number of them at once, so that a large graph can lose half of itself in a step.
"""

from collections.abc import Callable, Iterator, Sequence
from itertools import product
from typing import Any, NamedTuple

from graphdef.ir.builder import Builder
from graphdef.ir.dtypes import DType
from graphdef.ir.errors import GraphError
from graphdef.ir.graph import Graph
from graphdef.ir.node import Node
from graphdef.ir.ops.traits import ENTERS, EXITS, LOOP_PARTS, MERGES, NEXT_ITERATIONS
from graphdef.ir.refs import Ref, make_ref, producer, to_ref
from graphdef.ir.shape import Dims
from graphdef.testing.shrinking.cases import Case, read_tensors, rewired

_LEAVES = frozenset({"Const", "Placeholder"})


class BulkEdit(NamedTuple):
    places: Callable[[Case], Sequence[Any]]
    edit: Callable[[Case, Sequence[Any]], Case]


def _without_outputs(case: Case, names: Sequence[str]) -> Case:
    gone = set(names)
    kept = {name: ref for name, ref in case.graph.outputs.items() if name not in gone}
    return case.with_graph(case.graph.with_io(outputs=kept)) if kept else case


def _without_init(case: Case, names: Sequence[str]) -> Case:
    return case.with_graph(case.graph.with_io(init=[name for name in case.graph.init if name not in names]))


def _inner_inputs(case: Case) -> list[str]:
    graph = case.graph
    return [name for name, ref in graph.inputs.items() if not graph.nodes[producer(ref)].op.startswith("Placeholder")]


def _without_inputs(case: Case, names: Sequence[str]) -> Case:
    return case.with_graph(case.graph.with_io({n: ref for n, ref in case.graph.inputs.items() if n not in names}))


def _inner_nodes(case: Case) -> list[str]:
    return [node.name for node in case.order if node.op not in _LEAVES]


def _nodes_without_inputs(case: Case) -> list[str]:
    """Only these become constants: what depends on an input stays something that can be fed."""
    varying = set(map(producer, case.graph.inputs.values()))
    for node in case.order:
        if not varying.isdisjoint(node.predecessors):
            varying.add(node.name)
    return [name for name in _inner_nodes(case) if name not in varying]


def _peeled(case: Case, names: Sequence[str]) -> Case:
    """Without these nodes and all after them. What they read becomes an output."""
    graph, gone = case.graph, set(names)
    pending = list(names)
    while pending:
        fresh = {node.name for node in graph.consumers[pending.pop()]} - gone
        gone |= fresh
        pending += fresh
    outputs = {name: ref for name, ref in graph.outputs.items() if producer(ref) not in gone}
    for node in (node for node in graph.node_list if node.name in gone):
        for ref in (*node.inputs, *node.control_inputs):
            source = graph.nodes.get(producer(ref))
            if source and source.name not in gone and source.inputs:
                outputs[ref] = ref
    init = [name for name in graph.init if name not in gone]
    return case.with_graph(graph.with_io(outputs=outputs, init=init)) if outputs else case


def replaced_by_leaves(case: Case, names: Sequence[str], constant: bool) -> Case:
    graph, build = case.graph, Builder(case.graph)
    moves: dict[Ref, Ref] = {}
    feeds: dict[str, Any] = {}
    for ref in read_tensors(graph, names):
        value, dtype = case.value(ref), graph.dtype_of(ref)
        if dtype in (None, DType.resource, DType.variant) or (constant and value is None):
            continue
        if constant:
            moves[ref] = build.const(value, dtype)
        else:
            moves[ref] = build.placeholder("x", dtype, _dims(case, ref))
            feeds |= {} if value is None else {moves[ref]: value}
    inputs = {**graph.inputs, **({} if constant else {ref: ref for ref in moves.values()})}
    return case.with_graph(rewired(build.graph(inputs), moves), feeds)


def _dims(case: Case, ref: Ref) -> Dims | None:
    value = case.value(ref)
    return None if value is None else value.shape


def control_edges(graph: Graph) -> list[tuple[str, str]]:
    return [(node.name, name) for node in graph.node_list for name in node.control_inputs]


def without_control_edges(graph: Graph, edges: Sequence[tuple[str, str]]) -> Graph:
    gone = set(edges)
    nodes = (graph.nodes[name] for name in dict.fromkeys(name for name, _ in edges))
    return graph.with_nodes(
        node.replace(control_inputs=[name for name in node.control_inputs if (node.name, name) not in gone])
        for node in nodes
    )


def bypasses(graph: Graph, position: int) -> list[tuple[Ref, Ref]]:
    """Each read tensor, with that input of its node, if their types let one stand for the other."""
    pairs = []
    for ref in read_tensors(graph, graph.nodes):
        node = graph.nodes[producer(ref)]
        if position < len(node.inputs) and not node.op.startswith("_") and node.op not in LOOP_PARTS:
            try:
                if graph.dtype_of(ref) is graph.dtype_of(node.inputs[position]):
                    pairs.append((ref, node.inputs[position]))
            except GraphError:
                continue
    return pairs


def _bypass(position: int) -> BulkEdit:
    return BulkEdit(
        lambda case: bypasses(case.graph, position),
        lambda case, pairs: case.with_graph(rewired(case.graph, dict(pairs))),
    )


SWEEPS = (
    BulkEdit(lambda case: list(case.graph.outputs), _without_outputs),
    BulkEdit(lambda case: case.graph.init, _without_init),
    BulkEdit(_inner_inputs, _without_inputs),
    BulkEdit(lambda case: _inner_nodes(case)[::-1], _peeled),
    BulkEdit(_inner_nodes, lambda case, names: replaced_by_leaves(case, names, constant=False)),
    BulkEdit(_nodes_without_inputs, lambda case, names: replaced_by_leaves(case, names, constant=True)),
    BulkEdit(
        lambda case: control_edges(case.graph),
        lambda case, edges: case.with_graph(without_control_edges(case.graph, edges)),
    ),
    *map(_bypass, range(3)),
)


def single_edits(case: Case) -> Iterator[Case]:
    """Edits that are tried one by one, and so only on small graphs."""
    graph = case.graph
    for node in case.order:
        yield from _only_output(case, node)
    for smaller in (*dissolved(graph), *_shorter_lists(graph), *_shorter_loops(graph), *_with_shared_tensors(case)):
        yield case.with_graph(smaller)


def _only_output(case: Case, node: Node) -> Iterator[Case]:
    """Only a copy of one tensor is fetched, since a pass may spare the node that an output names."""
    for port in range(len(case.graph.output_dtypes(node) or ()) if node.inputs else 0):
        build = Builder(case.graph)
        yield case.with_graph(build.graph(outputs=[build.op("Identity", make_ref(node.name, port), name="out")]))


def dissolved(graph: Graph) -> Iterator[Graph]:
    """Without one node that relays control edges: its readers wait for what it waited for."""
    for node in graph.node_list:
        if node.name in graph.interface_nodes or not node.control_inputs:
            continue
        changed = []
        for reader in graph.consumers[node.name]:
            inputs = [node.inputs[0] if ref == node.name and node.inputs else ref for ref in reader.inputs]
            controls = dict.fromkeys(c for c in (*reader.control_inputs, *node.control_inputs) if c != node.name)
            changed.append(reader.replace(inputs=inputs, control_inputs=controls))
        yield graph.with_nodes(changed)
    for node in graph.node_list:
        for name in node.control_inputs:
            for earlier in graph.nodes[name].predecessors if name in graph.nodes else ():
                controls = dict.fromkeys(earlier if other == name else other for other in node.control_inputs)
                yield graph.with_nodes([node.replace(control_inputs=controls)])


def _shorter_lists(graph: Graph) -> Iterator[Graph]:
    for node in graph.node_list:
        count = node.attrs.get("N")
        if node.op in ("AddN", "ConcatV2", "Pack") and type(count) is int and count > 2:
            for index in range(count):
                inputs = node.inputs[:index] + node.inputs[index + 1 :]
                yield graph.with_nodes([node.replace(inputs=inputs).with_attrs(N=count - 1)])


def _shorter_loops(graph: Graph) -> Iterator[Graph]:
    """The loops of Switches become their first turns. Where a loop matters, it never turns, and needs no counter."""
    nodes, moves, plain, merges = graph.nodes, {}, [], []

    def copy(node: Node, ref: Ref) -> Node:
        return Node(node.name, "Identity", (ref,)).with_attrs(T=graph.dtype_of(node.name))

    for merge in (node for node in graph.node_list if node.op in MERGES and len(node.inputs) == 2):
        start, back = sorted((nodes[producer(ref)] for ref in merge.inputs), key=lambda n: n.op in NEXT_ITERATIONS)
        if back.op in NEXT_ITERATIONS:
            merges.append(merge.name)
            plain.append(copy(merge, start.name))
            for switch in (node for node in graph.consumers[merge.name] if node.op == "Switch"):
                moves[make_ref(switch.name, 1)] = merge.name
                plain += [copy(node, back.inputs[0]) for node in graph.consumers[switch.name] if node.op in EXITS]
    if merges:
        plain += [copy(node, node.inputs[0]) for node in graph.node_list if node.op in ENTERS]
        yield rewired(graph.with_nodes(plain), moves)
    for test, merge_name in product((node for node in graph.node_list if node.op == "LoopCond"), merges):
        build = Builder(graph)
        build.add(test.replace(inputs=[build.const(False, control_inputs=[merge_name])]))
        yield build.graph()


def _with_shared_tensors(case: Case) -> Iterator[Graph]:
    """One leaf stands for another tensor of its type."""
    graph = case.graph
    leaves = [node.name for node in case.order if node.op in _LEAVES]
    for ref in read_tensors(graph, graph.nodes)[::-1]:
        alike = [leaf for leaf in leaves if leaf != ref and graph.dtype_of(leaf) is graph.dtype_of(ref)]
        for leaf in sorted(alike, key=lambda leaf: _dims(case, leaf) != _dims(case, ref))[:3]:
            yield rewired(graph, {to_ref(ref): leaf})
