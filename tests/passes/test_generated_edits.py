"""Edits of generated graphs, each held against what the unedited graph gives."""

import numpy as np
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import mutually_broadcastable_shapes

import graphdef as gd
from graphdef import passes
from graphdef.testing import strategies

STATE_OPS = ["VarHandleOp", "ReadVariableOp", "AssignVariableOp", "AssignAddVariableOp", "NoOp"]


def noise(*shape):
    return np.random.default_rng(0).normal(size=shape).astype(np.float32)


def doubled_by_transposed_convolution(build, x, h, w, c):
    sizes, kernel = [1, 2 * h, 2 * w, c], noise(2, 2, c, c)
    return build.op("Conv2DBackpropInput", sizes, kernel, x, strides=[1, 2, 2, 1], padding="SAME")


# Each works on one picture, and most have its batch of 1 written into them.
LAYERS = [
    lambda build, x, h, w, c: build.op("Tanh", x),
    lambda build, x, h, w, c: build.op("Conv2D", x, noise(2, 2, c, 3), strides=[1, 1, 1, 1], padding="SAME"),
    lambda build, x, h, w, c: build.op("Reshape", x, [1, w, h, c]),
    lambda build, x, h, w, c: build.op("Reshape", x, [1, 1, -1, c]),
    lambda build, x, h, w, c: build.op("Reshape", build.op("Reshape", x, [1, -1]), [-1, h, w, c]),
    lambda build, x, h, w, c: build.op("Reshape", build.op("Softmax", build.op("Reshape", x, [1, -1])), [1, h, c, w]),
    lambda build, x, h, w, c: build.op("Reshape", build.op("Softmax", build.op("Reshape", x, [-1, c])), [1, h, w, c]),
    lambda build, x, h, w, c: build.op("Reshape", build.op("Softmax", build.op("Reshape", x, [-1, c])), [1, -1, w, c]),
    doubled_by_transposed_convolution,
]


@settings(max_examples=80)
@given(st.lists(st.sampled_from(LAYERS), min_size=1, max_size=3), st.tuples(*[st.integers(1, 3)] * 3), st.data())
def test_a_new_batch_size_gives_each_row_what_it_got_alone(layers, picture, data):
    build, batch = gd.Builder(), data.draw(st.integers(2, 3))
    last = build.placeholder("x", "float32", [1, *(data.draw(st.sampled_from([size, None])) for size in picture)])
    rows = noise(batch, *picture)
    for layer in layers:
        last = layer(build, last, *gd.run(build.graph(["x"], [last]), {"x": rows[:1]})[last].shape[1:])
    graph = build.graph(["x"], {"y": last})
    try:
        wide = passes.set_batch_size(graph, data.draw(st.sampled_from([batch, None])))
    except gd.GraphError:
        assume(False)
    alone = np.concatenate([gd.run(graph, {"x": row[None]})["y"] for row in rows])
    np.testing.assert_allclose(gd.run(wide, {"x": rows})["y"], alone, 1e-4, 1e-5, strict=True)


def with_handles_made_in_functions(graph):
    build, calls = gd.Builder(graph), []
    for node in graph.node_list:
        if node.op == "VarHandleOp":
            inner = gd.Builder()
            handle = inner.op(node.op, **node.attrs)
            maker = build.function(f"handle_{len(calls)}", inner.graph([], [handle]))
            call = build.op("StatefulPartitionedCall", [], f=maker)
            calls.append(build.graph().nodes[call].replace(name=node.name))
    return graph.replace(library=build.graph().library).with_nodes(calls)


def three_runs(graph, feeds):
    interpreter = gd.Interpreter(graph, backend="reference")
    return [list(interpreter.run(feeds).values()) for _ in range(3)]


@settings(max_examples=40)
@given(strategies.graphs_with_feeds(ops=STATE_OPS, size=3), st.booleans())
def test_a_graph_joined_to_itself_gives_its_results_twice(example, in_functions):
    graph, feeds = example
    assume(graph.init)
    graph = with_handles_made_in_functions(graph) if in_functions else graph
    other = graph.with_io(
        *({f"other_{key}": ref for key, ref in side.items()} for side in (graph.inputs, graph.outputs))
    )
    both = three_runs(passes.join(graph, other, {}), feeds | {f"other_{key}": value for key, value in feeds.items()})
    np.testing.assert_equal(both, [results * 2 for results in three_runs(graph, feeds)])


@settings(max_examples=40)
@given(mutually_broadcastable_shapes(num_shapes=2, max_dims=3, max_side=3), st.booleans(), st.booleans())
def test_stripped_dropout_keeps_the_shape_of_the_result(shapes, selects, knows_sizes):
    shape, mask_shape = shapes.input_shapes
    build, x = gd.Builder(), noise(*shape)
    scaled = build.op("Mul", build.placeholder("x", "float32", shape if knows_sizes else [None] * len(shape)), 2.0)
    kept = build.op("GreaterEqual", build.op("RandomUniform", np.int32(mask_shape), dtype="float32"), 0.5)
    if selects:
        build.op("SelectV2", kept, scaled, 0.0, name="y")
    else:
        build.op("Mul", scaled, build.op("Cast", kept, DstT="float32"), name="y")
    result = gd.run(passes.strip_dropout(build.graph()), {"x": x})["y"]
    np.testing.assert_array_equal(result, np.broadcast_to(x, shapes.result_shape), strict=True)
