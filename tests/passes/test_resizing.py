"""An input of another size gives the network as it would be built for that size."""

import numpy as np
import pytest

import graphdef as gd
from graphdef import passes


def noise(*shape):
    return np.random.default_rng(0).normal(size=shape).astype(np.float32)


def built(network, shape):
    build = gd.Builder()
    build.op("Identity", network(build, build.placeholder("x", "float32", shape), *shape), name="y")
    return build.graph(["x"], ["y"])


def convolve(b, x, padding="SAME"):
    return b.op("Conv2D", x, noise(3, 3, 2, 2), strides=[1, 1, 1, 1], padding=padding)


def pool(b, x, padding="VALID"):
    return b.op("MaxPool", x, ksize=[1, 2, 2, 1], strides=[1, 2, 2, 1], padding=padding)


def resized_to_the_skip(b, x, n, h, w, c):
    skip = convolve(b, x)
    return b.op("ConcatV2", [skip, b.op("ResizeBilinear", convolve(b, pool(b, skip)), [h, w])], 3)


def transposed(b, x, n, h, w, c, size=None):
    skip = convolve(b, x)
    low = pool(b, skip, "SAME")
    up = b.op("Conv2DBackpropInput", size or [n, h, w, c], noise(2, 2, 2, 2), low, strides=[1, 2, 2, 1], padding="SAME")
    return b.op("AddV2", skip, up)


def batch_of(b, x):
    return b.op("StridedSlice", b.op("Shape", x), [0], [1], [1], shrink_axis_mask=1)


def transposed_as_keras_does(b, x, n, h, w, c):
    return transposed(b, x, None, h, w, c, size=b.op("Pack", [batch_of(b, x), h, w, c]))


def pooled_globally(b, x, n, h, w, c):
    pooled = b.op("MaxPool", x, ksize=[1, h, w, 1], strides=[1, 1, 1, 1], padding="VALID")
    return b.op("ConcatV2", [x, b.op("ResizeBilinear", convolve(b, pooled), [h, w])], 3)


def cropped(b, x, n, h, w, c, strided=False):
    skip = convolve(b, x)
    up = b.op("ResizeNearestNeighbor", convolve(b, pool(b, skip), "VALID"), [h - 4, w - 4])
    if strided:
        crop = b.op("StridedSlice", skip, [0, 2, 2], [n, h - 2, w - 2], [1, 1, 1])
    else:
        crop = b.op("Slice", skip, [0, 2, 2, 0], [n, h - 4, w - 4, c])
    return b.op("ConcatV2", [crop, up], 3)


def cropped_by_strides(b, x, *shape):
    return cropped(b, x, *shape, strided=True)


def pooled_and_spread(b, x, n, h, w, c):
    features = convolve(b, x)
    spread = b.op("ResizeBilinear", b.op("Mean", features, [1, 2], keep_dims=True), [h, w])
    return b.op("ConcatV2", [features, spread], 3)


def flat(b, x, n, h, w, c):
    return b.op("Reshape", convolve(b, x), [-1, h * w, c])


def pooled_to_one_pixel(b, x, n, h, w, c):
    pooled = b.op("MaxPool", x, ksize=[1, 8, 8, 1], strides=[1, 8, 8, 1], padding="SAME")
    return b.op("Reshape", pooled, [-1, -(-h // 8) * -(-w // 8) * c])


def one_row_each(b, x, n, h, w, c):
    return b.op("Reshape", x, [n, -1])


def dense_on_pixels(b, x, n, h, w, c):
    return b.op("Reshape", b.op("MatMul", b.op("Reshape", x, [n * h * w, c]), noise(c, 5)), [n, h, w, 5])


def time_major(b, x, n, h, w, c):
    steps = b.op("Transpose", b.op("Reshape", x, [n, h * w, c]), [1, 0, 2])
    return b.op("Reshape", b.op("MatMul", b.op("Reshape", steps, [-1, c]), noise(c, 5)), [-1, n, 5])


def preprocessed(b, x, n, h, w, c):
    return convolve(b, b.op("ResizeBilinear", x, [4, 4]))


def in_a_function(b, x, *shape):
    called = b.op("PartitionedCall", [x], f=b.function("f", built(transposed, shape)))
    return flat(b, called, *shape)


def in_a_branch(b, x, *shape):
    then, otherwise = b.function("f", built(transposed, shape)), b.function("g", built(lambda b, x, *_: x, shape))
    return b.op("StatelessIf", True, [x], then_branch=then, else_branch=otherwise)


NETWORKS = [
    *(resized_to_the_skip, transposed, cropped, cropped_by_strides, pooled_and_spread, flat, one_row_each),
    *(transposed_as_keras_does, pooled_globally),
    *(dense_on_pixels, time_major, preprocessed, in_a_function, in_a_branch, pooled_to_one_pixel),
]


def assert_as_built(graph, network, shape):
    feeds = {"x": noise(*shape)}
    np.testing.assert_array_equal(gd.run(graph, feeds)["y"], gd.run(built(network, shape), feeds)["y"], strict=True)


@pytest.mark.parametrize("network", NETWORKS)
@pytest.mark.parametrize("shape", [(1, 16, 12, 2), (3, 8, 8, 2), (3, 6, 20, 2)])
def test_another_size_gives_the_network_as_built_for_it(network, shape):
    assert_as_built(passes.set_input_shapes(built(network, (1, 8, 8, 2)), {"x": shape}), network, shape)


@pytest.mark.parametrize("network", NETWORKS)
def test_an_unknown_size_gives_the_network_for_each_size(network):
    graph = passes.set_input_shapes(built(network, (1, 8, 8, 2)), {"x": [None, None, None, 2]})
    for shape in (1, 8, 8, 2), (3, 12, 20, 2):
        assert_as_built(graph, network, shape)


@pytest.mark.parametrize("network", NETWORKS)
@pytest.mark.parametrize("old", [1, 2])
def test_the_batch_follows(network, old):
    assert_as_built(passes.set_batch_size(built(network, (old, 8, 8, 2)), None), network, (5, 8, 8, 2))


def test_a_batch_that_was_unknown_is_not_mixed_with_the_pixels():
    graph = built(pooled_to_one_pixel, (None, 8, 8, 2))
    assert_as_built(passes.set_input_shapes(graph, {"x": [None, 16, 16, 2]}), pooled_to_one_pixel, (3, 16, 16, 2))


@pytest.mark.parametrize("network", [resized_to_the_skip, transposed])
def test_the_skip_connection_tells_an_odd_size(network):
    assert_as_built(passes.set_input_shapes(built(network, (1, 8, 8, 2)), {"x": [1, 9, 11, 2]}), network, (1, 9, 11, 2))


def averaged_and_classified(b, x, n, h, w, c):
    pooled = b.op("AvgPool", x, ksize=[1, h, w, 1], strides=[1, 2, 2, 1], padding="VALID")
    return b.op("MatMul", b.op("Reshape", pooled, [-1, c]), noise(c, 3))


@pytest.mark.parametrize("side", [12, None])
def test_an_average_over_the_whole_picture_stays_one(side):
    graph = passes.set_input_shapes(built(averaged_and_classified, (1, 7, 7, 2)), {"x": [1, side, side, 2]})
    feeds, wanted = {"x": noise(1, 12, 12, 2)}, built(averaged_and_classified, (1, 12, 12, 2))
    np.testing.assert_allclose(gd.run(graph, feeds)["y"], gd.run(wanted, feeds)["y"], rtol=1e-5, strict=True)


def doubled_or_like_the_input(b, x, n, h, w, c):
    return b.op("ResizeBilinear", convolve(b, pool(b, x)), [h, w], name="rigid")


@pytest.mark.parametrize(
    ("network", "shape"),
    [
        (doubled_or_like_the_input, [1, 9, 9, 2]),
        (lambda b, x, *_: b.op("ResizeBilinear", convolve(b, x), [11, 11], name="rigid"), [1, 16, 16, 2]),
        (lambda b, x, *_: b.op("Reshape", x, [8, 1, 8, 2], name="rigid"), [3, 8, 8, 2]),
        (lambda b, x, *_: b.op("MatMul", b.op("Reshape", x, [-1, 128]), noise(128, 3), name="rigid"), [1, 16, 16, 2]),
    ],
)
def test_what_cannot_be_told_is_refused_by_name(network, shape):
    with pytest.raises(gd.GraphError, match="'rigid'"):
        passes.set_input_shapes(built(network, (1, 8, 8, 2)), {"x": shape})


@pytest.mark.parametrize(
    ("declared", "target", "new", "fed"),
    [([1, None, 3], [1, -1, 3], [4, None, 3], (4, 2, 3)), ([None, 5, 3], [-1, 5, 3], [None, 10, 3], (2, 10, 3))],
)
def test_a_size_that_was_merged_into_an_unknown_one_follows_when_it_comes_out(declared, target, new, fed):
    graph = built(lambda b, x, *_: b.op("Reshape", b.op("Neg", b.op("Reshape", x, [-1, 3])), target), declared)
    result = gd.run(passes.set_input_shapes(graph, {"x": new}), {"x": noise(*fed)})["y"]
    np.testing.assert_array_equal(result, -noise(*fed), strict=True)
