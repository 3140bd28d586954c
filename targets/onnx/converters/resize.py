"""Resizing batches of images, and the gradients of that.

ONNX's Resize serves where it picks the same pixels. Elsewhere the positions are worked out as TensorFlow does it.
"""

from collections.abc import Sequence
from typing import NamedTuple

from graphdef.ir.dtypes import DType
from graphdef.targets.onnx.builder import OnnxBuilder, Value
from graphdef.targets.onnx.converters._common import (
    Length,
    apply,
    arange,
    clip,
    equal,
    larger,
    lengths,
    reduce,
    size,
    sizes,
    smaller,
    take,
    tensor,
    unsqueeze,
    vector,
    where,
)
from graphdef.targets.onnx.converters._formulas import round_half_away
from graphdef.targets.onnx.converters._scatter import scatter_along
from graphdef.targets.onnx.layouts import channels_first, in_format
from graphdef.targets.onnx.registry import converter

_CUBIC_TABLE_STEPS = 1024


class _Axis(NamedTuple):
    """How `wanted` output pixels lie over `given` input pixels."""

    build: OnnxBuilder
    given: Length
    wanted: Length
    align_corners: bool
    half_pixel_centers: bool

    @property
    def scale(self) -> Value:
        given, wanted = (tensor(self.build, each, DType.float32) for each in (self.given, self.wanted))
        less = (smaller(given, wanted) > 1).cast(DType.float32) if self.align_corners else 0
        return (given - less) / (wanted - less)

    def places(self) -> Value:
        return (arange(self.build, self.wanted, DType.float32) + 0.5 * self.half_pixel_centers) * self.scale

    def clamped(self, sources: Value) -> Value:
        return clip(sources.cast(DType.int64), 0, self.given - 1)

    def nearest(self) -> Value:
        return self.clamped(round_half_away(self.places()) if self.align_corners else apply("Floor", self.places()))

    def linear(self) -> list[tuple[Value, Value]]:
        """The source and the weight of each tap."""
        centres = self.places() - 0.5 * self.half_pixel_centers
        lower = apply("Floor", centres)
        return [(self.clamped(lower), 1 - (centres - lower)), (self.clamped(apply("Ceil", centres)), centres - lower)]

    def cubic(self) -> list[tuple[Value, Value]]:
        centres, a = self.places() - 0.5 * self.half_pixel_centers, -0.5 if self.half_pixel_centers else -0.75
        lower = apply("Floor", centres)
        fraction, taps = apply("Round", (centres - lower) * _CUBIC_TABLE_STEPS) / _CUBIC_TABLE_STEPS, []
        for step in range(-1, 3):
            x, sources = abs(fraction - step), self.clamped(lower + step)
            weight = (
                ((a + 2) * x - (a + 3)) * x * x + 1 if step in (0, 1) else ((a * x - 5 * a) * x + 8 * a) * x - 4 * a
            )
            is_inside = equal(sources.cast(DType.float32), lower + step)
            taps.append((sources, where(is_inside, weight, 0) if self.half_pixel_centers else weight))
        total = self.build.op("Sum", *[weight for _, weight in taps])
        return [(sources, weight / total) for sources, weight in taps] if self.half_pixel_centers else taps


def _axes(x: Value, wanted: Sequence[Length], align_corners: bool, half_pixel_centers: bool) -> dict[int, _Axis]:
    return {axis: _Axis(x.build, size(x, axis), wanted[axis - 2], align_corners, half_pixel_centers) for axis in (2, 3)}


def _along(values: Value, axis: int) -> Value:
    return unsqueeze(values, *range(1, 4 - axis))


def _resize(x: Value, wanted: Sequence[Length], coordinates: str, **options: str) -> Value:
    """Scales that are whole numbers let the batch stay unknown, and let runtimes take their fast paths."""
    pairs = list(zip(sizes(x)[2:], wanted, strict=True))
    options["coordinate_transformation_mode"] = coordinates
    if all(isinstance(old, int) and isinstance(new, int) and old and new % old == 0 for old, new in pairs):
        return x.build.op("Resize", x, None, [1.0, 1.0, *[float(new // old) for old, new in pairs]], **options)
    return x.build.op("Resize", x, None, None, vector(x.build, [*sizes(x)[:2], *wanted]), **options)


@converter("ResizeNearestNeighbor")
def resize_nearest(
    build: OnnxBuilder, images: Value, extent: Value, *, align_corners: bool, half_pixel_centers: bool
) -> Value:
    x, wanted = channels_first(images, rank=4), lengths(extent, 2)
    exact = [[old << power for power in range(8)] for old in x.dims[2:] if old]
    if (
        x.dtype is DType.float32
        and not align_corners
        and len(exact) == 2
        and wanted[0] in exact[0]
        and wanted[1] in exact[1]
    ):
        return in_format(_resize(x, wanted, "asymmetric", mode="nearest", nearest_mode="floor"))
    for axis, grid in _axes(x, wanted, align_corners, half_pixel_centers).items():
        x = take(x, grid.nearest(), axis)
    return in_format(x)


@converter("ResizeBilinear")
def resize_bilinear(
    build: OnnxBuilder, images: Value, extent: Value, *, align_corners: bool, half_pixel_centers: bool
) -> Value:
    coordinates = "align_corners" if align_corners else "half_pixel" if half_pixel_centers else "asymmetric"
    x = channels_first(images, rank=4).cast(DType.float32)
    return in_format(_resize(x, lengths(extent, 2), coordinates, mode="linear"))


@converter("ResizeBicubic")
def resize_bicubic(
    build: OnnxBuilder, images: Value, extent: Value, *, align_corners: bool, half_pixel_centers: bool
) -> Value:
    x = channels_first(images, rank=4).cast(DType.float32)
    for axis, grid in _axes(x, lengths(extent, 2), align_corners, half_pixel_centers).items():
        x = build.op("Sum", *[take(x, sources, axis) * _along(weight, axis) for sources, weight in grid.cubic()])
    return in_format(x)


@converter("ResizeArea")
def resize_area(build: OnnxBuilder, images: Value, extent: Value, *, align_corners: bool) -> Value:
    x = channels_first(images, rank=4).cast(DType.float32)
    for axis, grid in _axes(x, lengths(extent, 2), align_corners, False).items():
        steps = unsqueeze(arange(build, grid.wanted, DType.float32), 1)
        starts, stops = steps * grid.scale, (steps + 1) * grid.scale
        cells = apply("Floor", starts) + arange(build, apply("Ceil", grid.scale).cast(DType.int64) + 1, DType.float32)
        weights = (smaller(cells + 1, stops) - larger(cells, starts)) / grid.scale
        weights = unsqueeze(weights, 2) if axis == 2 else weights
        x = reduce("ReduceSum", where(weights > 0, take(x, grid.clamped(cells), axis) * weights, 0), [axis + 1])
    return in_format(x)


@converter("ResizeNearestNeighborGrad")
def resize_nearest_gradient(
    build: OnnxBuilder, gradient: Value, extent: Value, *, align_corners: bool, half_pixel_centers: bool
) -> Value:
    x = channels_first(gradient, rank=4)
    for axis, count in enumerate(lengths(extent, 2), 2):
        x = scatter_along(
            x, axis, _Axis(build, count, size(x, axis), align_corners, half_pixel_centers).nearest(), count
        )
    return in_format(x)


@converter("ResizeBilinearGrad", "ResizeBicubicGrad")
def resize_gradient(
    build: OnnxBuilder, gradient: Value, images: Value, *, op: str, align_corners: bool, half_pixel_centers: bool
) -> Value:
    x = channels_first(gradient, rank=4)
    for axis, grid in _axes(channels_first(images, rank=4), sizes(x)[2:], align_corners, half_pixel_centers).items():
        taps = grid.linear() if op == "ResizeBilinearGrad" else grid.cubic()
        x = build.op(
            "Sum", *[scatter_along(x * _along(weight, axis), axis, sources, grid.given) for sources, weight in taps]
        )
    return in_format(x)
