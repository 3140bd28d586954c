"""PNG images."""

import struct
import zlib
from typing import Any

import numpy as np

from graphdef.interp.kernels._pillow import opened
from graphdef.ir.dtypes import Array

PNG_MAGIC = b"\x89PNG\r\n\x1a\n"
_DEPTH_AT = 24
_COLOUR_TYPES = {1: 0, 2: 4, 3: 2, 4: 6}  # By the number of channels.
_HAS_COLOUR, _HAS_ALPHA = 2, 4
_GREY_WEIGHTS = np.array([9797, 19234, 3737], np.int64)  # Out of 2**15.
_BITS_DROPPED_FOR_8 = 5
_SRGB_GAMMA, _NEGLIGIBLE_GAMMA = 0.45455, 0.05


def decode_png(contents: bytes, channels: int, bits: int) -> Array:
    """Pixels of 8 or 16 bits. With 0 channels, as many as the file has."""
    with opened(contents, "PNG") as image:
        depth, colour_type = contents[_DEPTH_AT : _DEPTH_AT + 2]
        has_alpha = colour_type & _HAS_ALPHA or (image.mode == "P" and "transparency" in image.info)
        channels = channels or (3 if colour_type & _HAS_COLOUR else 1) + bool(has_alpha)
        pixels = _deep_pixels(contents, image, colour_type) if depth == 16 else np.array(image.convert("RGBA"))
        clear = image.info.get("transparency")
        if clear is None and not has_alpha:
            pixels[..., 3] = 2**depth - 1  # Even where the samples have been widened to 8 bits.
        elif not has_alpha:
            scale = 255 // (2**depth - 1) if depth in (2, 4) else 1
            is_clear = (pixels[..., :3] == np.multiply(clear, scale)).all(axis=2)
            pixels[..., 3] = np.where(is_clear, 0, np.iinfo(pixels.dtype).max)
        gamma = _SRGB_GAMMA if "srgb" in image.info else image.info.get("gamma") or 1
    if channels <= 2:
        grey = _grey(pixels[..., :3], gamma, bits) if colour_type & _HAS_COLOUR else pixels[..., 0]
        pixels = np.stack([grey, pixels[..., 3]], axis=2)
    pixels = pixels[..., :channels]
    if pixels.itemsize * 8 == bits:
        return pixels
    return pixels * np.uint16(0x101) if bits == 16 else (pixels >> 8).astype(np.uint8)


def _deep_pixels(contents: bytes, image: Any, colour_type: int) -> Array:
    """RGBA of 16 bits. Of a sample with colour or alpha Pillow keeps one byte, so it is asked for each in turn."""

    def read_as(layout: str) -> Array:
        with opened(contents, "PNG") as again:
            again.tile = [again.tile[0]._replace(args=layout)]
            return np.asarray(again)

    if not colour_type:
        return np.repeat(np.asarray(image).astype(np.uint16)[..., None], 4, axis=2)
    if colour_type == _HAS_ALPHA:
        return read_as("RGBA").view(">u2").astype(np.uint16)[..., [0, 0, 0, 1]]
    samples = np.asarray(image).astype(np.uint16) << 8 | read_as(f"{image.mode};16L")
    return np.asarray(samples.take(range(4), axis=2, mode="clip"))


def _grey(colours: Array, gamma: float, bits: int) -> Array:
    """If the file states its gamma, libpng mixes the colours in linear light, by tables."""
    is_deep, most = colours.itemsize == 2, np.iinfo(colours.dtype).max
    if abs(gamma - 1) <= _NEGLIGIBLE_GAMMA:
        return np.asarray((colours @ _GREY_WEIGHTS + 2**14 * is_deep) >> 15, colours.dtype)
    dropped = _BITS_DROPPED_FOR_8 if is_deep and bits == 8 else 0
    ramp, inverse = np.linspace(0, 1, (most >> dropped) + 1), round(1 / gamma, 5)
    to_linear, from_linear = ((most * ramp**power + 0.5).astype(int) for power in (inverse, gamma))
    mixed = from_linear[(to_linear[colours >> dropped] @ _GREY_WEIGHTS + 2**14) >> 15 >> dropped]
    return np.where(np.ptp(colours, axis=2), mixed, colours[..., 0]).astype(colours.dtype)


def encode_png(image: Array, compression: int = -1) -> bytes:
    height, width, channels = image.shape
    header = struct.pack(">IIBBxxx", width, height, 8 * image.itemsize, _COLOUR_TYPES[channels])
    rows = image.astype(image.dtype.newbyteorder(">"), order="C").reshape(height, -1).view(np.uint8)
    unfiltered = np.pad(rows, [(0, 0), (1, 0)])
    chunks = b"IHDR" + header, b"IDAT" + zlib.compress(unfiltered.tobytes(), compression), b"IEND"
    return PNG_MAGIC + b"".join(
        (len(chunk) - 4).to_bytes(4) + chunk + zlib.crc32(chunk).to_bytes(4) for chunk in chunks
    )
