import pytest
from support.small_graphs import graph_of, network

import graphdef as gd
from graphdef import testing
from graphdef.testing.feeds.values import all_nodes


def ops_of(graph):
    return sorted(node.op for node in all_nodes(graph))


def test_a_deep_graph_shrinks_to_the_node_that_matters_in_few_attempts():
    asked = []

    def has_the_node(graph):
        asked.append(graph)
        return "product123" in graph.nodes

    small = testing.reduce(network(layers=150), has_the_node)
    assert len(small.nodes) <= 3
    assert len(asked) < 150
    assert not any(map(gd.validate, asked[-20:]))


def test_a_cut_keeps_shapes_so_that_the_result_runs():
    small = testing.reduce(network(), lambda graph: "act1" in graph.nodes)
    assert ops_of(small) == ["LeakyRelu", "Placeholder"]
    assert testing.compare(small, small).ok


def test_function_bodies_shrink_too():
    body = network(last=lambda build, x: build.op("Neg", build.op("Erf", x)))
    graph = graph_of(lambda build, x: build.op("PartitionedCall", [x], f=build.function("f", body)), shape=[None, 8])
    small = testing.reduce(graph, lambda graph: any("Erf" in ops_of_body(f) for f in graph.functions.values()))
    assert len(all_nodes(small)) == 3


def ops_of_body(function):
    return [node.op for node in function.node_list]


def test_a_graph_with_unknown_ops_shrinks():
    graph = network(last=lambda build, x: build.op("Neg", build.add(gd.Node("custom", "Mystery", [x])), T="float32"))
    assert ops_of(testing.reduce(graph, lambda graph: "custom" in graph.nodes)) == ["Mystery", "Placeholder"]


def test_attempts_are_bounded():
    asked = []
    testing.reduce(network(layers=20), lambda graph: asked.append(graph) or len(asked) == 1, attempts=7)
    assert len(asked) == 8


def test_a_graph_that_does_not_fail_is_refused():
    with pytest.raises(gd.GraphError, match="nothing to reduce"):
        testing.reduce(network(), lambda graph: False)
