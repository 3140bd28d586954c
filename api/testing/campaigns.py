"""Trying many examples, here or on an executor. Either way the faults come in the order of their examples."""

from collections import deque
from collections.abc import Generator, Iterator
from concurrent.futures import Executor, Future, wait
from contextlib import closing
from itertools import islice
from typing import NamedTuple, TypeAlias

import attrs

from graphdef.testing.shrinking.cases import Case
from graphdef.testing.trials import Fault, Kind, Tally, Trial, shrunk
from graphdef.testing.workers import WorkerDied, Workers, result_of

_BATCH = 25
_BATCHES_IN_FLIGHT = 128
# Each of these attempts may cost a new process.
_ATTEMPTS_WITH_DYING_WORKERS = 60
_DEATH = "it takes down the process that runs it"

Outcome: TypeAlias = tuple[Fault | None, Tally]


class Step(NamedTuple):
    """One example. If it shows a fault, that is shrunk, and `trial` holds only the guilty pass."""

    index: int
    tally: Tally
    trial: Trial
    fault: Fault | None


def campaign(trial: Trial, examples: int, executor: Executor | None) -> Generator[Step, None, None]:
    if executor is None:
        for index in range(examples):
            fault, tally = trial.try_example(index)
            yield Step(index, tally, *(_diagnose(trial, fault) if fault else (trial, None)))
        return
    with closing(Workers(executor)) as workers, closing(_outcomes(trial, examples, workers)) as outcomes:
        for index, (fault, tally) in enumerate(outcomes):
            yield Step(index, tally, *(_diagnose_remotely(trial, fault, workers) if fault else (trial, None)))


def _diagnose(trial: Trial, fault: Fault) -> tuple[Trial, Fault]:
    guilty, own = trial.first_guilty(fault)
    return guilty, guilty.shrink(own)


def _try_batch(trial: Trial, indices: range) -> list[Outcome]:
    return [trial.try_example(index) for index in indices]


def _outcomes(trial: Trial, examples: int, workers: Workers) -> Generator[Outcome, None, None]:
    batches = (range(start, min(start + _BATCH, examples)) for start in range(0, examples, _BATCH))
    flying: deque[tuple[range, Future[list[Outcome]]]] = deque()
    window, has_losses = 4, False
    try:
        while True:
            # After a loss nothing new starts, so that the lost batches run alone and the guilty one stands out.
            has_losses = has_losses and bool(flying)
            for batch in islice(batches, 0 if has_losses else window - len(flying)):
                flying.append((batch, workers.submit(_try_batch, trial, batch)))
            if not flying:
                return
            batch, future = flying.popleft()
            try:
                outcomes = result_of(future)
            except WorkerDied:
                has_losses = True
                wait([future for _, future in flying])
                yield from _retry(trial, batch, workers)
            else:
                # Most wrong passes are found early, and what is in flight by then is wasted.
                window = min(2 * window, _BATCHES_IN_FLIGHT) if not any(fault for fault, _ in outcomes) else window
                yield from outcomes
    finally:
        for _, future in flying:
            future.cancel()


def _retry(trial: Trial, batch: range, workers: Workers) -> Iterator[Outcome]:
    for index in batch:
        try:
            yield workers.call(Trial.try_example, trial, index)
        except WorkerDied:
            graph, feeds = trial.example(index)
            yield Fault(Kind.CRASH, _DEATH, Case(graph, next(iter(feeds)))), Tally(1, 1)


def _diagnose_remotely(trial: Trial, fault: Fault, workers: Workers) -> tuple[Trial, Fault]:
    """The pass never runs in this process, which holds the findings."""
    if fault.message != _DEATH:
        try:
            guilty, small = workers.call(_diagnose, trial, fault)
        except WorkerDied:
            return trial, fault
        return guilty, small

    def dies(on: Trial, case: Case) -> bool:
        try:
            result_of(workers.submit(Trial.try_case, on, case))
        except WorkerDied:
            return True
        return False

    prefixes = (attrs.evolve(trial, passes=trial.passes[:count]) for count in range(1, len(trial.passes)))
    guilty = next((prefix for prefix in prefixes if dies(prefix, fault.case)), trial)
    attempts = min(trial.shrink_attempts, _ATTEMPTS_WITH_DYING_WORKERS)
    case = shrunk(fault.case, lambda case: trial.is_sound(case) and dies(guilty, case), attempts)
    return guilty, attrs.evolve(fault, case=case)
