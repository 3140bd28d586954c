"""Sampling images at computed places."""

from collections.abc import Callable

from graphdef.ir.dtypes import DType
from graphdef.targets.onnx.builder import OnnxBuilder, Value
from graphdef.targets.onnx.converters._common import (
    Length,
    apply,
    arange,
    lengths,
    part,
    reshape,
    sizes,
    take,
    tensor,
    unsqueeze,
    where,
)
from graphdef.targets.onnx.converters._formulas import round_half_away
from graphdef.targets.onnx.registry import converter


def _places(start: Value, stop: Value, pixels: Length, count: Length) -> tuple[Value, Value]:
    """Evenly spaced places in each box, with 0 for those outside the image; and which are inside."""
    build = start.build
    last, gaps = tensor(build, pixels - 1, DType.float32), tensor(build, count - 1, DType.float32)
    spaced = start * last + arange(build, count, DType.float32) * ((stop - start) * last / gaps)
    places = where(gaps > 0, spaced, 0.5 * (start + stop) * last)
    is_inside = (places >= 0) & (places <= last)
    return where(is_inside, places, 0), is_inside


@converter("CropAndResize")
def crop_and_resize(
    build: OnnxBuilder,
    images: Value,
    boxes: Value,
    owners: Value,
    extent: Value,
    *,
    method: str,
    extrapolation_value: float,
) -> Value:
    batch, height, width, channels = sizes(images.with_shape((None,) * 4))
    pixels = reshape(images, [batch * height * width, channels]).cast(DType.float32)
    top, left, bottom, right = (part(boxes, 1, index, index + 1) for index in range(4))
    counts = lengths(extent, 2)
    rows, has_row = (unsqueeze(each, 2) for each in _places(top, bottom, height, counts[0]))
    columns, has_column = (unsqueeze(each, 1) for each in _places(left, right, width, counts[1]))
    starts = unsqueeze(owners.cast(DType.int64), 1, 2) * height

    def at(row: Value, column: Value) -> Value:
        return take(pixels, (starts + row.cast(DType.int64)) * width + column.cast(DType.int64))

    def between(places: Value, sample: Callable[[Value], Value]) -> Value:
        lower = apply("Floor", places)
        first = sample(lower)
        return first + (sample(apply("Ceil", places)) - first) * unsqueeze(places - lower, 3)

    if method == "nearest":
        values = at(round_half_away(rows), round_half_away(columns))
    else:
        values = between(rows, lambda row: between(columns, lambda column: at(row, column)))
    return where(unsqueeze(has_row & has_column, 3), values, extrapolation_value)
