"""Pairing the nodes of two graphs by their place in the graph, whatever their names."""

from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Iterable
from contextlib import suppress
from typing import Any

from graphdef.ir.analysis.order import execution_order
from graphdef.ir.attributes import Attrs, FunctionRef
from graphdef.ir.errors import GraphError
from graphdef.ir.frozen import exact_key
from graphdef.ir.graph import Graph
from graphdef.ir.library import FUNCTION_NAME_ATTRS
from graphdef.ir.node import Node
from graphdef.ir.refs import producer, split_ref
from graphdef.ir.tensor import Tensor

NAMING_ATTRS = frozenset({"_class", "_user_specified_name", "frame_name", "shared_name", *FUNCTION_NAME_ATTRS})
# How many nodes one side may have put in a row between two that still pair.
_LONGEST_INSERTION = 8


def in_one_encoding(value: Any) -> Any:
    """A tensor in the encoding that its value alone decides; anything else as it is."""
    try:
        return Tensor.of(value.array, value.dtype) if type(value) is Tensor else value
    except GraphError:
        return value


def match_nodes(first: Graph, second: Graph) -> dict[str, str]:
    """For each node of `first` that has one, its counterpart in `second`."""
    return _NodePairing(first, second).match()


class _NodePairing:
    def __init__(self, first: Graph, second: Graph) -> None:
        self.first, self.second = first, second
        numbering: dict[Hashable, int] = {}
        self.orders = execution_order(first.nodes, []), execution_order(second.nodes, [])
        self.kinds = _kinds(first, self.orders[0], numbering), _kinds(second, self.orders[1], numbering)
        self.pairs: dict[str, str] = {}
        self.taken: set[str] = set()

    def match(self) -> dict[str, str]:
        first, second = self.first, self.second
        ends = _unread(first), _unread(second)
        self._pair_alike(*ends, lambda side, node: (self.kinds[side][node.name], node.name))
        self._pair_alike(*ends, lambda side, node: self.kinds[side][node.name])
        self._pair_alike(*ends, lambda side, node: (node.op, node.name))
        self._pair_alike(*ends, lambda side, node: node.op)
        ours = [node for node in reversed(self.orders[0]) if node.name not in self.pairs]
        theirs = [node for node in reversed(self.orders[1]) if node.name not in self.taken]
        self._pair_alike(ours, theirs, lambda side, node: self.kinds[side][node.name])
        return self.pairs

    def _pair_alike(self, ours: Iterable[Node], theirs: Iterable[Node], key: Callable[[int, Node], Hashable]) -> None:
        waiting: defaultdict[Hashable, deque[Node]] = defaultdict(deque)
        for node in theirs:
            waiting[key(1, node)].append(node)
        for node in ours:
            alike = waiting[key(0, node)]
            while alike and node.name not in self.pairs:
                self._pair_backwards(node, alike.popleft())

    def _pair_backwards(self, ours: Node, theirs: Node) -> None:
        """Pair two nodes, then their inputs, and so on."""
        pending, (ours_kinds, theirs_kinds) = [(ours, theirs)], self.kinds
        for a, b in pending:
            if a.name in self.pairs or b.name in self.taken:
                continue
            self.pairs[a.name] = b.name
            self.taken.add(b.name)
            behind = _predecessors(a, ours_kinds), _predecessors(b, theirs_kinds)
            for x, y in zip(*behind, strict=False):
                if x in ours_kinds and ours_kinds[x] == theirs_kinds.get(y):
                    pending.append((self.first.nodes[x], self.second.nodes[y]))
                elif pair := self._best_pair(x, y):
                    pending.append(pair)

    def _best_pair(self, ours: str, theirs: str) -> tuple[Node, Node] | None:
        """These two, unless one side has extra nodes here; then the first pair behind those."""
        chains = _first_inputs(self.first, ours), _first_inputs(self.second, theirs)
        if not all(chains):
            return None
        (first, *behind_first), (second, *behind_second) = chains
        options = [(first, second), *((first, b) for b in behind_second), *((a, second) for a in behind_first)]
        for a, b in options:
            if self.kinds[0][a.name] == self.kinds[1][b.name]:
                return a, b
        # The same ops behind them mean that one node took the other's place.
        if [node.op for node in behind_first[:2]] == [node.op for node in behind_second[:2]]:
            return first, second
        return next(((a, b) for a, b in options if a.op == b.op), None)


def _unread(graph: Graph) -> list[Node]:
    read = {name for node in graph.node_list for name in node.predecessors}
    return [node for node in graph.node_list if node.name not in read]


def _predecessors(node: Node, kinds: dict[str, int]) -> list[str]:
    if not node.control_inputs:
        return node.predecessors
    controls = sorted(node.control_inputs, key=lambda name: kinds.get(name, -1))
    return [*(split_ref(ref)[0] for ref in node.inputs), *controls]


def _first_inputs(graph: Graph, name: str) -> list[Node]:
    chain: list[Node] = []
    nodes = graph.nodes
    while name in nodes and len(chain) <= _LONGEST_INSERTION:
        chain.append(node := nodes[name])
        name = producer(node.inputs[0]) if node.inputs else ""
    return chain


def _kinds(graph: Graph, order: Iterable[Node], numbering: dict[Hashable, int]) -> dict[str, int]:
    """A number for each node, equal where two nodes and all that they read are alike."""
    kinds: dict[str, int] = {}
    own: dict[tuple[str, int], int] = {}  # For the op and the attributes, which many nodes share.
    for node in order:
        shared = (node.op, id(node.attrs))
        if shared not in own:
            op = "" if node.op in graph.functions else node.op
            own[shared] = numbering.setdefault((op, _nameless(graph.attrs_of(node))), len(numbering))
        key: list[Hashable] = [own[shared]]
        for ref in node.inputs:
            key.append(kinds[ref] if ref in kinds else (kinds.get(producer(ref)), split_ref(ref)[1]))
        kinds[node.name] = numbering.setdefault(tuple(key), len(numbering))
    return kinds


def _nameless(values: Attrs) -> Hashable:
    return frozenset([(key, _nameless_value(value)) for key, value in values.items() if key not in NAMING_ATTRS])


def _nameless_value(value: Any) -> Hashable:
    """Equal for values that differ only in the names of functions and in how a tensor is encoded."""
    if type(value) is tuple:
        return tuple(map(_nameless_value, value))
    if type(value) is FunctionRef:
        return FunctionRef, _nameless(value.attrs)
    if type(value) is Tensor:
        with suppress(GraphError):
            array = value.array
            return value.dtype, array.shape, tuple(array.flat) if array.dtype == object else hash(array.tobytes())
    return exact_key(value)
