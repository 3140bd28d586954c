"""Writing at indices. ONNX Runtime's ScatterND races where an index repeats, so all of it uses ScatterElements."""

from graphdef.ir.dtypes import DType
from graphdef.targets.onnx.builder import Value
from graphdef.targets.onnx.converters._common import (
    Length,
    concat,
    expand,
    move_axis,
    part,
    shape_of,
    size,
    sizes,
    unsqueeze,
    where,
    zeros,
)
from graphdef.targets.onnx.refusals import require

_OPSET_OF_REDUCTION = {"none": 13, "add": 16, "mul": 16, "max": 18, "min": 18}


def scatter_rows(target: Value, rows: Value, updates: Value, reduction: str = "none") -> Value:
    """Merge each row of `updates` into the row of `target` that the vector `rows` names, in order."""
    build, needed = target.build, _OPSET_OF_REDUCTION[reduction]
    require(build.opset >= needed, f"it needs opset {needed} or later")
    places = expand(unsqueeze(rows.cast(DType.int64), *range(1, updates.rank)), shape_of(updates))
    options = {} if reduction == "none" else {"reduction": reduction}
    return build.op("ScatterElements", target, places, updates, **options)


def scatter_valid_rows(target: Value, rows: Value, updates: Value, reduction: str = "none") -> Value:
    """The same, but an update is dropped if its row is out of range."""
    count, rows = size(target, 0), rows.cast(DType.int64)
    spare = zeros(target.build, [1, *sizes(target)[1:]], target.dtype)
    rows = where((rows >= 0) & (rows < count), rows, count)
    return part(scatter_rows(concat([target, spare], 0), rows, updates, reduction), 0, 0, -1)


def scatter_along(x: Value, axis: int, places: Value, count: Length) -> Value:
    """The opposite of taking `places` along an axis of `count` elements: what came from one place is summed."""
    rows = move_axis(x, axis, 0)
    return move_axis(scatter_rows(zeros(x.build, [count, *sizes(rows)[1:]], x.dtype), places, rows, "add"), 0, axis)
