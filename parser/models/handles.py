"""The tables that a model fills when it loads, in a form that can be followed and saved."""

import math
from collections.abc import Iterable
from typing import Any

from graphdef.ir.analysis.order import ancestors
from graphdef.ir.attributes import FunctionRef
from graphdef.ir.bodies import body_results, function_body
from graphdef.ir.dtypes import Array
from graphdef.ir.graph import Graph
from graphdef.ir.names import NameUniquer
from graphdef.ir.node import Node
from graphdef.ir.ops.traits import CALLS
from graphdef.ir.refs import producer
from graphdef.ir.shape import Shape
from graphdef.ir.state.resources import constant_behind, constant_node, resource_of, source_node
from graphdef.ir.tensor import Tensor

_NAMED_TABLES = {
    f"Anonymous{kind}": f"{kind}V2"
    for kind in ("HashTable", "MutableHashTable", "MutableHashTableOfTensors", "MutableDenseHashTable")
}


def with_plain_handles(graph: Graph, initializers: Iterable[str]) -> Graph:
    """A model that holds another, loaded one gets that one's tables from calls. An anonymous table has no name."""
    needed = ancestors(graph.nodes, [name for name in map(producer, initializers) if name in graph.nodes])
    names, fresh = NameUniquer(taken=graph.nodes), []
    for node in graph.node_list:
        found = _handle_behind(graph, node) if node.name in needed and not resource_of(node) else None
        if found:
            fresh += _named_handle(node, *found, names)
    return graph.with_nodes(fresh)


def _named_handle(node: Node, scope: Graph, handle: Node, names: NameUniquer) -> list[Node]:
    """A copy of `handle` in the place of `node`, with the constants that it takes."""
    arguments = [source_node(scope.nodes, ref) for ref in handle.inputs]
    constants = [Node(names.unique(x.name), x.op, attrs=x.attrs) for x in arguments if x and x.op == "Const"]
    if len(constants) != len(arguments):
        return []
    op, inputs = _NAMED_TABLES.get(handle.op, handle.op), [constant.name for constant in constants]
    shared_name = handle.attrs.get("shared_name") or f"graphdef/{node.name}".encode()
    return [
        *constants,
        node.replace(op=op, inputs=inputs, attrs={**handle.attrs, "shared_name": shared_name}, extras=None),
    ]


def _handle_behind(graph: Graph, node: Node) -> tuple[Graph, Node] | None:
    """The node that makes a handle, behind calls that do nothing else, and the graph or body that holds it."""
    scope, seen = graph, set()
    while node.op in CALLS and not node.inputs:
        callee = node.attrs.get("f")
        if type(callee) is not FunctionRef or callee.name in seen or callee.name not in graph.functions:
            return None
        seen.add(callee.name)
        scope = function_body(graph, callee.name, callee.attrs)
        results = body_results(scope)
        source = source_node(scope.nodes, scope.nodes[producer(results[0])].inputs[0]) if len(results) == 1 else None
        inner = (other for other in scope.node_list if other.name not in scope.interface_nodes)
        if source is None or any(other is not source and graph.library.is_stateful(other) for other in inner):
            return None
        node = source
    return (scope, node) if node.op in _NAMED_TABLES or resource_of(node) else None


def with_dense_tables_inserted(graph: Graph) -> Graph:
    """A checkpoint holds all of a dense table's buckets. TensorFlow's shape rule refuses those as constants."""
    names, fresh = NameUniquer(taken=graph.nodes), []
    for node in graph.node_list:
        table = source_node(graph.nodes, node.inputs[0]) if node.op == "LookupTableImportV2" and node.inputs else None
        if table is None or table.op != "MutableDenseHashTableV2" or not node.name.startswith("graphdef/"):
            continue
        tensors = [constant_behind(graph.nodes, ref) for ref in (*table.inputs, *node.inputs[1:])]
        arrays = [tensor.array for tensor in tensors if tensor is not None]
        if len(arrays) == 4 and (entries := _entries(arrays, graph.attrs_of(table)["value_shape"])):
            constants = [constant_node(names.unique(f"{node.name}/entries"), Tensor.of(part)) for part in entries]
            inputs = [node.inputs[0], *(constant.name for constant in constants)]
            fresh += [*constants, node.replace(op="LookupTableInsertV2", inputs=inputs)]
    return graph.with_nodes(fresh)


def _entries(arrays: list[Array], value_shape: object) -> list[Array] | None:
    """The keys and values of the buckets that are in use, or None if the parts do not fit together."""
    empty, deleted, keys, values = arrays
    dims: Any = value_shape.dims if isinstance(value_shape, Shape) else None
    if dims is None or None in dims or empty.shape != deleted.shape or keys.shape[1:] != (empty.size,):
        return None
    if values.shape != (len(keys), math.prod(dims)):
        return None
    used = (keys != empty.ravel()).any(axis=1) & (keys != deleted.ravel()).any(axis=1)
    return [keys[used].reshape(used.sum(), *empty.shape), values[used].reshape(used.sum(), *dims)]
