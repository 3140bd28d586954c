"""Tensor lists, which are values: each op gives the facts of a new one."""

from attrs import evolve

from graphdef.ir.dtypes import DType
from graphdef.ir.shape import Dims, Shape
from graphdef.passes.shapes.contents import NOTHING_WRITTEN, ElementShape, ListContent, Written
from graphdef.passes.shapes.facts import Fact
from graphdef.passes.shapes.registry import shape_rule
from graphdef.passes.shapes.shape_rules._common import (
    Result,
    after,
    concatenated,
    declared,
    first_size,
    integers,
    length_of,
    lone_int,
    lone_size,
    shape_like,
)
from graphdef.passes.shapes.sizes import (
    Size,
    Sizes,
    add,
    compatible,
    join,
    merge,
    merge_size,
    multiply,
    product,
    static,
    subtract,
)

_OPEN = -1


def _list_of(handle: Fact) -> ListContent:
    return handle.content if isinstance(handle.content, ListContent) else ListContent()


def _handle(content: ListContent) -> Fact:
    return Fact(DType.variant, (), content=content)


def _element_shape(shape: Fact) -> ElementShape:
    return ElementShape(is_open=True) if shape.rank == 0 else ElementShape(static(shape.items))


def _count(size: Size) -> int | None:
    return size if isinstance(size, int) and size >= 0 else None


def _is_open(shape: ElementShape, axis: int) -> bool:
    return shape.is_open or (shape.dims is not None and shape.dims[axis] == _OPEN)


def _stacked_dims(held: ListContent, given: ElementShape) -> Dims | None:
    """The shape of an element that is stacked, or that is unset and read as zeros.

    The list's own `element_shape` and the reading op's come first. What both leave open is taken from the elements.
    """
    fixed = static(
        merge(declared(held.declared.dims), declared(given.dims), "the element shapes of the list and the op")
    )
    written = held.written.dims
    if written is None or not compatible(fixed, written):
        return fixed
    if held.is_full and held.length:
        return static(merge(fixed, written))
    if fixed is None:
        return written if held.declared.is_open and given.is_open else None
    is_open = [_is_open(held.declared, axis) and _is_open(given, axis) for axis in range(len(fixed))]
    return tuple([written[axis] if is_open[axis] else size for axis, size in enumerate(fixed)])


def _item_dims(held: ListContent, shape: Fact) -> Dims | None:
    """The shape of one element. The op's `element_shape` only counts if the element is unset."""
    own, given = declared(held.declared.dims), _element_shape(shape)
    stored = own if held.written.is_empty else held.written.dims
    if held.is_full or not compatible(own, declared(given.dims)):
        return stored
    zeros = _stacked_dims(held, given)
    return zeros if held.written.is_empty else static(join(zeros, stored))


def _with_item(held: ListContent, item: Sizes | None) -> ListContent:
    dims = merge(declared(held.declared.dims), item, "the shapes of the list's elements and of the new one")
    return evolve(held, written=held.written.join(Written(static(dims))))


@shape_rule("EmptyTensorList")
def empty_list(shape: Fact, most: Fact) -> Result:
    return _handle(ListContent(_element_shape(shape), NOTHING_WRITTEN, 0, is_full=True))


@shape_rule("TensorListReserve")
def reserve(shape: Fact, length: Fact) -> Result:
    return _handle(ListContent(_element_shape(shape), NOTHING_WRITTEN, _count(lone_size(length))))


@shape_rule("TensorListFromTensor")
def from_tensor(x: Fact, shape: Fact) -> Result:
    empty = ListContent(_element_shape(shape), NOTHING_WRITTEN, _count(first_size(x)), is_full=True)
    return _handle(_with_item(empty, after(x, 1)))


@shape_rule("TensorListScatter", "TensorListScatterV2")
def scatter(x: Fact, indices: Fact, shape: Fact, length: Fact | None = None) -> Result:
    least = -1 if length is None else lone_int(length)
    empty = ListContent(_element_shape(shape), NOTHING_WRITTEN, None if least is None else max(least, 0))
    return scatter_into(_handle(empty), x, indices)


@shape_rule("TensorListScatterIntoExistingList")
def scatter_into(handle: Fact, x: Fact, indices: Fact) -> Result:
    held, places = _list_of(handle), integers(indices)
    length = None if places is None or held.length is None else max(held.length, max(places, default=-1) + 1)
    # Nothing holds these rows to the list's element shape.
    return _handle(evolve(held, written=held.written.join(Written(static(after(x, 1)))), length=length, is_full=False))


@shape_rule("TensorListSplit")
def split(x: Fact, shape: Fact, lengths: Fact) -> Result:
    sizes = set(lengths.items or [None])
    written = Written(static(concatenated((sizes.pop() if len(sizes) == 1 else None,), after(x, 1))))
    return _handle(ListContent(_element_shape(shape), written, _count(length_of(lengths, "lengths")), is_full=True))


@shape_rule("TensorListPushBack")
def push_back(handle: Fact, item: Fact) -> Result:
    held = _list_of(handle)
    return _handle(evolve(_with_item(held, item.sizes), length=_count(add(held.length, 1))))


@shape_rule("TensorListSetItem")
def set_item(handle: Fact, index: Fact, item: Fact, *, resize_if_index_out_of_bounds: bool) -> Result:
    held = _with_item(_list_of(handle), item.sizes)
    if not resize_if_index_out_of_bounds:
        return _handle(held)
    place = lone_int(index)
    length = None if place is None or held.length is None else max(held.length, place + 1)
    return _handle(evolve(held, length=length, is_full=False))


@shape_rule("TensorListResize")
def resize(handle: Fact, size: Fact) -> Result:
    return _handle(evolve(_list_of(handle), length=_count(lone_size(size)), is_full=False))


@shape_rule("TensorListPopBack")
def pop_back(handle: Fact, shape: Fact) -> list[Result]:
    held = _list_of(handle)
    return [_handle(evolve(held, length=_count(subtract(held.length, 1)))), _item_dims(held, shape)]


@shape_rule("TensorListGetItem")
def get_item(handle: Fact, index: Fact, shape: Fact) -> Result:
    return _item_dims(_list_of(handle), shape)


@shape_rule("TensorListStack")
def stack(handle: Fact, shape: Fact, *, num_elements: int) -> Result:
    held = _list_of(handle)
    if num_elements >= 0:
        merge_size(held.length, num_elements, "the list's length and num_elements")
        held = evolve(held, length=num_elements)
    return concatenated((held.length,), _stacked_dims(held, _element_shape(shape)))


@shape_rule("TensorListGather")
def gather(handle: Fact, indices: Fact, shape: Fact) -> Result:
    count = product(indices.sizes)
    return concatenated((count,), _stacked_dims(evolve(_list_of(handle), length=_count(count)), _element_shape(shape)))


def _concatenation(held: ListContent, given: ElementShape) -> list[Result]:
    def rest(dims: Dims | None, first: int | None) -> Dims | None:
        return (first, *dims[1:]) if dims else None

    rows = evolve(
        held,
        declared=evolve(held.declared, dims=rest(held.declared.dims, _OPEN)),
        written=evolve(held.written, dims=rest(held.written.dims, None)),
    )
    dims = _stacked_dims(rows, evolve(given, dims=rest(given.dims, _OPEN)))
    count = multiply(held.length, held.written.dims[0]) if held.is_full and held.written.dims else None
    return [rest(dims, _count(count)), (held.length,)]


@shape_rule("TensorListConcat")
def concat(handle: Fact, *, element_shape: Shape) -> list[Result]:
    dims = element_shape.dims
    given = ElementShape(dims and tuple([_OPEN if size is None else size for size in dims]), is_open=dims is None)
    return _concatenation(_list_of(handle), given)


@shape_rule("TensorListConcatV2")
def concat_v2(handle: Fact, shape: Fact, leading_dims: Fact) -> list[Result]:
    return _concatenation(_list_of(handle), _element_shape(shape))


@shape_rule("TensorListLength")
def length(handle: Fact) -> Result:
    return Fact.of_items([_list_of(handle).length], DType.int32, scalar=True)


@shape_rule("TensorListElementShape")
def element_shape(handle: Fact, *, shape_type: DType) -> Result:
    own = _list_of(handle).declared
    if own.is_open:
        return Fact.of_items([_OPEN], shape_type, scalar=True)
    return None if own.dims is None else Fact.of_items(own.dims, shape_type)


@shape_rule("TensorListPushBackBatch")
def push_back_batch(handles: Fact, rows: Fact) -> Result:
    return shape_like(handles)


@shape_rule("TensorListConcatLists")
def concat_lists(first: Fact, second: Fact) -> Result:
    a, b = first.content, second.content
    if isinstance(a, ListContent) and isinstance(b, ListContent):
        return _handle(evolve(a.join(b), length=_count(add(a.length, b.length))))
    return shape_like(first)
