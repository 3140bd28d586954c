"""TensorArrays. Their contents travel with the flow, which each write hands on, and the handle holds nothing."""

from graphdef.ir.dtypes import DType
from graphdef.ir.shape import Shape
from graphdef.targets.onnx.builder import OnnxBuilder, Value
from graphdef.targets.onnx.conversion import ExportContext
from graphdef.targets.onnx.converters._common import (
    length,
    tensor,
)
from graphdef.targets.onnx.converters._lists import OnnxList, declared_shape, list_in
from graphdef.targets.onnx.operations import Slot
from graphdef.targets.onnx.refusals import require
from graphdef.targets.onnx.registry import converter

converter("TensorArraySizeV3")(lambda build, handle, flow: tensor(build, list_in(flow).length()))
converter("TensorArrayReadV3")(lambda build, handle, index, flow: list_in(flow).get(index, None))
converter("TensorArrayCloseV3")(lambda build, handle: None)


@converter("TensorArrayV3")
def new_array(
    build: OnnxBuilder, count: Value, *, dtype: DType, element_shape: Shape, dynamic_size: bool
) -> list[Value]:
    contents = OnnxList.blank(dtype, declared_shape(build, element_shape.dims), length(count), dynamic_size)
    return [build.stand_in(Slot(DType.resource), "a TensorArray"), contents.value]


def _to_write(flow: Value, context: ExportContext) -> OnnxList:
    name = context.node.name
    is_read = any(name in reader.inputs for reader in context.graph.consumers[name])
    require(is_read, "nothing reads its flow, so ONNX cannot tell which reads follow it")
    return list_in(flow)


@converter("TensorArrayWriteV3")
def write(
    build: OnnxBuilder, handle: Value, index: Value, item: Value, flow: Value, *, context: ExportContext
) -> Value:
    return _to_write(flow, context).set(index, item).value


@converter("TensorArrayScatterV3")
def scatter(
    build: OnnxBuilder, handle: Value, indices: Value, rows: Value, flow: Value, *, context: ExportContext
) -> Value:
    return _to_write(flow, context).scattered(indices, rows, grows=list_in(flow).grows).value


@converter("TensorArraySplitV3")
def split(build: OnnxBuilder, handle: Value, x: Value, counts: Value, flow: Value, *, context: ExportContext) -> Value:
    return _to_write(flow, context).pieces(x, counts).value


@converter("TensorArrayGatherV3")
def gather(build: OnnxBuilder, handle: Value, indices: Value, flow: Value, *, element_shape: Shape) -> Value:
    return list_in(flow).gathered(indices, declared_shape(build, element_shape.dims))


@converter("TensorArrayConcatV3")
def concat_(build: OnnxBuilder, handle: Value, flow: Value, *, element_shape_except0: Shape) -> list[Value]:
    tail = element_shape_except0.dims
    return list_in(flow).concatenated(declared_shape(build, None if tail is None else (None, *tail)))
