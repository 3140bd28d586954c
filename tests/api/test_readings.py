"""`compare` and `check_pass` also run graphs with their control flow lowered and their calls inlined."""

import pytest
from support import lowered_graphs
from support.lowered_graphs import ANSWERS, KINDS, story

import graphdef as gd
from graphdef import testing
from graphdef.ir.analysis.lowering import may_be_lowered
from graphdef.ir.analysis.order import ancestors
from graphdef.ir.refs import producer
from graphdef.passes.rewriting import Op, Var, rewrite, rule


def waits_for_the_node_behind_an_identity(graph):
    def behind(name):
        node = graph.nodes[name]
        source = graph.nodes[producer(node.inputs[0])] if node.op == "Identity" and not node.control_inputs else node
        is_fed = not {name, source.name}.isdisjoint(map(producer, graph.inputs.values()))
        return source.name if may_be_lowered(source, graph.library) and not is_fed else name

    return graph.with_nodes(n.replace(control_inputs=map(behind, n.control_inputs)) for n in graph.node_list)


def drops_edges_that_an_input_has_too(graph):
    def trimmed(node):
        sources = [graph.nodes[producer(ref)] for ref in node.inputs if ref not in graph.inputs.values()]
        had = {name for source in sources for name in source.control_inputs}
        return node.replace(control_inputs=[name for name in node.control_inputs if name not in had])

    return graph.with_nodes(trimmed(node) for node in graph.node_list if may_be_lowered(node, graph.library))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("scenario", ANSWERS)
def test_a_graph_that_is_taken_apart_gives_what_tensorflow_gives(scenario, kind):
    assert story(scenario(kind), taken_apart=True) == ANSWERS[scenario]


@pytest.mark.parametrize("kind", ["If", "Case", "StatefulPartitionedCall"])
@pytest.mark.parametrize("scenario", [lowered_graphs.check_inside, lowered_graphs.update_inside])
def test_compare_sees_an_effect_that_is_no_longer_needed(scenario, kind):
    before = scenario(kind)
    after = waits_for_the_node_behind_an_identity(before)
    assert story(after, taken_apart=False) == story(before, taken_apart=False)
    found = testing.compare(before, after)
    assert found.status == "different"
    assert ("inlines calls" if kind.endswith("Call") else "lowers control flow") in str(found)


@pytest.mark.parametrize("kind", KINDS)
def test_compare_sees_a_read_that_may_be_stale(kind):
    before = lowered_graphs.update_before(kind)
    after = drops_edges_that_an_input_has_too(before)
    assert "update" in ancestors(after.nodes, ["node"]) and not after.nodes["node"].control_inputs
    found = testing.compare(before, after)
    assert found.status == "different" and "where TensorFlow" in str(found)


@pytest.mark.parametrize("kind", KINDS)
def test_a_race_that_was_there_before_is_not_blamed_on_the_second_graph(kind):
    racy = drops_edges_that_an_input_has_too(lowered_graphs.update_before(kind))
    assert testing.compare(racy, gd.optimize(racy), samples=3).status != "different"


@pytest.mark.parametrize("wrong", [waits_for_the_node_behind_an_identity, drops_edges_that_an_input_has_too])
def test_check_pass_finds_a_pass_that_takes_such_nodes_to_be_atomic(wrong):
    report = testing.check_pass(wrong, shrink_attempts=0)
    assert not report.ok and "where TensorFlow" in str(report)


def test_what_waits_for_a_node_that_a_rule_makes_a_call_of_still_waits_for_its_inputs():
    body, build = gd.Builder(), gd.Builder()
    body.op("Mul", x := body.placeholder("x", "float32"), x)
    square, x = build.function("square", body.graph()), build.placeholder("x", "float32", [])
    checked = build.op("CheckNumerics", x, message="x")
    before = build.graph(outputs=[build.op("Neg", x, control_inputs=[build.op("Square", checked)])])
    after = rewrite(before, [rule(Op("Square", Var("x")))(lambda build, x: build.op("PartitionedCall", [x], f=square))])
    assert "PartitionedCall" in {node.op for node in after.node_list}
    assert testing.compare(before, after, exact=True).status == "same"
