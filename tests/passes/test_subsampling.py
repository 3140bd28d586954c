import numpy as np
import pytest

import graphdef as gd
from graphdef.passes.optimizing.subsampling import subsample_early


def whole_numbers(*shape):
    return np.random.default_rng(shape).integers(-3, 4, shape).astype(np.float32)


def conv(build, x, window=(1, 1), strides=(1, 1), padding="SAME", **attrs):
    return build.op("Conv2D", x, whole_numbers(*window, 2, 2), strides=[1, *strides, 1], padding=padding, **attrs)


def stage(strides=(2, 2), other_strides=(2, 2), **middle):
    """The last block of a ResNet's stage, and the two convolutions that begin the next."""
    build = gd.Builder()
    x = build.op("Relu", conv(build, build.placeholder("x", "float32", [None, None, None, 2])), name="entry")
    shortcut = conv(build, x, **middle, name="shortcut")
    y = build.op("BiasAdd", conv(build, conv(build, x, **middle, name="middle")), whole_numbers(2))
    y = build.op("Relu", build.op("AddV2", y, shortcut if middle else x), name="exit")
    return build.graph(["x"], [conv(build, y, strides=strides), conv(build, y, strides=other_strides, padding="VALID")])


def assert_same(before, after, **feeds):
    for height, width in (7, 8), (6, 5):
        feeds["x"] = whole_numbers(2, height, width, 2)
        feeds["x"][0, 2, 3, 1], feeds["x"][1, 1, 0, 0] = np.nan, np.inf
        want, got = (gd.run(graph, feeds, backend="reference") for graph in (before, after))
        for name in want:
            np.testing.assert_array_equal(got[name], want[name], strict=True)


@pytest.mark.parametrize("strides", [(2, 2), (3, 1), (4, 9)])
@pytest.mark.parametrize(
    "middle",
    [
        {},
        {"window": (3, 3)},
        {"window": (2, 4)},
        {"window": (3, 2), "padding": "VALID"},
        {"window": (3, 3), "padding": "EXPLICIT", "explicit_paddings": [0, 0, 2, 0, 1, 3, 0, 0]},
    ],
    ids=str,
)
def test_strides_move_to_the_convolutions_before(strides, middle):
    before = stage(strides, strides, **middle)
    after = subsample_early(before)
    assert after.nodes["middle"].attrs["strides"] == (1, *strides, 1)
    assert_same(before, after)


def test_a_convolution_with_strides_or_dilations_of_its_own_keeps_them():
    before = stage(window=(3, 3), dilations=[1, 2, 2, 1])
    assert_same(before, subsample_early(before))
    build = gd.Builder()
    x = conv(build, build.placeholder("x", "float32", [None] * 4), (3, 3), (2, 2))
    before = build.graph(["x"], [conv(build, build.op("Relu", x), strides=(2, 2))])
    assert_same(before, subsample_early(before))


def test_pixels_that_anything_else_reads_are_kept():
    graph = stage()
    for before in stage(other_strides=(2, 3)), graph.with_io(["x"], [*graph.outputs, "exit:0"]):
        assert subsample_early(before) is before


@pytest.mark.parametrize("name", ["entry", "exit:0", "middle:0"])
def test_a_fed_tensor_keeps_its_size(name):
    before = stage().with_io(["x", name], stage().outputs)
    feeds = {"x": whole_numbers(1, 5, 5, 2), name: whole_numbers(1, 5, 5, 2) + 1}
    want, got = (gd.run(graph, feeds, backend="reference") for graph in (before, subsample_early(before)))
    np.testing.assert_equal(got, want)
