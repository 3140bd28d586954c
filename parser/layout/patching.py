"""A text as it was typed, but for the values that changed."""

import re
from collections import defaultdict

from graphdef.ir.graph import Graph
from graphdef.parser.layout.commenting import Commenter, comment_lines
from graphdef.parser.layout.pairing import NewItem, Pairing, TypedItem, pair, settle_header
from graphdef.parser.layout.sources import OpenText, OpenTexts
from graphdef.parser.layout.syntax import Brackets, Entry, comments_in
from graphdef.parser.schema import MessageType, message_type

_STEP = b"  "
_JOINED_WORDS = re.compile(rb"[\w.+-]{2}")


def patched(graph: Graph, text: OpenText, texts: OpenTexts) -> bytes:
    """The text's `data`, changed to say what the graph says."""
    old = text.graph
    assert old is not None
    if _message(old) == _message(graph):
        return text.data
    kind = message_type("GraphDef")
    pairing = pair(kind, text.top, old, graph, texts)
    settle_header(text.top, pairing)
    patcher = _Patcher(text.newline, texts)
    patcher.block(kind, text.top, pairing, b"")
    return bytes(patcher.out)


def _message(graph: Graph) -> tuple[object, ...]:
    return graph.node_list, graph.library, graph.versions, graph.extras


def _places(kind: MessageType, block: Brackets, pairing: Pairing) -> dict[Entry | None, list[NewItem]]:
    """The items to write at each typed one. Those of a field that was not typed follow an entry, or None."""
    slots = defaultdict(list)
    for typed in pairing.typed.values():
        slots[typed.field].append(typed)
    places: dict[Entry | None, list[NewItem]] = defaultdict(list)
    for field, items in pairing.new.items():
        if field in slots:
            kept, place = (typed for typed in slots[field] if typed.is_kept), slots[field][0]
            for item in items:
                if item.typed:  # The order of a map means nothing, so its entries stay where they are.
                    place = item.typed if field.is_map else next(kept)
                places[place.entry].append(item)
    for field, items in pairing.new.items():
        if field not in slots:
            earlier = {other.name for other in kind.fields if other.number < field.number}
            places[next((entry for entry in reversed(block.entries) if entry.name in earlier), None)] += items
    return places


class _Patcher:
    def __init__(self, newline: bytes, texts: OpenTexts) -> None:
        self.out = bytearray()
        self._newline, self._texts, self._commenter = newline, texts, Commenter(texts)

    @property
    def _at_line_start(self) -> bool:
        return not self.out or self.out.endswith(b"\n")

    def block(self, kind: MessageType, block: Brackets, pairing: Pairing, indent: bytes) -> None:
        """`indent` is for new lines, where no entry shows a better one."""
        indent = _indent_in(block, indent)
        places = _places(kind, block, pairing)
        self.out += block.opening
        # New first fields go below a header, and so below all the comments of a block that has nothing else.
        header = block.entries[0].notes if block.entries else block.closing[: block.closing.rfind(b"\n") + 1]
        self.out += header
        for item in places[None]:
            self._new(item, indent, like=None)
        for index, entry in enumerate(block.entries):
            self.out += entry.notes if index else b""
            if entry in pairing.lists:
                self._list(entry, pairing, places, indent)
            elif entry not in pairing.typed:
                self.out += entry.lead + entry.label + entry.value + entry.separator + entry.trail
            elif not pairing.typed[entry].is_kept:
                self._remove(pairing.typed[entry], indent)
            for item in places.get(entry, ()):
                if item.typed:
                    self._kept(item, item.typed, indent)
                else:
                    self._new(item, indent, like=entry if entry.name == item.field.name else None)
        self.out += block.closing if block.entries else block.closing.removeprefix(header)

    def _list(self, outer: Entry, pairing: Pairing, places: dict[Entry | None, list[NewItem]], indent: bytes) -> None:
        inside = pairing.lists[outer]
        self._token(outer.lead + outer.label + inside.opening)
        indent = _indent_in(inside, indent + _STEP)
        left = sum(len(places.get(entry, ())) for entry in inside.entries)
        for entry in inside.entries:
            self.out += entry.notes
            if not pairing.typed[entry].is_kept:
                self._remove(pairing.typed[entry], indent)
            for item in places.get(entry, ()):
                left -= 1
                comma = b"," if left else b""
                if item.typed:
                    self._kept(item, item.typed, indent, comma)
                else:
                    self._new(item, indent, entry, comma)
        self.out += inside.closing + outer.separator + outer.trail

    def _kept(self, item: NewItem, typed: TypedItem, indent: bytes, comma: bytes | None = None) -> None:
        """`comma` is what follows an item of a list, and None outside one."""
        entry, is_unchanged = typed.entry, item.is_unchanged
        label, separator = entry.label or item.field.name.encode() + b": ", entry.separator
        if comma is not None:
            label, separator = self._lines(comment_lines(list(comments_in(label)), b"")), separator[:-1] + comma
        is_message = item.field.kind == "message"
        self._comments(item.inherited + ([] if is_unchanged or is_message else entry.inner_comments()), indent)
        self.out += entry.lead
        self._token(label)
        if is_unchanged:
            self.out += entry.value
        elif is_message:
            block, kind = entry.block(), item.field.message
            self.block(kind, block, pair(kind, block, typed.value, item.value, self._texts), indent + _STEP)
        else:
            self.out += b"".join(self._commenter.item(NewItem(item.field, item.value), b"")).partition(b": ")[2][:-1]
        self.out += separator + entry.trail

    def _new(self, item: NewItem, indent: bytes, like: Entry | None, comma: bytes | None = None) -> None:
        """On lines of its own if a line starts here, and on one line if its neighbour is."""
        owns_lines = self._at_line_start
        is_short = not owns_lines or (like is not None and like.data.find(b"\n", like.start, like.stop) < 0)
        text = b"".join(self._commenter.item(item, indent))
        if comma is not None:
            text = _as_list_item(text, item.field.name.encode(), comma)
        if is_short and not any(comments_in(text)):
            text = b" ".join(map(bytes.strip, text.split(b"\n")[:-1]))
            text = indent + text + b"\n" if owns_lines else text + (b"" if comma == b"" else b" ")
        if not owns_lines and self.out[-1:] not in b" \t[":
            self.out += b" "
        self.out += self._lines(text)

    def _remove(self, typed: TypedItem, indent: bytes) -> None:
        entry = typed.entry
        self._comments(typed.stray_comments(), indent)
        ends_line = entry.trail.endswith(b"\n")
        if ends_line and not self._at_line_start:
            while self.out.endswith((b" ", b"\t")):
                self.out.pop()
            self.out += b"" if self._at_line_start else self._newline
        elif entry.starts_line and not ends_line and self._at_line_start:
            self.out += entry.indent

    def _comments(self, comments: list[bytes], indent: bytes) -> None:
        self.out += self._lines(comment_lines(comments, indent))

    def _lines(self, text: bytes) -> bytes:
        return text.replace(b"\n", self._newline)

    def _token(self, text: bytes) -> None:
        """What came between two words may be gone."""
        self.out += b" " + text if _JOINED_WORDS.fullmatch(self.out[-1:] + text[:1]) else text


def _indent_in(block: Brackets, otherwise: bytes) -> bytes:
    return next((entry.indent for entry in block.entries if entry.starts_line), otherwise)


def _as_list_item(text: bytes, name: bytes, comma: bytes) -> bytes:
    """A field as protobuf prints it, without its label, and with a comma before any comment at its end."""
    text = re.sub(rb"(?m)^([^\S\n]*)%b:? " % name, rb"\1", text, count=1)
    last = text.rfind(b"\n", 0, -1) + 1
    comment = next(comments_in(text, last), b"")
    return text[: -1 - len(comment)].rstrip() + comma + (b"  " + comment if comment else b"") + b"\n"
