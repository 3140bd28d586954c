"""Arithmetic on sparse tensors."""

from graphdef.passes.shapes.facts import Fact
from graphdef.passes.shapes.registry import shape_rule
from graphdef.passes.shapes.shape_rules._common import Result, entry_count, first_size, length_of, sparse_tensor
from graphdef.passes.shapes.shape_rules.matmul import matmul
from graphdef.passes.shapes.shape_rules.reduce import reduction
from graphdef.passes.shapes.sizes import merge


@shape_rule("SparseTensorDenseMatMul")
def sparse_dense_matmul(
    indices: Fact, values: Fact, shape: Fact, b: Fact, *, adjoint_a: bool, adjoint_b: bool
) -> Result:
    return matmul(Fact(None, shape.items), b, transpose_a=adjoint_a, transpose_b=adjoint_b)


@shape_rule("SparseTensorDenseAdd")
def sparse_dense_add(indices: Fact, values: Fact, shape: Fact, dense: Fact) -> Result:
    return merge(dense.sizes, shape.items, "the shapes of the operands")


@shape_rule("SparseDenseCwiseAdd", "SparseDenseCwiseMul", "SparseDenseCwiseDiv", "SparseSoftmax")
def new_values(indices: Fact, values: Fact, *others: Fact) -> Result:
    return (entry_count(indices, values),)


@shape_rule("SparseAdd")
def sparse_add(indices: Fact, values: Fact, shape: Fact, *others: Fact) -> list[Result]:
    return sparse_tensor(length_of(shape, "a_shape"))


@shape_rule("SparseReduceSum", "SparseReduceMax")
def reduce_to_dense(indices: Fact, values: Fact, shape: Fact, axes: Fact, *, keep_dims: bool) -> Result:
    return reduction(Fact(None, shape.items), axes, keep_dims=keep_dims)


@shape_rule("SparseReduceSumSparse", "SparseReduceMaxSparse")
def reduce_to_sparse(indices: Fact, values: Fact, shape: Fact, axes: Fact, *, keep_dims: bool) -> list[Result]:
    return sparse_tensor(length_of(shape, "input_shape") if keep_dims else None)


@shape_rule("SparseSparseMaximum", "SparseSparseMinimum")
def sparse_extreme(indices: Fact, values: Fact, shape: Fact, *others: Fact) -> list[Result]:
    return sparse_add(indices, values, shape)[:2]


@shape_rule("SparseAddGrad")
def sparse_add_gradient(gradient: Fact, a_indices: Fact, b_indices: Fact, sum_indices: Fact) -> list[Result]:
    return [(first_size(a_indices),), (first_size(b_indices),)]


@shape_rule("SparseSliceGrad")
def sparse_slice_gradient(gradient: Fact, indices: Fact, *others: Fact) -> Result:
    return (first_size(indices),)
