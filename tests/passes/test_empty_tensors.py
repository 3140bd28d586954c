import itertools

import numpy as np
import pytest
from support.rewrites import op_counts, sketch

import graphdef as gd
from graphdef import testing


def regrouped_twice(first, second, between=None):
    """Two Reshapes of an input [b, n, 4], to targets whose sizes are numbers, "b" or "n"."""

    def draw(b):
        x = b.input(None, None, 4)
        sizes = dict(zip("bn", b.outputs(b.Unpack(b.Shape(x), num=3)), strict=False))

        def reshape(x, target):
            return b.Reshape(x, b.Pack([sizes.get(size) or b.const(size) for size in target]))

        x = reshape(x, first)
        return [reshape(b.op(between, x) if between else x, second)]

    return sketch(draw)


def shape_from(graph, batch, length):
    try:
        (result,) = gd.run(graph, {"x": np.zeros((batch, length, 4), np.float32)}, backend="reference").values()
    except gd.GraphError:
        return None
    return result.shape


@pytest.mark.parametrize("between", [None, "Neg"])
@pytest.mark.parametrize("first", [[-1, 4], [-1], ["b", -1], ["n", "b", 2, 2]], ids=str)
def test_merged_reshapes_give_the_same_shape_when_a_size_is_zero(first, between):
    for second in ["b", -1, 2, 2], [-1, "n", 4], ["b", "n", -1], [-1, 2]:
        before = regrouped_twice(first, second, between)
        after = gd.optimize(before)
        for batch, length in itertools.product((0, 3), (0, 5)):
            assert shape_from(before, batch, length) in (None, shape_from(after, batch, length))


@pytest.mark.parametrize(
    ("first", "second"),
    [([-1, 4], ["b", "n", 2, 2]), (["b", -1], [-1, 2]), (["n", "b", 2, 2], ["b", -1])],
    ids=["no -1", "no 0", "the same unknown sizes"],
)
def test_reshapes_still_merge_where_a_zero_cannot_matter(first, second):
    assert op_counts(gd.optimize(regrouped_twice(first, second)))["Reshape"] == 1


def test_the_generator_finds_a_merge_that_is_wrong_only_for_empty_tensors():
    def merge_all_reshapes(graph):
        pairs = ((node, graph.nodes.get(node.inputs[0])) for node in graph.node_list if node.op == "Reshape")
        return graph.with_nodes(
            outer.replace(inputs=[inner.inputs[0], outer.inputs[1]])
            for outer, inner in pairs
            if inner and inner.op == "Reshape" and not inner.control_inputs and inner.name not in graph.inputs.values()
        )

    ops = ["Reshape", "Shape", "Pack", "Unpack", "StridedSlice", "Mul"]
    report = testing.check_pass(merge_all_reshapes, examples=400, ops=ops, shrink_attempts=0)
    assert not report.ok
    assert any(value.size == 0 for value in report.feeds.values())
