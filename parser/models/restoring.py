"""Putting a checkpoint's tensors in the place of the ops that would read them."""

from collections.abc import Callable, Iterable, Mapping
from typing import TypeAlias

from graphdef.ir.dtypes import DType
from graphdef.ir.errors import GraphError
from graphdef.ir.graph import Graph
from graphdef.ir.names import NameUniquer
from graphdef.ir.node import Node
from graphdef.ir.ops.traits import RESTORES, VARIABLES
from graphdef.ir.refs import Ref, producer, split_ref
from graphdef.ir.state.resources import constant_behind, constant_node
from graphdef.ir.tensor import Tensor
from graphdef.parser.models.checkpoint import Checkpoint

# A tensor's key in a checkpoint, and which part of it is meant, if not all.
Place: TypeAlias = tuple[str, str]


def with_restored_tensors(graph: Graph, checkpoint: Callable[[], Checkpoint]) -> Graph:
    """Read only the tensors that some node uses, and open the checkpoint only if there is one."""
    restores = {node.name: node for node in graph.node_list if node.op in RESTORES}
    names, constants, changed = NameUniquer(taken=graph.nodes), dict[Ref, Node](), []
    dtypes = {name: graph.output_dtypes(node) or () for name, node in restores.items()}
    for node in graph.node_list:
        if node.name in restores or restores.keys().isdisjoint(node.predecessors):
            continue
        for ref in node.inputs:
            name, port = split_ref(ref)
            if name in restores and ref not in constants:
                value = _restored(graph, restores[name], port, dtypes[name], checkpoint())
                constants[ref] = constant_node(names.unique(f"{node.name}/value"), value)
        inputs = [constants[ref].name if ref in constants else ref for ref in node.inputs]
        changed.append(
            node.replace(inputs=inputs, control_inputs=[c for c in node.control_inputs if c not in restores])
        )
    return graph.with_nodes([*constants.values(), *changed])


def _restored(graph: Graph, node: Node, port: int, dtypes: tuple[DType, ...], checkpoint: Checkpoint) -> Tensor:
    key, part = restored_place(graph, node, port)
    value = checkpoint.read(key, part)
    wanted = dtypes[port] if port < len(dtypes) else None
    if value.dtype is not wanted:
        raise GraphError(f"tensor {key!r} of the checkpoint {checkpoint.path} is {value.dtype}, not {wanted}")
    return value


def restored_place(graph: Graph, node: Node, port: int) -> Place:
    """Where an output of a restore op comes from."""
    return _string_input(graph, node, 1, port), "" if node.op == "Restore" else _string_input(graph, node, 2, port)


def _string_input(graph: Graph, node: Node, index: int, position: int) -> str:
    value = constant_behind(graph.nodes, node.inputs[index]) if index < len(node.inputs) else None
    if value is None or value.dtype is not DType.string or position >= value.size:
        raise GraphError(f"{graph.describe(node)} does not name its tensors with constants")
    return str(value.array.flat[position].decode(errors="replace"))


def with_restore_op(graph: Graph, saved: Mapping[str, Place], others: Iterable[str] = ()) -> tuple[Graph, str]:
    """The graph with a restore op for these variables, which also runs `others`, and that op."""
    names, nodes, assigns = NameUniquer(taken=graph.nodes), list[Node](), list[str]()

    def add(op: str, inputs: Iterable[str] = (), **attrs: object) -> str:
        nodes.append(Node(names.unique(op), op, inputs, attrs=attrs))
        return nodes[-1].name

    def text(value: object) -> str:
        return add("Const", dtype=DType.string, value=Tensor.of(value))

    for variable in graph.node_list:
        if variable.op in VARIABLES and variable.name in saved:
            key, part = saved[variable.name]
            dtype = variable.attrs.get("dtype")
            value = add("RestoreV2", [text(""), text([key]), text([part])], dtypes=[dtype])
            if variable.op == "VarHandleOp":
                assigns.append(add("AssignVariableOp", [variable.name, value], dtype=dtype))
            else:
                assigns.append(add("Assign", [variable.name, value], T=dtype))
    restore = Node(names.unique("restore"), "NoOp", (), [*assigns, *others])
    return graph.with_nodes([*nodes, restore]), restore.name


def with_originals_restored(graph: Graph, restore_op: str) -> Graph:
    """Mend what tf.saved_model.save makes of a Keras 3 model.

    Its saver restores a copy of each variable, whose initialiser reads the original. The signatures use the originals.
    """
    restore = graph.nodes.get(producer(restore_op))
    if restore is None:
        return graph
    restored, originals = set(restore.inputs), {}
    for node in graph.node_list:
        if node.op == "AssignVariableOp" and len(node.inputs) == 2 and node.inputs[0] in restored:
            read = graph.nodes.get(node.inputs[1])
            if read is not None and read.op == "ReadVariableOp" and read.inputs and read.inputs[0] not in restored:
                originals[node.inputs[0]] = read.inputs[0]
    return graph.with_nodes([restore.replace(inputs=[originals.get(ref, ref) for ref in restore.inputs])])
