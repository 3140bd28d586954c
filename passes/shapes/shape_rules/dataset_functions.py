"""tf.data ops that call a function on each element."""

from graphdef.ir.attributes import FunctionRef
from graphdef.passes.shapes.calls import InferenceContext
from graphdef.passes.shapes.facts import Fact
from graphdef.passes.shapes.registry import shape_rule
from graphdef.passes.shapes.shape_rules._common import Result
from graphdef.passes.shapes.shape_rules.dataset_batches import batched
from graphdef.passes.shapes.shape_rules.datasets import dataset_of, element_of
from graphdef.passes.shapes.shape_rules.functional import loop_invariant


def _mapped(dataset: Fact, function: FunctionRef, captured: list[Fact], context: InferenceContext) -> list[Fact] | None:
    element = element_of(dataset)
    return None if element is None else context.apply(function, [*element, *captured])


@shape_rule("FilterDataset", "ParallelFilterDataset", "TakeWhileDataset", "ExperimentalTakeWhileDataset")
def filtered(
    dataset: Fact, captured: list[Fact], *others: Fact, predicate: FunctionRef, context: InferenceContext
) -> Result:
    _mapped(dataset, predicate, captured, context)
    return dataset


@shape_rule("MapDataset", "ParallelMapDataset", "ParallelMapDatasetV2")
def map_(dataset: Fact, captured: list[Fact], *others: Fact, f: FunctionRef, context: InferenceContext) -> Result:
    return dataset_of(_mapped(dataset, f, captured, context))


@shape_rule("FlatMapDataset", "InterleaveDataset", "ParallelInterleaveDataset", "ParallelInterleaveDatasetV2")
@shape_rule("ParallelInterleaveDatasetV3", "ParallelInterleaveDatasetV4", "LegacyParallelInterleaveDatasetV2")
def flat_map(dataset: Fact, captured: list[Fact], *others: Fact, f: FunctionRef, context: InferenceContext) -> Result:
    results = _mapped(dataset, f, captured, context)
    return dataset_of(element_of(results[0]) if results else None)


@shape_rule("MapAndBatchDataset", "ExperimentalMapAndBatchDataset")
def map_and_batch(
    dataset: Fact,
    captured: list[Fact],
    size: Fact,
    parallel_calls: Fact,
    drop_remainder: Fact,
    *,
    f: FunctionRef,
    context: InferenceContext,
) -> Result:
    return batched(_mapped(dataset, f, captured, context), size, drop_remainder)


@shape_rule("ScanDataset", "ExperimentalScanDataset")
def scan(
    dataset: Fact, initial: list[Fact], captured: list[Fact], *, f: FunctionRef, context: InferenceContext
) -> Result:
    element, count = element_of(dataset), len(initial)
    if element is None:
        return dataset_of(None)
    state = loop_invariant(context, initial, lambda state: context.apply(f, [*state, *element, *captured])[:count])
    return dataset_of(context.apply(f, [*state, *element, *captured])[count:])


@shape_rule("ReduceDataset")
def reduce(
    dataset: Fact, initial: list[Fact], captured: list[Fact], *, f: FunctionRef, context: InferenceContext
) -> list[Fact]:
    element = element_of(dataset)
    if element is None:
        return [Fact()] * len(initial)
    return loop_invariant(context, initial, lambda state: context.apply(f, [*state, *element, *captured]))
