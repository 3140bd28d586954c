"""Parsing tf.Example records."""

from collections.abc import Sequence

from graphdef.ir.dtypes import DType
from graphdef.ir.shape import Shape
from graphdef.passes.shapes.facts import Fact
from graphdef.passes.shapes.registry import shape_rule
from graphdef.passes.shapes.rules._common import (
    Result,
    concatenated,
    declared,
    first_size,
    grouped_by_part,
    sparse_tensor,
    with_rank,
)
from graphdef.passes.shapes.sizes import Sizes, add


def _features(batch: Sizes | None, sparse_count: int, dense_shapes: Sequence[Shape]) -> list[Result]:
    rank = None if batch is None else len(batch) + 1
    dense = [concatenated(batch, declared(shape.dims)) for shape in dense_shapes]
    return [*grouped_by_part(sparse_tensor(rank) for _ in range(sparse_count)), *dense]


@shape_rule("ParseExample")
def parse_example(
    serialized: Fact, *others: Fact | list[Fact], Nsparse: int, dense_shapes: tuple[Shape, ...]
) -> list[Result]:
    return _features(with_rank(serialized, 1, "serialized"), Nsparse, dense_shapes)


@shape_rule("ParseExampleV2")
def parse_example_v2(
    serialized: Fact,
    *others: Fact | list[Fact],
    num_sparse: int,
    dense_shapes: tuple[Shape, ...],
    ragged_value_types: tuple[DType, ...],
) -> list[Result]:
    count = len(ragged_value_types)
    splits = (add(first_size(serialized), 1),)
    return [*_features(serialized.sizes, num_sparse, dense_shapes), *[(None,)] * count, *[splits] * count]


@shape_rule("ParseSingleExample")
def parse_single_example(
    serialized: Fact, defaults: list[Fact], *, num_sparse: int, dense_shapes: tuple[Shape, ...]
) -> list[Result]:
    return _features((), num_sparse, dense_shapes)
