"""`optimize` keeps what the program that loads its result needs."""

import numpy as np
import pytest
from support.corpus import cases, graph_of
from support.rewrites import Sketch, assert_same, op_counts, ops_of, sketch, weights

import graphdef as gd
from graphdef.cli import main
from graphdef.ir.graph import Versions
from graphdef.passes.optimizing.releasing import with_producer

VALID = {"strides": [1, 1, 1, 1], "padding": "VALID"}


def reloaded(graph):
    return gd.loads(gd.dumps(graph, binary=True))


def lookup(group="init_all_tables"):
    b = Sketch()
    table = b.HashTableV2(key_dtype="string", value_dtype="int32", name="table")
    fill = b.LookupTableImportV2(table, b.Identity(b.const(["a", "b"])), b.const([1, 2]), name="fill")
    b.NoOp(name=group, control_inputs=[fill])
    b.LookupTableInsertV2(table, b.input(1, dtype="string"), b.const([5]), name="update")
    b.NoOp(name="train", control_inputs=[fill, "update"])
    b.LookupTableFindV2(table, b.placeholder("words", "string", [None]), b.const(-1), name="ids")
    return b.graph(["words"], ["ids"])


@pytest.mark.parametrize("group", ["init_all_tables", "start"])
def test_tables_can_still_be_filled(group):
    after = gd.optimize(lookup(group))
    assert after.init == () and not {"update", "train"} & set(after.nodes)
    assert gd.run(reloaded(after).with_io(init=[group]), {"words": ["b", "z"]})["ids"].tolist() == [2, -1]
    assert gd.optimize(after) is after


def test_the_command_checks_with_filled_tables(tmp_path, capsys):
    gd.save(lookup(), tmp_path / "in.pb")
    feed = ["--output", "ids", "--input", "words"]
    assert main(["optimize", str(tmp_path / "in.pb"), str(tmp_path / "out.pb"), *feed]) == 0
    assert "unchecked" not in capsys.readouterr().err


@pytest.mark.parametrize(
    "draw",
    [
        lambda b, x: [b.Identity(y := b.Sin(x)), b.Softmax(y)],
        lambda b, x: [b.Sin(x), b.Sin(x)],
        lambda b, x: [b.Sin(x), b.Cos(b.Sin(x))],
        lambda b, x: [b.const(2.0), b.Mul(x, 2.0)],
    ],
)
def test_every_default_output_stays_one(draw):
    before = reloaded(sketch(lambda b: draw(b, b.input(2, 3))))
    assert set(reloaded(gd.optimize(before)).outputs) == set(before.outputs)


def test_weights_stay_in_few_bits():
    codes = gd.ir.Tensor.of(np.arange(256, dtype=np.uint8).reshape(16, 16), "quint8")
    graph = sketch(lambda b: b.MatMul(b.input(1, 16), b.Dequantize(b.const(codes), -1.0, 1.0)))
    assert ops_of(gd.optimize(graph)) == "Dequantize MatMul"
    halved = gd.passes.compress_weights(sketch(lambda b: b.MatMul(b.input(1, 40), weights(40, 40))))
    assert ops_of(gd.optimize(halved)) == "Cast MatMul"


def test_a_pass_can_be_skipped(tmp_path, capsys):
    graph = sketch(lambda b: b.Mul(b.input(2), b.Sqrt(b.Identity(4.0))))
    assert ops_of(gd.optimize(graph, skip=["fold_constants"])) == "Mul Sqrt"
    assert gd.optimize(graph, skip=gd.passes.fold_constants) == gd.optimize(graph, skip="fold_constants")
    gd.save(graph, tmp_path / "in.pb")
    assert main(["optimize", str(tmp_path / "in.pb"), str(tmp_path / "out.pb"), "--skip", "fold_constant"]) != 0
    assert "Did you mean 'fold_constants'" in capsys.readouterr().err and not (tmp_path / "out.pb").exists()


def padded(op):
    return lambda b: b.op(
        op, b.Pad(b.input(1, 6, 6, 2), [[0, 0], [2, 0], [0, 1], [0, 0]]), weights(2, 2, 2, 1), **VALID
    )


def rolled(b):
    first, second = b.outputs(b.Split(0, b.input(4), num_split=2))
    return b.ConcatV2([second, first], 0)


@pytest.mark.parametrize(
    ("draw", "last_without", "old", "first_with", "new"),
    [
        (padded("Conv2D"), 27, "Conv2D Pad", 38, "Conv2D"),
        (padded("DepthwiseConv2dNative"), 175, "DepthwiseConv2dNative Pad", 440, "DepthwiseConv2dNative"),
        (lambda b: b.Maximum(b.Mul(x := b.input(2), 0.5), x), 27, "Maximum Mul", 38, "LeakyRelu"),
        (lambda b: b.Sub(b.input(2), b.Neg(b.input(2))), 24, "Neg Sub", 26, "AddV2"),
        (rolled, 26, "ConcatV2 Split", 27, "Roll"),
        (lambda b: b.outputs(b.Split(0, [1.0, 2.0], num_split=2)), 24, "Split", 26, "IdentityN"),
    ],
)
def test_a_rewrite_waits_for_its_version(draw, last_without, old, first_with, new):
    graph = sketch(draw)
    assert ops_of(gd.optimize(with_producer(graph, last_without))) == old
    assert ops_of(gd.optimize(graph.replace(versions=None))) == old
    assert ops_of(gd.optimize(with_producer(graph, first_with))) == new


def test_a_graph_without_a_version_is_as_new_as_its_nodes():
    graph = gd.passes.add_default_attrs(sketch(padded("Conv2D"))).replace(versions=None)
    assert ops_of(gd.optimize(graph)) == "Conv2D"


# As the registry of TensorFlow 1.1 has them. A rule that adds anything else must wait for a later version.
FIRST_ATTRS = {"T", "N", "Tidx", "Tshape", "Tperm", "Tpaddings", "SrcT", "DstT", "dtype", "value", "type", "out_type"}
FIRST_ATTRS |= {"data_format", "transpose_a", "transpose_b", "adj_x", "adj_y"}
FIRST_OPS = {"Const", "Identity", "NoOp", "Reshape", "Transpose", "Shape", "Pad", "ConcatV2", "ReverseV2", "BiasAdd"}
FIRST_OPS |= {"Sub", "Mul", "Neg", "SquaredDifference", "Relu6", "Select", "Cast", "Bitcast"}


def test_the_oldest_graphs_gain_nothing_newer():
    def attributes(graph):
        nodes = [node for part in (graph, *graph.functions.values()) for node in part.node_list]
        return {(node.op, name) for node in nodes for name in node.attrs if name not in FIRST_ATTRS}

    changed = 0
    for case in cases("programs")[::3]:
        before = graph_of(case).replace(versions=Versions(22))
        after = gd.optimize(before)
        changed += after is not before
        assert set(op_counts(after)) <= set(op_counts(before)) | FIRST_OPS | set(before.functions), case["name"]
        assert attributes(after) <= attributes(before), case["name"]
    assert changed > 30


def dilated(b, convolve, base, *, channels_first=False):
    """As TensorFlow writes it for sizes that are unknown. `base` is the padding, for each spatial axis."""
    spatial = [None] * len(base)
    x = b.input(*([2, 2, *spatial] if channels_first else [2, *spatial, 2]))
    block, starts, ends = [2, 3][: len(base)], *np.int32(base).T
    sizes = b.StridedSlice(b.Shape(x), [1 + channels_first], [1 + channels_first + len(base)], [1])
    extra = b.FloorMod(b.Sub(block, b.FloorMod(b.AddV2(b.AddV2(sizes, starts), ends), block)), block)
    paddings = b.Pack([b.const(starts), b.AddV2(ends, extra)], axis=1)
    crops = b.Pack([b.const(starts * 0), extra], axis=1)
    if channels_first:
        block, paddings, crops = [1, *block], *(b.ConcatV2([[[0, 0]], each], 0) for each in (paddings, crops))
    return b.BatchToSpaceND(convolve(b, b.SpaceToBatchND(x, block, paddings)), block, crops)


def line(op):
    return lambda b, x: b.Squeeze(b.op(op, b.ExpandDims(x, -3), weights(1, 3, 2, 2), **VALID), squeeze_dims=[-3])


def plane(op, **attrs):
    return lambda b, x: b.op(op, x, weights(3, 3, 2, 2), **VALID, **attrs)


@pytest.mark.parametrize("producer", [27, 808])
@pytest.mark.parametrize(
    ("convolve", "base", "channels_first"),
    [
        (line("Conv2D"), [[2, 2]], False),
        (line("Conv2D"), [[4, 0]], False),
        (line("DepthwiseConv2dNative"), [[2, 2]], False),
        (plane("Conv2D"), [[0, 0], [0, 0]], False),
        (plane("Conv2D", data_format="NCHW"), [[2, 2], [3, 3]], True),
        (plane("DepthwiseConv2dNative"), [[2, 2], [3, 3]], False),
    ],
)
def test_a_dilated_convolution_of_any_size_merges_and_takes_a_scale(convolve, base, channels_first, producer):
    def draw(b):
        return b.Mul(dilated(b, convolve, base, channels_first=channels_first), 3.0)

    before = with_producer(sketch(draw), producer)
    after = gd.optimize(before)
    stays = producer == 27 and "DepthwiseConv2dNative" in op_counts(before)
    assert ("SpaceToBatchND" in op_counts(after)) == stays and "Mul" not in op_counts(after)
    assert producer > 27 or not any("explicit_paddings" in node.attrs for node in after.node_list)
    for size in 7, 12:
        shape = [size if known is None else known for known in gd.infer_shapes(before)["x"].shape]
        assert_same(before, after, exact=False, feeds={"x": weights(*shape)})


def test_crops_that_do_not_undo_the_padding_stay():
    def draw(b):
        batched = b.SpaceToBatchND(b.input(1, 6, 6, 2), [2, 2], [[0, 0], [0, 0]])
        return b.BatchToSpaceND(plane("Conv2D")(b, batched), [2, 2], b.input(2, 2, dtype="int32"))

    assert "SpaceToBatchND" in op_counts(gd.optimize(sketch(draw)))


@pytest.mark.parametrize(
    ("op", "filters", "result", "folds"),
    [
        ("Conv2DBackpropInput", (2, 2, 3, 4), (1, 4, 4, 3), True),
        ("DepthwiseConv2dNativeBackpropInput", (2, 2, 2, 2), (1, 4, 4, 2), True),
        ("Conv3DBackpropInputV2", (2, 2, 2, 3, 4), (1, 4, 4, 4, 3), True),
        ("Conv2DBackpropInput", (2, 2, 1, 4), (1, 4, 4, 2), False),
    ],
)
def test_a_scale_and_shift_fold_into_a_transposed_convolution(op, filters, result, folds):
    def draw(b):
        inner = [2] * (len(result) - 2)
        y = b.op(op, list(result), weights(*filters), b.input(1, *inner, 4), strides=[1, *inner, 1], padding="SAME")
        return b.AddV2(b.Mul(y, weights(result[-1])), 1.0)

    before = sketch(draw)
    assert ("Mul" not in op_counts(gd.optimize(before))) == folds
    if folds:
        assert_same(before, gd.optimize(before), exact=False)
