"""The sorted table format (LevelDB's) that holds a checkpoint's index."""

from collections.abc import Iterable, Iterator, Mapping

from graphdef.ir.errors import GraphError
from graphdef.ir.wire import encode_varint, read_varints
from graphdef.parser.models import snappy
from graphdef.parser.models.crc32c import masked_crc32c

_MAGIC = (0xDB4775248B80FB57).to_bytes(8, "little")
_FOOTER_BYTES = 48
_TRAILER_BYTES = 5
_SNAPPY = 1
_ENTRIES_PER_BLOCK = 256
_LONGEST_KEY = 4096  # Keys share prefixes, so without a bound a small file could spell very many long ones.


def read_table(data: bytes) -> dict[bytes, bytes]:
    if len(data) < _FOOTER_BYTES or not data.endswith(_MAGIC):
        raise GraphError("it is cut short, or is not a checkpoint")
    (_, _, index_start, index_size), _ = read_varints(data, len(data) - _FOOTER_BYTES, 4)
    entries: dict[bytes, bytes] = {}
    end_of_previous = 0
    for _, handle in _block_entries(data, index_start, index_size):
        (start, size), _ = read_varints(handle, 0, 2)
        if start < end_of_previous:
            raise GraphError("its blocks overlap")
        entries.update(_block_entries(data, start, size))
        end_of_previous = start + size
    return entries


def _block_entries(data: bytes, start: int, size: int) -> Iterator[tuple[bytes, bytes]]:
    if size < 4 or start + size + _TRAILER_BYTES > len(data):
        raise GraphError("a block lies outside the file")
    block = data[start : start + size + 1]
    if masked_crc32c(block) != int.from_bytes(data[start + size + 1 : start + size + _TRAILER_BYTES], "little"):
        raise GraphError("a block fails its checksum")
    block, compression = block[:size], block[size]
    if compression == _SNAPPY:
        (plain_size,), position = read_varints(block, 0, 1)
        block = snappy.decompress(block, position, plain_size)
    elif compression:
        raise GraphError(f"it is compressed in a way that is not known ({compression})")
    restarts = int.from_bytes(block[-4:], "little")
    position, end, key = 0, len(block) - 4 * (restarts + 1), b""
    while position < end:
        (shared, fresh, value_size), position = read_varints(block, position, 3)
        if shared > len(key) or shared + fresh > _LONGEST_KEY or position + fresh + value_size > end:
            raise GraphError("an entry is damaged")
        key = key[:shared] + block[position : position + fresh]
        position += fresh + value_size
        yield key, block[position - value_size : position]


def table_chunks(entries: Mapping[bytes, bytes]) -> list[bytes]:
    """The inverse of `read_table`, in pieces."""
    chunks: list[bytes] = []
    position = 0

    def add_block(pairs: Iterable[tuple[bytes, bytes]]) -> bytes:
        nonlocal position
        block = _block(pairs)
        handle = encode_varint(position) + encode_varint(len(block))
        chunks.append(block + b"\0" + masked_crc32c(block + b"\0").to_bytes(4, "little"))
        position += len(chunks[-1])
        return handle

    ordered = sorted(entries.items())
    groups = (ordered[start : start + _ENTRIES_PER_BLOCK] for start in range(0, len(ordered), _ENTRIES_PER_BLOCK))
    index = [(group[-1][0], add_block(group)) for group in groups]
    handles = add_block([]) + add_block(index)
    return [*chunks, handles.ljust(_FOOTER_BYTES - len(_MAGIC), b"\0") + _MAGIC]


def _block(pairs: Iterable[tuple[bytes, bytes]]) -> bytes:
    """No key shares a prefix with the one before, so a search may start at each. The block ends with those offsets."""
    entries, starts = bytearray(), []
    for key, value in pairs:
        starts.append(len(entries))
        entries += b"\0" + encode_varint(len(key)) + encode_varint(len(value)) + key + value
    starts = starts or [0]
    return bytes(entries) + b"".join(number.to_bytes(4, "little") for number in [*starts, len(starts)])
