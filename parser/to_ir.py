"""From the fields of a message, as either reader finds them, to the IR. `from_ir` is the inverse.

A builder takes the fields that it knows out of the dict; what remains becomes the object's `extras`.
"""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from graphdef.ir.attributes import AttrPlaceholder, Attrs, ExtendedAttr, FunctionRef
from graphdef.ir.dtypes import DType
from graphdef.ir.frozen import EMPTY, FrozenDict, Message
from graphdef.ir.graph import Graph, Versions
from graphdef.ir.library import Function, Gradient, Library
from graphdef.ir.node import Node, plain_node
from graphdef.ir.origin import NodeOrigin
from graphdef.ir.shape import Shape
from graphdef.ir.signature import Arg, AttrSpec, Signature
from graphdef.ir.tensor import PACKED_LAYOUT, Tensor
from graphdef.parser.schema import Field, MessageType

# By protobuf name. A repeated field is a list and a map is a dict. Readers add a few keys of their own.
Fields: TypeAlias = dict[str, Any]
UNKNOWN = "(unknown)"  # The encoded fields that the schema lacks.
UNKNOWN_IN_ENTRIES = "(unknown in entries)"  # Those beside the key and value of a map's entry, by map and key.
LINE = "(line)"  # Of a NodeDef.
SOURCE = "(source)"  # Of a GraphDef.
ORIGIN = "(origin)"  # Of either, in text.

_LIST_FIELDS = ("s", "i", "f", "b", "type", "shape", "tensor", "func")


def build(kind: MessageType, fields: Fields) -> Any:
    """The IR object for a message, or a Message where the IR has no class for it."""
    return _BUILDERS.get(kind.name, _message)(fields)


def map_item(entry: MessageType, fields: Fields) -> tuple[Any, Any]:
    """The key and the value of a map's entry, either of which a file may omit."""
    key, value = entry.fields
    return fields.get("key", key.default), fields["value"] if "value" in fields else _empty(value)


def node_tail(fields: Fields) -> tuple[Attrs, Message | None]:
    """A node's attributes and extras, which many nodes of a graph have in common."""
    return _map(fields, "attr"), _extras(fields)


def make_node(
    name: str,
    op: str,
    inputs: Sequence[str],
    device: str,
    tail: tuple[Attrs, Message | None],
    line: int = 0,
    origin: NodeOrigin | None = None,
) -> Node:
    for spelling in inputs:
        if "^" in spelling or ":0" in spelling:
            return Node.from_input_list(
                name, op, inputs, device=device, attrs=tail[0], extras=tail[1], line=line, origin=origin
            )
    return plain_node(name, op, tuple(inputs), device, tail[0], tail[1], line, origin)


def _empty(field: Field) -> Any:
    return build(field.message, {}) if field.kind == "message" else field.default


def _message(fields: Fields) -> Message:
    unknown = fields.pop(UNKNOWN, b"")
    return Message(FrozenDict({name: _frozen(value) for name, value in fields.items()}), unknown)


def _frozen(value: Any) -> Any:
    return tuple(value) if type(value) is list else FrozenDict(value) if type(value) is dict else value


def _extras(fields: Fields) -> Message | None:
    return _message(fields) if fields else None


def _repeated(fields: Fields, name: str) -> tuple[Any, ...]:
    return tuple(fields.pop(name, ()))


def _map(fields: Fields, name: str) -> FrozenDict[Any, Any]:
    return FrozenDict(fields.pop(name)) if name in fields else EMPTY


def _graph(fields: Fields) -> Graph:
    source, nodes = fields.pop(SOURCE, ""), _repeated(fields, "node")
    library, versions = fields.pop("library", Library()), fields.pop("versions", None)
    origin = fields.pop(ORIGIN, None)
    return Graph(nodes, library, versions, _extras(fields), source=source, origin=origin)


def _versions(fields: Fields) -> Versions:
    producer, min_consumer = fields.pop("producer", 0), fields.pop("min_consumer", 0)
    return Versions(producer, min_consumer, _repeated(fields, "bad_consumers"), _extras(fields))


def _node(fields: Fields) -> Node:
    name, op, device = fields.pop("name", ""), fields.pop("op", ""), fields.pop("device", "")
    inputs, line, origin = fields.pop("input", ()), fields.pop(LINE, 0), fields.pop(ORIGIN, None)
    return make_node(name, op, inputs, device, node_tail(fields), line, origin)


def _attr_value(fields: Fields) -> Any:
    unknown = fields.pop(UNKNOWN, b"")
    value = AttrPlaceholder(fields["placeholder"]) if "placeholder" in fields else next(iter(fields.values()), None)
    if not unknown:
        return value
    if type(value) is ExtendedAttr:
        return ExtendedAttr(value.value, unknown, value.list_unknown)
    return ExtendedAttr(value, unknown)


def _list_value(fields: Fields) -> tuple[Any, ...] | ExtendedAttr:
    items = tuple([item for name in _LIST_FIELDS if name in fields for item in fields[name]])
    return ExtendedAttr(items, list_unknown=fields[UNKNOWN]) if UNKNOWN in fields else items


def _function_ref(fields: Fields) -> FunctionRef:
    return FunctionRef(fields.pop("name", ""), _map(fields, "attr"), _extras(fields))


def _dim(fields: Fields) -> int | Message:
    """Just the size, where that is all there is."""
    if not fields:
        return 0
    return int(fields["size"]) if len(fields) == 1 and "size" in fields else _message(fields)


def _shape(fields: Fields) -> Shape:
    dims = fields.get("dim", ())
    if len(fields) == bool(dims) and Message not in map(type, dims):
        return Shape(dims)
    if fields.keys() == {"unknown_rank"}:
        return Shape(None)
    if dims:
        fields["dim"] = [dim if type(dim) is Message else _message({"size": dim} if dim else {}) for dim in dims]
    whole = _message(fields)
    return Shape(declared_sizes(whole), whole)


def declared_sizes(shape: Message) -> list[int] | None:
    """The sizes in a whole TensorShapeProto."""
    if shape.fields.get("unknown_rank"):
        return None
    return [dim.fields.get("size", 0) for dim in shape.fields.get("dim", ())]


def _tensor(fields: Fields) -> Tensor:
    dtype, shape = fields.pop("dtype", DType.invalid), fields.pop("tensor_shape", None)
    content, strings = fields.pop("tensor_content", b""), _repeated(fields, "string_val")
    packed = FrozenDict({name: fields.pop(name) for name in list(fields) if name in PACKED_LAYOUT})
    return Tensor(dtype, shape, content, packed or EMPTY, strings, _extras(fields))


def _library(fields: Fields) -> Library:
    tables = [_repeated(fields, name) for name in ("function", "gradient", "registered_gradients")]
    return Library(tables[0], tables[1], tables[2], _extras(fields), declared_empty=True)


def _function(fields: Fields) -> Function:
    signature = fields.pop("signature", None)
    if signature == Signature(""):
        fields["signature"] = signature  # Tells `signature {}` from none.
    arg_attrs = fields.pop("arg_attr", {})
    rests = {index: _without_attrs(held) for index, held in arg_attrs.items()}
    if unknown := {index: rest for index, rest in rests.items() if rest != Message()}:
        fields["arg_attr"] = unknown
    return Function(
        signature or Signature(""),
        _repeated(fields, "node_def"),
        _map(fields, "ret"),
        _map(fields, "control_ret"),
        _map(fields, "attr"),
        FrozenDict({index: held.fields.get("attr", EMPTY) for index, held in arg_attrs.items()}),
        _extras(fields),
    )


def _without_attrs(held: Message) -> Message:
    return Message({name: value for name, value in held.fields.items() if name != "attr"}, held.unknown)


def _gradient(fields: Fields) -> Gradient:
    return Gradient(fields.pop("function_name", ""), fields.pop("gradient_func", ""), _extras(fields))


def _registered_gradient(fields: Fields) -> Gradient:
    return Gradient(fields.pop("registered_op_type", ""), fields.pop("gradient_func", ""), _extras(fields))


def _signature(fields: Fields) -> Signature:
    return Signature(
        fields.pop("name", ""),
        _repeated(fields, "input_arg"),
        _repeated(fields, "output_arg"),
        _repeated(fields, "attr"),
        _repeated(fields, "control_output"),
        fields.pop("is_stateful", False),
        fields.pop("is_commutative", False),
        _extras(fields),
    )


def _arg(fields: Fields) -> Arg:
    return Arg(
        fields.pop("name", ""),
        fields.pop("type", DType.invalid),
        fields.pop("type_attr", ""),
        fields.pop("number_attr", ""),
        fields.pop("type_list_attr", ""),
        fields.pop("is_ref", False),
        _extras(fields),
    )


def _attr_spec(fields: Fields) -> AttrSpec:
    # An empty `default_value {}`, or a minimum that is not in force, stays among the extras.
    default = None if fields.get("default_value") is None else fields.pop("default_value")
    allowed = None if fields.get("allowed_values") is None else fields.pop("allowed_values")
    minimum = fields.pop("minimum", 0) if fields.pop("has_minimum", False) else None
    return AttrSpec(fields.pop("name", ""), fields.pop("type", ""), default, allowed, minimum, _extras(fields))


_BUILDERS: dict[str, Callable[[Fields], Any]] = {
    "GraphDef": _graph,
    "VersionDef": _versions,
    "NodeDef": _node,
    "AttrValue": _attr_value,
    "AttrValue.ListValue": _list_value,
    "NameAttrList": _function_ref,
    "TensorShapeProto.Dim": _dim,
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
