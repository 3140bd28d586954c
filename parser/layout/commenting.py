"""Protobuf's own layout, with the comments that were typed."""

import re
from typing import Any

from graphdef.ir.graph import Graph
from graphdef.parser.layout.pairing import NewItem, Pairing, pair, settle_header
from graphdef.parser.layout.sources import OpenTexts
from graphdef.parser.layout.syntax import Brackets, Entry, comments_in
from graphdef.parser.schema import message_type
from graphdef.parser.text_writer import TextWriter

_HOLD_NODES = frozenset({"FunctionDefLibrary", "FunctionDef"})
# Some reader takes each of these for the end of a line, and the rest of the comment for fields.
_LINE_BREAKS = re.compile(rb"[\x00-\x08\x0a-\x1f]|\xc2\x85|\xe2\x80[\xa8\xa9]")


def has_comments(graph: Graph, texts: OpenTexts) -> bool:
    node_lists = [graph.node_list, *(function.node_list for function in graph.library.function_list)]
    origins = {node.origin[0] for nodes in node_lists for node in nodes if node.origin}
    return any(texts[text].has_comments for text in origins | {graph.origin} if text)


def with_comments(graph: Graph, texts: OpenTexts) -> list[bytes]:
    text = texts[graph.origin] if graph.origin else None
    old = text.graph if text and text.has_comments else None
    top = text.top if text and old else Brackets(b"", [], b"")
    pairing = pair(message_type("GraphDef"), top, old, graph, texts)
    settle_header(top, pairing)
    header = b""
    if top.entries:
        header, top.entries[0].notes = top.entries[0].notes, b""
    elif text and text.has_comments and old is None:  # Of a MetaGraph, which has no field in common with its graph.
        header = text.top.entries[0].notes + text.top.entries[0].lead
    commenter = Commenter(texts)
    return [comment_lines(_paragraphs(header), b""), *commenter.fields(top, pairing, b"")]


def comment_lines(comments: list[bytes], indent: bytes) -> bytes:
    """Each on a line of its own. An empty one is a blank line."""
    return b"".join(indent + _one_line(comment) + b"\n" if comment else b"\n" for comment in comments)


def _one_line(comment: bytes) -> bytes:
    return _LINE_BREAKS.sub(b" ", comment).rstrip()


def _line_end(gap: bytes) -> bytes:
    return b"".join(b"  " + _one_line(comment) for comment in comments_in(gap)) + b"\n"


def _paragraphs(gap: bytes) -> list[bytes]:
    """The comments in some space between tokens, with an empty one for each run of blank lines after one."""
    found: list[bytes] = []
    for line in map(bytes.strip, gap.split(b"\n")[:-1]):
        if line or (found and found[-1]):
            found.append(line)
    return found


class Commenter:
    def __init__(self, texts: OpenTexts) -> None:
        self._texts, self._writer = texts, TextWriter()

    def fields(self, block: Brackets, pairing: Pairing, indent: bytes) -> list[bytes]:
        above, left_over = _loose_comments(block, pairing)
        out = []
        for items in pairing.new.values():
            for item in items:
                if item.typed:
                    out.append(comment_lines(above[item.typed.entry], indent))
                out += self.item(item, indent)
        return [*out, comment_lines(left_over + _paragraphs(block.closing), indent)]

    def item(self, item: NewItem, indent: bytes) -> list[bytes]:
        typed, inherited = item.typed or item.moved, comment_lines(item.inherited, indent)
        if typed is None:
            is_plain = item.field.type_name not in _HOLD_NODES
            body = self._plain(item, indent) if is_plain else self._message(item, Brackets(b"", [], b""), None, indent)
            return [inherited, *body, b"\n"]
        entry = typed.entry
        above = list(comments_in(entry.lead + entry.label + entry.separator))
        if item.field.type_name in _HOLD_NODES or (item.field.kind == "message" and entry.inner_comments()):
            body = self._message(item, entry.block(), typed.value, indent)
        else:
            above += entry.inner_comments()
            body = self._plain(item, indent)
        return [comment_lines(above, indent), inherited, *body, _line_end(entry.trail)]

    def _message(self, item: NewItem, block: Brackets, old: Any, indent: bytes) -> list[bytes]:
        pairing = pair(item.field.message, block, old, item.value, self._texts)
        head = b"%b%b {%b" % (indent, item.field.name.encode(), _line_end(block.opening))
        return [head, *self.fields(block, pairing, indent + b"  "), indent + b"}"]

    def _plain(self, item: NewItem, indent: bytes) -> list[bytes]:
        """Without its last newline."""
        *chunks, last = self._writer.item(item.field, item.value, indent.decode())
        return [*map(str.encode, chunks), last[:-1].encode()]


def _loose_comments(block: Brackets, pairing: Pairing) -> tuple[dict[Entry, list[bytes]], list[bytes]]:
    """Comments with no field of their own any more go above the next field that stays, or else at the end."""
    above: dict[Entry, list[bytes]] = {}
    loose: list[bytes] = []
    for outer in block.entries:
        inside = pairing.lists.get(outer)
        if inside:
            gaps = (outer.lead, outer.label, inside.opening, inside.closing, outer.separator, outer.trail)
            loose += [*_paragraphs(outer.notes), *(comment for gap in gaps for comment in comments_in(gap))]
        for entry in inside.entries if inside else [outer]:
            loose += _paragraphs(entry.notes)
            typed = pairing.typed.get(entry)
            if typed and typed.is_kept:
                above[entry], loose = loose, []
            else:
                loose += typed.stray_comments() if typed else entry.comments()
    return above, loose
