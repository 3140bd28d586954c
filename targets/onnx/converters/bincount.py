"""Counting values into bins."""

from graphdef.ir.dtypes import DType
from graphdef.targets.onnx.builder import OnnxBuilder, Value
from graphdef.targets.onnx.converters._common import (
    arange,
    count_of,
    flatten,
    length,
    pad,
    product,
    reshape,
    size,
    unsqueeze,
    where,
    zeros,
)
from graphdef.targets.onnx.converters._scatter import scatter_valid_rows
from graphdef.targets.onnx.registry import converter


@converter("Bincount", "DenseBincount")
def bincount(
    build: OnnxBuilder, values: Value, bins: Value, weights: Value, *, op: str, binary_output: bool = False
) -> Value:
    """Values past the last bin are dropped. Without weights, each value counts once."""
    count, places = length(bins), values.cast(DType.int64)
    shape = [size(values, 0), count] if op == "DenseBincount" and values.rank == 2 else [count]
    if len(shape) == 2:
        places = where(places < count, places + unsqueeze(arange(build, shape[0]) * count, 1), -1)
    given = build.const([], weights.dtype) if binary_output else flatten(weights)
    addends = pad(given, [(0, count_of(places) - size(given, 0))], 1)
    empty = zeros(build, [product(shape)], weights.dtype)
    return reshape(scatter_valid_rows(empty, flatten(places), addends, "none" if binary_output else "add"), shape)
