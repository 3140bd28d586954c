import numpy as np
import pytest
from hypothesis import find

import graphdef as gd
from graphdef import passes, testing
from graphdef.interp import register_kernel
from graphdef.ir import DType, op_signature, register_op, registration_scope
from graphdef.ir.ops import traits
from graphdef.ir.ops.effects import Effect, effect_of
from graphdef.passes.batching import batching_rule
from graphdef.passes.shapes import shape_rule
from graphdef.passes.shapes.binding import RuleFailureWarning
from graphdef.passes.shapes.registry import SHAPE_RULES
from graphdef.testing.strategies import graphs

pytestmark = pytest.mark.usefixtures("scoped_registration")
FLOATS = ["T: {float, double}"]
X = np.arange(6, dtype=np.float32).reshape(2, 3) - 2


def register_cube():
    register_op("Cube", inputs=["x: T"], outputs=["y: T"], attrs=FLOATS, traits=["elementwise"])
    register_kernel("Cube")(lambda x: x * x * x)


def register_scaled_sum():
    def define(build, terms, *, scale):
        total = build.op("Sum", build.op("AddN", terms), -1)
        return build.op("Mul", total, scale), build.op("Neg", terms[0])

    attrs = [*FLOATS, "N: int >= 1", "scale: float = 2"]
    register_op("ScaledSum", inputs=["terms: N * T"], outputs=["a: T", "b: T"], attrs=attrs, definition=define)


def graph_of(op, *inputs, **attrs):
    build = gd.Builder()
    x = build.placeholder("x", "float32", [None, 3])
    y = build.op(op, *(x if each is ... else each for each in inputs), name="y", **attrs)
    return build.graph(outputs=build.outputs(y))


@pytest.mark.parametrize("backend", ["reference", "numpy"])
def test_an_elementwise_op_needs_only_a_kernel_to_run(backend):
    register_cube()
    graph = graph_of("Cube", ...)
    interpreter = gd.Interpreter(graph, backend=backend)
    assert gd.validate(graph) == []
    for scale in range(4):
        np.testing.assert_array_equal(interpreter.run({"x": X * scale})["y"], (X * scale) ** 3, strict=True)


def test_an_elementwise_op_infers_folds_and_vectorises():
    register_cube()
    assert gd.infer_shapes(graph_of("Cube", ...))["y"].shape == (None, 3)
    folded = gd.optimize(graph_of("Cube", X))
    assert folded.nodes["y"].op == "Const"
    np.testing.assert_array_equal(gd.run(folded)["y"], X**3)
    wide = passes.vectorize(graph_of("Cube", ...), ["x"], strict=True)
    np.testing.assert_array_equal(gd.run(wide, {"x": [X, -X]})["y"], [X**3, -(X**3)])


def test_an_elementwise_op_is_generated():
    register_cube()
    found = find(graphs(ops=["Cube"], size=1), lambda graph: any(node.op == "Cube" for node in graph.node_list))
    assert gd.validate(found) == []
    assert testing.check_pass(gd.optimize, examples=10, ops=["Cube", "Identity"]).ok


def test_an_elementwise_op_of_three_inputs_broadcasts():
    register_op("Fma", inputs=["a: T", "b: T", "c: T"], outputs=["y: T"], attrs=FLOATS, traits=["elementwise"])
    register_kernel("Fma")(lambda a, b, c: a * b + c)
    offsets = np.ones((4, 1, 1), np.float32)
    graph = graph_of("Fma", ..., 2.0, offsets)
    assert gd.infer_shapes(graph)["y"].shape == (4, None, 3)
    result = gd.run(passes.vectorize(graph, ["x"], strict=True), {"x": [X, -X]})["y"]
    np.testing.assert_array_equal(result, [2 * X + offsets, -2 * X + offsets])


def test_a_reduction_needs_only_a_kernel():
    attrs = [*FLOATS, "keep_dims: bool = false"]
    register_op("Range1", inputs=["x: T", "axes: int32"], outputs=["y: T"], attrs=attrs, traits=["reduction"])
    register_kernel("Range1")(lambda x, axes, *, keep_dims: np.ptp(x, tuple(axes.flat), keepdims=keep_dims))
    graph = graph_of("Range1", ..., 0)
    assert gd.infer_shapes(graph)["y"].shape == (3,)
    assert gd.run(passes.vectorize(graph, ["x"], strict=True), {"x": [X, 2 * X]})["y"].tolist() == [[3] * 3, [6] * 3]


def test_a_defined_op_runs_infers_folds_and_vectorises():
    register_scaled_sum()
    graph = graph_of("ScaledSum", ..., ..., scale=0.5)
    assert [result.tolist() for result in gd.run(graph, {"x": X}).values()] == [[-3, 6], (-X).tolist()]
    assert [gd.infer_shapes(graph)[name].shape for name in ("y", "y:1")] == [(None,), (None, 3)]
    assert "ScaledSum" not in {node.op for node in gd.optimize(graph_of("ScaledSum", X, X)).node_list}
    wide = passes.vectorize(graph, ["x"], strict=True)
    assert gd.run(wide, {"x": [X, -X]})["y"].tolist() == [[-3, 6], [3, -6]]


def test_a_graph_gives_an_op_its_interface():
    register_op("Magnitude", definition=graph_of("Abs", ...))
    assert [arg.type for arg in op_signature("Magnitude").inputs] == [DType.float32]
    np.testing.assert_array_equal(gd.run(graph_of("Magnitude", ...), {"x": X})["y"], abs(X))


def test_a_definition_of_other_types_is_refused():
    with pytest.raises(gd.GraphError, match=r"is \(float32\) -> \(float32\), but the op"):
        register_op("Odd", inputs=["x: float"], outputs=["y: int32"], definition=graph_of("Abs", ...))


def test_a_definition_with_state_is_refused():
    with pytest.raises(gd.GraphError, match="has a RandomUniform"):
        register_op("Noise", definition=graph_of("RandomUniform", [2], dtype="float32"))


def test_a_stateful_op_is_neither_folded_nor_merged():
    register_op("AssignNothing", outputs=["y: int32"], traits=["stateful"])
    register_kernel("AssignNothing")(lambda: np.int32(1))
    build = gd.Builder()
    build.op("AddV2", build.op("AssignNothing"), build.op("AssignNothing"))
    assert [node.op for node in gd.optimize(build.graph()).node_list].count("AssignNothing") == 2
    assert effect_of("AssignNothing") is Effect.OTHER


def test_attributes_are_spelt_as_in_tensorflow():
    attrs = ["mode: {'up', 'down'} = 'up'", "axes: list(int) >= 1 = [0]", "out: {half, int64} = DT_INT64"]
    signature = register_op("Spelt", inputs=["xs: Ts"], outputs=["y: out"], attrs=[*attrs, "Ts: list(type)"])
    assert signature.defaults == {"mode": b"up", "axes": (0,), "out": DType.int64}
    assert signature.attr_specs["out"].allowed == (DType.float16, DType.int64)
    assert signature.attr_specs["axes"].minimum == 1
    assert signature.inputs[0].type_list_attr == "Ts"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"inputs": ["x"]}, "is not like"),
        ({"inputs": ["x: T"]}, "neither a dtype nor an attribute"),
        ({"inputs": ["x: N * float"]}, "not an attribute of type int"),
        ({"inputs": ["x: float", "x: float"]}, "two of 'x'"),
        ({"attrs": ["a: number"]}, "'number' is not one of"),
        ({"attrs": ["a: int = x"]}, "not a value of type int"),
        ({"attrs": ["a: int >= 2 = 1"]}, "must be at least 2"),
        ({"traits": ["elementwse"]}, "Did you mean 'elementwise'"),
        ({"inputs": ["x: float"], "outputs": ["y: float"], "traits": ["commutative"]}, "takes 2 single inputs"),
    ],
)
def test_a_bad_declaration_says_why_and_registers_nothing(arguments, message):
    with pytest.raises(gd.GraphError, match=message):
        register_op("Bad", **arguments)
    assert op_signature("Bad") is None


@pytest.mark.parametrize("decorator", [register_kernel, shape_rule, batching_rule])
def test_a_second_registration_must_be_stated_and_changes_nothing(decorator):
    with pytest.raises(gd.GraphError, match="override=True"):
        decorator("Relu")(lambda *anything: None)
    graph = graph_of("Relu", ...)
    assert gd.infer_shapes(graph)["y"].shape == (None, 3)
    assert gd.run(passes.vectorize(graph, ["x"], strict=True), {"x": [X]})["y"].max() == 3


def test_a_second_declaration_must_be_stated():
    register_cube()
    with pytest.raises(gd.GraphError, match="override=True"):
        register_op("Cube")
    register_op("Cube", override=True)
    assert "Cube" not in traits.UNARY_ELEMENTWISE


def test_a_scope_undoes_its_registrations():
    with registration_scope():
        register_cube()
        shape_rule("Relu", override=True)(lambda x: (7,))
        assert gd.infer_shapes(graph_of("Relu", ...))["y"].shape == (7,)
    assert gd.infer_shapes(graph_of("Relu", ...))["y"].shape == (None, 3)
    assert op_signature("Cube") is None
    assert "Cube" not in traits.UNARY_ELEMENTWISE
    register_cube()


def test_an_exception_in_a_users_shape_rule_is_raised():
    shape_rule("Relu", override=True)(lambda x: x.shape[9])
    with pytest.raises(IndexError, match="shape rule of Relu failed at node 'y'"):
        gd.infer_shapes(graph_of("Relu", ...))


def test_an_exception_in_one_of_our_shape_rules_fails_a_test(monkeypatch):
    monkeypatch.setitem(SHAPE_RULES._by_op, "Relu", lambda x: x.shape[9])
    with pytest.raises(RuleFailureWarning):
        gd.infer_shapes(graph_of("Relu", ...))
