"""tf.data pipelines. A dataset's fact holds those of its elements; its `output_shapes` is not trusted."""

import functools
from collections.abc import Iterable

from graphdef.ir.dtypes import DType
from graphdef.passes.shapes.contents import Components
from graphdef.passes.shapes.facts import Fact
from graphdef.passes.shapes.registry import shape_rule
from graphdef.passes.shapes.shape_rules._common import Result, after


def dataset_of(element: Iterable[Fact] | None) -> Fact:
    return Fact(DType.variant, (), content=None if element is None else Components.of(element))


def element_of(dataset: Fact) -> list[Fact] | None:
    facts = dataset.content.facts if isinstance(dataset.content, Components) else None
    return None if facts is None else [fact.named() for fact in facts]


@shape_rule("TensorDataset")
def from_tensors(components: list[Fact]) -> Result:
    return dataset_of(components)


@shape_rule("TensorSliceDataset")
def from_slices(components: list[Fact]) -> Result:
    return dataset_of(Fact(x.dtype, after(x, 1)) for x in components)


@shape_rule("ListDataset")
def from_list(tensors: list[Fact], *, output_types: tuple[DType, ...]) -> Result:
    width = len(output_types)
    return functools.reduce(Fact.join, (dataset_of(tensors[at : at + width]) for at in range(0, len(tensors), width)))


@shape_rule("RangeDataset", "RandomDataset", "RandomDatasetV2")
def numbers(*inputs: Fact, output_types: tuple[DType, ...]) -> Result:
    return dataset_of([Fact(output_types[0], ())])


@shape_rule("TakeDataset", "SkipDataset", "RepeatDataset", "PrefetchDataset", "ShardDataset", "CacheDataset")
@shape_rule("CacheDatasetV2", "ShuffleDataset", "ShuffleDatasetV2", "ShuffleDatasetV3", "ShuffleAndRepeatDataset")
@shape_rule("ShuffleAndRepeatDatasetV2", "OptionsDataset", "ModelDataset", "OptimizeDataset", "OptimizeDatasetV2")
@shape_rule("FinalizeDataset", "MaxIntraOpParallelismDataset", "PrivateThreadPoolDataset", "AssertCardinalityDataset")
@shape_rule("UniqueDataset", "IgnoreErrorsDataset", "NonSerializableDataset", "RewriteDataset")
@shape_rule("ExperimentalSleepDataset", "ExperimentalMaxIntraOpParallelismDataset")
@shape_rule("ExperimentalPrivateThreadPoolDataset")
@shape_rule("ExperimentalUniqueDataset", "ExperimentalIgnoreErrorsDataset", "SleepDataset")
@shape_rule("WrapDatasetVariant", "UnwrapDatasetVariant")
def same_elements(dataset: Fact, *others: Fact) -> Result:
    return dataset


@shape_rule("UnbatchDataset", "ExperimentalUnbatchDataset")
def unbatch(dataset: Fact) -> Result:
    element = element_of(dataset)
    return dataset_of(None) if element is None else from_slices(element)


@shape_rule("ZipDataset")
def zip_(datasets: list[Fact]) -> Result:
    elements = list(map(element_of, datasets))
    return dataset_of(None if None in elements else [fact for element in elements for fact in element or ()])


@shape_rule("ConcatenateDataset")
def concatenate(first: Fact, second: Fact) -> Result:
    return first.join(second)
