from hypothesis import find, given, settings

import graphdef as gd
from graphdef.testing import strategies
from graphdef.testing.feeds.values import all_nodes
from graphdef.testing.generator.choices import Choices
from graphdef.testing.generator.examples import generate


def ops_of(graph):
    return {node.op for node in all_nodes(graph)} - set(graph.functions)


@given(strategies.graphs_with_feeds())
def test_generated_graphs_are_valid_and_run(pair):
    graph, feeds = pair
    assert gd.validate(graph) == []
    assert gd.run(graph, feeds, backend="reference").keys() == graph.outputs.keys()


@settings(max_examples=30)
@given(strategies.graphs(ops=["Transpose", "Relu"]))
def test_the_op_set_can_be_narrowed(graph):
    assert ops_of(graph) <= {"Transpose", "Relu", "Const", "Placeholder"}


def test_hypothesis_shrinks_a_generated_graph():
    graph = find(strategies.graphs(), lambda graph: "Neg" in ops_of(graph), settings=settings(max_examples=300))
    assert len(all_nodes(graph)) <= 10


def test_the_listed_ops_are_the_generated_ones():
    seen = set().union(*(ops_of(generate(Choices.seeded(str(seed))).graph) for seed in range(600)))
    assert seen <= strategies.OPS
    assert len(seen) >= 180
    assert {"While", "If", "Switch", "Enter", "PartitionedCall", "AssignAddVariableOp"} <= seen
