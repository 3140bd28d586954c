"""Factorisations of batches of matrices."""

from graphdef.passes.shapes.facts import Fact
from graphdef.passes.shapes.registry import shape_rule
from graphdef.passes.shapes.shape_rules._common import Result, concatenated, matrices, merged_sizes, squares
from graphdef.passes.shapes.sizes import Sizes, add, smaller

# TensorFlow's kernels give a scalar in the place of a factor that is not asked for.
_NOT_COMPUTED: Sizes = ()


@shape_rule("Lu")
def lu(x: Fact) -> list[Result]:
    batch, order = squares(x)
    return [concatenated(batch, (order, order)), concatenated(batch, (order,))]


@shape_rule("Qr")
def qr(x: Fact, *, full_matrices: bool) -> list[Result]:
    batch, rows, columns = matrices(x)
    inner = rows if full_matrices else smaller(rows, columns)
    return [concatenated(batch, (rows, inner)), concatenated(batch, (inner, columns))]


@shape_rule("Svd", "BatchSvd")
def svd(x: Fact, *, compute_uv: bool, full_matrices: bool) -> list[Result]:
    batch, rows, columns = matrices(x)
    count = smaller(rows, columns)
    vectors = [concatenated(batch, (size, size if full_matrices else count)) for size in (rows, columns)]
    return [concatenated(batch, (count,)), *(vectors if compute_uv else [_NOT_COMPUTED] * 2)]


@shape_rule("SelfAdjointEigV2", "BatchSelfAdjointEigV2", "Eig")
def eig(x: Fact, *, compute_v: bool) -> list[Result]:
    vectors, values = lu(x)
    return [values, vectors if compute_v else _NOT_COMPUTED]


@shape_rule("SelfAdjointEig", "BatchSelfAdjointEig")
def packed_self_adjoint_eig(x: Fact) -> Result:
    batch, order = squares(x)
    return concatenated(batch, (add(order, 1), order))


@shape_rule("CholeskyGrad", "BatchCholeskyGrad")
def cholesky_gradient(factor: Fact, gradient: Fact) -> Result:
    return merged_sizes([factor, gradient])
