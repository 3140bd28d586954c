import math

import numpy as np
import pytest
from support.backends import NO_FALLING_BACK, UNOPTIMIZED, assert_agrees, normal, ops_run_by

import graphdef as gd
from graphdef.interp.backends.numpy import strips

pytestmark = NO_FALLING_BACK


def graph_from(compute, **feeds):
    build = gd.Builder()
    inputs = [build.placeholder(name, value.dtype) for name, value in feeds.items()]
    return build.graph(inputs, {"y": compute(build, *inputs)})


def compiled(compute, **feeds):
    """Checks that no node is left to its kernel, and gives the ops that are left after fusion."""
    others = {name: np.flip(value).copy() for name, value in feeds.items()}
    interpreter = assert_agrees(graph_from(compute, **feeds), [feeds, feeds, others, feeds], atol=1e-4)
    assert ops_run_by("reference", interpreter, feeds) == set()
    return ops_run_by("numpy", interpreter, feeds)


def warm_result(compute, x):
    interpreter = gd.Interpreter(graph_from(compute, x=x), backend=UNOPTIMIZED)
    return [interpreter.run({"x": x})["y"] for _ in range(2)][-1]


@pytest.mark.parametrize("padding", ["SAME", "VALID"])
@pytest.mark.parametrize(("stride", "dilation"), [(1, 1), (2, 1), (1, 2), (3, 1)])
@pytest.mark.parametrize(
    ("op", "shape"),
    [
        ("Conv2D", (3, 3, 8, 5)),
        ("Conv2D", (1, 1, 8, 16)),
        ("Conv2D", (2, 3, 4, 6)),
        ("Conv2D", (3, 3, 1, 16)),
        ("DepthwiseConv2dNative", (3, 3, 8, 1)),
        ("DepthwiseConv2dNative", (1, 2, 8, 3)),
    ],
)
def test_convolutions_with_constant_and_with_fed_filters(op, shape, stride, dilation, padding):
    attrs = {"strides": [1, stride, stride, 1], "dilations": [1, dilation, dilation, 1], "padding": padding}
    x, filters = normal(2, 13, 11, 8), normal(*shape)
    assert op in compiled(lambda b, x: b.op(op, x, filters, **attrs), x=x)
    assert op in compiled(lambda b, x, w: b.op(op, x, w, **attrs), x=x, w=filters)


@pytest.mark.parametrize("channels", [1, 4])
def test_a_convolution_in_three_dimensions(channels):
    filters = normal(2, 3, 2, channels, 8)
    attrs = {"strides": [1, 3, 1, 2, 1], "padding": "SAME"}
    assert "Conv3D" in compiled(lambda b, x: b.op("Conv3D", x, filters, **attrs), x=normal(2, 9, 5, 6, 4))


def test_a_convolution_whose_windows_are_copied_out_in_several_blocks():
    filters = normal(5, 5, 32, 32) / 30
    attrs = {"strides": [1] * 4, "padding": "SAME"}
    assert "Conv2D" in compiled(lambda b, x: b.op("Conv2D", x, filters, **attrs), x=normal(2, 60, 60, 32))


@pytest.mark.parametrize(
    ("equation", "left", "right"),
    [
        ("btnh,bsnh->bnts", (2, 5, 3, 4), (2, 6, 3, 4)),
        ("bnts,bsnh->btnh", (2, 3, 5, 6), (2, 6, 3, 4)),
        ("abc,cde->abde", (2, 3, 4), (4, 5, 6)),
        ("abc,cde->daeb", (2, 3, 4), (4, 5, 6)),
        ("ij,jk->ki", (3, 4), (4, 5)),
        ("...ij,...jk->...ik", (2, 1, 3, 4), (5, 4, 2)),
        ("i,i->", (4,), (4,)),
        ("i,j->ij", (4,), (3,)),
    ],
)
def test_einsum_goes_through_matrix_products(equation, left, right):
    ops = compiled(lambda b, x, w: b.op("Einsum", [x, w], equation=equation), x=normal(*left), w=normal(*right))
    assert "Einsum" in ops


def test_a_product_with_a_lone_zero_keeps_nan():
    result = warm_result(lambda b, x: b.op("MatMul", x, [[np.nan, np.inf, 1.0]]), np.zeros((1, 1), np.float32))
    np.testing.assert_array_equal(result, [[np.nan, np.nan, 0]])


def gelu_by_erfc(b, x):
    return b.op("Mul", b.op("Mul", 0.5, x), b.op("Erfc", b.op("Mul", b.op("Neg", x), math.sqrt(0.5))))


def gelu_by_erf(b, x):
    return b.op("Mul", x, b.op("Mul", b.op("AddV2", 1.0, b.op("Erf", b.op("RealDiv", x, math.sqrt(2)))), 0.5))


def before_a_product(b, x):
    """Each element is multiplied by 1, on its own."""
    column = b.op("Reshape", gelu_by_erfc(b, x), [-1, 1])
    return b.op("Reshape", b.op("MatMul", column, np.ones((1, 1), np.float32)), [-1])


@pytest.mark.parametrize("gelu", [before_a_product, gelu_by_erf])
def test_gelu_is_recognised_and_is_within_two_roundings_of_its_input(gelu):
    x = np.concatenate([np.linspace(-12, 12, 4001), [-3e38, -1e10, 1e-30, 1e10, 3e38]]).astype(np.float32)
    assert compiled(gelu, x=x).isdisjoint({"Erf", "Erfc"})
    exact = [value * math.erfc(-value / math.sqrt(2)) / 2 for value in x.tolist()]
    assert (np.abs(warm_result(gelu, x) - exact) <= 2 * np.finfo(np.float32).eps * np.abs(x)).all()
    special = warm_result(gelu, np.float32([np.inf, -np.inf, np.nan] * 50))
    np.testing.assert_array_equal(special, [np.inf, np.nan, np.nan] * 50)


@pytest.mark.parametrize("slope", [-0.7, -0.7071072])
def test_something_like_gelu_with_another_slope_is_not_taken_for_it(slope):
    def almost(b, x):
        gated = b.op("Mul", b.op("Mul", 0.5, x), b.op("Erfc", b.op("Mul", x, slope)))
        return b.op("MatMul", gated, normal(200, 2))

    assert "Erfc" in compiled(almost, x=normal(1, 200))


def test_swish_is_recognised_unless_a_sum_in_it_cancels():
    def cancelling(b, x):
        return b.op("Mul", b.op("AddV2", b.op("AddV2", x, 1e8), -1e8), b.op("Sigmoid", x))

    x = normal(100)
    np.testing.assert_array_equal(warm_result(cancelling, x), 0)
    swish = warm_result(lambda b, x: b.op("Mul", b.op("Sigmoid", x), x), x)
    np.testing.assert_array_equal(swish, x / (1 + np.exp(-x)))


def test_erf_keeps_its_relative_accuracy():
    x = np.concatenate([np.linspace(-6, 6, 4001), 10.0 ** np.arange(-30, 38), [np.inf, -np.inf]]).astype(np.float32)
    np.testing.assert_allclose(warm_result(lambda b, x: b.op("Erf", x), x), list(map(math.erf, x)), rtol=5e-7)


@pytest.mark.parametrize("op", ["Relu", "Relu6"])
@pytest.mark.parametrize("bias", [0.0, -0.0])
def test_rectifying_a_large_tensor_keeps_every_bit(op, bias):
    x = np.resize(np.array([np.nan, -0.0, 0, -np.inf, np.inf, 7, -1], np.float32), (4096, 4))

    def rectified(b, x):
        return b.op(op, b.op("BiasAdd", x, [bias] * 4))

    want = gd.run(graph_from(rectified, x=x), {"x": x}, backend="reference")["y"]
    assert warm_result(rectified, x).tobytes() == want.tobytes()


@pytest.mark.parametrize("dtype", ["float32", "float64", "int8", "bool"])
@pytest.mark.parametrize(
    ("op", "shape"), [("Select", (50,)), ("Select", (50, 40)), ("Select", ()), ("SelectV2", (40,))]
)
def test_selecting_among_many_elements_keeps_every_bit(op, shape, dtype):
    x = np.resize(np.array([np.nan, -0.0, np.inf] if "float" in dtype else [-3, 0, 1], dtype), (40, 50))

    def chosen(b, x):
        return b.op(op, normal(*shape) > 0, b.op("Transpose", x, [1, 0]), b.op("Reshape", x, [50, 40]))

    want = gd.run(graph_from(chosen, x=x), {"x": x}, backend="reference")["y"]
    assert warm_result(chosen, x).tobytes() == want.tobytes()


@pytest.mark.parametrize("op", ["MaxPool", "AvgPool"])
@pytest.mark.parametrize("padding", ["SAME", "VALID"])
@pytest.mark.parametrize(("stride", "channels"), [(1, 3), (2, 3), (3, 5), (4, 2), (2, 130)])
def test_pooling_over_few_channels_and_many(op, padding, stride, channels):
    attrs = {"ksize": [1, 3, 2, 1], "strides": [1, stride, stride, 1], "padding": padding}
    assert op in compiled(lambda b, x: b.op(op, x, **attrs), x=normal(2, 11, 12, channels))


@pytest.mark.parametrize("shape", [(7, 5), (4096, 3), (1009, 64), (10007, 8), (3, 40000)])
def test_a_bias_is_repeated_into_rows_that_fit(shape):
    assert "BiasAdd" in compiled(lambda b, x: b.op("BiasAdd", x, normal(shape[1])), x=normal(*shape))


@pytest.mark.parametrize("op", ["Sum", "Mean", "Max", "Min"])
@pytest.mark.parametrize("axes", [[0], [-1], [1, 2], [0, 2], [0, 1, 2, 3], [3, 1]])
def test_reductions_along_any_axes(op, axes):
    assert op in compiled(lambda b, x: b.op(op, b.op("Transpose", x, [0, 2, 1, 3]), axes), x=normal(3, 4, 5, 6))


def test_the_squares_of_a_variance_are_never_stored():
    assert "Square" not in compiled(lambda b, x: b.op("Mean", b.op("Square", b.op("Exp", x)), [-1]), x=normal(6, 32))


def test_an_input_is_not_overwritten_while_a_view_of_it_is_still_needed():
    def compute(b, x):
        doubled = b.op("Mul", x, 2.0)
        return b.op("Sub", b.op("Exp", doubled), b.op("AddV2", doubled, b.op("Transpose", doubled, [1, 0])))

    assert "Exp" in compiled(compute, x=normal(8, 8))


def test_a_result_that_is_padded_and_also_read_later_keeps_its_own_buffer():
    def compute(b, x):
        y = b.op("Tanh", x)
        return b.op("AddV2", b.op("Sum", b.op("Pad", y, [[1, 2], [0, 0]]), [0]), y)

    assert "Pad" in compiled(compute, x=normal(5, 7))


@pytest.mark.parametrize("rows", [3000, 3001])
@pytest.mark.parametrize("is_turned", [False, True])
def test_a_thin_product_of_many_rows(rows, is_turned):
    x = normal(32, rows) if is_turned else normal(rows, 32)
    assert "MatMul" in compiled(lambda b, x: b.op("MatMul", x, normal(32, 24), transpose_a=is_turned), x=x)


def test_a_small_layer_on_one_row_takes_its_bias_with_the_weights():
    def compute(b, x):
        for seed in range(3):
            x = b.op("Relu", b.op("BiasAdd", b.op("MatMul", x, normal(8, 8, seed=seed)), normal(8, seed=seed)))
        return x

    graph, feeds = graph_from(compute, x=normal(1, 8)), {"x": normal(1, 8)}
    rows = assert_agrees(graph, [feeds, feeds, {"x": normal(1, 8, seed=1)}]).profile(feeds).rows
    assert {row.op: row.nodes for row in rows} == {"MatMul": 1, "BiasAdd": 3, "Relu": 3}  # One loads the feed.


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("shape", [(1021, 136), (3, 50_000), (150_001,)])
def test_long_chains_of_elementwise_nodes_run_in_strips(monkeypatch, dtype, shape):
    strip, made = strips._strip, []
    monkeypatch.setattr(strips, "_strip", lambda *arguments: made.append(1) or strip(*arguments))
    build = gd.Builder()
    x, other = (build.placeholder(name, dtype, shape) for name in ("x", "other"))
    scaled = build.op("Tanh", build.op("Mul", x, 3.0))
    total = build.op("Relu", build.op("AddV2", build.op("Sub", scaled, normal(shape[-1], dtype=dtype)), other))
    centred = build.op("Sub", build.op("Square", total), build.op("Max", scaled, -1, keep_dims=True))
    graph = build.graph([x, other], [build.op("Mul", build.op("Neg", centred), x), total])
    history = [{name: normal(*shape, dtype=dtype, seed=2 * run + len(name)) for name in (x, other)} for run in range(3)]
    history[-1][other].flat[[0, 70_000, -1]] = np.nan, np.inf, -np.inf
    assert_agrees(graph, history)
    assert made


@pytest.mark.parametrize("op", ["Neg", "IsFinite", "IsNan", "IsInf"])
@pytest.mark.parametrize(("dtype", "columns"), [("float32", 4), ("float64", 8)])
def test_a_column_goes_through_an_op_into_a_column_of_another_tensor(op, dtype, columns):
    def compute(b, x):
        first, second, *_ = b.outputs(b.op("Unpack", x, num=columns, axis=1))
        return b.op("Pack", [b.op(op, first), b.op(op, second)], axis=1)

    x = normal(70, columns, dtype=dtype)
    x[1::3], x[::5] = np.nan, np.inf
    assert_agrees(graph_from(compute, x=x), [{"x": x}] * 3)
