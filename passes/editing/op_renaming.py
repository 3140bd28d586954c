"""Giving nodes another op that takes the same inputs, by a table."""

from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Any

from attrs import evolve, field, frozen

from graphdef.ir.attributes import AttrPlaceholder, Attrs, to_attrs
from graphdef.ir.bodies import function_body
from graphdef.ir.errors import GraphError
from graphdef.ir.graph import Graph
from graphdef.ir.library import Function
from graphdef.ir.node import Node
from graphdef.ir.refs import producer, split_ref
from graphdef.ir.signature import Signature


@frozen
class OpRenaming:
    """A row of a table for `rename_ops`: nodes of the op `old` become nodes of the op `new`.

    `applies(graph, node)` says which do; by default, all. `copy_attrs(graph, node)` gives the new node's attributes;
    by default, the same. For a node in a function, `graph` is the function's body.
    """

    old: str
    new: str
    applies: Callable[[Graph, Node], bool] | None = field(default=None, kw_only=True)
    copy_attrs: Callable[[Graph, Node], Mapping[str, Any]] | None = field(default=None, kw_only=True)


def rename_ops(graph: Graph, table: Iterable[OpRenaming], *, skip_functions: Collection[str] = ()) -> Graph:
    """Change the op of each node that a row applies to, in functions too. The first such row wins.

    A node keeps its name, its device, its inputs and its consumers, and its control edges in and out, once each.
    A row is passed over where the new op's signature does not take the node's attributes, or differs in the types of
    its inputs or of the outputs that are read.
    """
    rows: dict[str, list[OpRenaming]] = {}
    for row in table:
        if not isinstance(row, OpRenaming):
            raise GraphError(f"a row of the table must be an OpRenaming, not {row!r:.80}")
        rows.setdefault(row.old, []).append(row)
    functions = [
        function if function.name in skip_functions else _renamed_function(graph, function, rows)
        for function in graph.library.function_list
    ]
    renamed = _renamed_nodes(graph, graph.node_list, rows)
    if renamed:
        graph = graph.replace(node_list=_with_single_controls(graph.node_list, renamed))
    return graph.with_functions(functions)


def _renamed_nodes(scope: Graph, nodes: Iterable[Node], rows: Mapping[str, list[OpRenaming]]) -> dict[str, Node]:
    """Those of `nodes` that change, as they become. Rows are shown their namesakes in `scope`."""
    renamed = {}
    for node in nodes:
        for row in rows.get(node.op, ()):
            seen = scope.nodes[node.name]
            if seen.op == node.op and (row.applies is None or row.applies(scope, seen)):
                attrs = node.attrs if row.copy_attrs is None else to_attrs(row.copy_attrs(scope, seen))
                if _can_stand_in(scope, seen, row.new, attrs):
                    renamed[node.name] = node.replace(op=row.new, attrs=attrs)
                    break
    return renamed


def _can_stand_in(scope: Graph, node: Node, op: str, attrs: Attrs) -> bool:
    old, new = scope.signature(node), scope.library.signature(op)
    if old is None or new is None:
        return True
    old_attrs, new_attrs = old.with_defaults(node.attrs), new.with_defaults(attrs)
    if any(type(value) is AttrPlaceholder for value in old_attrs.values()):
        return _can_stand_in_for_any_caller(old, new, new_attrs)
    if new.objections(new_attrs):
        return False
    try:
        if old.input_dtypes(old_attrs) != new.input_dtypes(new_attrs):
            return False
        before, after = old.output_dtypes(old_attrs), new.output_dtypes(new_attrs)
    except GraphError:
        return False
    if before == after[: len(before)]:
        return True
    return all(before[port : port + 1] == after[port : port + 1] for port in _used_ports(scope, node.name))


def _can_stand_in_for_any_caller(old: Signature, new: Signature, attrs: Attrs) -> bool:
    settled = [spec for spec in new.attrs if type(attrs.get(spec.name)) is not AttrPlaceholder]
    before, after = ([evolve(arg, name="") for arg in (*each.inputs, *each.outputs)] for each in (old, new))
    is_alike = before == after and len(old.inputs) == len(new.inputs)
    return is_alike and not any(spec.objection(attrs.get(spec.name)) for spec in settled)


def _used_ports(scope: Graph, name: str) -> set[int]:
    refs = [ref for reader in scope.consumers[name] for ref in reader.inputs]
    if name in scope.interface_nodes:
        refs += [*scope.inputs.values(), *scope.outputs.values()]
    return {split_ref(ref)[1] for ref in refs if producer(ref) == name}


def _with_single_controls(nodes: Iterable[Node], renamed: Mapping[str, Node]) -> list[Node]:
    """The nodes with the renamed ones in place, and no control edge to or from one of those twice."""
    result = []
    for node in nodes:
        node = renamed.get(node.name, node)
        controls = node.control_inputs
        if len(set(controls)) < len(controls) and (node.name in renamed or not renamed.keys().isdisjoint(controls)):
            node = node.replace(control_inputs=dict.fromkeys(controls))
        result.append(node)
    return result


def _renamed_function(graph: Graph, function: Function, rows: Mapping[str, list[OpRenaming]]) -> Function:
    if not any(node.op in rows for node in function.node_list) or len(function.nodes) != len(function.node_list):
        return function
    renamed = _renamed_nodes(_scope_of(graph, function), function.node_list, rows)
    if not renamed:
        return function
    output_names = {
        name: _output_names(graph.signature(function.nodes[name]), graph.signature(node))
        for name, node in renamed.items()
    }

    def respell(ref: str) -> str:
        name, *rest = ref.split(":")
        if name not in output_names or not rest:
            return ref
        return ":".join([name, output_names[name].get(rest[0], rest[0]), *rest[1:]])

    nodes = _with_single_controls(function.node_list, renamed)
    return function.replace(
        node_list=tuple(node.replace(inputs=map(respell, node.inputs)) for node in nodes),
        ret={key: respell(ref) for key, ref in function.ret.items()},
    )


def _scope_of(graph: Graph, function: Function) -> Graph:
    """A function's body. One that is broken, or depends on its caller's attributes, is shown as it is written."""
    if not function.is_polymorphic:
        try:
            return function_body(graph, function.name)
        except GraphError:
            pass
    return Graph(function.node_list, graph.library, graph.versions)


def _output_names(old: Signature | None, new: Signature | None) -> dict[str, str]:
    """Inside a function an output goes by the name that its op gives it."""
    if old is None or new is None:
        return {}
    return {before.name: after.name for before, after in zip(old.outputs, new.outputs, strict=False)}
