"""The nodes that OpenCV merges as it reads them, whatever else reads them and at the cost of their names."""

import numpy as np

from graphdef.ir.builder import Builder
from graphdef.ir.dtypes import Array, DType
from graphdef.ir.graph import Graph
from graphdef.ir.node import Node
from graphdef.ir.ops.traits import ADDITIONS, CONVOLUTIONS, TRANSPOSED_CONVOLUTIONS
from graphdef.ir.refs import Ref, producer, split_ref
from graphdef.ir.rewiring import redirect
from graphdef.passes.shapes import Shapes, infer_shapes


def constant_of(graph: Graph, ref: Ref) -> Array | None:
    node = graph.nodes[producer(ref)]
    return node.attrs["value"].array if node.op == "Const" else None


def takes_as_bias(graph: Graph, source: Node, addition: str) -> bool:
    """Whether OpenCV takes a node of that op for the bias of `source`. It adds a vector in no other way."""
    if source.op in CONVOLUTIONS or source.op in TRANSPOSED_CONVOLUTIONS:
        return addition == "BiasAdd"
    if source.op in ("Mul", "RealDiv"):
        values = (constant_of(graph, ref) for ref in source.inputs)
        return addition in ADDITIONS and any(value is not None and value.size > 1 for value in values)
    return source.op == "MatMul" and (addition in ADDITIONS or addition == "BiasAdd")


def loses_its_name(graph: Graph, node: Node) -> bool:
    sources = (graph.nodes[producer(ref)] for ref in node.inputs)
    return node.op in ("Identity", "BatchToSpaceND") or any(takes_as_bias(graph, each, node.op) for each in sources)


def is_padded_wrongly(graph: Graph, pad: Node) -> bool:
    """OpenCV gives a Pad to a convolution that reads it, however that pads itself."""
    readers = graph.consumers[pad.name]
    paddings = [node.attrs["padding"] for node in readers if node.op in CONVOLUTIONS]
    return pad.op == "Pad" and bool(paddings) and (len(readers) > 1 or paddings != [b"VALID"])


def multiplies_tensors(graph: Graph, node: Node) -> bool:
    """OpenCV then works out shapes while it reads, which fails for an operand that is an input."""
    return node.op == "Mul" and all(constant_of(graph, ref) is None for ref in node.inputs)


def merged_safely(graph: Graph) -> Graph:
    """Each addition in a form that OpenCV gets right, and a product by 1 where two nodes must stay apart."""
    named = {*graph.outputs.values(), *(ref for node in graph.node_list for ref in node.inputs)}
    has_more = {producer(ref) for ref in named if split_ref(ref)[1]}
    graph = graph.with_nodes(
        Node(node.name, "Identity", node.inputs[:1], attrs={"T": node.attrs["T"][0]})
        for node in graph.node_list
        if node.op == "IdentityN" and node.name not in has_more
    )
    for change in _add_safely, _keep_apart:
        build, facts = Builder(graph), infer_shapes(graph)
        for node in graph.node_list:
            if node.attrs.get("T") is DType.float32 and node.inputs:
                change(build, graph, facts, node)
        graph = build.graph()
    return _with_own_outputs(graph)


def _times_one(build: Builder, x: Ref, near: Node, count: int | None = None) -> Ref:
    ones = build.const(np.ones(count or (), np.float32), name=f"{near.name}/one")
    return build.op("Mul", x, ones, name=f"{near.name}/times_one")


def _add_safely(build: Builder, graph: Graph, facts: Shapes, node: Node) -> None:
    if node.op not in ("AddV2", "Sub") or constant_of(graph, node.inputs[0]) is not None:
        return
    x, value, source = node.inputs[0], constant_of(graph, node.inputs[1]), graph.nodes[producer(node.inputs[0])]
    if value is None:
        if node.op == "AddV2" and loses_its_name(graph, node) and facts[x].shape == facts[node.inputs[1]].shape:
            build.add(node.replace(op="AddN").with_attrs(N=2))
        return
    term = value if node.op == "AddV2" else -value
    if value.size == 1:
        op, term = ("Sub", -term) if takes_as_bias(graph, source, "AddV2") else ("AddV2", term)
    elif value.ndim == 1:
        op = "BiasAdd" if takes_as_bias(graph, source, "BiasAdd") and source.op != "MatMul" else "AddV2"
        is_alone = len(graph.consumers[source.name]) == 1 and source.name not in graph.interface_nodes
        if not (is_alone and takes_as_bias(graph, source, op) and (facts[x].shape or (0,))[-1] == value.size):
            op, x = "AddV2", _times_one(build, x, node, value.size)
    else:
        return
    build.add(node.replace(op=op, inputs=(x, build.const(term, name=f"{node.name}/term"))))


def _keep_apart(build: Builder, graph: Graph, facts: Shapes, node: Node) -> None:
    def is_too_close(source: Node) -> bool:
        if source.op == "Placeholder":
            return multiplies_tensors(graph, node)
        if node.op in CONVOLUTIONS:
            return is_padded_wrongly(graph, source)
        # OpenCV forgets the layout in these, and a node in between can be told it.
        forgets = source.op == "Reshape" if facts[source.name].rank == 4 else source.op in ("Reshape", "Transpose")
        return forgets and node.op in ("Reshape", "Transpose")

    sources = {ref: graph.nodes[producer(ref)] for ref in node.inputs}
    if apart := {ref: _times_one(build, ref, node) for ref, source in sources.items() if is_too_close(source)}:
        build.add(node.replace(inputs=[apart.get(ref, ref) for ref in node.inputs]))


def _with_own_outputs(graph: Graph) -> Graph:
    """Give each output a last node, which OpenCV neither merges away nor overwrites."""
    build, moved = Builder(graph), {}
    for ref in dict.fromkeys(graph.outputs.values()):
        node = graph.nodes[producer(ref)]
        is_unfit = loses_its_name(graph, node) or graph.consumers[node.name]
        if is_unfit and node.inputs and graph.output_dtypes(node) == (DType.float32,):
            moved[node.name] = build.add(node.replace(name=build.unique_name(f"{node.name}/value")))
    ones = {name: build.const(1.0, name=f"{name}/one") for name in moved}
    last = [Node(name, "Mul", (value, ones[name]), attrs={"T": DType.float32}) for name, value in moved.items()]
    graph = redirect(build.graph(), moved).with_nodes(last)
    identities = [node for node in graph.node_list if node.op == "Identity" and node.name in moved.values()]
    return redirect(graph, {node.name: node.inputs[0] for node in identities})
