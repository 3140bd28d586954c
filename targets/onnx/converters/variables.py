"""Variables that nothing writes to after `init`. An ONNX model has no state."""

from graphdef.ir.dtypes import DType
from graphdef.ir.errors import GraphError
from graphdef.ir.ops import traits
from graphdef.targets.onnx.builder import OnnxBuilder, Value
from graphdef.targets.onnx.conversion import ExportContext
from graphdef.targets.onnx.converters._common import (
    shape_of,
)
from graphdef.targets.onnx.converters.index import gather_v2
from graphdef.targets.onnx.operations import Slot
from graphdef.targets.onnx.registry import converter


@converter(traits.VARIABLES)
def variable(build: OnnxBuilder, *, op: str, context: ExportContext) -> Value:
    value = build.const(context.initial_state()[0])
    return value if op in traits.REF_VARIABLES else build.stand_in(Slot(DType.resource), value)


def _read(handle: Value) -> Value:
    if not isinstance(handle.content, Value):
        raise GraphError("the value of its variable is unknown")
    return handle.content


converter("ReadVariableOp")(lambda build, handle: _read(handle))
converter("VariableShape")(lambda build, handle: shape_of(_read(handle)))
converter("DisableCopyOnRead")(lambda build, handle: None)


@converter("ResourceGather")
def gather(build: OnnxBuilder, handle: Value, indices: Value, *, batch_dims: int) -> Value:
    return gather_v2(build, _read(handle), indices, build.const(batch_dims), batch_dims=batch_dims)
