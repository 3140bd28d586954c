"""Trying many examples, here or on an executor. Either way the faults come in the order of their examples."""

import math
from collections import Counter, deque
from collections.abc import Generator, Iterable
from concurrent.futures import Executor, Future, wait
from contextlib import closing
from itertools import islice
from typing import NamedTuple, TypeAlias

import attrs

from graphdef.testing.fuzzing.trials import Fault, FaultKind, Tally, Trial, shrunk
from graphdef.testing.fuzzing.workers import WorkerDied, Workers, result_of
from graphdef.testing.shrinking.cases import Case

_FIRST_ROUND = 50
_LONGEST_FOCUS = 200
_SMALLEST_BATCH, _LARGEST_BATCH = 5, 50
_BATCHES_IN_FLIGHT = 128
# Each of these attempts may cost a new process.
_ATTEMPTS_WITH_DYING_WORKERS = 60
_DEATH = "it takes down the process that runs it"

Outcome: TypeAlias = tuple[Fault | None, Tally]


class Progress(NamedTuple):
    """The state after one more example. If it shows a fault, that is shrunk, and `trial` holds only the guilty pass."""

    total: Tally
    trial: Trial
    fault: Fault | None


def campaign(trial: Trial, examples: int, executor: Executor | None) -> Generator[Progress, None, None]:
    """The examples come in rounds that double in length. Each favours the moves that made the pass act before."""
    workers = None if executor is None else Workers(executor)
    total = Tally()
    try:
        while total.examples < examples:
            indices = range(total.examples, min(max(2 * total.examples, _FIRST_ROUND), examples))
            focused = attrs.evolve(trial, focus=_focus(total.moves))
            with closing(_outcomes(focused, indices, workers)) as outcomes:
                for fault, tally in outcomes:
                    total += tally
                    yield Progress(total, *(_diagnose_anywhere(trial, fault, workers) if fault else (trial, None)))
    finally:
        if workers is not None:
            workers.close()


def _focus(moves: Counter[str]) -> tuple[str, ...]:
    """The names, each repeated by its share."""
    scale = min(1, _LONGEST_FOCUS / max(moves.total(), 1))
    return tuple(name for name in sorted(moves) for _ in range(math.ceil(scale * moves[name])))


def _diagnose_anywhere(trial: Trial, fault: Fault, workers: Workers | None) -> tuple[Trial, Fault]:
    return _diagnose(trial, fault) if workers is None else _diagnose_remotely(trial, fault, workers)


def _diagnose(trial: Trial, fault: Fault) -> tuple[Trial, Fault]:
    guilty, own = trial.first_guilty(fault)
    return guilty, guilty.shrink(own)


def _try_batch(trial: Trial, indices: range) -> list[Outcome]:
    return [trial.try_example(index) for index in indices]


def _outcomes(trial: Trial, indices: range, workers: Workers | None) -> Generator[Outcome, None, None]:
    if workers is None:
        yield from map(trial.try_example, indices)
        return
    size = min(max(len(indices) // _BATCHES_IN_FLIGHT, _SMALLEST_BATCH), _LARGEST_BATCH)
    batches = (indices[start : start + size] for start in range(0, len(indices), size))
    flying: deque[tuple[range, Future[list[Outcome]]]] = deque()
    has_losses = False
    try:
        while True:
            # After a loss nothing new starts, so that the lost batches run alone and the guilty one stands out.
            has_losses = has_losses and bool(flying)
            for batch in islice(batches, 0 if has_losses else _BATCHES_IN_FLIGHT - len(flying)):
                flying.append((batch, workers.submit(_try_batch, trial, batch)))
            if not flying:
                return
            batch, future = flying.popleft()
            try:
                outcomes: Iterable[Outcome] = result_of(future)
            except WorkerDied:
                has_losses = True
                wait([future for _, future in flying])
                outcomes = (_retry(trial, index, workers) for index in batch)
            yield from outcomes
    finally:
        for _, future in flying:
            future.cancel()


def _retry(trial: Trial, index: int, workers: Workers) -> Outcome:
    try:
        return workers.call(Trial.try_example, trial, index)
    except WorkerDied:
        cases = (Case(example.graph, example.feeds) for example in trial.candidates(index))
        deadly = next((case for case in cases if _dies(trial, case, workers)), None)
    return (None, Tally(1)) if deadly is None else (Fault(FaultKind.CRASH, _DEATH, deadly), Tally(1, 1))


def _dies(trial: Trial, case: Case, workers: Workers) -> bool:
    try:
        result_of(workers.submit(Trial.try_case, trial, case))
    except WorkerDied:
        return True
    return False


def _diagnose_remotely(trial: Trial, fault: Fault, workers: Workers) -> tuple[Trial, Fault]:
    """The pass never runs in this process, which holds the findings."""
    if fault.message != _DEATH:
        try:
            return workers.call(_diagnose, trial, fault)
        except WorkerDied:
            return trial, fault

    prefixes = (attrs.evolve(trial, passes=trial.passes[:count]) for count in range(1, len(trial.passes)))
    guilty = next((prefix for prefix in prefixes if _dies(prefix, fault.case, workers)), trial)
    attempts = min(trial.shrink_attempts, _ATTEMPTS_WITH_DYING_WORKERS)
    case = shrunk(fault.case, lambda case: trial.is_sound(case) and _dies(guilty, case, workers), attempts)
    return guilty, attrs.evolve(fault, case=case)
