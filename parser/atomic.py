"""Output files and folders that are written whole or not at all."""

import os
import signal
import stat
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from graphdef.ir.errors import GraphError
from graphdef.parser.overwriting import refuse_to_replace_other_files, refuse_to_replace_weights

_STANDARD_STREAMS = {"/dev/stdout": 1, "/dev/fd/1": 1, "/dev/stderr": 2, "/dev/fd/2": 2}


@contextmanager
def atomic_write(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """A binary file that takes the place of `path` when the block ends without an error.

    The old file's permissions stay, and a symbolic link is followed. A device or a pipe is written directly.
    An OSError becomes a GraphError, except that of a closed pipe, which is no fault of the input.
    """
    name = os.fspath(path)
    if "\0" in name or not os.path.basename(name):
        raise GraphError(f"cannot write {name!r}: that is not the name of a file")
    try:
        if name in _STANDARD_STREAMS:
            # Opening it again by name would truncate a file that the shell appends to.
            with open(_STANDARD_STREAMS[name], "wb", closefd=False) as file:
                yield file
        elif os.path.exists(name) and not os.path.isfile(name):
            with open(name, "wb") as file:
                yield file
        else:
            refuse_to_replace_weights(name)
            with _unwinding_on_termination(), _replacing(os.path.realpath(name)) as replacement:
                yield replacement
    except BrokenPipeError:
        raise
    except OSError as error:
        raise GraphError(f"cannot write {name}: {error.strerror or error}") from None


@contextmanager
def _replacing(target: str) -> Iterator[BinaryIO]:
    mode = _writable_mode(target)
    temporary = _name_beside(target)
    try:
        with open(temporary, "xb") as file:
            if mode is not None:
                os.chmod(temporary, mode)
            yield file
            _sync(file)
        os.replace(temporary, target)
    except BaseException:
        with suppress(OSError):
            os.unlink(temporary)
        raise


def _writable_mode(target: str) -> int | None:
    """The permissions of the file, if there is one. Renaming would get round its being read-only, so this fails."""
    try:
        with open(target, "r+b") as file:
            return stat.S_IMODE(os.fstat(file.fileno()).st_mode)
    except FileNotFoundError:
        return None


class NewFolder:
    """A folder that is being filled."""

    def __init__(self, path: str, files: ExitStack) -> None:
        self.path, self._files = Path(path), files

    def create(self, name: str) -> BinaryIO:
        """A new file at this path within the folder. It is closed when the folder is complete."""
        (self.path / name).parent.mkdir(parents=True, exist_ok=True)
        file = self._files.enter_context((self.path / name).open("xb"))
        self._files.callback(_sync, file)
        return file


@contextmanager
def atomic_folder(path: str | os.PathLike[str]) -> Iterator[NewFolder]:
    """A folder for a SavedModel, which takes the place of `path` when the block ends without an error."""
    import shutil

    name = os.fspath(path)
    if "\0" in name or not name:
        raise GraphError(f"cannot write {name!r}: that is not the name of a folder")
    target = os.path.realpath(name)
    new, old = _name_beside(target), _name_beside(target)
    try:
        refuse_to_replace_other_files(name.rstrip("/" + os.sep) or name)
        with _unwinding_on_termination():
            try:
                os.makedirs(new)
                with ExitStack() as files:
                    yield NewFolder(new, files)
                if os.path.exists(target):
                    shutil.copymode(target, new)
                    os.rename(target, old)
                os.rename(new, target)
            finally:
                if os.path.exists(old) and not os.path.exists(target):
                    os.rename(old, target)
                shutil.rmtree(new, ignore_errors=True)
                shutil.rmtree(old, ignore_errors=True)
    except OSError as error:
        raise GraphError(f"cannot write {name}: {error.strerror or error}") from None


def _name_beside(target: str) -> str:
    return os.path.join(os.path.dirname(target), f".graphdef-{os.urandom(8).hex()}.tmp")


def _sync(file: BinaryIO) -> None:
    file.flush()
    os.fsync(file.fileno())


@contextmanager
def _unwinding_on_termination() -> Iterator[None]:
    """Where a signal would end the process at once, let the block clean up first. The signal then ends it."""
    caught: list[int] = []

    def unwind(number: int, frame: object) -> None:
        caught.append(number)
        if len(caught) == 1:
            raise SystemExit(128 + number)

    endings = [number for number in signal.Signals if number.name in ("SIGTERM", "SIGHUP")]
    is_main = threading.current_thread() is threading.main_thread()  # No other may handle signals.
    unhandled = [number for number in endings if is_main and signal.getsignal(number) == signal.SIG_DFL]
    try:
        for number in unhandled:
            signal.signal(number, unwind)
        yield
    finally:
        for number in unhandled:
            signal.signal(number, signal.SIG_DFL)
        if caught:
            signal.raise_signal(caught[0])
