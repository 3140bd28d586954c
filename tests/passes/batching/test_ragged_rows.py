import contextlib

import numpy as np
import pytest
from support.batching import assert_equals_rows, with_vaguer_inputs, writes_state
from support.corpus import feeds_of, graph_of, grouped
from support.rewrites import Sketch, sketch

import graphdef as gd
from graphdef.ir import DType

ROWS = np.float32([[1, 2], [-1, 4], [-1, -1]])
PLACES = np.int64([[0], [2]]), np.int64([3])
RAGGED = {
    "RaggedRange": lambda b, x: b.outputs(b.RaggedRange(0.0, x, 1.0))[1],
    "SparseAdd": lambda b, x: b.outputs(b.SparseAdd(PLACES[0], x, PLACES[1], PLACES[0], [1.0, 1.0], PLACES[1], 0.5))[1],
    "Unique": lambda b, x: b.Unique(x),
    "DenseBincount": lambda b, x: b.DenseBincount([0, 0], b.Cast(b.Abs(b.Max(x, 0)), DstT="int32"), x),
}


def called(b, x, body):
    inner = Sketch()
    result = body(inner, inner.placeholder("x", "float32"))
    return b.PartitionedCall([x], f=b.function("f", inner.graph(["x"], [result])))


@pytest.mark.parametrize("unknown", ["nothing", "sizes", "ranks"])
@pytest.mark.parametrize("in_call", [False, True])
@pytest.mark.parametrize("op", RAGGED)
def test_rows_may_differ_in_shape_on_the_way_to_an_output(op, in_call, unknown):
    def draw(b):
        x = b.input(2)
        return [b.Sum(called(b, x, RAGGED[op]) if in_call else RAGGED[op](b, x), 0)]

    assert_equals_rows(with_vaguer_inputs(sketch(draw), unknown), {"x": ROWS})


@pytest.mark.parametrize("unknown", ["nothing", "sizes", "ranks"])
def test_a_result_that_is_sized_by_shapes_alone_has_a_loop_to_itself(unknown):
    graph = sketch(lambda b: [b.Neg(b.AudioSpectrogram(b.input(8, 2), window_size=4, stride=2))])
    rows = np.arange(48, dtype=np.float32).reshape(3, 8, 2)
    _, fallbacks = assert_equals_rows(with_vaguer_inputs(graph, unknown), {"x": rows})
    assert [fallback.includes_dependents for fallback in fallbacks] == [False]


def test_a_call_that_gives_the_outputs_is_still_batched_up_to_its_ragged_node():
    graph = sketch(lambda b: [b.Identity(called(b, b.input(2), lambda s, x: s.Unique(s.Neg(x))))])
    _, fallbacks = assert_equals_rows(graph, {"x": ROWS[:2]})
    assert [(fallback.op, fallback.function) for fallback in fallbacks] == [("Unique", "f")]


def test_every_op_whose_recorded_sizes_follow_its_values_is_looped_over_with_its_readers():
    """No op is named here: it is enough that an op's results change shape when its inputs are changed."""
    found = set()
    for group, members in grouped("recorded").items():
        for case in [case for case in members if case["expect"] != "error" and case["feeds"]][:1]:
            graph, feeds = graph_of(case), feeds_of(case)
            if rows := None if group in found or writes_state(graph) else rows_of_other_shapes(graph, feeds):
                build = gd.Builder(graph)
                sizes = [build.op("Size", ref) for ref in graph.outputs.values()]
                assert_equals_rows(build.graph(outputs=sizes), rows, feeds)
                found.add(group)
    assert len(found) >= 5


def rows_of_other_shapes(graph, feeds):
    """Two rows of one input, on which the graph gives results of different shapes."""

    def shapes(changes):
        return [np.shape(value) for value in gd.run(graph, feeds | changes, backend="reference").values()]

    if any(graph.dtype_of(ref) in (None, DType.variant, DType.resource) for ref in graph.outputs.values()):
        return None
    usual = shapes({})
    for name, value in feeds.items():
        if value.dtype == object and not value.ndim:  # NumPy would drop the zeros at the end of such a row.
            continue
        blank = np.full_like(value, b"") if value.dtype == object else np.zeros_like(value)
        with contextlib.suppress(gd.GraphError):
            if shapes({name: blank}) != usual:
                return {name: np.stack([value, blank])}
    return None
