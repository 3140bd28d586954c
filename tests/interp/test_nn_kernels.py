"""What recordings cannot show of the neural network kernels, mostly because TensorFlow lacks it on the CPU."""

import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.corpus import assert_gives_answer, cases, feeds_of, graph_of

import graphdef as gd
from graphdef.interp.kernels import _convolution
from graphdef.interp.registry import KERNELS
from graphdef.ir.ops.windows import sliding

STEP = {"strides": [1, 1, 1, 1], "padding": "SAME"}


def noise(*shape):
    return np.random.default_rng(shape).normal(size=shape)


def run(op, *inputs, **attrs):
    build = gd.Builder()
    y = build.op(op, *inputs, **attrs)
    return gd.run(build.graph(), fetches=[y], backend="reference")[y]


def channels_second(values):
    return (values[0], values[-1], *values[1:-1])


def in_channels_first(case):
    """The case's graph and feeds for the other data format, with filters and vectors as they were."""
    graph, feeds = graph_of(case), feeds_of(case)
    node = graph.node_list[-1]
    roles = [arg.name for arg in graph.library.signature(node.op).inputs]
    values = gd.run(graph, feeds, list(node.inputs), backend="reference")
    inputs = []
    for role, ref in zip(roles, node.inputs, strict=True):
        value = values[ref]
        if role in ("input_sizes", "orig_input_shape", "ksize", "strides") and len(value) > 2:
            value = np.array(channels_second(value))
        elif value.ndim >= 4 and role != "filter":
            value = np.moveaxis(value, -1, 1)
        inputs.append(value)
    attrs = {key: value for key, value in node.attrs.items() if not key.startswith("_")}
    attrs |= {key: channels_second(attrs[key]) for key in ("ksize", "strides", "dilations") if key in attrs}
    if attrs.get("explicit_paddings"):
        attrs["explicit_paddings"] = np.ravel(channels_second(np.reshape(attrs["explicit_paddings"], (-1, 2))))
    return node.op, inputs, attrs | {"data_format": "NCDHW" if "3D" in node.op else "NCHW"}


WINDOWED = [
    *("Conv2D", "Conv2DBackpropInput", "Conv2DBackpropFilter"),
    *("Conv3D", "Conv3DBackpropInputV2", "Conv3DBackpropFilterV2"),
    *("DepthwiseConv2dNative", "DepthwiseConv2dNativeBackpropInput", "DepthwiseConv2dNativeBackpropFilter"),
    *("MaxPool", "MaxPoolV2", "MaxPoolGrad", "MaxPool3D", "MaxPool3DGrad"),
    *("AvgPool", "AvgPoolGrad", "AvgPool3D", "AvgPool3DGrad"),
    *("FusedBatchNormV2", "FusedBatchNormGradV2"),
]


@pytest.mark.parametrize("op", WINDOWED)
def test_channels_first_gives_the_transposed_answer(op):
    usable = [case for case in cases("ops") if case["op"] == op and case["expect"] != "error"]
    usable = [case for case in usable if '"NC' not in case["graph"]]
    assert usable
    for case in usable:
        want = gd.run(graph_of(case), feeds_of(case), backend="reference")[case["fetches"][0]]
        name, inputs, attrs = in_channels_first(case)
        got = run(name, *inputs, **attrs)
        np.testing.assert_array_equal(got if "Filter" in op else np.moveaxis(got, 1, -1), want, strict=True)


@pytest.mark.parametrize(
    ("op", "shape", "filter_shape", "suffix"),
    [
        ("Conv2D", (2, 7, 6, 4), (3, 2, 2, 6), ""),
        ("Conv2D", (2, 7, 6, 3), (3, 2, 1, 6), ""),
        ("DepthwiseConv2dNative", (2, 7, 6, 3), (3, 2, 3, 2), ""),
        ("Conv3D", (1, 7, 6, 3, 4), (3, 2, 2, 2, 4), "V2"),
    ],
)
@pytest.mark.parametrize("padding", ["SAME", "VALID"])
def test_grouped_and_dilated_gradients_are_adjoint_to_the_convolution(op, shape, filter_shape, suffix, padding):
    ones = [1] * (len(shape) - 3)
    attrs = {"strides": [1, 2, 1, *ones], "dilations": [1, 2, 3, *ones], "padding": padding}
    x, filters = noise(*shape), noise(*filter_shape)
    y = run(op, x, filters, **attrs)
    flow = noise(*y.shape)
    x_gradient = run(f"{op}BackpropInput{suffix}", list(shape), filters, flow, **attrs)
    filter_gradient = run(f"{op}BackpropFilter{suffix}", x, list(filter_shape), flow, **attrs)
    assert np.vdot(x, x_gradient) == pytest.approx(np.vdot(y, flow))
    assert np.vdot(filters, filter_gradient) == pytest.approx(np.vdot(y, flow))


@pytest.mark.parametrize("scratch", [1, 1000, 4000, 25000])
def test_a_convolution_in_blocks_equals_one_in_a_single_piece(monkeypatch, scratch):
    x, filters, flow = noise(3, 6, 5, 4).round(), noise(3, 3, 2, 6).round(), noise(3, 6, 5, 6).round()

    def results():
        return run("Conv2D", x, filters, **STEP), run("Conv2DBackpropFilter", x, [3, 3, 2, 6], flow, **STEP)

    whole = results()
    monkeypatch.setattr(_convolution, "SCRATCH_BYTES", scratch)
    np.testing.assert_equal(results(), whole)


def test_a_convolution_does_not_copy_all_its_windows_at_once():
    x, filters = np.ones((1, 200, 200, 4), np.float32), np.ones((11, 11, 4, 1), np.float32)
    list(KERNELS)
    tracemalloc.start()
    try:
        y = run("Conv2D", x, filters, **STEP)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert y.max() == filters.size
    assert peak < x.nbytes * 11 * 11 / 4


@pytest.mark.parametrize(
    ("op", "shapes", "attrs"),
    [
        ("Conv2D", [(2, 9, 9, 16), (1, 1, 16, 1)], {"strides": (1,) * 4, "dilations": (1,) * 4, "padding": "SAME"}),
        (
            "DepthwiseConv2dNative",
            [(2, 9, 9, 8), (3, 3, 8, 1)],
            {"strides": (1,) * 4, "dilations": (1,) * 4, "padding": "VALID"},
        ),
        ("AvgPool", [(2, 9, 9, 8)], {"ksize": (1, 9, 9, 1), "strides": (1,) * 4, "padding": "VALID"}),
    ],
)
def test_results_do_not_depend_on_the_memory_layout(op, shapes, attrs):
    kernel, inputs = KERNELS[op], [noise(*shape).astype(np.float32) for shape in shapes]
    want = kernel(*inputs, op=op, data_format="NHWC", **attrs)
    got = kernel(*map(np.asfortranarray, inputs), op=op, data_format="NHWC", **attrs)
    assert got.tobytes() == want.tobytes()


@given(st.integers(0, 12), st.integers(1, 6), st.integers(1, 4), st.integers(1, 3))
def test_taps_are_exactly_the_places_where_windows_meet_the_input(size, window, stride, dilation):
    (span,) = sliding(3, (1, stride, 1), "SAME", dilations=(1, dilation, 1)).spans((size,), (window,))
    everywhere = [
        (tap, i, i * stride + tap * dilation - span.before) for tap in range(window) for i in range(span.count)
    ]
    found = [
        (tap, *pair)
        for tap, outputs, inputs in span.taps()
        for pair in zip(range(span.count)[outputs], range(size)[inputs], strict=True)
    ]
    assert found == [place for place in everywhere if 0 <= place[2] < size]


def test_output_sizes_are_known_as_far_as_they_can_be():
    same, valid = (sliding(5, (1, 2, 2, 2, 1), padding, "NDHWC") for padding in ("SAME", "VALID"))
    assert same.output_sizes([None, 7, 7], [3, None, 3]) == (None, 4, 4)
    assert valid.output_sizes([None, 7, 7], [3, None, 3]) == (None, None, 3)


def test_a_huge_pooling_window_costs_no_more_than_the_input():
    x = noise(1, 3, 3, 1)
    y = run("AvgPool", x, ksize=[1, 2**31 - 1, 2**31 - 1, 1], **STEP)
    np.testing.assert_allclose(y, np.full_like(x, x.mean()))


@pytest.mark.parametrize(
    ("op", "others", "attrs"),
    [
        ("Conv2D", [np.ones((2, 2, 1, 1), np.float32)], {**STEP, "dilations": [1, 10**6, 10**6, 1]}),
        ("ExtractImagePatches", [], {**STEP, "ksizes": [1, 10**6, 10**6, 1], "rates": [1] * 4}),
        ("ResizeBilinear", [[10**6, 10**6]], {}),
        ("CropAndResize", [[[0.0, 0.0, 1.0, 1.0]], [0], [10**6, 10**6]], {}),
    ],
)
def test_sizes_that_a_few_numbers_declare_are_limited(op, others, attrs):
    with pytest.raises(gd.GraphError, match="tensor_bytes"):
        run(op, np.ones((1, 2, 2, 1), np.float32), *others, **attrs)


def test_a_fused_chain_in_channels_first_equals_its_separate_ops():
    x, filters = noise(2, 3, 5, 5).astype(np.float32), noise(2, 2, 3, 4).astype(np.float32)
    statistics = list(np.abs(noise(4, 4)).astype(np.float32))
    attrs = {**STEP, "data_format": "NCHW"}
    y = run("FusedBatchNormV3", run("Conv2D", x, filters, **attrs), *statistics, data_format="NCHW", is_training=False)
    fused = run("_FusedConv2D", x, filters, statistics, [], num_args=4, fused_ops=["FusedBatchNorm", "Elu"], **attrs)
    np.testing.assert_array_equal(fused, run("Elu", y), strict=True)


def test_fused_batch_norm_adds_its_side_input_before_the_activation():
    x, side = noise(2, 2, 3, 3, 4).astype(np.float32)
    statistics = np.abs(noise(4, 4)).astype(np.float32)
    fused = run("_FusedBatchNormEx", x, *statistics, [side], activation_mode="Relu")
    np.testing.assert_array_equal(fused, np.maximum(run("FusedBatchNormV3", x, *statistics) + side, 0), strict=True)


def test_quantised_results_and_their_ranges_are_exact():
    exact = [case for case in cases("recorded") if "/quantize_" in case["name"] and "Grad" not in case["name"]]
    assert exact
    for case in exact:
        assert_gives_answer({**case, "rtol": 0, "atol": 0})


def test_an_unknown_fused_op_is_named():
    a = np.ones((2, 2), np.float32)
    with pytest.raises(gd.GraphError, match="'Cube' is not supported"):
        run("_FusedMatMul", a, a, [a[0]], fused_ops=["BiasAdd", "Cube"])
