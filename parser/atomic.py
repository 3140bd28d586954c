"""Output files that are written whole or not at all."""

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import BinaryIO

from graphdef.ir.errors import GraphError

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
            with _replacing(os.path.realpath(name)) as replacement:
                yield replacement
    except BrokenPipeError:
        raise
    except OSError as error:
        raise GraphError(f"cannot write {name}: {error.strerror or error}") from None


@contextmanager
def _replacing(target: str) -> Iterator[BinaryIO]:
    mode = _writable_mode(target)
    temporary = os.path.join(os.path.dirname(target), f".graphdef-{os.urandom(8).hex()}.tmp")
    try:
        with open(temporary, "xb") as file:
            if mode is not None:
                os.chmod(temporary, mode)
            yield file
            file.flush()
            os.fsync(file.fileno())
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
