"""A fault as a folder. The test file is the same for every fault: names from a graph stay in data files."""

import hashlib
import json
import os
import tempfile
from pathlib import Path
from typing import Any

from graphdef.ir.errors import GraphError
from graphdef.parser import save
from graphdef.parser.npz import save_arrays
from graphdef.testing.fuzzing.commands import CommandPass
from graphdef.testing.fuzzing.faults import Fault
from graphdef.testing.fuzzing.isolation import Isolation
from graphdef.testing.fuzzing.rule_passes import RulePass
from graphdef.testing.fuzzing.runtime_trials import RuntimeTrial
from graphdef.testing.fuzzing.trials import Trial

_TEST_FILE = '''"""Replays the fault that report.txt describes. It fails until the pass is mended."""

from pathlib import Path

from graphdef import testing


def test_the_pass_keeps_the_meaning_of_the_graph():
    report = testing.replay(Path(__file__).parent)
    assert report.ok, str(report)
'''


def write_replay(folder: Path, trial: Trial | RuntimeTrial, fault: Fault, report: str) -> Path:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise GraphError(f"{folder} is there already. Name a new or empty folder.")
    graph = fault.case.graph
    what = {"passes": list(map(_recipe, trial.passes))} if isinstance(trial, Trial) else {"runtime": _recipe(trial.run)}
    notes: dict[str, Any] = {
        **what,
        "rounding": trial.contract.rounding.name.lower(),
        "may_change": sorted(trial.contract.may_change),
        "max_iterations": trial.max_iterations,
        "inputs": dict(graph.inputs),
        "outputs": dict(graph.outputs),
        "init": graph.init,
    }
    if fault.stderr is not None:
        notes["timeout"] = (trial.isolation or Isolation()).timeout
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
        if fault.stderr is not None:
            (draft / "stderr.txt").write_text(fault.stderr + "\n", encoding="utf-8")
        # Pytest cannot collect two files of one name, so each fault's file has its own.
        (draft / f"test_replay_{_digest(draft)}.py").write_text(_TEST_FILE, encoding="utf-8")
        os.replace(draft, folder)
    return folder


def _recipe(function: object) -> dict[str, Any] | None:
    """How another process can get hold of a pass, if it can."""
    if isinstance(function, CommandPass):
        return {"command": function.command, "timeout": function.timeout}
    if isinstance(function, RulePass):
        addresses = function.addresses()
        return {"rules": addresses} if addresses and not any(at.startswith("__main__:") for at in addresses) else None
    module, name = getattr(function, "__module__", "__main__"), getattr(function, "__qualname__", "<unnamed>")
    return None if module == "__main__" or "<" in name else {"function": f"{module}:{name}"}


def _digest(folder: Path) -> str:
    return hashlib.sha256((folder / "report.txt").read_bytes()).hexdigest()[:8]
