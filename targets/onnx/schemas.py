"""Asking the `onnx` package about its operators: which exist, and what they give for given inputs."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from graphdef.ir.dtypes import Array, DType
from graphdef.ir.errors import GraphError
from graphdef.targets.onnx.element_types import dtype_of_code, onnx_package, type_code
from graphdef.targets.onnx.operations import OnnxOperation, Slot

ML_DOMAIN, ML_OPSET = "ai.onnx.ml", 2
# Shape inference reads the values of constants up to this size.
SMALL_CONSTANT = 64


@functools.cache
def schema_of(op: str, opset: int, domain: str = "") -> Any:
    defs = onnx_package().defs
    try:
        return defs.get_schema(op, ML_OPSET if domain == ML_DOMAIN else opset, domain)
    except defs.SchemaError:
        later = [each.since_version for each in defs.get_all_schemas_with_history() if each.name == op]
        raise GraphError(f"{op} needs opset {min(later)} or later" if later else f"ONNX has no {op}") from None


@functools.cache
def type_variables(op: str, opset: int, domain: str, inputs: int, outputs: int) -> tuple[list[str], list[str]]:
    """The name of the type of each input and of each output. Equal names stand for equal types."""
    schema = schema_of(op, opset, domain)
    taken, given = ([each.type_str for each in formal] for formal in (schema.inputs, schema.outputs))
    return (taken + taken[-1:] * inputs)[:inputs], (given + given[-1:] * outputs)[:outputs]


def type_proto(slot: Slot, dims: Sequence[int | str | None] | None = None) -> Any:
    """`dims` may give names to unknown sizes."""
    helper = onnx_package().helper
    if slot.is_sequence:
        return helper.make_sequence_type_proto(helper.make_tensor_type_proto(type_code(slot.dtype), None))
    return helper.make_tensor_type_proto(type_code(slot.dtype), slot.shape if dims is None else dims)


def tensor_proto(array: Array, name: str = "") -> Any:
    return onnx_package().numpy_helper.from_array(array, name)


def node_proto(operation: OnnxOperation, inputs: Sequence[str], outputs: Sequence[str], **replaced: Any) -> Any:
    """`replaced` gives other values for some attributes."""
    values = {**operation.attributes, **replaced}
    for key, value in values.items():
        if isinstance(value, DType | np.ndarray):
            values[key] = type_code(value) if isinstance(value, DType) else tensor_proto(value)
    return onnx_package().helper.make_node(operation.op, inputs, outputs, domain=operation.domain, **values)


def inferred_results(
    operation: OnnxOperation, input_slots: Sequence[Slot | None], count: int, opset: int
) -> list[Slot]:
    """The types and shapes of an operation's results. It is an error if the operation breaks its schema."""
    onnx = onnx_package()
    inputs = [f"in{index}" if slot else "" for index, slot in enumerate(input_slots)]
    outputs = [f"out{index}" for index in range(count)]
    types = {name: type_proto(slot) for name, slot in zip(inputs, input_slots, strict=True) if slot}
    arrays = {name: port.operation.array for name, port in zip(inputs, operation.inputs, strict=True) if port}
    data = {
        name: tensor_proto(array)
        for name, array in arrays.items()
        if array is not None and array.size <= SMALL_CONSTANT
    }
    schema, node = schema_of(operation.op, opset, operation.domain), node_proto(operation, inputs, outputs)
    imports = [onnx.helper.make_opsetid("", opset)]
    try:
        found = onnx.shape_inference.infer_node_outputs(schema, node, types, data, opset_imports=imports)
    except (onnx.checker.ValidationError, onnx.shape_inference.InferenceError) as error:
        raise GraphError(f"ONNX's {operation.op} does not take it at opset {opset}: {error!s:.200}") from None
    return [_slot(found[name]) for name in outputs]


def _slot(proto: Any) -> Slot:
    if proto.HasField("sequence_type"):
        return Slot(_slot(proto.sequence_type.elem_type).dtype, None, True)
    tensor = proto.tensor_type
    shape = tuple(dim.dim_value if dim.HasField("dim_value") else None for dim in tensor.shape.dim)
    return Slot(dtype_of_code(tensor.elem_type), shape if tensor.HasField("shape") else None)
