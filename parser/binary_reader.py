"""Reads protobuf's binary format."""

import sys
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, TypeAlias

from graphdef.ir.errors import ParseError
from graphdef.ir.node import plain_node
from graphdef.ir.wire import LENGTH, WIDTHS, ByteSource, WireError, read_field, scan
from graphdef.parser.file_bytes import WINDOW, FileBytes
from graphdef.parser.guards import deepest_nesting, reading, too_deep
from graphdef.parser.numbers import decode_number, decode_packed
from graphdef.parser.schema import Field, MessageType, message_type
from graphdef.parser.stencils import Stencil, stencil_of
from graphdef.parser.to_ir import SOURCE, UNKNOWN, UNKNOWN_IN_ENTRIES, Fields, build, make_node, map_item, node_tail

Span: TypeAlias = tuple[int, int]
# Single messages and repeated numbers may come in parts, so they are decoded once all are known.
Postponed: TypeAlias = dict[Field, list[Span]]

_NAME, _OP, _INPUT, _DEVICE = (number << 3 | LENGTH for number in (1, 2, 3, 4))
_NODE_HEAD = frozenset({_NAME, _OP, _INPUT, _DEVICE})
# Attributes up to this many bytes are decoded once and shared. Longer ones are mostly weights, which never repeat.
_LONGEST_SHARED = 1024
_STENCILS_OF_A_LENGTH = 4


def decode_message(type_name: str, data: ByteSource | bytearray | memoryview, source: str = "") -> Any:
    """A message of the type with this short name, such as "BundleEntryProto". `source` names it in errors.

    The result is an IR object where there is a class for the type, and otherwise a Message, whose fields go by
    their protobuf names and are absent when unset.
    """
    buffer = bytes(data) if isinstance(data, bytearray | memoryview) else data
    try:
        with reading(source or "<bytes>"):
            return _BinaryReader(buffer, source).message(message_type(type_name), [(0, len(buffer))], 0)
    except WireError as error:
        problem = f"cannot be read as a binary {type_name}: at byte {error.offset:,} of {len(buffer):,}, {error}"
        raise ParseError(f"{source or '<bytes>'}: {problem}") from None


def _entry(kind: MessageType, fields: Fields) -> tuple[Any, Any, bytes]:
    return *map_item(kind, fields), fields.get(UNKNOWN, b"")


class _BinaryReader:
    def __init__(self, data: ByteSource, source: str) -> None:
        self.data = data
        self.source = source
        self.deepest = deepest_nesting()
        self.shared_tails: defaultdict[int, dict[bytes, Any]] = defaultdict(dict)
        self.stencils: dict[tuple[int, int], list[Stencil]] = {}
        self.shared_attrs: dict[tuple[int, bytes], tuple[Any, Any, bytes]] = {}

    def message(self, kind: MessageType, spans: Sequence[Span], depth: int) -> Any:
        fields = self.fields(kind, spans, depth)
        if kind.name == "GraphDef":
            fields[SOURCE] = self.source
        return build(kind, fields)

    def fields(self, kind: MessageType, spans: Sequence[Span], depth: int) -> Fields:
        """The fields of a message. One that occurs several times has several spans, which merge."""
        if depth > self.deepest:
            raise WireError(too_deep(), spans[0][0])
        data, by_tag = self.data, kind.by_tag
        is_on_disk = type(data) is FileBytes
        if is_on_disk and len(spans) == 1 and spans[0][1] - spans[0][0] <= WINDOW:
            with self.in_memory(*spans[0]) as window:
                return self.fields(kind, [(0, len(window))], depth)
        fields: Fields = {}
        postponed: Postponed = {}
        unknown = bytearray()
        for position, end in spans:
            while position < end:
                # Most fields have a byte of tag and a byte of length, and need no call.
                tag, start = data[position], position + 2
                field = by_tag.get(tag) if tag < 0x80 and start <= end else None
                if field and tag & 7 == LENGTH and (size := data[position + 1]) < 0x80 and start + size <= end:
                    stop = start + size
                else:
                    tag, start, stop = read_field(data, position, end)
                    field = by_tag.get(tag)
                if field is None:
                    unknown += data[position:stop]
                elif field.is_map:
                    key, value, beside = self.map_entry(field.message, start, stop, depth + 1)
                    fields.setdefault(field.name, {})[key] = value
                    if beside:
                        fields.setdefault(UNKNOWN_IN_ENTRIES, {})[field.name, key] = beside
                elif not field.is_repeated:
                    if field.in_oneof and (fields or postponed):
                        self.drop_rivals(kind, field, fields, postponed, depth + 1)
                    self.single(field, start, stop, fields, postponed)
                elif field.wire_type == LENGTH:
                    items = fields.setdefault(field.name, [])
                    if (is_on_disk or field.type_name == "NodeDef") and stop - position <= WINDOW:
                        stop = self.small_items(field, position, end, depth + 1, items)
                    else:
                        items.append(self.item(field, start, stop, depth + 1))
                elif start < stop:
                    postponed.setdefault(field, []).append((start, stop))
                position = stop
        for field, parts in postponed.items():
            if field.is_repeated:
                fields[field.name] = self.numbers(field, parts)
            else:
                fields[field.name] = self.message(field.message, parts, depth + 1)
        if unknown:
            fields[UNKNOWN] = bytes(unknown)
        return fields

    @contextmanager
    def in_memory(self, start: int, stop: int) -> Iterator[bytes]:
        """Within the block, the data is this part of the file, since plain bytes are much quicker to index."""
        whole = self.data
        self.data = whole[start:stop]
        try:
            yield self.data
        except WireError as error:
            raise WireError(str(error), start + error.offset) from None
        finally:
            self.data = whole

    def small_items(self, field: Field, first: int, end: int, depth: int, items: list[Any]) -> int:
        """Add the items of a field that follow one another within one window of a file. Gives where they stop."""
        position, wanted = 0, field.number << 3 | LENGTH
        with self.in_memory(first, min(end, first + WINDOW)) as window:
            while position + 1 < len(window):
                if field.type_name == "NodeDef":
                    position = self.usual_nodes(field, position, depth, items)
                    if position + 1 >= len(window):
                        break
                tag, size, start = window[position], window[position + 1], position + 2
                stop = start + size
                if (tag | size) >= 0x80 or stop > len(window):
                    try:
                        tag, start, stop = read_field(window, position, len(window))
                    except WireError:
                        break  # It ends past the window, or the caller will say what is wrong.
                if tag != wanted:
                    break
                items.append(self.item(field, start, stop, depth))
                position = stop
        return first + position

    def drop_rivals(self, kind: MessageType, field: Field, fields: Fields, postponed: Postponed, depth: int) -> None:
        """The last member of a oneof wins, though the others must still be well formed."""
        for name in kind.oneof - {field.name}:
            fields.pop(name, None)
            rival = kind.by_name[name]
            if rival in postponed:
                self.fields(rival.message, postponed.pop(rival), depth)

    def single(self, field: Field, start: int, stop: int, fields: Fields, postponed: Postponed) -> None:
        if field.kind == "message":
            postponed.setdefault(field, []).append((start, stop))
            return
        fields[field.name] = value = self.scalar(field, start, stop)
        if field.is_absent(value):
            del fields[field.name]

    def scalar(self, field: Field, start: int, stop: int) -> Any:
        if field.wire_type != LENGTH:
            return decode_number(field, self.data, start, stop)
        if field.kind == "bytes":
            return self.data[start:stop]
        try:
            return self.data[start:stop].decode("utf-8", field.utf8_errors)
        except UnicodeDecodeError:
            raise WireError(f"the field {field.name!r} is not UTF-8", start) from None

    def item(self, field: Field, start: int, stop: int, depth: int) -> Any:
        if field.kind != "message":
            return self.scalar(field, start, stop)
        return self.message(field.message, [(start, stop)], depth)

    def numbers(self, field: Field, parts: list[Span]) -> Any:
        for start, stop in parts:
            width = WIDTHS.get(field.wire_type)
            if (stop - start) % width if width else self.data[stop - 1] >= 0x80:
                raise WireError(f"the last number of the field {field.name!r} is cut short", start)
        try:
            return decode_packed(field, b"".join([self.data[start:stop] for start, stop in parts]))
        except WireError as error:
            raise WireError(f"in the field {field.name!r}, {error}", parts[0][0]) from None

    def map_entry(self, kind: MessageType, start: int, stop: int, depth: int) -> tuple[Any, Any, bytes]:
        """The key, the value, and the unknown fields beside them."""
        if stop - start > _LONGEST_SHARED or kind.fields[1].type_name != "AttrValue":
            return _entry(kind, self.fields(kind, [(start, stop)], depth))
        key = (depth, self.data[start:stop])
        item = self.shared_attrs.get(key)
        if item is None:
            item = self.shared_attrs[key] = _entry(kind, self.fields(kind, [(start, stop)], depth))
        return item

    def usual_nodes(self, field: Field, position: int, depth: int, nodes: list[Any]) -> int:
        """A short cut for nodes that have their name, op, inputs and device first, as every writer puts them.

        It gives where they stop. Whatever is unusual or wrong there is left to the caller.
        """
        data: Any = self.data
        wanted, last, tails, intern = field.number << 3 | LENGTH, len(data), self.shared_tails[depth], sys.intern
        with suppress(IndexError, UnicodeDecodeError):
            while data[position] == wanted:
                size, at = data[position + 1], position + 2
                if size >= 0x80:
                    size, at = size - 0x80 + (data[at] << 7), at + 1
                end = at + size
                if size > _LONGEST_SHARED or end > last:
                    break
                name = op = device = ""
                inputs: tuple[str, ...] = ()
                is_plain = True
                while at < end and (tag := data[at]) in _NODE_HEAD:
                    size, start = data[at + 1], at + 2
                    if size >= 0x80:
                        size, start = size - 0x80 + (data[start] << 7), start + 1
                    at = start + size
                    text = data[start:at].decode()
                    if tag == _INPUT:
                        inputs += (text,)
                        if "^" in text or ":0" in text:
                            is_plain = False
                    elif tag == _NAME:
                        name = text
                    elif tag == _OP:
                        op = intern(text)
                    else:
                        device = intern(text)
                tail = at <= end and (tails.get(data[at:end]) or self.new_tail(field.message, at, end, depth))
                if not tail:
                    break
                if is_plain:
                    nodes.append(plain_node(name, op, inputs, device, tail[0], tail[1]))
                else:
                    nodes.append(make_node(name, op, inputs, device, tail))
                position = end
        return position

    def new_tail(self, kind: MessageType, start: int, stop: int, depth: int) -> Any:
        """What follows a node's name, op, inputs and device, or None if there are more of those."""
        encoded = self.data[start:stop]
        stencils = self.stencils.setdefault((depth, stop - start), [])
        for stencil in stencils:
            if tail := stencil.filled(encoded):
                break
        else:
            fields = self.fields(kind, [(start, stop)], depth)
            if any(tag in _NODE_HEAD for tag, _, _ in scan(self.data, start, stop)):
                return None
            tail = node_tail(fields)
            if new := stencil_of(encoded, *tail):
                stencils[:] = [new, *stencils[: _STENCILS_OF_A_LENGTH - 1]]
        self.shared_tails[depth][encoded] = tail
        return tail
