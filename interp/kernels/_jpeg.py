"""JPEG images.

TensorFlow's default is libjpeg's fast inverse DCT with smooth upsampling of the colour planes. Pillow offers the fast
transform only with blocky upsampling, so in that case it decodes the planes, and the last two steps are done here.
"""

from typing import Any

import numpy as np

from graphdef.interp.kernels._common import require
from graphdef.interp.kernels._pillow import opened
from graphdef.ir.dtypes import Array

JPEG_MAGIC = b"\xff\xd8\xff"
_CHROMA_WEIGHTS = np.array([[0, -22554, 116130], [91881, -46802, 0]], np.int32)  # Out of 2**16.


def decode_jpeg(contents: bytes, channels: int, *, ratio: int, is_smooth: bool, is_accurate: bool) -> Array:
    require(channels in (0, 1, 3), "a JPEG image can be decoded to 1 or 3 channels")
    with opened(contents, "JPEG") as image:
        require(min(image.size) >= ratio, f"the image is too small to be scaled down by {ratio}")
        channels = channels or min(image.layers, 3)
        stretch = _chroma_stretch(image, ratio) if channels == 3 else None
        require(is_smooth or not is_accurate or stretch is None, "INTEGER_ACCURATE needs fancy_upscaling here")
        by_planes = is_smooth and not is_accurate and stretch is not None
        mode = "YCbCr" if by_planes else "L" if channels == 1 else None
        image.draft(mode, (image.width // ratio, image.height // ratio))
        image.decoderconfig = (ratio, not is_accurate)
        pixels = np.atleast_3d(np.asarray(image))
    if by_planes and stretch is not None:
        return _to_rgb(pixels, *stretch)
    if pixels.shape[2] == 4:
        return _from_cmyk(pixels, channels)
    return np.broadcast_to(pixels, (*pixels.shape[:2], channels))


def _chroma_stretch(image: Any, ratio: int) -> tuple[int, int] | None:
    """How many rows and columns share a colour sample, if libjpeg would interpolate between the samples."""
    factors = [(rows, columns) for _, columns, rows, _ in image.layer]
    if factors[1:] != [(1, 1), (1, 1)] or factors[0] not in ((1, 2), (2, 1), (2, 2)):
        return None
    is_scaled_by_transform = ratio == 8 or (ratio > 1 and factors[0] == (2, 2))
    is_too_narrow = factors[0][1] == 2 and image.width <= 4 * ratio
    return None if is_scaled_by_transform or is_too_narrow else factors[0]


def _to_rgb(planes: Array, rows: int, columns: int) -> Array:
    chroma = planes[::rows, ::columns, 1:].astype(np.int32)
    if rows == columns:
        chroma = _doubled(_doubled(chroma, 0, (0, 0)), 1, (8, 7)) >> 4
    else:
        chroma = _doubled(chroma, 0 if rows == 2 else 1, (1, 2)) >> 2
    offsets = ((chroma[: planes.shape[0], : planes.shape[1]] - 128) @ _CHROMA_WEIGHTS + 2**15) >> 16
    return np.asarray(np.clip(planes[..., :1] + offsets, 0, 255), np.uint8)


def _doubled(x: Array, axis: int, biases: tuple[int, int]) -> Array:
    """Three times the nearest sample plus the next nearest. The two biases alternate, to round without drift."""
    places = np.arange(x.shape[axis])
    halves = [
        3 * x + x.take(places + step, axis, mode="clip") + bias for step, bias in zip((-1, 1), biases, strict=True)
    ]
    return np.stack(halves, axis + 1).reshape(*x.shape[:axis], -1, *x.shape[axis + 1 :])


def _from_cmyk(inks: Array, channels: int) -> Array:
    require(channels == 3, "a CMYK image can be decoded to 3 channels only")
    light = 255 - inks.astype(np.int32)
    return np.asarray(light[..., :3] * light[..., 3:] // 255, np.uint8)
