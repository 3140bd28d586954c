"""Tells from a file's content whether it is text, and which of TensorFlow's messages it holds."""

import itertools
import json
import re
from typing import Literal, TypeAlias

from graphdef.ir.wire import LENGTH, VARINT, ByteSource, WireError, scan
from graphdef.parser.schema import message_type
from graphdef.parser.text_scanner import NAME, SPACE

Kind: TypeAlias = Literal["graph", "meta_graph", "saved_model"]

TYPE_NAMES: dict[Kind, str] = {"graph": "GraphDef", "meta_graph": "MetaGraphDef", "saved_model": "SavedModel"}
HEAD_BYTES = 4096

_CONTROL = re.compile(r"[\x00-\x08\x0e-\x1f]")
_FIRST_FIELD = re.compile(rb"%b(%b)%b[:{<\[]" % (SPACE, NAME, SPACE))
_OP_NAME = re.compile(rb"[A-Za-z_][\w>.-]*+")
_RELEASE = re.compile(rb"\d+\.\d+[ -~]*+")
# The fields that tell the kinds apart come early in their messages.
_FIELDS_SEARCHED = 8


def text_encoding(data: ByteSource) -> str:
    """UTF-8, or the UTF-16 or UTF-32 that a byte-order mark or the zeros of an ASCII character show."""
    return json.detect_encoding(data[:4])


def is_text(data: ByteSource) -> bool:
    """A binary graph starts with a newline too, but its tags and lengths are control characters."""
    encoding = text_encoding(data)
    head = data[:HEAD_BYTES].decode(encoding, "replace")
    has_zeros = encoding.endswith(("-le", "-be"))
    if not has_zeros and not _CONTROL.search(head):
        return True
    return _kind_with_field(first_field(head.encode())) is not None and not _is_whole_message(data)


def _is_whole_message(data: ByteSource) -> bool:
    try:
        for _ in scan(data, 0, len(data)):
            pass
    except WireError:
        return False
    return True


def first_field(text: bytes) -> str | None:
    match = _FIRST_FIELD.match(text)
    return match[1].decode() if match else None


def _kind_with_field(name: str | None) -> Kind | None:
    return next((kind for kind, type_name in TYPE_NAMES.items() if name in message_type(type_name).by_name), None)


def text_kind(text: bytes) -> Kind:
    return _kind_with_field(first_field(text)) or "graph"


def binary_kind(data: ByteSource) -> Kind:
    """The three messages number their fields alike, so this looks for where the nodes are."""
    # The second test is for a SavedModel that is cut short.
    if first_tags(data)[:2] == [1 << 3 | VARINT, 2 << 3 | LENGTH] or data[:3] == b"\x08\x01\x12":
        return "graph" if is_onnx(data) else "saved_model"
    if _holds(data, (2, 1, 2), _OP_NAME) or _holds(data, (1, 5), _RELEASE):  # graph_def.node.op; tensorflow_version
        return "meta_graph"
    return "saved_model" if _holds(data, (2, 2, 1, 2), _OP_NAME) else "graph"  # meta_graphs.graph_def.node.op


def is_onnx(data: ByteSource) -> bool:
    """It starts as a SavedModel does, but goes on with a graph or an opset, which are its fields 7 and 8."""
    tags = first_tags(data)
    return tags[:1] == [1 << 3 | VARINT] and (7 << 3 | LENGTH in tags or 8 << 3 | LENGTH in tags)


def first_tags(data: ByteSource) -> list[int]:
    return [tag for tag, _, _ in _first_fields(data, 0, len(data))]


def _first_fields(data: ByteSource, start: int, stop: int) -> list[tuple[int, int, int]]:
    found = []
    try:
        for field in itertools.islice(scan(data, start, stop), _FIELDS_SEARCHED):
            found.append(field)
    except WireError:
        pass  # The reader will say what is wrong.
    return found


def _holds(data: ByteSource, path: tuple[int, ...], pattern: re.Pattern[bytes]) -> bool:
    """Whether the first field along this path of field numbers is a string that matches."""
    start, stop = 0, len(data)
    for number in path:
        spans = [field[1:] for field in _first_fields(data, start, stop) if field[0] == number << 3 | LENGTH]
        if not spans:
            return False
        start, stop = spans[0]
    return pattern.fullmatch(data[start : min(stop, start + HEAD_BYTES)]) is not None
