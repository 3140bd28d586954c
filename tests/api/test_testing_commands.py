import shlex
import sys

import pytest
from support.small_graphs import graph_of, network

import graphdef as gd
from graphdef import testing
from graphdef.cli import main

PYTHON = shlex.quote(sys.executable)
SUBTRACT_AS_ADD = "import sys; open(sys.argv[2], 'w').write(open(sys.argv[1]).read().replace('op: \"Sub', 'op: \"Add'))"


@pytest.fixture(autouse=True)
def models(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    gd.save(network(), "a.pb")
    gd.save(gd.optimize(network()), "same.pb")
    gd.save(network(scale=2), "other.pb")
    gd.save(graph_of(lambda build, x: build.op("Reshape", x, [7]), shape=[2]), "broken.pb")


def script(code, files):
    return f"{PYTHON} -S -c {shlex.quote(code)} {files}"


@pytest.mark.parametrize(
    ("words", "code", "printed"),
    [
        ("a.pb same.pb", 0, "agree"),
        ("a.pb same.pb --exact", 1, "differ"),
        ("a.pb other.pb", 1, "first node that diverges"),
        ("a.pb other.pb --output act0", 0, "agree"),
        ("a.pb same.pb --output product0", 1, "not in the graph"),
        ("a.pb a.pb --feed x=[[1,2,3,4,5,6,7,8]] --backend reference --backend numpy", 0, "agree on 1 input"),
        ("broken.pb broken.pb", 2, "could not be compared"),
    ],
)
def test_compare_tells_same_from_different_from_unchecked(words, code, printed, capsys):
    assert main(["compare", *words.split()]) == code
    assert printed in "".join(capsys.readouterr())


def test_fuzz_saves_each_kind_of_fault(tmp_path, capsys):
    passes = ["--pass", "support.wrong_passes:matmul_loses_transpose_a"]
    assert main(["fuzz", *passes, "--examples", "40", "--ops", "MatMul", "--keep-going", "--save", "found"]) == 1
    assert "matmul_loses_transpose_a" in capsys.readouterr().out
    assert not testing.replay(tmp_path / "found" / "fault_1").ok


def test_fuzz_passes_a_correct_pipeline_on_several_processes(capsys):
    assert main(["fuzz", "--pass", "prune", "--pass", "fold_constants", "--examples", "20", "--jobs", "2"]) == 0
    assert "no fault in 20 examples" in capsys.readouterr().out


def test_fuzz_finds_the_fault_of_a_command(capsys):
    command = script(SUBTRACT_AS_ADD, "{in.pbtxt} {out.pbtxt}")
    assert main(["fuzz", "--command", command, "--ops", "Sub", "--shrink-attempts", "15"]) == 1
    assert "changes a result" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("code", "printed"),
    [
        ("import time; time.sleep(60)", "more than 0.5 seconds"),
        ("raise SystemExit('no')", "code 1: no"),
        ("", "no graph"),
    ],
)
def test_a_command_that_hangs_or_fails_is_a_crash(code, printed):
    command = testing.CommandPass(script(code, "{in} {out}"), timeout=0.5 if "sleep" in code else 60)
    assert printed in str(testing.check_pass(command, shrink_attempts=0))


@pytest.mark.parametrize(
    "words",
    [["--pass", "no.such:thing"], ["--pass", "prun"], ["--command", "cat {in}"], ["--command", "./absent {in} {out}"]],
)
def test_fuzz_refuses_a_pass_that_cannot_work(words):
    assert main(["fuzz", *words]) == 2


def test_reduce_keeps_the_failure_of_a_command():
    code = "import sys; sys.exit('bad slope' if 'LeakyRelu' in open(sys.argv[1]).read() else 'something else')"
    assert main(["reduce", "a.pb", "small.pbtxt", "--command", script(code, "{in.pbtxt}"), "--match", "slope"]) == 0
    ops = [node.op for node in gd.load("small.pbtxt").node_list]
    assert len(ops) == 2 and "LeakyRelu" in ops


def test_reduce_keeps_the_fault_of_a_pass():
    gd.save(network(last=lambda build, x: build.op("Cumsum", x, 1, exclusive=True)), "scan.pb")
    assert main(["reduce", "scan.pb", "small.pb", "--pass", "support.wrong_passes:cumsum_loses_exclusive"]) == 0
    assert len(gd.load("small.pb").nodes) == 3


def test_reduce_writes_nothing_for_a_command_that_succeeds(tmp_path):
    assert main(["reduce", "a.pb", "small.pb", "--command", script("", "{in}")]) == 2
    assert not (tmp_path / "small.pb").exists()
