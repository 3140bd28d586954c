"""Trying many examples, here or on an executor. Either way the faults come in the same order."""

from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Executor, Future, wait
from contextlib import closing, suppress
from itertools import islice, takewhile
from typing import Any, NamedTuple, TypeVar

import attrs

from graphdef.ir.errors import GraphError
from graphdef.testing.fuzzing.causes import Patience, cause_of
from graphdef.testing.fuzzing.faults import Fault, FaultKind
from graphdef.testing.fuzzing.isolation import DEATH, Isolation, ProcessLost
from graphdef.testing.fuzzing.origins import Origins
from graphdef.testing.fuzzing.sources import Source, Tried
from graphdef.testing.fuzzing.subjects import Subject, Tally
from graphdef.testing.fuzzing.workers import WorkerDied, Workers, result_of
from graphdef.testing.shrinking.cases import Case
from graphdef.testing.shrinking.shrinker import shrunk

T = TypeVar("T")

_SMALLEST_BATCH, _LARGEST_BATCH = 5, 50
_BATCHES_IN_FLIGHT = 128
# Each of these attempts may cost a new process.
_ATTEMPTS_WITH_DYING_WORKERS = 60
_PATIENCE_WITH_ROUNDING = 200


class Progress(NamedTuple):
    """The state after an example. If that shows a new fault, it is shrunk, and `subject` is only the guilty part."""

    total: Tally
    subject: Subject
    fault: Fault | None = None
    cause: str = ""


def campaign(
    subject: Subject, origins: Origins, examples: int, executor: Executor | None, patience: Patience
) -> Generator[Progress, None, None]:
    """A mutant that only rounds another way is held back for a while, since the same cause may give a wrong answer."""
    workers = None if executor is None else Workers(executor)
    held: deque[tuple[Tally, Fault]] = deque()
    # What a crash is put down to at first sight, and what it is put down to in the end.
    crashes: dict[str, str] = {}

    def diagnosed(total: Tally, fault: Fault) -> Progress:
        nonlocal patience
        first_sight = cause_of(subject.name, fault)
        if first_sight in crashes or patience.is_old(first_sight):
            return Progress(total, subject, fault, crashes.get(first_sight, first_sight))
        guilty, small = (
            _diagnose_remotely(subject, fault, workers, patience) if workers else subject.diagnose(fault, patience)
        )
        cause = cause_of(guilty.name, small)
        if fault.kind is FaultKind.CRASH:
            crashes[first_sight] = cause
        patience = patience.after(cause)
        return Progress(total, guilty, small, cause)

    try:
        try:
            source = _call(workers, origins.source_for, subject)
        except WorkerDied:
            source = origins.source_for(None)
        with closing(_search(subject, source, examples, workers, patience)) as steps:
            for total, fault in steps:
                if fault and fault.kind is FaultKind.ROUNDING and source.ancestors:
                    held.append((total, fault))
                    fault = None
                yield diagnosed(total, fault) if fault else Progress(total, subject)
                while held and total.examples >= held[0][0].examples + _PATIENCE_WITH_ROUNDING:
                    yield diagnosed(*held.popleft())
        yield from (diagnosed(*each) for each in held)
    finally:
        if workers is not None:
            workers.close()
        if subject.isolation is not None:
            subject.isolation.close()


def _search(
    subject: Subject, source: Source, examples: int, workers: Workers | None, patience: Patience
) -> Generator[tuple[Tally, Fault | None], None, None]:
    """The examples come in ever longer rounds. Each is guided by those before it."""
    total = Tally()
    while total.examples < examples:
        indices = range(total.examples, min(total.examples + source.next_round(total.examples), examples))
        novel, fingerprints = [], []
        with closing(_outcomes(subject, source, indices, workers, patience)) as outcomes:
            for index, (fault, tally, draw, mutant, fingerprint) in zip(indices, outcomes, strict=False):
                fingerprints.append(fingerprint)
                if mutant and tally.coverage.adds_to(total.coverage):
                    novel.append(mutant)
                if tally.compared and not fault and not total.is_exercised:
                    with suppress(WorkerDied):
                        is_evidence = _call(workers, source.is_evidence, subject, index, draw)
                        tally = attrs.evolve(tally, is_exercised=is_evidence)
                total += tally
                yield total, fault
                if patience.is_over:
                    return
        source = source.guided(total, novel, fingerprints)


def _call(workers: Workers | None, task: Callable[..., T], *arguments: Any) -> T:
    return task(*arguments) if workers is None else workers.call(task, *arguments)


def _try_batch(subject: Subject, source: Source, indices: range, patience: Patience) -> list[Tried]:
    """It is cut short when the time is up, though not before its first example."""
    in_time = takewhile(lambda index: index == indices[0] or not patience.is_over, indices)
    return [source.try_example(subject, index) for index in in_time]


def _outcomes(
    subject: Subject, source: Source, indices: range, workers: Workers | None, patience: Patience
) -> Generator[Tried, None, None]:
    if workers is None:
        yield from (source.try_example(subject, index) for index in indices)
        return
    size = min(max(len(indices) // _BATCHES_IN_FLIGHT, _SMALLEST_BATCH), _LARGEST_BATCH)
    batches = (indices[start : start + size] for start in range(0, len(indices), size))
    flying: deque[tuple[range, Future[list[Tried]]]] = deque()
    has_losses = False
    try:
        while True:
            # After a loss nothing new starts, so that the lost batches run alone and the guilty one stands out.
            has_losses = has_losses and bool(flying)
            for batch in islice(batches, 0 if has_losses else _BATCHES_IN_FLIGHT - len(flying)):
                flying.append((batch, workers.submit(_try_batch, subject, source, batch, patience)))
            if not flying:
                return
            batch, future = flying.popleft()
            try:
                outcomes: Iterable[Tried] = result_of(future)
            except WorkerDied:
                has_losses = True
                wait([future for _, future in flying])
                outcomes = (_retry(subject, source, index, workers) for index in batch)
            yield from outcomes
    finally:
        for _, future in flying:
            future.cancel()


def _retry(subject: Subject, source: Source, index: int, workers: Workers) -> Tried:
    try:
        return workers.call(source.try_example, subject, index)
    except WorkerDied:
        cases = (Case(example.graph, example.feeds) for example in source.candidates(index))
        deadly = next((case for case in cases if _dies(subject, case, workers)), None)
    return Tried(None, Tally(1)) if deadly is None else Tried(_death(subject, deadly), Tally(1, 1))


def _death(subject: Subject, case: Case) -> Fault:
    """An executor keeps no stderr, so the case is tried once more in a process that does."""
    with closing(Isolation()) as isolation, suppress(GraphError):
        try:
            isolation.call(subject.try_graph, case.graph, [case.feeds])
        except ProcessLost as lost:
            return lost.fault(case)
    return Fault(FaultKind.CRASH, DEATH, case, stderr="")


def _dies(subject: Subject, case: Case, workers: Workers) -> bool:
    try:
        result_of(workers.submit(subject.try_graph, case.graph, [case.feeds]))
    except WorkerDied:
        return True
    return False


def _diagnose_remotely(subject: Subject, fault: Fault, workers: Workers, patience: Patience) -> tuple[Subject, Fault]:
    """The subject never runs in this process, which holds the findings."""
    if fault.stderr is None or subject.isolation is not None:
        try:
            return workers.call(subject.diagnose, fault, patience)
        except WorkerDied:
            return subject, fault

    guilty = next((stage for stage in subject.stages() if _dies(stage, fault.case, workers)), subject)
    attempts = min(subject.shrink_attempts, _ATTEMPTS_WITH_DYING_WORKERS)

    def fails(case: Case) -> bool:
        return not patience.is_over and subject.is_sound(case) and _dies(guilty, case, workers)

    return guilty, _death(guilty, shrunk(fault.case, fails, attempts))
