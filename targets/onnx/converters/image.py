"""Colour spaces and colour adjustments."""

from graphdef.targets.onnx.builder import OnnxBuilder, Value
from graphdef.targets.onnx.converters._common import (
    apply,
    clip,
    equal,
    reduce,
    stack,
    take,
    unsqueeze,
    where,
)
from graphdef.targets.onnx.registry import converter


def _hue_spread_value(rgb: Value) -> tuple[Value, Value, Value]:
    """The hue in [0, 1), the greatest channel less the least, and the greatest."""
    red, green, blue = (take(rgb, channel, -1) for channel in range(3))
    value = apply("Max", red, green, blue)
    spread = value - apply("Min", red, green, blue)
    unit = 1 / spread * (1 / 6)
    hue = where(equal(green, value), unit * (blue - red) + 2 / 6, unit * (red - green) + 4 / 6)
    hue = where(spread > 0, where(equal(red, value), unit * (green - blue), hue), 0)
    return where(hue < 0, hue + 1, hue), spread, value


def _rgb(hue: Value, spread: Value, value: Value) -> Value:
    shares = stack([abs(hue * 6 - 3) - 1, 2 - abs(hue * 6 - 2), 2 - abs(hue * 6 - 4)], -1)
    return unsqueeze(value, -1) - unsqueeze(spread, -1) * (1 - clip(shares, 0, 1))


@converter("RGBToHSV")
def rgb_to_hsv(build: OnnxBuilder, images: Value) -> Value:
    hue, spread, value = _hue_spread_value(images)
    return stack([hue, where(value > 0, spread / value, 0), value], -1)


@converter("HSVToRGB")
def hsv_to_rgb(build: OnnxBuilder, images: Value) -> Value:
    hue, saturation, value = (take(images, channel, -1) for channel in range(3))
    return _rgb(hue, saturation * value, value)


@converter("AdjustHue")
def adjust_hue(build: OnnxBuilder, images: Value, delta: Value) -> Value:
    hue, spread, value = _hue_spread_value(images)
    return _rgb(hue + delta - apply("Floor", hue + delta), spread, value)


@converter("AdjustSaturation")
def adjust_saturation(build: OnnxBuilder, images: Value, scale: Value) -> Value:
    hue, spread, value = _hue_spread_value(images)
    return _rgb(hue, clip(where(value > 0, spread / value, 0) * scale, 0, 1) * value, value)


@converter("AdjustContrastv2")
def adjust_contrast(build: OnnxBuilder, images: Value, factor: Value) -> Value:
    mean = reduce("ReduceMean", images, [-3, -2], keep=True)
    return (images - mean) * factor + mean
