"""tf.data pipelines. A dataset's fact holds those of its elements; its `output_shapes` is not trusted."""

from collections.abc import Iterable

from graphdef.ir.attributes import FunctionRef
from graphdef.ir.dtypes import DType
from graphdef.ir.shape import Shape
from graphdef.passes.shapes.calls import Context
from graphdef.passes.shapes.contents import Components
from graphdef.passes.shapes.facts import Fact
from graphdef.passes.shapes.registry import shape_rule
from graphdef.passes.shapes.rules._common import Result, after, concatenated, declared, lone_int
from graphdef.passes.shapes.rules.functional import loop_invariant, truth
from graphdef.passes.shapes.rules.lists import enforced
from graphdef.passes.shapes.sizes import static


def _dataset(element: Iterable[Fact] | None) -> Fact:
    return Fact(DType.variant, (), content=None if element is None else Components.of(element))


def _element(dataset: Fact) -> list[Fact] | None:
    facts = dataset.content.facts if isinstance(dataset.content, Components) else None
    return None if facts is None else [fact.named() for fact in facts]


def _mapped(dataset: Fact, function: FunctionRef, captured: list[Fact], context: Context) -> list[Fact] | None:
    element = _element(dataset)
    return None if element is None else context.apply(function, [*element, *captured])


def _batched(element: list[Fact] | None, size: Fact, drop_remainder: Fact | None) -> Fact:
    count = lone_int(size)
    is_exact = count == 1 or (drop_remainder is not None and truth(drop_remainder))
    first = count if is_exact and count is not None and count > 0 else None
    return _dataset(element and [Fact(fact.dtype, concatenated((first,), fact.sizes)) for fact in element])


@shape_rule("TensorDataset")
def from_tensors(components: list[Fact]) -> Result:
    return _dataset(components)


@shape_rule("TensorSliceDataset")
def from_slices(components: list[Fact]) -> Result:
    return _dataset(Fact(x.dtype, after(x, 1)) for x in components)


@shape_rule("RangeDataset", "RandomDataset", "RandomDatasetV2")
def numbers(*inputs: Fact, output_types: tuple[DType, ...]) -> Result:
    return _dataset([Fact(output_types[0], ())])


@shape_rule("TakeDataset", "SkipDataset", "RepeatDataset", "PrefetchDataset", "ShardDataset", "CacheDataset")
@shape_rule("CacheDatasetV2", "ShuffleDataset", "ShuffleDatasetV2", "ShuffleDatasetV3", "ShuffleAndRepeatDataset")
@shape_rule("ShuffleAndRepeatDatasetV2", "OptionsDataset", "ModelDataset", "OptimizeDataset", "OptimizeDatasetV2")
@shape_rule("FinalizeDataset", "MaxIntraOpParallelismDataset", "PrivateThreadPoolDataset", "AssertCardinalityDataset")
@shape_rule("UniqueDataset", "IgnoreErrorsDataset", "NonSerializableDataset")
def same_elements(dataset: Fact, *others: Fact) -> Result:
    return dataset


@shape_rule("FilterDataset", "ParallelFilterDataset", "TakeWhileDataset")
def filtered(dataset: Fact, captured: list[Fact], *others: Fact, predicate: FunctionRef, context: Context) -> Result:
    _mapped(dataset, predicate, captured, context)
    return dataset


@shape_rule("MapDataset", "ParallelMapDataset", "ParallelMapDatasetV2")
def map_(dataset: Fact, captured: list[Fact], *others: Fact, f: FunctionRef, context: Context) -> Result:
    return _dataset(_mapped(dataset, f, captured, context))


@shape_rule("FlatMapDataset", "InterleaveDataset", "ParallelInterleaveDataset", "ParallelInterleaveDatasetV2")
@shape_rule("ParallelInterleaveDatasetV3", "ParallelInterleaveDatasetV4", "LegacyParallelInterleaveDatasetV2")
def flat_map(dataset: Fact, captured: list[Fact], *others: Fact, f: FunctionRef, context: Context) -> Result:
    results = _mapped(dataset, f, captured, context)
    return _dataset(_element(results[0]) if results else None)


@shape_rule("BatchDataset", "BatchDatasetV2")
def batch(dataset: Fact, size: Fact, drop_remainder: Fact | None = None) -> Result:
    return _batched(_element(dataset), size, drop_remainder)


@shape_rule("ParallelBatchDataset")
def parallel_batch(dataset: Fact, size: Fact, parallel_calls: Fact, drop_remainder: Fact) -> Result:
    return batch(dataset, size, drop_remainder)


@shape_rule("MapAndBatchDataset", "ExperimentalMapAndBatchDataset")
def map_and_batch(
    dataset: Fact,
    captured: list[Fact],
    size: Fact,
    parallel_calls: Fact,
    drop_remainder: Fact,
    *,
    f: FunctionRef,
    context: Context,
) -> Result:
    return _batched(_mapped(dataset, f, captured, context), size, drop_remainder)


@shape_rule("PaddedBatchDataset", "PaddedBatchDatasetV2")
def padded_batch(
    dataset: Fact, size: Fact, shapes: list[Fact], values: list[Fact], drop_remainder: Fact | None = None
) -> Result:
    element = [Fact(value.dtype, declared(static(shape.items))) for shape, value in zip(shapes, values, strict=True)]
    return _batched(element, size, drop_remainder)


@shape_rule("UnbatchDataset", "ExperimentalUnbatchDataset")
def unbatch(dataset: Fact) -> Result:
    element = _element(dataset)
    return _dataset(None) if element is None else from_slices(element)


@shape_rule("WindowDataset")
def window(dataset: Fact, *others: Fact) -> Result:
    element = _element(dataset)
    return _dataset(element and [_dataset([fact]) for fact in element])


@shape_rule("ZipDataset")
def zip_(datasets: list[Fact]) -> Result:
    elements = list(map(_element, datasets))
    return _dataset(None if None in elements else [fact for element in elements for fact in element or ()])


@shape_rule("ConcatenateDataset")
def concatenate(first: Fact, second: Fact) -> Result:
    return first.join(second)


@shape_rule("ScanDataset", "ExperimentalScanDataset")
def scan(dataset: Fact, initial: list[Fact], captured: list[Fact], *, f: FunctionRef, context: Context) -> Result:
    element, count = _element(dataset), len(initial)
    if element is None:
        return _dataset(None)
    state = loop_invariant(context, initial, lambda state: context.apply(f, [*state, *element, *captured])[:count])
    return _dataset(context.apply(f, [*state, *element, *captured])[count:])


@shape_rule("ReduceDataset")
def reduce(
    dataset: Fact,
    initial: list[Fact],
    captured: list[Fact],
    *,
    f: FunctionRef,
    output_shapes: tuple[Shape, ...],
    context: Context,
) -> list[Result]:
    element, state = _element(dataset), [Fact()] * len(initial)
    if element is not None:
        state = loop_invariant(context, initial, lambda state: context.apply(f, [*state, *element, *captured]))
    return enforced(state, output_shapes)


@shape_rule("Iterator", "IteratorV2", "AnonymousIterator", "AnonymousIteratorV3", "OneShotIterator")
@shape_rule("IteratorToStringHandle", "IteratorFromStringHandle", "IteratorFromStringHandleV2", "DatasetCardinality")
@shape_rule("IteratorGetNextAsOptional", "DummySeedGenerator", "DummyMemoryCache")
def one_scalar(*inputs: Fact) -> Result:
    return ()


@shape_rule("AnonymousIteratorV2", "AnonymousSeedGenerator", "AnonymousRandomSeedGenerator", "AnonymousMemoryCache")
def handle_and_deleter(*inputs: Fact) -> list[Result]:
    return [(), ()]


@shape_rule("MakeIterator", "DeleteIterator", "DeleteSeedGenerator", "DeleteRandomSeedGenerator", "DeleteMemoryCache")
def no_output(*inputs: Fact) -> list[Result]:
    return []
