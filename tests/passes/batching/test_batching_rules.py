"""Each rule against running row by row, and the ways in which a batch axis can go wrong without a sound."""

import numpy as np
import pytest
from support.batching import assert_equals_rows, graph_of_op, op_counts, trials_of, vectorized, with_vaguer_inputs
from support.corpus import grouped

import graphdef as gd
from graphdef import passes
from graphdef.ir import Node
from graphdef.passes import batching

OPS = grouped("ops")
# Their results have a size that depends on the values in the row, or they work on shapes.
WITHOUT_RULE = {
    *("BroadcastArgs", "BroadcastGradientArgs", "ConcatOffset", "Const", "InvertPermutation", "ListDiff", "Range"),
    *("NonMaxSuppressionV2", "NonMaxSuppressionV3", "NonMaxSuppressionV4", "NonMaxSuppressionV5"),
    *("Unique", "UniqueV2", "UniqueWithCounts", "Where"),
}


def numbers(*shape, dtype=np.float32):
    return np.random.default_rng(sum(shape)).integers(-9, 9, shape).astype(dtype)


def indices(values):
    return np.array(values, np.int32)


def assert_batches_without_loop(op, *inputs, batched, unknown="nothing", **attrs):
    """The inputs at the places `batched` hold rows."""
    graph, feeds = graph_of_op(op, *(x[0] if i in batched else x for i, x in enumerate(inputs)), **attrs)
    batches = {f"x{i}": inputs[i] for i in batched}
    wide, fallbacks = assert_equals_rows(with_vaguer_inputs(graph, unknown), batches, feeds, rtol=1e-4, atol=1e-4)
    assert fallbacks == []
    return wide


def test_all_but_a_few_ops_have_a_rule():
    assert {group for group in OPS if batching.find_rule(group.removeprefix("ops:")) is None} == {
        f"ops:{op}" for op in WITHOUT_RULE
    }


@pytest.mark.parametrize("group", OPS)
def test_a_batch_equals_its_rows(group):
    cases = [case for case in OPS[group] if case["expect"] != "error"]
    for case, unknown in zip(cases, ["nothing", "ranks", "sizes"], strict=False):
        for trial in trials_of(case):
            wide = passes.vectorize(with_vaguer_inputs(trial.graph, unknown), trial.batched)
            trial.assert_holds_for(wide, rtol=case["rtol"], atol=case["atol"], label=case["name"])


@pytest.mark.parametrize(("axis", "batched_axis"), [(0, 1), (1, 2), (-1, -1), (-2, -2)])
def test_unpack_keeps_its_op_and_moves_only_an_axis_that_counts_from_the_start(axis, batched_axis):
    wide = assert_batches_without_loop("Unpack", numbers(2, 3, 3), batched=[0], num=3, axis=axis)
    assert (wide.nodes["y"].op, wide.nodes["y"].inputs) == ("Unpack", ("x0",))
    assert (wide.nodes["y"].attrs["axis"], wide.nodes["y"].attrs["num"]) == (batched_axis, 3)


def test_unpack_must_have_exactly_one_input():
    graph, _ = graph_of_op("Unpack", numbers(2), num=2)
    broken = graph.with_nodes([graph.nodes["y"].replace(inputs=["x0", "x0"])])
    with pytest.raises(gd.GraphError, match=r"'y' \(Unpack\): it takes 1 inputs?, but has 2"):
        passes.vectorize(broken, ["x0"])


@pytest.mark.parametrize("unknown", ["nothing", "sizes", "ranks"])
def test_a_scalar_row_does_not_broadcast_its_batch_against_a_vector(unknown):
    assert_batches_without_loop("AddV2", numbers(3), numbers(3) * 10, batched=[0], unknown=unknown)


def test_squeeze_keeps_a_batch_of_one():
    assert_batches_without_loop("Squeeze", numbers(2, 1, 3, 1), batched=[0], unknown="sizes")


def test_reshape_works_out_minus_one_for_an_empty_batch():
    graph, _ = graph_of_op("Reshape", numbers(4, 3), [2, -1])
    wide = passes.vectorize(with_vaguer_inputs(graph, "sizes"), ["x0"])
    assert gd.run(wide, {"x0": numbers(0, 4, 3)})["y"].shape == (0, 2, 6)


def test_a_transposed_complex_matrix_is_not_conjugated():
    a, b = (numbers(2, 3, 3) + 1j * numbers(2, 3, 3)[::-1]).astype(np.complex64), numbers(2, 3, 2, dtype=np.complex64)
    assert_batches_without_loop("MatMul", a, b, batched=[0, 1], transpose_a=True)


def test_shared_weights_are_multiplied_once():
    wide = assert_batches_without_loop("MatMul", numbers(5, 1, 3), numbers(3, 4), batched=[0])
    assert op_counts(wide).keys().isdisjoint({"BatchMatMulV2", "BroadcastTo"})


@pytest.mark.parametrize("batched", [[1], [0, 1]])
@pytest.mark.parametrize(
    "attrs",
    [
        {"padding": "SAME", "strides": [1, 2, 3, 1]},
        {"padding": "VALID", "strides": [1, 1, 1, 1], "dilations": [1, 2, 1, 1]},
        {"padding": "EXPLICIT", "strides": [1, 1, 1, 1], "explicit_paddings": [0, 0, 1, 2, 0, 1, 0, 0]},
        {"padding": "SAME", "strides": [1, 1, 2, 1], "data_format": "NCHW"},
    ],
)
def test_each_row_can_have_a_grouped_filter_of_its_own(batched, attrs):
    images = numbers(3, 2, 4, 5, 4)
    x = images if 0 in batched else images[0]
    assert_batches_without_loop("Conv2D", x, numbers(3, 2, 2, 2, 6), batched=batched, unknown="sizes", **attrs)


def test_the_gradient_of_a_3d_convolution_whose_windows_leave_gaps():
    x, gradient = numbers(2, 1, 4, 4, 4, 1), numbers(2, 1, 1, 1, 2, 2)
    attrs = {"strides": [1, 4, 4, 2, 1], "padding": "SAME"}
    assert_batches_without_loop("Conv3DBackpropFilterV2", x, [1, 2, 3, 1, 2], gradient, batched=[0, 2], **attrs)


def test_each_row_can_slice_at_a_place_of_its_own():
    assert_batches_without_loop("Slice", numbers(3, 4, 5), indices([[0, 1], [2, 3], [1, 0]]), [2, 2], batched=[0, 1])


def test_each_row_can_index_from_either_end():
    build = gd.Builder()
    x, i = build.placeholder("x", "float32", [4, 5]), build.placeholder("i", "int32", [])
    begin, end = (
        build.op("Pack", [build.const(bound), index]) for bound, index in [(1, i), (3, build.op("AddV2", i, 1))]
    )
    build.op("StridedSlice", x, begin, end, [1, 1], shrink_axis_mask=2, name="y")
    _, fallbacks = assert_equals_rows(build.graph(), {"x": numbers(3, 4, 5), "i": indices([4, -1, -5])})
    assert fallbacks == []


@pytest.mark.parametrize("bad", [3, -1])
@pytest.mark.parametrize(
    ("op", "inputs"),
    [
        ("GatherV2", lambda i: [numbers(3), indices([i]), 0]),
        ("GatherNd", lambda i: [numbers(3), indices([[i]])]),
        ("TensorScatterUpdate", lambda i: [numbers(3), indices([[i]]), numbers(1)]),
        ("Slice", lambda i: [numbers(3), indices([i]), [1]]),
        ("CropAndResize", lambda i: [numbers(3, 2, 2, 1), numbers(1, 4), indices([i]), [1, 1]]),
    ],
)
def test_an_index_out_of_range_does_not_reach_into_another_row(op, inputs, bad):
    graph, good = graph_of_op(op, *inputs(0))
    _, wrong = graph_of_op(op, *inputs(bad))
    wide, fallbacks = vectorized(graph, list(good))
    assert fallbacks == []
    with pytest.raises(gd.GraphError):
        gd.run(wide, {name: np.stack([good[name], wrong[name], good[name]]) for name in good})


def test_segment_ids_keep_their_bounds():
    graph, _ = graph_of_op("UnsortedSegmentSum", numbers(2), indices([0, 0]), 2)
    wide, _ = assert_equals_rows(graph, {"x0": numbers(3, 2), "x1": indices([[0, 1], [-1, 0], [1, -2]])})
    with pytest.raises(gd.GraphError, match="segment ids"):
        gd.run(wide, {"x0": numbers(2, 2), "x1": indices([[0, 2], [0, 0]])})


@pytest.mark.parametrize("unknown", ["nothing", "ranks"])
@pytest.mark.parametrize(
    ("op", "inputs"),
    [
        ("Sum", [numbers(2), -2]),
        ("Sum", [numbers(2), indices(-2)]),
        ("Softmax", [numbers()]),
        ("Cholesky", [numbers(2)]),
    ],
)
def test_the_batch_axis_does_not_stand_in_for_one_that_a_row_lacks(op, inputs, unknown):
    graph, feeds = graph_of_op(op, *inputs)
    wide = passes.vectorize(with_vaguer_inputs(graph, unknown), ["x0"])
    with pytest.raises(gd.GraphError):
        gd.run(wide, {**feeds, "x0": np.stack([feeds["x0"]] * 2)})


def test_broadcasting_past_tensorflows_limit_falls_back():
    graph, feeds = graph_of_op("Mul", numbers(1, 2, 1, 2, 1), numbers(2, 1, 2, 1, 2))
    _, [fallback] = assert_equals_rows(graph, {"x1": numbers(2, 2, 1, 2, 1, 2), "x0": numbers(2, 1, 2, 1, 2, 1)}, feeds)
    assert "more axes" in fallback.reason


def test_padding_past_tensorflows_limit_needs_no_pad_of_that_rank():
    wide = assert_batches_without_loop("Pad", numbers(2, 1, 2, 1, 2, 1, 2), [[1, 0]] * 6, batched=[0])
    shapes = gd.infer_shapes(wide)
    assert [shapes[node.name].rank for node in wide.node_list if node.op == "Pad"] == [6]


def test_a_rule_for_an_unknown_op_is_used(scoped_registration):
    build = gd.Builder()
    build.add(Node("y", "Twice", [build.placeholder("x", "float32", [2])]))
    graph = build.graph()
    with pytest.raises(gd.GraphError, match=r"'y' \(Twice\) cannot be vectorised: the op 'Twice' is unknown"):
        passes.vectorize(graph, ["x"])

    @batching.batching_rule("Twice")
    def twice(build, node, x):
        return build.op("Mul", x.ref, 2.0)

    assert gd.run(passes.vectorize(graph, ["x"]), {"x": [[1, 2]]})["y"].tolist() == [[2, 4]]


def test_replacing_a_rule_must_be_stated(scoped_registration):
    def decline(build, node, x):
        raise batching.CannotBatchError("not today")

    with pytest.raises(gd.GraphError, match="override=True"):
        batching.batching_rule("Neg")(decline)
    batching.batching_rule("Neg", override=True)(decline)
    _, [fallback] = assert_equals_rows(graph_of_op("Neg", numbers(2))[0], {"x0": numbers(3, 2)})
    assert fallback == batching.Fallback("y", "Neg", "not today")


def test_an_op_that_overwrites_its_input_is_refused():
    build = gd.Builder()
    build.op("InplaceAdd", np.zeros((2, 3), np.float32), [0], build.placeholder("x", "float32", [1, 3]))
    with pytest.raises(gd.GraphError, match="overwrites its input"):
        gd.passes.vectorize(build.graph(), ["x"])


def test_a_slice_update_may_have_more_axes_than_its_slice():
    build = gd.Builder()
    value = build.placeholder("x", "float32", [1, 1, 2])
    build.op(
        "TensorStridedSliceUpdate", np.zeros((2, 2), np.float32), [1], [2], [1], value, shrink_axis_mask=1, name="y"
    )
    wide = gd.passes.vectorize(build.graph(), ["x"], strict=True)
    assert gd.run(wide, {"x": np.ones((3, 1, 1, 2))})["y"].tolist() == [[[0, 0], [1, 1]]] * 3
