"""Colour spaces and colour adjustments."""

from typing import Any

import numpy as np

from graphdef.interp.kernels._common import require, require_rank
from graphdef.interp.kernels._elementwise import working_copy
from graphdef.interp.registry import kernel
from graphdef.ir.dtypes import Array


@kernel("RGBToHSV")
def rgb_to_hsv(images: Array) -> Array:
    hue, spread, value = _hue_spread_value(_colours(images, least_rank=1))
    return np.stack([hue, _saturation(spread, value), value], axis=-1).astype(images.dtype, copy=False)


@kernel("HSVToRGB")
def hsv_to_rgb(images: Array) -> Array:
    hue, saturation, value = np.moveaxis(_colours(images, least_rank=1), -1, 0)
    return _rgb(hue, saturation * value, value).astype(images.dtype, copy=False)


@kernel("AdjustHue")
def adjust_hue(images: Array, delta: Array) -> Array:
    require_rank(delta, 0, "delta")
    hue, spread, value = _hue_spread_value(_colours(images, least_rank=3))
    return _rgb((hue + delta) % 1, spread, value).astype(images.dtype, copy=False)


@kernel("AdjustSaturation")
def adjust_saturation(images: Array, scale: Array) -> Array:
    require_rank(scale, 0, "the scale")
    hue, spread, value = _hue_spread_value(_colours(images, least_rank=3))
    saturation = np.clip(_saturation(spread, value) * scale, 0, 1)
    return _rgb(hue, saturation * value, value).astype(images.dtype, copy=False)


@kernel("AdjustContrastv2")
def adjust_contrast(images: Array, factor: Array) -> Array:
    require(images.ndim >= 3, "the images must have rank 3 or more")
    require_rank(factor, 0, "the contrast factor")
    wide = working_copy(images)
    totals = wide.sum(axis=(-3, -2), keepdims=True, dtype=np.float64)
    mean = (totals / (images.shape[-3] * images.shape[-2])).astype(np.float32)
    adjusted: Array = (wide - mean) * factor + mean
    return adjusted.astype(images.dtype, copy=False)


@kernel("AdjustContrast")
def adjust_contrast_and_clip(images: Array, factor: Array, lowest: Array, highest: Array) -> Any:
    require(lowest.ndim == highest.ndim == 0, "min_value and max_value must have rank 0")
    return np.maximum(np.minimum(adjust_contrast(images.astype(np.float32), factor), highest), lowest)


def _colours(images: Array, least_rank: int) -> Array:
    require(images.ndim >= least_rank, f"the images must have rank {least_rank} or more")
    require(images.shape[-1] == 3, f"the images must have 3 channels, not {images.shape[-1]}")
    return working_copy(images)


def _hue_spread_value(rgb: Array) -> tuple[Array, Array, Array]:
    """The hue in [0, 1), the greatest channel less the least, and the greatest."""
    red, green, blue = np.moveaxis(rgb, -1, 0)
    value = np.maximum(np.maximum(red, green), blue)
    spread = value - np.minimum(np.minimum(red, green), blue)
    unit = 1 / spread * (1 / 6)
    hue = np.select(
        [~(spread > 0), red == value, green == value],
        [0, unit * (green - blue), unit * (blue - red) + 2 / 6],
        unit * (red - green) + 4 / 6,
    ).astype(rgb.dtype, copy=False)
    return np.where(hue < 0, hue + 1, hue), spread, value


def _saturation(spread: Array, value: Array) -> Array:
    return np.where(value > 0, spread / value, 0)


def _rgb(hue: Array, spread: Array, value: Array) -> Array:
    sector = hue * 6
    shares = np.stack([np.abs(sector - 3) - 1, 2 - np.abs(sector - 2), 2 - np.abs(sector - 4)], axis=-1)
    rgb: Array = value[..., None] - spread[..., None] * (1 - np.clip(shares, 0, 1))
    return rgb
