"""Sparse tensors, as far as making them dense."""

from graphdef.targets.onnx.builder import OnnxBuilder, Value
from graphdef.targets.onnx.converters._common import (
    count_of,
    expand,
    lengths,
    reshape,
    size,
)
from graphdef.targets.onnx.converters.index import scatter_nd_into
from graphdef.targets.onnx.registry import converter


@converter("SparseToDense")
def sparse_to_dense(build: OnnxBuilder, indices: Value, shape: Value, values: Value, default: Value) -> Value:
    rows = indices if indices.rank == 2 else reshape(indices, [count_of(indices), 1])
    rows = rows.with_shape((None, len(lengths(shape))))
    return scatter_nd_into(expand(default, lengths(shape)), rows, expand(values, [size(rows, 0)]), "none")
