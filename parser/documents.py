"""From the content of a file, whatever its name, to the message that it holds."""

import codecs
import io
import zlib
from typing import IO, Any

from attrs import frozen

from graphdef.ir.errors import GraphError, ParseError
from graphdef.ir.graph import Graph
from graphdef.ir.limits import current_limits, past_limit
from graphdef.ir.origin import SourceText
from graphdef.ir.wire import ByteSource
from graphdef.parser.binary_reader import decode_message
from graphdef.parser.detection import TYPE_NAMES, Kind, binary_kind, first_tags, is_text, text_encoding, text_kind
from graphdef.parser.foreign import describe_foreign
from graphdef.parser.schema import message_type
from graphdef.parser.text_reader import parse_message

_GZIP_MAGIC = b"\x1f\x8b"
_NODE_TAG = 0x0A
_BLOCK = 1 << 20


@frozen
class Document:
    """What a file holds. `message` is a Graph if `kind` is "graph", and otherwise a Message."""

    kind: Kind
    is_text: bool
    message: Any


def parse_document(data: str | ByteSource, source: str = "") -> Document:
    """`source` names the file, where there is one."""
    label = source or ("<text>" if isinstance(data, str) else "<bytes>")
    check_size(len(data), label)
    if isinstance(data, str):
        content: ByteSource = _with_newlines(data.removeprefix("\ufeff").encode("utf-8", "surrogatepass"))
        origin: SourceText | None = SourceText(data)
    else:
        content = _gunzipped(data, label)
        origin = None
        if is_text(content):
            typed = content[:]
            content, origin = _as_utf8(typed, label), SourceText(typed)
    try:
        return _parse_text(content[:], source, origin) if origin else _parse_binary(content, source, label)
    except ParseError as error:
        if origin and not isinstance(data, str) and (document := _binary_after_all(content, source)):
            return document
        if foreign := describe_foreign(content, source):
            raise ParseError(f"{label}: {foreign}", error.line, error.column) from None
        raise


def sniff_kind(data: ByteSource) -> Kind:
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


def _gunzipped(data: ByteSource, label: str) -> ByteSource:
    if data[:2] != _GZIP_MAGIC:
        return data
    import gzip

    try:
        with gzip.GzipFile(fileobj=io.BytesIO(data[:])) as stream:
            return read_bounded(stream, f"{label}, after gunzip")
    except (OSError, EOFError, zlib.error) as error:
        raise ParseError(f"{label}: the gzip data is damaged: {error}") from None


def _as_utf8(data: ByteSource, label: str) -> bytes:
    encoding = text_encoding(data)
    try:
        # UTF-8 is left undecoded, since a comment may be in any encoding.
        text = data[:].removeprefix(codecs.BOM_UTF8) if "8" in encoding else data[:].decode(encoding).encode()
    except UnicodeDecodeError as error:
        raise ParseError(f"{label}: it starts as {encoding} text, but byte {error.start:,} is not") from None
    return _with_newlines(text)


def _with_newlines(text: bytes) -> bytes:
    """Where lines end in a bare carriage return, a comment would run to the end of the file."""
    return text if b"\n" in text else text.replace(b"\r", b"\n")


def _parse_text(text: bytes, source: str, origin: SourceText) -> Document:
    kind = text_kind(text)
    return Document(kind, True, parse_message(TYPE_NAMES[kind], text, source, origin))


def _parse_binary(data: ByteSource, source: str, label: str) -> Document:
    kind = binary_kind(data)
    message = decode_message(TYPE_NAMES[kind], data, source)
    if kind == "graph" and _is_another_message(data, message):
        raise ParseError(f"{label}: this is a binary protobuf message, but not a GraphDef, MetaGraph or SavedModel")
    return Document(kind, False, message)


def _is_another_message(data: ByteSource, graph: Graph) -> bool:
    """Nearly any message decodes as a GraphDef, but with no ops, and with fields that are not of the right types."""
    if graph.library.function_list or any(node.op for node in graph.node_list):
        return False
    kind, tags = message_type("GraphDef"), set(first_tags(data))
    if tags and tags.isdisjoint(kind.by_tag):
        return True
    unknown = [(kind, graph.extras), *((message_type("NodeDef"), node.extras) for node in graph.node_list[:1])]
    return any(
        tag >> 3 <= len(owner.fields) for owner, extras in unknown if extras for tag in first_tags(extras.unknown)
    )


def _binary_after_all(data: ByteSource, source: str) -> Document | None:
    """A binary graph has no control characters if its nodes have no ops, and lengths that look like letters."""
    if first_tags(data)[:1] != [_NODE_TAG]:
        return None
    try:
        graph = decode_message("GraphDef", data, source)
    except ParseError:
        return None
    is_plain = not graph.extras and not any(node.extras for node in graph.node_list)
    return Document("graph", False, graph) if is_plain else None
