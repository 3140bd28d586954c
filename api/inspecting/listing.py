"""A graph as text, one line to a node."""

from collections.abc import Iterator

from graphdef.inspecting.wording import format_attr, format_fact, plain
from graphdef.ir.bodies import function_body
from graphdef.ir.dtypes import DType
from graphdef.ir.errors import GraphError
from graphdef.ir.frozen import exact_key
from graphdef.ir.graph import Graph
from graphdef.ir.node import PLACEHOLDER_OPS, Node
from graphdef.ir.ops import EFFECTS_OP, RESULT_OP
from graphdef.ir.refs import make_ref
from graphdef.passes.shapes import Fact, Shapes, infer_shapes

_MOST_SHOWN = 8


def show(graph: Graph) -> str:
    """A listing of the graph and its functions: each node with its inputs, notable attributes, and shapes."""
    facts = infer_shapes(graph)
    lines = [_line(graph, node, facts) for node in graph.node_list]
    for name in graph.functions:
        lines += ["", f"function {plain(name)}:", *(f"  {line}" for line in _function_lines(graph, name, facts))]
    return "\n".join(lines)


def _function_lines(graph: Graph, name: str, facts: Shapes) -> Iterator[str]:
    try:
        body, inner = function_body(graph, name), facts.in_function(name)
    except GraphError:  # It is broken or polymorphic, so it has no one body with shapes.
        yield from (_line(graph, node, None) for node in graph.functions[name].node_list)
        return
    for node in body.node_list:
        if node.op in (RESULT_OP, EFFECTS_OP):
            verb = "return" if node.op == RESULT_OP else "run"
            yield f"{verb} {', '.join(map(plain, node.inputs or node.control_inputs))}"
        else:
            yield _line(body, node, inner)


def _line(graph: Graph, node: Node, facts: Shapes | None) -> str:
    inputs = [*map(plain, node.input_list[:_MOST_SHOWN]), *(["..."] if len(node.input_list) > _MOST_SHOWN else [])]
    line = f"{plain(node.name)} = {plain(node.op)}({', '.join([*inputs, *_notable_attrs(graph, node)])})"
    refs = [make_ref(node.name, port) for port in range(_output_count(graph, node))]
    if facts is None or not refs:
        return line
    return f"{line} -> {', '.join(format_fact(facts.get(ref) or Fact(None, None)) for ref in refs)}"


def _output_count(graph: Graph, node: Node) -> int:
    try:
        return min(len(graph.output_dtypes(node) or ()), _MOST_SHOWN)
    except GraphError:
        return 0


def _notable_attrs(graph: Graph, node: Node) -> Iterator[str]:
    """All but defaults, hints, and what the inputs and the shapes tell already."""
    signature = graph.signature(node)
    defaults = signature.defaults if signature else {}
    counts = {arg.number_attr for arg in signature.inputs} if signature else set()
    for key, value in sorted(node.attrs.items()):
        first = value[0] if type(value) is tuple and value else value
        if key.startswith("_") or key in counts or key == "output_shapes" or type(first) is DType or value == ():
            continue
        if node.op == "Const" and key == "value":
            text = format_attr(value)
            yield from [] if text.startswith(f"{getattr(value, 'dtype', '')}[") else [text]
        elif not (key == "shape" and node.op in PLACEHOLDER_OPS) and exact_key(value) != exact_key(defaults.get(key)):
            yield f"{plain(key)}={format_attr(value)}"
