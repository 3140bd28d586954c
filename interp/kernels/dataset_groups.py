"""tf.data ops that regroup elements by key or by size, or choose among datasets."""

import itertools
from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from graphdef.interp.dataset import INFINITE, UNKNOWN, Dataset, Element
from graphdef.interp.kernels._common import require, scalar, vector, zeros
from graphdef.interp.kernels._state import concatenated
from graphdef.interp.kernels.dataset_functions import closure
from graphdef.interp.program import Context
from graphdef.interp.registry import kernel
from graphdef.interp.values import box, unbox
from graphdef.ir.attributes import FunctionRef
from graphdef.ir.dtypes import Array, DType
from graphdef.ir.shape import Shape


def _lone_integer(results: Element, what: str) -> int:
    require(
        [(x.dtype, x.shape) for x in results] == [(np.dtype(np.int64), ())], f"{what} must be one scalar of type int64"
    )
    return int(results[0])


@kernel("GroupByWindowDataset", "ExperimentalGroupByWindowDataset")
def group_by_window(
    handle: Array,
    *captured: list[Array],
    key_func: FunctionRef,
    reduce_func: FunctionRef,
    window_size_func: FunctionRef,
    context: Context,
) -> Dataset:
    source = unbox(handle, Dataset)
    key_of, reduce, size_of = map(closure, (key_func, reduce_func, window_size_func), captured, [context] * 3)

    def reduced(key: int, window: list[Element]) -> Dataset:
        results = reduce([np.array(key, np.int64), box(Dataset(context, lambda: window, len(window)))])
        require(len(results) == 1, "reduce_func must give one dataset")
        return unbox(results[0], Dataset)

    def elements() -> Iterator[Element]:
        windows: dict[int, list[Element]] = defaultdict(list)
        sizes: dict[int, int] = {}
        for element in source:
            key = _lone_integer(key_of(element), "a key")
            if key not in sizes:
                sizes[key] = _lone_integer(size_of([np.array(key, np.int64)]), "a window's size")
                require(sizes[key] > 0, "a window's size must be positive")
            windows[key].append(element)
            if len(windows[key]) == sizes[key]:
                yield from reduced(key, windows.pop(key))
        for key in sorted(windows):
            yield from reduced(key, windows[key])

    return Dataset(context, elements, INFINITE if source.cardinality == INFINITE else UNKNOWN)


@kernel("GroupByReducerDataset", "ExperimentalGroupByReducerDataset")
def group_by_reducer(
    handle: Array,
    *captured: list[Array],
    key_func: FunctionRef,
    init_func: FunctionRef,
    reduce_func: FunctionRef,
    finalize_func: FunctionRef,
    context: Context,
) -> Dataset:
    source, functions = unbox(handle, Dataset), (key_func, init_func, reduce_func, finalize_func)
    key_of, start, reduce, finish = map(closure, functions, captured, [context] * 4)

    def elements() -> Iterator[Element]:
        states: dict[int, Element] = {}
        for element in source:
            key = _lone_integer(key_of(element), "a key")
            state = states[key] if key in states else start([np.array(key, np.int64)])
            states[key] = reduce([*state, *element])
        yield from (finish(states[key]) for key in sorted(states))

    return Dataset(context, elements)


@kernel("DirectedInterleaveDataset", "ExperimentalDirectedInterleaveDataset")
def choose(selector: Array, handles: list[Array], *, stop_on_empty_dataset: bool = False, context: Context) -> Dataset:
    choices, sources = unbox(selector, Dataset), [unbox(handle, Dataset) for handle in handles]

    def elements() -> Iterator[Element]:
        running = dict(enumerate(map(iter, sources)))
        for choice in choices:
            index = _lone_integer(choice, "a choice")
            require(0 <= index < len(sources), f"the choice {index} is not in [0, {len(sources)})")
            element = next(running[index], None) if index in running else None
            if element is not None:
                yield element
                continue
            running.pop(index, None)
            if stop_on_empty_dataset or not running:
                return

    return Dataset(context, elements)


@kernel("RebatchDatasetV2")
def rebatch(
    handle: Array,
    batch_sizes: Array,
    drop_remainder: Array,
    *,
    output_shapes: tuple[Shape, ...],
    output_types: tuple[DType, ...],
    context: Context,
) -> Dataset:
    source, drops = unbox(handle, Dataset), scalar(drop_remainder, "drop_remainder")
    sizes = vector(np.atleast_1d(batch_sizes), "batch_sizes")
    require(sizes and min(sizes) >= 0 and max(sizes), "the batch sizes must not be negative, nor all 0")

    def elements() -> Iterator[Element]:
        batches, held = iter(source), list[Array]()
        for size in itertools.cycle(sizes):
            has_ended = False
            while not has_ended and (len(held[0]) if held else 0) < size:
                batch = next(batches, None)
                has_ended = batch is None
                held = held if batch is None else _joined(held, batch)
            if has_ended and (drops or not held or not len(held[0])):
                return
            yield [x[:size] for x in held] if size else list(map(_no_rows, output_shapes, output_types))
            held = [x[size:] for x in held if len(x) > size]
            if has_ended:
                return

    return Dataset(context, elements)


def _joined(held: list[Array], batch: Element) -> list[Array]:
    require(len({x.shape[:1] for x in batch}) == 1 and batch[0].ndim, "the components must share axis 0")
    return [concatenated(pair)[0] for pair in zip(held, batch, strict=True)] if held else list(batch)


def _no_rows(shape: Shape, dtype: DType) -> Array:
    return zeros((0, *(size or 0 for size in (shape.dims or ())[1:])), dtype.numpy)


@kernel("RebatchDataset", "ExperimentalRebatchDataset")
def split_batches(handle: Array, num_replicas: Array, *, context: Context) -> Dataset:
    source, parts = unbox(handle, Dataset), scalar(num_replicas, "num_replicas")
    require(parts > 0, "num_replicas must be positive")

    def split(batch: Element) -> Iterator[Element]:
        require(all(x.ndim for x in batch), "every component must have rank 1 or more")
        sizes = [-(-len(x) // parts) for x in batch]
        return ([x[part * size :][:size] for x, size in zip(batch, sizes, strict=True)] for part in range(parts))

    return Dataset(context, lambda: itertools.chain.from_iterable(map(split, source)))
