"""The nodes that restore and save a model's variables, and the records that tell TensorFlow about them."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

from graphdef.ir.builder import Builder
from graphdef.ir.dtypes import DType
from graphdef.ir.graph import Graph
from graphdef.ir.node import Node
from graphdef.ir.ops.traits import ENTERS
from graphdef.ir.refs import make_ref
from graphdef.ir.shape import Shape
from graphdef.ir.state.resources import every_node, resource_of
from graphdef.ir.tensor import Tensor
from graphdef.parser.binary_writer import encode_message, stored_bytes

_SCOPE = "graphdef/save"
_CHECKPOINT_V2 = 2
# Smaller constants stay in the graph, where TensorFlow may need their values to infer shapes.
_SMALLEST_MOVED = 1024


def with_saver(graph: Graph, saved: Mapping[str, Tensor]) -> tuple[Graph, dict[str, Any], list[bytes]]:
    """The graph with a saver for these variables, its SaverDef, and the collection of variables."""
    build, variables = Builder(graph), [graph.nodes[name] for name in saved]
    dtypes = [value.dtype for value in saved.values()]
    file = build.const("variables", name=f"{_SCOPE}/file")
    keys = build.const(list(saved), name=f"{_SCOPE}/keys")
    parts = build.const([""] * len(saved), name=f"{_SCOPE}/parts")

    def add(name: str, op: str, inputs: list[str], after: tuple[str, ...] = (), **attrs: Any) -> str:
        return build.add(Node(build.unique_name(f"{_SCOPE}/{name}"), op, inputs, after, attrs=attrs))

    values = add("values", "RestoreV2", [file, keys, parts], dtypes=dtypes)
    handles = Counter(map(resource_of, every_node(graph)))
    assigns, reads, records = [], [], []
    for port, (variable, dtype) in enumerate(zip(variables, dtypes, strict=True)):
        is_resource, operands = variable.op == "VarHandleOp", [variable.name, make_ref(values, port)]
        if is_resource:
            assigns.append(add("assign", "AssignVariableOp", operands, dtype=dtype))
            reads.append(add("read", "ReadVariableOp", [variable.name], dtype=dtype))
        else:
            assigns.append(add("assign", "Assign", operands, T=dtype, validate_shape=False))
            reads.append(add("read", "Identity", [variable.name], T=dtype))
        # TensorFlow 2 gives a listed variable new storage, which a second handle of it would not share.
        if handles[resource_of(variable)] == 1:
            names = {"variable_name": f"{variable.name}:0", "snapshot_name": f"{reads[-1]}:0"}
            record = {**names, "initializer_name": assigns[-1], "is_resource": is_resource}
            records.append(encode_message("VariableDef", record))
    save = add("write", "SaveV2", [file, keys, parts, *reads], dtypes=dtypes)
    saver = {
        "filename_tensor_name": f"{file}:0",
        "save_tensor_name": add("written", "Identity", [file], (save,), T=DType.string) + ":0",
        "restore_op_name": add("restore_all", "NoOp", [], tuple(assigns)),
        "version": _CHECKPOINT_V2,
    }
    return build.graph(), saver, records


def with_weights_as_variables(graph: Graph) -> tuple[Graph, dict[str, Tensor]]:
    """The graph with its large constants read from variables, and their values. A checkpoint may have any size."""
    build, saved = Builder(graph), {}
    has_loops = any(node.op in ENTERS for node in graph.node_list)
    for node in graph.node_list:
        value = node.attrs.get("value")
        may_be_in_loop = has_loops and node.control_inputs  # There, it could not read a handle from outside.
        if (
            node.op != "Const"
            or not isinstance(value, Tensor)
            or may_be_in_loop
            or stored_bytes(value) < _SMALLEST_MOVED
        ):
            continue
        name = build.unique_name(f"{node.name}/variable")
        build.add(
            Node(name, "VarHandleOp", attrs={"dtype": value.dtype, "shape": Shape(value.shape), "shared_name": name})
        )
        build.add(node.replace(op="ReadVariableOp", inputs=[name], attrs={"dtype": value.dtype}, extras=None))
        saved[name] = value
    return build.graph(), saved
