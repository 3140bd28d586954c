"""The summary ops of TensorFlow 1, which give a serialized Summary and write no file."""

import functools
import struct
import sys

import numpy as np

from graphdef.interp.kernels._common import require, require_rank, scalar
from graphdef.interp.kernels._png import encode_png
from graphdef.interp.kernels._tensor_proto import encode_tensor
from graphdef.interp.kernels.audio import encode_wav
from graphdef.interp.registry import kernel
from graphdef.ir.dtypes import Array, DType
from graphdef.ir.node import Node
from graphdef.ir.tensor import Tensor
from graphdef.ir.wire import FIXED32, FIXED64, delimited, encode_field, optional, submessages

# The fields of Summary.Value.
_TAG, _SIMPLE_VALUE, _IMAGE, _HISTOGRAM, _AUDIO, _NODE_NAME, _TENSOR, _METADATA = 1, 2, 4, 5, 6, 7, 8, 9


def _value(tag: bytes, *fields: bytes) -> bytes:
    """A Summary of one value. Joining several gives a Summary of them all."""
    return delimited(1, optional(_TAG, tag), *fields)


def _numbered(tag: Array, kind: str, most: int, count: int) -> list[bytes]:
    stem = scalar(tag, "the tag") + f"/{kind}".encode()
    return [stem + b"/%d" % index if most > 1 else stem for index in range(min(most, count))]


@kernel("ScalarSummary")
def scalars(tags: Array, values: Array) -> bytes:
    require(tags.shape == values.shape, "tags and values must have one shape")
    pairs = zip(tags.flat, values.astype("<f4").flat, strict=True)
    return b"".join(_value(tag, encode_field(_SIMPLE_VALUE, FIXED32, value.tobytes())) for tag, value in pairs)


@functools.cache
def _bucket_limits() -> Array:
    limits = [1e-12]
    while limits[-1] * 1.1 < 1e20:
        limits.append(limits[-1] * 1.1)
    positive = np.array([*limits, sys.float_info.max])
    return np.concatenate([-positive[::-1], [0], positive])


@kernel("HistogramSummary")
def histogram(tag: Array, values: Array) -> bytes:
    x, limits = values.astype(np.float64).ravel(), _bucket_limits()
    require(np.isfinite(x).all(), "a histogram cannot hold NaN or an infinity")
    counts = np.bincount(np.searchsorted(limits[:-1], x, side="right"), minlength=len(limits))
    # A run of empty buckets counts as one.
    kept = (counts > 0) | np.append(counts[1:] > 0, True)
    # Adding in order gives TensorFlow's last bits.
    sums = [np.append(0, terms).cumsum()[-1] for terms in (x, x * x)]
    statistics = x.min(initial=limits[-1]), x.max(initial=limits[0]), x.size, *sums
    packed = [struct.pack("<d", number) for number in statistics]
    fields = [encode_field(number, FIXED64, data) for number, data in enumerate(packed, 1) if any(data)]
    buckets = delimited(6, limits[kept].astype("<f8").tobytes()), delimited(7, counts[kept].astype("<f8").tobytes())
    return _value(scalar(tag, "the tag"), delimited(_HISTOGRAM, *fields, *buckets))


@kernel("ImageSummary")
def images(tag: Array, batch: Array, *, max_images: int, bad_color: Tensor) -> bytes:
    require_rank(batch, 4, "the images")
    height, width, channels = batch.shape[1:]
    require(channels in (1, 3, 4) and height and width, "the images must have 1, 3 or 4 channels, and some pixels")
    sizes = optional(1, height), optional(2, width), optional(3, channels)
    return b"".join(
        _value(name, delimited(_IMAGE, *sizes, optional(4, encode_png(_as_pixels(image, bad_color.array)))))
        for name, image in zip(_numbered(tag, "image", max_images, len(batch)), batch, strict=False)
    )


def _as_pixels(image: Array, bad_color: Array) -> Array:
    """Zero becomes black, or mid-grey if some value is negative."""
    if image.dtype == np.uint8:
        return image
    require(bad_color.ndim == 1 and len(bad_color) >= image.shape[2], "bad_color must have a value for each channel")
    image = image.astype(np.float32)
    is_good = np.asarray(np.isfinite(image).all(axis=2))
    largest = np.abs(image[is_good]).max(initial=0)
    reach, offset = (127, 128) if (image[is_good] < 0).any() else (255, 0)
    scaled = image * (reach / largest if largest >= 1e-6 else 0) + offset
    return np.where(is_good[..., None], scaled, bad_color[: image.shape[2]]).astype(np.uint8)


@kernel("AudioSummary")
def audio(tag: Array, clips: Array, *, sample_rate: float, max_outputs: int) -> bytes:
    require(clips.ndim in (2, 3), "the audio must have rank 2 or 3")
    require(sample_rate > 0, "sample_rate must be positive")
    clips = clips if clips.ndim == 3 else clips[..., None]
    header = (
        encode_field(1, FIXED32, struct.pack("<f", sample_rate)),
        optional(2, clips.shape[2]),
        optional(3, clips.shape[1]),
    )
    values = []
    for name, clip in zip(_numbered(tag, "audio", max_outputs, len(clips)), clips, strict=False):
        contents = encode_wav(clip, np.array(max(round(sample_rate), 1))).item()
        values.append(_value(name, delimited(_AUDIO, *header, optional(4, contents), optional(5, b"audio/wav"))))
    return b"".join(values)


@kernel("AudioSummaryV2")
def audio_v2(tag: Array, clips: Array, sample_rate: Array, *, max_outputs: int) -> bytes:
    return audio(tag, clips, sample_rate=scalar(sample_rate, "sample_rate"), max_outputs=max_outputs)


@kernel("TensorSummary")
def tensor(x: Array, *, T: DType, node: Node) -> bytes:
    return _value(b"", optional(_NODE_NAME, node.name.encode()), delimited(_TENSOR, encode_tensor(x, T)))


@kernel("TensorSummaryV2")
def tensor_v2(tag: Array, x: Array, metadata: Array, *, T: DType) -> bytes:
    described = delimited(_METADATA, scalar(metadata, "the metadata"))
    return _value(scalar(tag, "the tag"), delimited(_TENSOR, encode_tensor(x, T)), described)


@kernel("MergeSummary")
def merge(summaries: list[Array]) -> bytes:
    values = [value for x in summaries for summary in x.flat for value in submessages(summary)]
    tags = [tag for value in values for tag in submessages(value, _TAG) if tag]
    require(len(set(tags)) == len(tags), "two summaries have the same tag")
    return b"".join(delimited(1, value) for value in values)
