import attrs
import numpy as np
import pytest
from support import corpus
from support.networks import Network, random_network

import graphdef as gd
from graphdef import passes, testing
from graphdef.ir import DType, make_function
from graphdef.ir.attributes import AttrPlaceholder, FunctionRef
from graphdef.ir.signature import AttrSpec
from graphdef.passes.onednn.renaming import TABLE

SAME = {"strides": [1, 1, 1, 1], "padding": "SAME"}
FILTER = Network().numbers(2, 2, 3, 3)
FEEDS = {"x": Network().numbers(1, 4, 4, 3)}


def one_node(op, *inputs, dtype="float32", shape=(1, 4, 4, 3), **settings):
    build = gd.Builder()
    build.op(op, build.placeholder("x", dtype, shape), *inputs, name="y", **settings)
    return build.graph(["x"], ["y"])


def changed(graph, name, **fields):
    return graph.with_nodes([graph.nodes[name].replace(**fields)])


def calling(body, **settings):
    build = gd.Builder()
    build.add_functions([make_function("f", body)])
    x = build.placeholder("x", "float32", None)
    build.op("PartitionedCall", [x], f=FunctionRef("f"), Tout=[DType.float32], name="y", **settings)
    return build.graph(["x"], ["y"])


def ops_in(graph):
    nodes = [*graph.node_list, *(node for function in graph.functions.values() for node in function.node_list)]
    return [node.op for node in nodes if node.op not in ("Const", "Placeholder", "PartitionedCall")]


def assert_same_bits(before, after, feeds=FEEDS):
    for name, want in gd.run(before, feeds, backend="reference").items():
        np.testing.assert_array_equal(gd.run(after, feeds, backend="reference")[name], want, strict=True)


def test_a_node_keeps_all_but_its_op_and_its_repeated_control_edges():
    graph = changed(
        one_node("Conv2D", FILTER, **SAME), "y", device="/job:a/device:CPU:0", control_inputs=("a", "x", "a")
    )
    graph = graph.with_nodes([gd.Node("a", "NoOp"), gd.Node("b", "NoOp", control_inputs=("y", "y"))])
    after = passes.rewrite_for_onednn(graph)
    expected = graph.nodes["y"].replace(op="_MklNativeConv2D", control_inputs=("a", "x"))
    assert after.nodes["y"] == expected.with_attrs(_kernel="MklNameChangeOp", is_filter_const=True)
    assert after.nodes["b"].control_inputs == ("y",)
    assert list(after.nodes) == list(graph.nodes)
    assert_same_bits(graph, after)


def test_a_filter_that_can_be_fed_is_not_constant():
    graph = one_node("Conv2D", FILTER, **SAME)
    graph = graph.with_io(inputs=graph.nodes["y"].inputs)
    assert passes.rewrite_for_onednn(graph).nodes["y"].attrs["is_filter_const"] is False


@pytest.mark.parametrize(
    "graph",
    [
        one_node("Softmax", dtype="float64"),
        one_node("Softmax", dtype="float16"),
        changed(one_node("Softmax"), "y", device="/device:GPU:0"),
        changed(one_node("Softmax"), "y", device="/job:cpu/gpu:1"),
        changed(one_node("Softmax"), "y", device="/device:XLA_CPU:0"),
        one_node("Softmax", _XlaCompile=True),
        one_node("MaxPool", ksize=[1, 1, 1, 3], strides=[1, 1, 1, 3], padding="VALID"),
        one_node("AvgPool", ksize=[2, 1, 1, 1], **SAME),
        one_node("MaxPool", ksize=[1, 2, 2, 1], strides=[1] * 4, padding="EXPLICIT", explicit_paddings=[0] * 8),
        one_node("Conv2D", FILTER, shape=(0, 4, 4, 3), **SAME),
        changed(one_node("Conv2D", FILTER, **SAME), "y", inputs=("x",)),
        changed(one_node("MaxPool", ksize=[1] * 4, **SAME), "y", attrs={"ksize": "wrong"}),
        calling(one_node("Softmax"), _XlaMustCompile=True),
        changed(calling(one_node("Softmax")), "y", device="/device:GPU:0"),
    ],
)
def test_what_onednn_cannot_do_is_left_alone(graph):
    assert passes.rewrite_for_onednn(graph) is graph


def test_it_works_inside_functions_and_has_an_inverse():
    graph = calling(one_node("MaxPool", ksize=[1, 2, 2, 1], **SAME))
    after = passes.rewrite_for_onednn(graph)
    assert ops_in(after) == ["_MklNativeMaxPool"]
    assert_same_bits(graph, after)
    assert passes.rewrite_for_onednn(after) is after
    assert passes.restore_from_onednn(after) == graph


def test_a_pool_whose_workspace_is_fetched_is_not_restored():
    graph = passes.rewrite_for_onednn(one_node("MaxPool", ksize=[1, 2, 2, 1], **SAME)).with_io(outputs=["y:1"])
    assert passes.restore_from_onednn(graph) is graph


@pytest.mark.parametrize("row", TABLE, ids=lambda row: row.old)
def test_each_row_keeps_tensorflows_answers(row):
    rewritten = 0
    for case in corpus.cases("ops", "recorded"):
        if f":{row.old}/" in case["name"]:
            graph = corpus.graph_of(case)
            after = passes.rewrite_for_onednn(graph)
            rewritten += row.new in ops_in(after)
            corpus.assert_gives_answer(case, after)
            assert passes.restore_from_onednn(after) == graph
    assert rewritten


@pytest.mark.parametrize("name", ["rewrite_for_onednn", "fuse_for_onednn"])
def test_it_keeps_the_bits_of_generated_graphs(name):
    report = testing.check_pass(name, examples=60, exact=True)
    assert report.ok, report


def test_renaming_respells_outputs_inside_a_function():
    graph = calling(one_node("Relu"))
    after = passes.rename_ops(graph, [passes.OpRenaming("Relu", "Abs")])
    assert list(after.functions["f"].ret.values()) == ["y:y:0"]
    np.testing.assert_array_equal(gd.run(after, FEEDS)["y"], abs(FEEDS["x"]))


def test_renaming_reaches_a_function_whose_types_its_caller_gives():
    graph = calling(one_node("Add", 1.0))
    function = graph.functions["f"]
    generic = tuple(
        node.with_attrs(T=AttrPlaceholder("T")) if node.op == "Add" else node for node in function.node_list
    )
    signature = attrs.evolve(function.signature, attrs=(AttrSpec("T", "type"),))
    graph = graph.with_functions([function.replace(node_list=generic, signature=signature)])
    assert ops_in(passes.rename_ops(graph, [passes.OpRenaming("Add", "AddV2")])) == ["AddV2"]


def test_the_first_row_that_applies_and_fits_wins():
    table = [
        passes.OpRenaming("Relu", "Tanh", applies=lambda graph, node: node.name != "y"),
        passes.OpRenaming("Relu", "IsNan"),
        passes.OpRenaming("Relu", "AddV2"),
        passes.OpRenaming("Relu", "LeakyRelu", copy_attrs=lambda graph, node: {**node.attrs, "alpha": 0.0}),
        passes.OpRenaming("Relu", "Abs"),
    ]
    node = passes.rename_ops(one_node("Relu"), table).nodes["y"]
    assert (node.op, node.attrs["alpha"]) == ("LeakyRelu", 0.0)


def test_a_table_holds_rows():
    with pytest.raises(gd.GraphError, match="must be an OpRenaming"):
        passes.rename_ops(one_node("Relu"), [("Relu", "Abs")])


def residual(activation="Relu", addend=None, fetch_sum=False):
    build = gd.Builder()
    x = build.placeholder("x", "float32", FEEDS["x"].shape)
    biased = build.op("BiasAdd", build.op("Conv2D", x, FILTER, **SAME), np.float32([1, -2, 3]))
    total = build.op("AddV2", x if addend is None else addend, biased)
    return build.graph(["x"], [build.op(activation, total, name="y"), *[total][:fetch_sum]])


@pytest.mark.parametrize(
    ("graph", "steps", "rest"),
    [
        (residual(), "BiasAdd Add Relu", []),
        (passes.rewrite_for_onednn(residual("LeakyRelu")), "BiasAdd Add LeakyRelu", []),
        (residual("Elu"), "BiasAdd Add Elu", []),
        (calling(residual()), "BiasAdd", ["AddV2", "Relu"]),
        (residual("Tanh"), "BiasAdd Add", ["Tanh"]),
        (residual(fetch_sum=True), "BiasAdd Add", ["Relu"]),
        (residual(addend=np.float32([1, 2, 3])), "BiasAdd", ["AddV2", "Relu"]),
    ],
)
def test_fusion_takes_as_many_steps_as_onednn_does(graph, steps, rest):
    after = passes.fuse_for_onednn(graph)
    nodes = after.functions["f"].node_list if after.functions else after.node_list
    assert sorted(ops_in(after)) == [*rest, "_MklNativeFusedConv2D"]
    assert [node.attrs["fused_ops"] for node in nodes if "Fused" in node.op] == [tuple(steps.encode().split())]
    assert_same_bits(graph, after)


def test_fusion_keeps_the_bits_of_random_networks():
    found = set()
    for graph, feeds in map(random_network, range(60)):
        after = passes.fuse_for_onednn(graph)
        found.update(op for op in ops_in(after) if op.startswith("_Mkl"))
        assert_same_bits(graph, after, feeds)
    assert len(found) >= 3


@pytest.mark.parametrize(("length", "is_rewritten"), [(4, True), (2, False), (None, False)])
def test_a_transposed_convolution_is_rewritten_only_if_it_is_sure_to_get_four_sizes(length, is_rewritten):
    build = gd.Builder()
    sizes = build.op("Mul", build.placeholder("sizes", "int32", [length]), 2)
    build.op("Conv2DBackpropInput", sizes, FILTER, build.placeholder("x", "float32"), name="y", **SAME)
    assert passes.rewrite_for_onednn(build.graph()).nodes["y"].op.startswith("_Mkl") == is_rewritten


@pytest.mark.parametrize(
    "graph",
    [
        one_node("Softmax", shape=[2] * 6),
        one_node("BatchMatMulV2", FILTER[0, 0], shape=[1] * 12 + [3]),
        one_node("Conv3D", FILTER[None], shape=[1, 2, 4, 4, 6], strides=[1] * 5, padding="SAME"),
    ],
    ids=["softmax of rank 6", "product of rank 13", "grouped volume"],
)
def test_shapes_that_the_mkl_kernel_refuses_keep_the_plain_op(graph):
    assert passes.rewrite_for_onednn(graph) == graph
