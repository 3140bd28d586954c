"""GIF images. TensorFlow draws each frame on the one before, whatever the file says of disposing of that."""

import struct
from collections.abc import Iterator

import numpy as np

from graphdef.interp.kernels._common import require, zeros
from graphdef.interp.kernels._pillow import opened
from graphdef.ir.dtypes import Array

_SCREEN, _FRAME = struct.Struct("<6xHHBxx"), struct.Struct("<xHHHHB")
_CUT_SHORT = "the GIF image is cut short"
_HAS_PALETTE, _IS_INTERLACED = 0x80, 0x40


def decode_gif(contents: bytes) -> Array:
    require(len(contents) > _SCREEN.size, _CUT_SHORT)
    frames = list(_frames(contents))
    require(frames, "the GIF image has no frame")
    height, width = (max(indices.shape[axis] for _, _, indices, _, _ in frames) for axis in (0, 1))
    images = zeros((len(frames), height, width, 3), np.dtype(np.uint8))
    for number, (left, top, indices, palette, clear) in enumerate(frames):
        images[number] = images[max(number - 1, 0)]
        region = images[number, top : top + indices.shape[0], left : left + indices.shape[1]]
        shown = indices[: region.shape[0], : region.shape[1]]
        require((shown < len(palette)).all(), "a colour of the GIF image is not in its palette")
        region[shown != clear] = palette[shown[shown != clear]]
    return images


def _frames(contents: bytes) -> Iterator[tuple[int, int, Array, Array, int]]:
    """Of each frame: its left and top, its indices, their palette, and the index that is transparent or -1."""
    shared, at = _palette(contents, _SCREEN.size, _SCREEN.unpack_from(contents)[2])
    clear = -1
    while (kind := contents[at : at + 1]) != b";":
        require(kind in (b"!", b","), "the GIF image is damaged" if kind else _CUT_SHORT)
        if kind == b"!":
            start, at = at, _after_blocks(contents, at + 2)
            if contents[start + 1 : start + 3] == b"\xf9\x04" and clear < 0 and contents[start + 3] & 1:
                clear = contents[start + 6]
            continue
        require(at + _FRAME.size <= len(contents), _CUT_SHORT)
        left, top, width, height, flags = _FRAME.unpack_from(contents, at)
        own, start = _palette(contents, at + _FRAME.size, flags)
        at = _after_blocks(contents, start + 1)
        indices = _indices(contents[start:at], width, height, flags & _IS_INTERLACED)
        yield left, top, indices, own if len(own) else shared, clear
        clear = -1


def _palette(contents: bytes, at: int, flags: int) -> tuple[Array, int]:
    size = 3 * (2 << (flags & 7)) if flags & _HAS_PALETTE else 0
    require(at + size <= len(contents), _CUT_SHORT)
    return np.frombuffer(contents[at : at + size], np.uint8).reshape(-1, 3), at + size


def _after_blocks(contents: bytes, at: int) -> int:
    while at < len(contents) and contents[at]:
        at += contents[at] + 1
    require(at < len(contents), _CUT_SHORT)
    return at + 1


def _indices(compressed: bytes, width: int, height: int, flags: int) -> Array:
    """Pillow unpacks them, from a file of that frame alone."""
    screen, frame = _SCREEN.pack(width, height, 0)[6:], _FRAME.pack(0, 0, width, height, flags)[1:]
    with opened(b"GIF89a%s,%s%s;" % (screen, frame, compressed), "GIF") as image:
        return np.asarray(image)
