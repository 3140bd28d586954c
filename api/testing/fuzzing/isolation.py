"""Calling what is checked in a process of its own, so that an abort or a hang is only a finding."""

import faulthandler
import math
import os
import pickle
import signal
import sys
import tempfile
import threading
import uuid
from collections.abc import Callable
from contextlib import suppress
from multiprocessing import get_context
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, TypeVar

import attrs

from graphdef.ir.errors import GraphError
from graphdef.testing.fuzzing.faults import Fault, FaultKind
from graphdef.testing.shrinking.cases import Case

T = TypeVar("T")

DEATH = "it takes down the process that runs it"
_KEPT_BYTES = 1 << 16


class ProcessLost(Exception):
    """The process ended, or was ended for taking too long. `stderr` is what it wrote during the last call."""

    def __init__(self, kind: FaultKind, message: str, stderr: str) -> None:
        super().__init__(message)
        self._kind, self._stderr = kind, stderr

    def fault(self, case: Case) -> Fault:
        return Fault(self._kind, str(self), case, stderr=self._stderr)


@attrs.frozen
class Isolation:
    """It can be sent to an executor. Each thread that uses it gets one process, and a new one if that is lost."""

    timeout: float = attrs.field(default=60)
    _token: uuid.UUID = attrs.Factory(uuid.uuid4)

    @timeout.validator
    def _check(self, _: object, timeout: float) -> None:
        if not 0 < timeout < math.inf:
            raise GraphError(f"the timeout must be a number of seconds above zero, not {timeout}")

    def call(self, task: Callable[..., T], *arguments: Any) -> T:
        """The time that the process takes to start, and to import the task, does not count."""
        try:
            request = pickle.dumps((task, arguments))
        except (pickle.PicklingError, AttributeError, TypeError) as error:
            raise GraphError(f"a worker process needs a function that it can import by name: {error}") from None
        thread = threading.get_ident()
        child = _CHILDREN.pop(thread, None)
        if child is not None and (child.token != self._token or not child.process.is_alive()):
            child.stop()
            child = None
        child = child or _Child(self._token)
        try:
            result: T = child.ask(request, self.timeout)
        except BaseException:
            child.stop()
            raise
        _CHILDREN[thread] = child
        return result

    def close(self) -> None:
        for thread, child in list(_CHILDREN.items()):
            if child.token == self._token:
                _CHILDREN.pop(thread).stop()


class _Child:
    def __init__(self, token: uuid.UUID) -> None:
        self.token, self._folder = token, tempfile.TemporaryDirectory(prefix="graphdef-")
        self._log = Path(self._folder.name, "stderr")
        self._log.touch()
        context = get_context("spawn")
        self._pipe, far_end = context.Pipe()
        self.process = context.Process(target=_serve, args=(far_end, str(self._log)), daemon=True)
        with far_end:
            self.process.start()

    def ask(self, request: bytes, timeout: float) -> Any:
        try:
            self._pipe.send_bytes(request)
            self._pipe.recv()
        except (EOFError, OSError):
            raise GraphError(f"the worker process did not start. {self._last_words()[-1500:]}".strip()) from None
        try:
            if self._pipe.poll(timeout):
                return self._pipe.recv()
            kind, message = FaultKind.HANG, f"there was no answer in {timeout:g} seconds"
        except (EOFError, OSError):
            self.process.join(timeout)
            kind, code = FaultKind.CRASH, self.process.exitcode or 0
            message = f"{DEATH}, with {f'signal {-code} ({signal.strsignal(-code)})' if code < 0 else f'code {code}'}"
        raise ProcessLost(kind, message, self._last_words())

    def stop(self) -> None:
        self.process.kill()
        self.process.join()
        self._pipe.close()
        self._folder.cleanup()

    def _last_words(self) -> str:
        with self._log.open("rb") as log:
            log.seek(max(self._log.stat().st_size - _KEPT_BYTES, 0))
            return log.read().decode(errors="replace").strip()


_CHILDREN: dict[int, _Child] = {}


def _serve(pipe: Connection, log: str) -> None:
    os.dup2(os.open(log, os.O_WRONLY | os.O_APPEND), 2)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent hears it too, and ends this process.
    faulthandler.enable(2, all_threads=False)
    with suppress(EOFError):
        while True:
            task, arguments = pipe.recv()
            sys.stderr.flush()
            os.ftruncate(2, 0)
            pipe.send(None)
            pipe.send(task(*arguments))
