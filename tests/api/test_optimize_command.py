import pytest
from support.rewrites import ops_of, sketch

import graphdef as gd
from graphdef.cli import main
from graphdef.ir import Node
from graphdef.passes import registry


@pytest.fixture
def model(tmp_path):
    gd.save(sketch(lambda b: b.Sin(b.Mul(b.Identity(b.input(2)), 1.0))), tmp_path / "in.pb")
    return str(tmp_path / "in.pb")


def test_it_says_what_each_pass_removed_and_checks_the_result(model, tmp_path, capsys):
    assert main(["optimize", model, str(tmp_path / "out.pb")]) == 0
    said = " ".join(capsys.readouterr().out.split())
    assert said.startswith(
        "In: 5 nodes Out: 2 nodes By: remove_identities, simplify_arithmetic Checked by running both"
    )
    assert ops_of(gd.load(tmp_path / "out.pb")) == "Sin"


def test_standard_output_holds_only_the_graph(model, capsys):
    assert main(["optimize", model, "-", "--pass", "remove_identities", "--exact"]) == 0
    assert ops_of(gd.loads(capsys.readouterr().out)) == "Mul Sin"


def test_a_wrong_result_is_not_written(model, tmp_path, capsys, monkeypatch):
    def confuse(graph):
        return graph.with_nodes([graph.nodes["Sin"].replace(op="Cos")])

    monkeypatch.setitem(registry._passes, "confuse", confuse)
    assert main(["optimize", model, str(tmp_path / "out.pb"), "--pass", "confuse"]) == 1
    assert "The graphs differ" in capsys.readouterr().err
    assert not (tmp_path / "out.pb").exists()


def test_a_graph_that_cannot_be_run_is_written_and_called_unchecked(tmp_path, capsys):
    gd.save(sketch(lambda b: b.add(Node("y", "Custom", [b.Identity(b.input(2))]))), tmp_path / "in.pb")
    assert main(["optimize", str(tmp_path / "in.pb"), str(tmp_path / "out.pb")]) == 0
    assert "The result is unchecked." in capsys.readouterr().err
    assert ops_of(gd.load(tmp_path / "out.pb")) == "Custom"


def test_checks_that_are_removed_on_request_are_no_difference(tmp_path):
    gd.save(sketch(lambda b: b.Sin(b.CheckNumerics(b.input(2), message=""))), tmp_path / "in.pb")
    assert main(["optimize", str(tmp_path / "in.pb"), str(tmp_path / "out.pb"), "--pass", "remove_debug_ops"]) == 0
    assert ops_of(gd.load(tmp_path / "out.pb")) == "Sin"
