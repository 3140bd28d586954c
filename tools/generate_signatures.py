"""Write ir/ops/signatures.jsonl from TensorFlow's op registry. Needs `pip install tensorflow-cpu`."""

import json
from pathlib import Path

import tensorflow as tf
from tensorflow.core.framework import op_def_pb2
from tensorflow.python.client import pywrap_tf_session

TARGET = Path(__file__).resolve().parent.parent / "ir" / "ops" / "signatures.jsonl"
FLAGS = ("is_stateful", "is_commutative")
ARG_FIELDS = ("name", "type", "type_attr", "number_attr", "type_list_attr", "is_ref")
VALUE_FIELDS = {"string": "s", "int": "i", "float": "f", "bool": "b"}


def encode_item(kind, item):
    match kind:
        case "string":
            return item.decode("latin-1")
        case "shape":
            return None if item.unknown_rank else [dim.size for dim in item.dim]
        case "func":
            return item.name
        case "tensor":
            return [item.dtype, tf.make_ndarray(item).tolist()]
    return item


def encode_value(kind, value):
    field = VALUE_FIELDS.get(kind, kind)
    if value.WhichOneof("value") in ("list", None):
        return [encode_item(kind, item) for item in getattr(value.list, field)]
    return encode_item(kind, getattr(value, field))


def encode_attr(attr):
    kind = attr.type.removeprefix("list(").removesuffix(")")
    record = {"name": attr.name, "type": attr.type}
    if attr.HasField("default_value"):
        record["default"] = encode_value(kind, attr.default_value)
    if attr.HasField("allowed_values"):
        record["allowed"] = encode_value(kind, attr.allowed_values)
    if attr.has_minimum:
        record["minimum"] = attr.minimum
    return record


def encode_op(op):
    def args(arguments):
        return [{field: getattr(arg, field) for field in ARG_FIELDS if getattr(arg, field)} for arg in arguments]

    flags = [flag for flag in FLAGS if getattr(op, flag)]
    return [op.name, args(op.input_arg), args(op.output_arg), [encode_attr(attr) for attr in op.attr], flags]


def main():
    registry = op_def_pb2.OpList.FromString(pywrap_tf_session.TF_GetBuffer(pywrap_tf_session.TF_GetAllOpList()))
    ops = sorted(registry.op, key=lambda op: op.name)
    TARGET.write_text("".join(json.dumps(encode_op(op), separators=(",", ":")) + "\n" for op in ops))
    print(f"{len(ops)} ops of TensorFlow {tf.__version__}, GraphDef version {tf.version.GRAPH_DEF_VERSION}")


if __name__ == "__main__":
    main()
