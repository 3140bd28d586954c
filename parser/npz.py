"""Named arrays in NumPy's .npz format."""

import os
import re
import zipfile
import zlib
from collections.abc import Mapping
from urllib.parse import unquote

import numpy as np

from graphdef.ir.dtypes import Array
from graphdef.ir.errors import GraphError
from graphdef.ir.limits import current_limits, past_limit
from graphdef.parser.atomic import atomic_write

# What could take an archive's member outside the folder that it is unpacked in, or garble a listing of it.
_UNSAFE_IN_MEMBER = re.compile(r"^/|(?<![^/])\.(?=\./)|(?<=^[A-Za-z]):(?!\d+$)|[%\\\x00-\x1f\x7f]")


def save_arrays(arrays: Mapping[str, Array], path: str | os.PathLike[str]) -> None:
    """Write a file that `np.load` opens without pickle. Unsafe characters in a name are percent-encoded."""
    if os.path.isfile(path) and os.path.getsize(path) and not _holds_arrays(path):
        raise GraphError(f"cannot write {os.fspath(path)}: arrays would replace a file of another kind")
    with atomic_write(path) as file, zipfile.ZipFile(file, "w") as archive:
        for name, array in arrays.items():
            member = _UNSAFE_IN_MEMBER.sub(lambda match: f"%{ord(match[0]):02X}", name)
            if len(member.encode()) > 60_000:
                raise GraphError(f"the name {name!r:.80} is too long for a .npz file")
            with archive.open(f"{member}.npy", "w", force_zip64=True) as stream:
                np.lib.format.write_array(stream, _storable(name, array), allow_pickle=False)


def _holds_arrays(path: str | os.PathLike[str]) -> bool:
    """Keras and PyTorch models are zip archives too."""
    try:
        with zipfile.ZipFile(path) as archive:
            return all(name.endswith(".npy") for name in archive.namelist())
    except (OSError, zipfile.BadZipFile):
        return False


def _storable(name: str, array: Array) -> Array:
    if array.dtype.kind == "O":
        if not all(isinstance(item, bytes) and not item.endswith(b"\0") for item in array.flat):
            raise GraphError(f"{name!r} cannot go into a .npz file, which holds no handles and drops final zero bytes")
        return array.astype(bytes)
    # NumPy's format has no name for bfloat16 and its kin, and float32 holds each of their values.
    return array if array.dtype.isbuiltin == 1 else array.astype(np.float32)


def load_arrays(path: str | os.PathLike[str]) -> dict[str, Array]:
    try:
        with zipfile.ZipFile(path) as archive:
            size = sum(member.file_size for member in archive.infolist())
            if size > current_limits().file_bytes:
                raise GraphError(past_limit(f"{os.fspath(path)} holds {size:,} bytes", "file_bytes"))
            return {unquote(name.removesuffix(".npy")): _read_member(archive, name) for name in archive.namelist()}
    except OSError as error:
        raise GraphError(f"cannot read {os.fspath(path)}: {error.strerror or error}") from None
    except (ValueError, EOFError, MemoryError, RuntimeError, zipfile.BadZipFile, zlib.error) as error:
        raise GraphError(f"{os.fspath(path)} is not a .npz file of plain arrays: {error}") from None


def _read_member(archive: zipfile.ZipFile, name: str) -> Array:
    with archive.open(name) as stream:
        return np.lib.format.read_array(stream, allow_pickle=False)
