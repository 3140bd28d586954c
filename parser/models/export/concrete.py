"""Functions with fixed types in the place of those that have attributes, which TensorFlow's loaders cannot import."""

from typing import Any

import attrs

from graphdef.ir.analysis.reachability import without_unused_functions
from graphdef.ir.attributes import FunctionRef, map_attr_leaves
from graphdef.ir.bodies import function_body, make_function, map_bodies
from graphdef.ir.errors import GraphError
from graphdef.ir.graph import Graph
from graphdef.ir.names import NameUniquer
from graphdef.ir.node import Node

_MOST_COPIES = 1000


def with_concrete_functions(graph: Graph) -> Graph:
    """A copy of each such function for each set of attributes that it is called with."""
    generic = {name: function for name, function in graph.functions.items() if function.is_polymorphic}
    if not generic:
        return graph
    names, copies, pending = NameUniquer(taken=graph.functions), dict[FunctionRef, str](), list[FunctionRef]()

    def concrete(callee: Any) -> Any:
        if type(callee) is not FunctionRef or callee.name not in generic:
            return callee
        signature = generic[callee.name].signature
        values = {key: value for key, value in callee.attrs.items() if key in signature.attr_specs}
        call = FunctionRef(callee.name, {**signature.defaults, **values})
        if call not in copies:
            if len(copies) == _MOST_COPIES:
                raise GraphError(f"its functions are called with more than {_MOST_COPIES:,} sets of attributes")
            copies[call] = names.unique(callee.name)
            pending.append(call)
        return FunctionRef(copies[call])

    def calling_copies(node: Node) -> Node:
        if node.op not in generic:
            return node.replace(attrs=map_attr_leaves(node.attrs, concrete))
        hints = {key: value for key, value in node.attrs.items() if key.startswith("_")}
        return node.replace(op=concrete(FunctionRef(node.op, node.attrs)).name, attrs=hints)

    def in_scope(scope: Graph) -> Graph:
        return scope.with_nodes(map(calling_copies, scope.node_list))

    # Every copy must be in the library before a body can name its outputs, so the first round only finds them.
    for scope in graph, *(function_body(graph, name) for name in graph.functions if name not in generic):
        in_scope(scope)
    functions, rows = [], [row for row in graph.library.gradients if row.target not in generic]
    for call in pending:
        body = function_body(graph, call.name, call.attrs)
        in_scope(body)
        functions.append(make_function(copies[call], body, like=generic[call.name]))
        for row in (row for row in graph.library.gradients if row.target == call.name):
            gradient = concrete(FunctionRef(row.gradient, call.attrs)).name
            rows.append(attrs.evolve(row, target=copies[call], gradient=gradient))
    graph = graph.replace(library=attrs.evolve(graph.library, gradients=tuple(rows))).with_functions(functions)
    return without_unused_functions(in_scope(map_bodies(graph, in_scope)))
