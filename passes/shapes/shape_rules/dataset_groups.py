"""tf.data ops that regroup elements by key or by size, or choose among datasets."""

import functools

from graphdef.passes.shapes.facts import Fact
from graphdef.passes.shapes.registry import shape_rule
from graphdef.passes.shapes.shape_rules._common import Result, after, concatenated, integers
from graphdef.passes.shapes.shape_rules.datasets import dataset_of, element_of


@shape_rule("GroupByWindowDataset", "GroupByReducerDataset", "DenseToSparseBatchDataset", "SlidingWindowDataset")
@shape_rule("ExperimentalGroupByWindowDataset", "ExperimentalGroupByReducerDataset", "SparseTensorSliceDataset")
@shape_rule("ExperimentalDenseToSparseBatchDataset", "ExperimentalSlidingWindowDataset")
@shape_rule("ParseExampleDataset", "ParseExampleDatasetV2")
def unknown_elements(*inputs: Fact | list[Fact]) -> Result:
    return dataset_of(None)


@shape_rule("DirectedInterleaveDataset", "ExperimentalDirectedInterleaveDataset")
def choose(selector: Fact, datasets: list[Fact]) -> Result:
    return functools.reduce(Fact.join, datasets)


@shape_rule("RebatchDataset", "RebatchDatasetV2", "ExperimentalRebatchDataset")
def rebatch(dataset: Fact, sizes: Fact, *others: Fact) -> Result:
    element = element_of(dataset)
    if others and min(integers(sizes) or [0]) < 1:  # An empty batch takes its shape from the attribute.
        return dataset_of(None)
    return dataset_of(element and [Fact(x.dtype, concatenated((None,), after(x, 1))) for x in element])
