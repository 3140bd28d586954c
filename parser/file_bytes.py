"""The bytes of a large file, read as they are asked for."""

from typing import BinaryIO, overload

from graphdef.ir.errors import GraphError

WINDOW = 1 << 16


class FileBytes:
    """Indexes and slices like bytes, so that weights are copied just once: from the file to their tensors.

    A memory map would do the same, but it kills the process if another one truncates the file.
    """

    def __init__(self, file: BinaryIO, size: int, name: str) -> None:
        self._file, self._size, self._name = file, size, name
        self._start, self._window = 0, b""

    def __len__(self) -> int:
        return self._size

    @overload
    def __getitem__(self, index: int) -> int: ...
    @overload
    def __getitem__(self, index: slice) -> bytes: ...
    def __getitem__(self, index: int | slice) -> int | bytes:
        if not isinstance(index, slice):
            offset = index - self._start
            return self._window[offset] if 0 <= offset < len(self._window) else self[index : index + 1][0]
        start, stop, _ = index.indices(self._size)
        if stop - start > WINDOW:
            return self._read(start, stop)
        if start < self._start or stop > self._start + len(self._window):
            self._start, self._window = start, self._read(start, min(start + WINDOW, self._size))
        return self._window[start - self._start : stop - self._start]

    def _read(self, start: int, stop: int) -> bytes:
        self._file.seek(start)
        data = self._file.read(stop - start)
        if len(data) < stop - start:
            raise GraphError(f"cannot read {self._name}: it became shorter while it was being read")
        return data
