"""Tensor lists, which are values: each op gives a new list and leaves the old one as it was."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from graphdef.interp.budgets import SMALL_BYTES
from graphdef.interp.kernels._common import require, scalar, vector, zeros
from graphdef.interp.kernels._persistent import PersistentList
from graphdef.interp.kernels._state import (
    concatenated,
    full_shape,
    merged_dims,
    pieces_of,
    rows_of,
    stacked,
    sum_of,
    zeros_like,
)
from graphdef.interp.registry import kernel
from graphdef.interp.values import box, unbox
from graphdef.ir.dtypes import Array, DType
from graphdef.ir.errors import GraphError
from graphdef.ir.limits import check_tensor_bytes
from graphdef.ir.shape import Dims, Shape

_POINTER_BYTES = 8
_ARRAY_BYTES = 112


class TensorList:
    """An item that is None has not been set, and reads as zeros. `capacity` is -1 where there is no bound."""

    __slots__ = ("capacity", "dims", "dtype", "items")

    def __init__(self, dtype: DType, dims: Dims | None, items: PersistentList, capacity: int = -1) -> None:
        self.dtype, self.dims, self.items, self.capacity = dtype, dims, items, capacity

    def holding(self, items: PersistentList) -> TensorList:
        return TensorList(self.dtype, self.dims, items, self.capacity)

    def with_item(self, index: int, item: Array) -> TensorList:
        merged_dims(self.dims, item.shape)
        return self.holding(self.items.set(index, item))

    def get(self, index: int) -> Array | None:
        self.check_index(index)
        item: Array | None = self.items.get(index)
        return item

    def check_index(self, index: int) -> None:
        if not 0 <= index < self.items.size:
            raise GraphError(f"index {index} is out of range for a list of {self.items.size} elements")

    def check_room(self, index: int) -> None:
        """Call before a write that may make the list grow."""
        if 0 <= self.capacity <= index:
            raise GraphError(f"the list has room for {self.capacity} elements, and none at index {index}")
        _length(index)

    def pushed(self, item: Array) -> TensorList:
        check_tensor_bytes(self.items.size * min(item.nbytes + _ARRAY_BYTES, SMALL_BYTES))  # Larger ones count as live.
        return self.with_item(self.items.size, item)

    def __add__(self, other: TensorList) -> TensorList:
        require(isinstance(other, TensorList) and self.dtype is other.dtype, "only lists of one type can be added")
        require(self.items.size == other.items.size, "only lists of one length can be added")
        sums = [
            b if a is None else a if b is None else sum_of(a, b) for a, b in zip(self.items, other.items, strict=True)
        ]
        return TensorList(self.dtype, merged_dims(self.dims, other.dims), PersistentList.of(sums))

    def zeros_like(self) -> TensorList:
        items = [None if item is None else zeros_like(item) for item in self.items]
        return TensorList(self.dtype, self.dims, PersistentList.of(items))


def _list(handle: Array, dtype: DType) -> TensorList:
    found = unbox(handle, TensorList)
    if found.dtype is not dtype:
        raise GraphError(f"the list holds {found.dtype}, not {dtype}")
    return found


def _dims(element_shape: Array) -> Dims | None:
    """A shape as these ops take it: the scalar -1 for an unknown rank, or a vector with -1 for an unknown size."""
    if not element_shape.ndim:
        require(element_shape.item() == -1, "the only scalar that is an element shape is -1")
        return None
    sizes = vector(element_shape, "element_shape")
    require(min(sizes, default=0) >= -1, "an element shape has no size below -1")
    return tuple([None if size == -1 else size for size in sizes])


def _length(size: int) -> int:
    require(size >= 0, f"a list cannot have {size} elements")
    check_tensor_bytes(size * _POINTER_BYTES)
    return size


def _agreed_dims(dims: Dims | None, items: Sequence[Array | None] | PersistentList) -> Dims | None:
    """The element shape, completed from the items that are set."""
    if dims is None or None in dims:
        for shape in {item.shape for item in items if item is not None}:
            dims = merged_dims(dims, shape)
    return dims


@kernel("EmptyTensorList")
def empty(element_shape: Array, max_num_elements: Array, *, element_dtype: DType) -> Array:
    capacity = scalar(max_num_elements, "max_num_elements")
    return box(TensorList(element_dtype, _dims(element_shape), PersistentList(), capacity))


@kernel("TensorListReserve")
def reserve(element_shape: Array, num_elements: Array, *, element_dtype: DType) -> Array:
    items = PersistentList(_length(scalar(num_elements, "num_elements")))
    return box(TensorList(element_dtype, _dims(element_shape), items))


@kernel("TensorListFromTensor")
def from_tensor(x: Array, element_shape: Array, *, element_dtype: DType) -> Array:
    rows, dims = rows_of(x), _dims(element_shape)
    merged_dims(dims, x.shape[1:])
    return box(TensorList(element_dtype, dims, PersistentList.of(rows)))


@kernel("TensorListSplit")
def split(x: Array, element_shape: Array, lengths: Array, *, element_dtype: DType) -> Array:
    pieces, dims = pieces_of(x, lengths), _dims(element_shape)
    require(dims != (), "the elements must have rank 1 or more")
    merged_dims(dims and dims[1:], x.shape[1:])
    return box(TensorList(element_dtype, dims, PersistentList.of(pieces)))


@kernel("TensorListScatter", "TensorListScatterV2")
def scatter(
    x: Array, indices: Array, element_shape: Array, num_elements: Array | None = None, *, element_dtype: DType
) -> Array:
    size = -1 if num_elements is None else scalar(num_elements, "num_elements")
    require(size >= -1, "num_elements must be at least -1")
    require(size == -1 or indices.max(initial=-1) < size, f"an index is out of range for a list of {size} elements")
    start = TensorList(element_dtype, _dims(element_shape), PersistentList(_length(max(size, 0))))
    return _scattered(start, x, indices)


@kernel("TensorListScatterIntoExistingList")
def scatter_into(handle: Array, x: Array, indices: Array, *, element_dtype: DType) -> Array:
    return _scattered(_list(handle, element_dtype), x, indices)


def _scattered(target: TensorList, x: Array, indices: Array) -> Array:
    rows, positions, items = rows_of(x), vector(indices, "indices"), target.items
    require(len(rows) == len(positions), f"there are {len(positions)} indices for {len(rows)} rows")
    require(min(positions, default=0) >= 0, "indices must not be negative")
    if positions:
        target.check_room(max(positions))
    for position, row in zip(positions, rows, strict=True):
        items = items.set(position, row)
    return box(target.holding(items))


@kernel("TensorListLength")
def length(handle: Array) -> Array:
    return np.array(unbox(handle, TensorList).items.size, np.int32)


@kernel("TensorListElementShape")
def element_shape(handle: Array, *, shape_type: DType) -> Array:
    dims = unbox(handle, TensorList).dims
    return np.array(-1 if dims is None else [-1 if size is None else size for size in dims], shape_type.numpy)


@kernel("TensorListResize")
def resize(handle: Array, size: Array) -> Array:
    old = unbox(handle, TensorList)
    return box(old.holding(old.items.resized(_length(scalar(size, "size")))))


@kernel("TensorListGetItem")
def get_item(handle: Array, index: Array, element_shape: Array, *, element_dtype: DType) -> Array:
    found = _list(handle, element_dtype)
    item = found.get(index.item())
    if item is not None:
        return item
    dims = _agreed_dims(merged_dims(found.dims, _dims(element_shape)), found.items)
    return zeros(full_shape(dims, "reading an unset element"), element_dtype.numpy)


@kernel("TensorListSetItem")
def set_item(
    handle: Array, index: Array, item: Array, *, element_dtype: DType, resize_if_index_out_of_bounds: bool
) -> Array:
    old, position = _list(handle, element_dtype), index.item()
    if resize_if_index_out_of_bounds:
        old.check_room(position)
    else:
        old.check_index(position)
    return box(old.with_item(position, item))


@kernel("TensorListPushBack")
def push_back(handle: Array, item: Array, *, element_dtype: DType) -> Array:
    old = _list(handle, element_dtype)
    old.check_room(old.items.size)
    return box(old.pushed(item))


@kernel("TensorListPushBackBatch")
def push_back_batch(handles: Array, x: Array, *, element_dtype: DType) -> Array:
    rows = rows_of(x)
    require(handles.shape == (len(rows),), "there must be a vector of lists, one for each row")
    lists = np.empty(len(rows), object)
    lists[:] = [_list(handle, element_dtype).pushed(row) for handle, row in zip(rows_of(handles), rows, strict=True)]
    return lists


@kernel("TensorListPopBack")
def pop_back(handle: Array, element_shape: Array, *, element_dtype: DType) -> tuple[Array, Array]:
    old = _list(handle, element_dtype)
    require(old.items.size, "the list is empty")
    item = old.get(old.items.size - 1)
    if item is None:
        shape = full_shape(merged_dims(old.dims, _dims(element_shape)), "popping an unset element")
        item = zeros(shape, element_dtype.numpy)
    return box(old.holding(old.items.resized(old.items.size - 1))), item


@kernel("TensorListStack")
def stack(handle: Array, element_shape: Array, *, element_dtype: DType, num_elements: int) -> Array:
    found = _list(handle, element_dtype)
    require(num_elements in (-1, found.items.size), f"the list has {found.items.size} elements, not {num_elements}")
    return _stack(found, list(found.items), element_shape)


@kernel("TensorListGather")
def gather(handle: Array, indices: Array, element_shape: Array, *, element_dtype: DType) -> Array:
    found = _list(handle, element_dtype)
    return _stack(found, list(map(found.get, indices.ravel().tolist())), element_shape)


def _stack(source: TensorList, items: list[Array | None], element_shape: Array) -> Array:
    dims = _agreed_dims(merged_dims(source.dims, _dims(element_shape)), items)
    shape, dtype = full_shape(dims, "stacking no elements, or only unset ones,"), source.dtype.numpy
    if all(item is None for item in items):
        return zeros((len(items), *shape), dtype)
    blank = zeros(shape, dtype)
    result = stacked([blank if item is None else item for item in items])
    merged_dims(shape, result.shape[1:])
    return result


@kernel("TensorListConcat")
def concat(handle: Array, *, element_dtype: DType, element_shape: Shape) -> tuple[Array, Array]:
    given = element_shape.dims
    return _concat(_list(handle, element_dtype), given and (None, *given[1:]), [])


@kernel("TensorListConcatV2")
def concat_v2(handle: Array, element_shape: Array, leading_dims: Array, *, element_dtype: DType) -> tuple[Array, Array]:
    source = _list(handle, element_dtype)
    return _concat(source, merged_dims(source.dims, _dims(element_shape)), leading_dims.ravel().tolist())


def _concat(source: TensorList, given: Dims | None, leading: list[int]) -> tuple[Array, Array]:
    tail, first, dtype = given and given[1:], given[0] if given else None, source.dtype.numpy
    shapes = {item.shape for item in source.items if item is not None}
    require(given != () and () not in shapes, "elements of rank 0 cannot be concatenated")
    # TensorFlow learns from the elements that are set only if the list does not know their shape.
    if source.dims is None or None in source.dims:
        lengths = {shape[0] for shape in shapes}
        require(first is None or lengths <= {first}, f"every element must have {first} rows")
        first = lengths.pop() if len(lengths) == 1 else first
        for shape in shapes:
            tail = merged_dims(tail, shape[1:])
    rest = full_shape(tail, "concatenating this list")
    for shape in shapes:
        merged_dims(rest, shape[1:])
    if not source.items.size:
        return zeros((0, *rest), dtype), np.zeros(0, np.int64)

    def unset(index: int) -> Array:
        require(first is not None or index < len(leading), f"element {index} is unset, and its length is unknown")
        return np.broadcast_to(zeros((), dtype), (leading[index] if index < len(leading) else first or 0, *rest))

    return concatenated([unset(index) if item is None else item for index, item in enumerate(source.items)])


@kernel("TensorListConcatLists")
def concat_lists(firsts: Array, seconds: Array, *, element_dtype: DType) -> Array:
    require(firsts.shape == seconds.shape, "the two tensors of lists must have one shape")
    joined = np.empty(firsts.shape, object)
    for index in np.ndindex(firsts.shape):
        first, second = (_list(lists[(*index, ...)], element_dtype) for lists in (firsts, seconds))
        require(first.dims == second.dims, "the lists must have one element shape")
        joined[index] = first.holding(PersistentList.of([*first.items, *second.items]))
    return joined
