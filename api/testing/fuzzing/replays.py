"""A fault as a folder, and back. The test file is the same for every fault: names from a graph stay in data files."""

import hashlib
import json
import os
import tempfile
from pathlib import Path
from typing import Any

from graphdef.ir.errors import GraphError
from graphdef.ir.graph import Graph
from graphdef.parser import load, save
from graphdef.parser.npz import load_arrays, save_arrays
from graphdef.passes.registry import Pass
from graphdef.testing.comparing.judge import Rounding
from graphdef.testing.fuzzing.commands import CommandPass, import_pass
from graphdef.testing.fuzzing.reports import PassReport
from graphdef.testing.fuzzing.trials import Fault, Trial

_TEST_FILE = '''"""Replays the fault that report.txt describes. It fails until the pass is mended."""

from pathlib import Path

from graphdef import testing


def test_the_pass_keeps_the_meaning_of_the_graph():
    report = testing.replay(Path(__file__).parent)
    assert report.ok, str(report)
'''


def write_replay(folder: Path, trial: Trial, fault: Fault, report: str) -> Path:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise GraphError(f"{folder} is there already. Name a new or empty folder.")
    graph = fault.case.graph
    notes = {
        "passes": list(map(_recipe, trial.passes)),
        "rounding": trial.rounding.name.lower(),
        "inputs": dict(graph.inputs),
        "outputs": dict(graph.outputs),
        "init": graph.init,
    }
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        draft = Path(scratch, "fault")
        draft.mkdir()
        save(graph, draft / "before.pbtxt")
        if fault.after is not None:
            save(fault.after, draft / "after.pbtxt")
        save_arrays(fault.case.feeds, draft / "feeds.npz")
        (draft / "case.json").write_text(json.dumps(notes, indent=2) + "\n", encoding="utf-8")
        (draft / "report.txt").write_text(report + "\n", encoding="utf-8")
        # Pytest cannot collect two files of one name, so each fault's file has its own.
        (draft / f"test_replay_{_digest(draft)}.py").write_text(_TEST_FILE, encoding="utf-8")
        os.replace(draft, folder)
    return folder


def replay(folder: str | os.PathLike[str], pass_: Pass | None = None) -> PassReport:
    """Try a pass again on the graph and the feeds that `PassReport.write` saved.

    By default that is the pass which the folder names, so trust a folder as you would its test file. Where the pass
    could not be named, as with a lambda, the saved result stands in for it.
    """
    path = Path(folder)
    try:
        notes = json.loads((path / "case.json").read_text(encoding="utf-8"))
        graph = load(path / "before.pbtxt").with_io(notes["inputs"], notes["outputs"], notes["init"])
        rounding, recipes = Rounding[notes["rounding"].upper()], notes["passes"]
    except (KeyError, ValueError) as error:
        raise GraphError(f"{path} does not hold a saved fault: {error!r}") from None

    def saved_result(_: Graph) -> Graph:
        return load(path / "after.pbtxt")

    passes = (pass_,) if pass_ else tuple(map(_cooked, recipes)) if all(recipes) else (saved_result,)
    trial = Trial(passes, rounding)
    fault, tally = trial.try_graph(graph, [load_arrays(path / "feeds.npz")])
    return PassReport(trial, tally, fault)


def _recipe(function: Pass) -> dict[str, Any] | None:
    """How another process can get hold of a pass, if it can."""
    if isinstance(function, CommandPass):
        return {"command": function.command, "timeout": function.timeout}
    module, name = getattr(function, "__module__", "__main__"), getattr(function, "__qualname__", "<unnamed>")
    return None if module == "__main__" or "<" in name else {"function": f"{module}:{name}"}


def _cooked(recipe: dict[str, Any]) -> Pass:
    if "command" in recipe:
        return CommandPass(recipe["command"], timeout=recipe["timeout"])
    return import_pass(recipe["function"])


def _digest(folder: Path) -> str:
    return hashlib.sha256((folder / "report.txt").read_bytes()).hexdigest()[:8]
