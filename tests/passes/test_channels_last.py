"""`convert_to_nhwc` leaves no op with its channels first, few transposes, and the same results."""

import numpy as np
import pytest
from support.rewrites import Sketch, assert_same, op_counts, sketch, weights

import graphdef as gd
from graphdef.passes import convert_to_nhwc

FIRST = {"data_format": "NCHW", "padding": "SAME"}
STRIDED = {"strides": [1, 1, 2, 1], **FIRST}
VOLUME = {"strides": [1, 1, 1, 2, 1], "padding": "SAME", "data_format": "NCDHW"}


def conv(b, x, **attrs):
    return b.Conv2D(x, weights(2, 3, 4, 4), **{"strides": [1, 1, 1, 1], **FIRST, **attrs})


def norm(b, x, **attrs):
    return b.FusedBatchNormV3(x, *[weights(4)] * 4, U="float32", data_format="NCHW", **attrs)


def converted(before, transposes):
    after = convert_to_nhwc(before)
    nodes = [node for part in (after, *after.functions.values()) for node in part.node_list]
    assert not [node for node in nodes if node.attrs.get("data_format", b"").startswith(b"NC")]
    assert op_counts(after)["Transpose"] == transposes
    assert set(gd.loads(gd.dumps(after)).outputs) == set(gd.loads(gd.dumps(before)).outputs)
    assert_same(before, after, exact=False)
    assert convert_to_nhwc(after) is after


BETWEEN = {
    "bias": lambda b, x: b.Relu(b.BiasAdd(x, weights(4), data_format="NCHW")),
    "scale": lambda b, x: b.AddV2(b.Mul(x, weights(4, 1, 1)), weights(6)),
    "residual": lambda b, x: b.AddN([x, conv(b, x)]),
    "norm": lambda b, x: norm(b, x, is_training=False),
    "pool": lambda b, x: b.MaxPool(x, ksize=[1, 1, 3, 2], **STRIDED),
    "pool of given sizes": lambda b, x: b.MaxPoolV2(x, [1, 1, 3, 2], [1, 1, 2, 1], **FIRST),
    "depthwise": lambda b, x: b.DepthwiseConv2dNative(x, weights(2, 3, 4, 1), strides=[1, 1, 2, 2], **FIRST),
    "explicit": lambda b, x: conv(
        b, x, padding="EXPLICIT", explicit_paddings=[0, 0, 0, 0, 1, 2, 3, 0], dilations=[1, 1, 2, 1]
    ),
    "transposed": lambda b, x: b.Conv2DBackpropInput([2, 4, 10, 6], weights(2, 2, 4, 4), x, **STRIDED),
    "transposed to a shape": lambda b, x: b.Conv2DBackpropInput(
        b.Mul(b.Shape(x), [1, 1, 2, 1]), weights(2, 2, 4, 4), x, **STRIDED
    ),
    "shuffle": lambda b, x: b.Tile(b.DepthToSpace(x, block_size=2, data_format="NCHW"), [1, 4, 1, 1]),
    "split": lambda b, x: b.ConcatV2(b.outputs(b.Split(1, x, num_split=2))[::-1], -3),
    "pad": lambda b, x: b.MirrorPad(x, [[0, 0], [0, 0], [1, 2], [0, 1]], mode="REFLECT"),
    "crop": lambda b, x: b.StridedSlice(x, [0, 2, 1, 0], [0, 0, 4, 0], [1, 1, 1, 2], begin_mask=3, end_mask=11),
    "gate": lambda b, x: b.Mul(x, b.Sigmoid(b.Mean(x, [2, 3], keep_dims=True))),
    "line": lambda b, x: b.ExpandDims(b.Tanh(b.Squeeze(b.Max(x, 2, keep_dims=True), squeeze_dims=[2])), -1),
    "batches": lambda b, x: b.SpaceToBatchND(x, [1, 2, 2], [[0, 0], [1, 0], [0, 0]]),
}


@pytest.mark.parametrize("name", BETWEEN)
def test_transposes_stay_at_the_ends(name):
    converted(sketch(lambda b: conv(b, BETWEEN[name](b, conv(b, b.input(2, 4, 5, 6))))), transposes=2)


def test_a_result_without_spatial_axes_needs_no_transpose():
    converted(sketch(lambda b: b.Mean(conv(b, b.input(None, 4, None, None)), [2, 3])), transposes=1)


def test_three_dimensions():
    def draw(b):
        y = b.BiasAdd(
            b.Conv3D(b.input(1, 2, 3, 4, 5), weights(1, 2, 3, 2, 3), **VOLUME), weights(3), data_format="NCHW"
        )
        return b.AvgPool3D(y, ksize=[1, 1, 2, 1, 2], **VOLUME)

    converted(sketch(draw), transposes=2)


def test_gradients_and_later_outputs():
    def draw(b):
        x = b.input(2, 4, 5, 6)
        y, mean, *_ = b.outputs(norm(b, x, is_training=True))
        filters = b.Conv2DBackpropFilter(x, [2, 2, 4, 4], y, strides=[1, 1, 1, 1], **FIRST)
        return [filters, b.BiasAddGrad(y, data_format="NCHW"), b.Neg(mean)]

    converted(sketch(draw), transposes=1)

    def with_fetched_mean(b):
        return b.outputs(b.FusedBatchNorm(b.input(2, 4, 5, 6), *[weights(4)] * 4, data_format="NCHW"))[:2]

    converted(sketch(with_fetched_mean), transposes=2)


def test_inside_a_function():
    def draw(b):
        body = b.function("block", sketch(lambda inner: conv(inner, inner.Relu(conv(inner, inner.input(2, 4, 5, 6))))))
        return b.PartitionedCall([b.input(2, 4, 5, 6)], f=body)

    converted(sketch(draw), transposes=2)


def test_inside_a_loop_of_frames():
    b = Sketch()
    x = b.Enter(b.input(1, 4, 3, 3), frame_name="loop")
    filters = b.Enter(weights(1, 1, 4, 4), frame_name="loop", is_constant=True)
    merged = b.add(gd.Node("merged", "Merge", [x, "next"], attrs={"T": gd.ir.DType.float32, "N": 2}))
    total = b.Sum(merged, b.const([0, 1, 2, 3], control_inputs=[merged]))
    done, body = b.outputs(b.Switch(merged, b.LoopCond(b.Less(total, b.const(1e3, control_inputs=[merged])))))
    b.NextIteration(b.Conv2D(body, filters, strides=[1, 1, 1, 1], **FIRST), name="next")
    before, feeds = b.graph(outputs=[b.Exit(done)]), {"x": weights(1, 4, 3, 3)}
    after = convert_to_nhwc(before)
    assert op_counts(after)["Transpose"] == 2
    np.testing.assert_allclose(gd.run(after, feeds)["Exit"], gd.run(before, feeds)["Exit"], rtol=1e-5)


def test_weights_in_a_variable():
    b = Sketch()
    filters = b.VariableV2(dtype="float32", shape=[2, 3, 4, 4])
    y = b.Conv2D(b.input(1, 4, 3, 3), b.Identity(filters), strides=[1, 1, 1, 1], **FIRST)
    converted(b.graph(outputs=[y], init=[b.Assign(filters, weights(2, 3, 4, 4))]), transposes=2)


def test_a_packed_format_is_refused():
    graph = sketch(lambda b: b.DepthToSpace(b.input(1, 4, 2, 2, 4), block_size=2, data_format="NCHW_VECT_C"))
    with pytest.raises(gd.GraphError, match=r"'DepthToSpace'.*cannot be made NHWC"):
        convert_to_nhwc(graph)
