"""Ops that rearrange sparse tensors, which come as indices, values and a dense shape."""

from graphdef.passes.shapes.facts import Fact
from graphdef.passes.shapes.registry import shape_rule
from graphdef.passes.shapes.shape_rules._common import (
    Result,
    entry_count,
    first_size,
    grouped_by_part,
    length_of,
    merged_sizes,
    sparse_tensor,
    with_rank,
)
from graphdef.passes.shapes.sizes import merge_size, total


@shape_rule("SparseToDense")
def sparse_to_dense(indices: Fact, shape: Fact, values: Fact, default: Fact) -> Result:
    return shape.items


@shape_rule("SparseReshape")
def sparse_reshape(indices: Fact, shape: Fact, new_shape: Fact) -> list[Result]:
    rank = length_of(new_shape, "new_shape")
    return [(first_size(indices), rank), (rank,)]


@shape_rule("SparseReorder")
def sparse_reorder(indices: Fact, values: Fact, shape: Fact) -> list[Result]:
    return [with_rank(indices, 2, "indices"), with_rank(values, 1, "values")]


@shape_rule("SparseFillEmptyRows")
def fill_empty_rows(indices: Fact, values: Fact, shape: Fact, default: Fact) -> list[Result]:
    count, rank = entry_count(indices, values), with_rank(indices, 2, "indices")[1]
    filled = sparse_tensor(merge_size(rank, length_of(shape, "dense_shape"), "the ranks of indices and dense_shape"))
    return [*filled[:2], (shape.items[0] if shape.items else None,), (count,)]


@shape_rule("SparseFillEmptyRowsGrad", "RaggedFillEmptyRowsGrad")
def fill_empty_rows_gradient(reverse_index_map: Fact, gradient: Fact) -> list[Result]:
    return [with_rank(reverse_index_map, 1, "reverse_index_map"), ()]


@shape_rule("SparseConcat")
def sparse_concat(indices: list[Fact], values: list[Fact], shapes: list[Fact]) -> list[Result]:
    rank = (merged_sizes(shapes) or (None,))[0]
    return sparse_tensor(rank, total(map(entry_count, indices, values)))


@shape_rule("SparseSlice")
def sparse_slice(indices: Fact, values: Fact, shape: Fact, start: Fact, size: Fact) -> list[Result]:
    return sparse_tensor(length_of(shape, "shape"))


@shape_rule("SparseSplit")
def sparse_split(axis: Fact, indices: Fact, values: Fact, shape: Fact, *, num_split: int) -> list[Result]:
    return grouped_by_part(sparse_tensor(length_of(shape, "shape")) for _ in range(num_split))
