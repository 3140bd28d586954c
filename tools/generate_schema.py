"""Write parser/schema.jsonl, the fields of every message that graphdef reads. Needs TensorFlow.

A line is [name, "enum", {label: number}] or [name, "message", fields, reserved names], where a field is
[number, name, type, traits]. `parser/schema.py` explains the traits.
"""

import json
from pathlib import Path

from google.protobuf.descriptor_pb2 import DescriptorProto, FieldDescriptorProto
from tensorflow.core.framework import variable_pb2
from tensorflow.core.protobuf import (
    control_flow_pb2,
    queue_runner_pb2,
    saved_model_pb2,
    tensor_bundle_pb2,
    trackable_object_graph_pb2,
)
from tensorflow.core.util import saved_tensor_slice_pb2
from tensorflow.python.training import checkpoint_state_pb2

ROOTS = (
    saved_model_pb2.SavedModel,
    variable_pb2.VariableDef,
    control_flow_pb2.ControlFlowContextDef,
    queue_runner_pb2.QueueRunnerDef,
    tensor_bundle_pb2.BundleHeaderProto,
    tensor_bundle_pb2.BundleEntryProto,
    trackable_object_graph_pb2.TrackableObjectGraph,
    saved_tensor_slice_pb2.SavedTensorSlices,
    checkpoint_state_pb2.CheckpointState,
)
TARGET = Path(__file__).resolve().parent.parent / "parser" / "schema.jsonl"


def short_name(descriptor):
    return descriptor.full_name.removeprefix(descriptor.file.package + ".")


def field_row(field):
    named = field.message_type or field.enum_type
    type_name = short_name(named) if named else FieldDescriptorProto.Type.Name(field.type).removeprefix("TYPE_").lower()
    is_map = bool(field.message_type and field.message_type.GetOptions().map_entry)
    is_proto2 = b"proto3" not in field.file.serialized_pb[-16:]
    traits = {
        "map": is_map,
        "repeated": field.is_repeated and not is_map,
        "packed": field.is_packed,
        "oneof": field.containing_oneof is not None,
        "proto2": is_proto2,
    }
    return [field.number, field.name, type_name, " ".join(trait for trait, holds in traits.items() if holds)]


def rows():
    found = {}
    pending = [root.DESCRIPTOR for root in ROOTS]
    while pending:
        message = pending.pop()
        if short_name(message) in found:
            continue
        assert len(message.oneofs) <= 1, "the table has room for one oneof in a message"
        proto = DescriptorProto()
        message.CopyToProto(proto)
        fields = sorted(map(field_row, message.fields))
        found[short_name(message)] = ["message", fields, list(proto.reserved_name)]
        pending += [field.message_type for field in message.fields if field.message_type]
        for enum in (field.enum_type for field in message.fields if field.enum_type):
            found[short_name(enum)] = ["enum", {value.name: value.number for value in enum.values}]
    return [[name, *found[name]] for name in sorted(found)]


if __name__ == "__main__":
    TARGET.write_text("".join(json.dumps(row, separators=(",", ":")) + "\n" for row in rows()))
