"""Bounds on what a file can make us spend."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

import attrs

from graphdef.ir.errors import GraphError


@attrs.frozen
class Limits:
    nesting: int = 100
    file_bytes: int = 8 << 30
    tensor_bytes: int = 2 << 30
    _live_bytes: int | None = None
    work: int = 5 * 10**9

    @property
    def live_bytes(self) -> int:
        return 4 * self.tensor_bytes if self._live_bytes is None else self._live_bytes


_current = ContextVar("limits", default=Limits())  # noqa: B039  (it is frozen)


def current_limits() -> Limits:
    return _current.get()


@contextmanager
def limits(
    *,
    nesting: int | None = None,
    file_bytes: int | None = None,
    tensor_bytes: int | None = None,
    live_bytes: int | None = None,
    work: int | None = None,
) -> Iterator[Limits]:
    """Change limits within a `with` block, in this thread.

    `nesting` bounds the depth of messages in a file, `file_bytes` its size (after gunzip too), and `tensor_bytes` the
    size of a tensor that is declared rather than stored. `live_bytes` bounds all that a run holds at once; unless it
    is given, it follows `tensor_bytes` as four times that. `work`, in units of about a nanosecond, bounds constant
    folding and each run of a check.
    """
    given = {"nesting": nesting, "file_bytes": file_bytes, "tensor_bytes": tensor_bytes}
    given |= {"live_bytes": live_bytes, "work": work}
    token = _current.set(attrs.evolve(_current.get(), **{k: v for k, v in given.items() if v is not None}))
    try:
        yield _current.get()
    finally:
        _current.reset(token)


def past_limit(what: str, limit: str) -> str:
    """The message for `what`, which exceeds the limit of that name."""
    return (
        f"{what}, past the limit of {getattr(_current.get(), limit):,}. "
        f"Raise it with graphdef.limits({limit}=...) or --max-{limit.replace('_', '-')}."
    )


def check_tensor_bytes(size: int) -> None:
    """Call before making a tensor whose size comes from a few numbers in a graph."""
    if size > _current.get().tensor_bytes:
        raise GraphError(past_limit(f"a tensor would take {size:,} bytes", "tensor_bytes"))
