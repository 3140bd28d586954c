"""Hunting for a graph on which a pass or a runtime is wrong."""

import inspect
import sys
from collections import Counter
from collections.abc import Callable, Iterable
from concurrent.futures import Executor
from contextlib import closing

import attrs

from graphdef.ir.errors import GraphError
from graphdef.ir.ops.traits import ENTERS, WHILES
from graphdef.testing.feeds.values import all_nodes
from graphdef.testing.fuzzing.campaigns import campaign
from graphdef.testing.fuzzing.causes import Known, Patience
from graphdef.testing.fuzzing.contracts import Contract
from graphdef.testing.fuzzing.isolation import Isolation
from graphdef.testing.fuzzing.origins import Graphs, Origins
from graphdef.testing.fuzzing.reports import PassReport
from graphdef.testing.fuzzing.rule_passes import Passes, as_passes
from graphdef.testing.fuzzing.runtime_trials import Runtime, RuntimeTrial
from graphdef.testing.fuzzing.subjects import Tally
from graphdef.testing.fuzzing.trials import MAX_ITERATIONS, Trial, name_of

_MAX_ITERATIONS_OF_GIVEN_LOOPS = 2000
_EXAMPLES = 1000
SHRINK_ATTEMPTS = 3000
# Each attempt starts a command, or converts a graph, once more.
COSTLY_SHRINK_ATTEMPTS = 200


def check_pass(
    pass_: Passes,
    *,
    graphs: Graphs | None = None,
    may_change: str | Iterable[str] = (),
    examples: int | None = None,
    seed: int = 0,
    exact: bool = False,
    tolerant: bool = False,
    ops: Iterable[str] | None = None,
    executor: Executor | None = None,
    shrink_attempts: int = SHRINK_ATTEMPTS,
    seconds: float | None = None,
    keep_going: bool = False,
    known: Known | None = None,
    worker: bool = False,
    timeout: float = 60,
) -> PassReport:
    """Try a pass, a rule, or a list of them, on many graphs, and shrink the first on which it is wrong.

    The graphs are mutations of `graphs`, each of which is a graph or a pair of a graph and its feeds. Without those,
    they come from the patterns of the rules and from a generator, which `ops` narrows.

    A pass must keep every bit of every result, but may change the rounding of a convolution or a matmul by folding
    constants into it. `exact` takes that licence away. `may_change` adds others: "signed_zeros", "non_finite",
    "rounding" and "reassociation". `tolerant` stands for "rounding". The result depends on `seed`, not on `executor`.

    The search ends after `examples` graphs or after `seconds`; with neither, after 1,000 graphs. With `keep_going` a
    fault does not end it, and the report's `findings` have one for each cause. Causes that are `known`, from a file or
    a list, are skipped. With `worker` the pass runs in a process of its own, and it is a fault if that process dies or
    one call takes more than `timeout` seconds.
    """
    origins = Origins.of(seed, ops, graphs)
    trial = make_trial(pass_, Contract.of(may_change, exact=exact, tolerant=tolerant), origins, shrink_attempts)
    trial = attrs.evolve(trial, isolation=Isolation(timeout) if worker else None)
    return search(trial, origins, executor, examples=examples, seconds=seconds, keep_going=keep_going, known=known)


def check_runtime(
    run: Runtime,
    *,
    graphs: Graphs | None = None,
    may_change: str | Iterable[str] = (),
    examples: int | None = None,
    seed: int = 0,
    exact: bool = False,
    tolerant: bool = False,
    ops: Iterable[str] | None = None,
    executor: Executor | None = None,
    shrink_attempts: int = COSTLY_SHRINK_ATTEMPTS,
    seconds: float | None = None,
    keep_going: bool = False,
    known: Known | None = None,
    worker: bool = False,
    timeout: float = 60,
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
    trial = attrs.evolve(trial, isolation=Isolation(timeout) if worker else None)
    return search(trial, origins, executor, examples=examples, seconds=seconds, keep_going=keep_going, known=known)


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


def search(
    trial: Trial | RuntimeTrial,
    origins: Origins,
    executor: Executor | None,
    *,
    examples: int | None,
    seconds: float | None,
    keep_going: bool,
    known: Known | None,
    on_progress: Callable[[Tally], object] = lambda _: None,
    on_finding: Callable[[PassReport], object] = lambda _: None,
) -> PassReport:
    if examples is None:
        examples = _EXAMPLES if seconds is None else sys.maxsize
    if examples < 1:
        raise GraphError(f"a check needs at least one example, not {examples}")
    patience, tally = Patience.of(known, seconds), Tally()
    findings: list[PassReport] = []
    causes, skipped = Counter[str](), Counter[str]()
    with closing(campaign(trial, origins, examples, executor, patience)) as steps:
        for step in steps:
            tally = max(tally, step.total, key=lambda each: each.examples)
            on_progress(tally)
            if step.fault is None:
                continue
            (skipped if patience.is_known(step.cause) else causes)[step.cause] += 1
            if causes[step.cause] == 1:
                assert isinstance(step.subject, Trial | RuntimeTrial)
                findings.append(PassReport(step.subject, step.total, step.fault, origins.seed))
                on_finding(findings[-1])
                if not keep_going:
                    return attrs.evolve(findings[0], skipped=skipped)
    if not findings:
        return PassReport(trial, tally, None, origins.seed, skipped=skipped)
    return attrs.evolve(findings[0], tally=tally, findings=tuple(findings), causes=causes, skipped=skipped)
