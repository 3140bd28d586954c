"""TensorArrays and stacks: the mutable containers of Enter/Exit loops. Each lives as long as its handle."""

from __future__ import annotations

import numpy as np

from graphdef.interp.kernels._common import checked_shape, require, scalar, vector, zeros
from graphdef.interp.kernels._state import concatenated, full_shape, merged_dims, pieces_of, rows_of, stacked, sum_of
from graphdef.interp.registry import kernel
from graphdef.interp.values import box, unbox
from graphdef.ir.dtypes import Array, DType
from graphdef.ir.errors import GraphError
from graphdef.ir.shape import Dims, Shape


class TensorArray:
    """Each element is written once, before it is read. In a gradient's array, writes add up instead."""

    def __init__(self, dtype: DType, size: int, dims: Dims | None) -> None:
        self.dtype, self.size, self.dims = dtype, size, dims
        self.grows = self.is_uniform = self.accumulates = self.is_closed = False
        self.clears = True
        self.values: dict[int, Array] = {}
        self.shapes: dict[int, tuple[int, ...]] = {}  # They outlast the values, for the gradient's sake.
        self.already_read: set[int] = set()
        self.pieces: int | None = None  # How many a split or an unpack wrote. Their gradient joins only those.
        self.gradients: dict[str, TensorArray] = {}

    def write(self, index: int, value: Array) -> None:
        if self.grows:
            self.size = max(self.size, index + 1)
        self._check_index(index)
        require(value.dtype == self.dtype.numpy, "the value does not have the type of the TensorArray")
        dims = merged_dims(self.dims, value.shape)
        self.dims = dims if self.is_uniform else self.dims
        if index in self.already_read or (index in self.values and not self.accumulates):
            raise GraphError(f"index {index} has been {'read' if index in self.already_read else 'written'} already")
        merged_dims(self.shapes.get(index), value.shape)
        self.values[index] = sum_of(self.values[index], value) if index in self.values else value
        self.shapes[index] = value.shape

    def read(self, index: int) -> Array:
        self._check_index(index)
        if self.clears and index in self.already_read:
            raise GraphError(f"index {index} was cleared when it was first read (see clear_after_read)")
        if index not in self.values:
            self.shapes[index] = full_shape(self.shapes.get(index, self.dims), f"reading the unwritten index {index}")
            self.values[index] = zeros(self.shapes[index], self.dtype.numpy)
        self.already_read.add(index)
        return self.values.pop(index) if self.clears else self.values[index]

    def note_pieces(self, count: int) -> None:
        if not self.accumulates:
            self.pieces = count

    def joined_size(self) -> int:
        return self.pieces if self.accumulates and self.pieces is not None else self.size

    def _check_index(self, index: int) -> None:
        if not 0 <= index < self.size:
            raise GraphError(f"index {index} is out of range for a TensorArray of size {self.size}")

    def gradient(self, source: str, leading: tuple[int, ...] = ()) -> TensorArray:
        self.grows = False
        if source not in self.gradients:
            dims = None if self.dims is None else (*leading, *self.dims)
            gradient = self.gradients[source] = TensorArray(self.dtype, self.size, dims)
            gradient.accumulates, gradient.is_uniform, gradient.pieces = True, self.is_uniform, self.pieces
            gradient.shapes = {index: (*leading, *shape) for index, shape in self.shapes.items()}
        return self.gradients[source]


def _array(handle: Array, dtype: DType | None = None) -> TensorArray:
    array = unbox(handle, TensorArray)
    require(not array.is_closed, "the TensorArray is closed")
    if dtype is not None and dtype is not array.dtype:
        raise GraphError(f"the TensorArray holds {array.dtype}, not {dtype}")
    return array


@kernel("TensorArray", "TensorArrayV2", "TensorArrayV3")
def new_array(
    size: Array,
    *,
    dtype: DType,
    element_shape: Shape,
    dynamic_size: bool,
    clear_after_read: bool,
    identical_element_shapes: bool = False,
    op: str,
) -> list[Array] | Array:
    array = TensorArray(dtype, scalar(size, "size"), element_shape.dims)
    require(array.size >= 0, f"a TensorArray cannot have size {array.size}")
    array.grows, array.clears, array.is_uniform = dynamic_size, clear_after_read, identical_element_shapes
    return [box(array), np.zeros((), np.float32)] if op.endswith("V3") else box(array)


@kernel("TensorArrayGrad", "TensorArrayGradV2", "TensorArrayGradV3")
def gradient(handle: Array, flow: Array, *, source: str, op: str) -> list[Array] | Array:
    result = box(_array(handle).gradient(source))
    return [result, flow] if op.endswith("V3") else result


@kernel("TensorArrayGradWithShape")
def gradient_with_shape(handle: Array, flow: Array, leading: Array, *, source: str) -> tuple[Array, Array]:
    return box(_array(handle).gradient(source, tuple(vector(leading, "shape_to_prepend")))), flow


@kernel("TensorArraySize", "TensorArraySizeV2", "TensorArraySizeV3")
def size(handle: Array, flow: Array) -> Array:
    return np.array(_array(handle).size, np.int32)


@kernel("TensorArrayClose", "TensorArrayCloseV2", "TensorArrayCloseV3")
def close(handle: Array) -> None:
    array = _array(handle)
    array.is_closed = True
    array.values.clear()


@kernel("TensorArrayWrite", "TensorArrayWriteV2", "TensorArrayWriteV3")
def write(handle: Array, index: Array, value: Array, flow: Array) -> Array:
    _array(handle).write(scalar(index, "index"), value)
    return flow


@kernel("TensorArrayRead", "TensorArrayReadV2", "TensorArrayReadV3")
def read(handle: Array, index: Array, flow: Array, *, dtype: DType) -> Array:
    return _array(handle, dtype).read(scalar(index, "index"))


@kernel("TensorArrayScatter", "TensorArrayScatterV2", "TensorArrayScatterV3")
def scatter(handle: Array, indices: Array, value: Array, flow: Array) -> Array:
    array, positions, rows = _array(handle), vector(indices, "indices"), rows_of(value)
    require(len(rows) == len(positions), f"there are {len(positions)} indices for {len(rows)} rows")
    for position, row in zip(positions, rows, strict=True):
        array.write(position, row)
    return flow


@kernel("TensorArrayUnpack")
def unpack(handle: Array, value: Array, flow: Array) -> Array:
    array, count = _array(handle), len(rows_of(value))
    require(count == array.size or (array.grows and count > array.size), f"the tensor must have {array.size} rows")
    array.note_pieces(count)
    return scatter(handle, np.arange(count), value, flow)


@kernel("TensorArraySplit", "TensorArraySplitV2", "TensorArraySplitV3")
def split(handle: Array, value: Array, lengths: Array, flow: Array) -> Array:
    array, pieces = _array(handle), pieces_of(value, lengths)
    fits = len(pieces) == array.size or (array.grows and len(pieces) > array.size)
    require(fits, f"there are {len(pieces)} lengths for a TensorArray of size {array.size}")
    array.note_pieces(len(pieces))
    for position, piece in enumerate(pieces):
        array.write(position, piece)
    return flow


@kernel("TensorArrayGather", "TensorArrayGatherV2", "TensorArrayGatherV3")
def gather(handle: Array, indices: Array, flow: Array, *, dtype: DType, element_shape: Shape) -> Array:
    array, positions = _array(handle, dtype), vector(indices, "indices")
    array.dims = merged_dims(array.dims, element_shape.dims)
    if not positions:
        return zeros((0, *full_shape(array.dims, "gathering no elements")), dtype.numpy)
    result = stacked(list(map(array.read, positions)))
    merged_dims(element_shape.dims, result.shape[1:])
    return result


@kernel("TensorArrayPack")
def pack(handle: Array, flow: Array, *, dtype: DType, element_shape: Shape) -> Array:
    indices = np.arange(*checked_shape([_array(handle).joined_size()], np.dtype(np.int64)))
    return gather(handle, indices, flow, dtype=dtype, element_shape=element_shape)


@kernel("TensorArrayConcat", "TensorArrayConcatV2", "TensorArrayConcatV3")
def concat(handle: Array, flow: Array, *, dtype: DType, element_shape_except0: Shape) -> tuple[Array, Array]:
    array, tail = _array(handle, dtype), element_shape_except0.dims
    if not (count := array.joined_size()):
        return zeros((0, *full_shape(tail, "concatenating no elements")), dtype.numpy), np.zeros(0, np.int64)
    checked_shape((count,), np.dtype(object))
    result, lengths = concatenated(list(map(array.read, range(count))))
    merged_dims(tail, result.shape[1:])
    return result, lengths


class Stack:
    """`items` is None once it is closed, and `capacity` is negative where there is no bound."""

    def __init__(self, dtype: DType, capacity: int) -> None:
        self.dtype, self.capacity = dtype, capacity
        self.items: list[Array] | None = []

    def open_items(self) -> list[Array]:
        if self.items is None:
            raise GraphError("the stack is closed")
        return self.items


@kernel("Stack", "StackV2")
def new_stack(max_size: Array | None = None, *, elem_type: DType) -> Array:
    return box(Stack(elem_type, -1 if max_size is None else scalar(max_size, "max_size")))


@kernel("StackPush", "StackPushV2")
def push(handle: Array, item: Array, *, T: DType) -> Array:
    stack = unbox(handle, Stack)
    require(T is stack.dtype, "the value does not have the type of the stack")
    require(not 0 <= stack.capacity <= len(stack.open_items()), "the stack is full")
    stack.open_items().append(item)
    return item


@kernel("StackPop", "StackPopV2")
def pop(handle: Array) -> Array:
    items = unbox(handle, Stack).open_items()
    require(items, "the stack is empty")
    return items.pop()


@kernel("StackClose", "StackCloseV2")
def close_stack(handle: Array) -> None:
    unbox(handle, Stack).items = None
