"""From the IR to the fields of a message, for either writer. `to_ir` is the inverse."""

from collections.abc import Callable
from typing import Any

from graphdef.ir.attributes import AttrPlaceholder, ExtendedAttr, FunctionRef
from graphdef.ir.dtypes import DType
from graphdef.ir.errors import GraphError
from graphdef.ir.frozen import FrozenDict, Message
from graphdef.ir.graph import Graph, Versions
from graphdef.ir.library import Function, Gradient, Library
from graphdef.ir.node import Node
from graphdef.ir.shape import Shape
from graphdef.ir.signature import Arg, AttrSpec, Signature
from graphdef.ir.tensor import Tensor
from graphdef.parser.schema import Field, MessageType
from graphdef.parser.to_ir import UNKNOWN, Fields, declared_sizes

_ATTR_FIELDS: dict[type, str] = {
    bytes: "s",
    int: "i",
    float: "f",
    bool: "b",
    DType: "type",
    Shape: "shape",
    Tensor: "tensor",
    FunctionRef: "func",
}


def take_apart(kind: MessageType, value: Any) -> tuple[list[tuple[Field, Any]], Fields]:
    """The fields to write, in order, and all by name, with the unknown ones. A dict holds fields already."""
    if type(value) is dict:
        fields = value
    else:
        fields = _message(value) if type(value) is Message else _SPLITTERS[kind.name](value)
    present = []
    for field in kind.fields:
        if field.name in fields:
            held = fields[field.name]
            if held if field.is_repeated or field.is_map else not field.is_absent(held):
                present.append((field, held))
    return present, fields


def node_tail_fields(node: Node) -> Fields:
    """All of a node but its name, op, inputs and device."""
    return _with(node.extras, attr=node.attrs)


def _message(message: Message) -> Fields:
    return {**message.fields, UNKNOWN: message.unknown}


def _with(extras: Message | None, /, **fields: Any) -> Fields:
    """The extras, and those of the fields that are not None."""
    given = {name: value for name, value in fields.items() if value is not None}
    return given if extras is None else _message(extras) | given


def _graph(graph: Graph) -> Fields:
    library = None if graph.library == Library() else graph.library
    return _with(graph.extras, node=graph.node_list, library=library, versions=graph.versions)


def _versions(versions: Versions) -> Fields:
    return _with(
        versions.extras,
        producer=versions.producer,
        min_consumer=versions.min_consumer,
        bad_consumers=versions.bad_consumers,
    )


def _attr_value(value: Any) -> Fields:
    if value is None:
        return {}
    if type(value) is tuple:
        return {"list": _list_value(value)}
    if type(value) is AttrPlaceholder:
        return {"placeholder": value.name}
    if type(value) is ExtendedAttr:
        fields = {**_attr_value(value.value), UNKNOWN: value.unknown}
        if "list" in fields:
            fields["list"][UNKNOWN] = value.list_unknown
        return fields
    return {_attr_field(value): value}


def _list_value(items: tuple[Any, ...]) -> Fields:
    fields: Fields = {}
    for item in items:
        fields.setdefault(_attr_field(item), []).append(item)
    return fields


def _attr_field(value: Any) -> str:
    if type(value) not in _ATTR_FIELDS:
        raise GraphError(f"a GraphDef has no way to hold {value!r:.80} in an attribute")
    return _ATTR_FIELDS[type(value)]


def _function_ref(ref: FunctionRef) -> Fields:
    return _with(ref.extras, name=ref.name, attr=ref.attrs)


def _shape(shape: Shape) -> Fields:
    # The original message lapses once the sizes have changed.
    if shape.extras is not None and Shape(declared_sizes(shape.extras)).dims == shape.dims:
        return _message(shape.extras)
    if shape.dims is None:
        return {"unknown_rank": True}
    return {"dim": [{"size": -1 if size is None else size} for size in shape.dims]}


def _tensor(tensor: Tensor) -> Fields:
    return _with(
        tensor.extras,
        dtype=tensor.dtype,
        tensor_shape=tensor.declared_shape,
        tensor_content=tensor.content,
        string_val=tensor.strings,
        **tensor.packed,
    )


def _library(library: Library) -> Fields:
    return _with(
        library.extras,
        function=library.function_list,
        gradient=library.gradients,
        registered_gradients=library.registered_gradients,
    )


def _function(function: Function) -> Fields:
    kept = function.extras.fields.get("arg_attr", {}) if function.extras else {}
    return _with(
        function.extras,
        signature=None if function.signature == Signature("") else function.signature,
        node_def=function.node_list,
        ret=function.ret,
        control_ret=function.control_ret,
        attr=function.attrs,
        arg_attr=FrozenDict({index: _with(kept.get(index), attr=held) for index, held in function.arg_attrs.items()}),
    )


def _gradient(row: Gradient) -> Fields:
    return _with(row.extras, function_name=row.target, gradient_func=row.gradient)


def _registered_gradient(row: Gradient) -> Fields:
    return _with(row.extras, registered_op_type=row.target, gradient_func=row.gradient)


def _signature(signature: Signature) -> Fields:
    return _with(
        signature.extras,
        name=signature.name,
        input_arg=signature.inputs,
        output_arg=signature.outputs,
        attr=signature.attrs,
        control_output=signature.control_outputs,
        is_stateful=signature.is_stateful,
        is_commutative=signature.is_commutative,
    )


def _arg(arg: Arg) -> Fields:
    return _with(
        arg.extras,
        name=arg.name,
        type=arg.type,
        type_attr=arg.type_attr,
        number_attr=arg.number_attr,
        type_list_attr=arg.type_list_attr,
        is_ref=arg.is_ref,
    )


def _attr_spec(spec: AttrSpec) -> Fields:
    return _with(
        spec.extras,
        name=spec.name,
        type=spec.type,
        default_value=spec.default,
        allowed_values=spec.allowed,
        has_minimum=spec.minimum is not None,
        minimum=spec.minimum,
    )


# Nodes are missing: each writer prints their first fields itself, and the rest from `node_tail_fields`.
_SPLITTERS: dict[str, Callable[[Any], Fields]] = {
    "GraphDef": _graph,
    "VersionDef": _versions,
    "AttrValue": _attr_value,
    "NameAttrList": _function_ref,
    "TensorShapeProto": _shape,
    "TensorProto": _tensor,
    "FunctionDefLibrary": _library,
    "FunctionDef": _function,
    "GradientDef": _gradient,
    "RegisteredGradient": _registered_gradient,
    "OpDef": _signature,
    "OpDef.ArgDef": _arg,
    "OpDef.AttrDef": _attr_spec,
}
