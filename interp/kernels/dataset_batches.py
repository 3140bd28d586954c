"""tf.data ops that group elements."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from graphdef.interp.dataset import Dataset, Element, SliceDataset
from graphdef.interp.kernels._common import checked_shape, require, scalar, vector
from graphdef.interp.kernels._state import stacked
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

    def elements() -> Iterator[Element]:
        if join is None and isinstance(source, SliceDataset):
            for start in range(0, source.cardinality - least + 1, size):
                yield [x[start : start + size] for x in source.components]
            return
        rest = iter(source)
        while len(group := list(itertools.islice(rest, size))) >= least:
            columns = enumerate(zip(*group, strict=True))
            yield [stacked(column) if join is None else join(place, column) for place, column in columns]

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


@kernel("WindowDataset")
def window(
    handle: Array, size: Array, shift: Array, stride: Array, drop_remainder: Array, *, context: Context
) -> Dataset:
    source, drops = unbox(handle, Dataset), scalar(drop_remainder, "drop_remainder")
    length, hop, step = scalar(size, "size"), scalar(shift, "shift"), scalar(stride, "stride")
    require(min(length, hop, step) > 0, "size, shift and stride must be positive")
    span = (length - 1) * step + 1
    least = span if drops else 1

    def of_component(column: Sequence[Array]) -> Array:
        return box(Dataset(context, lambda: ([x] for x in column), len(column)))

    def elements() -> Iterator[Element]:
        rest = iter(source)
        held = list(itertools.islice(rest, span))
        while len(held) >= least:
            yield list(map(of_component, zip(*held[::step], strict=True)))
            held = list(itertools.islice(itertools.chain(held, rest), hop, hop + span))

    count = source.cardinality
    return Dataset(context, elements, count if count < 0 else len(range(0, count - least + 1, hop)))
