"""Ops that make and use iterators. Those that give an element share the rule for optionals."""

from graphdef.ir.dtypes import DType
from graphdef.passes.shapes.facts import Fact
from graphdef.passes.shapes.registry import shape_rule
from graphdef.passes.shapes.shape_rules._common import Result
from graphdef.passes.shapes.shape_rules.datasets import element_of


@shape_rule("Iterator", "IteratorV2", "AnonymousIterator", "AnonymousIteratorV3", "OneShotIterator")
@shape_rule("IteratorToStringHandle", "IteratorFromStringHandle", "IteratorFromStringHandleV2", "DatasetCardinality")
@shape_rule("IteratorGetNextAsOptional", "DummySeedGenerator", "DummyMemoryCache")
@shape_rule("ExperimentalDatasetCardinality")
def one_scalar(*inputs: Fact) -> Result:
    return ()


@shape_rule("AnonymousIteratorV2", "AnonymousSeedGenerator", "AnonymousRandomSeedGenerator", "AnonymousMemoryCache")
def handle_and_deleter(*inputs: Fact) -> list[Result]:
    return [(), ()]


@shape_rule("MakeIterator", "DeleteIterator", "DeleteSeedGenerator", "DeleteRandomSeedGenerator", "DeleteMemoryCache")
def no_output(*inputs: Fact) -> list[Result]:
    return []


@shape_rule("GetElementAtIndex")
def element_at(dataset: Fact, index: Fact, *, output_types: tuple[DType, ...]) -> list[Result]:
    return [*(element_of(dataset) or [Fact()] * len(output_types))]
