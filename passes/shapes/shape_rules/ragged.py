"""Ragged tensors, which come as values and the places where their rows start."""

from graphdef.passes.shapes.facts import Fact
from graphdef.passes.shapes.registry import shape_rule
from graphdef.passes.shapes.shape_rules._common import (
    Result,
    after,
    concatenated,
    lone_size,
    scalars_or_one_sizes,
    sparse_tensor,
    with_rank,
)
from graphdef.passes.shapes.sizes import add, fresh_symbol, merge, product, unknown_sizes


@shape_rule("RaggedTensorToSparse")
def to_sparse(splits: list[Fact], values: Fact) -> list[Result]:
    return sparse_tensor(add(len(splits), values.rank), product(values.sizes))


@shape_rule("RaggedTensorToTensor")
def to_dense(
    shape: Fact, values: Fact, default: Fact, partitions: list[Fact], *, row_partition_types: tuple[bytes, ...]
) -> Result:
    ragged_rank = len(row_partition_types) - row_partition_types.count(b"FIRST_DIM_SIZE")
    natural = concatenated((None,) * (ragged_rank + 1), after(values, 1))
    if shape.rank != 1 or shape.items is None:  # The scalar -1 leaves every size to the data.
        return natural if shape.rank == 0 or natural is None else unknown_sizes(len(natural))
    wanted = shape.items
    natural = natural if natural is not None and len(natural) == len(wanted) else (None,) * len(wanted)
    return tuple([size if given == -1 else given for given, size in zip(wanted, natural, strict=True)])


@shape_rule("RaggedRange")
def ragged_range(*bounds: Fact) -> list[Result]:
    return [(add(product(scalars_or_one_sizes(bounds)), 1),), (None,)]


@shape_rule("RaggedGather")
def ragged_gather(splits: list[Fact], values: Fact, indices: Fact, *, OUTPUT_RAGGED_RANK: int) -> list[Result]:
    return [*[(None,)] * OUTPUT_RAGGED_RANK, concatenated((None,), after(values, 1))]


@shape_rule("RaggedFillEmptyRows")
def fill_empty_rows(row_ids: Fact, values: Fact, nrows: Fact, default: Fact) -> list[Result]:
    filled = (fresh_symbol(),)
    return [filled, filled, (lone_size(nrows),), merge(with_rank(row_ids, 1, "value_rowids"), values.sizes)]
