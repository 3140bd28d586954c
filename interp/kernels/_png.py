"""PNG images."""

import struct
import zlib

import numpy as np

from graphdef.interp.kernels._common import require
from graphdef.interp.kernels._pillow import opened
from graphdef.ir.dtypes import Array

PNG_MAGIC = b"\x89PNG\r\n\x1a\n"
_DEPTH_AT = 24
_COLOUR_TYPES = {1: 0, 2: 4, 3: 2, 4: 6}  # By the number of channels.
_HAS_COLOUR, _HAS_ALPHA = 2, 4
_GREY_WEIGHTS = np.array([9797, 19234, 3737], np.int32)  # Out of 2**15.
_SRGB_GAMMA, _NEGLIGIBLE_GAMMA = 0.45455, 0.05


def decode_png(contents: bytes, channels: int, bits: int) -> Array:
    """Pixels of 8 or 16 bits. With 0 channels, as many as the file has."""
    with opened(contents, "PNG") as image:
        depth, colour_type = contents[_DEPTH_AT : _DEPTH_AT + 2]
        has_alpha = colour_type & _HAS_ALPHA or (image.mode == "P" and "transparency" in image.info)
        channels = channels or (3 if colour_type & _HAS_COLOUR else 1) + bool(has_alpha)
        if depth == 16 and not colour_type:
            grey = np.asarray(image).astype(np.uint16)
            alpha = np.where(grey == image.info.get("transparency", -1), 0, 0xFFFF).astype(np.uint16)
            pixels = np.stack([grey, grey, grey, alpha], axis=2)
        else:
            require(depth < 16 or bits < 16, "a PNG image with colour or alpha can be read at 8 bits, but not at 16")
            pixels = np.asarray(image.convert("RGBA"))
        gamma = _SRGB_GAMMA if "srgb" in image.info else image.info.get("gamma") or 1
    if channels <= 2:
        grey = _grey(pixels[..., :3], gamma) if colour_type & _HAS_COLOUR else pixels[..., 0]
        pixels = np.stack([grey, pixels[..., 3]], axis=2)
    pixels = pixels[..., :channels]
    if pixels.itemsize * 8 == bits:
        return pixels
    return pixels * np.uint16(0x101) if bits == 16 else (pixels >> 8).astype(np.uint8)


def _grey(colours: Array, gamma: float) -> Array:
    """If the file states its gamma, libpng mixes the colours in linear light."""
    if abs(gamma - 1) <= _NEGLIGIBLE_GAMMA:
        return np.asarray(np.dot(colours, _GREY_WEIGHTS) >> 15, np.uint8)
    to_linear, from_linear = ((255 * np.linspace(0, 1, 256) ** power + 0.5).astype(int) for power in (1 / gamma, gamma))
    mixed = from_linear[(to_linear[colours] @ _GREY_WEIGHTS + 2**14) >> 15]
    return np.where(np.ptp(colours, axis=2), mixed, colours[..., 0]).astype(np.uint8)


def encode_png(image: Array, compression: int = -1) -> bytes:
    height, width, channels = image.shape
    header = struct.pack(">IIBBxxx", width, height, 8 * image.itemsize, _COLOUR_TYPES[channels])
    rows = image.astype(image.dtype.newbyteorder(">"), order="C").reshape(height, -1).view(np.uint8)
    unfiltered = np.pad(rows, [(0, 0), (1, 0)])
    chunks = b"IHDR" + header, b"IDAT" + zlib.compress(unfiltered.tobytes(), compression), b"IEND"
    return PNG_MAGIC + b"".join(
        (len(chunk) - 4).to_bytes(4) + chunk + zlib.crc32(chunk).to_bytes(4) for chunk in chunks
    )
