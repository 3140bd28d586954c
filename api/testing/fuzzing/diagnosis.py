"""Shrinking a fault for no longer than it is worth."""

from collections.abc import Callable
from contextlib import suppress

from graphdef.testing.fuzzing.causes import Patience, cause_of
from graphdef.testing.fuzzing.faults import Fault, FaultKind
from graphdef.testing.fuzzing.subjects import Subject
from graphdef.testing.shrinking.cases import Case
from graphdef.testing.shrinking.shrinker import shrunk

# Each costs a new process, or the whole of a timeout.
_MOST_LOST_PROCESSES = 30


class _Enough(Exception):
    pass


def smallest(subject: Subject, fault: Fault, attempt: Callable[[Case], Fault | None], patience: Patience) -> Fault:
    """The fault on a smaller case. Once its cause turns out to be an old one, it is small enough."""
    best, losses = fault, 0
    kinds = (fault.kind, FaultKind.RESULT) if fault.kind is FaultKind.ROUNDING else (fault.kind,)

    def fails(case: Case) -> bool:
        nonlocal best, losses
        if patience.is_over or losses >= _MOST_LOST_PROCESSES or patience.is_old(cause_of(subject.name, best)):
            raise _Enough
        found = attempt(case) if subject.is_sound(case) else None
        losses += found is not None and found.stderr is not None
        if found is None or found.kind not in kinds or (found.stderr is None) != (fault.stderr is None):
            return False
        if found.kind is FaultKind.CRASH and found.last_words and patience.is_old(cause_of(subject.name, found)):
            return False  # This is another crash, which would hide the new one.
        best = found
        return True

    with suppress(_Enough):
        # The subject need not always do the same.
        return attempt(shrunk(fault.case, fails, subject.shrink_attempts)) or best
    return best
