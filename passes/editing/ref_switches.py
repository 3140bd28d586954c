"""What TensorFlow 1's branches do to the variables that they write, once it is known which branch is taken."""

from graphdef.ir.dtypes import DType
from graphdef.ir.graph import Graph
from graphdef.ir.refs import make_ref, producer, to_ref
from graphdef.ir.state.resources import constant_behind


def with_plain_switches(graph: Graph) -> Graph:
    """A Switch for each RefSwitch with a constant predicate, unless the taken branch needs the reference."""
    fed, changed = set(map(producer, graph.inputs.values())), []
    for node in graph.node_list:
        if node.op != "RefSwitch" or len(node.inputs) != 2 or producer(node.inputs[1]) in fed:
            continue
        predicate = constant_behind(graph.nodes, node.inputs[1])
        if predicate is None or predicate.dtype is not DType.bool or predicate.shape:
            continue
        taken = make_ref(node.name, int(predicate.array))
        readers = (reader for reader in graph.consumers[node.name] if taken in map(to_ref, reader.inputs))
        if not any(signature.takes_refs for signature in map(graph.signature, readers) if signature):
            changed.append(node.replace(op="Switch"))
    return graph.with_nodes(changed)
