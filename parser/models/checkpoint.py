"""Reading tensors from a checkpoint, in today's format (an index and shards) or the old one (one table a shard)."""

from __future__ import annotations

import codecs
import functools
import glob
import math
import os
import re
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, TypeAlias

import numpy as np

from graphdef.ir.dtypes import Array, DType
from graphdef.ir.errors import GraphError, did_you_mean, listed
from graphdef.ir.frozen import Message
from graphdef.ir.limits import check_tensor_bytes, current_limits, past_limit
from graphdef.ir.shape import Shape
from graphdef.ir.tensor import Tensor
from graphdef.ir.wire import read_varints
from graphdef.parser.binary_reader import decode_message
from graphdef.parser.foreign import ends_as_table
from graphdef.parser.models.crc32c import masked_crc32c
from graphdef.parser.models.sstable import read_table
from graphdef.parser.overwriting import saved_model_file
from graphdef.parser.text_reader import parse_message

Fields: TypeAlias = Mapping[str, Any]
Extents: TypeAlias = Sequence[tuple[int, int]]  # A start and a length for each axis; a length of -1 means all.

_BIG_ENDIAN = 1
OBJECT_GRAPH_KEY = "_CHECKPOINTABLE_OBJECT_GRAPH"


class Checkpoint(ABC):
    def __init__(self, path: str) -> None:
        self.path = path
        self._entries: dict[str, Fields] = {}
        self._whole: dict[str, Tensor] = {}

    @functools.cached_property
    def described(self) -> Mapping[str, Tensor]:
        """For each key, in order, a tensor with the right type and shape but no elements."""
        return {
            key: Tensor(entry.get("dtype") or entry.get("type", DType.invalid), entry.get("shape"))
            for key, entry in sorted(self._entries.items())
        }

    @property
    def weights(self) -> Mapping[str, Tensor]:
        """`described`, without TensorFlow's own record of objects and without what is no array."""
        arrays = {key: t for key, t in self.described.items() if t.dtype not in (DType.variant, DType.resource)}
        return {key: tensor for key, tensor in arrays.items() if key != OBJECT_GRAPH_KEY}

    def keys_by_variable_name(self) -> dict[str, str]:
        """TensorFlow 1 uses a variable's name as its key. TensorFlow 2 records the names apart."""
        named: dict[str, list[str]] = {}
        for data in self.read(OBJECT_GRAPH_KEY).array.flat if OBJECT_GRAPH_KEY in self._entries else ():
            for item in decode_message("TrackableObjectGraph", bytes(data)).fields.get("nodes", ()):
                for value in (attribute.fields for attribute in item.fields.get("attributes", ())):
                    named.setdefault(value.get("full_name", ""), []).append(value.get("checkpoint_key", ""))
        unambiguous = {name: keys[0] for name, keys in named.items() if name and len(keys) == 1}
        return unambiguous | {key: key for key in self._entries}

    def read(self, key: str, part: str = "") -> Tensor:
        """A tensor, or the part of it that a restore op spells like "4 5 0,2:-" (the shape, then the extents)."""
        if key not in self._entries:
            raise GraphError(f"the checkpoint {self.path} has no tensor {key!r}.{did_you_mean(key, self._entries)}")
        with _blaming(f"tensor {key!r} of the checkpoint {self.path}"):
            if key not in self._whole:
                self._whole[key] = self._read_whole(key, self._entries[key])
            return _cut(self._whole[key], part) if part else self._whole[key]

    @abstractmethod
    def _read_whole(self, key: str, entry: Fields) -> Tensor: ...


def open_checkpoint(path: str | os.PathLike[str]) -> Checkpoint:
    """`path` is a checkpoint's prefix, one of its files, or a folder with a `checkpoint` file that names the latest."""
    prefix = os.fspath(path)
    if os.path.isdir(prefix):
        prefix = _latest_in(prefix)
    prefix = re.sub(r"\.(index|meta|data-\d{5}-of-\d{5})$", "", prefix)
    if os.path.exists(f"{prefix}.index"):
        return _Bundle(prefix)
    shards = [prefix] if os.path.isfile(prefix) else sorted(glob.glob(f"{glob.escape(prefix)}-?????-of-?????"))
    if not shards:
        raise GraphError(f"there is no checkpoint at {prefix}: {prefix}.index is missing")
    return _OldCheckpoint(prefix, shards)


def names_checkpoint(path: str) -> bool:
    """Whether `path` is for `open_checkpoint`, and is not that of a graph."""
    if os.path.isdir(path):
        return not saved_model_file(path) and any(n == "checkpoint" or n.endswith(".index") for n in os.listdir(path))
    if os.path.isfile(path):
        return bool(re.search(r"\.data-\d{5}-of-\d{5}$", path)) or ends_as_table(path)
    return os.path.isfile(f"{path}.index") or bool(glob.glob(f"{glob.escape(path)}-?????-of-?????"))


def _latest_in(folder: str) -> str:
    state = os.path.join(folder, "checkpoint")
    if not os.path.exists(state):
        indexes = glob.glob(os.path.join(glob.escape(folder), "*.index"))
        if len(indexes) != 1:
            found = f"Name one of {listed(sorted(indexes))}." if indexes else "Nor has it an .index file."
            raise GraphError(f"{state} is missing, which would name the folder's latest checkpoint. {found}")
        return indexes[0]
    text = read_part_of_file(state).removeprefix(codecs.BOM_UTF8)
    latest = parse_message("CheckpointState", text, state).fields.get("model_checkpoint_path", "")
    if not latest or "\0" in latest:
        raise GraphError(f"{state} does not name a checkpoint")
    # It often holds a path of the machine that trained the model, and it may never lead out of the folder.
    parts = re.split(r"[/\\]", latest)
    inside = os.path.join(folder, *parts)
    is_inside = ".." not in parts and ":" not in latest and os.path.exists(f"{inside}.index")
    return inside if is_inside else os.path.join(folder, parts[-1])


class _Bundle(Checkpoint):
    def __init__(self, prefix: str) -> None:
        super().__init__(prefix)
        data = read_part_of_file(f"{prefix}.index")
        with _blaming(f"the checkpoint index {prefix}.index"):
            table = read_table(data)
            header = decode_message("BundleHeaderProto", table.pop(b"", b"")).fields
            entries = {key: decode_message("BundleEntryProto", value).fields for key, value in table.items()}
            if header.get("endianness") in (_BIG_ENDIAN, "BIG"):
                raise GraphError("it is big-endian, which is not supported")
        self._shard_count = header.get("num_shards", 0)
        self._pieces = {key: entry for key, entry in entries.items() if key.startswith(b"\0")}
        self._entries = {key.decode(errors="replace"): entries[key] for key in entries.keys() - self._pieces.keys()}

    def _read_whole(self, key: str, entry: Fields) -> Tensor:
        if not entry.get("slices"):
            return self._read_stored(entry)
        pieces = []
        for extents in map(_extents, entry["slices"]):
            stored = self._pieces.get(_piece_key(key, extents))
            if stored is None:
                raise GraphError("one of its partitions is not in the index")
            pieces.append((extents, self._read_stored(stored).array))
        return _assemble(Tensor(entry.get("dtype", DType.invalid), entry.get("shape")), pieces)

    def _read_stored(self, entry: Fields) -> Tensor:
        shard = f"{self.path}.data-{entry.get('shard_id', 0):05}-of-{self._shard_count:05}"
        data = read_part_of_file(shard, entry.get("offset", 0), entry.get("size", 0))
        tensor = Tensor(entry.get("dtype", DType.invalid), entry.get("shape"), data)
        checked = data
        if tensor.dtype in (DType.variant, DType.resource):
            raise GraphError(f"a tensor of type {tensor.dtype} cannot be restored")
        if tensor.dtype is DType.string:
            # The lengths, a checksum of those, then the strings. The checksum covers the lengths as 32-bit numbers.
            lengths, end = read_varints(data, 0, tensor.size)
            checked = b"".join((length % 2**32).to_bytes(4, "little") for length in lengths) + data[end:]
            tensor = Tensor(DType.string, tensor.declared_shape, data[:end] + data[end + 4 :])
        if masked_crc32c(checked) != entry.get("crc32c", 0):
            raise GraphError(f"{shard} is damaged: the checksum does not match")
        if tensor.size and not data:
            raise GraphError("the index gives it no bytes")
        return Tensor.of(tensor.array, DType.string) if tensor.dtype is DType.string else tensor


class _OldCheckpoint(Checkpoint):
    def __init__(self, prefix: str, shards: Sequence[str]) -> None:
        super().__init__(prefix)
        self._pieces: dict[str, list[Fields]] = {}
        for shard in shards:
            data = read_part_of_file(shard)
            with _blaming(f"the checkpoint {shard}"):
                for value in read_table(data).values():
                    self._add_record(decode_message("SavedTensorSlices", value).fields)

    def _add_record(self, record: Fields) -> None:
        for described in record.get("meta", Message()).fields.get("tensor", ()):
            self._entries[described.fields.get("name", "")] = described.fields
        if "data" in record:
            self._pieces.setdefault(record["data"].fields.get("name", ""), []).append(record["data"].fields)

    def _read_whole(self, key: str, entry: Fields) -> Tensor:
        whole, pieces = Tensor(entry.get("type", DType.invalid), entry.get("shape")), []
        for piece in self._pieces.get(key, ()):
            extents, stored = _extents(piece.get("slice", Message())), piece.get("data", Tensor())
            sizes = [axis.stop - axis.start for axis in _slices(extents, whole.shape)]
            values = Tensor(whole.dtype, Shape(sizes), stored.content, stored.packed, stored.strings)
            pieces.append((extents, values.array))
        return _assemble(whole, pieces)


@contextmanager
def _blaming(subject: str) -> Iterator[None]:
    try:
        yield
    except GraphError as error:
        raise GraphError(f"cannot read {subject}: {error}") from None


def read_part_of_file(path: str, start: int = 0, size: int | None = None) -> bytes:
    try:
        with open(path, "rb") as file:
            length = os.fstat(file.fileno()).st_size
            size = length if size is None else size
            if start < 0 or size < 0 or start + size > length:
                raise GraphError(f"{path} is cut short: it has {length:,} bytes, and {start + size:,} are needed")
            if size > current_limits().file_bytes:
                raise GraphError(past_limit(f"{path} has {length:,} bytes", "file_bytes"))
            file.seek(start)
            return file.read(size)
    except FileNotFoundError:
        raise GraphError(f"{path} is missing") from None
    except OSError as error:
        raise GraphError(f"cannot read {path}: {error.strerror}") from None


def _extents(tensor_slice: Message) -> Extents:
    return [
        (axis.fields.get("start", 0), axis.fields.get("length", -1)) for axis in tensor_slice.fields.get("extent", ())
    ]


def _slices(extents: Extents, shape: Sequence[int]) -> tuple[slice, ...]:
    if len(extents) != len(shape):
        raise GraphError(f"a part of it has rank {len(extents)}, but it has rank {len(shape)}")
    axes = [
        slice(start, size if length == -1 else start + length)
        for (start, length), size in zip(extents, shape, strict=True)
    ]
    if not all(0 <= axis.start <= axis.stop <= size for axis, size in zip(axes, shape, strict=True)):
        raise GraphError(f"a part of it lies outside its shape {list(shape)}")
    return tuple(axes)


def _assemble(whole: Tensor, pieces: Sequence[tuple[Extents, Array]]) -> Tensor:
    if sum(piece.size for _, piece in pieces) < whole.size:
        raise GraphError("some of its partitions are missing")
    check_tensor_bytes(math.prod(filter(None, whole.shape)) - whole.size)  # An empty shape can still be too large.
    array, filled = np.empty(whole.shape, whole.dtype.numpy), np.zeros(whole.shape, bool)
    for extents, piece in pieces:
        place: Any = (*_slices(extents, whole.shape), ...)
        if array[place].shape != piece.shape or array.dtype != piece.dtype:
            raise GraphError("a partition does not fit its place")
        array[place], filled[place] = piece, True
    if not filled.all():
        raise GraphError("some of its partitions are missing")
    return Tensor.of(array, whole.dtype)


def _cut(whole: Tensor, part: str) -> Tensor:
    *sizes, spelt = part.split(" ")
    try:
        shape = tuple(map(int, sizes))
        pairs = [("0", "-1") if axis == "-" else axis.split(",") for axis in spelt.split(":")]
        extents = [(int(start), int(length)) for start, length in pairs]
    except ValueError:
        raise GraphError(f"{part!r:.80} does not describe a part of a tensor") from None
    if shape != whole.shape:
        raise GraphError(f"it has shape {list(whole.shape)}, but the graph needs {list(shape)}")
    return Tensor.of(whole.array[_slices(extents, shape)], whole.dtype)


def _piece_key(name: str, extents: Extents) -> bytes:
    """The index's key for a partition, in an encoding that sorts as its parts do."""
    rank = bytes([1, len(extents) % 256]) if extents else b"\0"
    numbers = b"".join(_ordered_number(number) for extent in extents for number in extent)
    return b"\0" + name.encode().replace(b"\0", b"\0\xff") + b"\0\x01" + rank + numbers


def _ordered_number(number: int) -> bytes:
    """Two's complement in as few bytes as hold it at seven bits each, with one leading bit flipped for each byte."""
    length = max(number, ~number).bit_length() // 7 + 1
    return (number % (1 << 8 * length) ^ ((1 << length) - 1) << 7 * length).to_bytes(length, "big")
