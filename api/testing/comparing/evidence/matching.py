"""Pairing the nodes of one graph with those of another: by what they compute, by name, and by who reads them."""

from collections import deque
from collections.abc import Hashable, Iterable, Iterator

from graphdef.ir.analysis.order import ancestors, execution_order
from graphdef.ir.attributes import Attrs, FunctionRef, map_attr_leaves
from graphdef.ir.frozen import FrozenDict
from graphdef.ir.graph import Graph
from graphdef.ir.node import Node
from graphdef.ir.refs import Ref, producer, split_ref, to_ref

# They say where or how fast something runs, or what is known of a result.
_HINTS = frozenset(
    {"config", "config_proto", "executor_type", "frame_name", "output_shapes", "parallel_iterations", "use_locking"}
)


class NumberedBody:
    """The nodes that a graph or a function needs. Those that compute alike, on either side, share a number."""

    def __init__(self, graph: Graph, numbering: dict[Hashable, int], function: str | None) -> None:
        self.graph, self.function = graph, function
        needed = ancestors(graph.nodes, [*graph.outputs.values(), *graph.init])
        self.nodes = execution_order({name: node for name, node in graph.nodes.items() if name in needed}, [])
        self.fed = {to_ref(ref): name if function is None else i for i, (name, ref) in enumerate(graph.inputs.items())}
        self.numbers: dict[str, int] = {}
        self.by_number: dict[int, Node] = {}
        self.twins: dict[int, int] = {}
        for node in self.nodes:
            number = self.numbers[node.name] = numbering.setdefault(self._key(node), len(numbering))
            self.by_number.setdefault(number, node)

    def _key(self, node: Node) -> Hashable:
        if node.name in self.fed and (self.function is not None or not node.inputs):
            return "input", self.fed[node.name]
        inputs = tuple((self.numbers.get(name, name), port) for name, port in map(split_ref, node.inputs))
        if node.op == "Const":  # Where a constant waits makes no difference to its value.
            return _content(node), node.name if node.control_inputs else None
        controls = frozenset(self.numbers.get(name, name) for name in node.control_inputs)
        own = node.name if self.graph.library.is_stateful(node) else None
        return node.op, _settings(self.graph, node), inputs, controls, own

    def source(self, ref: Ref) -> tuple[int | None, int]:
        name, port = split_ref(ref)
        return self.numbers.get(name), port

    def constant(self, ref: Ref) -> Node | None:
        node = self.graph.nodes.get(ref)
        return node if node is not None and node.op == "Const" and ref not in self.fed else None


def pair_up(old: NumberedBody, new: NumberedBody) -> None:
    """Fill in the `twins` of both."""
    for number in old.by_number.keys() & new.by_number.keys():
        old.twins[number] = new.twins[number] = number
    paired: deque[tuple[Node, Node]] = deque()

    def pair(candidates: Iterable[tuple[str, str]], any_op: bool) -> None:
        for first, second in candidates:
            a, b = old.numbers.get(producer(first)), new.numbers.get(producer(second))
            if a is None or b is None or a in old.twins or b in new.twins:
                continue
            if any_op or old.by_number[a].op == new.by_number[b].op:
                old.twins[a], new.twins[b] = b, a
                paired.append((old.by_number[a], new.by_number[b]))
            else:
                unlike.append((first, second))

    unlike: deque[tuple[str, str]] = deque()
    pair(zip(old.graph.outputs.values(), new.graph.outputs.values(), strict=False), False)
    # A pass gives a constant whatever name is free, so those go by their readers.
    pair(((node.name, node.name) for node in reversed(old.nodes) if node.op != "Const"), False)
    pair(zip(old.graph.init, new.graph.init, strict=False), False)
    while paired or unlike:
        if not paired:
            pair([unlike.popleft()], True)
            continue
        first, second = paired.popleft()
        if len(first.inputs) == len(second.inputs):
            pair(zip(first.inputs, second.inputs, strict=True), False)
        pair(zip(first.control_inputs, second.control_inputs, strict=False), False)


def are_alike(old: NumberedBody, first: Node, new: NumberedBody, second: Node) -> bool:
    """Whether two nodes do the same to their inputs, if the functions that they call do."""
    are_calls = first.op in old.graph.functions and second.op in new.graph.functions
    if (first.op != second.op and not are_calls) or len(first.inputs) != len(second.inputs):
        return False
    settings = (_settings(old.graph, first), _settings(new.graph, second))
    unnamed = [map_attr_leaves(each, lambda v: None if type(v) is FunctionRef else v) for each in settings]
    return settings[0] == settings[1] or unnamed[0] == unnamed[1]


def have_one_value(first: Node | None, second: Node | None) -> bool:
    return first is not None and second is not None and _content(first) == _content(second)


def callees(graph: Graph, node: Node) -> Iterator[FunctionRef]:
    """The functions that a node runs, in an order that is the same for its twin."""
    if node.op in graph.functions:
        yield FunctionRef(node.op, graph.attrs_of(node))
    for _, value in sorted(_settings(graph, node).items()):
        for ref in value if type(value) is tuple else (value,):
            if type(ref) is FunctionRef and ref.name in graph.functions:
                rows = graph.library.gradients if node.op == "SymbolicGradient" else ()
                yield next((FunctionRef(row.gradient, ref.attrs) for row in rows if row.target == ref.name), ref)


def _settings(graph: Graph, node: Node) -> Attrs:
    return FrozenDict({k: v for k, v in graph.attrs_of(node).items() if k[:1] != "_" and k not in _HINTS})


def _content(constant: Node) -> Hashable:
    """The same for one value in any of its encodings."""
    array = constant.attrs["value"].array
    return array.dtype, array.shape, tuple(array.flat) if array.dtype == object else hash(array.tobytes())
