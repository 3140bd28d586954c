"""tf.data ops that call a function on each element. The parallel ones work in order, on one thread."""

import itertools
from collections.abc import Callable, Iterable, Iterator

import numpy as np

from graphdef.interp.dataset import UNKNOWN, Dataset, Element
from graphdef.interp.kernels._common import require, scalar
from graphdef.interp.kernels.dataset_batches import batch
from graphdef.interp.kernels.examples import ExampleBatch
from graphdef.interp.kernels.ragged_variants import RaggedValue
from graphdef.interp.kernels.serializing import SparsePart
from graphdef.interp.program import Context
from graphdef.interp.registry import kernel
from graphdef.interp.values import box, detached, unbox
from graphdef.ir.attributes import FunctionRef
from graphdef.ir.dtypes import Array, DType
from graphdef.ir.shape import Shape

_AUTOTUNE = -1


def closure(ref: FunctionRef, captured: list[Array], context: Context) -> Callable[[Element], list[Array]]:
    function, kept = context.function(ref), list(map(detached, captured))
    return lambda element: function([*element, *kept])


def _test(ref: FunctionRef, captured: list[Array], context: Context) -> Callable[[Element], bool]:
    predicate = closure(ref, captured, context)

    def holds(element: Element) -> bool:
        verdict = predicate(element)
        require([(x.dtype.kind, x.shape) for x in verdict] == [("b", ())], "the predicate must give one scalar bool")
        return bool(verdict[0])

    return holds


def _expansion(ref: FunctionRef, captured: list[Array], context: Context) -> Callable[[Element], Dataset]:
    function = closure(ref, captured, context)

    def expand(element: Element) -> Dataset:
        results = function(element)
        require(len(results) == 1, "the function must give one dataset")
        return unbox(results[0], Dataset)

    return expand


@kernel("MapDataset", "ParallelMapDataset", "ParallelMapDatasetV2")
def map_dataset(
    handle: Array,
    captured: list[Array],
    calls: Array | None = None,
    *,
    f: FunctionRef,
    preserve_cardinality: bool,
    context: Context,
) -> Dataset:
    require(calls is None or scalar(calls, "num_parallel_calls") > 0 or calls == _AUTOTUNE, "it needs a parallel call")
    source, function = unbox(handle, Dataset), closure(f, captured, context)
    return Dataset(context, lambda: map(function, source), source.cardinality if preserve_cardinality else UNKNOWN)


@kernel("MapAndBatchDataset", "ExperimentalMapAndBatchDataset")
def map_and_batch(
    handle: Array,
    captured: list[Array],
    batch_size: Array,
    calls: Array,
    drop_remainder: Array,
    *,
    f: FunctionRef,
    preserve_cardinality: bool,
    context: Context,
) -> Dataset:
    mapped = map_dataset(handle, captured, calls, f=f, preserve_cardinality=preserve_cardinality, context=context)
    return batch(box(mapped), batch_size, drop_remainder, context=context)


@kernel("FilterDataset", "ParallelFilterDataset")
def filter_dataset(
    handle: Array, captured: list[Array], *hints: Array, predicate: FunctionRef, context: Context
) -> Dataset:
    source, holds = unbox(handle, Dataset), _test(predicate, captured, context)
    return Dataset(context, lambda: filter(holds, source))


@kernel("TakeWhileDataset", "ExperimentalTakeWhileDataset")
def take_while(handle: Array, captured: list[Array], *, predicate: FunctionRef, context: Context) -> Dataset:
    source, holds = unbox(handle, Dataset), _test(predicate, captured, context)
    return Dataset(context, lambda: itertools.takewhile(holds, source))


@kernel("FlatMapDataset")
def flat_map(handle: Array, captured: list[Array], *, f: FunctionRef, context: Context) -> Dataset:
    source, expand = unbox(handle, Dataset), _expansion(f, captured, context)
    return Dataset(context, lambda: itertools.chain.from_iterable(map(expand, source)))


@kernel(
    "InterleaveDataset", "ParallelInterleaveDatasetV2", "ParallelInterleaveDatasetV3", "ParallelInterleaveDatasetV4"
)
@kernel("ParallelInterleaveDataset", "LegacyParallelInterleaveDatasetV2")
def interleave(
    handle: Array,
    captured: list[Array],
    cycle_length: Array,
    block_length: Array,
    *hints: Array,
    f: FunctionRef,
    context: Context,
) -> Dataset:
    source, expand = unbox(handle, Dataset), _expansion(f, captured, context)
    cycle, block = scalar(cycle_length, "cycle_length"), scalar(block_length, "block_length")
    if cycle == _AUTOTUNE:
        cycle = 1  # TensorFlow's choice, and so its order, depends on the number of cores.
    require(cycle > 0 and block > 0, "cycle_length and block_length must be positive")
    return Dataset(context, lambda: _interleaved((iter(expand(element)) for element in source), cycle, block))


def _interleaved(waiting: Iterator[Iterator[Element]], cycle: int, block: int) -> Iterator[Element]:
    """Each place in the cycle gives a block in turn. One that runs dry is filled again on its next turn."""
    places: Iterable[Iterator[Element] | None] = itertools.islice(waiting, cycle)
    while places:
        survivors: list[Iterator[Element] | None] = []
        for place in places:
            current = place or next(waiting, None)
            if current is None:
                continue
            given = 0
            for element in itertools.islice(current, block):
                given += 1
                yield element
            survivors.append(current if given == block else None)
        places = survivors


@kernel("ScanDataset", "ExperimentalScanDataset")
def scan(
    handle: Array,
    initial: list[Array],
    captured: list[Array],
    *,
    f: FunctionRef,
    preserve_cardinality: bool,
    context: Context,
) -> Dataset:
    source, function, start = unbox(handle, Dataset), closure(f, captured, context), list(map(detached, initial))

    def elements() -> Iterator[Element]:
        state = start
        for element in source:
            results = function([*state, *element])
            state = results[: len(start)]
            yield results[len(start) :]

    return Dataset(context, elements, source.cardinality if preserve_cardinality else UNKNOWN)


@kernel("ParseExampleDataset", "ParseExampleDatasetV2")
def parse_examples(
    handle: Array,
    calls: Array,
    defaults: list[Array],
    *,
    sparse_keys: tuple[bytes, ...],
    dense_keys: tuple[bytes, ...],
    ragged_keys: tuple[bytes, ...],
    sparse_types: tuple[DType, ...],
    dense_shapes: tuple[Shape, ...],
    ragged_value_types: tuple[DType, ...],
    ragged_split_types: tuple[DType, ...],
    context: Context,
) -> Dataset:
    """The components come in the order of their keys. A sparse or a ragged one is packed into variants."""
    source, kept = unbox(handle, Dataset), list(map(detached, defaults))

    def parse(element: Element) -> Element:
        examples = ExampleBatch(np.concatenate([x.ravel() for x in element]))
        found = dict(zip(dense_keys, map(examples.dense, dense_keys, kept, dense_shapes), strict=True))
        for key, dtype in zip(sparse_keys, sparse_types, strict=True):
            found[key] = np.fromiter(map(SparsePart, examples.sparse(key, dtype)), object)
        for key, *dtypes in zip(ragged_keys, ragged_value_types, ragged_split_types, strict=True):
            values, splits = examples.values_and_splits([key], dtypes[:1], dtypes[1:])
            found[key] = box(RaggedValue([splits], values))
        return [found[key] for key in sorted(found)]

    return Dataset(context, lambda: map(parse, source), source.cardinality)
