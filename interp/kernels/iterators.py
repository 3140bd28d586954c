"""Ops that take elements out of a dataset."""

import itertools
import threading
from collections.abc import Iterator
from typing import Any

import numpy as np

from graphdef.interp.dataset import Dataset, Element, attempts, succeeded
from graphdef.interp.kernels._common import require, scalar
from graphdef.interp.kernels.optionals import Optional
from graphdef.interp.program import Context
from graphdef.interp.registry import kernel
from graphdef.interp.state import ANONYMOUS
from graphdef.interp.values import box, unbox
from graphdef.ir.attributes import FunctionRef
from graphdef.ir.dtypes import Array
from graphdef.ir.errors import GraphError
from graphdef.ir.shape import Shape, dims_compatible


class Cursor:
    """An iterator resource: a place in a dataset."""

    def __init__(self) -> None:
        self._elements: Iterator[Element] | None = None
        self._absence = "it is not initialised. Name its initialiser in `init`."
        self._lock = threading.RLock()

    def __reduce__(self) -> tuple[Any, ...]:
        if self._elements is not None:
            raise GraphError("an iterator that has been started cannot be pickled. Pickle before the first run.")
        return Cursor, ()

    def start(self, dataset: Dataset) -> None:
        self._elements = iter(dataset)

    def advance(self) -> Element | None:
        with self._lock:
            if self._elements is None:
                raise GraphError(f"the iterator cannot be read: {self._absence}")
            return next(self._elements, None)

    def remaining(self) -> Iterator[Element]:
        """The elements to come, without moving on."""
        with self._lock:
            if self._elements is None:
                return iter(())
            self._elements, ahead = itertools.tee(self._elements)
            return ahead

    def destroy(self) -> None:
        self._elements, self._absence = None, "it has been deleted"


@kernel("Iterator", "IteratorV2")
def iterator(*, shared_name: str, container: str, context: Context) -> Cursor:
    if shared_name == ANONYMOUS:
        return Cursor()
    return context.shared("iterator", container, shared_name, Cursor)


@kernel("AnonymousIterator", "AnonymousIteratorV2", "AnonymousIteratorV3")
def anonymous_iterator(*, op: str) -> list[Array]:
    return [box(Cursor()), box(object())] if op == "AnonymousIteratorV2" else [box(Cursor())]


@kernel("OneShotIterator")
def one_shot_iterator(*, dataset_factory: FunctionRef, context: Context) -> Cursor:
    def started() -> Cursor:
        results, cursor = context.function(dataset_factory)([]), Cursor()
        require(len(results) == 1, "the function must give one dataset")
        cursor.start(unbox(results[0], Dataset))
        return cursor

    return context.private("iterator", started)


@kernel("MakeIterator")
def make_iterator(dataset: Array, handle: Array) -> None:
    unbox(handle, Cursor).start(unbox(dataset, Dataset))


@kernel("DeleteIterator")
def delete_iterator(handle: Array, deleter: Array) -> None:
    unbox(handle, Cursor).destroy()


@kernel("IteratorToStringHandle")
def to_string_handle(handle: Array, *, context: Context) -> Array:
    cursor, names = unbox(handle, Cursor), _string_handles(context)
    return box(names.setdefault(cursor, b"iterator %d" % len(names)))


@kernel("IteratorFromStringHandle", "IteratorFromStringHandleV2")
def from_string_handle(name: Array, *, context: Context) -> Cursor:
    for cursor, known in _string_handles(context).items():
        if known == scalar(name, "the handle"):
            return cursor
    raise GraphError("this is not the handle of an iterator of this Interpreter")


def _string_handles(context: Context) -> dict[Cursor, bytes]:
    return context.state.keep("string handles", dict)


@kernel("IteratorGetNext", "IteratorGetNextSync")
def get_next(handle: Array, *, output_shapes: tuple[Shape, ...]) -> list[Array]:
    element = unbox(handle, Cursor).advance()
    if element is None:
        raise GraphError("end of sequence")
    return _checked(element, output_shapes)


@kernel("IteratorGetNextAsOptional")
def get_next_as_optional(handle: Array, *, output_shapes: tuple[Shape, ...]) -> Optional:
    element = unbox(handle, Cursor).advance()
    return Optional(None if element is None else _checked(element, output_shapes))


@kernel("DatasetToSingleElement")
def single_element(handle: Array, *, output_shapes: tuple[Shape, ...]) -> list[Array]:
    elements = list(itertools.islice(unbox(handle, Dataset), 2))
    require(len(elements) == 1, f"the dataset has {'more than one element' if elements else 'no element'}")
    return _checked(elements[0], output_shapes)


@kernel("GetElementAtIndex")
def element_at(handle: Array, index: Array) -> list[Array]:
    source, wanted = unbox(handle, Dataset), scalar(index, "index")
    require(source.cardinality >= 0, "the dataset must have a known and finite number of elements")
    require(0 <= wanted < source.cardinality, f"index {wanted} is not in [0, {source.cardinality})")
    for attempt in itertools.islice(attempts(source), wanted, None):
        return list(succeeded(attempt))
    raise GraphError(f"the dataset has ended before index {wanted}")


@kernel("ReduceDataset")
def reduce(
    handle: Array,
    state: list[Array],
    captured: list[Array],
    *,
    f: FunctionRef,
    output_shapes: tuple[Shape, ...],
    context: Context,
) -> list[Array]:
    function = context.function(f)
    for count, element in enumerate(unbox(handle, Dataset), 1):
        context.count_iteration(count)
        state = function([*state, *element, *captured])
    return _checked(state, output_shapes)


def _checked(element: Element, shapes: tuple[Shape, ...]) -> list[Array]:
    for x, shape in zip(element, shapes, strict=False):
        if x.dtype == object and not x.ndim and not isinstance(x.item(), bytes):
            continue  # The shape given for a nested dataset is that of its elements.
        require(dims_compatible(x.shape, shape.dims), f"an element has shape {list(x.shape)}, not {shape}")
    return list(element)


@kernel("DatasetCardinality", "ExperimentalDatasetCardinality")
def cardinality(handle: Array) -> Array:
    return np.array(unbox(handle, Dataset).cardinality, np.int64)
