"""A graph out of which functions are being cut."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence

from graphdef.ir.attributes import FunctionRef
from graphdef.ir.builder import Builder
from graphdef.ir.dtypes import DType
from graphdef.ir.errors import GraphError
from graphdef.ir.graph import Graph
from graphdef.ir.node import Node
from graphdef.ir.refs import Ref, make_ref, producer

MOST_NESTING = 100


class UnstructuredError(GraphError):
    """Switch and Merge nodes that no nesting of branches and loops describes."""


class ControlRegion:
    """`finish` is applied to each body that is cut out, for the branches inside it."""

    def __init__(self, graph: Graph, finish: Callable[[Graph], Graph]) -> None:
        self.graph, self.build, self.finish = graph, Builder(graph), finish
        self.nodes = self.build.nodes

    def refusal(self, node: Node, reason: str) -> UnstructuredError:
        return UnstructuredError(f"{self.graph.describe(node)} cannot become part of an If or a While: {reason}")

    def dtype_of(self, ref: Ref) -> DType:
        dtype = self.build.dtype_of(ref)
        if dtype is None:
            raise self.refusal(self.nodes[producer(ref)], "the type of its output is unknown")
        return dtype.base

    def is_stateful(self, name: str) -> bool:
        return self.graph.library.is_stateful(self.nodes[name])

    def function(
        self,
        name: str,
        nodes: Iterable[Node],
        arguments: Sequence[Ref],
        results: Sequence[Ref | int],
        effects: Collection[str] = (),
    ) -> FunctionRef:
        """Add a function of these nodes. They read its `arguments` under those names. An int is a constant result."""
        inner = {node.name: node for node in nodes}
        library = self.build.graph().library if self.graph.functions else self.graph.library
        body = Builder(Graph(inner.values(), library, self.graph.versions, source=self.graph.source))
        moves = {ref: body.placeholder("arg", self.dtype_of(ref)) for ref in arguments}
        for node in inner.values():
            if node.op.startswith("Ref"):
                raise self.refusal(node, "a function cannot take a reference to a variable")
            controls = [name for name in node.control_inputs if name in inner]
            moved = node.replace(inputs=[moves.get(ref, ref) for ref in node.inputs], control_inputs=controls)
            body.add(moved.with_attrs(_class=None))
        values = [body.const(ref) if isinstance(ref, int) else moves.get(ref, ref) for ref in results]
        outputs = [body.op("Identity", value, name="result", control_inputs=effects) for value in values]
        finished = self.finish(body.graph(list(moves.values()), outputs, ()))
        return self.build.function(function_name(name), finished)

    def replace(self, node: Node, values: Sequence[Ref], controls: Iterable[str] = ()) -> None:
        """Make a node hand on these tensors, under its own name."""
        dtypes = tuple(map(self.dtype_of, values))
        op, types = ("Identity", dtypes[0]) if len(values) == 1 else ("IdentityN", dtypes)
        self.build.add(Node(node.name, op, values, tuple(controls), node.device, {"T": types}))


def function_name(wanted: str) -> str:
    return "".join(char if char.isascii() and char.isalnum() else "_" for char in f"f_{wanted}")


def passing_on(switch: Node, dtype: DType, ports: int) -> Node:
    """A Switch as it acts inside a branch or a loop's body, where the one output that is read there is its input."""
    inputs = switch.inputs[:1] * ports
    return Node(switch.name, "IdentityN", inputs, switch.control_inputs, switch.device, {"T": (dtype,) * ports})


def through_identities(nodes: Mapping[str, Node], ref: Ref) -> Ref:
    while (node := nodes[producer(ref)]).op == "Identity" and not node.control_inputs:
        ref = node.inputs[0]
    return ref


def outputs_of(name: str, count: int) -> list[Ref]:
    return [make_ref(name, port) for port in range(count)]
