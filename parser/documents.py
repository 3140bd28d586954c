"""From the content of a file, whatever its name, to the message that it holds."""

import io
import zlib
from typing import IO, Any

from attrs import frozen

from graphdef.ir.errors import GraphError, ParseError
from graphdef.ir.graph import Graph
from graphdef.ir.limits import current_limits, past_limit
from graphdef.parser.binary_reader import decode_message
from graphdef.parser.detection import TYPE_NAMES, Kind, binary_kind, is_text, text_encoding, text_kind
from graphdef.parser.foreign import describe_foreign, is_onnx
from graphdef.parser.text_reader import parse_message
from graphdef.parser.wire import Buffer

_GZIP_MAGIC = b"\x1f\x8b"
_BLOCK = 1 << 20


@frozen
class Document:
    """What a file holds. `message` is a Graph if `kind` is "graph", and otherwise a Message."""

    kind: Kind
    is_text: bool
    message: Any


def parse_document(data: str | Buffer, source: str = "") -> Document:
    """`source` names the file, where there is one."""
    label = source or ("<text>" if isinstance(data, str) else "<bytes>")
    check_size(len(data), label)
    if isinstance(data, str):
        content: Buffer = data.removeprefix("\ufeff").encode("utf-8", "surrogatepass")
        as_text = True
    else:
        content = _gunzipped(data, label)
        as_text = is_text(content)
        content = _as_utf8(content, label) if as_text else content
    try:
        return _parse_text(bytes(content), source) if as_text else _parse_binary(content, source, label)
    except ParseError as error:
        if as_text and not isinstance(data, str) and (document := _binary_after_all(content, source)):
            return document
        if foreign := describe_foreign(content, source):
            raise ParseError(f"{label}: {foreign}", error.line, error.column) from None
        raise


def sniff_kind(data: Buffer) -> Kind:
    """The kind that `parse_document` would take the data for, without parsing it."""
    content = _gunzipped(data, "")
    return text_kind(_as_utf8(content, "")) if is_text(content) else binary_kind(content)


def check_size(size: int, label: str) -> None:
    if size > current_limits().file_bytes:
        raise GraphError(past_limit(f"{label}: it holds {size:,} bytes or more", "file_bytes"))


def read_bounded(stream: IO[bytes] | io.BufferedIOBase, label: str) -> bytes:
    """All of a stream whose size is not known beforehand."""
    content = io.BytesIO()
    while block := stream.read(_BLOCK):
        content.write(block)
        check_size(content.tell(), label)
    return content.getvalue()


def _gunzipped(data: Buffer, label: str) -> Buffer:
    if data[:2] != _GZIP_MAGIC:
        return data
    import gzip

    try:
        with gzip.GzipFile(fileobj=io.BytesIO(data)) as stream:
            return read_bounded(stream, f"{label}, after gunzip")
    except (OSError, EOFError, zlib.error) as error:
        raise ParseError(f"{label}: the gzip data is damaged: {error}") from None


def _as_utf8(data: Buffer, label: str) -> bytes:
    encoding = text_encoding(data)
    if encoding.startswith("utf-8"):
        return data[:].removeprefix("\ufeff".encode())
    try:
        return data[:].decode(encoding).encode()
    except UnicodeDecodeError as error:
        raise ParseError(f"{label}: it starts as {encoding} text, but byte {error.start:,} is not") from None


def _parse_text(text: bytes, source: str) -> Document:
    kind = text_kind(text)
    return Document(kind, True, parse_message(TYPE_NAMES[kind], text, source))


def _parse_binary(data: Buffer, source: str, label: str) -> Document:
    kind = binary_kind(data)
    if is_onnx(data):
        raise ParseError(f"{label}: this is not a TensorFlow graph")
    message = decode_message(TYPE_NAMES[kind], data, source)
    if kind == "graph" and _is_another_message(message):
        raise ParseError(f"{label}: this is a binary protobuf message, but not a GraphDef, MetaGraph or SavedModel")
    return Document(kind, False, message)


def _is_another_message(graph: Graph) -> bool:
    """Nearly any message decodes as a GraphDef, with unknown fields in the place of nodes, ops and functions."""
    if graph.library.function_list or any(node.op for node in graph.node_list):
        return False
    holders = (graph, *graph.node_list[:1])
    has_no_names = not any(node.name for node in graph.node_list)
    return has_no_names and graph.versions is None and any(held.extras and held.extras.unknown for held in holders)


def _binary_after_all(data: Buffer, source: str) -> Document | None:
    """A binary graph has no control characters if its nodes have only names, of just the right lengths."""
    try:
        graph = decode_message("GraphDef", data, source)
    except ParseError:
        return None
    is_plain = graph.node_list and not graph.extras and all(node.name and not node.extras for node in graph.node_list)
    return Document("graph", False, graph) if is_plain else None
