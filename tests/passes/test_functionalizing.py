import pytest
from support.corpus import assert_gives_answer, graph_of, grouped

import graphdef as gd
from graphdef.ir.ops.traits import ROUTING
from graphdef.passes import functionalize_control_flow


def ops_in(graph):
    return {node.op for part in (graph, *graph.functions.values()) for node in part.node_list}


@pytest.mark.parametrize("kind", ["cond", "loop", "nested_loops", "cond_in_loop", "loop_in_cond", "scan"])
def test_switches_and_frames_go_and_the_answers_stay(kind):
    chosen = [case for case in grouped("programs")["programs:control_v1"] if f"/{kind}_0" in case["name"]]
    assert any(ops_in(graph_of(case)) & ROUTING for case in chosen)
    for case in chosen:
        functional = functionalize_control_flow(graph_of(case))
        assert not ops_in(functional) & ROUTING
        assert_gives_answer(case, functional)
        assert functionalize_control_flow(functional) is functional


def test_an_output_of_one_branch_alone_is_refused():
    build = gd.Builder()
    switch = build.op("Switch", build.placeholder("x", "float32"), build.placeholder("p", "bool", []))
    with pytest.raises(gd.GraphError, match=r"'y'.*no Merge"):
        functionalize_control_flow(build.graph(outputs=[build.op("Neg", switch, name="y")]))
