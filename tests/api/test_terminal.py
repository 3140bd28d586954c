import io
import sys
import time

import pytest

import graphdef as gd
from graphdef.cli import main, terminal


class Terminal(io.StringIO):
    def isatty(self):
        return True


def test_long_work_counts_its_seconds_on_a_terminal(monkeypatch):
    monkeypatch.setattr(sys, "stderr", Terminal())
    monkeypatch.setattr(terminal, "_SECONDS_BETWEEN_TICKS", 0.001)
    deadline = time.monotonic() + 10
    with terminal.status_line("checking"):
        while " s)" not in sys.stderr.getvalue() and time.monotonic() < deadline:
            time.sleep(0.001)
    assert "checking (" in sys.stderr.getvalue() and sys.stderr.getvalue().endswith("\r\x1b[K")


@pytest.mark.parametrize(
    ("stream", "line", "code"),
    [
        ("stdout", "summary m.pb", 2),
        ("stdout", "convert m.pb -", 2),
        ("stdout", "convert m.pb n.pb", 0),
        ("stdout", "--help", 2),
        ("stdin", "summary -", 2),
        ("stderr", "summary m.pb", 0),
    ],
)
def test_a_closed_stream_is_an_error_only_if_it_is_needed(stream, line, code, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    gd.save(gd.Graph([gd.Node("a", "NoOp")]), "m.pb")
    with monkeypatch.context() as patch:
        patch.setattr(sys, stream, None)
        assert main(line.split()) == code
        getattr(sys, stream).close()
    assert ("is closed" in capsys.readouterr().err) == bool(code)


@pytest.mark.parametrize(("line", "count"), [("run m.pb --feed x=1 --profile", 1), ("optimize m.pb n.pb", 0)])
def test_a_node_prints_only_in_the_run_that_was_asked_for(line, count, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    build = gd.Builder()
    x = build.placeholder("x", "float32", [])
    build.op("Neg", build.op("Neg", build.op("Print", x, [x], message="seen")))
    gd.save(build.graph(), "m.pb")
    assert main(line.split()) == 0
    assert capsys.readouterr().err.count("seen") == count
