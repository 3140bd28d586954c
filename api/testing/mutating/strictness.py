"""What the interpreter takes and TensorFlow does not. A pass need not be right on such a graph."""

from graphdef.ir.dtypes import Array, DType
from graphdef.ir.graph import Graph
from graphdef.ir.node import Node
from graphdef.ir.ops.cpu_types import has_cpu_kernel
from graphdef.ir.ops.traits import EXITS, FUSED_BATCH_NORMS, MERGES, NEXT_ITERATIONS, SWITCHES
from graphdef.ir.refs import producer


def takes_type(graph: Graph, op: str, attr: str, dtype: DType) -> bool:
    """Whether the op's signature allows this type for the attribute, and a CPU kernel takes it."""
    signature = graph.library.signature(op)
    allowed = signature.attr_specs[attr].allowed if signature and attr in signature.attr_specs else None
    if op == "Cast" and (dtype.is_quantized or dtype is DType.string):
        return False
    return (not allowed or dtype in allowed) and has_cpu_kernel(op, attr, dtype)


def takes_its_types(graph: Graph, node: Node) -> bool:
    types = ((attr, value) for attr, value in node.attrs.items() if type(value) is DType)
    return all(takes_type(graph, node.op, attr, dtype) for attr, dtype in types)


def is_refused_by_tensorflow(node: Node, result: Array | None) -> bool:
    """`result` is its first output."""
    if node.op in FUSED_BATCH_NORMS and result is not None:
        return result.ndim != len(node.attrs.get("data_format", "NHWC"))
    # A window may not be larger than its image.
    return "padding" in node.attrs and result is not None and 0 in result.shape[1:]


def has_broken_loop(graph: Graph) -> bool:
    """Whether a value leaves a loop but through a Switch, or goes to the next turn but through a Merge."""
    exits = (graph.nodes[producer(node.inputs[0])] for node in graph.node_list if node.op in EXITS)
    turns = (node.name for node in graph.node_list if node.op in NEXT_ITERATIONS)
    readers = (reader for name in turns for reader in graph.consumers[name])
    return any(node.op not in SWITCHES for node in exits) or any(node.op not in MERGES for node in readers)
