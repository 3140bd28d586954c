"""Parsing tf.Example records."""

from collections.abc import Sequence

from graphdef.ir.dtypes import DType
from graphdef.ir.shape import Shape
from graphdef.passes.shapes.facts import Fact
from graphdef.passes.shapes.registry import shape_rule
from graphdef.passes.shapes.shape_rules._common import (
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


@shape_rule("ParseSequenceExample", "ParseSequenceExampleV2", "ParseSingleSequenceExample")
def parse_sequences(
    serialized: Fact,
    *others: Fact | list[Fact],
    Ncontext_sparse: int,
    context_dense_shapes: tuple[Shape, ...],
    Nfeature_list_sparse: int,
    feature_list_dense_shapes: tuple[Shape, ...],
    context_ragged_value_types: tuple[DType, ...] = (),
    feature_list_ragged_value_types: tuple[DType, ...] = (),
    op: str,
) -> list[Result]:
    batch = () if "Single" in op else serialized.sizes
    return [
        *_features(batch, Ncontext_sparse, context_dense_shapes),
        *[(None,)] * (2 * len(context_ragged_value_types)),
        *_features(concatenated(batch, (None,)), Nfeature_list_sparse, feature_list_dense_shapes),
        *[batch] * (0 if "Single" in op else len(feature_list_dense_shapes)),
        *[(None,)] * (3 * len(feature_list_ragged_value_types)),
    ]
