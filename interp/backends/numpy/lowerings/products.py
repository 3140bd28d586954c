"""Products of matrices, which BLAS reads and writes where they lie if their strides allow it."""

import math
from collections.abc import Sequence

import numpy as np

from graphdef.interp.backends.numpy.code import Code
from graphdef.interp.backends.numpy.lowerings.table import lowers
from graphdef.interp.backends.numpy.terms import TracedNode
from graphdef.ir.dtypes import Array
from graphdef.ir.ops.einsum import einsum_labels

_MOST_ELEMENTS_FOR_DOT = 1 << 12
_MOST_WEIGHTS_OF_A_THIN_PRODUCT = 1 << 15
_MOST_WORK_FOR_EACH_ELEMENT = 32
_MOST_WORK_OF_A_PIECE = 1_000_000


def multiply(code: Code, a: Array, b: Array, out: Array) -> Array:
    """Write the product to `out`, whose matrices must suit BLAS."""
    target = out
    if math.prod(b.shape[:-2]) == 1 and a.flags.c_contiguous and out.flags.c_contiguous:
        # One large product is faster than a batch of them.
        a, b, target = a.reshape(-1, a.shape[-1]), code.reshape(b, b.shape[-2:]), out.reshape(-1, out.shape[-1])
    a, b = _for_blas(code, a), _for_blas(code, b)
    if target.ndim == 2 and b.flags.c_contiguous and (rows := _rows_at_a_time(len(a), *b.shape)):
        a, target = a.reshape(-1, rows, a.shape[-1]), target.reshape(-1, rows, target.shape[-1])
    # `dot` costs less to call, but it scales by a lone number, and BLAS then makes 0 * NaN zero.
    is_small = target.ndim == 2 and target.size <= _MOST_ELEMENTS_FOR_DOT and a.shape[-1] > 1
    is_plain = target.flags.c_contiguous and a.flags.forc and b.flags.forc
    code.emit(np.ndarray.dot if is_small and is_plain else np.matmul, a, b, out=target)
    return out


def _rows_at_a_time(rows: int, depth: int, columns: int) -> int | None:
    """A thin product is bound by memory. In small pieces, BLAS neither packs it nor spreads it over the cores."""
    weights = depth * columns
    most = _MOST_WORK_OF_A_PIECE // weights
    is_thin = weights <= min(_MOST_WEIGHTS_OF_A_THIN_PRODUCT, _MOST_WORK_FOR_EACH_ELEMENT * (depth + columns))
    if not is_thin or rows <= most:
        return None
    return next((count for count in range(most, most // 4, -1) if rows % count == 0), None)


def _suits_blas(x: Array) -> bool:
    (rows, columns), (down, across) = x.shape[-2:], x.strides[-2:]
    by_rows = across == x.itemsize and down >= columns * x.itemsize
    return x.flags.c_contiguous or by_rows or (down == x.itemsize and across >= rows * x.itemsize)


def _for_blas(code: Code, x: Array) -> Array:
    return x if _suits_blas(x) else code.contiguous(x)


@lowers("MatMul", "BatchMatMul", "BatchMatMulV2", "BatchMatMulV3")
def matmul(site: TracedNode, a: Array, b: Array) -> Array | None:
    if not a.dtype == b.dtype == site.dtype or not (a.size and b.size):
        return None
    flags = ("transpose_a", "transpose_b") if site.op == "MatMul" else ("adj_x", "adj_y")
    a, b = (x.mT if site.attrs[flag] else x for x, flag in zip((a, b), flags, strict=True))
    return multiply(site.code, a, b, site.new())


@lowers("Einsum")
def einsum(site: TracedNode, *operands: Array) -> Array | None:
    """Two operands, in which each label is kept or is summed over in both."""
    labels, wanted = einsum_labels(site.text("equation"), [x.ndim for x in operands])
    if len(operands) != 2 or any(len(set(term)) != len(term) for term in (*labels, wanted)):
        return None
    left, right = (dict(zip(term, x.shape, strict=True)) for term, x in zip(labels, operands, strict=True))
    batch = [label for label in wanted if label in left and label in right]
    rows = [label for label in wanted if label not in right]
    columns = [label for label in wanted if label not in left]
    inner = [label for label in left if label not in wanted]
    if set(inner) != set(right).difference(wanted) or not all(x.size for x in operands):
        return None
    if any(left[label] != right[label] for label in inner):
        return None
    code, out = site.code, site.new()
    a = code.reshape(*_as_matrices(operands[0], labels[0], batch, rows, inner))
    b = code.reshape(*_as_matrices(operands[1], labels[1], batch, inner, columns))
    arranged, shape = _as_matrices(out, wanted, batch, rows, columns)
    target = arranged.reshape(shape)
    if not code.is_constant(target) and _suits_blas(target) and target.strides[-1] == target.itemsize:
        multiply(code, a, b, target)
        return out
    made = multiply(code, a, b, site.new(shape)).reshape(arranged.shape)
    return made.transpose([(batch + rows + columns).index(label) for label in wanted])


def _as_matrices(
    x: Array, term: Sequence[str], batch: list[str], rows: list[str], columns: list[str]
) -> tuple[Array, list[int]]:
    """A view with its axes in that order, and the shape that merges the rows and the columns."""
    arranged = x.transpose([term.index(label) for label in batch + rows + columns])
    middle = len(batch) + len(rows)
    sizes = arranged.shape
    return arranged, [*sizes[: len(batch)], math.prod(sizes[len(batch) : middle]), math.prod(sizes[middle:])]
