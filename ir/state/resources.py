"""Telling which variable or table a tensor stands for."""

from collections.abc import Iterator, Mapping
from typing import TypeAlias

from graphdef.ir.graph import Graph
from graphdef.ir.node import Node
from graphdef.ir.ops.signatures import op_signature
from graphdef.ir.ops.traits import CALLS, CASES, IFS, WHILES
from graphdef.ir.refs import Ref, split_ref
from graphdef.ir.tensor import Tensor

Resource: TypeAlias = tuple[object, object]

# For each op that calls functions: the attributes that name them, and how many inputs come before their arguments.
CALLERS = {
    **dict.fromkeys(CALLS, (("f",), 0)),
    **dict.fromkeys(IFS, (("then_branch", "else_branch"), 1)),
    **dict.fromkeys(CASES, (("branches",), 1)),
    **dict.fromkeys(WHILES, (("cond", "body"), 0)),
}
DEEPEST_CALL = 64


def every_node(graph: Graph) -> Iterator[Node]:
    """Those of the graph, and those of its functions."""
    yield from graph.node_list
    for function in graph.functions.values():
        yield from function.node_list


def resource_of(node: Node) -> Resource | None:
    """The state that a node is a handle of, if it is one. Handles with one shared name share their state."""
    signature = op_signature(node.op)
    has_operands = node.inputs and not node.op.startswith("MutableDenseHashTable")  # Its inputs are settings.
    if has_operands or signature is None or "shared_name" not in signature.attr_specs:
        return None
    return node.attrs.get("container", b""), node.attrs.get("shared_name") or node.name.encode()


def behind_identities(nodes: Mapping[str, Node], ref: Ref) -> Ref:
    """The tensor that `ref` is a copy of."""
    for _ in nodes:  # A damaged graph may have a cycle.
        name, port = split_ref(ref)
        node = nodes.get(name)
        if node is None or node.op not in ("Identity", "IdentityN") or port >= len(node.inputs):
            break
        ref = node.inputs[port]
    return ref


def source_node(nodes: Mapping[str, Node], ref: Ref) -> Node | None:
    return nodes.get(split_ref(behind_identities(nodes, ref))[0])


def constant_behind(nodes: Mapping[str, Node], ref: Ref) -> Tensor | None:
    node = source_node(nodes, ref)
    value = node.attrs.get("value") if node is not None and node.op == "Const" else None
    return value if isinstance(value, Tensor) else None


def resource_behind(nodes: Mapping[str, Node], ref: Ref) -> Resource | None:
    node = source_node(nodes, ref)
    return None if node is None else resource_of(node)


def constant_node(name: str, value: Tensor) -> Node:
    return Node(name, "Const", attrs={"dtype": value.dtype, "value": value})
