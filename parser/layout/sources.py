"""The text that a graph came from, opened again for writing."""

import codecs
import sys
from collections.abc import Iterator
from functools import cached_property

from graphdef.ir.graph import Graph
from graphdef.ir.limits import limits
from graphdef.ir.node import Node
from graphdef.ir.origin import SourceText
from graphdef.parser.detection import text_encoding, text_kind
from graphdef.parser.layout.syntax import Brackets, Entry, comments_in, top_block
from graphdef.parser.text_reader import parse_message

_HOLDERS_OF_NODES = frozenset({"meta_graphs", "graph_def", "library", "function"})
_NODES = frozenset({"node", "node_def"})


class OpenText:
    """`data` is the text in UTF-8, with no byte-order mark and with a final newline. `restored` undoes all that."""

    def __init__(self, text: SourceText) -> None:
        self.text, content = text, text.content
        self.encoding = "utf-8" if isinstance(content, str) else _exact_encoding(content)
        # Either way, a comment that is not Unicode comes back as it was given.
        self.errors = "surrogatepass" if isinstance(content, str) else "surrogateescape"
        if isinstance(content, bytes) and self.encoding != "utf-8":
            content = content.decode(self.encoding)
        data = content.encode("utf-8", "surrogatepass") if isinstance(content, str) else content
        self._mark = codecs.BOM_UTF8 if data.startswith(codecs.BOM_UTF8) else b""
        data = data.removeprefix(self._mark)
        self._has_bare_returns = b"\r" in data and b"\n" not in data
        if self._has_bare_returns:
            data = data.replace(b"\r", b"\n")
        self.newline = b"\r\n" if data[: data.find(b"\n") + 1].endswith(b"\r\n") else b"\n"
        self._added = b"" if data.endswith(b"\n") or not data else self.newline
        self.data = data + self._added

    def restored(self, data: bytes) -> bytes:
        """A changed `data` with the text's own mark and line ends, still in UTF-8."""
        data = data.removesuffix(self._added)
        return self._mark + (data.replace(b"\n", b"\r") if self._has_bare_returns else data)

    @cached_property
    def has_comments(self) -> bool:
        return any(comments_in(self.data))

    @cached_property
    def graph(self) -> Graph | None:
        """What the text says, if it is a GraphDef. Reading it again is cheaper than keeping it for every graph."""
        if text_kind(self.data) != "graph":
            return None
        with limits(nesting=sys.maxsize):  # It passed the limit that was in force then.
            graph: Graph = parse_message("GraphDef", self.data, origin=self.text)
        return graph

    @cached_property
    def top(self) -> Brackets:
        return top_block(self.data)

    @cached_property
    def node_entries(self) -> list[Entry]:
        """In the order in which a node's `origin` counts them."""
        return list(_node_entries(self.top.entries))


class OpenTexts(dict[SourceText, OpenText]):
    """The texts behind one graph, each opened once. A graph that was joined from others has several."""

    def __missing__(self, text: SourceText) -> OpenText:
        self[text] = OpenText(text)
        return self[text]

    def commented_entry(self, node: Node) -> Entry | None:
        """Where the node was typed, if it has comments there."""
        if node.origin is None or not self[node.origin[0]].has_comments:
            return None
        entry = self[node.origin[0]].node_entries[node.origin[1]]
        return entry if entry.comments() else None


def typed_node(entry: Entry) -> Node:
    with limits(nesting=sys.maxsize):
        node: Node = parse_message("NodeDef", entry.value[1:-1])
    return node


def _exact_encoding(content: bytes) -> str:
    """With its byte order, so that the mark is a character like any other."""
    encoding = text_encoding(content).removesuffix("-sig")
    if encoding in ("utf-16", "utf-32"):
        return encoding + ("-le" if content.startswith(codecs.BOM_UTF16_LE) else "-be")
    return encoding


def _node_entries(entries: list[Entry]) -> Iterator[Entry]:
    for entry in entries:
        if entry.name in _NODES or entry.name in _HOLDERS_OF_NODES:
            for item in entry.block().entries if entry.is_list else [entry]:
                yield from [item] if entry.name in _NODES else _node_entries(item.block().entries)
