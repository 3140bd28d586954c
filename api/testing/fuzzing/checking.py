"""Hunting for a graph on which a pass or a runtime is wrong."""

import inspect
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Executor
from contextlib import closing

from graphdef.ir.errors import GraphError
from graphdef.ir.ops.traits import ENTERS, WHILES
from graphdef.testing.feeds.values import all_nodes
from graphdef.testing.fuzzing.campaigns import campaign
from graphdef.testing.fuzzing.contracts import Contract
from graphdef.testing.fuzzing.origins import Graphs, Origins
from graphdef.testing.fuzzing.reports import PassReport
from graphdef.testing.fuzzing.rule_passes import Passes, as_passes
from graphdef.testing.fuzzing.runtime_trials import Runtime, RuntimeTrial
from graphdef.testing.fuzzing.subjects import Tally
from graphdef.testing.fuzzing.trials import MAX_ITERATIONS, Trial, name_of

_MAX_ITERATIONS_OF_GIVEN_LOOPS = 2000
SHRINK_ATTEMPTS = 3000
# Each attempt starts a command, or converts a graph, once more.
COSTLY_SHRINK_ATTEMPTS = 200


def check_pass(
    pass_: Passes,
    *,
    graphs: Graphs | None = None,
    may_change: str | Iterable[str] = (),
    examples: int = 1000,
    seed: int = 0,
    exact: bool = False,
    tolerant: bool = False,
    ops: Iterable[str] | None = None,
    executor: Executor | None = None,
    shrink_attempts: int = SHRINK_ATTEMPTS,
) -> PassReport:
    """Try a pass, a rule, or a list of them, on many graphs, and shrink the first on which it is wrong.

    The graphs are mutations of `graphs`, each of which is a graph or a pair of a graph and its feeds. Without those,
    they come from the patterns of the rules and from a generator, which `ops` narrows.

    A pass must keep every bit of every result, but may change the rounding of a convolution or a matmul by folding
    constants into it. `exact` takes that licence away. `may_change` adds others: "signed_zeros", "non_finite",
    "rounding" and "reassociation". `tolerant` stands for "rounding". The result depends on `seed`, not on `executor`.
    """
    origins = Origins.of(seed, ops, graphs)
    trial = make_trial(pass_, Contract.of(may_change, exact=exact, tolerant=tolerant), origins, shrink_attempts)
    with closing(reports(trial, origins, examples, executor)) as found:
        return next(found)


def check_runtime(
    run: Runtime,
    *,
    graphs: Graphs | None = None,
    may_change: str | Iterable[str] = (),
    examples: int = 1000,
    seed: int = 0,
    exact: bool = False,
    tolerant: bool = False,
    ops: Iterable[str] | None = None,
    executor: Executor | None = None,
    shrink_attempts: int = COSTLY_SHRINK_ATTEMPTS,
) -> PassReport:
    """Compare a runtime or a converter with the reference on many graphs, and shrink the first on which it is wrong.

    `run(graph, feeds)` starts afresh, runs `graph.init`, and gives a dict with an array for each name in
    `graph.outputs`. It raises NotImplementedError for what it does not support. The options are those of `check_pass`.
    Unless the check is `exact`, a runtime may round in its own way, and a zero that it gives may have either sign.
    What TensorFlow leaves undefined is not judged.
    """
    origins = Origins.of(seed, ops, graphs)
    contract = Contract.of(may_change, exact=exact, tolerant=tolerant)
    trial = make_runtime_trial(run, contract, origins, shrink_attempts)
    with closing(reports(trial, origins, examples, executor)) as found:
        return next(found)


def make_trial(pass_: Passes, contract: Contract, origins: Origins, shrink_attempts: int) -> Trial:
    return Trial(as_passes(pass_), contract, shrink_attempts, _most_turns(origins))


def make_runtime_trial(run: Runtime, contract: Contract, origins: Origins, shrink_attempts: int) -> RuntimeTrial:
    try:
        inspect.signature(run).bind("graph", "feeds")
    except TypeError:
        raise GraphError(f"a runtime is a function of a graph and its feeds, and {name_of(run)} is not") from None
    return RuntimeTrial(run, contract, shrink_attempts, _most_turns(origins))


def _most_turns(origins: Origins) -> int:
    has_loops = any(node.op in WHILES or node.op in ENTERS for graph, _ in origins.graphs for node in all_nodes(graph))
    return _MAX_ITERATIONS_OF_GIVEN_LOOPS if has_loops else MAX_ITERATIONS


def reports(
    trial: Trial | RuntimeTrial,
    origins: Origins,
    examples: int,
    executor: Executor | None,
    progress: Callable[[Tally], object] | None = None,
) -> Generator[PassReport, None, None]:
    """A report for each fault as it is found; or, if there is none, one that says so."""
    if examples < 1:
        raise GraphError(f"a check needs at least one example, not {examples}")
    tally, found = Tally(), False
    with closing(campaign(trial, origins, examples, executor)) as steps:
        for step in steps:
            tally = step.total
            if progress is not None:
                progress(tally)
            if step.fault is not None:
                found = True
                assert isinstance(step.subject, Trial | RuntimeTrial)
                yield PassReport(step.subject, tally, step.fault, origins.seed)
    if not found:
        yield PassReport(trial, tally, None, origins.seed)
