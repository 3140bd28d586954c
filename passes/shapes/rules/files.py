"""Ops that read files, decode images or write summaries. They have no kernels, but many models hold them."""

from graphdef.passes.shapes.facts import Fact
from graphdef.passes.shapes.registry import shape_rule
from graphdef.passes.shapes.rules._common import Result, vector_items


@shape_rule("ReadFile", "EncodeJpeg", "ScalarSummary", "HistogramSummary", "ImageSummary", "MergeSummary")
@shape_rule("AudioSummary", "AudioSummaryV2", "TensorSummary", "TensorSummaryV2")
def one_string(*inputs: Fact | list[Fact]) -> Result:
    return ()


@shape_rule("DecodeJpeg", "DecodePng", "DecodeBmp", "DecodeAndCropJpeg")
def decode_image(contents: Fact, crop_window: Fact | None = None, *, channels: int) -> Result:
    window = (None,) * 4 if crop_window is None else vector_items(crop_window, 4, "crop_window")
    return (*window[2:], channels or None)


@shape_rule("DecodeGif")
def decode_animation(contents: Fact) -> Result:
    return None, None, None, 3
