"""tf.data ops that regroup elements by key or by size, or choose among datasets."""

import itertools
from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from graphdef.interp.dataset import Dataset, Element
from graphdef.interp.kernels._common import require, scalar, vector
from graphdef.interp.kernels._state import concatenated
from graphdef.interp.kernels.dataset_functions import closure
from graphdef.interp.program import Context
from graphdef.interp.registry import kernel
from graphdef.interp.values import box, unbox
from graphdef.ir.attributes import FunctionRef
from graphdef.ir.dtypes import Array


def _lone_integer(results: Element, what: str) -> int:
    require(
        [(x.dtype, x.shape) for x in results] == [(np.dtype(np.int64), ())], f"{what} must be one scalar of type int64"
    )
    return int(results[0])


@kernel("GroupByWindowDataset")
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

    return Dataset(context, elements)


@kernel("DirectedInterleaveDataset")
def choose(selector: Array, handles: list[Array], *, stop_on_empty_dataset: bool, context: Context) -> Dataset:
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
def rebatch(handle: Array, batch_sizes: Array, drop_remainder: Array, *, context: Context) -> Dataset:
    source, drops = unbox(handle, Dataset), scalar(drop_remainder, "drop_remainder")
    sizes = vector(np.atleast_1d(batch_sizes), "batch_sizes")
    require(sizes and min(sizes) > 0, "the batch sizes must be positive")

    def elements() -> Iterator[Element]:
        wanted, held = itertools.cycle(sizes), list[Array]()
        size = next(wanted)
        for batch in source:
            require(len({x.shape[:1] for x in batch}) == 1 and batch[0].ndim, "the components must share axis 0")
            held = [concatenated(pair)[0] for pair in zip(held, batch, strict=True)] if held else list(batch)
            while held and len(held[0]) >= size:
                yield [x[:size] for x in held]
                held = [x[size:] for x in held if len(x) > size]
                size = next(wanted)
        if held and len(held[0]) and not drops:
            yield held

    return Dataset(context, elements)
