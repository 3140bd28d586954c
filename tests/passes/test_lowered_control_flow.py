"""Passes keep effects both where a node runs whole and where TensorFlow takes it apart."""

import pytest
from support import lowered_graphs
from support.lowered_graphs import ANSWERS, KINDS, story

import graphdef as gd
from graphdef import passes

CHOICES = [*((kind, False) for kind in KINDS), ("If", True), ("Case", True)]


def bypass_identities(graph):
    return passes.bypass_nodes(graph, [node.name for node in graph.node_list if node.op == "Identity"])


@pytest.mark.parametrize(("kind", "is_constant"), CHOICES)
@pytest.mark.parametrize("scenario", ANSWERS)
@pytest.mark.parametrize("pass_", [gd.optimize, passes.remove_identities, bypass_identities])
def test_effects_stay_as_they_are(pass_, scenario, kind, is_constant):
    before = scenario(kind, is_constant)
    after = pass_(before)
    whole = story(before, taken_apart=False)
    assert story(after, taken_apart=False) == whole
    is_inlined = pass_ is gd.optimize and kind == "StatefulPartitionedCall"
    # Holding the update back shows a read that no longer waits for it.
    assert story(after, taken_apart=True, late=(None, "update")) == (whole if is_inlined else ANSWERS[scenario])


@pytest.mark.parametrize("kind", ["If", "Case", "While"])
@pytest.mark.parametrize("scenario", [lowered_graphs.check_inside, lowered_graphs.update_inside])
def test_a_node_that_runs_whole_needs_no_identity_to_be_waited_for(scenario, kind):
    marked = scenario(kind)
    unmarked = marked.with_nodes([marked.nodes["node"].with_attrs(_lower_using_switch_merge=None)])
    assert len(gd.optimize(unmarked).node_list) == len(gd.optimize(marked).node_list) - 1


@pytest.mark.parametrize("kind", ["If", "Case"])
def test_a_constant_choice_is_folded_where_every_effect_is_needed(kind):
    assert not gd.optimize(lowered_graphs.check_inside(kind, is_constant=True)).functions
