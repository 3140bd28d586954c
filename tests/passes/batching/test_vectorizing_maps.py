import numpy as np
import pytest
from support.corpus import assert_gives_answer, cases, graph_of

import graphdef as gd
from graphdef import passes
from graphdef.cli import main
from graphdef.ir import Shape

PIPELINES = [
    case
    for case in cases("programs", "traps")
    if case["expect"] != "error" and case["name"].startswith(("programs:dataset", "traps:traps/map_"))
]
X = np.arange(10, dtype=np.float32).reshape(5, 2)


def elements(*dims, dtype="float32"):
    return {"output_types": [dtype], "output_shapes": [dims]}


def mapped(build, dataset, write, *, dtype="float32", dims=(2,), name="map"):
    body = gd.Builder()
    result = write(body, body.placeholder("element", dtype))
    function = build.function("per_element", body.graph(outputs=[result]))
    return build.op("MapDataset", dataset, [], f=function, name=name, **elements(*dims))


def centered(body, element):
    return body.op("Sub", element, body.op("Mean", element, 0))


def pipeline(*functions, dims=(None, 2)):
    """Slices of x, mapped with each function, in batches of 3. The output is the second batch, which is short."""
    build = gd.Builder()
    dataset = build.op("TensorSliceDataset", [build.placeholder("x", "float32", dims)], output_shapes=[dims[1:]])
    for function in functions:
        dataset = mapped(build, dataset, function)
    return build, second_batch(build, dataset)


def second_batch(build, dataset):
    batches = build.op("BatchDatasetV2", dataset, 3, False, name="batch", **elements(None, 2))
    rest = build.op("SkipDataset", batches, 1, **elements(None, 2))
    return build.op("DatasetToSingleElement", rest, name="y", **elements(None, 2))


def stages(graph):
    found, node = [], graph.nodes["batch"]
    while node.op.startswith(("Map", "Batch")):
        found.insert(0, node.op)
        node = graph.nodes[node.inputs[0]]
    return found


@pytest.mark.parametrize("case", PIPELINES, ids=lambda case: case["name"])
def test_pipelines_keep_their_answers_and_no_batch_follows_a_map(case):
    swapped = passes.vectorize_maps(graph_of(case))
    assert_gives_answer(case, swapped)
    batched = [swapped.nodes[node.inputs[0]] for node in swapped.node_list if node.op.startswith("BatchDataset")]
    assert not [node for node in batched if "MapDataset" in node.op]


@pytest.mark.parametrize("dims", [(None, 2), (None, None)])
def test_a_batch_moves_ahead_of_a_chain_of_maps_and_its_shapes_follow(dims):
    graph = pipeline(centered, lambda body, element: body.op("Square", element), dims=dims)[0].graph()
    swapped = passes.vectorize_maps(graph)
    assert stages(swapped) == ["BatchDatasetV2", "MapDataset", "MapDataset"]
    [batch] = [node for node in swapped.node_list if node.op == "BatchDatasetV2"]
    assert batch.attrs["output_shapes"] == (Shape(dims),)
    assert swapped.nodes["batch"].attrs["output_shapes"] == (Shape([None, 2]),)
    np.testing.assert_array_equal(gd.run(swapped, {"x": X})["y"], gd.run(graph, {"x": X})["y"], strict=True)


def test_a_pipeline_inside_a_function_is_swapped():
    inner, y = pipeline(centered)
    build = gd.Builder()
    build.op("StatefulPartitionedCall", [build.const(X)], f=build.function("f", inner.graph(["x"], [y])), name="y")
    swapped = passes.vectorize_maps(build.graph())
    assert swapped.functions["f"].nodes["batch"].op == "MapDataset"
    assert gd.run(swapped)["y"].tolist() == [[-0.5, 0.5]] * 2


@pytest.mark.parametrize(
    ("size", "drops", "lengths"), [(2, False, [2, 2, 1]), (2, True, [2, 2]), (5, True, [5]), (6, True, [])]
)
def test_batches_of_slices_end_where_they_should(size, drops, lengths):
    body = gd.Builder()
    body.op("ConcatV2", [body.placeholder("seen", "int32"), body.op("Shape", body.placeholder("batch", "float32"))], 0)
    build = gd.Builder()
    batches = build.op(
        "BatchDatasetV2", build.op("TensorSliceDataset", [X], output_shapes=[[2]]), size, drops, **elements(None, 2)
    )
    append = build.function("append", body.graph())
    build.op("ReduceDataset", batches, [np.zeros(0, np.int32)], [], f=append, name="y", **elements(None, dtype="int32"))
    assert gd.run(build.graph())["y"][::2].tolist() == lengths


def test_a_stateful_function_is_left_alone():
    graph = pipeline(lambda body, element: body.op("RandomShuffle", element))[0].graph()
    assert passes.vectorize_maps(graph) is graph


def test_a_map_with_another_consumer_is_left_alone():
    build, _ = pipeline(centered)
    build.op("DatasetCardinality", "map")
    graph = build.graph()
    assert passes.vectorize_maps(graph) is graph


def test_a_map_that_is_an_output_is_left_alone():
    graph = pipeline(centered)[0].graph(outputs=["y", "map"])
    assert passes.vectorize_maps(graph) is graph


def test_elements_that_differ_in_shape_are_left_alone_whatever_the_graph_declares():
    def count_up(body, n):
        return body.op("Cast", body.op("Range", 0, n, 1), DstT="float32")

    build = gd.Builder()
    sizes = build.op("RangeDataset", 1, 6, 1, **elements(dtype="int64"))
    ragged = mapped(build, sizes, count_up, dtype="int64", name="ragged")
    second_batch(build, mapped(build, ragged, lambda body, x: body.op("Fill", [2], body.op("Sum", x, 0))))
    graph = build.graph()
    assert gd.run(graph)["y"].tolist() == [[6, 6], [10, 10]]
    assert passes.vectorize_maps(graph) is graph


def test_the_command_swaps_pipelines(tmp_path):
    source, target = str(tmp_path / "slow.pb"), str(tmp_path / "fast.pb")
    gd.save(pipeline(centered)[0].graph(), source)
    assert main(["vectorize", source, target, "--maps"]) == 0
    assert stages(gd.load(target)) == ["BatchDatasetV2", "MapDataset"]
