"""Writing a checkpoint: one shard of values, and its index."""

from collections.abc import Iterator, Mapping
from typing import BinaryIO

from graphdef.ir.dtypes import DType
from graphdef.ir.shape import Shape
from graphdef.ir.tensor import Tensor
from graphdef.ir.wire import encode_varint
from graphdef.parser.binary_writer import encode_message
from graphdef.parser.models.crc32c import masked_crc32c
from graphdef.parser.models.sstable import table_chunks

_HEADER = {"num_shards": 1, "version": {"producer": 1}}


def write_checkpoint(tensors: Mapping[str, Tensor], shard: BinaryIO, index: BinaryIO) -> None:
    entries = {b"": encode_message("BundleHeaderProto", _HEADER)}
    for key, tensor in tensors.items():
        data, checksum = _stored(tensor)
        entry = {"dtype": tensor.dtype, "shape": Shape(tensor.shape), "offset": shard.tell(), "size": len(data)}
        entries[key.encode()] = encode_message("BundleEntryProto", {**entry, "crc32c": checksum})
        shard.write(data)
    index.writelines(table_chunks(entries))


def _stored(tensor: Tensor) -> tuple[bytes, int]:
    """The bytes of a tensor in a shard, and their checksum."""
    if tensor.dtype is not DType.string:
        data = tensor.content or tensor.array.tobytes()
        return data, masked_crc32c(data)
    # The lengths, a checksum of those, then the strings. Both checksums cover the lengths as 32-bit numbers.
    lengths = b"".join(length.to_bytes(4, "little") for length in _lengths(tensor))
    rest = masked_crc32c(lengths).to_bytes(4, "little") + b"".join(tensor.array.flat)
    return b"".join(map(encode_varint, _lengths(tensor))) + rest, masked_crc32c(lengths + rest)


def _lengths(strings: Tensor) -> Iterator[int]:
    return map(len, strings.array.flat)
