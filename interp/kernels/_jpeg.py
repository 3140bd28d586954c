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
        stretches = _stretches(image, ratio) if channels == 3 else {}
        require(is_smooth or not is_accurate or not stretches, "INTEGER_ACCURATE needs fancy_upscaling here")
        by_planes = is_smooth and not is_accurate and stretches
        image.draft("L" if channels == 1 else None, (image.width // ratio, image.height // ratio))
        image.decoderconfig = (ratio, not is_accurate)
        if by_planes:  # Told that the file holds the colours that are wanted, libjpeg converts nothing.
            image.tile = [image.tile[0]._replace(args=(image.mode, image.mode))]
        pixels = np.atleast_3d(np.array(image))
        if by_planes:
            for plane, (rows, columns) in stretches.items():
                pixels[..., plane] = _interpolated(pixels[..., plane], rows, columns)
            pixels = _from_planes(pixels, image)
    if pixels.shape[2] == 4:
        return _from_cmyk(pixels, channels, is_inverted="adobe" in image.info)
    return np.broadcast_to(pixels, (*pixels.shape[:2], channels))


def _stretches(image: Any, ratio: int) -> dict[int, tuple[int, int]]:
    """For each plane between whose samples libjpeg would interpolate, how many rows and columns share a sample."""
    most_rows, most_columns = (max(layer[place] for layer in image.layer) for place in (2, 1))
    found = {}
    for plane, (_, columns, rows, _) in enumerate(image.layer):
        stretch = (most_rows // rows, most_columns // columns)
        is_scaled_by_transform = ratio == 8 or (ratio > 1 and stretch == (2, 2))
        is_too_narrow = stretch[1] == 2 and image.width <= 4 * ratio
        if stretch in ((1, 2), (2, 1), (2, 2)) and not is_scaled_by_transform and not is_too_narrow:
            found[plane] = stretch
    return found


def _interpolated(blocky: Array, rows: int, columns: int) -> Array:
    samples = blocky[::rows, ::columns].astype(np.int32)
    if rows == columns:
        smooth = _doubled(_doubled(samples, 0, (0, 0)), 1, (8, 7)) >> 4
    else:
        smooth = _doubled(samples, 0 if rows == 2 else 1, (1, 2)) >> 2
    return smooth[: blocky.shape[0], : blocky.shape[1]]


def _from_planes(planes: Array, image: Any) -> Array:
    """The pixels as Pillow gives them, from planes whose colour space libjpeg tells from the file's markers."""
    transform, has_ink = image.info.get("adobe_transform"), image.layers == 4
    is_named_rgb = transform is None and bytes(layer[0] for layer in image.layer) == b"RGB"
    if transform if has_ink else "jfif" in image.info or not (transform == 0 or is_named_rgb):
        offsets = ((planes[..., 1:3].astype(np.int32) - 128) @ _CHROMA_WEIGHTS + 2**15) >> 16
        colours = np.clip(planes[..., :1] + offsets, 0, 255)
        planes[..., :3] = 255 - colours if has_ink else colours
    return 255 - planes if has_ink else planes


def _doubled(x: Array, axis: int, biases: tuple[int, int]) -> Array:
    """Three times the nearest sample plus the next nearest. The two biases alternate, to round without drift."""
    places = np.arange(x.shape[axis])
    halves = [
        3 * x + x.take(places + step, axis, mode="clip") + bias for step, bias in zip((-1, 1), biases, strict=True)
    ]
    return np.stack(halves, axis + 1).reshape(*x.shape[:axis], -1, *x.shape[axis + 1 :])


def _from_cmyk(inks: Array, channels: int, *, is_inverted: bool) -> Array:
    """Adobe's programs store each ink inverted. Pillow takes every file for one of theirs."""
    require(channels == 3, "a CMYK image can be decoded to 3 channels only")
    light = (255 - inks if is_inverted else inks).astype(np.int32)
    return np.asarray(light[..., :3] * light[..., 3:] // 255, np.uint8)
