"""Decoding and encoding images."""

from graphdef.passes.shapes.facts import Fact
from graphdef.passes.shapes.registry import shape_rule
from graphdef.passes.shapes.shape_rules._common import Result, leading, vector_items


@shape_rule("DecodeJpeg", "DecodePng", "DecodeBmp", "DecodeAndCropJpeg")
def decode(contents: Fact, crop_window: Fact | None = None, *, channels: int) -> Result:
    window = (None,) * 4 if crop_window is None else vector_items(crop_window, 4, "crop_window")
    return (*window[2:], channels or None)


@shape_rule("DecodeImage")
def decode_any(contents: Fact, *, channels: int, expand_animations: bool) -> Result:
    return None if expand_animations else decode(contents, channels=channels)


@shape_rule("DecodeGif")
def decode_animation(contents: Fact) -> Result:
    return None, None, None, 3


@shape_rule("ExtractJpegShape")
def jpeg_shape(contents: Fact) -> Result:
    return (3,)


@shape_rule("EncodeJpeg", "EncodeJpegVariableQuality", "EncodePng")
def encode(images: Fact, quality: Fact | None = None, *, op: str) -> Result:
    return leading(images, 3) if op == "EncodePng" else ()
