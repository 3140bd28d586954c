"""Keeping apart the variables, tables, queues and loops of two graphs that become one."""

import re
from collections.abc import Iterator

from graphdef.interp.state import ANONYMOUS
from graphdef.ir.analysis.frames import frame_of
from graphdef.ir.attributes import AttrPlaceholder
from graphdef.ir.errors import GraphError
from graphdef.ir.graph import Graph
from graphdef.ir.names import NameUniquer
from graphdef.ir.node import Node

# Where the attribute that names their state is empty, the node's own name stands in for it.
_NAMED_BY_NODE = re.compile(
    "Variable(V2)?|VarHandleOp|TemporaryVariable|Add(Many)?SparseToTensorsMap|Stage|(Ordered)?MapStage"
)


def with_own_state(guest: Graph, host: Graph) -> Graph:
    """The guest, its functions included, with names for its state and its loops that the host does not use."""
    hosts, guests = state_names(host), state_names(guest)
    if hosts and guests:
        _refuse_names_from_callers(host)
        _refuse_names_from_callers(guest)
    taken = hosts | host.nodes.keys()
    names = NameUniquer(taken=[*taken, *guests])
    moved = {name: names.unique(name) for name in sorted(taken & guests)}
    # TensorFlow, unlike the interpreter, takes all handles without a shared name for one variable.
    must_name = any(map(_is_unnamed_variable, _all_nodes(host)))

    def apart(node: Node) -> Node:
        pin = must_name and _is_unnamed_variable(node)
        changes = {key: moved.get(name, name) for key, name in _names_of(node).items() if pin or name in moved}
        return node.with_attrs(**changes) if changes else node

    functions = [
        function.replace(node_list=nodes)
        for function in guest.library.function_list
        if (nodes := tuple(map(apart, function.node_list))) != function.node_list
    ]
    return guest.with_nodes(map(apart, guest.node_list)).with_functions(functions)


def state_names(graph: Graph) -> set[str]:
    """The names by which the nodes of a graph and of its functions share state or a loop."""
    return {name for node in _all_nodes(graph) for name in _names_of(node).values()}


def _all_nodes(graph: Graph) -> Iterator[Node]:
    yield from graph.node_list
    for function in graph.library.function_list:
        yield from function.node_list


def _names_of(node: Node) -> dict[str, str]:
    """The attributes that name something which nodes share, with the names that they give or imply."""
    if frame := frame_of(node):
        return {"frame_name": frame}
    key = "var_name" if node.op.endswith("TemporaryVariable") else "shared_name"
    given = node.attrs.get(key)
    if given:
        name = given.decode(errors="surrogateescape") if isinstance(given, bytes) else node.name
        return {} if name == ANONYMOUS else {key: name}
    return {key: node.name} if node.attrs.get("use_node_name_sharing") or _NAMED_BY_NODE.fullmatch(node.op) else {}


def _is_unnamed_variable(node: Node) -> bool:
    return node.op == "VarHandleOp" and not node.attrs.get("shared_name")


def _refuse_names_from_callers(graph: Graph) -> None:
    for function in graph.library.function_list:
        for node in function.node_list:
            if isinstance(node.attrs.get("shared_name"), AttrPlaceholder):
                raise GraphError(
                    f"{graph.describe(node)} in function {function.name!r} takes its shared name from the caller, so "
                    "the state of the two graphs cannot be kept apart. Inline the function first."
                )
