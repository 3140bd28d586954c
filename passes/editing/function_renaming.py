"""Giving functions other names."""

from collections import Counter
from collections.abc import Callable, Mapping
from typing import Any

import attrs

from graphdef.ir.attributes import Attrs, FunctionRef, map_attr_leaves
from graphdef.ir.errors import GraphError, did_you_mean, listed
from graphdef.ir.frozen import FrozenDict
from graphdef.ir.graph import Graph
from graphdef.ir.library import FUNCTION_NAME_ATTRS, Function, Gradient
from graphdef.ir.node import Node
from graphdef.ir.ops.signatures import op_signature


def rename_functions(graph: Graph, names: Mapping[str, str] | Callable[[str], str]) -> Graph:
    """Rename functions, and every reference to them. `names` maps old names to new ones, or computes them."""
    renames = _checked_renames(graph, names)
    if not renames:
        return graph
    rename, library = Renamer(renames), graph.library
    library = attrs.evolve(
        library,
        function_list=tuple(map(rename.function, library.function_list)),
        gradients=tuple(rename.gradient(row, target_too=True) for row in library.gradients),
        registered_gradients=tuple(rename.gradient(row, target_too=False) for row in library.registered_gradients),
    )
    return graph.replace(node_list=map(rename.node, graph.node_list), library=library)


def _checked_renames(graph: Graph, names: Mapping[str, str] | Callable[[str], str]) -> dict[str, str]:
    if isinstance(names, Mapping):
        for old in names:
            if old not in graph.functions:
                raise GraphError(f"the library has no function {old!r}.{did_you_mean(str(old), graph.functions)}")
        after = {old: names.get(old, old) for old in graph.functions}
    else:
        after = {old: names(old) for old in graph.functions}
    renames = {old: new for old, new in after.items() if new != old}
    bodies = (function.node_list for function in graph.library.function_list)
    custom_ops = {node.op for nodes in (graph.node_list, *bodies) for node in nodes} - graph.functions.keys()
    for old, new in renames.items():
        if not isinstance(new, str) or not new:
            raise GraphError(f"function {old!r} cannot be named {new!r}")
        if op_signature(new) is not None or new in custom_ops:
            raise GraphError(f"function {old!r} cannot be named {new!r}: that is an op")
    for new, count in Counter(after.values()).items():
        if count > 1:
            raise GraphError(f"functions {listed([old for old in after if after[old] == new])} would all be {new!r}")
    return renames


@attrs.frozen
class Renamer:
    renames: Mapping[str, str]

    def name(self, old: str) -> str:
        return self.renames.get(old, old)

    def values(self, values: Attrs) -> Attrs:
        return self._name_strings(map_attr_leaves(values, self._leaf))

    def _leaf(self, value: Any) -> Any:
        if type(value) is not FunctionRef:
            return value
        return attrs.evolve(value, name=self.name(value.name), attrs=self._name_strings(value.attrs))

    def _name_strings(self, values: Attrs) -> Attrs:
        old = {
            key: values[key].decode(errors="replace") for key in FUNCTION_NAME_ATTRS if type(values.get(key)) is bytes
        }
        new = {key: self.renames[name].encode() for key, name in old.items() if name in self.renames}
        return FrozenDict({**values, **new}) if new else values

    def node(self, node: Node) -> Node:
        values = self.values(node.attrs)
        if values is node.attrs and node.op not in self.renames:
            return node
        return node.replace(op=self.name(node.op), attrs=values)

    def function(self, function: Function) -> Function:
        specs = tuple(
            attrs.evolve(spec, default=self.values(FrozenDict(default=spec.default))["default"])
            for spec in function.signature.attrs
        )
        return function.replace(
            signature=attrs.evolve(function.signature, name=self.name(function.name), attrs=specs),
            node_list=tuple(map(self.node, function.node_list)),
            attrs=self.values(function.attrs),
            arg_attrs={index: self.values(values) for index, values in function.arg_attrs.items()},
        )

    def gradient(self, row: Gradient, *, target_too: bool) -> Gradient:
        target = self.name(row.target) if target_too else row.target
        return attrs.evolve(row, target=target, gradient=self.name(row.gradient))
