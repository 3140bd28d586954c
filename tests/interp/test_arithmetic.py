"""What recorded cases cannot show: accuracy, independence of memory order, and ops that TensorFlow's CPU lacks."""

import math
import statistics

import numpy as np
import pytest

import graphdef as gd
from graphdef.interp.registry import KERNELS


def run(op, *inputs, **attributes):
    build = gd.Builder()
    build.op(op, *inputs, name="y", **attributes)
    return gd.run(build.graph(outputs=["y"]), backend="reference")["y"]


@pytest.mark.parametrize(
    ("op", "exact", "points", "rtol"),
    [
        ("Erf", math.erf, np.linspace(-7, 7, 20_000), 1e-15),
        ("Erf", math.erf, np.linspace(-7, 7, 20_000, dtype=np.float32), 6e-7),
        ("Erfc", math.erfc, np.linspace(-7, 26, 20_000), 5e-15),
        ("Erfc", math.erfc, np.linspace(-7, 9, 20_000, dtype=np.float32), 1e-6),
        ("Ndtri", statistics.NormalDist().inv_cdf, np.geomspace(1e-300, 0.999, 5000), 5e-15),
        ("Lgamma", math.lgamma, np.geomspace(3, 1e300, 5000), 2e-14),
    ],
)
def test_a_special_function_is_as_exact_as_its_dtype(op, exact, points, rtol):
    np.testing.assert_allclose(run(op, points), [exact(x) for x in points.tolist()], rtol=rtol)


def test_a_series_that_does_not_converge_is_an_error():
    with pytest.raises(gd.GraphError, match="not converged"):
        run("Igamma", np.float64(1e15), np.float64(1e15))


@pytest.mark.parametrize(
    ("op", "apply"),
    [
        ("Tanh", lambda kernel, x: kernel(x)),
        ("Sigmoid", lambda kernel, x: kernel(x)),
        ("Square", lambda kernel, x: kernel(x)),
        ("Mul", lambda kernel, x: kernel(x, x[::-1])),
        ("Pow", lambda kernel, x: kernel(x, x)),
        ("Sum", lambda kernel, x: kernel(x, np.array(0), keep_dims=False, op="Sum")),
        ("Mean", lambda kernel, x: kernel(x, np.array([0, 1]), keep_dims=False)),
        ("MatMul", lambda kernel, x: kernel(x, x, transpose_a=True, transpose_b=False)),
        ("Einsum", lambda kernel, x: kernel([x, x], equation="ij,kl->jk")),
        ("FFT2D", lambda kernel, x: kernel(x.astype(np.complex64, copy=False), op="FFT2D")),
    ],
)
@pytest.mark.parametrize("dtype", ["float32", "complex64"])
def test_results_do_not_depend_on_memory_order(op, apply, dtype):
    x = np.random.default_rng(0).random((67, 90), np.float32).view(dtype)
    kernel = KERNELS[op]
    for same in (np.asfortranarray(x), np.flip(np.flip(x).copy())):
        assert apply(kernel, same).tobytes() == apply(kernel, x).tobytes()


@pytest.mark.parametrize(
    ("op", "want"),
    [
        ("SegmentSumV2", [5, 0, 4, 0]),
        ("SegmentProdV2", [6, 1, 4, 1]),
        ("SegmentMaxV2", [3, -128, 4, -128]),
        ("SegmentMinV2", [2, 127, 4, 127]),
    ],
)
def test_an_empty_segment_holds_the_identity_of_its_reduction(op, want):
    assert run(op, np.array([2, 3, 4], np.int8), [0, 0, 2], 4).tolist() == want


def test_a_sum_of_halves_does_not_stall():
    assert run("Sum", np.ones((4096, 2), np.float16), 0).tolist() == [4096, 4096]


@pytest.mark.parametrize(
    ("op", "inputs", "attributes"),
    [
        ("AddV2", [np.ones((99, 1)), np.ones(99)], {}),
        ("MatMul", [np.ones((99, 0)), np.ones((0, 99))], {}),
        ("Einsum", [[gd.ir.Tensor.of(np.ones(99))]], {"equation": "i->ii"}),
        ("Sum", [np.ones((0, 9999)), 0], {}),
        ("SegmentSum", [np.ones(1), [9999]], {}),
        ("Bincount", [[1], 9999, np.ones(0)], {}),
        ("Qr", [np.ones((99, 1))], {"full_matrices": True}),
    ],
)
def test_small_inputs_cannot_ask_for_a_result_past_the_limit(op, inputs, attributes):
    with gd.limits(tensor_bytes=4096), pytest.raises(gd.GraphError, match="tensor_bytes"):
        run(op, *inputs, **attributes)
