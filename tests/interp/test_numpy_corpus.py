import pytest
from support.backends import NO_FALLING_BACK, UNOPTIMIZED, assert_agrees
from support.corpus import RUNNABLE, feeds_of, graph_of, grouped

from graphdef.interp.backends.numpy.lowerings.table import lowered_ops

pytestmark = NO_FALLING_BACK

GROUPS = grouped(*RUNNABLE)
COMPILED = [
    name for name in GROUPS if name.partition(":")[2] in lowered_ops() or name.startswith(("programs:control", "traps"))
]


def assert_group_agrees(name, backend, runs):
    for case in GROUPS[name]:
        tolerances = {"rtol": case.get("rtol", 0), "atol": case.get("atol", 0)}
        # What fails is never prepared, so one run tells all.
        history = [feeds_of(case)] * (1 if case["expect"] == "error" else runs)
        assert_agrees(graph_of(case), history, backend, label=case["name"], **tolerances)


@pytest.mark.parametrize("name", GROUPS)
def test_written_traced_and_compiled_runs_agree_with_the_reference(name):
    assert_group_agrees(name, "numpy", runs=3)


@pytest.mark.parametrize("name", COMPILED)
def test_the_compiler_needs_no_pass_before_it(name):
    assert_group_agrees(name, UNOPTIMIZED, runs=2)
