"""Images and compressed strings: what is refused, and what TensorFlow's bytes cannot check."""

import io
import struct
import sys
import zlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import graphdef as gd
from graphdef.interp.errors import RunError
from graphdef.ir.wire import submessages

PIXELS = np.random.default_rng(0).integers(0, 256, (9, 10, 3), np.uint8)


def run(op, *inputs, **attributes):
    build = gd.Builder()
    build.op(op, *inputs, name="y", **attributes)
    return gd.run(build.graph(outputs=["y"]), backend="reference")["y"]


def saved(kind, pixels=PIXELS):
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, kind)
    return file.getvalue()


def test_an_image_summary_holds_scaled_pixels_and_marks_bad_ones():
    image = np.array([-2, 0, 1, np.nan], np.float32).reshape(1, 1, 4, 1)
    values = submessages(run("ImageSummary", b"x", np.concatenate([image, abs(image), image]), max_images=2).item())
    assert [submessages(value) for value in values] == [[b"x/image/0"], [b"x/image/1"]]
    files = [submessages(submessages(value, 4)[0], 4)[0] for value in values]
    pixels = [np.asarray(Image.open(io.BytesIO(file))).tolist() for file in files]
    assert pixels == [[[1, 128, 191, 255]], [[255, 0, 127, 255]]]


def test_without_pillow_the_error_names_the_extra(monkeypatch):
    file = saved("PNG")
    monkeypatch.setitem(sys.modules, "PIL.Image", None)
    with pytest.raises(gd.GraphError, match=r"graphdef\[images\]"):
        run("DecodePng", file)


@pytest.mark.parametrize("kind", ["PNG", "JPEG", "GIF"])
def test_a_small_file_cannot_declare_a_huge_image(kind):
    file = saved(kind, np.zeros((300, 300), np.uint8))
    with gd.limits(tensor_bytes=50_000), pytest.raises(gd.GraphError, match="past the limit"):
        run("DecodeImage", file)


def test_decompression_stops_at_the_limit():
    with gd.limits(tensor_bytes=1000), pytest.raises(gd.GraphError, match="past the limit"):
        run("DecodeCompressed", [zlib.compress(bytes(600))] * 2, compression_type="ZLIB")


def test_a_serialized_tensor_cannot_declare_a_huge_shape():
    message = b"\x08\x01\x12\x08\x12\x06\x08\x80\x80\x80\x80\x7f\x2d" + struct.pack("<f", 1)
    with pytest.raises(gd.GraphError, match="past the limit"):
        run("ParseTensor", message, out_type="float32")


def test_sixteen_bit_colour_keeps_every_bit():
    pixels = PIXELS.astype(np.uint16) * 251
    np.testing.assert_array_equal(run("DecodePng", run("EncodePng", pixels).item(), dtype="uint16"), pixels)


@given(st.sampled_from(["PNG", "JPEG", "GIF", "BMP"]), st.integers(0, 999), st.integers(0, 255))
def test_a_damaged_image_decodes_or_raises_a_run_error(kind, place, byte):
    damaged = bytearray(saved(kind))
    damaged[place % len(damaged)] = byte
    try:
        with gd.limits(tensor_bytes=1 << 20):
            assert run("DecodeImage", bytes(damaged), expand_animations=False).ndim == 3
    except RunError as error:
        assert isinstance(error.__cause__, gd.GraphError)
