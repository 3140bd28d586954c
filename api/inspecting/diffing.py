"""How two graphs differ as written. Whether they compute the same is the question of `testing.compare`."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator, Mapping
from typing import Any, Literal

import attrs
import numpy as np

from graphdef.inspecting.matching import NAMING_ATTRS, in_one_encoding, match_nodes
from graphdef.inspecting.wording import format_attr, plain
from graphdef.ir.attributes import Attrs, FunctionRef, function_refs, map_attr_leaves
from graphdef.ir.bodies import function_body
from graphdef.ir.collector import collector_paused
from graphdef.ir.dtypes import Array, DType
from graphdef.ir.errors import GraphError
from graphdef.ir.frozen import FrozenDict, exact_key
from graphdef.ir.graph import Graph, require_graph
from graphdef.ir.library import Function
from graphdef.ir.node import Node
from graphdef.ir.rewiring import renamed_ref
from graphdef.ir.tensor import Tensor

_MARKS = {"added": "+", "removed": "-", "changed": "~"}


@attrs.frozen
class Change:
    """One difference. Without a `node`, it is of a whole function, or else of the graph as a whole."""

    kind: Literal["added", "removed", "changed"]
    node: str | None
    function: str | None
    details: tuple[str, ...] = ()

    def __str__(self) -> str:
        function = "" if self.function is None else f"function {plain(self.function)}"
        node = plain(self.node or "")
        subject = f"{node} in {function}" if node and function else node or function or "the graph"
        if len(self.details) > 1:
            return "\n    ".join((f"{_MARKS[self.kind]} {subject}", *self.details))
        return ": ".join((f"{_MARKS[self.kind]} {subject}", *self.details))


@collector_paused()
def diff(first: Graph, second: Graph, *, ignore_names: bool = False, ignore_order: bool = False) -> list[Change]:
    """What was added, removed and changed. An omitted default and a tensor's encoding make no difference.

    `ignore_names` pairs nodes and functions by their place in the graph, and ignores the order too.
    """
    require_graph(first)
    require_graph(second)
    return list(_Differ(first, second, ignore_names, ignore_order or ignore_names).changes())


class _Differ:
    def __init__(self, first: Graph, second: Graph, ignore_names: bool, ignore_order: bool) -> None:
        self.first, self.second, self.ignore_names, self.ignore_order = first, second, ignore_names, ignore_order
        self.function_pairs: dict[str, str] = {}
        self.unpaired = set(second.functions)
        self.function_names = {*first.functions, *second.functions}
        self.pending: deque[str] = deque()

    def changes(self) -> Iterator[Change]:
        first, second = self.first, self.second
        yield from self._nodes(first, second, None)
        yield from self._paired_functions()
        # What no node calls is paired by name, and else by the ops that it holds.
        for name in first.functions:
            self._pair_functions(name, name)
        yield from self._paired_functions()
        alike: dict[tuple[str, ...], list[str]] = {}
        for name in second.functions:
            alike.setdefault(_ops(second, name), []).append(name)
        for name in first.functions:
            for other in alike.get(_ops(first, name), ()):
                self._pair_functions(name, other)
            yield from self._paired_functions()
        yield from (Change("removed", None, name) for name in first.functions if name not in self.function_pairs)
        yield from (Change("added", None, name) for name in second.functions if name in self.unpaired)
        if details := tuple(self._graph_details()):
            yield Change("changed", None, None, details)

    def _graph_details(self) -> Iterator[str]:
        old, new = (graph.versions.producer if graph.versions else 0 for graph in (self.first, self.second))
        if old != new:
            yield f"version: {old} -> {new}"
        tables = [
            (*graph.library.gradients, *graph.library.registered_gradients) for graph in (self.first, self.second)
        ]
        renamed = {tuple(self.function_pairs.get(n, n) for n in (row.target, row.gradient)) for row in tables[0]}
        if renamed != {(row.target, row.gradient) for row in tables[1]}:
            yield "the gradient tables differ"

    def _pair_functions(self, ours: str, theirs: str) -> None:
        is_free = ours in self.first.functions and ours not in self.function_pairs and theirs in self.unpaired
        if is_free and (ours == theirs or self.ignore_names):
            self.function_pairs[ours] = theirs
            self.unpaired.remove(theirs)
            self.pending.append(ours)

    def _paired_functions(self) -> Iterator[Change]:
        while self.pending:
            name = self.pending.popleft()
            ours, theirs = self.first.functions[name], self.second.functions[self.function_pairs[name]]
            details = list(self._attrs(ours.attrs, theirs.attrs))
            try:
                bodies = function_body(self.first, name), function_body(self.second, theirs.name)
            except GraphError:  # One is polymorphic or broken, so the nodes are taken as they are stored.
                bodies = _as_stored(self.first, ours), _as_stored(self.second, theirs)
                if _ends(ours) != _ends(theirs):
                    details.append("its signature differs")
            if details:
                yield Change("changed", None, name, tuple(details))
            yield from self._nodes(*bodies, name)

    def _nodes(self, first: Graph, second: Graph, function: str | None) -> Iterator[Change]:
        others = second.nodes
        pairs = match_nodes(first, second) if self.ignore_names else {n: n for n in first.nodes if n in others}
        for node in first.nodes.values():
            if node.name not in pairs:
                yield Change("removed", node.name, function, (plain(node.op),))
                continue
            other = others[pairs[node.name]]
            if self._is_plainly_same(node, other, pairs):
                continue
            if details := tuple(self._node(first, node, second, other, pairs)):
                yield Change("changed", node.name, function, details)
        paired = set(pairs.values())
        for node in second.nodes.values():
            if node.name not in paired:
                yield Change("added", node.name, function, (plain(node.op),))
        yield from _namesake_changes(first, second, function)
        if not self.ignore_order and list(pairs.values()) != [name for name in second.nodes if name in paired]:
            yield Change("changed", None, function, ("its nodes are in another order",))
        if function is not None and _places(first, pairs) != _places(second, {}):
            yield Change("changed", None, function, ("its arguments or results differ",))

    def _is_plainly_same(self, ours: Node, theirs: Node, pairs: Mapping[str, str]) -> bool:
        """A quick test that most pairs pass: they are written alike, and call no function."""
        if ours.op != theirs.op or ours.device != theirs.device or ours.op in self.function_names:
            return False
        inputs, controls = ours.inputs, ours.control_inputs
        if self.ignore_names:
            inputs = tuple([renamed_ref(ref, pairs) for ref in inputs])
            controls = controls and tuple([pairs.get(name, name) for name in controls])
        if inputs != theirs.inputs or controls != theirs.control_inputs:
            return False
        value = ours.attrs.get("value")
        if type(value) is Tensor and len(ours.attrs) == 2 and type(ours.attrs.get("dtype")) is DType:
            return dict.__eq__(ours.attrs, theirs.attrs)  # A constant: this spares hashing its weights.
        return not (self.function_names and any(function_refs(ours.attrs))) and ours.attrs == theirs.attrs

    def _node(self, first: Graph, ours: Node, second: Graph, theirs: Node, pairs: Mapping[str, str]) -> Iterator[str]:
        for callees in zip(_callees(ours), _callees(theirs), strict=False):
            self._pair_functions(*callees)
        if self.function_pairs.get(ours.op, ours.op) != theirs.op:
            yield f"op: {plain(ours.op)} -> {plain(theirs.op)}"
        if [renamed_ref(ref, pairs) for ref in ours.inputs] != list(theirs.inputs):
            yield f"inputs: {_names(ours.inputs)} -> {_names(theirs.inputs)}"
        if {pairs.get(name, name) for name in ours.control_inputs} != set(theirs.control_inputs):
            yield f"control inputs: {_names(ours.control_inputs)} -> {_names(theirs.control_inputs)}"
        if ours.device != theirs.device:
            yield f"device: {plain(ours.device) or 'any'} -> {plain(theirs.device) or 'any'}"
        yield from self._attrs(first.attrs_of(ours), second.attrs_of(theirs))

    def _attrs(self, ours: Attrs, theirs: Attrs) -> Iterator[str]:
        def renamed(value: Any) -> Any:
            is_paired = type(value) is FunctionRef and value.name in self.function_pairs
            return attrs.evolve(value, name=self.function_pairs[value.name]) if is_paired else value

        if self.function_pairs:
            ours = map_attr_leaves(ours, renamed)
        if ours == theirs:
            return
        ours, theirs = map_attr_leaves(ours, in_one_encoding), map_attr_leaves(theirs, in_one_encoding)
        for key in sorted(ours.keys() | theirs.keys()):
            if self.ignore_names and key in NAMING_ATTRS:
                continue
            if key not in ours or key not in theirs or exact_key(ours[key]) != exact_key(theirs[key]):
                yield f"{plain(key)}: {_attr_change(ours, theirs, key)}"


def _attr_change(ours: Attrs, theirs: Attrs, key: str) -> str:
    if summary := _weight_change(ours.get(key), theirs.get(key)):
        return summary
    old, new = (format_attr(values[key]) if key in values else "unset" for values in (ours, theirs))
    return f"{old} -> {new}" if old != new else f"{old} differs in what is not shown"


def _namesake_changes(first: Graph, second: Graph, function: str | None) -> Iterator[Change]:
    """Differences among the nodes that a later one of the same name hides."""
    ours, theirs = _hidden_nodes(first), _hidden_nodes(second)
    for name in sorted(ours.keys() | theirs.keys()):
        old, new = ours.get(name, []), theirs.get(name, [])
        if len(old) != len(new):
            counts = f"{len(old) + (name in first.nodes)} -> {len(new) + (name in second.nodes)}"
            yield Change("changed", name, function, (f"nodes of this name: {counts}",))
        elif old != new:
            yield Change("changed", name, function, ("an earlier node of this name differs",))


def _hidden_nodes(graph: Graph) -> dict[str, list[Node]]:
    if len(graph.nodes) == len(graph.node_list):
        return {}
    namesakes: dict[str, list[Node]] = {}
    for node in graph.node_list:
        namesakes.setdefault(node.name, []).append(node)
    return {name: nodes[:-1] for name, nodes in namesakes.items() if len(nodes) > 1}


def _callees(node: Node) -> list[str]:
    """The names that could be functions, in an order that two like nodes share."""
    in_order = FrozenDict(sorted(node.attrs.items()))
    return [node.op, *(ref.name for ref in function_refs(in_order))]


def _ops(graph: Graph, function: str) -> tuple[str, ...]:
    return tuple(sorted(node.op for node in graph.functions[function].node_list if node.op not in graph.functions))


def _names(names: tuple[str, ...]) -> str:
    return plain(f"({', '.join(names[:50])})", 300)


def _places(body: Graph, pairs: Mapping[str, str]) -> list[str]:
    return [pairs.get(name, name) for name in (*body.inputs.values(), *body.outputs.values())]


def _as_stored(graph: Graph, function: Function) -> Graph:
    return Graph(function.node_list, graph.library).with_io([], [], [])


def _ends(function: Function) -> object:
    return attrs.evolve(function.signature, name=""), function.ret, function.control_ret


def _weight_change(old: Any, new: Any) -> str | None:
    """How far two numeric tensors of one type and shape are apart."""
    try:
        if type(old) is not Tensor or type(new) is not Tensor or (old.dtype, old.shape) != (new.dtype, new.shape):
            return None
        if old.size <= 1 or old.array.dtype == object:
            return None
    except GraphError:
        return None
    differ = (_bytes_by_element(old) != _bytes_by_element(new)).any(axis=1)
    wide = complex if old.dtype.is_complex else float
    with np.errstate(all="ignore"):
        largest = np.abs(old.array.ravel()[differ].astype(wide) - new.array.ravel()[differ].astype(wide)).max()
    return f"{differ.sum():,} of {old.size:,} elements differ, by at most {largest:.3g}"


def _bytes_by_element(tensor: Tensor) -> Array:
    return np.ascontiguousarray(tensor.array).view(np.uint8).reshape(tensor.size, -1)
