"""What can be wrong with a pass or a runtime."""

from __future__ import annotations

import enum
import re
import traceback
from pathlib import PurePath

import attrs

from graphdef.ir.errors import GraphError
from graphdef.ir.graph import Graph
from graphdef.testing.shrinking.cases import Case

# How C, C++, Abseil and Rust announce the end, without the time and the thread that a log puts first.
_LAST_WORDS = re.compile(
    r"^(?:(?:F\d{4} |\S+ \S+: F ).*?\] (.*)"
    r"|(?!Fatal Python)(.*(?i:check failed|fatal|assert\w*\b.*failed|what\(\):|panicked).*))",
    re.MULTILINE,
)


class FaultKind(enum.Enum):
    CRASH = "crashes"
    HANG = "hangs"
    INVALID = "returns an invalid graph"
    INTERFACE = "changes the interface"
    RESULT = "changes a result"
    ROUNDING = "changes how a result is rounded"
    ANSWER = "gives a wrong answer"


@attrs.frozen
class Fault:
    """`stderr` is None unless the fault cost a process."""

    kind: FaultKind
    message: str
    case: Case
    after: Graph | None = None
    stderr: str | None = None

    @property
    def last_words(self) -> str:
        """The line in which a crash says most of its reason. A process may end without one."""
        if found := _LAST_WORDS.search(self.message if self.stderr is None else self.stderr):
            return found[1] or found[2] or ""
        return self.message.partition("\n")[0] if self.stderr is None else ""


def describe_crash(error: BaseException) -> str:
    frame = traceback.extract_tb(error.__traceback__)[-1]
    place = (
        "" if isinstance(error, GraphError) else f" (in {frame.name}, {PurePath(frame.filename).name}:{frame.lineno})"
    )
    return f"{type(error).__name__}: {error!s:.2000}{place}"
