"""Cutting a model's graph down to a signature, and naming its ends after the signature's keys."""

from collections.abc import Mapping

from graphdef.ir.analysis.order import ancestors
from graphdef.ir.dtypes import DType
from graphdef.ir.graph import Graph
from graphdef.ir.names import NameUniquer
from graphdef.ir.node import Node
from graphdef.ir.ops.traits import PLACEHOLDERS
from graphdef.ir.refs import Ref, producer, split_ref, to_ref
from graphdef.ir.rewiring import redirect, with_node_names
from graphdef.ir.shape import Shape
from graphdef.ir.state.resources import resource_of
from graphdef.parser.models.meta_graph import SignatureTensor


def with_placeholder_inputs(graph: Graph, ports: Mapping[str, SignatureTensor]) -> Graph:
    """A placeholder for each input that is an inner tensor, unless another input can compute it."""
    names, placeholders, moves = NameUniquer(taken=graph.nodes), [], dict[Ref, Ref]()
    fed_nodes = set(map(producer, graph.inputs.values()))
    for key, port in ports.items():
        ref = to_ref(port.tensor)
        node = graph.nodes[producer(ref)]
        if ref in moves or node.op in PLACEHOLDERS or fed_nodes & ancestors(graph.nodes, node.predecessors):
            continue
        dtype = graph.dtype_of(ref) or port.dtype
        shape = port.shape if port.shape and port.shape.dims else Shape()
        moves[ref] = names.unique(key)
        placeholders.append(Node(moves[ref], "Placeholder", attrs={"dtype": dtype, "shape": shape}))
    moved = redirect(graph, moves, interface=True)
    return moved.replace(node_list=(*placeholders, *moved.node_list))


def named_after_keys(graph: Graph) -> Graph:
    """A graph in which each input and output is a node that has its public name, where that can be."""
    graph = _with_own_output_nodes(graph)
    wanted: dict[str, str] = {}
    for key, ref in (*graph.inputs.items(), *graph.outputs.items()):
        name, port = split_ref(ref)
        if not port and name not in wanted and not resource_of(graph.nodes[name]):
            wanted[name] = key
    # A handle's name can be what identifies its state, so it stays.
    fixed = {node.name for node in graph.node_list if resource_of(node)} | (graph.interface_nodes - wanted.keys())
    public = NameUniquer(taken=fixed)
    names = {name: public.unique(key) for name, key in wanted.items()}
    spare = NameUniquer(taken=[*graph.nodes, *names.values()])
    names |= {new: spare.unique(new) for new in list(names.values()) if new in graph.nodes and new not in wanted}
    return with_node_names(graph, {old: new for old, new in names.items() if old != new})


def _with_own_output_nodes(graph: Graph) -> Graph:
    """Each output gets a node that nothing reads, so that it is an output of the saved file too."""
    names, added, outputs = NameUniquer(taken=graph.nodes), [], {}
    claimed = set(map(producer, graph.inputs.values()))
    for key, ref in graph.outputs.items():
        node, dtype = graph.nodes[producer(ref)], graph.dtype_of(ref)
        is_own = node.name not in claimed and not graph.consumers[node.name] and not resource_of(node)
        if dtype in (None, DType.invalid) or (is_own and len(graph.output_dtypes(node) or ()) == 1):
            claimed.add(node.name)
            outputs[key] = to_ref(ref)
        else:
            outputs[key] = names.unique(key)
            added.append(Node(outputs[key], "Identity", [to_ref(ref)], attrs={"T": dtype}))
    return graph.with_nodes(added).with_io({key: to_ref(ref) for key, ref in graph.inputs.items()}, outputs)
