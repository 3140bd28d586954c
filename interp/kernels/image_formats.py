"""Decoding and encoding images that are held in strings. All but BMP and writing PNG need the `images` extra."""

import io
import struct

import numpy as np

from graphdef.interp.kernels import _gif, _jpeg, _png
from graphdef.interp.kernels._common import require, require_rank, scalar, vector
from graphdef.interp.kernels._pillow import opened, pillow
from graphdef.interp.kernels._text import strings
from graphdef.interp.registry import kernel
from graphdef.ir.dtypes import Array, DType
from graphdef.ir.errors import GraphError

_MAGIC = {"JPEG": _jpeg.JPEG_MAGIC, "PNG": _png.PNG_MAGIC, "GIF": b"GIF8", "BMP": b"BM"}
_BMP_HEADER = struct.Struct("<10xi4xii2xH2x")
_DENSITY_AT = 13
_DENSITY_UNITS = {"in": 1, "cm": 2}


def _kind_of(contents: bytes) -> str:
    for kind, magic in _MAGIC.items():
        if contents.startswith(magic):
            return kind
    raise GraphError("the string is not a JPEG, PNG, GIF or BMP image")


@kernel("DecodeJpeg", "DecodePng", "DecodeGif", "DecodeBmp", "DecodeImage")
def decode(
    contents: Array,
    *,
    channels: int = 3,
    dtype: DType = DType.uint8,
    expand_animations: bool = False,
    ratio: int = 1,
    fancy_upscaling: bool = True,
    dct_method: str = "",
    op: str,
) -> Array:
    """As in TensorFlow, the bytes say what the format is, and the op says what rank the result has."""
    data = scalar(contents, "contents")
    kind = _kind_of(data)
    require(channels in (0, 1, 3, 4), "channels must be 0, 1, 3 or 4")
    require(ratio in (1, 2, 4, 8), "ratio must be 1, 2, 4 or 8")
    require(dct_method in ("", "INTEGER_FAST", "INTEGER_ACCURATE"), "dct_method is not known")
    require(op == "DecodeImage" or (kind == "BMP") == (op == "DecodeBmp"), f"the op cannot decode a {kind} image")
    require(kind == "JPEG" or op != "DecodeAndCropJpeg", f"the op cannot decode a {kind} image")
    if kind == "GIF":
        require(channels in (0, 3), "a GIF image can be decoded to 3 channels only")
        frames = _as_dtype(_gif.decode_gif(data), dtype)
        if op == "DecodeGif" or expand_animations:
            return frames
        require(len(frames) == 1 or op == "DecodeImage", "the op cannot decode an animation")
        return np.asarray(frames[0])
    if kind == "JPEG":
        is_accurate = dct_method == "INTEGER_ACCURATE"
        image = _jpeg.decode_jpeg(data, channels, ratio=ratio, is_smooth=fancy_upscaling, is_accurate=is_accurate)
    elif kind == "PNG":
        image = _png.decode_png(data, channels, 8 if dtype is DType.uint8 else 16)
    else:
        image = _bitmap(data, channels)
    return _as_dtype(image[None] if op == "DecodeGif" else image, dtype)


def _as_dtype(pixels: Array, dtype: DType) -> Array:
    if dtype is DType.float32:
        return pixels * np.float32(1 / np.iinfo(pixels.dtype).max)
    return pixels if pixels.dtype == dtype.numpy else pixels * np.uint16(256)


def _bitmap(contents: bytes, channels: int) -> Array:
    """TensorFlow reads the rows as they lie in the file, and ignores any palette."""
    require(channels != 1, "for a BMP image, channels must be 0, 3 or 4")
    require(len(contents) >= _BMP_HEADER.size, "the header of the BMP image is cut short")
    start, width, height, bits = _BMP_HEADER.unpack_from(contents)
    depth, stride = bits // 8, (bits * width + 31) // 32 * 4
    require(depth in (1, 3, 4), "a BMP image must have 8, 24 or 32 bits a pixel")
    require(width > 0 and height and start >= 0, "the header of the BMP image is damaged")
    require(start + stride * abs(height) <= len(contents), "the BMP image is cut short")
    rows = np.frombuffer(contents, np.uint8, stride * abs(height), start).reshape(-1, stride)
    stored = rows[:: -1 if height > 0 else 1, : width * depth].reshape(-1, width, depth)
    pixels = np.full((*stored.shape[:2], 4), 255, np.uint8)
    pixels[..., :3] = stored[..., 2::-1]
    if depth == 4:
        pixels[..., 3] = stored[..., 3]
    return pixels[..., : channels or depth]


@kernel("DecodeAndCropJpeg")
def decode_and_crop(
    contents: Array, window: Array, *, channels: int, ratio: int, fancy_upscaling: bool, dct_method: str, op: str
) -> Array:
    require(window.shape == (4,), "crop_window must have four elements")
    image = decode(
        contents, channels=channels, ratio=ratio, fancy_upscaling=fancy_upscaling, dct_method=dct_method, op=op
    )
    top, left, height, width = vector(window, "crop_window")
    fits = 0 <= top < top + height <= image.shape[0] and 0 <= left < left + width <= image.shape[1]
    require(fits, f"crop_window does not lie within an image of shape {list(image.shape)}")
    return image[top : top + height, left : left + width]


@kernel("ExtractJpegShape")
def jpeg_shape(contents: Array, *, output_type: DType) -> Array:
    with opened(scalar(contents, "contents"), "JPEG") as image:
        return np.array([image.height, image.width, image.layers], output_type.numpy)


@kernel("EncodePng")
def encode_png(images: Array, *, compression: int) -> Array:
    require(images.ndim >= 3 and images.size, "the image must have rank 3 or more, and some pixels")
    require(images.shape[-1] <= 4, "the image must have 1 to 4 channels")
    require(-1 <= compression <= 9, "compression must lie between -1 and 9")
    encoded = (_png.encode_png(image, compression) for image in images.reshape(-1, *images.shape[-3:]))
    return strings(encoded, images.shape[:-3])


@kernel("EncodeJpeg")
def encode_jpeg(
    image: Array,
    *,
    quality: int,
    format: str = "",
    progressive: bool = False,
    optimize_size: bool = False,
    chroma_downsampling: bool = True,
    density_unit: str = "in",
    x_density: int = 300,
    y_density: int = 300,
    xmp_metadata: bytes = b"",
) -> bytes:
    require_rank(image, 3, "the image")
    allowed = {"": (1, 3), "grayscale": (1,), "rgb": (3,)}[format]
    require(image.shape[2] in allowed and image.size, f"the image must have pixels, and channels in {allowed}")
    require(0 <= quality <= 100, "quality must lie between 0 and 100")
    is_grey, file = image.shape[2] == 1, io.BytesIO()
    pillow("JPEG").fromarray(image[..., 0] if is_grey else image).save(
        file,
        "JPEG",
        quality=quality,
        progressive=progressive,
        optimize=optimize_size,
        subsampling="4:2:0" if chroma_downsampling and not is_grey else "4:4:4",
        xmp=xmp_metadata,
    )
    density = _DENSITY_UNITS[density_unit], x_density % 2**16, y_density % 2**16
    struct.pack_into(">BHH", file.getbuffer(), _DENSITY_AT, *density)
    return file.getvalue()


@kernel("EncodeJpegVariableQuality")
def encode_jpeg_with_quality(image: Array, quality: Array) -> bytes:
    return encode_jpeg(image, quality=scalar(quality, "quality"))
