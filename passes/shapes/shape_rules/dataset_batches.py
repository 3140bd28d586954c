"""tf.data ops that group elements."""

from graphdef.passes.shapes.facts import Fact
from graphdef.passes.shapes.registry import shape_rule
from graphdef.passes.shapes.shape_rules._common import Result, concatenated, declared, lone_int, paired
from graphdef.passes.shapes.shape_rules.datasets import dataset_of, element_of
from graphdef.passes.shapes.shape_rules.functional import truth
from graphdef.passes.shapes.sizes import static


def batched(element: list[Fact] | None, size: Fact, drop_remainder: Fact | None) -> Fact:
    count = lone_int(size)
    is_exact = count == 1 or (drop_remainder is not None and truth(drop_remainder))
    first = count if is_exact and count is not None and count > 0 else None
    return dataset_of(element and [Fact(fact.dtype, concatenated((first,), fact.sizes)) for fact in element])


@shape_rule("BatchDataset", "BatchDatasetV2")
def batch(dataset: Fact, size: Fact, drop_remainder: Fact | None = None) -> Result:
    return batched(element_of(dataset), size, drop_remainder)


@shape_rule("ParallelBatchDataset")
def parallel_batch(dataset: Fact, size: Fact, parallel_calls: Fact, drop_remainder: Fact) -> Result:
    return batch(dataset, size, drop_remainder)


@shape_rule("PaddedBatchDataset", "PaddedBatchDatasetV2")
def padded_batch(
    dataset: Fact, size: Fact, shapes: list[Fact], values: list[Fact], drop_remainder: Fact | None = None
) -> Result:
    element = [Fact(value.dtype, declared(static(shape.items))) for shape, value in paired(shapes, values)]
    return batched(element, size, drop_remainder)


@shape_rule("WindowDataset")
def window(dataset: Fact, *others: Fact) -> Result:
    element = element_of(dataset)
    return dataset_of(element and [dataset_of([fact]) for fact in element])
