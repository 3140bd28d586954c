"""Ops for which TensorFlow has no CPU kernel any more, or only a compiled one."""

import numpy as np
import pytest
from support.shapes import assert_sound

import graphdef as gd


def run(op, *inputs, **attributes):
    build = gd.Builder()
    outputs = build.outputs(build.op(op, *inputs, **attributes))
    graph = build.graph(outputs=outputs)
    assert_sound(graph, {})
    return list(gd.run(graph, backend="reference").values())


@pytest.mark.parametrize("op", ["BatchFFT", "BatchFFT2D", "BatchFFT3D", "BatchIFFT", "BatchIFFT2D", "BatchIFFT3D"])
def test_a_batch_transform_is_the_op_that_replaced_it(op):
    x = np.exp(1j * np.arange(24) ** 2).astype(np.complex64).reshape(2, 3, 4)
    np.testing.assert_array_equal(run(op, x), run(op.removeprefix("Batch"), x), strict=True)


def test_the_gradient_of_tile_adds_up_the_tiles():
    x = np.arange(6, dtype=np.int32).reshape(2, 3)
    np.testing.assert_array_equal(run("TileGrad", np.tile(x, [3, 2]), [3, 2])[0], 6 * x, strict=True)


def test_the_approximate_top_k_is_exact():
    x = np.array([[3, 9], [1, 8], [2, 7]], np.float32)
    values, places = run("ApproxTopK", x, k=2, reduction_dimension=0, is_max_k=False)
    assert (values.tolist(), places.tolist()) == ([[1, 7], [2, 8]], [[1, 2], [2, 1]])
    assert run("ApproxTopK", x, k=1)[0].tolist() == [[9], [8], [7]]


@pytest.mark.parametrize(
    ("boundaries", "buckets"),
    [
        ([-1, 0, 0, 1], [0, 0, 1, 1, 3, 3, 0, 3, 0]),
        ([0.5], [0] * 9),
        ([-np.inf, 0, np.inf], [1, 1, 1, 1, 2, 2, 0, 2, 0]),
    ],
)
def test_a_boosted_trees_bucket_ends_with_its_boundary(boundaries, buckets):
    """These are the answers of TensorFlow 1.14."""
    values = np.float32([-9, -1, -0.5, 0, 1, 1.5, np.nan, np.inf, -np.inf])
    results = run("BoostedTreesBucketize", [values, values[:0]], [np.float32(boundaries)] * 2)
    assert [result.tolist() for result in results] == [buckets, []]


def test_the_exponential_of_a_quarter_turn_is_a_rotation():
    (found,) = run("MatrixExponential", np.float64([[[0, -np.pi / 2], [np.pi / 2, 0]], [[9, 1], [0, 9]]]))
    np.testing.assert_allclose(found, [[[0, -1], [1, 0]], np.exp(9) * np.float64([[1, 1], [0, 1]])], 1e-13, 1e-15)


def test_the_retired_cholesky_gradient_is_the_op_that_replaced_it():
    operands = np.float32([[2, 0], [1, 3]]), np.float32([[1, 2], [3, 4]])
    np.testing.assert_array_equal(run("BatchCholeskyGrad", *operands), run("CholeskyGrad", *operands))
