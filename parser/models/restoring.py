"""Putting a checkpoint's tensors in the place of the ops that would read them."""

from collections.abc import Callable, Iterable, Mapping

from graphdef.ir.dtypes import DType
from graphdef.ir.errors import GraphError
from graphdef.ir.graph import Graph
from graphdef.ir.names import NameUniquer
from graphdef.ir.node import Node
from graphdef.ir.refs import Ref, make_ref, split_ref
from graphdef.ir.tensor import Tensor
from graphdef.parser.models.checkpoint import Checkpoint
from graphdef.parser.models.resources import VARIABLE_OPS, constant_behind, constant_node

RESTORE_OPS = frozenset({"Restore", "RestoreSlice", "RestoreV2"})


def with_restored_tensors(graph: Graph, checkpoint: Callable[[], Checkpoint]) -> Graph:
    """Read only the tensors that some node uses, and open the checkpoint only if there is one."""
    restores = {node.name: node for node in graph.node_list if node.op in RESTORE_OPS}
    names, constants, changed = NameUniquer(taken=graph.nodes), dict[Ref, Node](), []
    for node in graph.node_list:
        if node.name in restores or restores.keys().isdisjoint(node.predecessors):
            continue
        for ref in node.inputs:
            name, port = split_ref(ref)
            if name in restores and ref not in constants:
                value = _restored(graph, restores[name], port, checkpoint())
                constants[ref] = constant_node(names.unique(f"{node.name}/value"), value)
        inputs = [constants[ref].name if ref in constants else ref for ref in node.inputs]
        changed.append(
            node.replace(inputs=inputs, control_inputs=[c for c in node.control_inputs if c not in restores])
        )
    return graph.with_nodes([*constants.values(), *changed])


def _restored(graph: Graph, node: Node, port: int, checkpoint: Checkpoint) -> Tensor:
    key = _string_input(graph, node, 1, port)
    value = checkpoint.read(key, "" if node.op == "Restore" else _string_input(graph, node, 2, port))
    wanted = graph.dtype_of(make_ref(node.name, port))
    if value.dtype is not wanted:
        raise GraphError(f"tensor {key!r} of the checkpoint {checkpoint.path} is {value.dtype}, not {wanted}")
    return value


def _string_input(graph: Graph, node: Node, index: int, position: int) -> str:
    value = constant_behind(graph.nodes, node.inputs[index]) if index < len(node.inputs) else None
    if value is None or value.dtype is not DType.string or position >= value.size:
        raise GraphError(f"{graph.describe(node)} does not name its tensors with constants")
    return str(value.array.flat[position].decode(errors="replace"))


def with_restore_op(graph: Graph, saved: Mapping[str, tuple[str, str]]) -> tuple[Graph, str]:
    """For a graph that has no saver: the graph with one, and its restore op.

    `saved` gives the key and the part for each variable to restore. If it is empty, they all go by their names.
    """
    names, nodes, assigns = NameUniquer(taken=graph.nodes), list[Node](), []

    def add(op: str, inputs: Iterable[str] = (), **attrs: object) -> str:
        nodes.append(Node(names.unique(op), op, inputs, attrs=attrs))
        return nodes[-1].name

    def text(value: object) -> str:
        return add("Const", dtype=DType.string, value=Tensor.of(value))

    for variable in graph.node_list:
        if variable.op in VARIABLE_OPS and (variable.name in saved or not saved):
            key, part = saved.get(variable.name, (variable.attrs.get("shared_name") or variable.name, ""))
            dtype = variable.attrs.get("dtype")
            value = add("RestoreV2", [text(""), text([key]), text([part])], dtypes=[dtype])
            if variable.op == "VarHandleOp":
                assigns.append(add("AssignVariableOp", [variable.name, value], dtype=dtype))
            else:
                assigns.append(add("Assign", [variable.name, value], T=dtype))
    restore = Node(names.unique("restore"), "NoOp", (), assigns)
    return graph.with_nodes([*nodes, restore]), restore.name
