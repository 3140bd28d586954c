"""Names of tensors.

A `Ref` has one spelling: "x" for a node's first output, and "x:1" for a later one. Equal tensors are therefore
equal strings, and the first output is spelt like its node.
"""

from typing import TypeAlias

Ref: TypeAlias = str


def make_ref(node: str, port: int = 0) -> Ref:
    """The name of a node's output, which for the first is the name of the node."""
    return f"{node}:{port}" if port else node


def split_ref(name: str) -> tuple[str, int]:
    """The node and the port in "x", "x:0" or "x:1"."""
    if ":" in name:
        node, _, port = name.partition(":")
        if port.isdecimal() and port.isascii() and len(port) < 10:
            return node, int(port)
    return name, 0


def producer(name: str) -> str:
    """The node in a tensor's name."""
    return split_ref(name)[0] if ":" in name else name


def to_ref(name: str) -> Ref:
    """The one spelling of a tensor's name."""
    return make_ref(*split_ref(name)) if ":0" in name else name
