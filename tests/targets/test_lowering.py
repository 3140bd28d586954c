"""Each case is refused as it stands, passes once it is lowered, and keeps its results. The real programs judge the same
in tools/check_targets.py."""

import numpy as np
import pytest
from support.rewrites import op_counts, sketch, weights

import graphdef as gd
from graphdef.cli import main
from graphdef.ir.graph import Versions
from graphdef.ir.ops.scoping import registration_scope
from graphdef.passes.rewriting import Op, Var, rule
from graphdef.targets import Target, find_target, lower, register_target
from graphdef.testing.comparing.exports import compare_lowered

SAME = {"strides": [1, 1, 1, 1], "padding": "SAME"}
EXPLICIT = {"strides": [1, 1, 1, 1], "padding": "EXPLICIT", "explicit_paddings": [0, 0, 1, 0, 0, 1, 0, 0]}


def image(b, *sizes):
    return b.input(*(sizes or (2, 5, 6, 4)))


def conv(b, x, **attrs):
    return b.Conv2D(x, weights(3, 3, 4, 4), **{**SAME, **attrs})


def called(b):
    return b.PartitionedCall([image(b)], f=b.function("f", sketch(lambda inner: inner.Tanh(image(inner)))))


FOR_OPENCV = {
    "a filled constant": lambda b: b.Conv2D(image(b), np.ones((1, 1, 4, 2), np.float32), **SAME),
    "a default that is left out": lambda b: b.LeakyRelu(image(b)),
    "a leaky ReLU of two ops": lambda b: b.Maximum(b.Mul(0.1, x := image(b)), x),
    "a call": called,
    "an output's identity": lambda b: b.Identity(b.Tanh(image(b))),
    "an output that is read": lambda b: [y := b.Tanh(image(b)), b.Relu(y)],
    "a bias that is an output": lambda b: b.BiasAdd(conv(b, image(b)), weights(4)),
    "a bias of a shared convolution": lambda b: b.AddV2(b.BiasAdd(y := conv(b, image(b)), weights(4)), y),
    "a vector that is no bias": lambda b: b.Sub(b.Tanh(image(b)), weights(4)),
    "a tensor added to a product": lambda b: b.AddV2(b.MatMul(x := b.input(2, 3), weights(3, 3)), x),
    "a subtraction from a constant": lambda b: b.Sub(2.0, image(b)),
    "transposed weights": lambda b: b.MatMul(b.input(2, 3), weights(5, 3), transpose_b=True),
    "a dense layer on a sequence": lambda b: b.BiasAdd(b.BatchMatMulV2(b.input(2, 3, 4), weights(4, 5)), weights(5)),
    "dilation": lambda b: conv(b, image(b), dilations=[1, 2, 3, 1]),
    "dilation at any size": lambda b: conv(b, image(b, 1, None, None, 4), dilations=[1, 2, 2, 1]),
    "a pad before a convolution that pads": lambda b: conv(b, b.Pad(image(b), [[0, 0], [1, 1], [1, 1], [0, 0]])),
    "a transposed convolution": lambda b: b.Conv2DBackpropInput(
        [2, 10, 12, 3], weights(3, 3, 3, 4), image(b), strides=[1, 2, 2, 1], padding="SAME"
    ),
    "channels first": lambda b: conv(b, image(b, 2, 4, 5, 6), data_format="NCHW"),
    "an image from a matrix": lambda b: conv(b, b.Reshape(b.input(None, 24), [-1, 2, 3, 4])),
    "a layer norm": lambda b: b.Mul(
        x := image(b), b.Rsqrt(b.Mean(b.SquaredDifference(x, b.Mean(x, -1, keep_dims=True)), 3, keep_dims=True))
    ),
    "a gate that is added": lambda b: b.AddV2(x := image(b), b.Mean(x, [2, 1], keep_dims=True)),
    "bounds": lambda b: b.Minimum(b.Maximum(b.Selu(image(b)), -0.5), 0.5),
    "a split": lambda b: b.ConcatV2(b.outputs(b.Split(3, image(b), num_split=2))[::-1], -1),
    "a strided slice": lambda b: b.StridedSlice(
        image(b), [0, 1, -1], [0, 3, 0], [1, 1, 1], end_mask=1, shrink_axis_mask=4
    ),
    "a softmax of an image": lambda b: b.Softmax(image(b)),
    "a pixel shuffle": lambda b: b.DepthToSpace(image(b), block_size=2),
    "an index": lambda b: b.ArgMax(b.input(None, 5), -1),
    "sizes in int64": lambda b: b.Reshape(image(b), np.int64([2, 120])),
}

FOR_TENSORFLOW_1 = {
    "a new default": lambda b: b.MatMul(b.input(2, 3), weights(3, 2), grad_a=False),
    "a new op": lambda b: b.BatchMatMulV3(b.input(2, 2, 3), weights(3, 2), Tout="float32", adj_x=False),
    "a renamed op": lambda b: b.CheckNumericsV2(b.input(2), message="bad"),
    "a padded pool": lambda b: b.MaxPool(image(b), ksize=[1, 2, 2, 1], **EXPLICIT),
    "a padded depthwise filter": lambda b: b.DepthwiseConv2dNative(image(b), weights(2, 2, 4, 1), **EXPLICIT),
    "groups": lambda b: b.Conv2D(image(b), weights(2, 2, 2, 6), **SAME),
    "dilated channels": lambda b: b.Conv2D(
        image(b, 1, None, 7, 4), weights(2, 3, 1, 8), dilations=[1, 3, 2, 1], **SAME
    ),
    "channels first": FOR_OPENCV["channels first"],
    "two sizes": lambda b: b.Conv2DBackpropInput([5, 6], weights(2, 2, 3, 4), image(b), **SAME),
    "groups in a function": lambda b: b.PartitionedCall(
        [image(b)], f=b.function("f", sketch(lambda f: f.Conv2D(image(f, *[None] * 4), weights(2, 2, 2, 6), **SAME)))
    ),
    "a diagonal": lambda b: b.MatrixDiagV3(b.input(3), 1, -1, -1, 0.0),
}


@pytest.mark.parametrize(
    ("target", "draw"),
    [
        pytest.param(target, draw, id=f"{target}: {name}")
        for target, table in (("opencv", FOR_OPENCV), ("tf1.15", FOR_TENSORFLOW_1))
        for name, draw in table.items()
    ],
)
def test_lowering_mends_what_the_check_finds(target, draw):
    before = sketch(draw)
    assert gd.check(before, target=target)
    after = lower(before, target)
    assert gd.check(after, target=target) == []
    assert gd.check(gd.loads(gd.dumps(after, binary=True)), target=target) == []
    assert compare_lowered(before, after, {}).status == "same"


def test_the_comparison_sees_a_wrong_lowering():
    before, after = (sketch(lambda b, bound=bound: b.Minimum(image(b), bound)) for bound in (0.5, 0.6))
    assert compare_lowered(before, lower(after, "opencv"), {}).status == "different"


def test_constants_are_written_as_opencv_reads_them():
    graph = lower(sketch(lambda b: b.ConcatV2([b.Mul(x := image(b), [2.0] * 4), b.Tanh(x)], 3)), "opencv")
    values = {value.shape: value for node in graph.node_list if (value := node.attrs.get("value"))}
    assert values[4,].content == np.float32([2] * 4).tobytes()
    assert list(values[()].packed) == ["int_val"]


def test_examples_are_parsed_by_the_old_op():
    def draw(b):
        none, layout = b.const([], "string"), {"ragged_value_types": [], "ragged_split_types": [], "sparse_types": []}
        examples, defaults = b.input(None, dtype="string"), [b.const([1.5])]
        return b.ParseExampleV2(
            examples, none, none, [b"a"], none, defaults, num_sparse=0, dense_shapes=[[1]], **layout
        )

    after = lower(sketch(draw), "tf1.15")
    assert op_counts(after)["ParseExample"] == 1 and after.versions.producer == 134
    assert gd.run(after, {"x": [b""]})["ParseExampleV2"].tolist() == [[1.5]]


@pytest.mark.parametrize(
    ("target", "draw", "words"),
    [
        ("opencv", lambda b: b.Cumsum(image(b), 1), "opencv lacks this op"),
        ("opencv", lambda b: b.MirrorPad(image(b), [[0, 0], [1, 1], [1, 1], [0, 0]], mode="SYMMETRIC"), "REFLECT"),
        ("opencv", lambda b: b.Transpose(image(b), [0, 2, 1, 3]), "between NHWC and NCHW"),
        ("opencv", lambda b: b.Mul(image(b), weights(5, 6, 4)), "one number for each channel"),
        ("tf1.15", lambda b: b.GatherV2(b.input(2, 3), [0, 1], 1, batch_dims=1), "more axes than `batch_dims`"),
        ("tf1.15", lambda b: b.Ndtri(b.input(2)), "tf1.15 lacks this op"),
        ("tf1.15", lambda b: b.Neg(b.input(2, dtype="int8")), "'T' cannot be int8"),
        ("tf1.15", lambda b: b.TopKV2(b.input(4), 2, index_type="int64"), "lacks its attribute 'index_type'"),
    ],
)
def test_what_is_left_is_named(target, draw, words):
    graph = sketch(draw)
    (name,) = graph.outputs
    with pytest.raises(gd.GraphError, match=f"node '{name}'.*{words}"):
        lower(graph, target)
    assert [problem.node for problem in gd.check(lower(graph, target, strict=False), target=target)] == [name]


def test_problems_in_functions_and_versions_count():
    body = sketch(lambda inner: inner.Ndtri(inner.input(2)))
    graph = sketch(lambda b: b.PartitionedCall([b.input(2)], f=b.function("f", body)))
    problems = gd.check(graph.replace(versions=Versions(175, min_consumer=140)), target="tf1.15")
    assert [(problem.function, problem.node) for problem in problems] == [("f", "Ndtri"), (None, None)]


@rule(Op("Neg", Var("x")))
def subtract_from_zero(build, x):
    return build.op("Sub", 0.0, x)


TINY = Target("tiny", ["Placeholder", "Const", "Sub"], [subtract_from_zero])


def test_a_user_adds_a_target():
    graph = sketch(lambda b: b.Tanh(b.Neg(b.input(2))))
    assert [problem.node for problem in gd.check(lower(graph, TINY, strict=False), target=TINY)] == ["Tanh"]
    with registration_scope():
        register_target(TINY.extended("more", {"Tanh": lambda site: None if site.shape("x") == (2,) else "too wide"}))
        assert set(op_counts(lower(graph, "more"))) == {"Placeholder", "Const", "Sub", "Tanh"}
    for name, words in ("more", "no target is named"), ("opencw", "Did you mean 'opencv'"), ("math:pi", "not a Target"):
        with pytest.raises(gd.GraphError, match=words):
            find_target(name)


@pytest.mark.parametrize("command", ["convert", "optimize"])
def test_the_commands_write_only_what_the_target_loads(command, tmp_path, capsys):
    good, bad, out = (str(tmp_path / name) for name in ("good.pb", "bad.pb", "out.pb"))
    gd.save(sketch(FOR_OPENCV["dilation"]), good)
    gd.save(sketch(lambda b: b.Cumsum(b.Neg(image(b)), 1)), bad)
    assert main([command, bad, out, "--for", "opencv"]) == 1
    assert "(Cumsum): opencv lacks this op" in capsys.readouterr().err
    assert main([command, good, str(tmp_path / "out.onnx"), "--for", "opencv"]) == 2
    assert len(list(tmp_path.iterdir())) == 2
    assert main(["check", bad, "--for", "opencv"]) == 1
    assert "would leave 1 problem:" in capsys.readouterr().out
    assert main(["check", good, "--for", "opencv"]) == 1
    assert main([command, good, out, "--for", "opencv"]) == 0
    assert main(["check", out, "--for", "opencv"]) == 0
