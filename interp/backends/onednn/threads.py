"""How many threads OpenMP really gives oneDNN.

oneDNN divides its work when a primitive is made, and leaves part of it undone if fewer threads then run it.
"""

from __future__ import annotations

import contextlib
import ctypes
import os
from collections.abc import Iterator

_PAUSE_SOFT = 1
_GNU_RUNTIME = "libgomp.so.1"
# Linux sets this flag of a process at a fork, and clears it when the process starts another program.
_FORKED_WITHOUT_EXEC = 0x40


class Threads:
    """Those of a library that is built without threads or for TBB, which needs no help."""

    def __init__(self, *, survive_fork: bool) -> None:
        self._survive_fork, self._are_lost = survive_fork, False

    def most(self) -> int:
        """How many threads a primitive may count on here and now. With 0, none can run."""
        return 0 if self._are_lost else 1

    def usual(self) -> int:
        return self.most()

    @contextlib.contextmanager
    def exactly(self, count: int) -> Iterator[None]:
        """Primitives must be made and run within this, with one count."""
        yield

    def before_fork(self) -> None:
        pass

    def after_fork_in_child(self) -> None:
        self._are_lost = not self._survive_fork


class OpenMpThreads(Threads):
    """`are_lost` says that the runtime may remember threads of a parent process, for which it would wait for ever."""

    def __init__(self, path: str, *, are_lost: bool) -> None:
        # A runtime that the whole process shares takes the place of the one that oneDNN was linked with.
        self._runtime = _shared_runtime() or ctypes.PyDLL(path)
        self._are_lost, self._survive_fork = are_lost, False
        self._limit: int = self._runtime.omp_get_thread_limit()

    def most(self) -> int:
        runtime = self._runtime
        is_alone = self._are_lost or runtime.omp_in_parallel() or not runtime.omp_get_max_active_levels()
        return 1 if is_alone else self._limit

    def usual(self) -> int:
        return min(int(self._runtime.omp_get_max_threads()), self.most())

    @contextlib.contextmanager
    def exactly(self, count: int) -> Iterator[None]:
        """These settings belong to the calling thread, and other libraries read them too."""
        runtime = self._runtime
        wanted, is_dynamic = runtime.omp_get_max_threads(), runtime.omp_get_dynamic()
        runtime.omp_set_num_threads(count)
        runtime.omp_set_dynamic(0)
        try:
            yield
        finally:
            runtime.omp_set_num_threads(wanted)
            runtime.omp_set_dynamic(is_dynamic)

    def before_fork(self) -> None:
        """Threads that are paused are forgotten, and restart on demand. Pausing lost ones would hang."""
        pause = getattr(self._runtime, "omp_pause_resource_all", None)
        self._survive_fork = not self._are_lost and pause is not None and pause(_PAUSE_SOFT) == 0


def may_have_lost_threads() -> bool:
    """Whether this is a forked process in which OpenMP is loaded already. Ask before loading oneDNN."""
    try:
        with open("/proc/self/stat", "rb") as file:
            is_forked = int(file.read().rpartition(b")")[2].split()[6]) & _FORKED_WITHOUT_EXEC
        return bool(is_forked and (_shared_runtime() or ctypes.CDLL(_GNU_RUNTIME, os.RTLD_NOLOAD)))
    except OSError:  # This is not Linux, or the runtime is not loaded.
        return False


def _shared_runtime() -> ctypes.CDLL | None:
    process = ctypes.PyDLL(None) if os.name == "posix" else None
    return process if hasattr(process, "omp_get_max_threads") else None
