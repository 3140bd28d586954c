"""Writes protobuf's text format, byte for byte as protobuf's Python package prints it."""

from typing import Any, TypeAlias

from graphdef.ir.node import Node
from graphdef.parser.escapes import escape_bytes, escape_text
from graphdef.parser.from_ir import node_tail_fields, take_apart
from graphdef.parser.guards import writing
from graphdef.parser.literals import format_array, format_literal
from graphdef.parser.schema import Field, MessageType, message_type

Chunks: TypeAlias = list[str]

# Shorter blocks are joined into one chunk. Longer ones stay in pieces, so that weights are not copied.
_LONGEST_JOINED = 1 << 14


def format_chunks(type_name: str, value: Any) -> Chunks:
    """The text of a message, in pieces. Unknown binary fields have no spelling, and are left out."""
    chunks: Chunks = []
    with writing():
        TextWriter().message(message_type(type_name), value, "", chunks)
    return chunks


def _compact(chunks: Chunks) -> Chunks:
    return ["".join(chunks)] if sum(map(len, chunks)) <= _LONGEST_JOINED else chunks


class TextWriter:
    """Formats shared attributes once. It knows them by identity, which is sound while the graph holds them."""

    def __init__(self) -> None:
        self.shared_tails: dict[tuple[str, int, int], Chunks] = {}
        self.shared_attrs: dict[tuple[str, str, int], Chunks] = {}

    def message(self, kind: MessageType, value: Any, indent: str, out: Chunks) -> None:
        for field, held in take_apart(kind, value)[0]:
            if field.is_map:
                for key in sorted(held):
                    out += self.map_entry(field, key, held[key], indent)
            elif field.layout:
                label = f"{indent}{field.name}: "
                out += (label, f"\n{label}".join(format_array(field, held)), "\n")
            elif field.type_name == "NodeDef":
                for node in held:
                    self.node(field, node, indent, out)
            else:
                for item in held if field.is_repeated else (held,):
                    self.field(field, item, indent, out)

    def item(self, field: Field, value: Any, indent: str) -> Chunks:
        """One value of a field. That of a map has its key and value in a dict, and a number of a tensor is text."""
        out: Chunks = []
        if field.layout:
            out.append(f"{indent}{field.name}: {value}\n")
        elif field.type_name == "NodeDef":
            self.node(field, value, indent, out)
        else:
            self.field(field, value, indent, out)
        return out

    def field(self, field: Field, value: Any, indent: str, out: Chunks) -> None:
        if field.kind == "message":
            out.append(f"{indent}{field.name} {{\n")
            self.message(field.message, value, indent + "  ", out)
            out.append(f"{indent}}}\n")
        elif field.kind == "string":
            out.append(f'{indent}{field.name}: "{escape_text(value, field.utf8_errors)}"\n')
        elif field.kind == "bytes":
            out += (f'{indent}{field.name}: "', *escape_bytes(value), '"\n')
        else:
            out.append(f"{indent}{field.name}: {format_literal(field, value)}\n")

    def map_entry(self, field: Field, key: Any, value: Any, indent: str) -> Chunks:
        identity = (indent, key, id(value))
        is_attr = field.message.fields[1].type_name == "AttrValue"
        if is_attr and identity in self.shared_attrs:
            return self.shared_attrs[identity]
        chunks: Chunks = []
        self.field(field, {"key": key, "value": value}, indent, chunks)
        if is_attr:
            chunks = self.shared_attrs[identity] = _compact(chunks)
        return chunks

    def node(self, field: Field, node: Node, indent: str, out: Chunks) -> None:
        head = f"{indent}{field.name} {{\n"
        if node.name:
            head += f'{indent}  name: "{escape_text(node.name)}"\n'
        if node.op:
            head += f'{indent}  op: "{escape_text(node.op)}"\n'
        out.append(head)
        for name in node.input_list:
            out.append(f'{indent}  input: "{escape_text(name)}"\n')
        if node.device:
            out.append(f'{indent}  device: "{escape_text(node.device)}"\n')
        identity = (indent, id(node.attrs), id(node.extras))
        if identity not in self.shared_tails:
            tail: Chunks = []
            self.message(field.message, node_tail_fields(node), indent + "  ", tail)
            self.shared_tails[identity] = _compact([*tail, f"{indent}}}\n"])
        out += self.shared_tails[identity]
