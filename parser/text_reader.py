"""Reads protobuf's text format.

`_Reader.fields` is the whole grammar. Nodes that are laid out as protobuf prints them take a short cut, which
matches their first fields at once and parses each distinct block of attributes only once.
"""

import itertools
import re
import sys
from functools import cache
from typing import Any, NoReturn

import numpy as np

from graphdef.ir.errors import did_you_mean, listed
from graphdef.ir.origin import SourceText
from graphdef.ir.wire import LENGTH
from graphdef.parser.binary_writer import encode_message
from graphdef.parser.guards import deepest_nesting, reading, too_deep
from graphdef.parser.literals import LiteralError, expected, parse_literal, parse_run
from graphdef.parser.schema import Field, MessageType, is_message_type, message_type
from graphdef.parser.text_scanner import CLOSERS, NAME, QUOTES, SPACE, WORD, Scanner
from graphdef.parser.to_ir import LINE, ORIGIN, SOURCE, Fields, build, make_node, map_item

# A separator, and then either a closing bracket, or a name with its colon and its value if that is a simple one.
_STEP = re.compile(
    rb"""%b([,;]%b)?(?:([}>])|(%b)%b(:%b)?(?:([{<])|"([^"\\\n]*+)"(?!%b["'])|(?!-[\s\#])(%b))?)?"""
    % (SPACE, SPACE, NAME, SPACE, SPACE, SPACE, WORD)
)
_SEPARATOR, _CLOSER, _NAME, _COLON, _OPENER, _STRING, _WORD = range(1, 8)
_TYPE_URL = re.compile(rb"\[\s*+([\w./-]*+)\s*+\]")
# Blocks up to this many bytes are parsed once and shared. Longer ones are mostly weights, which never repeat.
_LONGEST_SHARED = 4096


def parse_message(type_name: str, text: str | bytes, source: str = "", origin: SourceText | None = None) -> Any:
    """What `decode_message` gives, from text. Bytes are UTF-8, but comments may hold any.

    Graphs and nodes are tied to `origin`, which is the same text as it was given.
    """
    data = text.encode("utf-8", "surrogatepass") if isinstance(text, str) else text
    if b"\r" in data:
        data = data.replace(b"\r\n", b"\n")
    reader = _TextReader(data, source, origin)
    with reading(reader.source):
        return reader.message(message_type(type_name), b"", 0)


class _Indentation:
    """How protobuf prints a node at some indentation, and the blocks of attributes that were seen there."""

    def __init__(self, field_name: str, depth: int) -> None:
        outer, inner = b"\n" + b"  " * (depth - 1), b"\n" + b"  " * depth
        self.head = _head_pattern(field_name.encode(), outer, inner)
        self.between_inputs = f'"{inner.decode()}input: "'
        self.node_end = outer + b"}"
        self.attr_start = inner + b"attr {"
        self.attr_end = inner + b"}"
        self.tails: dict[bytes | None, Any] = {}
        self.attrs: dict[bytes | None, tuple[str, Any]] = {}


@cache
def _head_pattern(name: bytes, outer: bytes, inner: bytes) -> re.Pattern[bytes]:
    plain = rb"[ !#-\[\]-~]*+"  # ASCII that needs no escape.
    return re.compile(
        rb"""\s*+(%b) \{%bname: "(%b)"%bop: "(%b)"(?:%binput: "(%b(?:"%binput: "%b)*)")?(?:%bdevice: "(%b)")?"""
        % (name, inner, plain, inner, plain, inner, plain, inner, plain, inner, plain)
        + rb"(?=%b\}|%battr \{|%bexperimental_)" % (outer, inner, inner)
    )


class _TextReader(Scanner):
    def __init__(self, data: bytes, source: str, origin: SourceText | None) -> None:
        super().__init__(data, source or "<text>")
        self.graph_source = source
        self.origin = origin
        self.node_origins = zip(itertools.repeat(origin), itertools.count()) if origin else itertools.repeat(None)
        self.deepest = deepest_nesting()
        self.layouts: dict[tuple[str, int], _Indentation] = {}

    def message(self, kind: MessageType, closer: bytes, depth: int) -> Any:
        fields = self.fields(kind, closer, depth, {})
        if kind.name == "TensorProto":
            for name, value in fields.items():
                if layout := kind.by_name[name].layout:
                    with np.errstate(over="ignore"):
                        fields[name] = np.array(value, layout).tobytes()
        elif kind.name == "GraphDef":
            fields[SOURCE], fields[ORIGIN] = self.graph_source, self.origin
        return build(kind, fields)

    def fields(self, kind: MessageType, closer: bytes, depth: int, fields: Fields) -> Fields:
        """Add to `fields` up to the closing bracket, or to the end of the text if `closer` is empty."""
        opening = self.position
        if depth > self.deepest:
            self.fail(too_deep(), opening - 1)
        is_first = not fields
        while True:
            step = _STEP.match(self.data, self.position)
            assert step is not None
            self.position = step.end()
            if is_first and step[_SEPARATOR]:
                self.position = step.start(_SEPARATOR)
                self.unexpected("a field's name")
            is_first = False
            if name := step[_NAME]:
                field = kind.by_token.get(name)
                if field is None:
                    self.unknown_field(kind, step)
                elif field.is_repeated or field.is_map:
                    self.repeated(field, step, depth, fields)
                else:
                    self.single(kind, field, step, depth, fields)
            elif step[_CLOSER] == closer or (not closer and not step[_CLOSER] and not self.peek()):
                return fields
            elif kind.name == "Any" and not step[_CLOSER] and not fields and self.peek() == b"[":
                fields.update(self.expanded_any(depth))
            else:
                self.position -= bool(step[_CLOSER])
                self.no_field(closer, opening)

    def single(self, kind: MessageType, field: Field, step: re.Match[bytes], depth: int, fields: Fields) -> None:
        if field.name in fields:
            self.fail(f"{kind.name} takes only one {field.name!r}.", step.start(_NAME))
        if field.in_oneof and fields and (rivals := kind.oneof.intersection(fields)):
            self.fail(f"{kind.name} takes {min(rivals)!r} or {field.name!r}, but not both.", step.start(_NAME))
        value = self.first_value(field, step, depth)
        if not field.is_absent(value):
            fields[field.name] = value

    def repeated(self, field: Field, step: re.Match[bytes], depth: int, fields: Fields) -> None:
        if field.type_name == "NodeDef" and self.usual_nodes(field, step, depth + 1, fields):
            return
        if (step.lastindex == _COLON or (step.lastindex == _NAME and field.kind == "message")) and self.take(b"["):
            values = self.list_items(field, depth)
        else:
            values = [self.first_value(field, step, depth)]
        if field.layout:
            more, self.position = parse_run(field, self.data, self.position)
            values += more
        if values and field.is_map:
            fields.setdefault(field.name, {}).update(values)
        elif values:
            fields.setdefault(field.name, []).extend(values)

    def list_items(self, field: Field, depth: int) -> list[Any]:
        values: list[Any] = []
        while not self.take(b"]"):
            if values and not self.take(b","):
                self.unexpected("',' or ']'")
            values.append(self.value(field, depth))
        return values

    def first_value(self, field: Field, step: re.Match[bytes], depth: int) -> Any:
        """The value after a field's name, which `step` has matched already if it is simple."""
        found = step.lastindex or 0
        if field.kind == "message":
            if found == _OPENER:
                return self.nested(field, CLOSERS[step[_OPENER]], depth + 1, step.start(_NAME))
        elif not step[_COLON]:
            self.position = step.end(_NAME)
            self.unexpected(f"':' and {expected(field)} after {field.name!r}")
        elif found == _STRING and field.wire_type == LENGTH:
            return self.string_value(field, step[_STRING], step.start(_STRING) - 1)
        elif found == _WORD and field.wire_type != LENGTH:
            return self.literal(field, step[_WORD], step.start(_WORD))
        self.position = step.end(_COLON if step[_COLON] else _NAME)
        return self.value(field, depth)

    def value(self, field: Field, depth: int) -> Any:
        token, start = self.peek(), self.position
        if field.kind == "message":
            if token in CLOSERS:
                self.position += 1
                return self.nested(field, CLOSERS[token], depth + 1, start)
        elif field.wire_type == LENGTH:
            if token in QUOTES:
                return self.string_value(field, self.strings(), start)
        elif word := self.word():
            return self.literal(field, word, start)
        self.unexpected(f"{expected(field)} for {field.name!r}")

    def nested(self, field: Field, closer: bytes, depth: int, start: int) -> Any:
        kind = field.message
        if field.is_map:
            return map_item(kind, self.fields(kind, closer, depth, {}))
        if kind.name == "NodeDef":
            line = self.line_at(start)
            return build(kind, self.fields(kind, closer, depth, {}) | {LINE: line, ORIGIN: next(self.node_origins)})
        return self.message(kind, closer, depth)

    def literal(self, field: Field, word: bytes, start: int) -> Any:
        try:
            return parse_literal(field, word)
        except LiteralError as error:
            self.fail(str(error), start)

    def string_value(self, field: Field, value: bytes, start: int) -> str | bytes:
        try:
            return value if field.kind == "bytes" else value.decode("utf-8", field.utf8_errors)
        except UnicodeDecodeError:
            self.fail(f"{field.name!r} must be UTF-8, and this string is not.", start)

    def expanded_any(self, depth: int) -> Fields:
        """`[type.googleapis.com/tensorflow.AssetFileDef] { ... }`. Of a type that we lack, only the URL is kept."""
        match = _TYPE_URL.match(self.data, self.position)
        if match is None or b"/" not in match[1]:
            self.fail("expected a type's URL, such as [type.googleapis.com/tensorflow.AssetFileDef].")
        url, self.position = match[1].decode(), match.end()
        self.take(b":")
        if (opener := self.peek()) not in CLOSERS:
            self.unexpected("'{'")
        name = url.rpartition("/")[2].removeprefix("tensorflow.").removeprefix("google.protobuf.")
        if not is_message_type(name):
            self.skip_value()
            return {"type_url": url}
        self.position += 1
        value = encode_message(name, self.message(message_type(name), CLOSERS[opener], depth + 1))
        return {"type_url": url, "value": value} if value else {"type_url": url}

    def unknown_field(self, kind: MessageType, step: re.Match[bytes]) -> None:
        name = step[_NAME].decode()
        if name not in kind.reserved:
            hint = did_you_mean(name.lower(), kind.by_name)
            if not hint and step.start() == 0:
                hint = f" This text is of some other kind, not a {kind.name}."
            hint = hint or f" It has {listed(list(kind.by_name)) or 'none'}."
            self.fail(f"{kind.name} has no field {name[:60]!r}.{hint}", step.start(_NAME))
        self.position = step.end(_NAME)
        self.take(b":")
        self.skip_value()

    def no_field(self, closer: bytes, opening: int) -> NoReturn:
        if not closer:
            self.unexpected("a field's name")
        hint = "" if self.peek() else f" The message around line {self.line_at(opening)} is still open."
        self.unexpected(f"a field's name or {closer.decode()!r}", hint)

    def usual_nodes(self, field: Field, step: re.Match[bytes], depth: int, fields: Fields) -> bool:
        """Read nodes for as long as they are laid out as protobuf prints them. False if the first is not."""
        layout = self.layouts.get((field.name, depth))
        if layout is None:
            layout = self.layouts[field.name, depth] = _Indentation(field.name, depth)
        head = layout.head.match(self.data, step.start(_NAME))
        if head is None or depth > self.deepest:
            return False
        nodes = fields.setdefault(field.name, [])
        while head:
            nodes.append(self.usual_node(field.message, head, layout, depth))
            head = layout.head.match(self.data, self.position)
        return True

    def usual_node(self, kind: MessageType, head: re.Match[bytes], layout: _Indentation, depth: int) -> Any:
        line, origin = self.line_at(head.start(1)), next(self.node_origins)
        _, raw_name, raw_op, raw_inputs, raw_device = head.groups()
        name, op = raw_name.decode(), sys.intern(raw_op.decode())
        inputs = [] if raw_inputs is None else raw_inputs.decode().split(layout.between_inputs)
        device = sys.intern(raw_device.decode()) if raw_device else ""
        block, stop = self.block(head.end(), layout.node_end)
        if tail := layout.tails.get(block):
            self.position = stop
            return make_node(name, op, inputs, device, tail, line, origin)
        self.position = head.end()
        attrs = self.usual_attrs(kind.by_name["attr"], layout, depth + 1)
        has_only_attrs = self.position + len(layout.node_end) == stop
        known = {"name": name, "op": op, "input": inputs, "device": device, "attr": attrs, LINE: line, ORIGIN: origin}
        node = build(kind, self.fields(kind, b"}", depth, {key: value for key, value in known.items() if value}))
        if has_only_attrs:
            layout.tails[block] = (node.attrs, None)
        return node

    def usual_attrs(self, field: Field, layout: _Indentation, depth: int) -> dict[str, Any]:
        items = []
        while self.data.startswith(layout.attr_start, self.position):
            start = self.position + len(layout.attr_start)
            block, stop = self.block(start, layout.attr_end)
            if item := layout.attrs.get(block):
                self.position = stop
            else:
                self.position = start
                item = self.nested(field, b"}", depth, start)
                if self.position == stop:
                    layout.attrs[block] = item
            items.append(item)
        return dict(items)

    def block(self, start: int, ending: bytes) -> tuple[bytes | None, int]:
        """The text up to `ending`, if that is near, and where it stops. Only parsing shows that it is one block."""
        found = self.data.find(ending, start, start + _LONGEST_SHARED)
        return (None, -1) if found < 0 else (self.data[start:found], found + len(ending))
