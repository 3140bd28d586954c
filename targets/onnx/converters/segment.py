"""Reductions over groups of rows."""

from typing import Any

import numpy as np

from graphdef.ir.dtypes import DType
from graphdef.ir.ops import traits
from graphdef.targets.onnx.builder import OnnxBuilder, Value
from graphdef.targets.onnx.converters._common import (
    Length,
    equal,
    expand,
    finite_limits,
    flatten,
    is_nan,
    larger,
    length,
    reduce,
    sizes,
    take,
    unsqueeze,
    where,
)
from graphdef.targets.onnx.converters._formulas import sqrt
from graphdef.targets.onnx.converters._scatter import scatter_valid_rows
from graphdef.targets.onnx.converters.index import rows_by
from graphdef.targets.onnx.registry import converter

_REDUCTIONS = {"Prod": "mul", "Max": "max", "Min": "min"}


def _combined(rows: Value, ids: Value, count: Length, op: str, start: Any) -> Value:
    """Rows with a negative id are left out."""
    reduction = next((name for word, name in _REDUCTIONS.items() if word in op), "add")
    target = expand(rows.build.const(start, rows.dtype), [count, *sizes(rows)[1:]])
    result = scatter_valid_rows(target, ids, rows, reduction)
    if reduction in ("max", "min") and rows.dtype.is_floating:  # ONNX Runtime passes over a NaN.
        result = where(_combined(is_nan(rows).cast(DType.int32), ids, count, "Sum", 0) > 0, np.nan, result)
    return result


def _by_sorted_ids(rows: Value, ids: Value, count: Length | None, op: str) -> Value:
    build, ids = rows.build, ids.cast(DType.int64)
    count = larger(reduce("ReduceMax", ids, None), -1) + 1 if count is None else count
    members = _combined(expand(build.const(1), sizes(ids)), ids, count, "Sum", 0)
    members = unsqueeze(members, *range(1, rows.rank))
    if "Max" in op or "Min" in op:
        ends = finite_limits(rows.dtype) if rows.dtype.is_integer else (-np.inf, np.inf)
        return where(equal(members, 0), 0, _combined(rows, ids, count, op, ends["Min" in op]))
    totals = _combined(rows.cast(DType.int64) if rows.dtype.is_integer else rows, ids, count, op, "Prod" in op)
    divisor = larger(members, 1).cast(totals.dtype)
    return totals / divisor if "Mean" in op else totals / sqrt(divisor) if "SqrtN" in op else totals


@converter(traits.SORTED_SEGMENT_REDUCTIONS)
def segment(build: OnnxBuilder, data: Value, ids: Value, *, op: str) -> Value:
    return _by_sorted_ids(data, ids, None, op)


@converter(traits.UNSORTED_SEGMENT_REDUCTIONS)
def unsorted_segment(build: OnnxBuilder, data: Value, ids: Value, num_segments: Value, *, T: DType, op: str) -> Value:
    start = finite_limits(T)["Min" in op] if "Max" in op or "Min" in op else "Prod" in op
    return _combined(rows_by(data, ids), flatten(ids), length(num_segments), op, start)


@converter(traits.SPARSE_SEGMENT_REDUCTIONS, *[f"{op}WithNumSegments" for op in traits.SPARSE_SEGMENT_REDUCTIONS])
def sparse_segment(
    build: OnnxBuilder, data: Value, indices: Value, ids: Value, num_segments: Value | None = None, *, op: str
) -> Value:
    return _by_sorted_ids(take(data, indices), ids, None if num_segments is None else length(num_segments), op)
