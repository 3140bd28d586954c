"""Crosses of features."""

from graphdef.passes.shapes.facts import Fact
from graphdef.passes.shapes.registry import shape_rule
from graphdef.passes.shapes.shape_rules._common import Result, sparse_tensor


@shape_rule("SparseCross", "SparseCrossV2", "SparseCrossHashed")
def sparse_cross(*inputs: Fact | list[Fact]) -> list[Result]:
    return sparse_tensor(2)


@shape_rule("RaggedCross")
def ragged_cross(*inputs: list[Fact]) -> list[Result]:
    return [(None,), (None,)]
