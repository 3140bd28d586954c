"""Trying a pass again on a fault that was saved."""

import json
import os
from contextlib import closing, nullcontext
from pathlib import Path
from typing import Any

import attrs

from graphdef.ir.errors import GraphError
from graphdef.ir.graph import Graph
from graphdef.parser import load
from graphdef.parser.npz import load_arrays
from graphdef.passes.registry import Pass
from graphdef.testing.comparing.judge import Rounding
from graphdef.testing.fuzzing.commands import CommandPass, import_pass, import_passes
from graphdef.testing.fuzzing.contracts import Contract
from graphdef.testing.fuzzing.isolation import Isolation
from graphdef.testing.fuzzing.reports import PassReport
from graphdef.testing.fuzzing.rule_passes import Passes, as_passes
from graphdef.testing.fuzzing.runtime_trials import Runtime, RuntimeTrial
from graphdef.testing.fuzzing.trials import MAX_ITERATIONS, Trial


def replay(folder: str | os.PathLike[str], pass_: Passes | Runtime | None = None) -> PassReport:
    """Try a pass or a runtime again on the graph and the feeds that `PassReport.write` saved.

    By default that is the pass which the folder names, so trust a folder as you would its test file. Where the pass
    could not be named, as with a lambda, the saved result stands in for it.
    """
    path = Path(folder)
    try:
        notes = json.loads((path / "case.json").read_text(encoding="utf-8"))
        graph = load(path / "before.pbtxt").with_io(notes["inputs"], notes["outputs"], notes["init"])
        rounding = Rounding[notes["rounding"].upper()]
        recipes = [notes["runtime"]] if "runtime" in notes else notes["passes"]
    except (KeyError, ValueError) as error:
        raise GraphError(f"{path} does not hold a saved fault: {error!r}") from None

    def saved_result(_: Graph) -> Graph:
        return load(path / "after.pbtxt")

    if "runtime" in notes and not (pass_ or all(recipes)):
        raise GraphError(f"the runtime of {path} cannot be imported by name. Give it as the second argument.")
    given: Any = pass_ or (map(_cooked, recipes) if all(recipes) else saved_result)
    passes: tuple[Any, ...] = as_passes(given)
    exact, tolerant = rounding is Rounding.NOWHERE, rounding is Rounding.ANYWHERE
    contract = Contract.of(notes.get("may_change", ()), exact=exact, tolerant=tolerant)
    # What took down a process must not take down this one.
    isolation = Isolation(notes["timeout"]) if "timeout" in notes and (pass_ or all(recipes)) else None
    settings = contract, 0, notes.get("max_iterations", MAX_ITERATIONS), isolation
    trial = RuntimeTrial(passes[0], *settings) if "runtime" in notes else Trial(passes, *settings)
    feeds = [load_arrays(path / "feeds.npz")]
    with closing(isolation) if isolation else nullcontext():
        fault, tally = trial.try_graph(graph, feeds)
        is_exercised = not fault and trial.is_exercised(graph, feeds)
    return PassReport(trial, attrs.evolve(tally, is_exercised=is_exercised), fault, seed=None)


def _cooked(recipe: dict[str, Any]) -> Pass:
    if "command" in recipe:
        return CommandPass(recipe["command"], timeout=recipe["timeout"])
    if "rules" in recipe:
        return as_passes([item for name in recipe["rules"] for item in import_passes(name)])[0]
    return import_pass(recipe["function"])
