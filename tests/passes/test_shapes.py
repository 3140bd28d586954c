"""Facts, symbols and diagnostics on straight-line graphs."""

import numpy as np
import pytest
from support.shapes import assert_sound, inferred

import graphdef as gd
from graphdef.ir import Builder, DType, Node, Shape
from graphdef.passes.shapes import Conflict, Fact


def size_of(build, x, axis):
    return build.op("StridedSlice", build.op("Shape", x), [axis], [axis + 1], [1], shrink_axis_mask=1)


def test_a_tensor_is_found_by_any_of_its_names():
    build = Builder()
    build.op("Unpack", build.placeholder("x", "float32", [2, None]), num=2, name="y")
    shapes = gd.infer_shapes(build.graph(outputs={"second": "y:1"}))
    assert shapes["y"] is shapes["y:0"]
    assert shapes["second"] is shapes["y:1"]
    assert (shapes["y"].dtype, shapes["y"].shape) == (DType.float32, (None,))
    assert list(shapes) == ["x", "y", "y:1"]


@pytest.mark.parametrize(("name", "message"), [("inptu", "Did you mean 'input'"), ("input:1", "has no output")])
def test_a_wrong_name_is_a_graph_error_and_a_key_error(name, message):
    build = Builder()
    build.placeholder("input", "float32")
    shapes = inferred(build)
    assert name not in shapes
    with pytest.raises(gd.GraphError, match=message):
        shapes[name]


def test_unknown_sizes_are_equal_only_when_proven():
    build = Builder()
    x, y = (build.placeholder(name, "float32", [None, 3]) for name in "xy")
    scaled, total = build.op("Mul", build.op("Relu", x), 2.0), build.op("AddV2", x, y)
    shapes = inferred(build)
    assert shapes[scaled].same_shape(shapes[x])
    assert not shapes[x].same_shape(shapes[y])
    assert not shapes[total].same_shape(shapes[x])  # x may have one row, and y many.


def test_elementwise_ops_keep_a_shape_of_unknown_rank():
    build = Builder()
    x, y = (build.placeholder(name, "float32") for name in "xy")
    result = build.op("Cast", build.op("AddV2", x, build.op("Neg", x)), DstT="int32")
    shapes = inferred(build)
    assert shapes[result].same_shape(shapes[x])
    assert not shapes[y].same_shape(shapes[x])


def test_a_size_survives_shape_slice_pack_and_reshape():
    build = Builder()
    x = build.placeholder("x", "float32", [None, 4, 6])
    target = build.op("Pack", [size_of(build, x, 0), build.const(-1)])
    flat = build.op("Reshape", x, target)
    shapes = inferred(build)
    assert shapes[target].items == (shapes[x].sizes[0], -1)
    assert shapes[flat].sizes == (shapes[x].sizes[0], 24)
    assert_sound(build.graph(), {"x": np.zeros((0, 4, 6), np.float32)})


def test_products_of_sizes_are_followed():
    build = Builder()
    x = build.placeholder("x", "float32", [None, None, 8])
    rows = build.op("Mul", size_of(build, x, 1), size_of(build, x, 0))
    by_product = build.op("Reshape", x, build.op("Pack", [rows, build.const(8)]))
    by_default = build.op("Reshape", x, [-1, 8])
    shapes = inferred(build)
    assert shapes[by_product].same_shape(shapes[by_default])


def test_a_reshape_does_not_cancel_a_size_that_may_be_zero():
    build = Builder()
    x = build.placeholder("x", "float32", [None, None])
    y = build.op("Reshape", x, build.op("Pack", [size_of(build, x, 0), build.const(-1)]))
    checker = assert_sound(build.graph(), {"x": np.zeros((0, 0), np.float32)})
    assert not checker.shapes[y].same_shape(checker.shapes[x])


def test_small_constants_are_computed_and_large_ones_are_not():
    build = Builder()
    image = build.placeholder("image", "float32", [None, 10, 20, 3])
    size = build.op("Cast", build.op("Slice", build.op("Shape", image), [1], [2]), DstT="float32")
    resized = build.op("ResizeBilinear", image, build.op("Cast", build.op("Mul", size, 1.5), DstT="int32"))
    huge = build.op("Fill", [10**6, 10**6], 1.0)
    shapes = inferred(build)
    assert shapes[resized].shape == (None, 15, 30, 3)
    assert (shapes[huge].shape, shapes[huge].value) == ((10**6, 10**6), None)


def test_a_declared_input_keeps_its_static_shape_and_nothing_else():
    build = Builder()
    x = build.placeholder("x", "float32", [None, 3])
    inner, target = build.op("Relu", x), build.const([-1, 1])
    y = build.op("Reshape", inner, target)
    shapes = gd.infer_shapes(build.graph([x, inner, target]))
    assert (shapes[target].shape, shapes[target].value) == ((2,), None)
    assert shapes[inner].shape == (None, 3)
    assert not shapes[inner].same_shape(shapes[x])
    assert shapes[y].shape == (None, None)


def test_a_placeholder_with_a_default_has_only_its_declared_shape():
    build = Builder()
    x = build.op("PlaceholderWithDefault", [1, 2], shape=[None])
    fact = gd.infer_shapes(build.graph(inputs=[]))[x]
    assert (fact.shape, fact.value) == ((None,), None)


def test_inputs_override_what_the_graph_declares():
    build = Builder()
    y = build.op("Fill", build.placeholder("dims", "int32"), 0.0)
    assert gd.infer_shapes(build.graph(), inputs={"dims": Fact.of([2, 5])})[y].shape == (2, 5)
    assert gd.infer_shapes(build.graph(), inputs={"dims": Fact(None, (3,))})[y].shape == (None,) * 3


@pytest.mark.parametrize(("versions", "shape"), [("", None), ("versions { producer: 27 }", ())])
def test_an_old_placeholders_empty_shape_is_unknown(versions, shape):
    text = """node { name: "x" op: "Placeholder" attr { key: "dtype" value { type: DT_FLOAT } }
        attr { key: "shape" value { shape {} } } }"""
    assert gd.infer_shapes(gd.loads(text + versions))["x"].shape == shape


def test_output_shapes_hints_are_not_trusted():
    build = Builder()
    y = build.op("Relu", build.placeholder("x", "float32"), _output_shapes=[Shape((5,))])
    assert inferred(build)[y].shape is None


def test_a_conflict_names_its_node_and_line_and_stops_nothing():
    build = Builder()
    bad = build.op("MatMul", np.ones((2, 3), np.float32), np.ones((4, 5), np.float32), name="bad")
    after = build.op("Size", bad)
    graph = gd.loads(gd.dumps(build.graph()))
    shapes = gd.infer_shapes(graph)
    (conflict,) = shapes.conflicts
    assert (conflict.node, conflict.line) == ("bad", graph.nodes["bad"].line)
    assert "3 columns cannot multiply one with 4 rows" in conflict.message
    assert (shapes[bad].shape, shapes[after].shape) == (None, ())


@pytest.mark.parametrize(
    ("node", "message"),
    [
        (Node("odd", "Mystery", ["x"]), "its op is unknown"),
        (Node("odd", "Relu", ["x", "x"], attrs={"T": DType.float32}), "takes 1 inputs"),
        (Node("odd", "Relu", ["x"]), "'T' is missing"),
        (Node("odd", "Relu", ["odd"], attrs={"T": DType.float32}), "cycle"),
        (Node("odd", "Unpack", ["x"], attrs={"T": DType.float32, "num": 10**6}), "more than 16,384 outputs"),
    ],
)
def test_what_cannot_be_inferred_is_a_note_and_no_conflict(node, message):
    build = Builder()
    build.placeholder("x", "float32", [3])
    build.add(node)
    shapes = inferred(build)
    (note,) = shapes.diagnostics
    assert message in note.message
    assert not isinstance(note, Conflict)
    assert shapes["odd"].shape is None


def test_an_unknown_op_has_any_number_of_outputs():
    shapes = gd.infer_shapes(gd.Graph([Node("odd", "Mystery")]))
    assert (shapes["odd:3"].dtype, shapes["odd:3"].shape) == (None, None)


def test_a_new_node_gets_facts_in_terms_of_the_graphs():
    build = Builder()
    x = build.placeholder("x", "float32", [None, 3])
    shapes = inferred(build)
    node = Node("t", "Transpose", attrs={"T": DType.float32})
    (fact,) = shapes.infer_node(node, [shapes[x], Fact.of([1, 0])])
    assert fact.sizes == shapes[x].sizes[::-1]
    assert shapes.infer_node(node, [shapes[x], Fact.of([0, 0])])[0].shape is None


def test_a_chain_deeper_than_the_stack_is_inferred_in_any_order():
    build = Builder()
    last = build.placeholder("x", "float32", [None, 3])
    for _ in range(3000):
        last = build.op("Neg", last)
    shapes = gd.infer_shapes(gd.Graph(reversed(build.graph().node_list)))
    assert shapes[last].same_shape(shapes["x"])


@pytest.mark.parametrize(
    ("op", "attrs", "shape"),
    [("DecodeJpeg", {"channels": 3}, (None, None, 3)), ("DecodePng", {}, (None,) * 3), ("ReadFile", {}, ())],
)
def test_common_ops_that_cannot_run_have_shapes(op, attrs, shape):
    build = Builder()
    y = build.op(op, build.placeholder("x", "string", []), **attrs)
    assert inferred(build)[y].shape == shape
