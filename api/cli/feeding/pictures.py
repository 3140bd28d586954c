"""A picture as the tensor that an input takes."""

import numpy as np

from graphdef.cli.feeding.inputs import FedTensor, arranged, computed
from graphdef.cli.terminal import warn
from graphdef.interp.kernels._pillow import opened
from graphdef.ir.dtypes import Array, DType
from graphdef.ir.errors import GraphError

# Batch, height, width and channels. Where several fit, TensorFlow's own order comes first.
_LAYOUTS = ("NHWC", "NCHW", "HWC", "CHW", "NHW", "HW")
_CHANNELS = (1, 3, 4)
_GREY_WEIGHTS = (0.299, 0.587, 0.114)


def picture_feed(content: bytes, fed: FedTensor, pixel_range: list[float] | None, *, resize: bool) -> Array:
    pixels = _decoded(content, fed)
    white = np.iinfo(pixels.dtype).max
    height, width, channels = pixels.shape
    layout = _layout(fed, {"H": height, "W": width})
    if layout is None and (count := _flat_channels(fed, height * width)):
        values = _with_channels(pixels, count, white).reshape([1] * (len(fed.known_dims()) - 1) + [-1])
    else:
        layout = layout or _layout_after_resizing(fed, height, width, resize=resize)
        sizes = fed.sizes(layout)
        pixels = _with_channels(pixels, sizes.get("C", 1) or channels, white)
        size = [sizes["H"] or height, sizes["W"] or width]
        if size != [height, width]:
            pixels = computed("ResizeBilinear", pixels[None], size, half_pixel_centers=True)[0]
        values = arranged(pixels, "HWC", layout)
    is_float = fed.dtype is not None and fed.dtype.is_floating
    if pixel_range:
        low, high = pixel_range
        values = low + values.astype(np.float64) * (high - low) / white
    elif is_float:
        warn(f"note: the pixels for {fed.name!r} run from 0 to {white}; --pixel-range 0 1 would scale them")
    return values if is_float or values.dtype.kind != "f" else np.rint(values)


def _decoded(content: bytes, fed: FedTensor) -> Array:
    """Height by width by channels."""
    if content.startswith((b"BM", b"RIFF")):  # DecodeImage has no WebP, and takes a BMP's palette indices for greys.
        with opened(content, "BMP" if content.startswith(b"BM") else "WEBP") as image:
            return np.atleast_3d(np.asarray(image if image.mode in ("L", "RGBA") else image.convert("RGB")))
    depth = DType.uint16 if fed.dtype is DType.uint16 and content.startswith(b"\x89PNG") else DType.uint8
    return computed("DecodeImage", content, dtype=depth, expand_animations=False)


def _layout(fed: FedTensor, sizes: dict[str, int]) -> str | None:
    fitting = [layout for layout in _LAYOUTS if fed.fits(layout, sizes)]
    channels = {layout: fed.sizes(layout).get("C", 1) for layout in fitting}
    declared = [layout for layout in fitting if "C" in layout and channels[layout] in _CHANNELS]
    # Channels come first only where the input says how many there are.
    others = [layout for layout in fitting if "C" not in layout or (layout[-1] == "C" and channels[layout] is None)]
    return next(iter(declared + others), None)


def _flat_channels(fed: FedTensor, area: int) -> int | None:
    """For an input that takes all the pixels in one row."""
    return next((n for n in _CHANNELS if any(fed.fits(layout, {"P": area * n}) for layout in ("NP", "P"))), None)


def _layout_after_resizing(fed: FedTensor, height: int, width: int, *, resize: bool) -> str:
    layout, problem = _layout(fed, {}), f"the picture is {height} high and {width} wide, but {fed}"
    if layout is None or (layout == "HW" and fed.known_dims()[0] in (None, 1)):
        raise GraphError(f"{problem}, which is not one picture with 1, 3 or 4 channels. Feed a .npy file.")
    if not resize:
        raise GraphError(f"{problem}. Crop it yourself, or give --resize-pictures to stretch it.")
    return layout


def _with_channels(pixels: Array, wanted: int, white: int) -> Array:
    count = pixels.shape[2]
    if count == wanted:
        return pixels
    colour = pixels[..., :3] if count >= 3 else pixels[..., :1].repeat(3, axis=2)
    if wanted == 1:
        grey: Array = np.rint(colour @ np.array(_GREY_WEIGHTS)).astype(pixels.dtype)
        return grey[..., None]
    alpha = pixels[..., 1:] if count == 2 else np.full_like(pixels[..., :1], white)
    return colour if wanted == 3 else np.concatenate([colour, alpha], axis=2)
