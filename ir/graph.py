"""Graphs and their interface."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from functools import cached_property
from typing import Any, TypeAlias

from attrs import evolve, field, frozen

from graphdef.ir.attributes import Attrs
from graphdef.ir.dtypes import DType
from graphdef.ir.errors import GraphError, did_you_mean
from graphdef.ir.frozen import FrozenDict, Message
from graphdef.ir.library import Function, Library
from graphdef.ir.node import Node
from graphdef.ir.ops.traits import PLACEHOLDERS
from graphdef.ir.origin import SourceText
from graphdef.ir.refs import Ref, producer, split_ref, to_ref
from graphdef.ir.serving import Serving
from graphdef.ir.shape import Dims, Shape
from graphdef.ir.signature import Signature
from graphdef.ir.unpickling import fills_missing_fields

Names: TypeAlias = Mapping[str, str] | Iterable[str]

INIT_NODE = "graphdef/init"
# The GraphDef version of TensorFlow 2.22, whose ops we know.
CONSUMER_VERSION = 2474
# Up to this GraphDef version, a placeholder's `shape {}` meant "unknown".
_LAST_VERSION_WITHOUT_SCALAR_PLACEHOLDERS = 21


@frozen
class Versions:
    """The version of TensorFlow's graph format that wrote a graph, and those that may read it."""

    producer: int = 0
    min_consumer: int = 0
    bad_consumers: tuple[int, ...] = ()
    extras: Message | None = field(default=None, repr=False)


def _to_nodes(nodes: Iterable[Node]) -> tuple[Node, ...]:
    return tuple(nodes)


@fills_missing_fields
@frozen(repr=False, eq=False)
class Graph:
    """A GraphDef, with an interface: `inputs`, `outputs` and `init`.

    `source` names its file, for messages, and `origin` is the text that it was read from, for its comments and layout.
    `serving` has the signatures and assets of the model that it came from, which a GraphDef has no place for.
    """

    node_list: tuple[Node, ...] = field(default=(), converter=_to_nodes)
    library: Library = field(factory=Library)
    versions: Versions | None = None
    extras: Message | None = None
    declared_inputs: FrozenDict[str, str] | None = None
    declared_outputs: FrozenDict[str, str] | None = None
    declared_init: tuple[str, ...] | None = None
    source: str = ""
    origin: SourceText | None = None
    serving: Serving | None = None

    @cached_property
    def nodes(self) -> Mapping[str, Node]:
        """The nodes by name, in order."""
        return FrozenDict({node.name: node for node in self.node_list})

    @property
    def functions(self) -> Mapping[str, Function]:
        """The functions of the library by name, in order."""
        return self.library.functions

    @cached_property
    def consumers(self) -> Mapping[str, tuple[Node, ...]]:
        """For each node's name, the nodes that read it or wait for it, once each."""
        found: dict[str, list[Node]] = {node.name: [] for node in self.node_list}
        for node in self.node_list:
            for name in node.predecessors:
                readers = found.get(name)
                if readers is not None and not (readers and readers[-1] is node):
                    readers.append(node)
        return FrozenDict({name: tuple(readers) for name, readers in found.items()})

    @cached_property
    def inputs(self) -> Mapping[str, str]:
        """Public names and the tensors that they feed. Undeclared, the placeholders that something reads."""
        if self.declared_inputs is not None:
            return self.declared_inputs
        read = self._read_nodes | {producer(name) for name in (self.declared_outputs or {}).values()}
        return FrozenDict({n.name: n.name for n in self.node_list if n.op in PLACEHOLDERS and n.name in read})

    @cached_property
    def outputs(self) -> Mapping[str, str]:
        """Public names and the tensors that they fetch. Undeclared, the nodes with a value that nothing reads."""
        if self.declared_outputs is not None:
            return self.declared_outputs
        read = self._read_nodes
        unread = (node for node in self.node_list if node.name not in read and node.op not in PLACEHOLDERS)
        return FrozenDict({node.name: node.name for node in unread if self._has_value(node)})

    @property
    def init(self) -> tuple[str, ...]:
        """The nodes that an Interpreter runs once, in order, before its first run."""
        if self.declared_init is not None:
            return self.declared_init
        return (INIT_NODE,) if INIT_NODE in self.nodes else ()

    @cached_property
    def interface_nodes(self) -> frozenset[str]:
        """The nodes that `inputs`, `outputs` and `init` name."""
        return frozenset(map(producer, (*self.inputs.values(), *self.outputs.values(), *self.init)))

    @cached_property
    def _read_nodes(self) -> set[str]:
        return {name for node in self.node_list for name in node.predecessors}

    def _has_value(self, node: Node) -> bool:
        try:
            return self.output_dtypes(node) != ()
        except GraphError:
            return True

    def with_io(
        self, inputs: Names | None = None, outputs: Names | None = None, init: Iterable[str] | None = None
    ) -> Graph:
        """The same graph with another interface. What is not given stays as it is."""
        changes: dict[str, Any] = {}
        if inputs is not None:
            changes["declared_inputs"] = self._declare(inputs, self.declared_inputs, "input")
        if outputs is not None:
            changes["declared_outputs"] = self._declare(outputs, self.declared_outputs, "output")
        if init is not None:
            names = [init] if isinstance(init, str) else init
            changes["declared_init"] = tuple(producer(self._existing(name, "init node")) for name in names)
        copy = evolve(self, **changes)
        object.__setattr__(copy, "nodes", self.nodes)  # Making the table again costs as much as many a pass.
        return copy

    def _declare(self, names: Names, known: Mapping[str, str] | None, role: str) -> FrozenDict[str, str]:
        if not isinstance(names, Mapping):
            names = {name: (known or {}).get(name, name) for name in ([names] if isinstance(names, str) else names)}
        for name in names.values():
            self._existing(name, role)
        return FrozenDict(names)

    def feed_ref(self, name: str) -> Ref:
        """The tensor that a public name or a tensor's name feeds."""
        return self._resolve(name, self.declared_inputs, self.declared_outputs, "feed")

    def fetch_ref(self, name: str) -> Ref:
        """The tensor or node that a public name or a tensor's name fetches."""
        return self._resolve(name, self.declared_outputs, self.declared_inputs, "fetch")

    def _resolve(self, name: str, own: Mapping[str, str] | None, other: Mapping[str, str] | None, role: str) -> Ref:
        if own and name in own:
            name = own[name]
        elif other and name in other and producer(name) not in self.nodes:
            name = other[name]
        return self._existing(name, role)

    def _existing(self, name: str, role: str) -> Ref:
        if not isinstance(name, str):
            raise GraphError(f"a {role} is named by a string, not by {name!r:.80}")
        node_name, port = split_ref(name)
        if node_name not in self.nodes:
            known = [*self.nodes, *(self.declared_inputs or ()), *(self.declared_outputs or ())]
            hint = hint_if_in_function(self, lambda node: node.name == node_name) or did_you_mean(node_name, known)
            raise GraphError(f"the {role} {name!r} is not in the graph.{hint}")
        dtypes = self.output_dtypes(self.nodes[node_name]) if port else None
        if dtypes is not None and port >= len(dtypes):
            raise GraphError(f"the {role} {name!r} is not in the graph: its node has {len(dtypes)} outputs")
        return to_ref(name)

    def replace(self, **fields: Any) -> Graph:
        """A copy with other values for some fields. It pins the interface, so an orphaned node is no new output.

        `inputs`, `outputs` and `init` are taken as `with_io` takes them.
        """
        interface = {name: fields.pop(name) for name in ("inputs", "outputs", "init") if name in fields}
        pinned = {"declared_inputs": self.inputs, "declared_outputs": self.outputs, "declared_init": self.init}
        copy = evolve(self, **{**pinned, **fields})
        return copy.with_io(**interface) if interface else copy

    def with_nodes(self, nodes: Iterable[Node]) -> Graph:
        """A graph in which each of these takes the place of its namesake, or is added."""
        given = {node.name: node for node in nodes}
        if all(self.nodes.get(name) is node for name, node in given.items()):
            return self
        if len(self.nodes) == len(self.node_list):
            kept = [given.pop(node.name, node) for node in self.node_list]
        else:  # Of several namesakes, `nodes` shows the last.
            kept = [given.pop(node.name, node) for node in reversed(self.node_list)][::-1]
        return self.replace(node_list=(*kept, *given.values()))

    def without_nodes(self, names: Iterable[str]) -> Graph:
        """A graph without these nodes. Whatever reads them is left as it is."""
        gone = set(names)
        kept = [node for node in self.node_list if node.name not in gone]
        return self if len(kept) == len(self.node_list) else self.replace(node_list=kept)

    def with_functions(self, functions: Iterable[Function]) -> Graph:
        """A graph in whose library each of these takes the place of its namesake, or is added."""
        library = self.library.with_functions(functions)
        return self if library is self.library else self.replace(library=library)

    def signature(self, node: Node) -> Signature | None:
        """The signature of the node's op or function, or None for an unknown op."""
        return self.library.signature(node.op)

    def attrs_of(self, node: Node) -> Attrs:
        """The node's attributes, with defaults for those that it omits."""
        signature = self.library.signature(node.op)
        return node.attrs if signature is None else signature.with_defaults(node.attrs)

    def output_dtypes(self, node: Node) -> tuple[DType, ...] | None:
        """The type of each of the node's outputs, or None for an unknown op."""
        signature = self.library.signature(node.op)
        try:
            return None if signature is None else signature.output_dtypes(signature.with_defaults(node.attrs))
        except GraphError as error:
            raise GraphError(f"{self.describe(node)}: {error}") from None

    def dtype_of(self, name: str) -> DType | None:
        """The type of a tensor, or None if its op is unknown or has no output."""
        node_name, port = split_ref(self._existing(name, "tensor"))
        dtypes = self.output_dtypes(self.nodes[node_name])
        return dtypes[port] if dtypes else None

    def placeholder_dims(self, node: Node) -> Dims | None:
        """The shape that a placeholder declares, allowing for old files, where `shape {}` means unknown."""
        shape = node.attrs.get("shape")
        if not isinstance(shape, Shape):
            return None
        is_old = self.versions is None or self.versions.producer <= _LAST_VERSION_WITHOUT_SCALAR_PLACEHOLDERS
        return None if is_old and node.op == "Placeholder" and not shape.dims else shape.dims

    def describe(self, node: Node) -> str:
        """How a message names a node: its place in the file if known, its name and its op."""
        place = f"{self.source or '<text>'}:{node.line}: " if node.line else ""
        return f"{place}node {node.name!r:.200} ({repr(node.op)[1:-1]:.200})"

    def _key(self) -> tuple[Any, ...]:
        return (self.node_list, self.library, self.versions, self.extras, self.inputs, self.outputs, self.init)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Graph):
            return NotImplemented
        return self is other or (self.node_list == other.node_list and self._key()[1:] == other._key()[1:])

    @cached_property
    def _hash(self) -> int:
        return hash(self._key())

    def __hash__(self) -> int:
        return self._hash

    def __repr__(self) -> str:
        return f"<Graph: {len(self.node_list):,} nodes, {len(self.library.function_list):,} functions>"


def require_graph(graph: object) -> None:
    """Refuse anything else, such as a path, before it fails somewhere deep."""
    if not isinstance(graph, Graph):
        raise TypeError(f"expected a Graph, not {type(graph).__name__}. Read a file with graphdef.load.")


def version_problem(graph: Graph) -> str | None:
    """Why the graph's writer forbids us to give it a meaning, if it does."""
    versions, ours = graph.versions or Versions(), f"graphdef follows version {CONSUMER_VERSION}"
    place = f"{graph.source}: " if graph.source else ""
    if versions.min_consumer > CONSUMER_VERSION:
        return f"{place}the graph needs GraphDef version {versions.min_consumer} or later (min_consumer), and {ours}"
    if CONSUMER_VERSION in versions.bad_consumers:
        return f"{place}{ours}, which the graph lists among its bad_consumers"
    return None


def hint_if_in_function(graph: Graph, is_wanted: Callable[[Node], bool]) -> str:
    """A sentence, with a leading space, for one who looks in the main graph for a node of a function; or nothing."""
    for name, function in graph.functions.items():
        if any(map(is_wanted, function.node_list)):
            return f" Function {name!r:.200} has one. To reach it, first inline the calls."
    return ""
