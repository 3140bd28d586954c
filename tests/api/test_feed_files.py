import base64
import json
import re
import wave

import numpy as np
import pytest
from PIL import Image
from support.wire import block, number

import graphdef as gd
from graphdef.cli import main
from graphdef.parser.npz import load_arrays

PIXELS = np.random.default_rng(0).integers(0, 256, (5, 6, 3), np.uint8)
GREY = np.rint(PIXELS @ [0.299, 0.587, 0.114])
SAMPLES = np.array([[0, 1], [16384, 2], [-32768, 3]], np.int16)


@pytest.fixture
def fed(tmp_path, monkeypatch, capsys):
    """What an input of that type and shape gets from a value, or the message that refuses it."""
    monkeypatch.chdir(tmp_path)
    Image.fromarray(PIXELS).save("a.png")
    Image.fromarray(PIXELS[..., 0]).save("grey.png")
    for name, samples in ("mono.wav", SAMPLES[:, :1]), ("stereo.wav", SAMPLES):
        with wave.open(name, "wb") as file:
            file.setparams((samples.shape[1], 2, 8000, 3, "NONE", ""))
            file.writeframes(samples.tobytes())

    def run(value, dtype, shape, *options, body=lambda build, x: x):
        build = gd.Builder()
        build.op("Identity", body(build, build.placeholder("x", dtype, shape)), name="y")
        gd.save(build.graph(), "m.pb")
        code = main(["run", "m.pb", "--feed", f"x={value}", "--output", "y", "--save", "out.npz", *options])
        return capsys.readouterr().err if code == 2 else load_arrays("out.npz")["y"]

    return run


@pytest.mark.parametrize(
    ("shape", "wanted"),
    [
        ([None, None, None, 3], PIXELS[None]),
        ([None] * 4, PIXELS[None]),
        ([1, 3, 5, 6], PIXELS.transpose(2, 0, 1)[None]),
        ([None, 3, None, None], PIXELS.transpose(2, 0, 1)[None]),
        ([5, 6, 4], np.dstack([PIXELS, np.full((5, 6), 255)])),
        ([None, 5, 6, 1], GREY[None, ..., None]),
        ([None, 5, 6], GREY[None]),
        ([5, 6], GREY),
        ([None, 30], GREY.reshape(1, 30)),
        ([90], PIXELS.ravel()),
    ],
)
def test_a_picture_fits_the_shape_of_its_input(fed, shape, wanted):
    np.testing.assert_array_equal(fed("a.png", "float32", shape), wanted.astype(np.float32), strict=True)


def test_a_grey_picture_fills_three_channels(fed):
    np.testing.assert_array_equal(fed("grey.png", "uint8", [5, 6, 3]), PIXELS[..., [0, 0, 0]], strict=True)


@pytest.mark.parametrize("name", ["p.bmp", "p.png", "p.gif", "p.webp"])
def test_a_picture_with_a_palette_gives_its_colours(fed, name):
    picture = Image.fromarray(PIXELS).quantize()
    picture.save(name, lossless=True)
    np.testing.assert_array_equal(fed(name, "uint8", [5, 6, 3]), picture.convert("RGB"))


def test_pixels_are_scaled_on_request(fed):
    np.testing.assert_allclose(fed("a.png", "float64", [5, 6, 3], "--pixel-range", "-1", "1"), PIXELS / 127.5 - 1)


def test_a_picture_is_resized_on_request(fed):
    halved = PIXELS.reshape(5, 3, 2, 3).mean(axis=2)
    np.testing.assert_allclose(fed("a.png", "float32", [1, 5, 3, 3], "--resize-pictures"), halved[None])


@pytest.mark.parametrize(("shape", "wanted"), [([], ()), (None, ()), ([None], (1,))])
def test_a_string_input_gets_the_bytes_of_a_file(fed, tmp_path, shape, wanted):
    result = fed("a.png", "string", shape)
    assert result.shape == wanted and result.item() == (tmp_path / "a.png").read_bytes()


@pytest.mark.parametrize(
    ("name", "dtype", "shape", "wanted"),
    [
        ("mono", "float32", [None], [0, 0.5, -1]),
        ("mono", "float32", [None, 1], [[0], [0.5], [-1]]),
        ("mono", "float32", [None, 3], [[0, 0.5, -1]]),
        ("stereo", "int16", [1, None, 2], [SAMPLES.tolist()]),
        ("stereo", "int32", [1, 2, None], [SAMPLES.T.tolist()]),
    ],
)
def test_a_sound_fits_its_input(fed, name, dtype, shape, wanted):
    assert fed(f"{name}.wav", dtype, shape).tolist() == wanted


def example(**features):
    entries = [block(1, block(1, key.encode()), block(2, value)) for key, value in features.items()]
    return block(1, *entries)


EXAMPLE = example(
    n=block(3, number(1, -2), number(1, 7)),
    f=block(2, b"\x0d", np.float32(1.5).tobytes()),
    s=block(1, block(1, "é".encode())),
)
PROTOBUF_JSON = {
    "n": {"int64List": {"value": ["-2", 7]}},
    "f": {"float_list": {"value": [1.5]}},
    "s": {"bytesList": {"value": [base64.b64encode("é".encode()).decode()]}},
}


@pytest.mark.parametrize("value", [{"n": [-2, 7], "f": 1.5, "s": "é"}, {"features": {"feature": PROTOBUF_JSON}}])
def test_examples_are_serialized(fed, tmp_path, value):
    assert fed(json.dumps(value), "string", []).item() == EXAMPLE
    (tmp_path / "a.json").write_text(json.dumps([value, value]), "utf-8-sig")
    (tmp_path / "a.jsonl").write_text(f"{json.dumps(value)}\r\n\r\n{json.dumps(value)}")
    assert fed("a.json", "string", [None]).tolist() == fed("a.jsonl", "string", [None]).tolist() == [EXAMPLE] * 2


def test_a_feature_gets_the_type_that_the_graph_parses(fed, capsys):
    def parse(build, x):
        defaults = [build.const(np.zeros(0, np.float32))]
        return build.op("ParseSingleExample", x, defaults, num_sparse=0, sparse_keys=[], sparse_types=[], **dense)

    dense = {"dense_keys": [b"price"], "dense_shapes": [gd.ir.Shape([1])]}
    assert fed('{"price":3,"prize":1}', "string", [], body=parse).tolist() == [3.0]
    assert "feature 'prize'. Did you mean 'price'?" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("value", "dtype", "shape", "message"),
    [
        ("a.png", "float32", [1, 8, 8, 3], "5 high and 6 wide.*--resize-pictures"),
        ("a.png", "float32", [4, 5, 6, 3], "not one picture"),
        ("a.png", "float32", [None, 10], "not one picture"),
        ("a.png", "float32", None, "no known rank"),
        ("stereo.wav", "float32", [None], "2 channels"),
        ("mono.wav", "float32", [None, None], "may be samples by channels"),
        ("m.pb", "float32", [None], "not a .npy file"),
        ('{"a":1}', "float32", [None], "stands for a tf.Example"),
        ('{"a":[1,"b"]}', "string", [None], "cannot hold 1"),
        ('{"features":{"feature":{"a":{"floats":{}}}}}', "string", [], "'floats'"),
        ('{"features":{"feature":{"a":{"bytesList":{"value":["a b"]}}}}}', "string", [], "base64"),
        pytest.param("[" * 2_000_000, "float32", [None], "nested too deeply", id="deep"),
        ('[1,"n/a"]', "float32", [None], "it holds strings"),
        ("[1,null]", "float32", [None], "it holds a None"),
        ("[1,", "float32", [None], "Expecting value"),
    ],
)
def test_what_does_not_fit_is_refused_with_the_reason(fed, value, dtype, shape, message):
    assert re.search(message, fed(value, dtype, shape))


@pytest.mark.parametrize(("encoding", "end"), [("utf-8", "\n"), ("utf-8-sig", "\r"), ("utf-16", "\r\n")])
def test_json_lines_are_read_as_editors_save_them_and_an_error_names_its_line(fed, tmp_path, encoding, end):
    (tmp_path / "a.jsonl").write_bytes(end.join(["[1, 2]", "", "[3, 4]", ""]).encode(encoding))
    assert fed("a.jsonl", "int32", None).tolist() == [[1, 2], [3, 4]]
    (tmp_path / "a.jsonl").write_bytes(end.join(["[1, 2]", "", "[3, 4,]"]).encode(encoding))
    assert "line 3 is not JSON" in fed("a.jsonl", "int32", None)


def test_outputs_do_not_replace_the_feeds(fed):
    fed("[1]", "int32", None)
    assert "it holds the feeds" in fed("[2]", "int32", None, "--feed", "./out.npz")
    assert load_arrays("out.npz")["y"].tolist() == [1]
