"""Products of matrices and of tensors."""

import math

import numpy as np

from graphdef.interp.kernels._common import checked_shape, require, require_rank
from graphdef.interp.kernels._elementwise import working_copy
from graphdef.interp.kernels._matrices import adjoint, broadcast_batches
from graphdef.interp.registry import kernel
from graphdef.ir.dtypes import Array, DType
from graphdef.ir.errors import GraphError
from graphdef.ir.ops.einsum import einsum_labels


def _product(a: Array, b: Array) -> Array:
    """The product of matrices whose batch axes broadcast, in at least float32."""
    if a.shape[-1] != b.shape[-2]:
        raise GraphError(f"a matrix with {a.shape[-1]} columns cannot multiply one with {b.shape[-2]} rows")
    batch = a.shape[:-2] if b.ndim == 2 else broadcast_batches(a, b)
    if math.prod(batch) * a.shape[-2] * b.shape[-1] > a.size + b.size:
        checked_shape((*batch, a.shape[-2], b.shape[-1]), a.dtype)
    return np.asarray(working_copy(a) @ working_copy(b))


@kernel("MatMul")
def matmul(a: Array, b: Array, *, transpose_a: bool, transpose_b: bool) -> Array:
    require_rank(a, 2, "a")
    require_rank(b, 2, "b")
    return _product(a.T if transpose_a else a, b.T if transpose_b else b).astype(a.dtype, copy=False)


@kernel("SparseMatMul")
def sparse_matmul(a: Array, b: Array, *, transpose_a: bool, transpose_b: bool) -> Array:
    """Both operands are dense: the op only hints that they hold many zeros."""
    return matmul(working_copy(a), working_copy(b), transpose_a=transpose_a, transpose_b=transpose_b)


@kernel("BatchMatMul", "BatchMatMulV2", "BatchMatMulV3")
def batch_matmul(x: Array, y: Array, *, adj_x: bool, adj_y: bool, op: str, Tout: DType | None = None) -> Array:
    require(x.ndim >= 2 and y.ndim >= 2, "both operands must have rank 2 or more")
    require(op != "BatchMatMul" or x.shape[:-2] == y.shape[:-2], "both operands must have the same batch axes")
    if Tout is not None:
        x, y = x.astype(Tout.numpy, copy=False), y.astype(Tout.numpy, copy=False)
    return _product(adjoint(x) if adj_x else x, adjoint(y) if adj_y else y).astype(x.dtype, copy=False)


@kernel("Cross")
def cross(a: Array, b: Array) -> Array:
    require(a.shape == b.shape and a.shape[-1:] == (3,), "a and b must have one shape, which ends in 3")
    after, before = [1, 2, 0], [2, 0, 1]
    return np.asarray(a[..., after] * b[..., before] - a[..., before] * b[..., after])


@kernel("Einsum")
def einsum(inputs: list[Array], *, equation: str) -> Array:
    labels, wanted = einsum_labels(equation, [x.ndim for x in inputs])
    sizes = _label_sizes(inputs, labels)
    shape = checked_shape((sizes[label] for label in wanted), inputs[0].dtype)
    result = _contract(inputs, labels, wanted, sizes) if len(inputs) == 2 else _arranged(inputs[0], labels[0], wanted)
    return result.reshape(shape).astype(inputs[0].dtype, copy=False)


def _label_sizes(inputs: list[Array], labels: list[list[str]]) -> dict[str, int]:
    sizes: dict[str, int] = {}
    for x, term in zip(inputs, labels, strict=True):
        for label, size in zip(term, x.shape, strict=True):
            known = sizes.setdefault(label, size)
            if known != size:
                require(label[0] == "." and 1 in (known, size), f"axes of sizes {known} and {size} share a label")
                sizes[label] = known * size
    return sizes


def _arranged(x: Array, labels: list[str], wanted: list[str]) -> Array:
    """One operand with the wanted axes. A label that repeats is a diagonal, and one that is not wanted is summed."""
    x = working_copy(x)
    unique = list(dict.fromkeys(wanted))
    if len(labels) == len(unique):
        x = x.transpose([labels.index(label) for label in unique])
    else:
        x = np.einsum(x, _numbered(labels, labels), _numbered(unique, labels))
    if len(unique) == len(wanted):
        return x
    spread = np.zeros([x.shape[unique.index(label)] for label in wanted], x.dtype)
    np.einsum(spread, _numbered(wanted, labels), _numbered(unique, labels))[...] = x
    return spread


def _numbered(term: list[str], labels: list[str]) -> list[int]:
    return [labels.index(label) for label in term]


def _contract(inputs: list[Array], labels: list[list[str]], wanted: list[str], sizes: dict[str, int]) -> Array:
    """Two operands, as one batched product of matrices."""
    left, right = (dict.fromkeys(term) for term in labels)
    batch = [label for label in left if label in right and label in wanted]
    inner = [label for label in left if label in right and label not in wanted]
    rows = [label for label in left if label not in right and label in wanted]
    columns = [label for label in right if label not in left and label in wanted]
    matrices = []
    for x, term, first, second in zip(inputs, labels, (rows, inner), (inner, columns), strict=True):
        x = _arranged(x, term, batch + first + second)
        matrix_shape = [math.prod(sizes[label] for label in group) for group in (first, second)]
        matrices.append(x.reshape(*x.shape[: len(batch)], *matrix_shape))
    made = batch + rows + columns
    return _arranged(_product(*matrices).reshape([sizes[label] for label in made]), made, wanted)
