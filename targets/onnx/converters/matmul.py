"""Products of matrices and of tensors."""

import string
from collections.abc import Sequence

from graphdef.ir.dtypes import DType
from graphdef.ir.ops import traits
from graphdef.ir.ops.einsum import einsum_labels
from graphdef.targets.onnx.builder import OnnxBuilder, Value
from graphdef.targets.onnx.converters._common import (
    Length,
    arange,
    equal,
    move_axis,
    product,
    reduce,
    reshape,
    size,
    sizes,
    take,
    unsqueeze,
    where,
)
from graphdef.targets.onnx.converters.reduce import integer_sum
from graphdef.targets.onnx.element_types import HALVES
from graphdef.targets.onnx.registry import converter


@converter("MatMul", "SparseMatMul")
def matmul(build: OnnxBuilder, a: Value, b: Value, *, transpose_a: bool, transpose_b: bool) -> Value:
    return build.op("MatMul", a.transpose([1, 0]) if transpose_a else a, b.transpose([1, 0]) if transpose_b else b)


@converter(traits.BATCH_MATMULS)
def batch_matmul(
    build: OnnxBuilder, x: Value, y: Value, *, adj_x: bool, adj_y: bool, Tout: DType | None = None
) -> Value:
    if Tout is not None and Tout not in HALVES:
        x, y = x.cast(Tout), y.cast(Tout)
    return build.op("MatMul", move_axis(x, -1, -2) if adj_x else x, move_axis(y, -1, -2) if adj_y else y)


@converter("Cross")
def cross(build: OnnxBuilder, a: Value, b: Value) -> Value:
    after, before = [1, 2, 0], [2, 0, 1]
    return take(a, after, -1) * take(b, before, -1) - take(a, before, -1) * take(b, after, -1)


@converter("Einsum")
def einsum(build: OnnxBuilder, inputs: list[Value], *, equation: str) -> Value:
    """As a product of matrices, which runtimes are better at than at ONNX's own Einsum."""
    labels, wanted = einsum_labels(equation, [x.rank for x in inputs])
    if len(inputs) == 1:
        return _arranged(inputs[0], labels[0], wanted)
    left, right = (dict.fromkeys(term) for term in labels)
    batch = [label for label in dict.fromkeys(wanted) if label in left and label in right]
    inner = [label for label in left if label in right and label not in wanted]
    rows = [label for label in left if label not in right and label in wanted]
    columns = [label for label in right if label not in left and label in wanted]
    a, b = (
        _arranged(inputs[0], labels[0], batch + rows + inner),
        _arranged(inputs[1], labels[1], batch + inner + columns),
    )
    row_sizes, column_sizes = sizes(a)[len(batch) :][: len(rows)], sizes(b)[len(batch) + len(inner) :]
    depth = product(sizes(b)[len(batch) :][: len(inner)])
    b = _with_tail(b, len(batch), [depth, product(column_sizes)])
    if rows and (not batch or len(rows) == 1):  # Then MatMul takes the rows' axes as they are.
        kept = len(batch + rows)
        result = _with_tail(build.op("MatMul", _with_tail(a, kept, [depth]), b), kept, column_sizes)
    else:
        a = _with_tail(a, len(batch), [product(row_sizes), depth])
        result = _with_tail(build.op("MatMul", a, b), len(batch), [*row_sizes, *column_sizes])
    return _arranged(result, batch + rows + columns, wanted)


def _with_tail(x: Value, kept: int, tail: Sequence[Length]) -> Value:
    """`x` with other axes after the first few. The count of axes tells whether anything changes."""
    if x.rank == kept + len(tail) and (len(tail) == 1 or list(x.dims[kept:]) == list(tail)):
        return x
    if x.value is None and all(isinstance(each, int) and each for each in tail):
        return x.build.op("Reshape", x, [*[0] * kept, *tail]).with_shape((*x.dims[:kept], *tail))
    return reshape(x, [*sizes(x)[:kept], *tail])


def _arranged(x: Value, labels: list[str], wanted: list[str]) -> Value:
    """One operand with the wanted axes. A label that repeats is a diagonal, and one that is not wanted is summed."""
    build, unique = x.build, list(dict.fromkeys(labels))
    if len(unique) < len(labels):
        given, kept = (
            "".join(string.ascii_letters[unique.index(label)] for label in term) for term in (labels, unique)
        )
        x = build.op("Einsum", x, equation=f"{given}->{kept}").with_shape((None,) * len(unique))
    summed = [axis for axis, label in enumerate(unique) if label not in wanted]
    x = integer_sum(x, summed).cast(x.dtype) if x.dtype.is_integer and summed else reduce("ReduceSum", x, summed)
    left = [label for label in unique if label in wanted]
    x = x.transpose([left.index(label) for label in dict.fromkeys(wanted)])
    for axis, label in enumerate(wanted):
        if (first := wanted.index(label)) < axis:
            x, places = unsqueeze(x, axis), arange(build, size(x, first))
            along = [unsqueeze(places, *range(1, x.rank - each)) for each in (first, axis)]
            x = where(equal(*along), x, 0)
    return x
