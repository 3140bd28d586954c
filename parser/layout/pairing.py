"""Which typed field became which field of the graph that is being written."""

from __future__ import annotations

import re
from collections import defaultdict, deque
from collections.abc import Callable, Hashable
from typing import Any

import attrs

from graphdef.ir.frozen import exact_key
from graphdef.ir.library import Function
from graphdef.ir.node import Node
from graphdef.parser.from_ir import node_tail_fields, take_apart
from graphdef.parser.layout.sources import OpenTexts, typed_node
from graphdef.parser.layout.syntax import Brackets, Entry
from graphdef.parser.literals import format_array
from graphdef.parser.schema import Field, MessageType
from graphdef.parser.text_reader import parse_message

# When one of these is removed, its comments go too. Those of a lesser field stay in the node or the function.
_OWN_THEIR_COMMENTS = frozenset({"NodeDef", "FunctionDef", "FunctionDefLibrary"})
_ABOUT_THE_FILE = re.compile(rb"(?i)copyright|licen[cs]e|proto-file")


@attrs.define(eq=False)
class TypedItem:
    """One value of a field in the text, and what it meant there."""

    field: Field
    value: Any
    entry: Entry
    is_kept: bool = False

    def stray_comments(self) -> list[bytes]:
        """What stays of its comments when it goes."""
        return [] if self.field.type_name in _OWN_THEIR_COMMENTS else self.entry.comments()


@attrs.define(eq=False)
class NewItem:
    """One value to write. A map's is a dict of "key" and "value"; a number of a tensor is its text.

    `typed` is its forerunner in the same block, and `moved` a node's in another. `inherited` has the comments of a
    second node that it stands for, as when it took over an output's name.
    """

    field: Field
    value: Any
    typed: TypedItem | None = None
    moved: TypedItem | None = None
    inherited: list[bytes] = attrs.Factory(list)

    @property
    def is_unchanged(self) -> bool:
        return self.typed is not None and _exact(self.typed.value) == _exact(self.value)


@attrs.define
class Pairing:
    """`typed` lacks the entries that say nothing (a default, a reserved field) and that nothing replaces.

    `lists` has the inside of each list in square brackets. `new` is in the order in which protobuf prints.
    """

    typed: dict[Entry, TypedItem]
    lists: dict[Entry, Brackets]
    new: dict[Field, list[NewItem]]


def pair(kind: MessageType, block: Brackets, old: Any, new: Any, texts: OpenTexts) -> Pairing:
    """`old` is the message that the block holds."""
    lists = {entry: entry.block() for entry in block.entries if entry.is_list and entry.name in kind.by_name}
    entries: dict[Field, list[Entry]] = defaultdict(list)
    for entry in block.entries:
        if entry.name in kind.by_name:
            entries[kind.by_name[entry.name]] += lists[entry].entries if entry in lists else [entry]
    old_values = _values(kind, old) if entries else {}
    fresh = {field: [NewItem(field, value) for value in values] for field, values in _values(kind, new).items()}
    typed = {}
    for field in kind.fields:
        if field in old_values or field in fresh:
            items = _typed_items(field, entries[field], old_values.get(field, [field.default]))
            _match(field, items, fresh.get(field, []), texts)
            typed.update({item.entry: item for item in items})
    return Pairing(typed, lists, fresh)


def settle_header(top: Brackets, pairing: Pairing) -> None:
    """Comments right above the first field are its own, unless they speak of the file or would go with the field."""
    if not top.entries or top.entries[0].notes:
        return
    first = top.entries[0]
    is_removed = first in pairing.typed and not pairing.typed[first].is_kept
    if b"#" in first.lead and (is_removed or _ABOUT_THE_FILE.search(first.lead)):
        first.notes, first.lead = first.lead.removesuffix(first.indent), first.indent


def _values(kind: MessageType, message: Any) -> dict[Field, list[Any]]:
    if type(message) is Node:
        head = {"name": message.name, "op": message.op, "input": message.input_list, "device": message.device}
        message = head | node_tail_fields(message)
    values: dict[Field, list[Any]] = {}
    for field, held in take_apart(kind, message)[0]:
        if field.is_map:
            values[field] = [{"key": key, "value": held[key]} for key in sorted(held)]
        else:
            values[field] = format_array(field, held) if field.layout else list(held) if field.is_repeated else [held]
    return values


def _typed_items(field: Field, entries: list[Entry], values: list[Any]) -> list[TypedItem]:
    if field.is_map and entries:
        by_key = {value["key"]: value for value in values}
        values = [by_key[_typed_key(field.message, entry)] for entry in entries]
    return [TypedItem(field, value, entry) for entry, value in zip(entries, values, strict=False)]


def _typed_key(kind: MessageType, entry: Entry) -> Any:
    text = b"".join(part.label + part.value for part in entry.block().entries if part.name == "key")
    return parse_message(kind.name, text).fields.get("key", kind.fields[0].default)


def _exact(value: Any) -> Any:
    if type(value) is dict:
        return {name: _exact(held) for name, held in value.items()}
    return type(value), exact_key(tuple(value) if type(value) is list else value)


def _match(field: Field, typed: list[TypedItem], new: list[NewItem], texts: OpenTexts) -> None:
    if field.type_name == "NodeDef":
        _match_nodes(typed, new, texts)
    elif field.type_name == "FunctionDef":
        _match_functions(typed, new)
    elif field.is_map:
        _match_by(lambda entry: entry["key"], typed[::-1], new)  # Of two with one key, the last counts.
    else:
        _match_in_order(typed, new)


def _link(typed: TypedItem, new: NewItem) -> None:
    new.typed, typed.is_kept = typed, True


def _match_by(key: Callable[[Any], Hashable], typed: list[TypedItem], new: list[NewItem]) -> None:
    """Among the items that are still single."""
    waiting: dict[Hashable, deque[TypedItem]] = defaultdict(deque)
    for old in typed:
        if not old.is_kept:
            waiting[key(old.value)].append(old)
    for item in new:
        if item.typed is None and (found := waiting.get(key(item.value))):
            _link(found.popleft(), item)


def _match_in_order(typed: list[TypedItem], new: list[NewItem]) -> None:
    """The ends that are the same, and then what is between them by its position."""
    for step in (1, -1) if len(typed) != len(new) else ():
        for old, item in zip(typed[::step], new[::step], strict=False):
            if old.is_kept or item.typed or _exact(old.value) != _exact(item.value):
                break
            _link(old, item)
    _match_by(lambda value: None, typed, new)


def _match_nodes(typed: list[TypedItem], new: list[NewItem], texts: OpenTexts) -> None:
    # A renamed node still has its origin, and one that a pass built anew still has its name.
    _match_by(lambda node: (node.origin, node.name), typed, new)
    _match_by(lambda node: node.origin or id(node), typed, new)
    _match_by(lambda node: node.name, typed, new)
    origins = {old.value.origin for old in typed}
    removed = {old.value.name: old.entry for old in typed if not old.is_kept}
    for item in new:
        if item.value.name in removed:
            item.inherited += removed.pop(item.value.name).comments()
        if item.value.origin not in origins and (entry := texts.commented_entry(item.value)):
            if item.typed is None:
                item.moved = TypedItem(item.field, typed_node(entry), entry)
            else:
                known = {*item.typed.entry.comments(), *item.inherited}
                item.inherited += [comment for comment in entry.comments() if comment not in known]


def _match_functions(typed: list[TypedItem], new: list[NewItem]) -> None:
    # A renamed function still has its nodes. But so has a caller that inlined it, so for the rest the name counts.
    _match_by(lambda function: tuple(node.origin for node in function.node_list) or id(function), typed, new)
    _match_by(lambda function: function.name, typed, new)
    owners = {node.origin: id(old.value) for old in typed for node in old.value.node_list if node.origin}

    def owner(function: Function) -> int:
        return next((owners[node.origin] for node in function.node_list if node.origin in owners), id(function))

    _match_by(owner, typed, new)
    _match_by(lambda function: (function.signature.inputs, function.ret, function.node_list), typed, new)
