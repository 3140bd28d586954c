"""A graph as text, one line to a node."""

from collections.abc import Iterator

from graphdef.inspecting.wording import format_attr, format_fact, is_shown_in_full, plain
from graphdef.ir.bodies import function_body
from graphdef.ir.dtypes import DType
from graphdef.ir.errors import GraphError
from graphdef.ir.frozen import exact_key
from graphdef.ir.graph import Graph, require_graph
from graphdef.ir.node import Node
from graphdef.ir.ops.signatures import EFFECTS_OP, RESULT_OP
from graphdef.ir.ops.traits import PLACEHOLDERS
from graphdef.ir.refs import make_ref
from graphdef.ir.tensor import Tensor
from graphdef.passes.shapes import Fact, Shapes, infer_shapes

_MOST_SHOWN = 8


def show(graph: Graph) -> str:
    """A listing of the graph and its functions: each node with its inputs, notable attributes, and shapes."""
    require_graph(graph)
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
    inputs = list(map(plain, node.input_list[:_MOST_SHOWN]))
    if len(node.input_list) > _MOST_SHOWN:
        inputs.append("...")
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
        if key in counts or _is_hint_or_type(key, value) or (key == "shape" and node.op in PLACEHOLDERS):
            continue
        if node.op == "Const" and key == "value" and isinstance(value, Tensor):
            if is_shown_in_full(value):
                yield format_attr(value)
        elif exact_key(value) != exact_key(defaults.get(key)):
            yield f"{plain(key)}={format_attr(value)}"


def _is_hint_or_type(key: str, value: object) -> bool:
    items = value if isinstance(value, tuple) else (value,)
    return key.startswith("_") or key == "output_shapes" or not items or type(items[0]) is DType
