"""tf.data ops that group elements."""

import functools
import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from graphdef.interp.dataset import Dataset, Element, SliceDataset, attempts, succeeded
from graphdef.interp.kernels._common import checked_shape, require, scalar, vector
from graphdef.interp.kernels._state import stacked
from graphdef.interp.kernels.serializing import SparsePart
from graphdef.interp.program import Context
from graphdef.interp.registry import kernel
from graphdef.interp.values import box, detached, unbox
from graphdef.ir.dtypes import Array


def _batched(
    handle: Array,
    batch_size: Array,
    drop_remainder: Array | None,
    join: Callable[[int, Sequence[Array]], Array] | None,
    context: Context,
) -> Dataset:
    """`join` makes one component of a batch, given its position and its values. Without it, they are stacked."""
    source, size = unbox(handle, Dataset), scalar(batch_size, "batch_size")
    require(size > 0, "batch_size must be positive")
    least = size if drop_remainder is not None and scalar(drop_remainder, "drop_remainder") else 1

    def next_batch(rest: Iterator[Element]) -> Element | None:
        if len(group := list(itertools.islice(rest, size))) < least:
            return None
        columns = enumerate(zip(*group, strict=True))
        return [stacked(column) if join is None else join(place, column) for place, column in columns]

    def elements() -> Iterator[Element]:
        if join is None and isinstance(source, SliceDataset):
            starts = range(0, source.cardinality - least + 1, size)
            return ([x[start : start + size] for x in source.components] for start in starts)
        return iter(functools.partial(next_batch, iter(source)), None)

    count = source.cardinality
    return Dataset(context, elements, count if count < 0 else (count + size - least) // size)


@kernel("BatchDataset", "BatchDatasetV2")
def batch(handle: Array, batch_size: Array, drop_remainder: Array | None = None, *, context: Context) -> Dataset:
    return _batched(handle, batch_size, drop_remainder, None, context)


@kernel("ParallelBatchDataset")
def parallel_batch(
    handle: Array, batch_size: Array, calls: Array, drop_remainder: Array, *, context: Context
) -> Dataset:
    return batch(handle, batch_size, drop_remainder, context=context)


@kernel("PaddedBatchDataset", "PaddedBatchDatasetV2")
def padded_batch(
    handle: Array,
    batch_size: Array,
    padded_shapes: list[Array],
    padding_values: list[Array],
    drop_remainder: Array | None = None,
    *,
    context: Context,
) -> Dataset:
    require(len(padded_shapes) == len(padding_values), "there must be one shape and one value for each component")
    require(not any(value.ndim for value in padding_values), "padding values must be scalars")
    shapes, values = [vector(shape, "a padded shape") for shape in padded_shapes], list(map(detached, padding_values))
    return _batched(
        handle, batch_size, drop_remainder, lambda i, column: padded_stack(column, shapes[i], values[i]), context
    )


def padded_stack(column: Sequence[Array], wanted: list[int], padding: Array) -> Array:
    require(all(x.ndim == len(wanted) for x in column), f"every element must have rank {len(wanted)}")
    require(column[0].dtype == padding.dtype, "the padding value does not have the type of the elements")
    largest = [max(sizes) for sizes in zip(*(x.shape for x in column), strict=True)]
    shape = [most if size == -1 else size for size, most in zip(wanted, largest, strict=True)]
    require(all(map(int.__ge__, shape, largest)), f"elements as large as {largest} cannot be padded to {wanted}")
    result = np.full(checked_shape((len(column), *shape), padding.dtype), padding, padding.dtype)
    for index, x in enumerate(column):
        corner: tuple[Any, ...] = (index, *map(slice, x.shape), ...)
        result[corner] = x
    return result


@kernel("DenseToSparseBatchDataset", "ExperimentalDenseToSparseBatchDataset")
def sparse_batch(handle: Array, batch_size: Array, row_shape: Array, *, context: Context) -> Dataset:
    wanted = vector(row_shape, "row_shape")
    require(min(wanted, default=0) >= -1, "row_shape has no size below -1")

    def join(place: int, column: Sequence[Array]) -> Array:
        require(not place, "elements must have one component")
        is_given = padded_stack([np.ones(x.shape, bool) for x in column], wanted, np.array(False))
        parts = np.argwhere(is_given), np.concatenate([x.ravel() for x in column]), np.array(is_given.shape, np.int64)
        return np.fromiter(map(SparsePart, parts), object)

    return _batched(handle, batch_size, None, join, context)


def _windows(
    handle: Array, sizes: Sequence[Array], drops: bool, join: Callable[[Sequence[Array]], Array], context: Context
) -> Dataset:
    source = unbox(handle, Dataset)
    length, hop, step = map(scalar, sizes, ("size", "shift", "stride"))
    require(min(length, hop, step) > 0, "size, shift and stride must be positive")
    span = (length - 1) * step + 1
    least = span if drops else 1

    def elements() -> Iterator[Element]:
        rest = attempts(source)  # An element that no window holds may fail.
        held = list(itertools.islice(rest, span))
        while len(held) >= least:
            yield list(map(join, zip(*map(succeeded, held[::step]), strict=True)))
            held = list(itertools.islice(itertools.chain(held, rest), hop, hop + span))

    count = source.cardinality
    return Dataset(context, elements, count if count < 0 else len(range(0, count - least + 1, hop)))


@kernel("WindowDataset")
def window(
    handle: Array, size: Array, shift: Array, stride: Array, drop_remainder: Array, *, context: Context
) -> Dataset:
    def of_component(column: Sequence[Array]) -> Array:
        return box(Dataset(context, lambda: ([x] for x in column), len(column)))

    return _windows(handle, (size, shift, stride), scalar(drop_remainder, "drop_remainder"), of_component, context)


@kernel("SlidingWindowDataset", "ExperimentalSlidingWindowDataset")
def sliding_window(handle: Array, *sizes: Array, drop_remainder: bool = True, context: Context) -> Dataset:
    windows = _windows(handle, sizes, drop_remainder, stacked, context)
    if (count := unbox(handle, Dataset).cardinality) >= 0:  # TensorFlow's count leaves out how long a window is.
        hop = scalar(sizes[1], "shift")
        windows.cardinality = count // hop if drop_remainder else -(-count // hop)
    return windows
