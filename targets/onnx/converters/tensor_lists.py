"""Tensor lists, which are values: each op gives a new list and leaves the old one as it was."""

from graphdef.ir.dtypes import DType
from graphdef.ir.errors import GraphError
from graphdef.ir.shape import Shape
from graphdef.targets.onnx.builder import OnnxBuilder, Value
from graphdef.targets.onnx.converters._common import (
    larger,
    length,
    scalar,
    tensor,
)
from graphdef.targets.onnx.converters._lists import OnnxList, declared_shape, list_in
from graphdef.targets.onnx.refusals import require
from graphdef.targets.onnx.registry import converter

converter("TensorListLength")(lambda build, handle: tensor(build, list_in(handle).length()))
converter("TensorListResize")(lambda build, handle, count: list_in(handle).resized(length(count)).value)
converter("TensorListGetItem")(lambda build, handle, index, shape: list_in(handle).get(scalar(index), shape))
converter("TensorListPushBack")(lambda build, handle, item: list_in(handle).pushed(item).value)
converter("TensorListStack")(lambda build, handle, shape: list_in(handle).stacked(shape))
converter("TensorListGather")(lambda build, handle, indices, shape: list_in(handle).gathered(indices, shape))


@converter("EmptyTensorList", "TensorListReserve")
def reserve(build: OnnxBuilder, element_shape: Value, count: Value, *, element_dtype: DType, op: str) -> Value:
    return OnnxList.blank(element_dtype, element_shape, 0 if op == "EmptyTensorList" else length(count)).value


@converter("TensorListFromTensor")
def from_tensor(build: OnnxBuilder, x: Value, element_shape: Value) -> Value:
    return OnnxList.blank(x.dtype, element_shape, 0).holding(rows=x).value


@converter("TensorListSplit")
def split(build: OnnxBuilder, x: Value, element_shape: Value, counts: Value) -> Value:
    return OnnxList.blank(x.dtype, element_shape, 0).pieces(x, counts).value


@converter("TensorListScatter", "TensorListScatterV2")
def scatter(build: OnnxBuilder, x: Value, indices: Value, element_shape: Value, count: Value | None = None) -> Value:
    start = OnnxList.blank(x.dtype, element_shape, 0 if count is None else larger(length(count), 0))
    return start.scattered(indices, x, grows=True).value


@converter("TensorListScatterIntoExistingList")
def scatter_into(build: OnnxBuilder, handle: Value, x: Value, indices: Value) -> Value:
    return list_in(handle).scattered(indices, x, grows=True).value


@converter("TensorListElementShape")
def element_shape_of(build: OnnxBuilder, handle: Value) -> Value:
    shape = list_in(handle).element_shape
    if shape is None:
        raise GraphError("the element shape of its list depends on a branch or a loop")
    return shape


@converter("TensorListSetItem")
def set_item(
    build: OnnxBuilder, handle: Value, index: Value, item: Value, *, resize_if_index_out_of_bounds: bool
) -> Value:
    return list_in(handle).set(scalar(index), item, grows=resize_if_index_out_of_bounds).value


@converter("TensorListPopBack")
def pop_back(build: OnnxBuilder, handle: Value, element_shape: Value) -> list[Value]:
    old = list_in(handle)
    return [old.holding(build.op("SequenceErase", old.items())).value, old.get(build.const(-1), element_shape)]


@converter("TensorListConcat")
def concat_v1(build: OnnxBuilder, handle: Value, *, element_shape: Shape) -> list[Value]:
    return list_in(handle).concatenated(declared_shape(build, element_shape.dims))


@converter("TensorListConcatV2")
def concat_v2(build: OnnxBuilder, handle: Value, element_shape: Value, leading_dims: Value) -> list[Value]:
    require(leading_dims.shape == (0,), "leading_dims is not supported")
    return list_in(handle).concatenated(element_shape)
