import numpy as np
import pytest
from support.programs import counter_loop

import graphdef as gd
from graphdef.cli import main
from graphdef.interp import Backend


def test_a_profile_has_the_nodes_inside_a_loop_by_op_and_by_backend():
    backend = Backend("mine", {"Less": np.less, "AddV2": lambda x, y: NotImplemented})
    profile = gd.Interpreter(counter_loop(frames=False), backend=backend).profile({"n": 20}, runs=2)
    rows = {(row.op, row.backend): row.nodes for row in profile.rows}
    assert (rows["Less", "mine"], rows["AddV2", "reference"], rows["While", "reference"]) == (1, 1, 1)
    assert set(profile.by_backend) == {"mine", "reference"}
    assert sum(profile.by_op.values()) == pytest.approx(profile.seconds)
    assert list(profile.by_op.values()) == sorted(profile.by_op.values(), reverse=True)


def test_a_profile_needs_a_run():
    with pytest.raises(gd.GraphError, match="at least one run"):
        gd.Interpreter(counter_loop(frames=False)).profile({"n": 1}, runs=0)


def test_the_command_prints_the_results_and_then_the_profile(tmp_path, capsys):
    gd.save(counter_loop(frames=False), tmp_path / "loop.pb")
    main(["run", str(tmp_path / "loop.pb"), "--feed", "n=3", "--output", "y", "--backend", "numpy", "--profile"])
    lines = [line.split() for line in capsys.readouterr().out.splitlines()]
    assert lines[:2] == [["y:", "int32[]"], ["3"]]
    assert ["Less", "numpy", "1"] in [line[:3] for line in lines]
