"""Hunting for a graph on which a pass is wrong."""

from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Executor
from contextlib import closing
from typing import TypeAlias

from graphdef.ir.errors import GraphError
from graphdef.passes.registry import Pass, find_pass
from graphdef.testing.comparing.judge import Rounding
from graphdef.testing.fuzzing.campaigns import campaign
from graphdef.testing.fuzzing.reports import PassReport
from graphdef.testing.fuzzing.trials import Tally, Trial
from graphdef.testing.generator.examples import checked_ops

Passes: TypeAlias = Pass | str | Iterable[Pass | str]

SHRINK_ATTEMPTS = 3000


def check_pass(
    pass_: Passes,
    *,
    examples: int = 1000,
    seed: int = 0,
    exact: bool = False,
    tolerant: bool = False,
    ops: Iterable[str] | None = None,
    executor: Executor | None = None,
    shrink_attempts: int = SHRINK_ATTEMPTS,
) -> PassReport:
    """Try a pass, or a pipeline of them, on generated graphs, and shrink the first on which it is wrong.

    A pass must keep every bit of every result, but may change the rounding of a convolution or a matmul by
    folding constants into it. `exact` takes that licence away, and `tolerant` allows other rounding anywhere, as
    `compare` does. `ops` narrows what the graphs hold. The result depends on `seed`, and not on `executor`.
    """
    trial = make_trial(pass_, seed=seed, exact=exact, tolerant=tolerant, ops=ops, shrink_attempts=shrink_attempts)
    with closing(reports(trial, examples, executor)) as found:
        return next(found)


def make_trial(
    pass_: Passes, *, seed: int, exact: bool, tolerant: bool, ops: Iterable[str] | None, shrink_attempts: int
) -> Trial:
    given = [pass_] if isinstance(pass_, str) or callable(pass_) else list(pass_)
    passes = tuple(find_pass(each) if isinstance(each, str) else each for each in given)
    if not passes or not all(map(callable, passes)):
        raise TypeError("a pass is a function from Graph to Graph, or the name of a registered one")
    if exact and tolerant:
        raise GraphError("a check cannot be both exact and tolerant")
    rounding = Rounding.NOWHERE if exact else Rounding.ANYWHERE if tolerant else Rounding.IN_PRODUCTS
    return Trial(passes, rounding, seed, checked_ops(ops), shrink_attempts)


def reports(
    trial: Trial, examples: int, executor: Executor | None, progress: Callable[[Tally], object] | None = None
) -> Generator[PassReport, None, None]:
    """A report for each fault as it is found; or, if there is none, one that says so."""
    if examples < 1:
        raise GraphError(f"a check needs at least one example, not {examples}")
    tally, found = Tally(), False
    with closing(campaign(trial, examples, executor)) as steps:
        for step in steps:
            tally = step.total
            if progress is not None:
                progress(tally)
            if step.fault is not None:
                found = True
                yield PassReport(step.trial, tally, step.fault)
    if not found:
        yield PassReport(trial, tally)
