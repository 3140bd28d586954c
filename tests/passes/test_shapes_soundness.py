"""No inferred fact contradicts a real run."""

import contextlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.corpus import RUNNABLE, cases, feeds_of, graph_of, grouped
from support.shapes import assert_sound, blanked

import graphdef as gd
from graphdef.interp.registry import KERNELS
from graphdef.ir import Shape, op_signature
from graphdef.passes.shapes.registry import SHAPE_RULES
from graphdef.testing.generator.choices import Choices
from graphdef.testing.generator.examples import generate

GROUPS = grouped(*RUNNABLE)
# For these, TensorFlow's static shapes say more than holds for every feed.
TENSORFLOW_GUESSES = ("ops:FusedBatchNorm", "ops:MatrixDiagV3")
BLANKINGS = (
    lambda number, sizes: [None] * len(sizes),
    lambda number, sizes: [None if (number + axis) % 2 else size for axis, size in enumerate(sizes)],
    lambda number, sizes: None if number % 2 else sizes,
    lambda number, sizes: sizes if number % 2 else None,
)


def test_every_op_with_a_kernel_has_a_rule():
    assert sorted(set(KERNELS) - set(SHAPE_RULES)) == []


def test_every_rule_is_for_a_real_op():
    assert [op for op in SHAPE_RULES if op_signature(op) is None] == []


def with_constants_fed(graph, feeds):
    """The same run, in which the rules know the shapes of the constants and not their values."""
    constants = (node for node in graph.node_list if node.op == "Const" and not node.control_inputs)
    feeds = {node.name: node.attrs["value"].array for node in constants} | feeds
    return graph.with_io(inputs=list(feeds)), feeds


def says_as_much(ours, theirs):
    if ours is None or theirs is None:
        return theirs is None
    return len(ours) == len(theirs) and all(size in (None, mine) for mine, size in zip(ours, theirs, strict=True))


def assert_as_precise_as_tensorflow(case, shapes):
    for name, theirs, actual in zip(case["fetches"], case["static"], case["expect"], strict=True):
        is_right = says_as_much(actual["shape"], theirs)
        assert not is_right or says_as_much(shapes[name].shape, theirs), f"{case['name']} {name}: {theirs}"


@pytest.mark.parametrize("group", GROUPS)
def test_facts_hold_on_the_corpus_and_say_as_much_as_tensorflows(group):
    for number, case in enumerate(GROUPS[group]):
        graph, feeds = graph_of(case), feeds_of(case)
        if case["expect"] == "error":
            assert all(problem.node for problem in gd.infer_shapes(graph).conflicts)
            continue
        shapes = assert_sound(graph, feeds).shapes
        if group.startswith(("ops:", "programs:")) and not group.startswith(TENSORFLOW_GUESSES):
            assert_as_precise_as_tensorflow(case, shapes)
        # Taking the variations in turn keeps the suite quick.
        variation = number % (len(BLANKINGS) + 1)
        if variation < len(BLANKINGS):
            assert_sound(blanked(graph, BLANKINGS[variation]), feeds)
        elif not any(node.op.endswith(("Enter", "Switch")) for node in graph.node_list):
            assert_sound(*with_constants_fed(graph, feeds))


@given(st.integers(0, 2**32))
def test_facts_hold_on_generated_graphs_for_feeds_of_other_sizes(seed):
    example = generate(Choices.seeded(str(seed)))
    assert_sound(example.graph, example.feeds)
    for feeds in example.more_feeds(np.random.default_rng(seed)):
        with contextlib.suppress(gd.GraphError):  # The graph may refuse these feeds.
            assert_sound(example.graph, feeds)


ODD_VALUES = [-1, 0, 2**40, True, b"NCHW", b"", (), (0,), (-3, 2**40), Shape(None), Shape((-7, 2**62)), None]


@st.composite
def damaged_graphs(draw):
    graph = graph_of(draw(st.sampled_from(cases(*RUNNABLE))))
    for _ in range(draw(st.integers(1, 3))):
        node = draw(st.sampled_from(graph.node_list))
        damage = draw(st.integers(0, 3))
        if damage == 0 and node.attrs:
            node = node.with_attrs(**{draw(st.sampled_from(sorted(node.attrs))): draw(st.sampled_from(ODD_VALUES))})
        elif damage == 1:
            node = node.replace(op=draw(st.sampled_from(sorted(SHAPE_RULES))))
        else:
            names = st.sampled_from([*graph.nodes, "missing", f"{node.name}:7"])
            node = node.replace(inputs=[draw(names) if draw(st.booleans()) else ref for ref in node.inputs])
        graph = graph.with_nodes([node])
    return graph


@given(damaged_graphs())
def test_a_damaged_graph_gets_facts_and_diagnostics_that_name_its_nodes(graph):
    shapes = gd.infer_shapes(graph)
    assert all(size is None or size >= 0 for fact in shapes.values() for size in fact.shape or ())
    assert all(problem.function or problem.node in graph.nodes for problem in shapes.diagnostics)
