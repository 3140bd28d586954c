"""tf.data ops that regroup elements by key or by size, or choose among datasets."""

import functools

from graphdef.passes.shapes.facts import Fact
from graphdef.passes.shapes.registry import shape_rule
from graphdef.passes.shapes.shape_rules._common import Result, after, concatenated
from graphdef.passes.shapes.shape_rules.datasets import dataset_of, element_of


@shape_rule("GroupByWindowDataset")
def group_by_window(dataset: Fact, *captured: list[Fact]) -> Result:
    return dataset_of(None)


@shape_rule("DirectedInterleaveDataset")
def choose(selector: Fact, datasets: list[Fact]) -> Result:
    return functools.reduce(Fact.join, datasets)


@shape_rule("RebatchDatasetV2")
def rebatch(dataset: Fact, batch_sizes: Fact, drop_remainder: Fact) -> Result:
    element = element_of(dataset)
    return dataset_of(element and [Fact(x.dtype, concatenated((None,), after(x, 1))) for x in element])
