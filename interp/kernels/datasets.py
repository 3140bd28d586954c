"""tf.data ops that make datasets, and those that pick, join and reorder elements without calling a function."""

import itertools
from collections.abc import Iterator

import numpy as np

from graphdef.interp.dataset import INFINITE, UNKNOWN, Dataset, Element, SliceDataset, attempts
from graphdef.interp.errors import RunError
from graphdef.interp.kernels._common import require, scalar
from graphdef.interp.kernels._coo import sparse_shape
from graphdef.interp.program import Context
from graphdef.interp.registry import kernel
from graphdef.interp.values import box, detached, unbox
from graphdef.ir.dtypes import Array, DType


@kernel("TensorDataset")
def from_tensors(components: list[Array], *, context: Context) -> Dataset:
    element = list(map(detached, components))
    return Dataset(context, lambda: [element], 1)


@kernel("TensorSliceDataset")
def from_slices(components: list[Array], *, context: Context) -> Dataset:
    kept = list(map(detached, components))
    return SliceDataset(context, kept, _common_length(kept))


def _common_length(components: Element) -> int:
    require(all(x.ndim for x in components), "every component must have rank 1 or more")
    require(len({len(x) for x in components}) == 1, "the components must have the same size on axis 0")
    return len(components[0])


def _slices(components: Element) -> Iterator[Element]:
    return ([x[index, ...] for x in components] for index in range(_common_length(components)))


@kernel("UnbatchDataset", "ExperimentalUnbatchDataset")
def unbatch(handle: Array, *, context: Context) -> Dataset:
    source = unbox(handle, Dataset)
    return Dataset(context, lambda: itertools.chain.from_iterable(map(_slices, source)))


@kernel("RangeDataset")
def range_dataset(
    start: Array, stop: Array, step: Array, *, output_types: tuple[DType, ...], context: Context
) -> Dataset:
    require(scalar(step, "step"), "step must not be 0")
    numbers = range(scalar(start, "start"), scalar(stop, "stop"), step.item())

    def elements() -> Iterator[Element]:
        for count, number in enumerate(numbers, 1):
            context.count_iteration(count)
            yield [np.array(number, np.int64).astype(output_types[0].numpy)]

    is_endless = numbers.stop == (2**63 - 1 if numbers.step > 0 else -(2**63))  # How tf.data spells a counter.
    return Dataset(
        context, elements, INFINITE if is_endless else max(0, -((numbers.start - numbers.stop) // numbers.step))
    )


@kernel("ListDataset")
def from_list(tensors: list[Array], *, output_types: tuple[DType, ...], context: Context) -> Dataset:
    kept, width = list(map(detached, tensors)), len(output_types)
    require(not len(kept) % width, f"the tensors do not make whole elements of {width} components")
    elements = [kept[start : start + width] for start in range(0, len(kept), width)]
    return Dataset(context, lambda: elements, len(elements))


@kernel("RandomDataset", "RandomDatasetV2")
def random_numbers(
    seed: Array, seed2: Array, *generator: Array, rerandomize_each_iteration: bool = False, context: Context
) -> Dataset:
    """Numbers of 32 random bits. They are repeatable, but are not TensorFlow's."""
    stream = context.random(scalar(seed, "seed"), scalar(seed2, "seed2"))
    base, epochs = int(stream.integers(2**63)), itertools.count()

    def elements() -> Iterator[Element]:
        random = np.random.default_rng([base, next(epochs) if rerandomize_each_iteration else 0])
        for count in itertools.count(1):
            context.count_iteration(count)
            yield [np.array(random.integers(2**32))]

    return Dataset(context, elements, INFINITE)


@kernel("PrefetchDataset")
def prefetch(handle: Array, buffer_size: Array) -> Dataset:
    require(scalar(buffer_size, "buffer_size") >= -1, "buffer_size must be at least -1")
    return unbox(handle, Dataset)


@kernel("OptionsDataset", "ModelDataset", "OptimizeDataset", "OptimizeDatasetV2", "FinalizeDataset")
@kernel("MaxIntraOpParallelismDataset", "PrivateThreadPoolDataset", "RewriteDataset", "NonSerializableDataset")
@kernel("SleepDataset", "WrapDatasetVariant", "UnwrapDatasetVariant", "ExperimentalSleepDataset")
@kernel("ExperimentalMaxIntraOpParallelismDataset", "ExperimentalPrivateThreadPoolDataset")
def tuning(handle: Array, *hints: Array) -> Dataset:
    """These change only how quickly elements come."""
    return unbox(handle, Dataset)


@kernel("DummySeedGenerator", "DummyMemoryCache")
def dummy_resource() -> Array:
    return box(object())


@kernel("IgnoreErrorsDataset", "ExperimentalIgnoreErrorsDataset")
def ignore_errors(handle: Array, *, context: Context) -> Dataset:
    source = unbox(handle, Dataset)
    return Dataset(context, lambda: (each for each in attempts(source) if not isinstance(each, RunError)))


@kernel("SparseTensorSliceDataset")
def from_sparse_slices(indices: Array, values: Array, shape: Array, *, context: Context) -> Dataset:
    (count, *_), (indices, values, shape) = (
        sparse_shape(indices, values, shape),
        map(detached, (indices, values, shape)),
    )
    rows = indices[:, 0]
    require((rows[1:] >= rows[:-1]).all(), "the indices must be sorted by row")

    def row(index: int) -> Element:
        span = slice(*np.searchsorted(rows, [index, index + 1]))
        return [indices[span, 1:], values[span], shape[1:]]

    return Dataset(context, lambda: map(row, range(count)), count)


@kernel("TakeDataset")
def take(handle: Array, count: Array, *, context: Context) -> Dataset:
    source, most = unbox(handle, Dataset), scalar(count, "count")
    if most < 0:
        return source
    cardinality = most if source.cardinality == INFINITE else min(source.cardinality, most)
    return Dataset(context, lambda: itertools.islice(source, most), cardinality)


@kernel("SkipDataset")
def skip(handle: Array, count: Array, *, context: Context) -> Dataset:
    source, skipped = unbox(handle, Dataset), scalar(count, "count")
    left = 0 if skipped < 0 else max(source.cardinality - skipped, 0)
    cardinality = source.cardinality if source.cardinality < 0 else left
    return Dataset(context, lambda: () if skipped < 0 else itertools.islice(source, skipped, None), cardinality)


@kernel("ShardDataset")
def shard(handle: Array, num_shards: Array, index: Array, *, require_non_empty: bool, context: Context) -> Dataset:
    source, shards, own = unbox(handle, Dataset), scalar(num_shards, "num_shards"), scalar(index, "index")
    require(0 <= own < shards, f"index {own} is not in [0, {shards})")

    def elements() -> Iterator[Element]:
        count = 0
        for count, element in enumerate(source, 1):
            if (count - 1) % shards == own:
                yield element
        require(count >= shards or not require_non_empty, f"{count} elements are too few for {shards} shards")

    size = source.cardinality
    return Dataset(context, elements, size if size < 0 else len(range(own, size, shards)))


@kernel("RepeatDataset")
def repeat(handle: Array, count: Array, *, context: Context) -> Dataset:
    source, times = unbox(handle, Dataset), scalar(count, "count")

    def elements() -> Iterator[Element]:
        for epoch in itertools.count(1) if times < 0 else range(1, times + 1):
            context.count_iteration(epoch)
            element = None
            for element in source:
                yield element
            if element is None and (times < 0 or source.cardinality == 0):
                return

    size = source.cardinality
    return Dataset(
        context, elements, 0 if 0 in (size, times) else INFINITE if times < 0 else size if size < 0 else size * times
    )


@kernel("ZipDataset")
def zip_datasets(handles: list[Array], *, context: Context) -> Dataset:
    sources = [unbox(handle, Dataset) for handle in handles]
    sizes = [source.cardinality for source in sources if source.cardinality != INFINITE]

    def elements() -> Iterator[Element]:
        return ([x for part in parts for x in part] for parts in zip(*sources, strict=False))

    return Dataset(context, elements, min(sizes, default=INFINITE))


@kernel("ConcatenateDataset")
def concatenate(first: Array, second: Array, *, context: Context) -> Dataset:
    sources = unbox(first, Dataset), unbox(second, Dataset)
    sizes = [source.cardinality for source in sources]
    cardinality = INFINITE if INFINITE in sizes else UNKNOWN if UNKNOWN in sizes else sum(sizes)
    return Dataset(context, lambda: itertools.chain(*sources), cardinality)


@kernel("UniqueDataset", "ExperimentalUniqueDataset")
def unique(handle: Array, *, context: Context) -> Dataset:
    source = unbox(handle, Dataset)

    def elements() -> Iterator[Element]:
        seen = set()
        for element in source:
            require(len(element) == 1, "elements must have one component")
            key = (element[0].shape, *element[0].ravel().tolist())
            if key not in seen:
                seen.add(key)
                yield element

    return Dataset(context, elements)


@kernel("AssertCardinalityDataset")
def assert_cardinality(handle: Array, cardinality: Array, *, context: Context) -> Dataset:
    source, wanted = unbox(handle, Dataset), scalar(cardinality, "cardinality")

    def elements() -> Iterator[Element]:
        count = 0
        for count, element in enumerate(source, 1):
            require(count <= wanted or wanted == INFINITE, f"the dataset has more than {wanted} elements")
            yield element
        require(count == wanted, f"the dataset has {count} elements, not {wanted}")

    return Dataset(context, elements, wanted)


@kernel("CacheDataset", "CacheDatasetV2")
def cache(handle: Array, filename: Array, resource: Array | None = None, *, context: Context) -> Dataset:
    """The cache is in memory, even where the op names a file."""
    source = unbox(handle, Dataset)
    complete: list[list[Element]] = []

    def fill() -> Iterator[Element]:
        seen: list[Element] = []
        for element in source:
            seen.append(list(map(detached, element)))
            yield element
        complete.append(seen)

    return Dataset(context, lambda: complete[0] if complete else fill(), source.cardinality)


@kernel("ShuffleDataset", "ShuffleDatasetV2", "ShuffleDatasetV3")
def shuffle(
    handle: Array, buffer_size: Array, *seeds: Array, reshuffle_each_iteration: bool = True, context: Context
) -> Dataset:
    """The order is repeatable and has TensorFlow's distribution, but is not TensorFlow's."""
    source, size = unbox(handle, Dataset), scalar(buffer_size, "buffer_size")
    require(size > 0 or size == UNKNOWN, "buffer_size must be positive")
    stream = context.random(*(scalar(seed, "a seed") for seed in seeds if seed.dtype != object))
    base, epochs = int(stream.integers(2**63)), itertools.count()

    def elements() -> Iterator[Element]:
        random = np.random.default_rng([base, next(epochs) if reshuffle_each_iteration else 0])
        rest = iter(source)
        buffer = list(itertools.islice(rest, None if size == UNKNOWN else size))
        while buffer:
            chosen = random.integers(len(buffer))
            buffer[chosen], buffer[-1] = buffer[-1], buffer[chosen]
            yield buffer.pop()
            buffer += itertools.islice(rest, 1)

    return Dataset(context, elements, source.cardinality)


@kernel("ShuffleAndRepeatDataset", "ShuffleAndRepeatDatasetV2")
def shuffle_and_repeat(*inputs: Array, reshuffle_each_iteration: bool, context: Context) -> Dataset:
    require(scalar(inputs[4], "count") > 0 or inputs[4] == -1, "count must be positive or -1")
    shuffled = shuffle(*inputs[:4], reshuffle_each_iteration=reshuffle_each_iteration, context=context)
    return repeat(box(shuffled), inputs[4], context=context)
