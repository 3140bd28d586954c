import numpy as np
import pytest
from support.corpus import CORPUS, assert_gives_answer, cases, feeds_of, graph_of

import graphdef as gd
from graphdef import passes
from graphdef.ir import Shape

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(2, 4)).astype(np.float32)


def layers(batch=None):
    build, weights = gd.Builder(), np.random.default_rng(1).normal(size=(4, 4)).astype(np.float32)
    x = build.placeholder("x", "float32", [batch, 4])
    hidden = build.op("MatMul", x, build.const(weights, name="dense/kernel"), name="dense/MatMul")
    active = build.op("Relu", hidden, name="dense/Relu", _class=["loc:@dense/kernel"])
    build.op("Softmax", build.op("Neg", active, name="logits"), name="probs")
    return build.graph()


def unary(op, name="y", shape=None, dtype="float32"):
    build = gd.Builder()
    build.op(op, build.placeholder("x", dtype, shape), name=name)
    return build.graph()


def value(graph, name, **feeds):
    assert gd.validate(graph) == []
    return gd.run(graph, feeds or {"x": X}, [name], backend="reference")[name]


def program(name):
    return next(case for case in cases("programs") if case["name"] == f"programs:{name}")


def test_extract_turns_an_inner_tensor_into_a_placeholder_with_its_shape():
    part = passes.extract(layers(), ["dense/MatMul"], ["logits"])
    assert list(part.nodes) == ["dense/MatMul", "dense/Relu", "logits"]
    assert part.nodes["dense/MatMul"].attrs["shape"] == Shape([None, 4])
    assert "_class" not in part.nodes["dense/Relu"].attrs
    np.testing.assert_array_equal(value(part, "logits", **{"dense/MatMul": X}), -np.maximum(X, 0))


def test_extract_cuts_at_a_later_output_and_keeps_the_others():
    build = gd.Builder()
    left, right = build.outputs(build.op("Split", 1, build.placeholder("x", "float32", [2, 4]), num_split=2))
    build.op("Sub", left, right, name="y")
    part = passes.extract(build.graph(), [right])
    np.testing.assert_array_equal(value(part, "y", x=X, **{right: np.ones((2, 2))}), X[:, :2] - 1)


def test_extract_refuses_an_input_that_comes_after_the_outputs():
    with pytest.raises(gd.GraphError, match="no output depends on the input 'logits'"):
        passes.extract(layers(), ["logits"], ["dense/Relu"])


def test_removing_the_head_makes_an_output_of_what_fed_it():
    rest = passes.remove_nodes(layers(), "logits")
    assert dict(rest.outputs) == {"dense/Relu": "dense/Relu"}
    assert "probs" not in rest.nodes


def test_removing_an_assertion_drops_its_control_edge_and_its_condition():
    build = gd.Builder()
    x = build.placeholder("x", "float32")
    check = build.op("Assert", build.op("All", build.op("Greater", x, 0), [0, 1]), [x])
    build.op("Abs", x, name="y", control_inputs=[check])
    assert list(passes.remove_nodes(build.graph(), lambda node: node.op == "Assert").nodes) == ["x", "y"]


def test_a_pattern_that_matches_nothing_is_an_error():
    with pytest.raises(gd.GraphError, match="Did you mean 'logits'"):
        passes.remove_nodes(layers(), "logit")


def test_bypassing_a_chain_keeps_an_output_name():
    after = passes.bypass_nodes(layers(), ["dense/Rel*", "logits", "probs"])
    assert (after.nodes["probs"].op, after.nodes["probs"].inputs) == ("Identity", ("dense/MatMul",))


def test_bypassing_hands_control_edges_on():
    build = gd.Builder()
    first = build.op("Neg", build.placeholder("x", "float32"), control_inputs=[build.op("NoOp", name="wait")])
    build.op("Abs", first, name="y")
    assert passes.bypass_nodes(build.graph(), first).nodes["y"].input_list == ("x", "^wait")


def test_a_node_that_changes_the_type_cannot_be_bypassed():
    with pytest.raises(gd.GraphError, match="no input of the type"):
        passes.bypass_nodes(unary("IsNan"), "y")


def test_replace_subgraph_swaps_an_activation():
    after = passes.replace_subgraph(layers(), unary("Tanh"), inputs={"x": "dense/MatMul"}, outputs={"y": "dense/Relu"})
    assert "dense/Relu" not in after.nodes
    assert list(after.inputs) == ["x"]
    np.testing.assert_allclose(value(after, "logits"), -np.tanh(value(after, "dense/MatMul")), rtol=1e-6)


def test_a_replacement_may_read_the_tensor_that_it_replaces():
    after = passes.replace_subgraph(layers(), unary("Neg"), inputs={"x": "probs"}, outputs={"y": "probs"})
    np.testing.assert_array_equal(value(after, "probs"), -value(layers(), "probs"))


def test_a_replacement_that_makes_a_cycle_is_refused():
    with pytest.raises(gd.GraphError, match="cycle"):
        passes.replace_subgraph(layers(), unary("Neg"), inputs={"x": "probs"}, outputs={"y": "dense/Relu"})


def test_a_graph_joined_to_itself_runs_twice():
    twice = passes.join(layers(), layers())
    assert (list(twice.inputs), len(twice.outputs)) == (["x"], 1)
    np.testing.assert_array_equal(value(twice, *twice.outputs), value(layers(), "probs", x=value(layers(), "probs")))


@pytest.mark.parametrize("name", ["control_v1/nested_loops_000", "control_v2/cond_000", "state/resource_order_000"])
def test_joined_graphs_share_no_frames_functions_or_variables(name):
    case = program(name)
    graph = graph_of(case)
    both = passes.join(graph, passes.clear_devices(graph), {})
    feeds = [*feeds_of(case).values()] * 2
    results = list(gd.run(both, dict(zip(both.inputs, feeds, strict=True))).values())
    assert_gives_answer(case, graph)
    for got, want in zip(results, [*gd.run(graph, feeds_of(case)).values()] * 2, strict=True):
        np.testing.assert_array_equal(got, want)


@pytest.mark.parametrize("other", [unary("Neg", shape=[3, 5]), unary("Neg", dtype="int32")])
def test_join_refuses_tensors_that_do_not_fit(other):
    with pytest.raises(gd.GraphError, match="cannot stand for"):
        passes.join(layers(), other)


def test_colocation_and_the_interface_follow_a_renamed_scope():
    after = passes.rename_nodes(passes.rename_scope(layers(), "dense", "fc"), {"x": "probs", "probs": "x"})
    assert after.nodes["fc/Relu"].attrs["_class"] == (b"loc:@fc/kernel",)
    assert (dict(after.inputs), dict(after.outputs)) == ({"probs": "probs"}, {"x": "x"})
    np.testing.assert_array_equal(value(after, "x", probs=X), value(layers(), "probs"))


def test_frame_names_follow_a_prefix():
    after = passes.rename_scope(graph_of(program("control_v1/loop_000")), "", "model")
    assert {node.attrs["frame_name"][:6] for node in after.node_list if node.op == "Enter"} == {b"model/"}


@pytest.mark.parametrize("names", [{"x": "probs"}, {"x": "a b"}, {"nothing": "y"}])
def test_a_bad_renaming_is_refused(names):
    with pytest.raises(gd.GraphError):
        passes.rename_nodes(layers(), names)


def test_the_batch_size_goes_through_a_constant_reshape():
    build = gd.Builder()
    build.op("Reshape", build.placeholder("x", "float32", [1, 2, 2]), [1, -1], name="y", _output_shapes=[Shape([1, 4])])
    after = passes.set_batch_size(build.graph(), None)
    assert "_output_shapes" not in after.nodes["y"].attrs
    assert value(after, "y", x=np.zeros((5, 2, 2))).shape == (5, 4)


def test_a_shape_that_cannot_work_is_refused():
    assert gd.infer_shapes(passes.set_input_shapes(layers(), {"x": [7, 4]}))["probs"].shape == (7, 4)
    with pytest.raises(gd.GraphError, match="dense/MatMul"):
        passes.set_input_shapes(layers(), {"x": [7, 5]})


def test_fixing_a_flag_folds_its_branch_away():
    build = gd.Builder()
    no, yes = build.outputs(
        build.op("Switch", build.placeholder("x", "float32"), build.placeholder("training", "bool"))
    )
    build.op("Merge", [build.op("Abs", no), build.op("Neg", yes)], name="y")
    after = passes.fix_inputs(build.graph(), {"training": False})
    assert list(after.inputs) == ["x"]
    assert not {"Switch", "Neg"} & {node.op for node in after.node_list}
    np.testing.assert_array_equal(value(after, "y"), abs(X))


def floor_dropout(op, x, uniform, keep):
    return op("Mul", op("RealDiv", x, keep), op("Floor", op("Add", keep, uniform)))


def cast_dropout(op, x, uniform, rate):
    mask = op("Cast", op("GreaterEqual", uniform, rate), DstT="float32")
    return op("Mul", op("Mul", x, op("RealDiv", 1.0, op("Sub", 1.0, rate))), mask)


def select_dropout(op, x, uniform, rate):
    return op("SelectV2", op("GreaterEqual", uniform, rate), op("RealDiv", x, op("Sub", 1.0, rate)), 0.0)


def late_scaled_dropout(op, x, uniform, keep):
    return op("RealDiv", op("Mul", op("Cast", op("Less", uniform, keep), DstT="float32"), x), keep)


def unscaled_mask(op, x, uniform, keep):
    return op("Mul", x, op("Floor", op("Add", keep, uniform)))


def noise(op, x, uniform, width):
    return op("Mul", x, op("Add", uniform, 0.5))


def with_random(recipe, rate):
    build = gd.Builder()
    x = build.op("Abs", build.placeholder("x", "float32"))
    uniform = build.op(
        "Add", build.op("Mul", build.op("RandomUniform", build.op("Shape", x), dtype="float32"), 1.0), 0.0
    )
    rate = build.placeholder("rate", "float32") if rate is None else build.const(rate)
    return build.graph(outputs=[build.op("Neg", recipe(build.op, x, uniform, rate), name="y")])


@pytest.mark.parametrize("rate", [None, 0.25, 0.005, 0.995])
@pytest.mark.parametrize("recipe", [floor_dropout, cast_dropout, select_dropout, late_scaled_dropout])
def test_dropout_is_stripped_however_it_is_spelt(recipe, rate):
    after = passes.strip_dropout(with_random(recipe, rate))
    assert [node.op for node in after.node_list] == ["Placeholder", "Abs", "Identity", "Neg"]
    np.testing.assert_array_equal(value(after, "y"), -abs(X))


def test_dropout_is_stripped_inside_a_function():
    build = gd.Builder()
    layer = build.function("layer", with_random(select_dropout, 0.5))
    build.op("StatefulPartitionedCall", [build.placeholder("x", "float32")], f=layer, name="y")
    after = passes.strip_dropout(build.graph())
    assert "RandomUniform" not in {node.op for node in after.functions["layer"].node_list}
    np.testing.assert_array_equal(value(after, "y"), -abs(X))


@pytest.mark.parametrize("recipe", [unscaled_mask, noise])
def test_other_randomness_is_no_dropout(recipe):
    graph = with_random(recipe, 0.5)
    assert passes.strip_dropout(graph) is graph


@pytest.mark.parametrize("name", ["keras/lstm_000", "control_v1/nested_loops_000", "functions/polymorphic_000"])
@pytest.mark.parametrize("tidy", ["clear_devices", "add_default_attrs", "strip_default_attrs", "sort_nodes"])
def test_tidying_keeps_the_answer_and_is_done_in_one_go(name, tidy):
    graph = graph_of(program(name))
    after = getattr(passes, tidy)(graph.replace(node_list=[n.replace(device="/gpu:0") for n in graph.node_list[::-1]]))
    assert_gives_answer(program(name), after)
    assert getattr(passes, tidy)(after) is after


def test_tidying_does_what_it_says():
    full = passes.add_default_attrs(layers())
    assert full.nodes["dense/MatMul"].attrs["transpose_a"] is False
    assert passes.strip_default_attrs(full) == layers()
    backwards = layers().replace(node_list=[node.replace(device="/gpu:0") for node in layers().node_list[::-1]])
    assert passes.clear_devices(passes.sort_nodes(backwards)) == layers()


def test_weights_go_out_and_come_back_inside_functions_too():
    build = gd.Builder()
    build.op(build.function("net", layers()).name, build.placeholder("x", "float32"), name="y")
    graph = build.graph()
    weights = passes.get_weights(graph)
    assert list(weights) == ["dense/kernel@net"]
    assert passes.set_weights(graph, weights) is graph
    np.testing.assert_array_equal(value(passes.set_weights(graph, {"dense/kernel@net": np.zeros((4, 4))}), "y"), 0.25)
    with pytest.raises(gd.GraphError, match=r"has shape \[4, 4\]"):
        passes.set_weights(graph, {"dense/kernel@net": np.zeros(4)})


@pytest.mark.parametrize(("dtype", "share", "step"), [("float16", 0.52, 2**-11), ("int8", 0.28, 1 / 254 + 1e-6)])
def test_compressed_weights_are_smaller_and_within_half_a_step_in_each_channel(dtype, share, step):
    weights = (RANDOM.normal(size=(256, 64)) * np.logspace(-2, 2, 64)).astype(np.float32)
    build = gd.Builder()
    build.const(weights, name="w")
    after = passes.compress_weights(build.graph(), dtype)
    assert len(gd.dumps(after, binary=True)) < share * weights.nbytes
    assert (abs(gd.run(after)["w"] - weights) <= step * abs(weights).max(axis=0)).all()


def test_weights_beyond_float16_stay_as_they_are():
    build = gd.Builder()
    build.const(np.linspace(0, 1e6, 2000, dtype=np.float32))
    graph = build.graph()
    assert passes.compress_weights(graph) is graph


def counting_loop():
    """Doubles x three times, in a TensorFlow 1 loop."""
    build = gd.Builder()
    starts = {"i": build.const(0), "v": build.placeholder("x", "float32")}
    for name, start in starts.items():
        entered = build.op("Enter", start, frame_name="loop", name=f"{name}/enter")
        merge = build.nodes[build.op("Merge", [entered, entered], name=f"{name}/merge")]
        build.add(merge.replace(inputs=[entered, f"{name}/next"]))
    again = build.op("LoopCond", build.op("Less", "i/merge", build.const(3, control_inputs=["i/merge"])))
    for name in starts:
        build.op("Identity", build.op("Switch", f"{name}/merge", again, name=f"{name}/switch") + ":1", name=name)
    build.op("NextIteration", build.op("AddV2", "i", build.const(1, control_inputs=["i"])), name="i/next")
    build.op("NextIteration", build.op("AddV2", "v", "v", name="step"), name="v/next")
    return build.graph(outputs=[build.op("Exit", "v/switch", name="y")])


def constant_branches():
    """y is 1 if the flag is set, and else 2, as tf.cond writes it."""
    build = gd.Builder()
    flag = build.op("PlaceholderWithDefault", False, shape=[], name="flag")
    no, yes = build.outputs(build.op("Switch", flag, flag))
    one = build.const(1.0, control_inputs=[build.op("Identity", yes, name="switch_t")])
    two = build.const(2.0, control_inputs=[build.op("Identity", no, name="switch_f")])
    build.op("Identity", yes, name="unread_marker")
    build.op("Merge", [two, one], name="y")
    return build.graph()


def saved(graph):
    return gd.loads(gd.dumps(graph))


@pytest.mark.parametrize(("flag", "expected"), [(True, 1), (False, 2)])
def test_bypassing_identities_keeps_constants_on_their_branch(flag, expected):
    after = passes.bypass_nodes(constant_branches(), lambda node: node.op == "Identity")
    assert value(after, "y", flag=flag) == expected


def test_extract_keeps_the_default_of_an_input_that_is_not_named():
    assert gd.run(passes.extract(constant_branches(), outputs=["y"])) == {"y": 2}


@pytest.mark.parametrize(
    "edit",
    [
        lambda graph: passes.extract(graph, ["step"]),
        lambda graph: passes.extract(graph, outputs=["step"]),
        lambda graph: passes.bypass_nodes(graph, "v/enter"),
        lambda graph: passes.fix_inputs(graph, {"step": 1.0}),
        lambda graph: passes.join(graph, unary("Neg"), {"x": "step"}),
    ],
)
def test_an_edit_that_breaks_a_loop_is_refused(edit):
    with pytest.raises(gd.GraphError, match="loop"):
        edit(counting_loop())


def test_the_constants_of_a_replacement_join_the_loop_that_it_goes_into():
    build = gd.Builder()
    build.op("Mul", build.placeholder("a", "float32"), 3.0, name="b")
    after = passes.replace_subgraph(counting_loop(), build.graph(), inputs={"a": "v"}, outputs={"b": "step"})
    assert value(after, "y", x=1.0) == 27


def test_removing_everything_is_refused():
    with pytest.raises(gd.GraphError, match="no node would be left"):
        passes.remove_nodes(layers(), "x")


def test_nodes_can_be_picked_as_objects():
    assert passes.remove_nodes(layers(), layers().nodes["logits"]) == passes.remove_nodes(layers(), "logits")


def test_a_node_that_is_inside_a_function_is_pointed_out():
    build = gd.Builder()
    build.op(build.function("net", layers()).name, build.placeholder("x", "float32"))
    with pytest.raises(gd.GraphError, match="Function 'net' has one"):
        passes.bypass_nodes(build.graph(), "dense/Relu")


def test_a_connected_input_leaves_no_default_value_behind():
    second = passes.extract(constant_branches(), outputs=["y"])
    assert list(saved(passes.join(unary("IsNan", "nan"), second)).outputs) == ["y"]


def test_the_init_node_survives_a_new_scope():
    graph = gd.load(CORPUS / "exports/shared_state", signature="add")
    moved = saved(passes.rename_scope(graph, "", "model"))
    assert list(gd.run(moved, {"model/x": 1.0}).values()) == list(gd.run(graph, {"x": 1.0}).values())
    with pytest.raises(gd.GraphError, match="cannot be renamed"):
        passes.rename_nodes(graph, {"graphdef/init": "setup"})


def test_a_scalar_shape_holds_in_an_old_graph_and_after_joining_a_new_one():
    old = passes.set_input_shapes(unary("Neg").replace(versions=None), {"x": []})
    both = passes.join(old, unary("Abs"))
    assert gd.infer_shapes(saved(old))["x"].shape == gd.infer_shapes(saved(both))["x"].shape == ()
    assert both.nodes["x"].op == "Placeholder"


def test_an_input_without_a_batch_keeps_its_shape():
    build = gd.Builder()
    build.op("Mul", build.placeholder("x", "float32", [1, 4]), build.placeholder("scale", "float32", [4]))
    facts = gd.infer_shapes(passes.set_batch_size(build.graph(), 8))
    assert (facts["x"].shape, facts["scale"].shape) == ((8, 4), (4,))


def test_a_batch_that_cannot_vary_is_refused():
    build = gd.Builder()
    build.op("ConcatV2", [build.placeholder("x", "float32", [1, 4]), np.zeros((1, 2), np.float32)], 1, name="state")
    with pytest.raises(gd.GraphError, match="'state'"):
        passes.set_batch_size(build.graph(), None)


@pytest.mark.parametrize("fold", [True, False])
def test_fixing_an_input_adds_no_output_to_the_saved_file(fold):
    after = passes.fix_inputs(constant_branches(), {"flag": True}, fold=fold)
    assert list(saved(after).outputs) == (["y"] if fold else ["unread_marker", "y"])
    assert gd.run(after, fetches=["y"]) == {"y": 1}


def test_fixing_an_input_keeps_the_initialisers():
    build = gd.Builder()
    weight = build.op("VariableV2", dtype="float32", shape=[])
    build.op("NoOp", name="init", control_inputs=[build.op("Assign", weight, 3.0)])
    build.op("Mul", weight, build.placeholder("x", "float32"), name="y")
    assert gd.run(passes.fix_inputs(build.graph(), {"x": 2.0}).with_io(init=["init"])) == {"y": 6}


def test_a_flag_that_is_passed_into_a_call_folds_its_branch_away():
    inner = gd.Builder()
    flag, x = inner.placeholder("flag", "bool"), inner.placeholder("x", "float32")
    sides = {"then_branch": inner.function("yes", unary("Neg")), "else_branch": inner.function("no", unary("Abs"))}
    inner.op("If", flag, [x], **sides)
    build = gd.Builder()
    layer = build.function("layer", inner.graph())
    arguments = [build.placeholder("training", "bool"), build.placeholder("x", "float32")]
    build.op("PartitionedCall", arguments, f=layer, name="y")
    after = passes.fix_inputs(build.graph(), {"training": False})
    assert not {"If", "Neg"} & gd.summary(after).ops.keys()
    np.testing.assert_array_equal(value(after, "y"), abs(X))


def test_dropout_whose_rate_hangs_on_a_flag_is_stripped():
    def flagged(op, x, uniform, rate):
        training = op("Placeholder", dtype="bool", shape=[])
        return select_dropout(op, x, uniform, op("SelectV2", training, rate, 0.0))

    after = passes.strip_dropout(with_random(flagged, 0.3))
    assert [node.op for node in after.node_list] == ["Placeholder", "Abs", "Identity", "Neg"]


def faint_noise(op, x, uniform, rate):
    return op("Mul", x, op("Add", op("Mul", uniform, 0.002), 0.999))


def separately_scaled(op, x, uniform, keep):
    return op("RealDiv", unscaled_mask(op, x, uniform, keep), op("Placeholder", dtype="float32"))


@pytest.mark.parametrize("recipe", [faint_noise, separately_scaled])
def test_what_only_looks_like_dropout_stays(recipe):
    graph = with_random(recipe, None)
    assert passes.strip_dropout(graph) is graph


@pytest.mark.parametrize("edit", [passes.sort_nodes, passes.compress_weights, passes.extract])
def test_no_edit_drops_a_node_that_shares_its_name(edit):
    with pytest.raises(gd.GraphError, match="2 nodes are named 'x'"):
        edit(gd.Graph([*layers().node_list, gd.Node("x", "NoOp")]))


def test_with_nodes_replaces_the_namesake_that_nodes_shows():
    graph = gd.Graph([gd.Node("a", "NoOp"), gd.Node("a", "NoOp")])
    assert graph.with_nodes([gd.Node("a", "NoOp", device="/cpu:0")]).nodes["a"].device == "/cpu:0"


@pytest.mark.parametrize(
    ("call", "complaint"),
    [
        (lambda: passes.strip_dropout("model.pb"), "expected a Graph"),
        (lambda: passes.clear_devices("model.pb"), "expected a Graph"),
        (lambda: passes.join(layers(), "model.pb"), "expected a Graph"),
        (lambda: passes.set_weights(layers(), "weights.npz"), "must be a mapping"),
        (lambda: passes.rename_nodes(layers(), ["x"]), "must be a mapping"),
        (lambda: passes.set_batch_size(layers(), 2.5), "an int or None"),
        (lambda: passes.set_input_shapes(layers(), {"x": "14"}), "a list of sizes"),
    ],
)
def test_an_argument_of_the_wrong_type_is_named(call, complaint):
    with pytest.raises(TypeError, match=complaint):
        call()


def test_an_output_that_copies_an_inner_tensor_is_a_place_to_cut():
    build = gd.Builder()
    logits = build.op("Neg", build.placeholder("x", "float32", [2]))
    build.op("Identity", logits, name="logits")
    build.op("Abs", logits, name="y")
    back = passes.extract(build.graph(), inputs=["logits"], outputs=["y"])
    assert list(back.nodes) == ["logits", "y"]
    assert gd.run(back, {"logits": [-1, 2]})["y"].tolist() == [1, 2]
