"""Queues. No other thread fills or drains one, so an op that would have to wait is an error."""

from collections import deque
from collections.abc import Sequence

import attrs
import numpy as np

from graphdef.interp.dataset import Element
from graphdef.interp.kernels._common import require, scalar, zeros
from graphdef.interp.kernels._state import rows_of
from graphdef.interp.kernels.dataset_batches import padded_stack
from graphdef.interp.program import Context
from graphdef.interp.registry import kernel
from graphdef.interp.values import box, detached, unbox
from graphdef.ir.dtypes import Array, DType
from graphdef.ir.shape import Shape, dims_compatible


@attrs.define(eq=False)
class Queue:
    """With `random` it shuffles, and holds back `reserve` elements for as long as it is open."""

    dtypes: tuple[DType, ...]
    shapes: tuple[Shape, ...]
    capacity: int
    reserve: int
    random: np.random.Generator | None
    elements: deque[Element] = attrs.Factory(deque)
    is_closed: bool = False
    is_by_priority: bool = False  # The first component is then an int64, and the lowest comes out first.

    def put(self, elements: Sequence[Element]) -> None:
        require(not self.is_closed, "the queue is closed")
        for element in elements:
            for x, shape in zip(element, self.shapes, strict=False):
                require(dims_compatible(shape.dims, x.shape), f"a component must have shape {shape}")
        require(not 0 <= self.capacity < len(self.elements) + len(elements), "the queue is full, and nothing drains it")
        self.elements += elements
        if self.is_by_priority:
            self.elements = deque(sorted(self.elements, key=lambda element: int(element[0])))

    def take(self, count: int) -> list[Element]:
        if self.is_closed:
            require(count <= len(self.elements), f"the queue is closed, and has fewer than {count} elements")
        elif count:
            is_ready = count + self.reserve <= len(self.elements)
            require(is_ready, "the queue has too few elements, and nothing fills it. Run its enqueue op first.")
        return [self._take_one() for _ in range(count)]

    def _take_one(self) -> Element:
        if self.random is not None:
            chosen, elements = int(self.random.integers(len(self.elements))), self.elements
            elements[0], elements[chosen] = elements[chosen], elements[0]
        return self.elements.popleft()


@kernel("FIFOQueue", "FIFOQueueV2", "PaddingFIFOQueue", "PaddingFIFOQueueV2")
@kernel("RandomShuffleQueue", "RandomShuffleQueueV2", "PriorityQueue", "PriorityQueueV2")
def new_queue(
    *,
    component_types: tuple[DType, ...],
    shapes: tuple[Shape, ...],
    capacity: int,
    container: str,
    shared_name: str,
    min_after_dequeue: int = 0,
    seed: int = 0,
    seed2: int = 0,
    op: str,
    context: Context,
) -> Array:
    pads, ranks = op.startswith("Padding"), op.startswith("Priority")
    if ranks:
        component_types, shapes = (DType.int64, *component_types), shapes and (Shape(()), *shapes)
    require(len(shapes) == len(component_types) or not (shapes or pads), "each component must have a shape")
    require(all(s.dims is not None and (pads or None not in s.dims) for s in shapes), "the shapes must be known")

    def make() -> Queue:
        random = context.random(seed, seed2) if op.startswith("Random") else None
        return Queue(component_types, shapes, capacity, max(min_after_dequeue, 0), random, is_by_priority=ranks)

    return box(context.shared("queue", container, shared_name, make))


def _queue(handle: Array, dtypes: tuple[DType, ...]) -> Queue:
    queue = unbox(handle, Queue)
    require(queue.dtypes == dtypes, f"the queue holds ({', '.join(map(str, queue.dtypes[:12]))})")
    return queue


@kernel("QueueEnqueue", "QueueEnqueueV2")
def enqueue(handle: Array, components: list[Array], *, Tcomponents: tuple[DType, ...]) -> None:
    _queue(handle, Tcomponents).put([list(map(detached, components))])


@kernel("QueueEnqueueMany", "QueueEnqueueManyV2")
def enqueue_many(handle: Array, components: list[Array], *, Tcomponents: tuple[DType, ...]) -> None:
    columns = [rows_of(detached(x)) for x in components]
    require(len(set(map(len, columns))) == 1, "the components must have the same size on axis 0")
    _queue(handle, Tcomponents).put(list(zip(*columns, strict=True)))


@kernel("QueueDequeue", "QueueDequeueV2")
def dequeue(handle: Array, *, component_types: tuple[DType, ...]) -> list[Array]:
    return list(_queue(handle, component_types).take(1)[0])


@kernel("QueueDequeueMany", "QueueDequeueManyV2", "QueueDequeueUpTo", "QueueDequeueUpToV2")
def dequeue_many(handle: Array, n: Array, *, component_types: tuple[DType, ...], op: str) -> list[Array]:
    queue, count = _queue(handle, component_types), scalar(n, "n")
    require(count >= 0, "n must not be negative")
    require(queue.shapes, "the queue must declare the shapes of its components")
    if "UpTo" in op and queue.is_closed and queue.elements:
        count = min(count, len(queue.elements))
    elements = queue.take(count)
    return [
        _batch([element[index] for element in elements], shape, dtype)
        for index, (shape, dtype) in enumerate(zip(queue.shapes, queue.dtypes, strict=True))
    ]


def _batch(column: Sequence[Array], shape: Shape, dtype: DType) -> Array:
    dims = shape.dims or ()
    if not column:
        return zeros((0, *(size or 0 for size in dims)), dtype.numpy)
    return padded_stack(column, [-1 if size is None else size for size in dims], zeros((), dtype.numpy))


@kernel("QueueClose", "QueueCloseV2")
def close(handle: Array) -> None:
    unbox(handle, Queue).is_closed = True


@kernel("QueueIsClosed", "QueueIsClosedV2")
def is_closed(handle: Array) -> Array:
    return np.array(unbox(handle, Queue).is_closed)


@kernel("QueueSize", "QueueSizeV2")
def size(handle: Array) -> Array:
    return np.array(len(unbox(handle, Queue).elements), np.int32)
